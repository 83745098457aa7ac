//! The hooks and the gateway, as processes of their own.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use leeway::store::Listing;
use serde_json::{Value, json};

use crate::world::{IBAN, World, id, to};

const SETTINGS: &str = "[tools.refund]
    effect = 'irreversible'
    redact = ['iban']
    redact_result = ['holder']\n";

crate::on_both_stores!(the_hooks_mask_the_prompt_the_call_and_its_result);

/// What the hook answers. `variables` go before the command.
fn hook(world: &World, variables: &str, event: &str, mut fields: Value) -> String {
    fields["session_id"] = "s".into();
    fields["hook_event_name"] = event.into();
    fs::write(world.folder.join("event.json"), fields.to_string()).unwrap();
    world.shell(&format!("{variables} leeway hook claude-code < event.json || true"), 0)
}

fn refund(id: &str) -> Value {
    json!({"tool_name": "refund", "tool_use_id": id, "tool_input": to(IBAN)})
}

fn the_hooks_mask_the_prompt_the_call_and_its_result(world: &World) {
    fs::write(world.folder.join("leeway.toml"), SETTINGS).unwrap();
    hook(world, "", "UserPromptSubmit", json!({"prompt": format!("Refund my desk to {IBAN}")}));
    assert!(!hook(world, "", "PreToolUse", refund("t1")).contains("deny"));
    let mut after = refund("t1");
    after["tool_response"] = json!({"holder": "Ann Quill", "text": format!("Sent to {IBAN}")});
    hook(world, "", "PostToolUse", after);
    assert!(hook(world, "", "PreToolUse", refund("t2")).contains("already ran"));
    world.assert_stores(&["my desk to [IBAN]", "Sent to"], &[IBAN, "Quill"]);

    let supervisor = world.supervisor("", []);
    let run = supervisor.runs(&Listing::default()).unwrap().remove(0).id;
    supervisor.erase(&run, "ann", None).unwrap();
    let answer = hook(world, "", "PreToolUse", refund("t3"));
    assert!(answer.contains("deny") && answer.contains("was erased"), "{answer}");
    world.assert_stores(&["run_erased"], &["my desk"]);
}

#[test]
fn a_key_of_the_users_own_is_never_stored_and_no_other_is_taken() {
    let world = &World::sqlite();
    let own = format!("KEY={}", "orchard-".repeat(4));
    let settings = world.folder.join("leeway.toml");
    fs::write(&settings, format!("privacy.key_env = 'KEY'\n{SETTINGS}")).unwrap();
    let refusal = |variables: &str, words: &str| {
        let answer = hook(world, variables, "PreToolUse", refund("t2"));
        assert!(answer.contains("deny") && answer.contains(words), "{answer}");
    };
    refusal("KEY=short", "32 characters or more");
    assert!(!hook(world, &own, "PreToolUse", refund("t1")).contains("deny"));
    refusal(&own, "already started");
    refusal(&format!("{own}2"), "another key");
    fs::write(&settings, SETTINGS).unwrap();
    refusal("", "kept outside it");
    world.assert_stores(&["external"], &[IBAN, "orchard"]);
}

/// `leeway serve`, before a scripted model.
struct Gateway {
    process: Child,
    address: String,
}

impl Gateway {
    fn start(world: &World) -> Self {
        let model = TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = model.local_addr().unwrap();
        std::thread::spawn(move || model.incoming().for_each(|it| answer(it.unwrap())));
        let line = format!(
            "exec leeway serve --listen 127.0.0.1:0 --console off --upstream http://{upstream}"
        );
        let mut process = world.command(&line).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|it| Some(it.split_once("listening on http://")?.1.to_owned()));
        std::thread::spawn(move || log.for_each(drop));
        Self { process, address: address.unwrap() }
    }

    /// Sends a transcript of the run `name` that has so many refunds.
    fn send(&self, name: &str, refunds: usize) {
        let turn = |number: usize| {
            let function = json!({"name": "refund", "arguments": to(IBAN).to_string()});
            let call = json!({"id": number.to_string(), "type": "function", "function": function});
            let result =
                json!({"role": "tool", "tool_call_id": number.to_string(), "content": "Ann Quill"});
            [json!({"role": "assistant", "tool_calls": [call]}), result]
        };
        let first = json!({"role": "user", "content": "Refund me"});
        let messages = Vec::from_iter([first].into_iter().chain((0..refunds).flat_map(turn)));
        let body = json!({"model": "scripted", "messages": messages}).to_string();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!(
            "host: {}\r\nconnection: close\r\ncontent-type: application/json",
            self.address
        );
        let own = format!("x-leeway-run: {name}\r\ncontent-length: {}", body.len());
        write!(stream, "POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n{own}\r\n\r\n{body}")
            .unwrap();
        assert!(std::io::read_to_string(stream).unwrap().starts_with("HTTP/1.1 200"));
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn answer(stream: TcpStream) {
    let mut request = BufReader::new(&stream);
    let head =
        Vec::from_iter((&mut request).lines().map(Result::unwrap).take_while(|it| !it.is_empty()));
    let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    request.read_exact(&mut vec![0; length.unwrap()]).unwrap();
    let body =
        json!({"choices": [{"message": {"role": "assistant", "content": "Done."}}]}).to_string();
    let head = format!(
        "connection: close\r\ncontent-type: application/json\r\ncontent-length: {}",
        body.len()
    );
    write!(&stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}").unwrap();
}

#[test]
fn the_gateway_records_no_text_of_such_a_tool_and_no_turn_of_an_erased_run() {
    let world = &World::sqlite();
    fs::write(world.folder.join("leeway.toml"), format!("console.record = 'content'\n{SETTINGS}"))
        .unwrap();
    let supervisor = world.supervisor("", []);
    let recorded = |turns: u64| loop {
        let runs = supervisor.runs(&Listing::default()).unwrap();
        if runs.iter().map(|it| it.summary.turns).sum::<u64>() >= turns {
            return runs;
        }
        std::thread::sleep(Duration::from_millis(20));
    };
    let gateway = Gateway::start(world);
    (1..=6).for_each(|refunds| gateway.send("first", refunds));
    let first = id(recorded(6)[0].id.as_str());
    world.assert_stores(&["turn_relayed", "alarm_raised"], &[IBAN, "Quill", "O-1"]);

    supervisor.erase(&first, "ann", None).unwrap();
    gateway.send("first", 1);
    // Each round of writing is over before the next begins.
    for turns in 1..=2 {
        gateway.send("second", 1);
        recorded(turns);
    }
    assert_eq!(supervisor.history(&first).unwrap().len(), 1);
}
