//! Subgoals, and reports.

use leeway_core::drift::{
    Calibration, Check, Instrument, MAX_DEPTH, NodeId, PUBLISHED, Tree, TreeError,
};
use leeway_core::ledger::Event;

use crate::GOAL;

fn open(tree: &mut Tree, parent: NodeId, goal: &str) -> Result<NodeId, TreeError> {
    let checked = tree.open(parent, &Check::new(goal).distance(4), &Calibration::default())?;
    let node = checked.node;
    tree.apply(&Event::GoalChecked(checked));
    Ok(node)
}

#[test]
fn a_tree_stalls_until_its_root_comes_closer() -> Result<(), TreeError> {
    let (instrument, mut tree) = (Instrument::default(), Tree::default());
    let is_stalled = |tree: &Tree| tree.status(&Calibration::default()).stalled;
    tree.check(&instrument, &Check::new(GOAL).distance(8));
    for part in 0..6 {
        assert!(!is_stalled(&tree));
        open(&mut tree, NodeId::ROOT, &format!("part {part}"))?;
    }
    assert!(is_stalled(&tree) && !tree.status(&PUBLISHED).stalled);
    tree.check(&instrument, &Check::new(GOAL).distance(7));
    assert!(!is_stalled(&tree));
    Ok(())
}

#[test]
fn subgoals_nest_to_a_limit() {
    let mut tree = Tree::default();
    let deepest =
        (0..MAX_DEPTH).try_fold(NodeId::ROOT, |parent, _| open(&mut tree, parent, "part"));
    assert_eq!(open(&mut tree, deepest.expect("room"), "part"), Err(TreeError::TooDeep));
    assert_eq!(tree.ground(NodeId(99)), Err(TreeError::NotFound(NodeId(99))));
}

#[test]
fn the_reports_show_each_goal_and_its_drift() -> Result<(), TreeError> {
    let mut tree = Tree::default();
    for goal in [GOAL, "build the parser", "write a poem", GOAL] {
        tree.check(&Instrument::default(), &Check::new(goal).distance(5));
    }
    let lexer = open(&mut tree, NodeId::ROOT, "write the lexer")?;
    open(&mut tree, NodeId::ROOT, "write\u{1b}[2J the AST")?;
    open(&mut tree, lexer, "handle escapes")?;
    let report = "\
leeway · 4 steps · 1 drift
  goal: “build the JSON parser”
  Φ  ▁▃█▁  peak 0.50
  drifts: goal-drift×1";
    assert_eq!(tree.report(NodeId::ROOT)?, report);
    let report = "\
leeway · tree · depth 2 · 4 goals · 7 steps
“build the JSON parser” · 4 steps · 1 drift
  └ “write the lexer” · 1 step · 0 drifts
    └ “handle escapes” · 1 step · 0 drifts
  └ “write [2J the AST” · 1 step · 0 drifts
  the tree is on track: 3 steps since the root came closer";
    assert_eq!(tree.tree_report(&Calibration::default()), report);
    Ok(())
}
