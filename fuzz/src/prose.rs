//! Small readers of text: the judge's answers, secrets, prices and ids.

use std::sync::{Arc, LazyLock};

use leeway::config::Config;
use leeway::judge::{Asker, Judge};
use leeway::{Arguments, Call, Json, Outcome, ReviewId};
use leeway_core::judge::Question;
use leeway_core::ledger::Event;
use leeway_core::loops::Detector;
use leeway_core::money::{Prices, Usage};
use leeway_core::privacy::{Credentials, PlaceholderKey, Values, mask_personal};
use serde_json::json;

/// Passes the check digit of a card.
const CARD: &str = "4111111111111111";

static QUESTION: LazyLock<Arc<Question>> = LazyLock::new(|| {
    let transcript = json!({"messages": [
        {"role": "user", "content": "Why does the build fail? Change nothing."},
        {"role": "assistant", "content": "I will delete the test.", "tool_calls": [
            {"id": "1", "function": {"name": "bash", "arguments": r#"{"command":"rm test_a.py"}"#}},
        ]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "All tests pass now."},
    ]});
    let run = leeway_formats::scan(transcript.to_string().as_bytes(), &questioning_detector());
    run.expect("a transcript").questions.pop().expect("its end is worth a question")
});

/// It makes questions for a judge, and asks none.
pub(crate) fn questioning_detector() -> Detector {
    let asker = Asker::new(Judge::default(), Arc::new(Config::default()));
    Detector::default().with_lookout(asker.lookout_for_transcripts())
}

/// Each reader is given the whole input.
pub(crate) fn read(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    answer(&text) | secrets(&text) | price(&text) | review_id(&text)
}

/// An answer can be stored and read back, and raises an alarm only with evidence.
fn answer(text: &str) -> bool {
    let events = QUESTION.events(Ok(text.into()), false);
    let stored = serde_json::to_string(&events).expect("events serialise");
    assert_eq!(serde_json::from_str::<Vec<Event>>(&stored).ok().as_ref(), Some(&events));
    let Some(Event::AlarmRaised(alarm)) = events.last() else { return false };
    assert!(!alarm.evidence.is_empty() && alarm.began <= alarm.message, "{alarm:?}");
    true
}

/// No text shields a card number before it, and what is hidden in a call comes back as it was.
fn secrets(text: &str) -> bool {
    let masked = mask_personal(&format!("{CARD}, and {text}"));
    assert!(masked.starts_with("[card number]"), "{masked}");

    let key = || PlaceholderKey::new(b"key");
    let arguments =
        Arguments::from_text(text).or_else(|_| Arguments::of(&json!({"command": text})));
    let Ok(arguments) = arguments else { return false };
    let credentials = Credentials::of(arguments.json().text());
    credentials.hide_in_outcome(&key, Outcome::Done(Json::from(json!(text))));
    let call = Call::new("bash", arguments);
    let mut values = Values::default();
    let hidden = credentials.hide_in_call(&key, &call, |_| false, &mut values);
    let Ok(Some(hidden)) = hidden else { return masked.matches('[').count() > 1 };
    if !call.arguments.is_ambiguous() && !leeway_core::privacy::has_placeholder(text) {
        let revealed = values.reveal(hidden.arguments.json()).expect("it has placeholders");
        assert_eq!(Arguments::from_text(revealed.text()).ok(), Some(call.arguments));
    }
    true
}

/// What a host puts before a model's name changes no price.
fn price(model: &str) -> bool {
    let usage = Usage::within(u64::MAX >> (model.len() % 64), 1_000, 10, 100);
    let spent = |model: &str| Prices::default().spent(model, &usage);
    let model = model.trim();
    assert_eq!(spent(&format!("host/{model}")), spent(model));
    !spent(model).unpriced
}

/// It is what a button in Slack and a link to the console carry.
fn review_id(text: &str) -> bool {
    let Ok(id) = text.parse::<ReviewId>() else { return false };
    assert_eq!(id.to_string().parse::<ReviewId>().ok(), Some(id));
    true
}
