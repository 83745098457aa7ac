//! Teams, their roles and their snapshots.

use leeway_core::drift::{Calibration, Depth, Instrument, Position, Reason, Role, Team, TeamTurn};

use crate::GOAL;

fn team(preset: &str) -> Team {
    Team::preset(preset, GOAL, Calibration::default()).expect("a preset")
}

fn speak(team: &mut Team, turns: usize, say: impl Fn(usize) -> Position) -> Vec<TeamTurn> {
    (0..turns).map(|turn| team.take_turn(&say(turn), &Instrument::default())).collect()
}

#[test]
fn an_echo_spiral_is_called_out_by_the_tight_role_alone() {
    for agreement in ["I agree with that plan", "我同意这个方案"] {
        let mut team = team("adversarial-deliberation");
        let turns = speak(&mut team, 6, |_| Position::new(agreement, 5));
        assert!(turns[3..].iter().all(|turn| turn.reason == Reason::EchoSpiral));
        let callers: Vec<_> =
            turns.iter().filter(|it| it.note.is_some()).map(|it| &it.role).collect();
        assert_eq!(callers, ["synthesizer"]);
        let (next, note) = team.speaker();
        assert_eq!((&*next.name, note), ("advocate-a", turns[5].note.as_deref()));
    }
}

#[test]
fn a_stall_in_other_words_is_no_echo() {
    let turns =
        speak(&mut team("iterative-refinement"), 6, |turn| Position::new(format!("v{turn}"), 5));
    assert_eq!((turns[5].reason, turns[5].drifting), (Reason::DeliberationStall, true));
    assert!(turns.iter().all(|turn| turn.note.is_none()));
}

#[test]
fn a_restated_goal_shows_a_drift_of_topic() {
    let turns = speak(&mut team("deep-search"), 2, |turn| {
        Position::new("next", 5).goal([GOAL, "plan the offsite"][turn])
    });
    assert_eq!((turns[0].reason, turns[1].reason), (Reason::Advancing, Reason::TopicDrift));
}

#[test]
fn a_restored_team_keeps_its_dialogue_and_its_calibration() -> serde_json::Result<()> {
    let calibration = serde_json::from_str(r#"{"dialogue_window": 1}"#)?;
    let roles = vec![Role::new("a", Depth::Tight).note("Back!"), Role::new("b", Depth::Deep)];
    let mut team = Team::new(roles, GOAL, calibration).expect("a team");
    speak(&mut team, 2, |_| Position::new("same", 5));
    let mut restored: Team = serde_json::from_str(&serde_json::to_string(&team)?)?;
    let turn = speak(&mut restored, 1, |_| Position::new("same", 5)).remove(0);
    assert_eq!((turn.turn, turn.reason, turn.note), (2, Reason::EchoSpiral, Some("Back!".into())));
    Ok(())
}

#[test]
fn an_unknown_preset_or_an_empty_snapshot_is_refused() {
    let error = Team::preset("deep", GOAL, Calibration::default()).expect_err("no such preset");
    assert!(error.to_string().contains("deep-search"));
    let empty = r#"{"name": "x", "roles": [], "goal": "y", "calibration": {}}"#;
    assert!(serde_json::from_str::<Team>(empty).is_err());
}
