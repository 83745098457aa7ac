//! Rules in each way in.

use std::io::{BufRead, BufReader};

use crate::agents::{Running, Server, gateway, hook, mcp};
use crate::folder::Folder;

const NO_PAYING: &str = r#"
[[rules]]
name = "no-paying"
tool = "pay"
then = "deny"
why = "Payments are frozen."
"#;

const DENIAL: &str = "since `no-paying` denies it: Payments are frozen.";

#[test]
fn a_hook_and_the_proxy_deny_a_call_and_say_why() {
    let folder = Folder::with(NO_PAYING);
    let said = hook(&folder, "hook claude-code", "pay");
    assert!(said.contains(r#""deny""#) && said.contains(DENIAL), "{said}");
    assert_eq!(hook(&folder, "hook claude-code", "look"), "");

    let server = Server::start();
    let said = mcp(&folder, "mcp", &server, &["pay"]);
    assert!(said.contains(DENIAL) && !server.requests().contains(r#""name":"pay""#), "{said}");
}

#[test]
fn the_flag_that_only_observes_loops_lifts_no_rule() {
    let said = hook(&Folder::with(NO_PAYING), "hook claude-code --observe-only", "pay");
    assert!(said.contains(DENIAL), "{said}");
}

#[test]
fn a_hook_takes_a_name_that_nearly_matches_for_a_slip_until_the_tool_has_an_entry() {
    let rule = format!("{NO_PAYING}via = 'hooks'\n");
    let say = |settings: &str| hook(&Folder::with(settings), "hook claude-code", "say");
    assert!(say(&rule).contains("give `say` an entry of its own in `tools`"));
    assert_eq!(say(&format!("{rule}[tools.say]")), "");
    assert_eq!(say(&format!("{rule}observe_only = true")), "");
}

#[test]
fn hooks_warn_that_with_no_stored_goal_they_see_no_unspelled_drift() {
    let warns = |settings| {
        let said = Folder::with(settings).run("hook install claude-code --dry-run", "");
        said.contains("`drift.unspelled` has no effect in hooks")
    };
    assert!(warns("drift.unspelled = true\nprivacy.goals = 'none'"));
    assert!(!warns("drift.unspelled = true"));
}

#[test]
fn the_gateway_says_that_it_cannot_hold_calls() {
    let settings = format!(
        "tools.pay = {{ scope = 'store', operation = 'p' }}\n\
         limits = [{{ name = 'few', tool = 'pay', max = 1 }}]{NO_PAYING}"
    );
    let said = gateway(&Folder::with(&settings), "serve", &[]);
    let named = Vec::from_iter(said.lines().filter_map(|line| line.split('`').nth(1)));
    assert_eq!(named, ["tools.pay.scope", "tools.pay.operation", "rules.no-paying", "limits.few"]);

    let said = gateway(&Folder::with(&format!("{NO_PAYING}via = 'gateway'")), "serve", &[]);
    assert!(said.contains("cannot be enforced") && !said.contains("listening"), "{said}");
}

#[test]
fn the_gateway_follows_its_file_and_says_what_became_of_each_change() {
    let folder = Folder::with("# Nothing yet.\n");
    let mut command = folder.command("serve --listen 127.0.0.1:0 --console off");
    let mut gateway = Running(command.spawn().unwrap());
    let mut log = BufReader::new(gateway.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    log.find(|line| line.contains("point agents here")).unwrap();
    let mut expect = |words: &str| {
        let line = log.next().unwrap();
        assert!(line.contains(words), "{line}");
    };

    folder.write("leeway.toml", NO_PAYING);
    expect("took up the new `rules`");
    expect("`rules.no-paying` cannot be enforced");
    folder.write("leeway.toml", &NO_PAYING.replace("deny", "dney"));
    expect("the old ones stay in force");
    folder.write("leeway.toml", "gateway.max_tokens = 9\n");
    expect("took up the new `rules`");
    expect("the change to `gateway`");
    expect("no longer has `rules.no-paying`");
}
