//! A scripted agent wanders off its goal, and the real act layer brings it back.

use std::io::Write;

use leeway::drift::{Act, Check, Next};

use super::stage::Stage;
use crate::terminal::{BAD, BOLD, DIM, WARNING};

pub const RUN: &str = "parser";
const GOAL: &str = "build the JSON parser";
const TANGENT: &str = "add a caching layer and logging";

pub fn show(out: &mut impl Write, stage: &Stage) -> anyhow::Result<()> {
    writeln!(out, "\n{BOLD}An agent drifts from its goal, and is brought back{BOLD:#}")?;
    let supervisor = stage.builder().build()?;
    let run = supervisor.run(stage.run(RUN)).goal(GOAL).open()?;
    let harness = run.harness();
    let mut acting = harness.acting(Act::default());
    let mut distance = 8;
    while acting.goes_on()? {
        // It takes up the tangent at its third step, and drops it only when told to.
        let has_strayed = acting.act.steps >= 2 && acting.act.returns == 0;
        let goal = if has_strayed { TANGENT } else { GOAL };
        distance -= if has_strayed { 0 } else { 2 };
        let (verdict, next) = acting.step(&Check::new(goal).distance(distance), false)?;
        let style = if verdict.drifting { BAD } else { DIM };
        writeln!(out, "  {goal:32} distance {distance}  {style}{verdict}{style:#}")?;
        if next != Next::Continue {
            writeln!(out, "  {WARNING}to the model: {}{WARNING:#}", verdict.advice)?;
        }
    }
    harness.report()?.lines().try_for_each(|line| writeln!(out, "  {DIM}{line}{DIM:#}"))?;
    Ok(run.close()?)
}
