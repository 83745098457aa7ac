//! What is made of a stream does not depend on how the network cuts it up.

use std::cell::Cell;

use leeway_core::loops::Chant;
use leeway_formats::ReplyWatcher;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::for_any;
use crate::transcripts::{Api, any_api};

fn events(api: Api, text: &str, piece: usize) -> Vec<Value> {
    let characters: Vec<_> = text.chars().collect();
    let pieces = characters.chunks(piece).map(String::from_iter);
    let usage = json!({"input_tokens": 5, "output_tokens": 2});
    let (first, delta, last): (_, fn(String) -> Value, _) = match api {
        Api::Messages => (
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}),
            |text| json!({"type": "content_block_delta", "index": 0, "delta": {"text": text}}),
            json!({"type": "message_delta", "usage": usage}),
        ),
        Api::Responses => (
            json!({"type": "response.output_item.added", "item": {"id": "msg_1"}}),
            |text| json!({"type": "response.output_text.delta", "item_id": "msg_1", "delta": text}),
            json!({"type": "response.completed", "response": {"usage": usage}}),
        ),
        Api::Chat => (
            json!({"choices": [{"delta": {"role": "assistant"}}]}),
            |text| json!({"choices": [{"delta": {"content": text}}]}),
            json!({"choices": [], "usage": usage}),
        ),
    };
    [first].into_iter().chain(pieces.map(delta)).chain([last]).collect()
}

/// What the client gets, and the tokens that are counted.
fn watched(api: Api, mut stream: &[u8], sizes: &[usize]) -> (Vec<u8>, Option<u64>) {
    let mut watch = ReplyWatcher::stream(api.dialect(), Some(Chant::default()));
    let mut passed = Vec::new();
    for &size in sizes.iter().cycle() {
        let chunk = stream.split_off(..size.min(stream.len())).unwrap_or_default();
        if let Some(cut) = watch.push(chunk) {
            passed.extend([&chunk[..cut.keep], &cut.ending[..]].concat());
            break;
        }
        passed.extend(chunk);
        if stream.is_empty() {
            break;
        }
    }
    (passed, watch.reply().usage.map(|it| it.total()))
}

#[test]
fn watching_is_independent_of_chunking() {
    let verse = ("[a-zé語]{4,9} [a-z]{4,9} [a-z]{4,9}[.\n] ?", 1..120_usize);
    let text = vec(verse.prop_map(|(verse, times)| verse.repeat(times)), 1..3);
    let line_end = prop::sample::select(vec!["\n", "\r\n"]);
    let (cut, whole) = (Cell::new(0), Cell::new(0));
    let cases = (any_api(), text, 1..40_usize, line_end, vec(1..300_usize, 1..8));
    for_any(cases, 128, |(api, text, piece, end, sizes)| {
        let frame = |event| format!(": ping{end}event: e{end}data: {event}{end}{end}");
        let stream: String = events(api, &text.concat(), piece).iter().map(frame).collect();
        let (passed, tokens) = watched(api, stream.as_bytes(), &[usize::MAX]);
        assert_eq!(watched(api, stream.as_bytes(), &sizes), (passed.clone(), tokens));
        if passed == stream.as_bytes() {
            whole.update(|count| count + 1);
            assert_eq!(tokens, Some(7));
        } else {
            cut.update(|count| count + 1);
            let passed = String::from_utf8(passed).unwrap();
            for data in passed.lines().filter_map(|line| line.strip_prefix("data: ")) {
                assert!(data == "[DONE]" || serde_json::from_str::<Value>(data).is_ok(), "{data}");
            }
        }
    });
    assert!(cut.get() > 10 && whole.get() > 10, "the cases are one-sided");
}
