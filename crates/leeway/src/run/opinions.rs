//! How a run asks the judge, and hears its answers.
//!
//! The run is never locked while the judge is at work. An answer may come after the run was let go,
//! and is then added to its ledger with no lease.

use std::sync::Arc;

use leeway_core::effects::{Call, Origin};
use leeway_core::judge::{Lookout, Question, Voice, Weight};
use leeway_core::ledger::{Event, RunId};
use leeway_core::loops::Alarm;
use leeway_core::reviews::Ask;

use super::Run;
use super::open_run::OpenRun;
use crate::{Error, Supervisor, host};

impl Run {
    /// Gives the [judge](crate::judge) the words of the request that was just noted, as by
    /// [`person_spoke`](Self::person_spoke). With no judge, nothing is kept.
    pub fn note_words(&self, words: &str) -> Result<(), Error> {
        self.overhear(Voice::Person, words)
    }

    /// The same for anybody's words. The agent's are left out if they were the last thing to happen.
    #[doc(hidden)]
    pub fn overhear(&self, by: Voice, text: &str) -> Result<(), Error> {
        if self.supervisor().judge().is_none() || text.trim().is_empty() {
            return Ok(());
        }
        let text = self.without_echoes(&self.placeholders(), text);
        let is_news = |lookout: &Lookout| {
            let words = lookout.words(by, &text);
            (by != Voice::Agent || !lookout.has_just_heard(&words)).then_some(words)
        };
        if let Some(words) = self.write(|attempt| is_news(attempt.lookout()?))? {
            self.record(Event::WordsSaid(words))?;
            self.ask_judge();
        }
        Ok(())
    }

    /// The judge's alarm that the agent has yet to hear. It counts as heard from now on.
    #[doc(hidden)]
    pub fn take_nudge(&self) -> Option<Alarm> {
        self.supervisor().judge()?;
        let alarm = self.write(|attempt| attempt.take_nudge(host::now())).ok()??;
        self.supervisor().notify(&alarm, self);
        Some(alarm)
    }

    /// Why the judge gave no answer to the latest question, if it gave none.
    #[doc(hidden)]
    pub fn judges_failure(&self) -> Option<String> {
        self.supervisor().judge()?;
        self.write(|attempt| attempt.opinions().failure().map(String::from)).ok()?
    }

    /// The question that `call` is to wait for, if it is. It counts as asked from now on.
    #[doc(hidden)]
    pub fn question_before(&self, call: &Call) -> Result<Option<Question>, Error> {
        let holds =
            self.supervisor().judge().is_some_and(|it| it.holds_actions()) && self.asks_the_judge();
        if !holds || call.origin == Origin::Program || self.weight_of(call) < Weight::Acts {
            return Ok(None);
        }
        self.warn_of_an_unknown_task();
        let masked = self.masked(call)?;
        let values = self.known_values(&(self.placeholders() + masked.arguments.json().text()));
        self.write(|attempt| attempt.question_before(&masked, &values, host::now()))
    }

    pub(crate) fn knows_the_task(&self) -> bool {
        self.write(|attempt| attempt.lookout().is_some_and(Lookout::knows_the_task))
            .unwrap_or(false)
    }

    pub(super) fn wait_for_judge(&self, call: &Call) -> Result<(), Error> {
        let Some(question) = self.question_before(call)? else { return Ok(()) };
        self.supervisor().opinion_on(question).into_iter().try_for_each(|event| self.record(event))
    }

    /// What a person must be asked before `call`, since the judge has found a departure.
    pub(super) fn judges_ask(&self, call: &Call) -> Option<Ask> {
        let least = self.supervisor().judge()?.asks_from()?;
        let ask = self.open.last_state().ok()?.attempt.opinions().ask()?;
        (call.origin != Origin::Program && self.weight_of(call) >= least).then_some(ask)
    }

    /// Sends off the question that is due, if one is. Nothing here fails a call.
    pub(super) fn ask_judge(&self) {
        let Some(judge) = self.supervisor().judge().filter(|_| self.asks_the_judge()) else {
            return;
        };
        if !self.write(|attempt| attempt.lookout().is_some_and(Lookout::is_due)).unwrap_or(false) {
            return;
        }
        self.warn_of_an_unknown_task();
        let values = self.known_values(&self.placeholders());
        let Ok(Some(question)) = self.write(|attempt| attempt.question(&values, host::now()))
        else {
            return;
        };
        let (supervisor, id) = (self.supervisor().clone(), self.id().clone());
        if let Some(question) = supervisor.unless_deferred(&id, question) {
            let open = Arc::downgrade(&self.open);
            judge.in_background(move || supervisor.hear_judge(&id, question, || open.upgrade()));
        }
    }

    fn warn_of_an_unknown_task(&self) {
        if let Some(judge) = self.supervisor().judge().filter(|_| !self.knows_the_task()) {
            let why = if self.supervisor().stores_goals() {
                "it has no goal, or no words of the latest request"
            } else {
                "`privacy.goals` lets no goal or request be stored, and the words of the latest \
                 request have not been given since the run was opened"
            };
            let run = self.id();
            judge.warn(&format!(
                "The judge is asked only about repeats in run `{run}`, since {why}"
            ));
        }
    }

    /// A gateway asks by the transcript, since its run has only the guarded calls.
    fn asks_the_judge(&self) -> bool {
        self.write(|it| !it.loops.is_off).unwrap_or(false)
    }

    fn weight_of(&self, call: &Call) -> Weight {
        let Some(judge) = self.supervisor().judge() else { return Weight::Unknown };
        let kind = self.supervisor().rules().toolset.get(&call.tool).and_then(|it| it.effect);
        judge.weigh(call, kind)
    }

    fn placeholders(&self) -> String {
        self.write(|attempt| attempt.lookout().map(Lookout::placeholders))
            .ok()
            .flatten()
            .unwrap_or_default()
    }
}

impl Supervisor {
    /// Asks the judge about a run that this process does not hold, and stores what comes of it.
    #[doc(hidden)]
    pub fn consult_judge(&self, run: &RunId, question: Question) {
        self.hear_judge(run, question, || None);
    }

    /// Asks the judge, waits, and gives the events that come of it, as they may be stored.
    pub(crate) fn opinion_on(&self, mut question: Question) -> Vec<Event> {
        let Some(judge) = self.judge() else { return Vec::new() };
        self.hide_unseen_values(&mut question);
        self.without_goals(judge.consult(&question))
    }

    fn hear_judge(
        &self,
        id: &RunId,
        question: Question,
        run: impl FnOnce() -> Option<Arc<OpenRun>>,
    ) {
        let Some(judge) = self.judge() else { return };
        let events = self.opinion_on(question);
        let run = run();
        if let Some(mut state) = run.as_ref().and_then(|it| it.state().ok()) {
            return events.into_iter().for_each(|event| state.attempt.record(event, host::now()));
        }
        if let Err(error) = self.archive().amend(id, |_| Ok(events.clone())) {
            return judge.warn(&format!("The judge's answer was not stored: {error}"));
        }
        // It may have been woken meanwhile.
        let _ = run.map(|it| it.refresh());
    }
}
