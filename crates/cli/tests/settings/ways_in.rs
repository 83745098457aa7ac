//! One file through every way in.

use leeway::config::Config;
use leeway::{Call, Error, Json, Supervisor, Tool};
use leeway_hooks::Agent;

use crate::agents::{Server, gateway, hook, hook_event, mcp, transcript};
use crate::folder::Folder;

const FILE: &str = r#"
[interrupt_on]
Bash = true
mcp__mail__send = true
deploy = { via = "sdk" }
pay = { via = ["mcp", "hooks"] }
write_file = { via = "hooks" }

[tools.deploy]
effect = "irreversible"
via = "sdk"

[advice]
deploy = "Ask the release manager."
"#;

const HOOK: &str = "hook claude-code";

/// A program that has these tools.
fn sdk(settings: &str, tools: &[&str]) -> Result<Supervisor, Error> {
    let builder = Supervisor::builder().config(Config::parse(settings).unwrap()).store("memory:");
    tools.iter().fold(builder, |builder, name| builder.tool(Tool::new(*name))).build()
}

fn asks(supervisor: &Supervisor, tool: &str) -> bool {
    let arguments = Json::from_text("{}").unwrap().try_into().unwrap();
    supervisor.needs_approval(&Call::new(tool, arguments)).unwrap()
}

#[test]
fn each_way_in_takes_the_tables_that_are_for_it() {
    let program = sdk(FILE, &["deploy", "pay"]).unwrap();
    assert!(asks(&program, "deploy") && !asks(&program, "pay"));

    let folder = Folder::with(FILE);
    for tool in ["Bash", "mcp__mail__send", "pay", "write_file"] {
        assert!(hook(&folder, HOOK, tool).contains("needs approval"), "{tool}");
    }
    assert_eq!(hook(&folder, HOOK, "deploy"), "");

    let server = Server::start();
    assert!(mcp(&folder, "mcp", &server, &["look"]).contains("it ran"));
    assert!(mcp(&folder, "mcp", &server, &["pay"]).contains("needs approval"));
    assert!(!server.requests().contains(r#""name":"pay""#));

    let said = gateway(&folder, &format!("serve --upstream {}", server.url), &[transcript(0, "")]);
    assert!(said.contains("the model's reply"), "{said}");
    let warnings: Vec<_> = said.lines().filter(|line| line.contains("WARN")).collect();
    assert_eq!(warnings.len(), 2, "{said}");
    assert!(warnings[0].contains(r#"`interrupt_on.Bash` cannot be enforced via "gateway""#));

    let said = folder.run("scan", &transcript(5, "error: not found").to_string());
    assert!(said.contains("identical_call") && !said.contains("enforced"), "{said}");
    assert!(folder.run("console --listen nowhere", "").contains("cannot listen"));
}

#[test]
fn a_program_that_serves_hooks_takes_their_tables_too() {
    let program = sdk(FILE, &["deploy", "pay"]).unwrap();
    for tool in ["write_file", "pay", "deploy"] {
        let event = hook_event(HOOK, tool, false);
        let said = leeway_hooks::respond(Agent::ClaudeCode, &program, &event).unwrap();
        assert!(said.is_some_and(|it| it.contains("needs approval")), "{tool}");
    }
}

#[test]
fn a_table_for_another_way_in_gives_way_to_the_next_most_specific() {
    let settings = "interrupt_on = { '*' = true, pay = { via = 'mcp', when = 'sum > 9' } }\n\
        emulate = { tools = 'look', via = 'hooks' }";
    let program = sdk(settings, &["pay", "look"]).unwrap();
    let small = Json::from_text(r#"{"sum": 1}"#).unwrap().try_into().unwrap();
    assert!(program.needs_approval(&Call::new("pay", small)).unwrap());
    assert!(!program.tool("look").unwrap().declaration().emulated);
}

#[test]
fn a_name_that_may_be_a_slip_is_refused_and_the_mend_that_is_shown_works() {
    for (table, name, tool) in [
        ("interrupt_on", "pya", "pay"),
        ("interrupt_on", "Bash", "bash"),
        ("interrupt_on", "Write", "write_note"),
        ("interrupt_on", "write_file", "save"),
        ("interrupt_on", "mcp__bank__refnd", "refund"),
        ("interrupt_on", "mcp__bank__*", "refund"),
        ("tools", "pya", "pay"),
    ] {
        let heading = format!("[{table}.{name:?}]");
        let why = sdk(&heading, &[tool]).unwrap_err().to_string();
        assert!(why.contains(&format!("did you mean `{tool}`?")), "{why}");
        assert!(why.contains(r#"write `via = "hooks"`"#) && why.contains(&heading), "{why}");
        sdk(&format!("{heading}\nvia = 'hooks'"), &[tool]).unwrap();
    }
    // A name that is said to be this way in's must be, even if an agent has such a tool.
    assert!(sdk("interrupt_on.Bash.via = ['sdk', 'hooks']", &["pay"]).is_err());
    let in_code = Supervisor::builder().config(Config::default()).store("memory:");
    assert!(in_code.tool(Tool::new("shell")).interrupt_on("Bash", true).build().is_err());
    assert!(Config::parse("interrupt_on.pay.via = 'hook'").unwrap_err().contains("mean `hooks`?"));

    let server = Server::start();
    let said = mcp(&Folder::with("interrupt_on.pya.via = 'mcp'"), "mcp", &server, &["pay"]);
    assert!(said.contains("did you mean `pay`?") && !said.contains("it ran"), "{said}");
}

#[test]
fn a_hook_denies_a_call_that_a_name_for_hooks_nearly_matches() {
    for slip in ["bash", "Bsah"] {
        let folder = Folder::with(&format!("interrupt_on.{slip}.via = 'hooks'"));
        let said = hook(&folder, HOOK, "Bash");
        assert!(said.contains("deny") && said.contains("looks like a slip for `Bash`"), "{said}");
        assert_eq!(hook(&folder, HOOK, "Edit"), "");
    }
    let both = Folder::with("interrupt_on = { set_user.via = 'hooks', get_user = false }");
    assert_eq!(hook(&both, HOOK, "get_user"), "");
}

#[test]
fn the_gateway_starts_and_warns_of_what_it_cannot_enforce() {
    let settings = r#"
        lease_secs = 0.01
        tools.pay = { effect = "irreversible", key = ["a"], volatile = ["b"], timeout_secs = 1 }
        tools.look.effect = "read_only"
        interrupt_on = { "effect:write" = true, look = false }
        emulate = { tools = "pay", recorded_run = "gone" }
        advice.pay = "Stop."
        embeddings = { url = "http://127.0.0.1:9", model = "m", key_env = "UNSET" }
        drift.unspelled = true
    "#;
    let said = gateway(&Folder::with(settings), "serve", &[]);
    let named: Vec<_> = said.lines().filter_map(|line| line.split('`').nth(1)).collect();
    let tools = ["effect", "key", "volatile", "timeout_secs"].map(|key| format!("tools.pay.{key}"));
    let others =
        ["interrupt_on.effect:write", "emulate", "advice", "embeddings", "drift.unspelled"];
    assert_eq!(named, [&tools[..], &others.map(String::from)].concat(), "{said}");
    assert!(said.contains("listening on"), "{said}");
}

#[test]
fn a_gateway_that_guards_calls_needs_a_lease_that_it_can_keep() {
    let said = gateway(&Folder::with("lease_secs = 0.01"), "serve --guard-calls", &[]);
    assert!(said.contains("`lease_secs` must be"), "{said}");
}

#[test]
fn a_way_in_that_is_named_for_what_it_cannot_enforce_does_not_start() {
    let complaint = |way| format!(r#"cannot be enforced via "{way}"; take that out of its `via`"#);
    let folder = Folder::with("interrupt_on.pay.via = ['gateway', 'scan', 'mcp']");
    let said = gateway(&folder, "serve", &[]);
    assert!(said.contains(&complaint("gateway")) && !said.contains("listening"), "{said}");
    assert!(folder.run("scan", "[]").contains(&complaint("scan")));

    let folder = Folder::with("tools.Bash = { timeout_secs = 5, via = 'hooks' }");
    let said = hook(&folder, HOOK, "Bash");
    assert!(said.contains("deny") && said.contains("`tools.Bash.timeout_secs`"), "{said}");
    let install = "hook install claude-code --dry-run";
    assert!(folder.run(install, "").contains(&complaint("hooks")));
    let said = Folder::with("tools.Bash.timeout_secs = 5").run(install, "");
    assert!(said.contains("warning: `tools.Bash.timeout_secs`") && said.contains("Would change"));
}

#[test]
fn the_gateway_needs_no_store() {
    let server = Server::start();
    let line = format!("serve --upstream {}", server.url);
    let damaged = Folder::with("store = 'sqlite:///a.db'");
    damaged.write("a.db", "This is not a database.");
    let unrecorded = Folder::with("store = 'sqlite:///a.db'\nconsole.record = 'off'");
    for folder in [&damaged, &unrecorded] {
        assert!(gateway(folder, &line, &[transcript(0, "")]).contains("the model's reply"));
    }
    assert!(!unrecorded.path("a.db").exists());
}

#[test]
fn a_proxy_in_a_subfolder_takes_the_nearest_file_and_says_what_it_leaves_out() {
    let mut folder = Folder::with("interrupt_on.look = true");
    std::fs::create_dir_all(folder.path("shop/web")).unwrap();
    folder.write("shop/leeway.toml", "interrupt_on.pay = true\nbudget.day_usd = 5");
    folder.current = "shop/web";
    let said = mcp(&folder, "mcp", &Server::start(), &["pay"]);
    for words in ["needs approval", "leeway.toml is not read", "`budget` cannot be enforced"] {
        assert!(said.contains(words), "{said}");
    }
}
