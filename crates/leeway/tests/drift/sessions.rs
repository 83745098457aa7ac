//! Runtime sessions. Each event comes through a supervisor of its own, as from a new process.

use leeway::drift::Progress;
use leeway::{Error, Json};
use serde_json::{Value, json};

use crate::{GOAL, Outcome, Store, TANGENT};

const ID: &str = "../../session";

fn feed(store: &Store, event: Value) -> Result<Option<String>, Error> {
    store.supervisor().session(ID)?.feed(&Json::of(&event).expect("JSON"))
}

fn bash(command: &str, code: i32) -> Value {
    let response = json!({"exit_code": code, "stdout": format!("ran {command}")});
    json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response})
}

#[test]
fn identical_failures_are_remembered_from_event_to_event() -> Outcome {
    let store = Store::new();
    feed(&store, json!({"prompt": GOAL}))?;
    let nudges = (0..6).map(|_| feed(&store, bash("make", 2))).collect::<Result<Vec<_>, _>>()?;
    assert_eq!(nudges.iter().position(Option::is_some), Some(3));
    let session = store.supervisor().session(ID)?;
    assert_eq!(session.observer()?.map(|it| it.progress()), Some(Progress::Circling));
    let coverage = session.coverage()?;
    assert_eq!((coverage.steps(), coverage.inferred, coverage.catches), (6, 6, 6));
    assert_eq!(coverage.share(), 0.0);
    Ok(())
}

#[test]
fn an_alarm_that_goes_on_is_told_each_time_and_recorded_once() -> Outcome {
    let store = Store::new();
    let told = (0..14).map(|_| feed(&store, bash("make", 2))).collect::<Result<Vec<_>, _>>()?;
    assert!(told[9..].iter().all(Option::is_some), "{told:?}");
    assert_eq!(store.supervisor().session(ID)?.nudge()?, told[13]);
    assert_eq!(store.supervisor().run_info(&ID.parse()?)?.summary.alarms, 3);
    Ok(())
}

#[test]
fn a_new_task_clears_the_loop_checks_and_a_summary_does_not() -> Outcome {
    let summary = "Here is a summary of the conversation so far:\n\nThe build fails.";
    for (prompt, is_nudged) in
        [(json!({"prompt": summary}), true), (json!({"prompt": "Go on.", "source": "cron"}), false)]
    {
        let store = Store::new();
        feed(&store, json!({"prompt": GOAL}))?;
        (0..3).try_for_each(|_| feed(&store, bash("make", 2)).map(drop))?;
        feed(&store, prompt)?;
        assert_eq!(feed(&store, bash("make", 2))?.is_some(), is_nudged);
        let history = store.supervisor().history(&ID.parse()?)?;
        assert!(history.iter().all(|it| it.event != leeway::ledger::Event::PersonSpoke {}));
    }
    Ok(())
}

#[test]
fn an_agent_is_asked_for_its_state_after_8_unchecked_calls() -> Outcome {
    let store = Store::new();
    for command in ["ls", "pwd", "id", "df", "ps", "env", "date"] {
        assert_eq!(feed(&store, bash(command, 0))?, None);
    }
    assert!(feed(&store, bash("uname", 0))?.is_some_and(|nudge| nudge.contains("8 steps")));
    feed(&store, json!({"name": "mcp__x__check_state", "arguments": r#"{"goal": "look round"}"#}))?;
    let session = store.supervisor().session(ID)?;
    assert_eq!((session.nudge()?, session.coverage()?.spelled), (None, 1));
    Ok(())
}

#[test]
fn a_later_prompt_leaves_the_ground_where_it_is() -> Outcome {
    let store = Store::new();
    let spell = || feed(&store, json!({"name": "check_state", "input": {"goal": TANGENT}}));
    feed(&store, json!({"prompt": GOAL}))?;
    feed(&store, json!({"prompt": TANGENT}))?;
    assert!(spell()?.is_some_and(|advice| advice.contains(GOAL)));
    store.supervisor().session(ID)?.set_goal(TANGENT)?;
    assert_eq!(spell()?, None);
    Ok(())
}

#[test]
fn events_that_are_no_finished_call_are_passed_over() -> Outcome {
    let store = Store::new();
    for event in [json!([1]), json!({}), json!({"hook_event_name": "PreToolUse", "tool_name": "x"})]
    {
        assert_eq!(feed(&store, event)?, None);
    }
    assert_eq!(store.supervisor().session(ID)?.coverage()?.steps(), 0);
    Ok(())
}
