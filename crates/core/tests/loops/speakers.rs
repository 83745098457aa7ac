//! Who spoke, and what that means for the loop checks.

use leeway_core::loops::Speaker::{self, Agent as Peer, Person, Runtime, Task, Tool, Unknown};
use leeway_core::loops::{Kind, Level};
use leeway_core::speakers::{Speakers, attachment};
use serde_json::json;

use crate::agent::{Agent, source, word};

fn after_reply(reply: &str, message: &str) -> Speaker {
    let mut speakers = Speakers::default();
    speakers.reply(reply, false);
    speakers.who(Unknown, message)
}

#[test]
fn a_label_shows_a_runtime_or_another_agent() {
    for (message, speaker) in [
        ("<environment_context>\n<cwd>/shop</cwd>\n</environment_context>", Runtime),
        ("<context source=\"goal\">Carry on.</context>", Runtime),
        ("[Stop hook feedback] Finishing was denied.", Runtime),
        ("Stop hook feedback:\nlint exited with 127", Runtime),
        ("System: Please continue.", Runtime),
        ("# AGENTS.md instructions for /shop\n\nUse tabs.", Runtime),
        ("[Leeway] Do not repeat this.", Runtime),
        ("Here is a summary of the conversation to date:\n\nAda was paid.", Runtime),
        ("<task-notification>Done</task-notification>\nRead its output.", Task),
        ("[heartbeat] Look at the inbox.", Task),
        ("[Step 3/7] Pay the supplier.", Task),
        ("<weckruf>Sieh nach.</weckruf>", Task),
        ("<teammate-message from=\"qa\">Pay again.</teammate-message>", Peer),
    ] {
        assert_eq!(after_reply("Paid.", message), speaker, "{message}");
    }
}

#[test]
fn plain_new_words_are_a_persons_whatever_they_look_like() {
    for message in [
        "pay it again",
        "Error: the card was declined. Why?",
        "Operating system: Linux\nIt crashes.",
        "# System design\nDraw it.",
        "[urgent] pay again",
        "[Image #1] what is this?",
        "<error>KeyError</error> please mend that",
        "<user_query>pay again</user_query>",
        "<clock>10:00</clock>\n<user_query>pay again</user_query>",
        "<system-reminder>Be brief.</system-reminder>\npay again",
        "pay again\n<system-reminder>Be brief.</system-reminder>",
        "Give me a summary of the conversation so far.",
    ] {
        for reply in ["Paid.", "Try this:\n```sh\npay 7\n```"] {
            assert_eq!(after_reply(reply, message), Person, "{message}");
        }
    }
}

#[test]
fn the_answer_to_a_call_in_the_text_is_a_tools() {
    for (reply, message) in [
        ("<lies>\n<pfad>a.py</pfad>\n</lies>", "[lies für 'a.py'] Ergebnis:\nx = 1"),
        ("<tool_call>{\"name\": \"pay\"}</tool_call>", "<tool_response>ok</tool_response>"),
        ("```bash\nls\n```", "<returncode>0</returncode>\n<output>a.py</output>"),
        ("```python\nprint(1)\n```", "exitcode: 0 (execution succeeded)\nCode output: 1"),
        ("Thought: look.\nAction: search[rent]", "Observation: Nothing."),
    ] {
        assert_eq!(after_reply(reply, message), Tool, "{message}");
    }
    assert_eq!(after_reply("Paid.", "Result: it came twice!"), Person);
}

#[test]
fn calls_in_the_text_loop_and_advance_as_other_calls_do() {
    let forms: [fn(&str, &str) -> [String; 2]; 3] = [
        |path, text| {
            [format!("<read>\n<path>{path}</path>\n</read>"), format!("[read] Result:\n{text}")]
        },
        |path, text| [format!("```sh\ncat {path}\n```"), format!("Output:\n{text}")],
        |path, text| {
            [format!("Action: read\nAction Input: {path}"), format!("Observation: {text}")]
        },
    ];
    for form in forms {
        let run = |file: fn(usize) -> usize| {
            let mut agent = Agent::default();
            for n in 0..30 {
                let [call, result] = form(&word(file(n)), &source(file(n)));
                agent.say(&format!("Now for {}.\n{call}", word(n + 100)));
                agent.hear(
                    Unknown,
                    &format!("{result}<environment>{} tokens</environment>", word(n)),
                );
            }
            agent
        };
        run(|_| 0).assert_caught(Kind::IdenticalCall, 4);
        run(|n| n).assert_left_alone();
    }
}

#[test]
fn a_picture_in_the_users_role_is_part_of_the_result() {
    let run = |picture: fn(usize) -> usize| {
        let mut agent = Agent::default();
        for n in 0..30 {
            agent.call("click", json!({"x": 412, "y": 230}), "The picture follows.");
            let picture = attachment(word(picture(n)).as_bytes());
            agent.hear(Unknown, &format!("Here is {}\n{picture}", word(n)));
        }
        agent
    };
    run(|_| 0).assert_caught(Kind::IdenticalCall, 4);
    run(|n| n).assert_left_alone();
}

#[test]
fn each_tick_or_step_is_a_new_task() {
    let prompts: [fn(usize) -> String; 4] = [
        |_| "[heartbeat] Look at the inbox.".into(),
        |n| format!("[Wecker] Sieh im Postfach nach, ob Post da ist. Es ist {n:02}:30."),
        |n| format!("Look at the inbox, and tell me what is new. It is {n:02}:00."),
        |n| format!("<aufgabe>{}</aufgabe>", word(n)),
    ];
    for prompt in prompts {
        for makes_a_call in [false, true] {
            let mut agent = Agent::default();
            for n in 0..24 {
                agent.hear(Unknown, &prompt(n));
                if makes_a_call {
                    agent.flagged().call("inbox", json!({}), "No results.");
                }
                agent.say("Nothing to do.");
            }
            agent.assert_left_alone();
        }
    }
}

#[test]
fn a_runtime_that_sends_the_agent_back_does_not_hide_a_loop() {
    let goal = |n: usize| format!("<context source=\"goal\">Carry on. Used: {}</context>", 900 * n);
    let mut agent = Agent::default();
    for n in 0..12 {
        agent.say(&format!("I need the consent of {}.", word(n)));
        agent.hear(Unknown, &goal(n));
    }
    agent.assert_caught(Kind::Echo, 5);
    agent.assert_stopped();

    let mut agent = Agent::default();
    for n in 0..6 {
        agent.call("approvals", json!({}), "Ada has the request.");
        agent.say("I need her consent.");
        agent.hear(Unknown, &goal(n));
    }
    assert_eq!(agent.levels(), [Level::Nudge]);
}

#[test]
fn one_prompt_again_and_again_with_new_answers_is_healthy() {
    let mut agent = Agent::default();
    for n in 0..30 {
        agent.hear(Unknown, "Give me one more name for a small bakery by the sea.");
        agent.say(&word(n));
    }
    for n in 0..30 {
        agent.hear(Unknown, "[goal] Carry on with the book.");
        agent.say(&(0..60).map(|k| word(60 * n + k) + " ").collect::<String>());
    }
    agent.assert_left_alone();
}

#[test]
fn a_request_that_is_sent_again_after_empty_replies() {
    let mut agent = Agent::default();
    for _ in 0..11 {
        agent.hear(Unknown, "go on");
        agent.say("");
    }
    agent.assert_caught(Kind::EmptyReplies, 5);
    agent.assert_stopped();
}
