//! Notes and pruning keep a request valid, and are a function of its prefix.

use std::cell::Cell;

use leeway_core::loops::Detector;
use leeway_formats::{Screen, Screened, WatchedConversation, prune};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::for_any;
use crate::transcripts::{Api, Transcript, any_transcript};

const OWN: &str = "[Leeway]";
const CASES: u32 = 96;

fn start(transcript: &Transcript) -> Screen {
    Screen::new(
        transcript.api.dialect(),
        WatchedConversation::new(Detector::default()),
        transcript.budget,
    )
}

fn sent(screened: &Screened, request: &[u8]) -> Vec<u8> {
    screened.edited(request).unwrap_or_else(|| request.into())
}

/// The messages of a request, whose other fields must be as the client wrote them.
fn messages(transcript: &Transcript, request: &[u8]) -> Vec<Value> {
    let mut body: Value = serde_json::from_slice(request).expect("valid JSON");
    let messages = body[transcript.list_field()].take();
    assert_eq!(body, json!({"a": 1, transcript.list_field(): null, "model": "m", "stream": true}));
    serde_json::from_value(messages).expect("a list")
}

fn edited_messages(transcript: &Transcript, request: &[u8]) -> Vec<Value> {
    messages(transcript, &sent(&start(transcript).read(request).expect("readable"), request))
}

/// Takes out the content of every result, and leaves all else.
fn take_results(messages: &mut [Value]) -> Vec<Value> {
    let mut results = Vec::new();
    for message in messages {
        if message["role"] == "tool" {
            results.push(message["content"].take());
        } else if message["type"] == "function_call_output" {
            results.push(message["output"].take());
        } else if let Some(Value::Array(blocks)) = message.get_mut("content") {
            let blocks = blocks.iter_mut().filter(|block| block["type"] == "tool_result");
            results.extend(blocks.map(|block| block["content"].take()));
        }
    }
    results
}

/// Whether `edited` is a message in the user's role with a note added at its end.
fn is_noted(transcript: &Transcript, original: &Value, edited: &Value) -> bool {
    let is_note = |text: &str| text.trim_start().starts_with(OWN);
    let is_noted_list = |before: &[Value], after: &[Value]| {
        matches!(after.strip_prefix(before), Some([note])
            if note["type"] == transcript.text_type() && note["text"].as_str().is_some_and(is_note))
    };
    original["role"] == "user"
        && match (&original["content"], &edited["content"]) {
            (Value::String(before), Value::String(after)) => {
                after.strip_prefix(before).is_some_and(is_note)
            }
            (Value::String(before), Value::Array(after)) => {
                is_noted_list(&[json!({"type": "text", "text": before})], after)
            }
            (Value::Array(before), Value::Array(after)) => is_noted_list(before, after),
            _ => false,
        }
}

/// The client's request is valid, so one that differs only inside results and by notes is too.
#[test]
fn an_edited_request_differs_only_inside_results_and_by_notes() {
    let edited_results = Cell::new(0);
    for_any(any_transcript(), CASES, |transcript| {
        let request = transcript.requests().pop().unwrap();
        let mut original = messages(&transcript, &request);
        let mut edited = edited_messages(&transcript, &request);
        let results = take_results(&mut original).into_iter().zip(take_results(&mut edited));
        for (_, result) in results.filter(|(before, after)| before != after) {
            edited_results.update(|count| count + 1);
            let last = result.as_array().and_then(|blocks| blocks.last());
            assert!(last.is_none_or(|block| block["type"] == transcript.text_type()), "{result}");
            assert!(last.map_or(&result, |b| &b["text"]).as_str().unwrap().contains(OWN));
        }
        // A result that cannot hold a note is followed by a message that does.
        let is_note =
            |message: &Value| message["content"].as_str().is_some_and(|t| t.starts_with(OWN));
        let mut edited = edited.into_iter().peekable();
        for (index, before) in original.iter().enumerate() {
            let after = edited.next().unwrap();
            assert!(*before == after || is_noted(&transcript, before, &after), "{after}");
            let next = original.get(index + 1).unwrap_or(&Value::Null);
            let ends_results = before["role"] != "user"
                && next["role"] != "tool"
                && next["type"] != "function_call_output";
            edited.next_if(|m| ends_results && is_note(m) && !is_noted(&transcript, next, m));
        }
        assert_eq!(edited.next(), None);
    });
    assert!(edited_results.get() > 100, "the cases hardly edit anything");
}

#[test]
fn an_edited_request_extends_the_previous_one_except_at_a_pruning_step() {
    let (steps, notes) = (Cell::new(0), Cell::new(0));
    for_any(any_transcript(), CASES, |transcript| {
        let mut previous = Vec::new();
        for request in transcript.requests() {
            let current = edited_messages(&transcript, &request);
            let mut shared = current[..previous.len()].to_vec();
            let shown = json!(current).to_string();
            if transcript.budget.is_none() && shown.contains(OWN) {
                notes.update(|count| count + 1);
            }
            if shared != previous {
                steps.update(|count| count + 1);
                assert!(transcript.budget.is_some(), "history changed with pruning off");
                assert!(!shown.contains(r#""signature""#), "history changed under signed thinking");
                let results =
                    take_results(&mut previous).into_iter().zip(take_results(&mut shared));
                for (_, result) in results.filter(|(before, after)| before != after) {
                    let text = result.as_str().or(result[0]["text"].as_str()).unwrap();
                    assert!(text.starts_with(OWN), "not a mask: {text}");
                }
                assert_eq!(shared, previous);
            }
            previous = current;
        }
    });
    assert!(steps.get() > 20 && notes.get() > 20, "the cases hardly edit anything");
}

#[test]
fn a_checkpoint_changes_no_result() {
    let resumed = Cell::new(0);
    let (head, ()) = http::Request::new(()).into_parts();
    let cases = (any_transcript(), 1..4_usize, any::<bool>());
    for_any(cases, CASES, |(transcript, stride, from_the_end)| {
        let mut checkpoint = start(&transcript);
        for request in transcript.requests().iter().step_by(stride) {
            resumed.update(|count| count + usize::from(checkpoint.offset() > 0));
            let [cold, warm] = [start(&transcript), checkpoint.clone()].map(|screen| {
                let mut screened = screen.read(request).unwrap();
                (screened.dialect.complete)(&head, &mut screened);
                screened
            });
            let [expected, found] = [&cold, &warm].map(|screened| {
                let (run, Screened { alarms, fields, .. }) = (screened.conversation(), screened);
                let counts = (run.turns(), run.tokens(), run.messages(), run.opening());
                let fields = (&fields.model, fields.stream, screened.dialect.name);
                (sent(screened, request), alarms, run.stopped(), counts, fields)
            });
            assert_eq!(found, expected);
            let next =
                if from_the_end { Some(Screen::clone(&warm.after)) } else { warm.before_turn };
            checkpoint = next.unwrap_or(checkpoint);
        }
    });
    assert!(resumed.get() > 100, "the cases hardly use a checkpoint");
}

#[test]
fn the_library_prunes_as_the_gateway_does() {
    let mut settings = leeway_core::loops::Settings::default();
    settings.chanting = false;
    settings.tools.entry("*".into()).or_default().exempt = true;
    let quiet = WatchedConversation::new(Detector::new(settings));
    for_any(any_transcript(), CASES, |transcript| {
        let Some(budget) = transcript.budget.filter(|_| transcript.api != Api::Responses) else {
            return;
        };
        let request = String::from_utf8(transcript.requests().pop().unwrap()).unwrap();
        let screen = Screen::new(transcript.api.dialect(), quiet.clone(), Some(budget));
        let by_gateway = sent(&screen.read(request.as_bytes()).unwrap(), request.as_bytes());
        assert_eq!(prune(&request, budget.get()).unwrap(), String::from_utf8(by_gateway).unwrap());
    });
}

#[test]
fn damage_to_a_request_is_an_error_or_leaves_valid_json() {
    let damage = (any::<prop::sample::Index>(), 0..3_usize, r#"[\[\]{}",:\\ 0]{0,2}"#);
    for_any((any_transcript(), damage), 4 * CASES, |(transcript, (at, removed, added))| {
        let mut request = transcript.requests().pop().unwrap();
        let marks: Vec<_> =
            (0..request.len()).filter(|&i| b"{}[],:".contains(&request[i])).collect();
        let at = *at.get(&marks);
        request.splice(at..request.len().min(at + removed), added.bytes());
        if let Ok(screened) = start(&transcript).read(&request) {
            let edited = sent(&screened, &request);
            let second_try = Api::Messages.dialect().second_try.as_ref().unwrap();
            let stripped =
                (second_try.mend)(&edited, usize::MAX).unwrap_or_else(|_| edited.clone());
            for body in [edited, stripped] {
                serde_json::from_slice::<Value>(&body).expect("valid JSON");
            }
        }
    });
}
