use serde_json::json;

use crate::writers::{STUCK, gemini};
use crate::{BLATANT, only_run, outline};

#[test]
fn a_rewind_takes_out_its_target_and_all_after_it() {
    let rewound =
        |target| [gemini(&[STUCK; BLATANT + 1]), vec![json!({"$rewindTo": target})]].concat();
    assert_eq!(outline(&rewound("m1")), ["s/rewound 12 loops", "s 1"]);
    assert_eq!(outline(&rewound("not there")), ["s/rewound 13 loops"]);
}

#[test]
fn a_message_may_take_the_id_of_one_that_was_rewound() {
    let mut log = gemini(&[STUCK; 2]);
    log.extend([json!({"$rewindTo": "m1"}), log[log.len() - 1].clone()]);
    assert_eq!(outline(&log), ["s/rewound 1", "s 2"]);
}

#[test]
fn setting_the_messages_replaces_them() {
    let mut log = gemini(&[STUCK; BLATANT + 1]);
    let summary = json!({"id": "summary", "type": "user", "content": "<state_snapshot/>"});
    log.push(json!({"$set": {"messages": [summary, log.last()]}}));
    assert_eq!(outline(&log), ["s/replaced 12 loops", "s 1"]);
}

#[test]
fn results_that_are_masked_later_are_judged_as_they_were() {
    let mut log = gemini(&[STUCK; BLATANT]);
    let mut masked: Vec<_> = log.iter().filter(|r| r.get("toolCalls").is_some()).cloned().collect();
    masked.iter_mut().for_each(|reply| reply["toolCalls"][0]["result"] = "[masked]".into());
    log.push(json!({"$set": {"messages": masked}}));
    assert!(only_run(&log).alarms[0].why.contains("-lssl"));
}

#[test]
fn results_in_the_users_role_are_not_a_person_and_count_once() {
    let log = gemini(&[STUCK; BLATANT]).into_iter().flat_map(|own| {
        let results = own.pointer("/toolCalls/0/result").map(|result| {
            json!({"id": format!("results of {}", own["id"]), "type": "user", "content": result})
        });
        [own].into_iter().chain(results)
    });
    let run = only_run(&log.collect::<Vec<_>>());
    assert_eq!((run.results, run.alarms.is_empty()), (BLATANT, false));
}

#[test]
fn a_run_goes_on_through_compression_and_its_copies_are_left_out() {
    let call = json!({"functionCall": {"id": "c0", "name": "bash", "args": {"command": STUCK.1}}});
    let copies = [
        json!({"id": "summary", "type": "user", "content": [{"text": "We were building."}]}),
        json!({"id": "copy", "type": "gemini", "content": [call], "tokens": null}),
    ];
    let plain = gemini(&[STUCK; BLATANT]);
    let compression = [&copies[..], &[json!({"$set": {"messages": copies}})]].concat();
    let mut log = [&plain[..8], &compression, &plain[8..]].concat();
    assert_eq!(only_run(&log).alarms, only_run(&plain).alarms);

    log.push(json!({"$set": {"messages": [copies[0], copies[1], plain.last()]}}));
    assert_eq!(outline(&log), ["s/replaced 11 loops", "s 1"]);
}

#[test]
fn its_own_warning_about_a_loop_is_not_a_person() {
    let loops_through = |text: &str| {
        let log = gemini(&[STUCK; BLATANT]).into_iter().zip(0..).flat_map(|(own, n)| {
            let added = json!({"id": format!("added{n}"), "type": "user", "content": text});
            [own].into_iter().chain((n % 3 == 1).then_some(added))
        });
        !only_run(&log.collect::<Vec<_>>()).alarms.is_empty()
    };
    assert!(loops_through("System: Potential loop detected."));
    assert!(!loops_through("You are in a loop."));
}
