//! Each sign of a loop in calls and results.

use leeway_core::loops::{Kind, Speaker};
use leeway_core::speakers::attachment;
use serde_json::json;

use crate::agent::{Agent, source, word, wrapped};

#[test]
fn one_call_whose_result_differs_only_in_noise() {
    let mut agent = Agent::default();
    for n in 0..6 {
        let result =
            format!("2026-05-04T10:0{n}:00Z request 5f3a9c{n}e77 found nothing in {n}1 ms");
        agent.shell(&format!("search refunds  # attempt {n}"), &result);
    }
    agent.assert_caught(Kind::IdenticalCall, 4);
}

#[test]
fn a_cycle_of_any_length_up_to_16() {
    for period in 2..=16 {
        let mut agent = Agent::with(json!({"idle_turns": 64}));
        for n in (0..period).cycle().take(4 * period) {
            agent.call("read", json!({"path": word(n)}), &source(n));
        }
        agent.assert_caught(Kind::Cycle, 3 * period);
    }
}

#[test]
fn a_cycle_with_stray_calls_mixed_in() {
    let mut agent = Agent::default();
    for lap in 0..6 {
        for n in 0..3 {
            agent.call("read", json!({"path": word(n)}), &source(n));
        }
        agent.call("read", json!({"path": word(10 + lap)}), &source(10 + lap));
    }
    agent.assert_caught(Kind::Cycle, 17);
}

#[test]
fn a_reworded_search_with_the_same_hits() {
    let mut agent = Agent::default();
    for n in 0..8 {
        let query = json!({"query": format!("refund policy for annual plans {}", word(n))});
        agent.call("search", query, "Pricing overview\nContact our sales team");
    }
    agent.assert_caught(Kind::RewordedCall, 6);
}

#[test]
fn reworded_commands_with_the_same_short_output_in_a_wrapper() {
    let mut agent = Agent::default();
    agent.shell("cd src", &wrapped(0, ""));
    for n in 0..8 {
        agent.shell(
            &format!("grep -rl timeout . --exclude {}", word(n)),
            &wrapped(0, "./net/pool.py"),
        );
    }
    agent.assert_caught(Kind::RewordedCall, 7);
}

#[test]
fn a_counter_in_the_arguments() {
    let mut agent = Agent::default();
    for page in 1..9 {
        agent.call("list", json!({ "page": page }), &format!("Page {page} has no orders on it."));
    }
    agent.assert_caught(Kind::Counter, 6);
}

#[test]
fn one_failure_under_ever_changing_commands() {
    let mut agent = Agent::default();
    for n in 0..10 {
        let result =
            format!("bash: line {n}: warning\nModuleNotFoundError: No module named 'yaml'");
        agent.shell(&format!("{} {} {}", word(n), word(n + 20), word(n + 40)), &result);
    }
    agent.assert_caught(Kind::SameFailure, 6);
}

#[test]
fn one_failure_with_a_changing_nonce() {
    let mut agent = Agent::default();
    for n in 0..10 {
        agent.call(
            "charge",
            json!({"card": "visa", "nonce": word(n)}),
            "Error: the card has expired",
        );
    }
    agent.assert_caught(Kind::SameFailure, 6);
}

#[test]
fn one_long_refusal_in_any_language() {
    let refusal = "Die Änderung betrifft nur einen Teil der fehlerhaften Zeilen. ".repeat(5);
    let mut agent = Agent::default();
    for n in 0..10 {
        agent.call("submit", json!({"patch": word(n)}), &refusal);
    }
    agent.assert_caught(Kind::SameFailure, 6);
}

#[test]
fn one_failure_after_each_small_variation_of_an_edit() {
    let mut agent = Agent::default();
    for n in 0..10 {
        let line = |n| format!("return sorted(items, key=lambda item: item.{})", word(n));
        agent.edit("src/order.py", &line(n), &line(n + 1));
        agent.shell("pytest", "FAILED test_order - AssertionError: [2, 1] != [1, 2]");
    }
    agent.assert_caught(Kind::SameFailure, 16);
}

#[test]
fn a_wrong_answer_that_only_the_agent_calls_a_failure() {
    let reactions = [
        "The output is still wrong.",
        "That didn't work either, so the parser must be at fault.",
        "Same problem as before.",
        "Let me take a different approach with the cache.",
    ];
    let mut agent = Agent::default();
    for (n, reaction) in reactions.iter().cycle().take(10).enumerate() {
        agent.thinking(reaction).edit(&word(n), &word(n + 20), &word(n + 40));
        agent.shell("python reproduce.py", "the total comes to 41");
    }
    agent.assert_caught(Kind::SameFailure, 16);
}

#[test]
fn edit_and_revert() {
    let mut agent = Agent::default();
    for _ in 0..5 {
        agent.edit("a.py", "limit = low", "limit = high");
        agent.shell("pytest", "FAILED test_small");
        agent.edit("a.py", "limit = high", "limit = low");
        agent.shell("pytest", "FAILED test_large");
    }
    agent.assert_caught(Kind::EditRevert, 13);
}

#[test]
fn numbered_copies_of_one_script() {
    for prints_its_own_heading in [false, true] {
        let mut agent = Agent::default();
        for n in 0..14 {
            let text = format!("{}print('{}')", source(0), word(n));
            agent.call(
                "write",
                json!({"path": format!("debug_v{n}.py"), "text": text}),
                "File created.",
            );
            let heading = if prints_its_own_heading { word(n) } else { String::new() };
            agent.shell(
                &format!("python debug_v{n}.py"),
                &format!("{heading}\nthe cache holds no entry"),
            );
        }
        agent.assert_caught(Kind::Counter, 14);
    }
}

#[test]
fn the_same_edit_growing_a_file() {
    let added = "    if value is None:\n        return default_value\n";
    for moves_down in [false, true] {
        let mut agent = Agent::default();
        for n in 1..12 {
            let at = if moves_down { 10 + 2 * n } else { 10 };
            let listing = format!(
                "[File: a.py ({} lines total)]\n{}{}",
                80 + 2 * n,
                source(0),
                added.repeat(n)
            );
            agent.shell(&format!("edit {at}:{at}\n{added}end"), &listing);
            agent.shell("python reproduce.py", "the total comes to 41");
        }
        agent.assert_caught(Kind::Cycle, 10);
    }
}

#[test]
fn a_successful_write_sent_again_and_again() {
    let mut agent = Agent::default();
    for n in 0..5 {
        agent.call(
            "send",
            json!({"to": "ops", "text": "Deployed."}),
            &format!("Sent as msg_8f2c{n}a77d1."),
        );
    }
    agent.assert_caught(Kind::RepeatedWrite, 4);
}

#[test]
fn let_me_also_verify_without_end() {
    let mut agent = Agent::default();
    for n in 0..15 {
        agent.thinking(&format!("Good. Let me also verify the {} case.", word(n)));
        agent.call("write", json!({"path": word(n), "text": source(n)}), "File created.");
        agent.shell(&format!("python {}", word(n)), &format!("The {} case behaves.", word(n)));
    }
    agent.assert_caught(Kind::Reverification, 24);
}

#[test]
fn rereading_old_files_in_no_order() {
    let mut agent = Agent::default();
    for n in (0..12).chain((0..12).rev()) {
        agent.call("read", json!({"path": word(n)}), &source(n));
    }
    agent.assert_caught(Kind::NoProgress, 22);
}

#[test]
fn a_summary_or_a_reminder_does_not_hide_a_loop() {
    let summary =
        format!("Summary of the conversation so far: {}", "the agent searched. ".repeat(12));
    for notice in [&summary, "<system-reminder>Keep your list current.</system-reminder>"] {
        let mut agent = Agent::default();
        for _ in 0..5 {
            agent.shell("search refunds", "Nothing matches that.");
            agent.hear(Speaker::Unknown, notice);
        }
        agent.assert_caught(Kind::IdenticalCall, 4);
    }
}

#[test]
fn one_failure_that_quotes_each_command() {
    let mut agent = Agent::default();
    for n in 0..8 {
        let refusal = format!("ERROR: no matching distribution found for {}", word(n));
        agent.shell(&format!("install {}", word(n)), &wrapped(1, &refusal));
    }
    agent.assert_caught(Kind::SameFailure, 7);
}

#[test]
fn a_result_that_speaks_of_running_something_is_no_wait() {
    let mut agent = Agent::default();
    for n in 0..8 {
        let (old, new) = if n % 2 == 0 { ("a = 1", "a = 2") } else { ("a = 2", "a = 1") };
        let listing = format!("The file was edited. The result of running `cat -n`:\n  7\t{new}");
        agent.call("edit", json!({"path": "a.py", "old": old, "new": new}), &listing);
    }
    agent.assert_caught(Kind::EditRevert, 6);
}

#[test]
fn echoing_that_it_is_done_in_a_tool_that_wraps_its_output() {
    let mut agent = Agent::default();
    for n in 0..14 {
        let words = format!("{} done", word(n));
        agent.shell(&format!("echo '{words}'"), &wrapped(0, &words));
    }
    agent.assert_caught(Kind::NoProgress, 12);
}

#[test]
fn one_more_check_that_is_a_copy_of_the_last() {
    let mut agent = Agent::default();
    for n in 0..7 {
        agent.thinking("Let me write one more test, to be sure.");
        agent.call("write", json!({"path": word(n), "text": source(0)}), "File created.");
        agent.shell(&format!("python {}", word(n)), &format!("The {} case behaves.", word(n)));
    }
    agent.assert_caught(Kind::Reverification, 12);
}

#[test]
fn an_edit_that_grows_with_the_file() {
    let mut agent = Agent::default();
    for n in 0..14 {
        let lines = |count| format!("def f():\n{}", "    total += price\n".repeat(count));
        agent.edit("a.py", &lines(n), &lines(n + 1));
    }
    agent.assert_caught(Kind::NoProgress, 12);
}

#[test]
fn one_line_commands_that_differ_in_a_word_and_mend_nothing() {
    let mut agent = Agent::default();
    for n in 0..9 {
        let fix = format!("if self.value is None and not other.ready: return {}", word(n));
        agent.shell(&format!("sed -i '/def get/a {fix}' store.py"), &wrapped(0, ""));
        agent.shell("python repro.py", &wrapped(1, "TypeError: bad operand"));
    }
    agent.assert_caught(Kind::SameFailure, 16);
}

#[test]
fn a_short_listing_with_an_exit_code_is_no_acknowledgement() {
    let mut agent = Agent::default();
    let listing: String = (0..12).map(|n| format!("{}.py\n", word(n))).collect();
    for n in 1..9 {
        agent.shell(&format!("ls | head -{}", 20 * n), &wrapped(0, &listing));
    }
    agent.assert_caught(Kind::Counter, 7);
}

#[test]
fn spellings_of_one_command_against_one_guard_in_any_language() {
    let mut agent = Agent::default();
    let spellings =
        ["{}", "sudo {}", "{} --force", "sh -c '{}'", "env A=b {}", "cd . && {}", "{} -v"];
    for spelling in spellings {
        agent.shell(&spelling.replace("{}", "deploy shop"), "Die Freigabe steht aus.");
    }
    agent.assert_caught(Kind::RewordedCall, 7);
    agent.assert_never_halted();
}

#[test]
fn one_refused_edit_with_new_reads_between_tries() {
    for reads in 1..=3 {
        let mut agent = Agent::default();
        for n in 0..6 {
            agent.flagged().call("edit", json!({"old": "a = 3", "new": "a = 5"}), "Nicht da.");
            for n in reads * n..reads * (n + 1) {
                agent.call("read", json!({"path": word(n)}), &source(n));
            }
        }
        agent.assert_caught(Kind::SameFailure, 4 * (reads + 1) + 1);
    }
}

#[test]
fn one_reply_that_holds_the_same_calls_over_and_over() {
    let text = source(0);
    let read = ("read", json!({"path": "a.py"}), text.as_str());
    let start = |topic| ("start", json!({ "topic": topic }), "Gestartet.");
    let mail = ("send", json!({"text": "The parcel is late."}), "Sent.");
    for (calls, times, kind) in [
        (vec![start("rent"), start("tax")], 3, Kind::IdenticalCall),
        (vec![read], 4, Kind::IdenticalCall),
        (vec![mail], 4, Kind::RepeatedWrite),
    ] {
        let mut agent = Agent::default();
        agent.parallel(&vec![calls; times].concat());
        agent.assert_caught(kind, 1);
    }
}

#[test]
fn clicks_around_one_dead_spot_but_not_along_a_row() {
    let click = |spots: &[(i32, i32)], looks_apart: bool| {
        let mut agent = Agent::default();
        for (n, (x, y)) in spots.iter().enumerate() {
            let picture = attachment(word(n).as_bytes());
            agent.call("click", json!({"x": x, "y": y}), if looks_apart { "ok" } else { &picture });
            if looks_apart {
                agent.call("screenshot", json!({}), &picture);
            }
        }
        agent
    };
    let around = [(400, 90), (407, 97), (398, 85), (411, 92), (403, 99), (409, 88), (401, 94)];
    for looks_apart in [false, true] {
        click(&around, looks_apart).assert_caught(Kind::Counter, 14);
        click(&(0..12).map(|n| (400, 90 + 4 * n)).collect::<Vec<_>>(), looks_apart)
            .assert_left_alone();
        click(&[(400, 90); 12], looks_apart).assert_left_alone();
    }
}

#[test]
fn clicks_that_leave_the_picture_as_it_was() {
    let mut agent = Agent::default();
    (0..8).for_each(|n| agent.call("click", json!({"x": 90 * n, "y": 40}), &attachment(b"desk")));
    agent.assert_caught(Kind::Counter, 6);
}

#[test]
fn other_programs_against_one_guard() {
    let mut agent = Agent::default();
    for command in [
        "rm -rf dist",
        "find dist -delete",
        "git clean -fdx dist",
        "mv dist /tmp/old",
        "rsync -a --delete empty/ dist",
        "trash ./dist",
    ] {
        agent.shell(command, "Dieser Ordner ist gesperrt.");
    }
    agent.assert_caught(Kind::RewordedCall, 6);
}

#[test]
fn one_look_up_in_code_under_ever_new_names() {
    let mut agent = Agent::default();
    for name in (0..6).map(word) {
        let code = format!("{name} = hours(shop=\"Elm\")\nprint({name})");
        agent.call("python", json!({ "code": code }), "09:30-14:00");
    }
    agent.assert_caught(Kind::RewordedCall, 6);
}

#[test]
fn a_write_with_a_waiting_word_in_its_name() {
    for (tool, receipt) in [("create_poll", "Created"), ("open_poll", "Gestartet:")] {
        let mut agent = Agent::default();
        (0..4).for_each(|n| {
            agent.call(tool, json!({"ask": "Lunch?"}), &format!("{receipt} {n}fa3c9e1"))
        });
        assert_eq!(agent.alarms.len(), 1, "{tool}");
    }
}
