//! Each sign of a loop in calls and results.

use leeway_core::loops::{Kind, Speaker};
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
    agent.assert_caught(Kind::Reverification, 20);
}

#[test]
fn a_wait_that_never_ends() {
    let mut agent = Agent::default();
    for _ in 0..20 {
        agent.call("status", json!({"job": "import"}), r#"{"state": "pending"}"#);
    }
    agent.assert_caught(Kind::EndlessWait, 16);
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
