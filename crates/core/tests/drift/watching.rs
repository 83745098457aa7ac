//! What can be told of an agent that spells nothing.

use std::sync::Arc;

use leeway_core::drift::{Calibration, Course, Distance, Instrument, Observer, Progress};
use leeway_core::loops::{Alarm, Detector, Embedder, Event, Kind, Level, Speaker, Step};

use crate::{GOAL, instrument};

fn record(observer: &mut Observer, tool: &str, arguments: &str, failed: bool) -> Progress {
    let mut step = Step::new(tool, arguments, "");
    step.failed = failed;
    observer.record(&step);
    observer.progress()
}

fn observer() -> Observer {
    Observer::new(GOAL).expect("a goal")
}

#[test]
fn failures_are_stuck_and_repeats_are_circling_until_the_agent_moves_on() {
    let mut observer = observer();
    let seen = [(); 6].map(|()| record(&mut observer, "sh", "make", true));
    assert_eq!(seen[..2], [Progress::Advancing, Progress::Stuck]);
    assert_eq!(seen[2..], [Progress::Circling; 4]);
    assert!(observer.why().contains("make"), "{}", observer.why());
    assert_eq!(record(&mut observer, "sh", "./configure", false), Progress::Advancing);
    let state = observer.state();
    assert_eq!((state.distance, state.inferred), (Distance::Unknown, true));
}

#[test]
fn editing_and_testing_to_green_is_not_circling() {
    let mut observer = observer();
    for (edit, fails) in [("add a lexer", true), ("fix the quotes", true), ("close arrays", false)]
    {
        record(&mut observer, "edit", edit, false);
        assert_eq!(record(&mut observer, "sh", "pytest", fails), Progress::Advancing);
    }
}

#[test]
fn writes_that_differ_only_after_a_long_header_are_not_circling() {
    let mut observer = observer();
    for body in ["fn lex()", "struct Token", "enum Value", "impl Parser"] {
        let arguments = format!(r#"{{"text": "{}{body}"}}"#, "// licence text ".repeat(40));
        assert_eq!(record(&mut observer, "write", &arguments, false), Progress::Advancing);
    }
}

struct Topics;

impl Embedder for Topics {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        let topics = ["parser", "holiday"].map(|topic| f32::from(text.contains(topic)));
        (!text.is_empty()).then(|| [&topics[..], &[0.1]].concat())
    }
}

/// The alarms of a run in which each line is a person's words if it begins with `>`, a call's
/// arguments if it begins with `{`, and else a search.
fn alarms(script: &[&str]) -> Vec<Alarm> {
    let mut calibration = Calibration::default();
    calibration.unspelled = true;
    let course = Course::new(&instrument(calibration).with_embedder(Arc::new(Topics)));
    let mut detector = Detector::default().with_course(course.expect("a course"));
    let mut alarms = Vec::new();
    for (position, line) in script.iter().enumerate() {
        let arguments =
            if line.starts_with('{') { (*line).into() } else { format!("{line} {position}") };
        let text = "word ".repeat(position) + "found";
        let events = match line.strip_prefix('>') {
            Some(text) => vec![Event::Input { speaker: Speaker::Unknown, text }],
            None => vec![
                Event::Reply,
                Event::Call { id: "", tool: "search", arguments: &arguments },
                Event::Result { id: "", text: &text, failed: false },
            ],
        };
        alarms.extend(events.into_iter().filter_map(|event| detector.observe(position, event)));
    }
    alarms.into_iter().filter(|alarm| alarm.kind == Kind::Drift).collect()
}

#[test]
fn turns_that_leave_the_task_are_nudged_and_never_more() {
    let found = alarms(&[&[">fix the parser", "parser", "parser"][..], &["holiday"; 60]].concat());
    assert_eq!((found[0].began, found[0].message), (3, 8));
    assert!(found.len() < 6 && found.iter().all(|alarm| alarm.level == Level::Nudge));
}

#[test]
fn a_detour_or_a_person_s_new_request_is_no_drift() {
    let detours = [&[">fix the parser"][..], &["parser", "holiday", "holiday", "parser"].repeat(9)];
    assert_eq!(alarms(&detours.concat()), []);
    let asked = [&[">fix the parser", "parser", ">now plan my holiday"][..], &["holiday"; 20]];
    assert_eq!(alarms(&asked.concat()), []);
}

#[test]
fn nothing_strays_from_a_prompt_that_names_no_task() {
    for prompt in [
        ">https://example.com/shop/issues/41",
        ">can you take a look at https://example.com/shop/pull/7 before lunch",
        ">fix #412",
        ">Pick up where we left off.",
        ">ok, keep going",
    ] {
        let script = [&[">fix the parser", "parser", prompt, "parser"][..], &["holiday"; 20]];
        assert_eq!(alarms(&script.concat()), [], "{prompt}");
    }
    assert_eq!(
        alarms(&[&[">Mach weiter, wo wir aufgehört haben"][..], &["holiday"; 20]].concat()),
        []
    );
}

#[test]
fn a_task_that_a_program_has_wrapped_in_tags_is_the_task() {
    let task = "><issue>the parser leaks</issue><instructions>Mend it.</instructions>";
    assert_eq!(alarms(&[&[task, "parser"][..], &["holiday"; 6]].concat()).len(), 1);
}

#[test]
fn builds_and_polls_count_neither_way() {
    let routine = [
        r#"{"command": "cd holiday && cargo build --release"}"#,
        r#"{"cmd": ["bash", "-lc", "sleep 30; gh run view holiday"]}"#,
        r#"{"session_id": 81, "chars": "", "yield_time_ms": 5000}"#,
    ];
    let opening = [">fix the parser", "parser"];
    assert_eq!(alarms(&[&opening[..], &routine.repeat(9)].concat()), []);
    let astray = [r#"{"command": "cat tests/holiday.txt"}"#, routine[0]].repeat(6);
    assert_eq!(alarms(&[&opening[..], &astray].concat()).len(), 1);
}

#[test]
fn unspelled_drift_is_opt_in() {
    assert!(Course::new(&Instrument::default().with_embedder(Arc::new(Topics))).is_none());
}
