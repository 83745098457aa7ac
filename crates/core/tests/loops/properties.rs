//! What holds for every run.

use leeway_core::loops::{Alarm, Chant, Detector, Level, Step};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::agent::{source, word};

/// Few enough choices that loops are common, and any text at all besides.
fn text(choices: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop_oneof![12 => prop::sample::select(choices).prop_map(String::from), 1 => "\\PC{0,300}"]
}

fn steps() -> impl Strategy<Value = Vec<[String; 4]>> {
    let step = [
        text(&["", "It still fails.", "Let me also verify it."]),
        text(&["shell"]),
        text(&["{}", r#"{"n": 1}"#, "ls"]),
        text(&["ok", "Error: no", "7 rows left"]),
    ];
    prop::collection::vec(step, 0..120)
}

fn record(detector: &mut Detector, steps: &[[String; 4]]) -> Vec<Alarm> {
    let record = |[thought, tool, arguments, result]: &[String; 4]| {
        let mut step = Step::new(tool, arguments, result);
        step.thought = thought;
        detector.record(&step)
    };
    steps.iter().filter_map(record).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_copy_made_at_any_step_goes_on_to_the_same_alarms(steps in steps(), cut: prop::sample::Index) {
        let (before, after) = steps.split_at(cut.index(steps.len() + 1));
        let mut detector = Detector::default();
        let mut alarms = record(&mut detector, before);
        let mut copy = detector.clone();
        record(&mut detector, before);
        alarms.extend(record(&mut copy, after));
        prop_assert_eq!(alarms, record(&mut Detector::default(), &steps));
    }

    #[test]
    fn the_level_starts_at_a_nudge_and_never_skips_one(steps in steps()) {
        let mut ceiling = Level::Nudge;
        for alarm in record(&mut Detector::default(), &steps) {
            prop_assert!(alarm.level <= ceiling && alarm.began <= alarm.message);
            ceiling = if alarm.level == Level::Nudge { Level::Block } else { Level::Stop };
        }
    }

    #[test]
    fn with_no_flag_effect_or_known_word_nothing_is_halted_for_a_long_while(
        steps in prop::collection::vec((0..3_usize, 0..3_usize, 0..4_usize), 0..80),
    ) {
        let mut detector = Detector::default();
        for (thought, call, result) in steps {
            let results = [String::new(), word(1), format!("{} {call}", word(2)), source(0)];
            let (thought, call) = (word(thought), format!("{} {}", word(9), word(call)));
            let mut step = Step::new("kalo", &call, &results[result]);
            step.thought = &thought;
            prop_assert!(detector.record(&step).is_none_or(|alarm| alarm.level == Level::Nudge));
        }
    }

    #[test]
    fn there_is_always_a_way_out(steps in steps()) {
        let mut detector = Detector::default();
        record(&mut detector, &steps);
        prop_assert_eq!(detector.check("read", "something else"), None);
        detector.record(&Step::new("read", "something else", &source(0)));
        prop_assert_eq!(detector.stopped(), None);
    }

    #[test]
    fn chanting_is_found_however_the_text_is_cut(
        verse in "[a-zé解 .\n|`-]{1,60}",
        times in 1..200_usize,
        piece in 1..50_usize,
    ) {
        let text: Vec<char> = verse.repeat(times).chars().collect();
        let mut pieces = Chant::default();
        let found = text.chunks(piece).find_map(|p| pieces.push(&String::from_iter(p)).map(String::from));
        let mut whole = Chant::default();
        prop_assert_eq!(found.as_deref(), whole.push(&verse.repeat(times)));
    }
}

#[test]
fn memory_stops_growing() {
    let mut detector = Detector::default();
    let mut heaviest = |steps: std::ops::Range<usize>| {
        let weigh = |n| {
            detector.record(&Step::new("read", &word(n), &source(n)));
            detector.weight()
        };
        steps.map(weigh).max()
    };
    assert!(heaviest(0..300) >= heaviest(300..1_500));
}
