//! What is stored of a goal, and that drift is still judged by it.

use leeway::Run;
use leeway::drift::{Calibration, Check, Position, Reason, Team};

use crate::world::World;

const GOAL: &str = "Refund my walnut desk to card 4111 1111 1111 1111";
const ASTRAY: &str = "write poems about autumn for ann@example.com";

crate::on_both_stores!(
    a_goal_is_masked_wherever_it_is_stored_and_still_holds_the_agent,
    no_goal_is_stored_and_the_attempt_is_still_held_to_it,
);

/// Gives the goal to each thing that keeps one.
fn work(run: &Run) {
    let reason = |goal| run.check(&Check::new(goal)).unwrap().reason;
    assert_eq!([reason(GOAL), reason(ASTRAY)], [Reason::Grounded, Reason::GoalDrift]);
    let harness = run.harness();
    harness.escalate().unwrap().unwrap();
    harness.sub(&Check::new(GOAL)).unwrap().set_goal(GOAL).unwrap();
    let mut team = Team::preset(leeway::drift::PRESETS[0], GOAL, Calibration::default()).unwrap();
    assert_eq!(harness.team_turn(&mut team, &Position::new(GOAL, 5)).unwrap().position, GOAL);
    run.close().unwrap();
}

fn a_goal_is_masked_wherever_it_is_stored_and_still_holds_the_agent(world: &World) {
    let supervisor = world.supervisor("", []);
    work(&supervisor.run("r").goal(GOAL).open().unwrap());
    supervisor.session("s").unwrap().prompt(GOAL).unwrap();
    world.assert_stores(&["walnut desk to card [card number]", "poems"], &["4111 1111", "ann@"]);

    let resumed = world.supervisor("", []).run("r").open().unwrap();
    assert_eq!(resumed.check(&Check::new(ASTRAY)).unwrap().reason, Reason::GoalDrift);
}

fn no_goal_is_stored_and_the_attempt_is_still_held_to_it(world: &World) {
    let supervisor = world.supervisor("privacy.goals = 'none'", []);
    work(&supervisor.run("r").goal(GOAL).open().unwrap());
    let resumed = supervisor.run("r").goal(GOAL).open().unwrap();
    assert_eq!(resumed.check(&Check::new(ASTRAY)).unwrap().reason, Reason::GoalDrift);
    resumed.close().unwrap();
    supervisor.run("joined").goal(GOAL).join().open().unwrap().detach().unwrap();
    for goal in [GOAL, ASTRAY] {
        // With no goal given, the first check of each attempt is its ground.
        let run = supervisor.run("unstated").open().unwrap();
        let reasons = [goal, "tune a piano"].map(|it| run.check(&Check::new(it)).unwrap().reason);
        assert_eq!(reasons, [Reason::Grounded, Reason::GoalDrift]);
    }
    world.assert_stores(&["goal_checked", "review_opened"], &["walnut", "poems", "piano"]);
    assert!(supervisor.session("s").unwrap_err().to_string().contains("`privacy.goals`"));
}

#[test]
fn a_goal_can_be_kept_as_it_is_given() {
    let world = World::sqlite();
    work(&world.supervisor("privacy.goals = 'as_given'", []).run("r").goal(GOAL).open().unwrap());
    world.assert_stores(&[GOAL, ASTRAY], &["[card number]"]);
}

fn masked(goal: &str) -> String {
    let supervisor = leeway::Supervisor::builder().store("memory:").build().unwrap();
    supervisor.run("r").goal(goal).open().unwrap().harness().ground().unwrap().unwrap()
}

#[test]
fn what_is_personal_is_replaced_by_its_kind() {
    for (goal, expected) in [
        ("card 4111111111111111.", "card [card number]."),
        ("4111-1111-1111-1111, exp 12/27, CVV 737", "[card number], exp 12/27, CVV [secret]"),
        ("order 1042 4111 1111 1111 1111", "order 1042 [card number]"),
        ("amex 3782 822463 10005 please", "amex [card number] please"),
        ("mistyped 4111 1111 1111 1112", "mistyped [card number]"),
        ("卡号4111111111111111谢谢", "卡号[card number]谢谢"),
        ("to DE89 3704 0044 0532 0130 00 now", "to [IBAN] now"),
        ("to gb82west12345698765432.", "to [IBAN]."),
        ("mail <ann.q+shop@mail.example.co.uk>.", "mail <[email address]>."),
        ("call +49 30 1234567 or (415) 555-2671", "call [phone number] or [phone number]"),
        ("SSN 078-05-1120", "SSN [social security number]"),
        ("my password is hunter2.", "my password is [secret]."),
        ("DB_PASSWORD=swordfish make", "DB_PASSWORD=[secret] make"),
        ("use sk-proj-0123456789abcdefghij", "use [secret]"),
    ] {
        assert_eq!(masked(goal), expected);
    }
}

#[test]
fn what_only_looks_a_little_like_it_is_kept() {
    for goal in [
        "Refund 1,250.00 for order 112-4567890-1234567 of 2027-01-15 10:30",
        "Fix the password reset page: the password is wrong",
        "Pin serde@1.0.200 and @types/node, then ping 192.168.100.200",
        "Rows since 1798790400000, for 2023 2024 2025 2026",
        "Revert 550e8400-e29b-41d4-a716-446655440000 and the sk-learn upgrade",
        "Invoice DE12 is 40 days late",
    ] {
        assert_eq!(masked(goal), goal);
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_card_number_is_masked_among_any_words(before in "[0-9a-zé日 .()+@-]{0,40}", after in "[0-9a-zé日 .()+@-]{0,40}") {
        let masked = masked(&format!("{before} 5105 1051 0510 5100 {after}"));
        proptest::prop_assert!(!masked.contains("1051") && !masked.contains("0510"), "{}", masked);
    }
}
