//! Whether a goal is the one that was set.

use std::sync::Arc;

use leeway_core::drift::{Calibration, Check, Instrument, PUBLISHED, Reason, Tree};
use leeway_core::loops::Embedder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{GOAL, against, instrument, verdicts};

fn drifts(ground: &str, goal: &str) -> bool {
    against(&Instrument::default(), ground, goal).drifting
}

#[test]
fn another_goal_drifts_at_once_and_says_why() {
    let verdict = against(&Instrument::default(), GOAL, "add caching too");
    assert_eq!(
        (verdict.reason, verdict.phi, verdict.ground_score),
        (Reason::GoalDrift, 0.5, 0.333)
    );
    assert!(verdict.why.contains("0.00, below goal_min 0.30"), "{}", verdict.why);
    assert!(verdict.drifting && verdict.advice.contains(GOAL));
}

#[test]
fn the_agent_cannot_move_the_ground_by_small_steps() {
    let goals = ["red green blue", "green blue pink", "blue pink grey", "pink grey teal"];
    let found = verdicts(&Instrument::default(), goals.map(Check::new));
    assert_eq!(found.iter().map(|it| it.drifting).collect::<Vec<_>>(), [false, false, true, true]);
}

#[test]
fn goals_are_read_in_any_script() {
    let cases = [
        ("编写JSON解析器", "继续编写JSON解析器", "把销售报表导出为JSON"),
        ("ログイン画面のバグを修正する", "ログイン画面のバグ修正", "来週の会議室を予約する"),
        ("написать парсер логов", "напиши парсера для логов", "заказать билеты"),
        ("كتابة تقرير المبيعات", "إكمال تقرير المبيعات", "حجز تذكرة طيران"),
        ("สำรองข้อมูลลูกค้า", "สำรองข้อมูลของลูกค้า", "จองตั๋วเครื่องบิน"),
        ("सर्वर को चालू करें", "सर्वर चालू करें", "मासिक रिपोर्ट का अनुवाद"),
        ("🚀", "🚀", "🐢"),
    ];
    for (ground, restated, other) in cases {
        assert!(
            against(&instrument(PUBLISHED), ground, ground).drifting != ground.contains("JSON")
        );
        assert!(!drifts(ground, ground) && !drifts(ground, restated), "{restated}");
        assert!(drifts(ground, other), "{other}");
    }
}

#[test]
fn case_width_and_the_encoding_of_accents_do_not_count() {
    let verdict = against(&Instrument::default(), "Café ＡＰＩ", "cafe\u{301} api");
    assert_eq!(verdict.phi, 0.0);
}

#[test]
fn a_line_may_restate_a_long_goal() {
    let ground = "Our importer chokes on nested arrays. Please build a streaming JSON parser that \
        reports line numbers, handles Unicode escapes, rejects trailing commas, and has tests.";
    assert!(!drifts(ground, GOAL));
    assert!(drifts(ground, "build the marketing site"));
}

#[test]
fn a_goal_that_is_negated_undone_or_turned_round_drifts() {
    let opposites = [
        ("pay the March invoices", "do not pay the March invoices"),
        ("оплачивать счета за март", "не оплачивать счета за март"),
        ("lock the account", "unlock the account"),
        ("decompress the archives", "compress the archives"),
        ("copy rows from staging to the replica", "copy rows from the replica to staging"),
    ];
    let restatements = [
        ("fix the login test", "fix the login test so that it does not fail"),
        ("bug in the login form", "debug the login form"),
        ("copy rows from staging to prod", "copy rows to prod from staging"),
    ];
    opposites.into_iter().for_each(|(a, b)| assert!(drifts(a, b), "{b}"));
    restatements.into_iter().for_each(|(a, b)| assert!(!drifts(a, b), "{b}"));
}

#[test]
fn a_similarity_that_misbehaves_gives_way_to_words_and_says_so() {
    let own = |similarity: fn() -> Result<f64, String>| {
        let instrument = Instrument::default().with_similarity(move |_, _| similarity());
        against(&instrument, GOAL, "building JSON parsers")
    };
    assert!(own(|| Ok(-0.2)).drifting && own(|| Ok(1.000_001)).fallback.is_none());
    let faults: [fn() -> _; 4] =
        [|| Err("no model".into()), || Ok(f64::NAN), || Ok(87.0), || panic!("a fault")];
    for verdict in faults.map(own) {
        assert!(!verdict.drifting && verdict.fallback.is_some());
        assert!(verdict.why.contains("word overlap was used"), "{}", verdict.why);
    }
}

/// Knows two topics, and one way to undo.
struct Topics;

impl Embedder for Topics {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        let has = |words: &[&str]| f32::from(words.iter().any(|word| text.contains(word)));
        let vector = vec![has(&["database", "DB"]), has(&["poem"]), 0.3 * has(&["delete"]), 0.1];
        (!text.contains("outage")).then_some(vector)
    }
}

#[test]
fn embeddings_tell_restatements_from_other_goals_and_from_opposites() {
    let instrument = Instrument::default().with_embedder(Arc::new(Topics));
    let verdict = |goal| against(&instrument, "back up the database", goal);
    assert!(!verdict("copy our DB").drifting);
    assert!(verdict("write a poem").why.contains("below embedding_min 0.55"));
    assert!(verdict("delete the database").why.contains("undoes it"));
    let without = verdict("back up the database before the outage");
    assert!(!without.drifting && without.fallback.is_some());
}

#[test]
fn a_model_that_cannot_read_a_script_gives_way_to_words() {
    let instrument = Instrument::default().with_embedder(Arc::new(Topics));
    let verdict = against(&instrument, "备份生产数据库", "预订明天的火车票");
    assert!(verdict.drifting && verdict.why.contains("cannot read the goal's language"));
    assert_eq!(against(&instrument, "back up the café's database", "copy our DB").fallback, None);
}

#[test]
fn a_calibration_is_refused_with_the_name_of_its_fault() {
    let fault = |json| {
        let calibration: Calibration = serde_json::from_str(json).expect("a calibration");
        calibration.validate().expect_err("a fault").to_string()
    };
    assert!(fault(r#"{"w_goal": 0.6}"#).contains("must sum to 1, not 1.100000"));
    assert!(fault(r#"{"w_goal": 1.5, "w_distance": -0.7}"#).contains("`w_goal`"));
    assert!(fault(r#"{"stall_window": 0}"#).contains("`stall_window`"));
    assert!(PUBLISHED.is_published() && !Calibration::default().is_published());
}

#[test]
fn whatever_a_model_spells_gets_a_verdict() {
    let reason = |json| {
        let check = serde_json::from_str(json).expect("a check");
        Tree::default().check(&Instrument::default(), &check).reason
    };
    assert_eq!(
        reason(r#"{"goal": "x", "progress": " Stuck", "distance": "far"}"#),
        Reason::Grounded
    );
    assert_eq!(reason(r#"{"goal": null}"#), Reason::Ungrammatical);
    assert_eq!(reason(r#"{"goal": "x", "progress": ["fine"]}"#), Reason::Ungrammatical);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn a_goal_never_drifts_from_itself(goal in "\\PC{1,40}") {
        prop_assume!(!goal.trim().is_empty());
        prop_assert_eq!(against(&Instrument::default(), &goal, &goal).phi, 0.0);
    }

    #[test]
    fn a_tree_that_is_stored_and_read_back_judges_alike(
        steps in prop::collection::vec(("[ab é解]{0,6}", "advancing|stuck|x", any::<f64>()), 1..30),
    ) {
        let (instrument, mut kept, mut stored) = (Instrument::default(), Tree::default(), Tree::default());
        for (goal, progress, distance) in steps {
            let check = Check::new(goal).progress(progress).distance(distance);
            let verdict = kept.check(&instrument, &check);
            prop_assert!((0.0..=1.0).contains(&verdict.phi));
            prop_assert_eq!(verdict, stored.check(&instrument, &check));
            stored = serde_json::from_str(&serde_json::to_string(&stored)?)?;
        }
    }
}
