//! A client gets the calls that were released or edited, and no others, however a reply is cut up.

use leeway_formats::{Dialect, Fate, HeldCall, Recapped, ReplyHolder, Splice, Voice, recap};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::for_any;

/// A tool, the text in its arguments, and a number that picks its fate.
type Made = (&'static str, String, u8);

const REQUEST: &[u8] = br#"{"messages":[],"input":[],"contents":[]}"#;

fn arguments(text: &str) -> Value {
    json!({"text": text})
}

/// The reply whole, and as events.
fn reply(api: &str, calls: &[Made]) -> (Value, Vec<Value>) {
    let calls = || {
        calls
            .iter()
            .enumerate()
            .map(|(n, (name, text, _))| (n, format!("c{n}"), name, arguments(text)))
    };
    let halves = |json: &Value| {
        let text = json.to_string();
        let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
        [first.to_owned(), second.to_owned()]
    };
    let mut events = Vec::new();
    let whole = match api {
        "chat" => {
            let chunk = |delta, reason| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
            events.push(chunk(json!({"role": "assistant", "content": "Hi."}), None));
            let listed = Vec::from_iter(calls().map(|(index, id, name, input)| {
                let pieces =
                    halves(&input).map(|it| json!({"index": index, "function": {"arguments": it}}));
                let deltas = [json!({"index": index, "id": id, "function": {"name": name}})]
                    .into_iter()
                    .chain(pieces);
                events.extend(deltas.map(|it| chunk(json!({"tool_calls": [it]}), None)));
                json!({"id": id, "function": {"name": name, "arguments": input.to_string()}})
            }));
            events.push(chunk(json!({}), Some("tool_calls")));
            json!({"choices": [{"message": {"content": "Hi.", "tool_calls": listed}, "finish_reason": "tool_calls"}]})
        }
        "messages" => {
            events.push(json!({"type": "message_start", "message": {"id": "m", "content": []}}));
            let blocks = Vec::from_iter(calls().map(|(index, id, name, input)| {
                let block = |input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
                events.push(json!({"type": "content_block_start", "index": index, "content_block": block(json!({}))}));
                events.extend(halves(&input).map(|it| json!({"type": "content_block_delta", "index": index, "delta": {"partial_json": it}})));
                events.push(json!({"type": "content_block_stop", "index": index}));
                block(input)
            }));
            events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
            events.push(json!({"type": "message_stop"}));
            json!({"id": "m", "content": blocks, "stop_reason": "tool_use"})
        }
        "responses" => {
            let items = Vec::from_iter(calls().map(|(index, id, name, input)| {
                let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()});
                events.extend(["added", "done"].map(|it| json!({"type": format!("response.output_item.{it}"), "output_index": index, "item": item})));
                item
            }));
            let response = json!({"id": "r", "status": "completed", "output": items});
            events.push(json!({"type": "response.completed", "response": response}));
            response
        }
        _ => {
            let frame = |parts, reason| json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]});
            let parts = Vec::from_iter(calls().map(|(_, id, name, input)| json!({"functionCall": {"id": id, "name": name, "args": input}})));
            events.extend(parts.iter().map(|part| frame(json!([part]), None)));
            events.push(frame(json!([]), Some("STOP")));
            frame(parts.into(), Some("STOP"))
        }
    };
    (whole, events)
}

/// What passes, and what is held.
fn hold(mut holder: ReplyHolder, bytes: &[u8], size: usize) -> (Vec<u8>, Option<Splice>) {
    let is_guarded = |tool: &str| tool == "pay";
    let chunks = bytes
        .chunks(size)
        .flat_map(|chunk| holder.push(chunk, &is_guarded).expect("short").into_owned());
    let passed = Vec::from_iter(chunks);
    match holder.end(&is_guarded) {
        Some(rest) => ([passed, rest].concat(), None),
        None => (passed, Some(holder.into_splice(&is_guarded).expect("readable"))),
    }
}

#[test]
fn a_client_gets_only_the_calls_that_were_let_through() {
    let call =
        (prop::sample::select(vec!["pay", "look"]), r#"[a-zé"\\\n\u{1F600}]{0,12}"#, 0..3_u8);
    let case = (0..Dialect::ALL.len(), any::<bool>(), vec(call, 1..5), 1..200_usize);
    for_any(case, 2_000, |(api, is_stream, mut made, size)| {
        let dialect = Dialect::ALL[api];
        made.iter_mut().filter(|it| it.0 == "look").for_each(|it| it.2 = 0);
        let (whole, events) = reply(dialect.name, &made);
        let stream = || events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect();
        let bytes = if is_stream { stream() } else { format!("{whole:#}") }.into_bytes();

        let (mut got, splice) = hold(ReplyHolder::new(dialect, is_stream), &bytes, size);
        assert!(!String::from_utf8_lossy(&got).contains("\"pay\""));
        let Some(mut splice) = splice else { return assert_eq!(got, bytes) };
        let held = splice.calls();
        let fates =
            held.iter().zip(&made[made.len() - held.len()..]).map(|(call, made)| match made.2 {
                0 => Fate::Release,
                1 => Fate::Edit(
                    HeldCall { arguments: arguments("!").to_string(), ..call.clone() },
                    "Changed.".into(),
                ),
                _ => Fate::Withhold { text: made.1.clone(), is_error: true },
            });
        splice.settle(fates.collect());

        let follow_up = splice.follow_up(REQUEST);
        assert_eq!(follow_up.is_some(), made.iter().all(|it| it.2 == 2));
        if let Some(request) = follow_up {
            let recap = recap(dialect, &request);
            let is_paired =
                |it: &&Recapped<'_>| matches!(it, Recapped::Result(it) if it.call.is_some());
            assert_eq!(recap.iter().filter(is_paired).count(), made.len());
        }
        got.extend(splice.render(Voice::Plain));
        assert_eq!(got == bytes, made.iter().all(|it| it.2 == 0));
        let calls =
            hold(ReplyHolder::holding_all(dialect, is_stream), &got, got.len()).1.unwrap().calls();
        let calls = calls
            .iter()
            .map(|it| (it.id.clone(), serde_json::from_str::<Value>(&it.arguments).unwrap()));
        let kept = made.iter().enumerate().filter(|(_, it)| it.2 < 2);
        let kept =
            kept.map(|(n, it)| (format!("c{n}"), arguments(if it.2 == 1 { "!" } else { &it.1 })));
        assert_eq!(Vec::from_iter(calls), Vec::from_iter(kept));
    });
}
