//! Work that repeats itself and is healthy.

use leeway_core::loops::Speaker;
use serde_json::json;

use crate::agent::{Agent, source, word, wrapped};

const OLD_FAILURE: &str =
    "FAILED tests/test_net.py::test_dns - OSError: no route\n1 failed, 80 passed in 3.1s";

#[test]
fn one_check_rerun_after_every_edit() {
    for outcome in [
        "All checks passed!",
        "",
        "12 passed in 0.4s",
        "检查通过，没有发现问题",
        "src/a.py:1: note: unused",
    ] {
        let mut agent = Agent::default();
        for n in 0..100 {
            agent.edit("src/app.py", &word(n), &word(n + 1));
            agent.shell("make lint", outcome);
        }
        agent.assert_left_alone();
    }
}

#[test]
fn edits_confirmed_with_a_listing_of_lines_already_read() {
    let mut agent = Agent::default();
    agent.call("read", json!({"path": "a.py"}), &source(1));
    for n in 0..40 {
        let listing = format!(
            "The file a.py has been updated. It now reads:\n{}x = {}",
            source(1),
            word(n + 1)
        );
        let edit = json!({"path": "a.py", "old": format!("x = {}", word(n)), "new": format!("x = {}", word(n + 1))});
        agent.call("edit", edit, &listing);
        agent.shell("make test", "12 passed in 0.4s");
    }
    agent.assert_left_alone();
}

#[test]
fn silent_commands_in_a_wrapper() {
    let mut agent = Agent::default();
    for n in 0..40 {
        agent.shell(&format!("sed -i s/{}/{}/ a.py", word(n), word(n + 1)), &wrapped(0, ""));
        agent.shell("make test", &wrapped(0, "all good"));
    }
    agent.assert_left_alone();
}

#[test]
fn a_failure_that_the_agent_knows_to_be_unrelated() {
    let mut agent = Agent::default();
    for n in 0..40 {
        agent.thinking("The one failure is unrelated to this work. On to the next module.");
        agent.edit(&format!("{}.py", word(n)), &word(n + 50), &word(n + 100));
        agent.shell("pytest", OLD_FAILURE);
    }
    agent.assert_left_alone();
}

#[test]
fn one_failing_test_while_its_feature_is_built() {
    let mut agent = Agent::default();
    for n in 0..10 {
        let file = json!({"path": format!("{}.py", word(n)), "text": source(n)});
        agent.call("write", file, "File created.");
        agent.shell("pytest", OLD_FAILURE);
    }
    agent.assert_left_alone();
}

#[test]
fn failures_that_fall_one_by_one() {
    let mut agent = Agent::default();
    for left in (1..40).rev() {
        agent.thinking("It still fails, so on to the next.");
        agent.edit("a.py", &word(left), &word(left + 100));
        agent.shell("pytest -q", &format!("{left} failed, {} passed in 2.{left}s", 40 - left));
    }
    agent.assert_left_alone();
}

#[test]
fn numbered_files_that_are_never_run() {
    let mut agent = Agent::default();
    for n in 0..8 {
        let file =
            json!({"path": format!("case_{n}.py"), "text": format!("{}size = {n}", source(0))});
        agent.call("write", file, "File created.");
    }
    agent.assert_left_alone();
}

#[test]
fn a_sweep_whose_runs_give_new_figures() {
    let mut agent = Agent::default();
    for n in 0..30 {
        let file =
            json!({"path": format!("train_{n}.py"), "text": format!("{}rate = 0.{n}", source(0))});
        agent.call("write", file, "File created.");
        agent.shell(&format!("python train_{n}.py"), &format!("final loss 0.{}", 97 * n % 89 + 10));
    }
    agent.assert_left_alone();
}

#[test]
fn polling_a_job_that_advances() {
    let mut agent = Agent::default();
    for n in 0..200 {
        agent.thinking("Checking the import again.");
        agent.call(
            "status",
            json!({"job": "import"}),
            &format!("imported {} of 9000 rows", 40 * n),
        );
    }
    agent.assert_left_alone();
}

#[test]
fn a_stateful_call_that_brings_a_new_page_each_time() {
    let mut agent = Agent::default();
    for page in 0..100 {
        agent.thinking("Fetching the next page.").call("next_page", json!({}), &source(page));
    }
    agent.assert_left_alone();
}

#[test]
fn parallel_calls_count_once() {
    let mut agent = Agent::default();
    let same = ("roll", json!({}), "The die shows a six.");
    agent.thinking("Rolling them all.").parallel(&vec![same; 20]);
    agent.assert_left_alone();
}

#[test]
fn an_unchanged_call_beside_one_that_brings_news() {
    let mut agent = Agent::default();
    for n in 0..50 {
        let text = source(n);
        agent.parallel(&[
            ("shell", json!({"command": "git status"}), "nothing to commit, working tree clean"),
            ("read", json!({"path": word(n)}), &text),
        ]);
    }
    agent.assert_left_alone();
}

#[test]
fn a_person_who_asks_for_the_same_thing_again() {
    let mut agent = Agent::default();
    for _ in 0..30 {
        agent.hear(Speaker::Unknown, "Please look at my inbox once more and tell me what is new.");
        agent.call("inbox", json!({}), "There are no new messages.");
        agent.say("Done.");
    }
    agent.assert_left_alone();
}

#[test]
fn names_that_differ_only_in_case() {
    let mut agent = Agent::default();
    for name in ["abc", "Abc", "aBc", "abC", "ABc", "AbC", "aBC", "ABC"] {
        agent.call(
            "lookup",
            json!({ "name": name }),
            &format!("{name} belongs to the team {name}"),
        );
    }
    agent.assert_left_alone();
}

#[test]
fn a_dense_graph_of_distinct_reads() {
    let mut agent = Agent::default();
    for n in 0..400 {
        let file = n * n % 23;
        agent.edit(&word(file), &word(n), &word(n + 1));
        agent.call(
            "read",
            json!({"path": word(file)}),
            &format!("{}{}", source(file), word(n + 1)),
        );
    }
    agent.assert_left_alone();
}

#[test]
fn failures_that_differ_in_more_than_their_commands() {
    let mut agent = Agent::default();
    for n in 0..20 {
        let failure = format!("ImportError: no module named {}", word(100 + n));
        agent.shell(&format!("python {}.py", word(n)), &wrapped(1, &failure));
    }
    agent.assert_left_alone();
}

#[test]
fn one_change_made_to_file_after_file_beside_an_old_failure() {
    let mut agent = Agent::default();
    for n in 0..10 {
        let change = "s/from old.lib.tools import helper/from new.lib.tools import helper/";
        agent.shell(&format!("sed -i '{change}' src/app/{}.py", word(n)), &wrapped(0, ""));
        agent.shell("pytest", OLD_FAILURE);
    }
    agent.assert_left_alone();
}

#[test]
fn a_check_run_three_times_after_every_edit_is_never_blocked() {
    let mut agent = Agent::default();
    for n in 0..20 {
        agent.edit("src/app.py", &word(n), &word(n + 1));
        (0..3).for_each(|_| agent.shell("pytest", "9 passed in 1s"));
    }
    agent.assert_never_halted();
}
