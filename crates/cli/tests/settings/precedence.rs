//! A flag beats its variable, which beats LoopShield's, which beats `leeway.toml`.
//!
//! The flags are read from `--help`, so a new one with a variable fails here until it has a probe.

use std::collections::BTreeSet;

use crate::agents::{Server, gateway, hook, hook_event, mcp, transcript};
use crate::folder::Folder;

/// Flags that have a variable, and that change nothing which could be seen. A scan never acts.
const WITHOUT_EFFECT: [&str; 1] = ["scan --observe-only"];

/// A flag of one command, such as `serve` and `--listen`.
#[derive(Debug)]
struct Flag {
    command: String,
    name: String,
    variable: String,
}

/// How to tell which of two values a command is going by.
struct Probe {
    /// The setting's key in the file, and LoopShield's variable for it.
    key: Option<&'static str>,
    loopshield: Option<&'static str>,
    values: [&'static str; 2],
    /// Other lines that the file needs.
    settings: &'static str,
    /// Runs a command line, and says whether the first value was in force.
    is_first: fn(&Folder, &str, &Server) -> bool,
}

fn probe(flag: &Flag) -> Probe {
    let probe = |key: &'static str, values, is_first| Probe {
        key: Some(key).filter(|key| !key.is_empty()),
        loopshield: None,
        values,
        settings: "",
        is_first,
    };
    match flag.name.as_str() {
        "--config" => probe("", ["first.toml", "second.toml"], |folder, line, server| {
            run(folder, line, server).contains("first.toml")
        }),
        "--store" => {
            probe("store", ["sqlite:///first.db", "sqlite:///second.db"], uses_first_store)
        }
        "--key-file" => probe("", ["first.key", "second.key"], |folder, line, _| {
            hook(folder, "hook codex", "Bash");
            folder.run(&format!("{line} codex-s"), "").contains("first.key")
        }),
        "--listen" | "--console" => {
            let is_gateways = flag.variable == "LEEWAY_LISTEN";
            let key = if is_gateways { "gateway.listen" } else { "console.listen" };
            let is_first = |folder: &Folder, line: &str, _: &Server| {
                folder.run(line, "").contains("cannot listen on first")
            };
            let settings = if is_gateways { "" } else { "gateway.listen = '127.0.0.1:0'" };
            Probe { settings, ..probe(key, ["first", "second"], is_first) }
        }
        "--log-format" => probe("", ["json", "text"], |folder, line, _| {
            let mut child = folder.command(&listening(line)).spawn().unwrap();
            let mut start = [0];
            std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut start).unwrap();
            child.kill().unwrap();
            child.wait().unwrap();
            start == *b"{"
        }),
        "--upstream" => Probe {
            loopshield: Some("UPSTREAM_API_BASE"),
            ..probe(
                "gateway.upstream",
                ["SERVER/first", "SERVER/second"],
                |folder, line, server| {
                    gateway(folder, line, &[transcript(0, "")]);
                    server.requests().contains("/first/")
                },
            )
        },
        "--max-tokens" => Probe {
            loopshield: Some("SHIELD_MAX_TOKENS"),
            settings: "loops.tools.look.exempt = true",
            ..probe("gateway.max_tokens", ["1000000", "1000"], |folder, line, server| {
                let result = "Row after row of shelves. ".repeat(200);
                gateway(folder, &before(server, line), &[transcript(20, &result)]);
                server.requests().matches(&result).count() == 20
            })
        },
        "--budget-turns" => probe("gateway.budget.turns", ["1", "1000"], spends_its_budget),
        "--budget-tokens" => probe("gateway.budget.tokens", ["1", "1000"], spends_its_budget),
        "--guard-calls" => Probe {
            settings: "interrupt_on.pay = true",
            ..probe("gateway.guard_calls", ["false", "true"], |folder, line, _| {
                gateway(folder, line, &[]).contains("cannot be enforced")
            })
        },
        "--observe-only" => Probe {
            settings: "loops.first_level = 'block'",
            ..probe("loops.observe_only", ["false", "true"], holds_a_loop_back)
        },
        "--first-level" => probe("loops.first_level", ["block", "nudge"], holds_a_loop_back),
        "--highest-level" => Probe {
            settings: "loops.grace = 1",
            ..probe("loops.highest_level", ["stop", "nudge"], |folder, line, server| {
                is_held_back_within(9, folder, line, server)
            })
        },
        "--run" => probe("", ["first", "second"], |folder, line, server| {
            mcp(folder, line, server, &["pay"]);
            folder.run("runs", "").contains("first")
        }),
        "--header" => probe("", ["x-rank:first", "x-rank:second"], |folder, line, server| {
            mcp(folder, line, server, &["look"]);
            let requests = server.requests();
            assert_ne!(requests.contains("x-rank: first"), requests.contains("x-rank: second"));
            requests.contains("x-rank: first")
        }),
        "--wait-secs" => Probe {
            settings: "interrupt_on.pay = true",
            ..probe("", ["3600", "0"], |folder, line, server| {
                mcp(folder, line, server, &["pay"]).contains("notifications/progress")
            })
        },
        _ => panic!("{flag:?} has no probe"),
    }
}

fn before(server: &Server, line: &str) -> String {
    format!("{line} --upstream {}", server.url)
}

fn listening(line: &str) -> String {
    let console = if line.split(' ').any(|it| it == "serve") { "--console off" } else { "" };
    format!("{line} --listen 127.0.0.1:0 {console}")
}

/// All that a command says when it is given what it needs to start on its work.
fn run(folder: &Folder, line: &str, server: &Server) -> String {
    let has = |word| line.split(' ').any(|it| it == word);
    if has("mcp") {
        mcp(folder, line, server, &["pay"])
    } else if has("console") {
        folder.run(&format!("{line} --listen nowhere"), "")
    } else {
        hook(folder, line, "Bash")
    }
}

/// Both stores are damaged, so a command names the one that it has really opened.
fn uses_first_store(folder: &Folder, line: &str, server: &Server) -> bool {
    for name in ["first.db", "second.db"] {
        folder.write(name, &"This is not a database. ".repeat(50));
    }
    let said = if line.contains("serve") {
        gateway(folder, &before(server, line), &[transcript(0, "")])
    } else {
        run(folder, line, server)
    };
    assert!(said.contains("cannot be read"), "{line}: {said}");
    said.contains("first.db")
}

fn spends_its_budget(folder: &Folder, line: &str, server: &Server) -> bool {
    let requests = [transcript(0, ""), transcript(1, "a"), transcript(2, "a")];
    gateway(folder, &before(server, line), &requests).contains("its budget is 1.")
}

/// Five identical calls reach only a loop's first alarm.
fn holds_a_loop_back(folder: &Folder, line: &str, server: &Server) -> bool {
    is_held_back_within(5, folder, line, server)
}

fn is_held_back_within(calls: usize, folder: &Folder, line: &str, server: &Server) -> bool {
    let turns: Vec<_> = (1..=calls).map(|calls| transcript(calls, "error: not found")).collect();
    if line.starts_with("scan") {
        folder.run(&format!("{line} --json"), &turns[calls - 1].to_string()).contains(r#""block""#)
    } else if line.starts_with("serve") {
        gateway(folder, &before(server, line), &turns).contains("block: identical_call")
    } else if line.starts_with("mcp") {
        mcp(folder, line, server, &vec!["look"; calls]);
        server.requests().matches(r#""name":"look""#).count() < calls
    } else {
        (0..calls).any(|_| {
            let is_denied = hook(folder, line, "look").contains("deny");
            folder.run(line, &hook_event(line, "look", true));
            is_denied
        })
    }
}

/// Every flag that has a variable, in `command` and below it. Those of all commands count once.
fn flags(command: &str) -> Vec<Flag> {
    let help = Folder::with("").run(&format!("{command} --help"), "");
    let mut found = Vec::new();
    let mut name = "";
    let mut after_env = false;
    for line in help.lines() {
        if line.trim_start().starts_with('-') {
            name = line.split([' ', '[']).find(|word| word.starts_with("--")).unwrap_or(name);
        }
        for word in line.split_whitespace() {
            let is_global = matches!(name, "--config" | "--store");
            if after_env && is_global == command.is_empty() {
                let variable = word.trim_end_matches(['=', ']']).into();
                found.push(Flag { command: command.trim().into(), name: name.into(), variable });
            }
            after_env = word == "[env:";
        }
    }
    let listing = help.split_once("\nCommands:\n").map_or("", |(_, rest)| rest);
    for line in listing.lines().take_while(|line| !line.is_empty()) {
        let inner = line[2..].split(' ').next().unwrap();
        if !matches!(inner, "" | "help") {
            found.extend(flags(&format!("{command} {inner}")));
        }
    }
    found
}

/// Each source in turn says one value while all below it say the other, and must win.
/// `template` is a command line with `FLAG` where the flag goes.
fn check(flag: &Flag, template: &str) {
    let Probe { key, loopshield, values, settings, is_first } = probe(flag);
    let variables = [loopshield, Some(flag.variable.as_str())];
    let sources = usize::from(key.is_some()) + variables.iter().flatten().count() + 1;
    for winner in 1..sources {
        for first_wins in [true, false] {
            let server = Server::start();
            let mut said = (0..=winner).map(|source| {
                values[usize::from((source == winner) != first_wins)].replace("SERVER", &server.url)
            });
            let in_file = key.map(|key| format!("{key} = {}", as_toml(&said.next().unwrap())));
            let mut folder = Folder::with(&format!("{}\n{settings}", in_file.unwrap_or_default()));
            for (variable, value) in variables.into_iter().flatten().zip(&mut said) {
                folder.variables.push((variable.into(), value));
            }
            let given = said.next().map(|value| format!("{}={value}", flag.name));
            let line = template.replace("FLAG", &given.unwrap_or_default());
            let variables = &folder.variables;
            assert_eq!(is_first(&folder, &line, &server), first_wins, "{variables:?} {line}");
        }
    }
}

fn as_toml(value: &str) -> String {
    let is_bare = value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok();
    if is_bare { value.into() } else { format!("'{value}'") }
}

#[test]
fn each_flag_of_each_command_beats_its_variable_which_beats_the_file() {
    let own: Vec<_> = flags("").into_iter().filter(|flag| !flag.command.is_empty()).collect();
    assert!(own.iter().any(|it| it.command == "hook gemini" && it.name == "--highest-level"));
    for flag in own {
        let is_built = cfg!(feature = "restate-service") || flag.command != "store serve-restate";
        if is_built && !WITHOUT_EFFECT.contains(&format!("{} {}", flag.command, flag.name).as_str())
        {
            check(&flag, &format!("{} FLAG", flag.command));
        }
    }
}

#[test]
fn the_flags_of_all_commands_win_before_the_command_and_after_it() {
    let commands = [
        "runs",
        "show r",
        "review list",
        "audit export r",
        "coverage",
        "forget --older-than 1",
        "console",
        "serve",
        "mcp",
        "hook claude-code",
    ];
    let global: Vec<_> = flags("").into_iter().filter(|flag| flag.command.is_empty()).collect();
    let names: BTreeSet<_> = global.iter().map(|flag| flag.name.as_str()).collect();
    assert!(names.is_superset(&["--config", "--store"].into()));
    for flag in &global {
        for command in commands {
            check(flag, &format!("FLAG {command}"));
            check(flag, &format!("{command} FLAG"));
        }
    }
}

#[test]
fn a_named_file_beats_that_of_the_project_which_beats_that_of_the_folder() {
    let mut folder = Folder::with("of_the_folder = 1");
    std::fs::create_dir(folder.path("project")).unwrap();
    folder.write("project/leeway.toml", "of_the_project = 1");
    folder.write("named.toml", "named = 1");
    assert!(hook(&folder, "hook claude-code", "Bash").contains("`of_the_folder`"));
    folder.write("leeway.toml", "store = 'sqlite:///outer.db'");
    folder.variables.push(("CLAUDE_PROJECT_DIR".into(), "project".into()));
    assert!(hook(&folder, "hook claude-code", "Bash").contains("`of_the_project`"));

    folder.write("project/leeway.toml", "store = 'sqlite:///file.db'");
    hook(&folder, "hook claude-code", "Bash");
    assert!(folder.path("project/file.db").exists() && !folder.path("outer.db").exists());
    folder.variables.push(("LEEWAY_STORE".into(), "sqlite:///variable.db".into()));
    hook(&folder, "hook claude-code --store sqlite:///flag.db", "Bash");
    assert!(folder.path("flag.db").exists() && !folder.path("variable.db").exists());

    folder.variables.push(("LEEWAY_CONFIG".into(), "named.toml".into()));
    assert!(hook(&folder, "hook claude-code", "Bash").contains("`named`"));
}

#[test]
fn loopshields_other_variables_beat_the_file() {
    for (variable, key, too_much) in [
        ("SHIELD_UPSTREAM_TIMEOUT", "gateway.idle_timeout_secs", "1e12"),
        ("SHIELD_SIMILARITY_THRESHOLD", "loops.similarity", "2"),
        ("SHIELD_MAX_CYCLES", "loops.laps", "999"),
        ("SHIELD_MAX_SEMANTIC_REPEATS", "loops.streak", "999"),
    ] {
        let mut folder = Folder::with(&format!("{key} = 1"));
        folder.variables.push((variable.into(), too_much.into()));
        let said = gateway(&folder, "serve", &[]);
        assert!(said.contains(&format!("{}` must be", key.split_once('.').unwrap().1)), "{said}");
    }
}

#[test]
fn a_bad_number_is_refused_in_plain_words() {
    let mut folder = Folder::with("");
    for (line, complaint) in [
        ("serve --max-tokens 0", "must be above zero"),
        ("forget --older-than 0", "must be above zero"),
        ("forget --older-than 99999999999", "must be smaller"),
        ("mcp --wait-secs soon", "must be a whole number"),
    ] {
        let said = folder.run(line, "");
        assert!(
            said.contains(line.split(' ').nth(1).unwrap()) && said.contains(complaint),
            "{said}"
        );
    }
    folder.variables.push(("SHIELD_MAX_TOKENS".into(), "0".into()));
    assert!(
        gateway(&folder, "serve", &[]).contains("SHIELD_MAX_TOKENS must be a whole number above")
    );
}
