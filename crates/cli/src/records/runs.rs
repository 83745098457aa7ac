//! `leeway runs`.

use std::io::Write;

use leeway::ledger::Summary;
use leeway::store::Listing;
use leeway::{RunId, RunState, Supervisor};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::words::{self, BRIEF, brief};
use crate::control;
use crate::terminal::{BOLD, DIM, WARNING, plain};

#[derive(clap::Args)]
pub struct Args {
    /// Only runs with an open review, or an effect whose outcome is not known
    #[arg(long)]
    unsettled: bool,
    /// Only runs with this label. Given several times, only runs with all of them
    #[arg(long, value_name = "NAME=VALUE", value_parser = control::label)]
    label: Vec<(String, String)>,
    /// The most runs to list
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show the next page, which starts after this run
    #[arg(long, value_name = "RUN")]
    after: Option<RunId>,
    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct RunRow<'a> {
    id: &'a RunId,
    state: RunState,
    #[serde(flatten)]
    summary: &'a Summary,
}

pub fn run(args: &Args, supervisor: &Supervisor, out: &mut impl Write) -> anyhow::Result<()> {
    if let Some(after) = &args.after {
        supervisor.run_info(after)?;
    }
    let listing = Listing {
        unsettled: args.unsettled,
        limit: args.limit,
        after: args.after.clone(),
        ..Listing::default()
    };
    let runs = supervisor.runs_with_labels(&listing, &args.label.iter().cloned().collect())?;
    let mut rows = runs.iter().map(|run| RunRow {
        id: &run.id,
        state: supervisor.state_of(run),
        summary: &run.summary,
    });
    if args.json {
        return rows.try_for_each(|row| super::write_json(out, &row));
    }
    let Some(width) = runs.iter().map(|run| plain(run.id.as_str()).width().max(3)).max() else {
        return Ok(writeln!(out, "No runs.")?);
    };
    let titles = "STATE        UPDATED                     CALLS  EFFECTS  ALARMS  GOAL";
    writeln!(out, "{BOLD}{:width$}  {titles}{BOLD:#}", "RUN")?;
    let orders = supervisor.last_known_orders();
    for RunRow { id, state, summary } in rows {
        let halt = orders.halt(id, &summary.labels).filter(|_| state != RunState::Closed);
        let Summary { calls, effects, alarms, .. } = summary;
        let id = plain(id.as_str());
        let no_goal = if summary.erased { "(erased)" } else { "-" };
        let goal = brief(summary.goal.as_deref().unwrap_or(no_goal), 48);
        let gap = " ".repeat(width - id.width());
        let updated = words::time(summary.updated_at);
        let counts = format!("{calls:>5}  {effects:>7}  {alarms:>6}");
        writeln!(out, "{id}{gap}  {:11}  {updated}  {counts}  {goal}", words::state(state))?;
        if !summary.labels.is_empty() {
            writeln!(out, "{:width$}  {DIM}{}{DIM:#}", "", words::labels(&summary.labels))?;
        }
        if let Some(halt) = halt {
            writeln!(out, "{:width$}  {WARNING}{}{WARNING:#}", "", brief(&halt.order, BRIEF))?;
        }
        let concerns = words::concerns(summary, state);
        if !concerns.is_empty() {
            writeln!(out, "{:width$}  {WARNING}{concerns}{WARNING:#}", "")?;
        }
    }
    if let Some(last) = runs.last().filter(|_| runs.len() == args.limit as usize) {
        writeln!(out, "{DIM}For older runs, add --after={}{DIM:#}", words::shell_word(&last.id))?;
    }
    Ok(())
}
