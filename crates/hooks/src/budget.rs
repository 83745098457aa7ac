//! Counts a session's money and hours, by its agent's own log and the times of its hooks.

use std::collections::BTreeSet;
use std::time::Duration;

use leeway::config::Prices;
use leeway::ledger::Timestamp;
use leeway::loops::Alarm;
use leeway::{Error, Run};
use leeway_core::activity::Meter;
use leeway_core::money::{Dollars, Spent};
use leeway_formats::Bill;

use crate::input::{HookEvent, HookInput};
use crate::output::{HookOutput, Permission};
use crate::transcript;

/// No more of one gap between hooks counts as work, since the machine may have slept.
const LONGEST_GAP: Duration = Duration::from_hours(1);

/// Where a session stands with its budget.
#[derive(Default)]
pub(crate) struct Standing {
    /// The alarm that stops it.
    pub alarm: Option<Alarm>,
    /// Why its money is not counted exactly.
    doubts: BTreeSet<String>,
}

/// Adds what is new to the totals of the session and the day.
pub(crate) fn count(input: &HookInput, run: &Run) -> Result<Standing, Error> {
    let supervisor = run.supervisor();
    let config = supervisor.config();
    let mut standing = Standing::default();
    let now = leeway::now();
    let log = ["log", input.run.as_str()];
    let mut cursor = None;
    let mut costs = [Dollars::default(); 2];
    // With no cap, money is counted only for people to see, and so once a turn. An agent may log its
    // last reply after its turn has ended.
    let is_at_rest = input.event.ends_a_turn() || matches!(input.event, HookEvent::End);
    if config.budget.counts_money() || is_at_rest || !input.bills.is_empty() {
        let cursor = cursor.insert(supervisor.meter(&log, |_| {})?);
        let is_first = cursor.replies.is_empty();
        let today = leeway::day_of(now);
        let mut spent = Spent::default();
        for bill in new_bills(input, cursor, &mut standing) {
            let model = [&bill.model, &input.model]
                .into_iter()
                .find(|it| !it.is_empty())
                .unwrap_or(&bill.model);
            let new = cursor.count(&bill.id, config.prices.at_most(model, &bill.usage));
            let day = bill.at.map(|at| leeway::day_of(Timestamp::default().after(at)));
            costs[0] += new;
            costs[1] += if day.is_none_or(|day| day == today) { new } else { Dollars::default() };
            if config.prices.get(model).is_some() {
                spent.cost += new;
            } else {
                spent.unpriced |= new > Dollars::default();
                let is_due = is_first || input.event.ends_a_turn();
                standing.doubts.extend(is_due.then(|| Prices::lack_in_words(model)));
            }
        }
        run.note_spending(spent)?;
    }
    if !config.budget.counts_money() {
        standing.doubts.clear();
    }
    if config.budget.is_set() {
        standing.alarm = add_to_totals(input, run, costs, now)?;
    }
    // This comes last, so that a hook which dies has its replies counted twice and never not at all.
    if let Some(cursor) = cursor {
        supervisor.meter(&log, |stored| stored.clone_from(&cursor))?;
    }
    Ok(standing)
}

/// `costs` are those of all the new replies, and of today's. Gives the alarm of a cap that is reached.
fn add_to_totals(
    input: &HookInput,
    run: &Run,
    costs: [Dollars; 2],
    now: Timestamp,
) -> Result<Option<Alarm>, Error> {
    let supervisor = run.supervisor();
    let config = supervisor.config();
    let today = leeway::day_of(now);
    // Until a prompt, it is the person who has taken the time.
    let has_worked =
        !matches!(input.event, HookEvent::Prompt(_) | HookEvent::Startup | HookEvent::End)
            && (input.run != input.session || !matches!(input.event, HookEvent::Task(_)));
    let mut worked = 0;
    let session = supervisor.meter(&["session", &input.session], |session| {
        worked = session.hear(now, if has_worked { LONGEST_GAP } else { Duration::ZERO });
        session.cost += costs[0];
    })?;
    let user = input.labels.get("user").map_or("", String::as_str);
    let day = supervisor.meter(&["day", user, &today], |day| {
        day.millis += worked;
        day.cost += costs[1];
    })?;
    let mut of_a_label = None;
    for cap in config.budget.label_caps(&input.labels, &today) {
        let name = cap.total.each_ref().map(String::as_str);
        let total =
            supervisor.meter(&name, |total| total.cost += costs[usize::from(cap.is_daily())])?;
        of_a_label = of_a_label.or(cap.check(&total, 0));
    }
    Ok(config.budget.check(&session, &day, 0).or(of_a_label))
}

fn new_bills(input: &HookInput, cursor: &mut Meter, standing: &mut Standing) -> Vec<Bill> {
    let mut bills = input.bills.clone();
    let Some(path) = &input.transcript else {
        if input.agent != crate::Agent::Opencode && matches!(input.event, HookEvent::Prompt(_)) {
            standing
                .doubts
                .insert("this session keeps no log, so `[budget]` cannot count its money".into());
        }
        return bills;
    };
    // A session that starts over has a new log.
    if transcript::length(path).unwrap_or(0) < cursor.read {
        cursor.read = 0;
    }
    while let Some((lines, end)) = transcript::lines_from(path, cursor.read) {
        bills.extend(Bill::in_lines(&lines));
        cursor.read = end;
    }
    bills
}

impl Standing {
    /// The answer to an event that a spent budget keeps from going on.
    pub fn refusal(&self, input: &HookInput, run: &Run) -> Result<Option<HookOutput>, Error> {
        let holds =
            matches!(input.event, HookEvent::Prompt(_) | HookEvent::Task(_) | HookEvent::Before(_));
        let Some(alarm) = self.alarm.clone().filter(|_| holds) else { return Ok(None) };
        let Some(Alarm { why, advice, .. }) = run.raise(alarm)? else { return Ok(None) };
        let words = format!("Leeway stopped this session. {why} {advice}");
        Ok(Some(match input.event {
            HookEvent::Before(_) => {
                HookOutput { stops: true, ..HookOutput::deny(words.clone()) }.warn(words)
            }
            _ => HookOutput { permission: Some(Permission::Block(words)), ..HookOutput::default() },
        }))
    }

    pub fn add_doubts(&self, answer: HookOutput) -> HookOutput {
        self.doubts
            .iter()
            .fold(answer, |answer, doubt| answer.warn_too(&format!("Leeway: {doubt}.")))
    }
}
