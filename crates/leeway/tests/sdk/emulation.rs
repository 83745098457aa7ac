//! Made-up results. Whatever happens, the real tool does not run.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use leeway::EffectKind::ReadOnly;
use leeway::emulation::{Api, Emulation, Model};
use leeway::{Decision, Run, Source};
use serde_json::{Value, json};

use crate::world::{World, code, open, receipt, review, settle, to};

/// Gives each reply in turn. Returns its URL, and then each request's head and body.
fn provider(replies: Vec<(u16, Value)>) -> (String, JoinHandle<Vec<(String, Value)>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let answer = move |(status, reply): (u16, Value)| {
        let mut client = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> =
            client.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let body = serde_json::from_reader(client.by_ref().take(length.parse().unwrap())).unwrap();
        write!(client.get_mut(), "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{reply}")
            .unwrap();
        (head.join("\n"), body)
    };
    (url, std::thread::spawn(move || replies.into_iter().map(answer).collect()))
}

/// Cargo sets this variable, so it serves as a key that no test has to set.
const KEY: (&str, &str) = ("CARGO_PKG_DESCRIPTION", env!("CARGO_PKG_DESCRIPTION"));

fn by_model(world: &World, api: Api, url: &str) -> Run {
    let model = Model::new(api, "small").url(url).key_env(KEY.0);
    open(
        world
            .builder()
            .tool(world.pay().description("Pays a supplier."))
            .emulate(Emulation::all().model(model)),
    )
}

#[test]
fn a_model_is_told_of_the_tool_the_call_and_what_it_said_in_earlier_attempts() {
    let chat = |text| json!({"choices": [{"message": {"content": text}}]});
    let messages = |text| json!({"content": [{"type": "thinking", "thinking": "…"}, {"type": "text", "text": text}]});
    let cases = [
        (
            Api::OpenAi,
            &chat as &dyn Fn(_) -> _,
            "POST /v1/chat/completions ",
            "authorization: Bearer ",
        ),
        (Api::Anthropic, &messages, "POST /v1/messages ", "x-api-key: "),
    ];
    for (api, reply, route, header) in cases {
        let world = World::new();
        let (url, served) =
            provider(vec![(200, reply("```json\n{\"id\":41}\n```")), (200, reply("Paid."))]);
        let results =
            ["a", "b"].map(|payee| by_model(&world, api, &url).call("pay", to(payee)).unwrap());
        assert_eq!(results.each_ref().map(|it| it.result.text()), [r#"{"id":41}"#, r#""Paid.""#]);
        assert_eq!(results[0].source, Source::Emulated);

        let (head, body) = served.join().unwrap().pop().unwrap();
        assert!(head.starts_with(route) && head.contains(&format!("{header}{}", KEY.1)), "{head}");
        assert_eq!(head.contains("anthropic-version"), body["max_tokens"].is_u64());
        let prompt = body["messages"][0]["content"].as_str().unwrap();
        for part in
            ["Pays a supplier.", r#"pay {"to":"a"} returned {"id":41}"#, r#"this call: {"to":"b"}"#]
        {
            assert!(prompt.contains(part), "{prompt}");
        }
        assert!(world.effects().is_empty());
    }
}

#[test]
fn a_model_of_geminis_makes_up_a_result_without_its_thoughts() {
    let parts = json!([{"text": "Let me see.", "thought": true}, {"text": "Paid."}]);
    let (url, served) =
        provider(vec![(200, json!({"candidates": [{"content": {"parts": parts}}]}))]);
    let world = World::new();
    let run = by_model(&world, Api::Gemini, url.trim_end_matches("/v1"));
    assert_eq!(run.call("pay", to("a")).unwrap().result.text(), r#""Paid.""#);

    let (head, body) = served.join().unwrap().pop().unwrap();
    assert!(head.starts_with("POST /v1beta/models/small:generateContent "), "{head}");
    assert!(body["contents"][0]["parts"][0]["text"].as_str().unwrap().contains("Pays a supplier."));
}

#[test]
fn a_model_that_fails_runs_nothing_and_its_key_is_not_recorded() {
    let (world, quoting) = (World::new(), json!({"error": format!("bad key {}", KEY.1)}));
    let cut = json!({"choices": [{"finish_reason": "length", "message": {"content": "{"}}]});
    let (url, served) =
        provider(vec![(401, quoting.clone()), (500, quoting), (200, cut), (200, json!({}))]);
    let run = by_model(&world, Api::OpenAi, &url);
    for cause in ["refused the key", "500", "cut short", "no text"] {
        let error = run.call("pay", to(cause)).unwrap_err();
        assert!(error.code() == "emulation_failed" && error.to_string().contains(cause), "{error}");
    }
    served.join().unwrap();
    assert!(!format!("{:?}", run.history().unwrap()).contains(KEY.1));
    assert!(world.effects().is_empty());
}

#[test]
fn a_dry_run_reads_for_real_and_neither_its_results_nor_its_approvals_count_later() {
    let world = World::new();
    let attempt = |settings| {
        open(
            world
                .configured(settings)
                .tool(world.pay())
                .tool(world.tool("look", ReadOnly))
                .interrupt_on("pay", true),
        )
    };
    let dry = attempt("emulate = { tools = 'effect:write', fixtures.pay = { id = 7 } }");
    dry.call("look", to("a")).unwrap();
    ["a", "b"].iter().for_each(|payee| settle(&dry, "pay", &to(payee), Decision::Approve));
    assert_eq!(dry.call("pay", to("a")).unwrap().text(), r#"{"id":7}"#);
    drop(dry);

    let real = attempt("");
    review(real.call("pay", to("b")));
    settle(&real, "pay", &to("a"), Decision::Approve);
    assert_eq!(real.call("pay", to("a")).unwrap().source, Source::Tool);
    assert_eq!(world.effects(), ["look to:a", "pay to:a"]);
}

#[test]
fn a_recorded_run_answers_the_calls_that_it_had_and_a_callable_the_rest() {
    let world = World::new();
    world.open([world.pay()]).call("pay", to("a")).unwrap();
    let replay = |emulation: Emulation, payee| {
        let builder =
            world.builder().tool(world.pay()).emulate(emulation.recorded_run("r".parse().unwrap()));
        builder.build().unwrap().run("copy").open().unwrap().call("pay", to(payee))
    };
    assert_eq!(replay(Emulation::all(), "a").unwrap().text(), receipt(&to("a")));
    assert_eq!(code(replay(Emulation::all(), "b")), "emulation_failed");
    let named =
        Emulation::tools(["pay"]).unwrap().with(|request| Ok(request.arguments.json().clone()));
    assert_eq!(replay(named, "b").unwrap().parse::<Value>().unwrap(), to("b"));
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn an_argument_cannot_break_out_of_a_json_template() {
    let world = World::new();
    let template =
        Emulation::writes().template("pay", r#"{"payee": "{{to}}", "sum": {{{sum}}}}"#).unwrap();
    let sly = r#"a", "admin": "yes"#;
    let reply = open(world.builder().tool(world.pay()).emulate(template))
        .call("pay", json!({"to": sly, "sum": 5}));
    assert_eq!(reply.unwrap().parse::<Value>().unwrap(), json!({"payee": sly, "sum": 5}));
}
