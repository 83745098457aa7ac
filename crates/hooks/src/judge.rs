//! Puts an event to the supervisor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use leeway::loops::{Alarm, Level};
use leeway::reviews::DecisionType;
use leeway::{
    Arguments, Begin, Call, Decision, EffectKind, Error, Json, Notes, Outcome, Permit, Refusal,
    Review, Run, Source, Supervisor, Wait,
};

use crate::answer::{Answer, Permission};
use crate::event::{Event, Moment};
use crate::keys::with_key_converted;
use crate::{Agent, chain, refusals, report};

/// The hooks of parallel calls take turns. This is well within every agent's timeout.
const TURN: Duration = Duration::from_secs(10);

/// How long a transcript may take to show a call that is over.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(3);
/// The same at a session's end, where Claude Code gives a hook 1.5 seconds.
const LAST_LAG: Duration = Duration::from_millis(300);

/// How Claude Code opens its complaint about a call that it shows to no other hook.
const INVALID_CALL: &str = "<tool_use_error>";

const WHILE_WAITING: &str = "Tell the user, and when they have answered, repeat this very call. \
    Never answer a review yourself, or look for a way round it.";

pub(crate) struct Judge<'a> {
    pub agent: Agent,
    pub supervisor: &'a Supervisor,
    pub event: &'a Event,
}

impl Judge<'_> {
    pub fn answer(&self) -> Result<Answer, Error> {
        // The loop checks recall earlier calls, whose tools this process has not met.
        self.introduce(self.agent.readers().iter().copied())?;
        let mut options = self.supervisor.run(&self.event.run).join().wait_for_lease(TURN);
        match &self.event.moment {
            Moment::Prompt(goal) | Moment::Task(Some(goal)) => options = options.goal(goal),
            Moment::Task(None) => {}
            Moment::Before(call) | Moment::After(call, ..) => {
                self.introduce([call.tool.as_str()])?
            }
            Moment::Batch(calls) => {
                self.introduce(calls.iter().map(|(call, _)| call.tool.as_str()))?
            }
            Moment::Compaction | Moment::End => {
                match self.supervisor.run_info(&self.event.run.parse()?) {
                    Ok(run) if !run.summary.closed => {}
                    Ok(_) | Err(Error::RunNotFound(_)) => return Ok(Answer::default()),
                    Err(error) => return Err(error),
                }
            }
        }
        let run = options.open()?;
        let answer = match &self.event.moment {
            Moment::Prompt(_) => self
                .settle(&run, TRANSCRIPT_LAG)
                .and_then(|()| run.person_spoke())
                .map(|()| Answer::default()),
            Moment::Task(_) => run.new_task().map(|()| Answer::default()),
            Moment::Compaction => run.compacted().map(|()| Answer::default()),
            Moment::Before(call) => {
                self.before_any(&run, &with_key_converted(call, self.supervisor))
            }
            Moment::After(call, outcome, took) => self.after(&run, call, outcome.clone(), *took),
            Moment::Batch(calls) => self.after_batch(&run, calls),
            Moment::End => {
                self.settle(&run, LAST_LAG).and_then(|()| run.close()).map(|()| Answer::default())
            }
        }?;
        run.detach()?;
        Ok(answer)
    }

    /// Whether the settings ask more for `call` than that it be watched.
    pub fn guards(&self, call: &Call) -> Result<bool, Error> {
        self.supervisor.accept_any_tool();
        self.introduce([call.tool.as_str()])?;
        let is_emulated =
            self.supervisor.tool(&call.tool).is_some_and(|it| it.declaration().emulated);
        Ok(is_emulated
            || is_declared_write(self.supervisor, &call.tool)
            || self.supervisor.needs_approval(call)?)
    }

    fn introduce<'a>(&self, tools: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        let is_new = |name: &&str| self.supervisor.tool(name).is_none();
        let new: BTreeSet<_> = tools.into_iter().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        self.supervisor.register(new.into_iter().map(|name| self.agent.tool(name)))
    }

    /// A call that hands a task down too long a chain is judged for that first.
    fn before_any(&self, run: &Run, call: &Call) -> Result<Answer, Error> {
        self.end_refused(run, |earlier| earlier.tool == call.tool, Duration::ZERO)?;
        let alarm = chain::alarm(self.agent, run, &self.event.session, call)?;
        let Some(alarm) = alarm.map(|alarm| run.raise(alarm)).transpose()?.flatten() else {
            return self.before(run, call);
        };
        if alarm.level == Level::Nudge {
            let answer = self.before(run, call)?;
            return Ok(Answer { note: answer.note.or(Some(alarm.advice)), ..answer });
        }
        let why = format!("Leeway did not run this call. {}", alarm.advice);
        // As a failed call, it is a loop like any other if the agent insists.
        let notes = run.report(call, Outcome::NotApplied(why.clone()))?;
        Ok(notes.alarm.iter().fold(stopping(Answer::deny(why), &alarm), stopping))
    }

    fn before(&self, run: &Run, call: &Call) -> Result<Answer, Error> {
        let begin = match run.begin(call) {
            Err(error @ (Error::Call(_) | Error::Emulation { .. })) => {
                return Ok(Answer::deny(error.to_string()));
            }
            begin => begin?,
        };
        Ok(match begin {
            Begin::Run(permit) => self.let_run(call, permit)?,
            // No agent lets a hook give a result, so it goes as the reason for a denial.
            Begin::Reply(reply) => {
                let why = match reply.source {
                    Source::Replayed(_) => "This call has already run",
                    Source::Person => "A person answered in the tool's place",
                    _ => "This call was answered without running it",
                };
                Answer::deny(format!("{why}. Take this as its result:\n\n{}", reply.text()))
            }
            Begin::Refused(Refusal::LoopBlocked(alarm)) => {
                let denial = Answer::deny(format!("Leeway did not run this call. {}", alarm.advice));
                stopping(denial, &alarm)
            }
            // Asking for ever for what the journal refuses is a loop too.
            Begin::Refused(refusal @ (Refusal::Duplicate { .. } | Refusal::Conflict { .. })) => {
                run.stopped()?.iter().fold(Answer::deny(refusal.to_string()), stopping)
            }
            Begin::Refused(refusal) => Answer::deny(refusal.to_string()),
            Begin::Wait(Wait::Review(review)) if self.is_for_the_prompt(&review) => {
                let description = review.approval().and_then(|it| it.description.as_deref());
                let question = format!("Leeway: {}. {}", review.question, description.unwrap_or_default());
                Answer { permission: Some(Permission::Ask(question.trim().into())), ..Answer::default() }
            }
            Begin::Wait(Wait::Review(review)) => {
                let waits = format!("Leeway's {}.", Error::NeedsReview(review));
                Answer::deny(format!("{waits} {WHILE_WAITING}")).warn(format!("{waits} See `leeway review list`."))
            }
            // A hook that is installed twice is asked twice.
            Begin::Wait(Wait::Effect(_)) if is_in_flight(run, call)? => Answer::default(),
            Begin::Wait(Wait::Effect(_)) => Answer::deny(
                "Leeway did not run this call. The same call has already started, and no result has come. Wait for that, or tell the user.".into(),
            ),
            Begin::Compensate(permit) | Begin::Reconcile(permit) => {
                permit.finish(Outcome::Failed(format!("{} has no hook for that", self.agent)))?;
                return self.before(run, call);
            }
        })
    }

    fn let_run(&self, call: &Call, permit: Permit) -> Result<Answer, Error> {
        if permit.tool() == call.tool && *permit.arguments() == call.arguments {
            let note = note(&permit.hand_over());
            return Ok(Answer { note, warning: self.misspelling(call), ..Answer::default() });
        }
        let arguments = permit.arguments().clone();
        // Gemini CLI merges new arguments into the old, and so cannot drop one.
        let drops = || names(&call.arguments).keys().any(|it| !names(&arguments).contains_key(it));
        if permit.tool() != call.tool || (self.agent == Agent::Gemini && drops()) {
            let why = format!(
                "A person changed this call to `{}` with {arguments}. Make that call instead.",
                permit.tool()
            );
            permit
                .finish(Outcome::NotApplied(format!("{} cannot make such an edit", self.agent)))?;
            return Ok(Answer::deny(why));
        }
        let note = note(&permit.hand_over());
        Ok(Answer { permission: Some(Permission::Rewrite(arguments)), note, ..Answer::default() })
    }

    /// A hook sees no schema, so only a call can show that a `volatile` name is misspelt.
    fn misspelling(&self, call: &Call) -> Option<String> {
        let tool = self.supervisor.tool(&call.tool)?;
        let volatile = Some(&tool.declaration().volatile).filter(|it| !it.is_empty())?;
        let given = names(&call.arguments);
        volatile.iter().filter(|name| !given.contains_key(*name)).find_map(|name| {
            let is_near = |it: &&String| {
                !volatile.contains(it)
                    && strsim::normalized_damerau_levenshtein(
                        &it.to_lowercase(),
                        &name.to_lowercase(),
                    ) > 0.7
            };
            Some(format!(
                "Leeway's settings name `{name}` in `volatile`, and this call to `{}` has no such \
                 argument; did you mean `{}`?",
                call.tool,
                given.keys().find(is_near)?
            ))
        })
    }

    /// A call that the user allows at the agent's prompt starts before any hook hears of it. That
    /// will not do for a write of a declared kind, whose intent must be stored first.
    fn is_for_the_prompt(&self, review: &Review) -> bool {
        let allows = |approval: &leeway::reviews::Approval| {
            approval.allowed_decisions.contains(&DecisionType::Approve) && !approval.emulated
        };
        self.event.can_ask
            && review.approval().is_some_and(allows)
            && !is_declared_write(self.supervisor, review.question.tool())
    }

    fn after(
        &self,
        run: &Run,
        call: &Call,
        outcome: Outcome,
        took: Option<Duration>,
    ) -> Result<Answer, Error> {
        let tool = self.supervisor.tool(&call.tool);
        let outcome = match took {
            Some(took) if tool.is_some_and(|it| it.declaration().is_read_only()) => {
                report::timed(outcome, took)
            }
            _ => outcome,
        };
        let is_sealed = outcome.error().is_none() && is_declared_write(self.supervisor, &call.tool);
        let outcome = if is_sealed { outcome } else { report::abridge(outcome) };
        let is_its_review = |review: &Review| {
            let question = &review.question;
            self.is_for_the_prompt(review)
                && question.tool() == call.tool
                && *question.arguments() == call.arguments
        };
        if let Some(review) = run.open_reviews()?.into_iter().find(is_its_review) {
            match self
                .supervisor
                .decide(&review.id, Decision::Approve.by("Claude Code's permission prompt"))
            {
                Ok(()) | Err(Error::Decision(_)) => {}
                Err(error) => return Err(error),
            }
            if let Begin::Run(permit) = run.begin(call)? {
                return Ok(self.noting(&permit.finish(outcome)?));
            }
        }
        Ok(self.noting(&run.report(call, outcome)?))
    }

    /// Records the calls that never ran: those that were invalid, and those that the user denied.
    fn after_batch(&self, run: &Run, calls: &[(Call, String)]) -> Result<Answer, Error> {
        let is_over = |it: &Call| calls.iter().any(|(call, _)| call.id == it.id);
        let mut answer = self.noting(&self.end_refused(run, is_over, TRANSCRIPT_LAG)?);
        for (call, told) in calls {
            if told.starts_with(INVALID_CALL) || is_in_flight(run, call)? {
                let notes = run.report(call, report::abridge(Outcome::Failed(told.clone())))?;
                answer = if notes.alarm.is_some() { self.noting(&notes) } else { answer };
            }
        }
        Ok(answer)
    }

    /// Ends the calls whose end the agent will not report now. For a tool of a declared kind, that
    /// leaves the outcome unknown, unless the agent refused the call.
    fn settle(&self, run: &Run, patience: Duration) -> Result<(), Error> {
        self.end_refused(run, |_| true, patience)?;
        for call in run.calls_in_flight()? {
            let why = "the agent never said how it ended";
            let outcome = match is_declared_write(self.supervisor, &call.tool) {
                true => Outcome::Abandoned(format!("{why}, and it may be running still")),
                false => Outcome::Failed(why.into()),
            };
            run.report(&call, outcome)?;
        }
        Ok(())
    }

    /// Records as not applied those `wanted` calls in flight that the agent refused, and that would
    /// stand in the way of a retry. Returns the notes of the last that raised an alarm.
    fn end_refused(
        &self,
        run: &Run,
        wanted: impl Fn(&Call) -> bool,
        patience: Duration,
    ) -> Result<Notes, Error> {
        let (mut calls, mut notes) = (run.calls_in_flight()?, Notes::default());
        calls.retain(wanted);
        self.introduce(calls.iter().map(|call| call.tool.as_str()))?;
        let has_key =
            |tool| self.supervisor.tool(tool).is_some_and(|it| !it.declaration().key.is_empty());
        let calls: Vec<_> = calls
            .iter()
            .filter(|it| is_declared_write(self.supervisor, &it.tool) || has_key(&it.tool))
            .cloned()
            .collect();
        for (call, told) in refusals::among(&calls, self.agent, self.event, run, patience)? {
            let raised = run.report(&call, Outcome::NotApplied(told))?;
            notes = if raised.alarm.is_some() { raised } else { notes };
        }
        Ok(notes)
    }

    fn noting(&self, notes: &Notes) -> Answer {
        let answer = Answer { note: note(notes), ..Answer::default() };
        notes.alarm.iter().fold(answer, stopping)
    }
}

fn stopping(answer: Answer, alarm: &Alarm) -> Answer {
    match alarm.level {
        Level::Nudge => answer,
        Level::Block => answer.warn(format!("Leeway is blocking a loop: {}", alarm.why)),
        Level::Stop => {
            Answer { stops: true, ..answer }.warn(format!("Leeway stopped a loop: {}", alarm.why))
        }
    }
}

fn note(notes: &Notes) -> Option<String> {
    Some(notes.around("").trim().to_owned()).filter(|note| !note.is_empty())
}

fn names(arguments: &Arguments) -> BTreeMap<String, Json> {
    arguments.json().parse().unwrap_or_default()
}

fn is_declared_write(supervisor: &Supervisor, tool: &str) -> bool {
    let kind = supervisor.tool(tool).and_then(|tool| tool.declaration().effect);
    kind.is_some_and(|kind| kind != EffectKind::ReadOnly)
}

fn is_in_flight(run: &Run, call: &Call) -> Result<bool, Error> {
    Ok(call.id.is_some() && run.calls_in_flight()?.iter().any(|it| it.id == call.id))
}
