//! What the gateway holds back of a reply, and writes anew.

use leeway_formats::{Dialect, Fate, HeldCall, ReplyHolder, Splice, Voice};

use crate::is_json;

const GUARDED: &str = "pay";
const REQUEST: &[u8] = br#"{"messages":[],"input":"Pay.","contents":[]}"#;

/// What passes of a reply that comes in chunks of this `size`, and what is held if that can be read.
fn hold(
    dialect: &'static Dialect,
    is_stream: bool,
    bytes: &[u8],
    size: usize,
) -> (Vec<u8>, Option<Splice>) {
    let may_apply = |tool: &str| tool == GUARDED;
    let mut holder = ReplyHolder::new(dialect, is_stream);
    let mut passed = Vec::new();
    for chunk in bytes.chunks(size) {
        passed.extend_from_slice(&holder.push(chunk, &may_apply).expect("it is within the limit"));
    }
    holder.keep_alive();
    match holder.end(&may_apply) {
        Some(rest) => ([passed, rest].concat(), None),
        None => (passed, holder.into_splice(&may_apply).ok()),
    }
}

/// A reply whose calls are released keeps its bytes. Any other is valid JSON, and has no guarded call left.
pub(crate) fn reply(bytes: &[u8]) -> bool {
    let ways = Dialect::ALL.iter().flat_map(|&dialect| [(dialect, false), (dialect, true)]);
    let understood = ways.filter(|&(dialect, is_stream)| {
        let held = |size| hold(dialect, is_stream, bytes, size);
        let (passed, splice) = held(bytes.len().max(1));
        assert!(bytes.starts_with(&passed));
        let Some(mut splice) = splice else { return false };
        let calls = splice.calls();
        splice.settle(vec![Fate::Release; calls.len()]);
        assert_eq!([passed, splice.render(Voice::Plain)].concat(), bytes);

        for voice in [Voice::Plain, Voice::Discreet("Sorry."), Voice::Structured] {
            let (passed, splice) = held(bytes.len() % 61 + 1);
            let mut splice = splice.expect("how it is cut up changes nothing");
            assert_eq!(splice.calls(), calls);
            splice.settle(calls.iter().map(|call| fate(call, bytes.len())).collect());
            assert!(splice.follow_up(REQUEST).is_none_or(|request| is_json(&request)));
            if splice.is_changed() {
                let rest = splice.render(voice);
                assert_is_well_formed(&rest, is_stream);
                let whole = [passed, rest].concat();
                let again = hold(dialect, is_stream, &whole, whole.len()).1;
                assert!(again.is_none_or(|it| it.calls().iter().all(|call| call.tool != GUARDED)));
            }
        }
        true
    });
    understood.count() > 0
}

fn fate(call: &HeldCall, seed: usize) -> Fate {
    let edited = HeldCall { tool: "look".into(), arguments: r#"{"a":1}"#.into(), ..call.clone() };
    match seed % 3 {
        0 => Fate::Edit(edited, "Changed.".into()),
        1 if call.tool != GUARDED => Fate::Release,
        _ => Fate::Withhold { text: "\"No.\"\n".into(), is_error: seed.is_multiple_of(2) },
    }
}

fn assert_is_well_formed(rest: &[u8], is_stream: bool) {
    let text = str::from_utf8(rest).expect("UTF-8");
    assert!(is_stream || is_json(rest), "{text}");
    for data in text.split('\n').filter(|_| is_stream).filter_map(|it| it.strip_prefix("data: ")) {
        assert!(data == "[DONE]" || is_json(data.as_bytes()), "{data}");
    }
}
