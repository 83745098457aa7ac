//! Random conversations, written out as the requests that a client would send.

use std::num::NonZeroU64;

use leeway_formats::Dialect;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Messages,
    Responses,
}

impl Api {
    pub fn dialect(self) -> &'static Dialect {
        let name = format!("{self:?}").to_lowercase();
        Dialect::ALL.iter().find(|dialect| dialect.name == name).expect("a dialect")
    }
}

#[derive(Clone, Debug)]
pub struct Transcript {
    pub api: Api,
    pub budget: Option<NonZeroU64>,
    is_indented: bool,
    /// Each turn, and how many times in a row it is taken.
    turns: Vec<(Turn, usize)>,
}

#[derive(Clone, Debug)]
struct Turn {
    text: String,
    thinks: bool,
    /// Each call's command and result.
    calls: Vec<(u8, Content)>,
    /// What a person says afterwards. One always speaks after a turn with no call.
    person: Option<Content>,
}

#[derive(Clone, Debug)]
enum Content {
    Plain(String),
    Blocks(Vec<String>),
    Image,
}

pub fn any_api() -> impl Strategy<Value = Api> {
    prop::sample::select(vec![Api::Chat, Api::Messages, Api::Responses])
}

pub fn any_transcript() -> impl Strategy<Value = Transcript> {
    let text = || {
        prop_oneof![
            Just("error: no such file".to_owned()),
            Just("Let me think about this some more. ".repeat(40)),
            r#"[a-z \n"\\\[\]{},é語🙂]{0,20}"#,
            (r#"[a-z "\\é🙂]{8,30}\n"#, 1..150_usize).prop_map(|(line, times)| line.repeat(times)),
        ]
    };
    let content = move || {
        prop_oneof![
            4 => text().prop_map(Content::Plain),
            2 => vec(text(), 0..3).prop_map(Content::Blocks),
            1 => Just(Content::Image),
        ]
    };
    let person = prop::option::weighted(0.1, content());
    let turn = (text(), prop::bool::weighted(0.07), vec((0..4_u8, content()), 0..3), person)
        .prop_map(|(text, thinks, calls, person)| Turn { text, thinks, calls, person });
    let turns = vec((turn, prop_oneof![3 => Just(1), 1 => 2..8_usize]), 1..7);
    let budget =
        prop::option::weighted(0.6, 1..1_500_u64).prop_map(|n| n.and_then(NonZeroU64::new));
    (any_api(), budget, any::<bool>(), turns).prop_map(|(api, budget, is_indented, turns)| {
        Transcript { api, budget, is_indented, turns }
    })
}

impl Transcript {
    pub fn list_field(&self) -> &'static str {
        if self.api == Api::Responses { "input" } else { "messages" }
    }

    /// The request after each turn.
    pub fn requests(&self) -> Vec<Vec<u8>> {
        let mut messages = vec![json!({"role": "user", "content": "Do the task."})];
        if self.api != Api::Messages {
            messages.insert(0, json!({"role": "system", "content": "Be careful. ".repeat(50)}));
        }
        let turns = self.turns.iter().flat_map(|(turn, times)| std::iter::repeat_n(turn, *times));
        let request = |(number, turn)| {
            messages.extend(self.messages(number, turn));
            let body = json!({"a": 1, self.list_field(): messages, "model": "m", "stream": true});
            if self.is_indented { format!("{body:#}") } else { body.to_string() }.into_bytes()
        };
        turns.enumerate().map(request).collect()
    }

    fn messages(&self, number: usize, turn: &Turn) -> Vec<Value> {
        let calls = turn.calls.iter().enumerate().map(|(index, (command, result))| {
            (format!("{number}-{index}"), json!({"command": command}), self.content(result))
        });
        let (calls, results): (Vec<_>, Vec<_>) =
            calls.map(|(id, arguments, result)| self.step(&id, &arguments, &result)).unzip();
        let go_on = calls.is_empty().then(|| "Go on.".into());
        let person = turn.person.as_ref().map(|words| self.content(words)).or(go_on);
        let mut messages = self.reply(turn, calls);
        if self.api != Api::Messages {
            messages.extend(results);
        } else if !results.is_empty() {
            messages.push(json!({"role": "user", "content": results}));
        }
        messages.extend(person.map(|words| json!({"role": "user", "content": words})));
        messages
    }

    fn reply(&self, turn: &Turn, calls: Vec<Value>) -> Vec<Value> {
        let thinking = |block: Value| turn.thinks.then_some(block).into_iter();
        match self.api {
            Api::Messages => {
                let signed = json!({"type": "thinking", "thinking": "Hm.", "signature": "s"});
                let text = json!({"type": "text", "text": turn.text});
                let content: Value = thinking(signed).chain([text]).chain(calls).collect();
                vec![json!({"role": "assistant", "content": content})]
            }
            Api::Responses => {
                let text = json!({"role": "assistant", "content": turn.text});
                let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": []});
                thinking(reasoning).chain([text]).chain(calls).collect()
            }
            Api::Chat => {
                let signed: Value = thinking(json!({"signature": "s"})).collect();
                let (role, text) = ("assistant", &turn.text);
                vec![
                    json!({"role": role, "content": text, "tool_calls": calls, "thinking_blocks": signed}),
                ]
            }
        }
    }

    /// A call and its result.
    fn step(&self, id: &str, arguments: &Value, result: &Value) -> (Value, Value) {
        let (name, text) = ("shell", arguments.to_string());
        match self.api {
            Api::Messages => (
                json!({"type": "tool_use", "id": id, "name": name, "input": arguments}),
                json!({"type": "tool_result", "tool_use_id": id, "content": result}),
            ),
            Api::Responses => (
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": text}),
                json!({"type": "function_call_output", "call_id": id, "output": result}),
            ),
            Api::Chat => (
                json!({"type": "function", "id": id, "function": {"name": name, "arguments": text}}),
                json!({"role": "tool", "tool_call_id": id, "content": result}),
            ),
        }
    }

    pub fn text_type(&self) -> &'static str {
        if self.api == Api::Responses { "input_text" } else { "text" }
    }

    fn content(&self, content: &Content) -> Value {
        let block = |text: &String| json!({"type": self.text_type(), "text": text});
        match content {
            Content::Plain(text) => text.as_str().into(),
            Content::Blocks(texts) => texts.iter().map(block).collect(),
            Content::Image => json!([{"type": "image", "data": "0".repeat(200)}]),
        }
    }
}
