//! Puts questions to the judge, within its time and off the agent's thread.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway_core::effects::{Call, EffectKind};
use leeway_core::judge::{Briefing, Finding, Lookout, Moment, Opinion, Question, Weight};
use leeway_core::ledger::Event;
use leeway_core::privacy::Redacted;
use leeway_store::fork::PerProcess;

use super::scales::CallScales;
use super::{Judge, OnDeparture};
use crate::config::{Config, Goals};
use crate::host::{lock, per_process};
use crate::supervisor::warn;

/// That of each thread on which the judge is asked.
pub const THREAD_NAME: &str = "leeway-judge";
/// How many threads may wait for the judge. A further question goes unanswered.
const MOST_THREADS: usize = 128;
/// Some agents run a call whose hook has taken a minute.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A [`Judge`] that is ready to use.
pub struct Asker {
    judge: Judge,
    config: Arc<Config>,
    briefing: Arc<Briefing>,
    /// Each thread that waits for the judge has a reference to this, and so they are counted.
    threads: PerProcess<()>,
    warned_at: PerProcess<Mutex<Option<Instant>>>,
}

impl Asker {
    /// `config` has the tables of every way in, so that none of their redacted values is sent.
    pub fn new(judge: Judge, config: Arc<Config>) -> Self {
        let briefing = Arc::new(Briefing {
            budget: judge.allowance(),
            scales: Box::new(CallScales(Arc::clone(&config))),
            masks_personal: config.privacy.goals != Goals::AsGiven,
        });
        Self {
            judge,
            config,
            briefing,
            threads: PerProcess::default(),
            warned_at: PerProcess::default(),
        }
    }

    /// One that follows a ledger.
    pub(crate) fn lookout(&self) -> Lookout {
        Lookout::new(Arc::clone(&self.briefing))
    }

    /// One that follows a transcript.
    pub fn lookout_for_transcripts(&self) -> Lookout {
        let redacted =
            self.config.tools.iter().filter(|(_, it)| it.redacts()).map(|(name, tool)| {
                let mut redacted = Redacted::default();
                redacted.tool.clone_from(name);
                (redacted.arguments, redacted.result) =
                    (tool.redact.clone(), tool.redact_result.clone());
                redacted
            });
        self.lookout().redacting(redacted)
    }

    /// How much a call may change.
    pub(crate) fn weigh(&self, call: &Call, kind: Option<EffectKind>) -> Weight {
        self.briefing.scales.weigh(&call.tool, call.arguments.json().text(), kind)
    }

    /// Whether its answers are to change nothing.
    fn only_observes(&self) -> bool {
        self.judge.then == OnDeparture::Observe || self.config.loops.observe_only
    }

    /// Whether an action waits for its answer.
    pub(crate) fn holds_actions(&self) -> bool {
        self.judge.wait && !self.only_observes()
    }

    /// The least weight of a call that goes to a person after a departure, if any does.
    pub(crate) fn asks_from(&self) -> Option<Weight> {
        match self.judge.then {
            OnDeparture::Ask => Some(Weight::Edits),
            _ => self.holds_actions().then_some(Weight::Acts),
        }
    }

    /// Asks, and waits for the answer's text.
    pub fn answer(&self, question: &Question) -> Result<String, String> {
        let mut timeout = self.judge.time_allowed();
        if question.asked.moment == Moment::Held {
            timeout = timeout.min(LONGEST_HOLD);
        }
        let messages = question.messages();
        let Some(callable) = self.judge.callable.clone() else {
            let model = self.judge.endpoint().ok_or("no model is named")?.timeout(timeout);
            return model
                .ask(Some(&messages[0].content), &messages[1].content)
                .map_err(|it| it.to_string());
        };
        let (answer, answered) = channel();
        self.spawn(move || drop(answer.send(callable(&messages).map_err(|it| it.to_string()))))?;
        answered.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => format!("it took longer than {timeout:?}"),
            RecvTimeoutError::Disconnected => "it panicked".into(),
        })?
    }

    /// Asks, waits, and gives the events that are to be recorded.
    pub(crate) fn consult(&self, question: &Question) -> Vec<Event> {
        let events = question.events(self.answer(question), self.only_observes());
        if let Some(Event::JudgeAnswered(Opinion { finding: it @ Finding::Failed(_), .. })) =
            events.first()
        {
            self.warn(&it.to_string());
        }
        events
    }

    /// Does `work` on a thread of its own, unless too many are at work.
    pub(crate) fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        if let Err(why) = self.spawn(work) {
            self.warn(&format!("The judge was not asked: {why}"));
        }
    }

    /// A judge that is down would otherwise fill the log.
    pub(crate) fn warn(&self, message: &str) {
        let warned = per_process(&self.warned_at);
        let mut warned = lock(&warned);
        if warned.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            *warned = Some(Instant::now());
            warn(message);
        }
    }

    fn spawn(&self, work: impl FnOnce() + Send + 'static) -> Result<(), String> {
        let counted = per_process(&self.threads);
        if Arc::strong_count(&counted) > MOST_THREADS {
            return Err("too many questions are waiting for it".into());
        }
        let spawned = std::thread::Builder::new().name(THREAD_NAME.into()).spawn(move || {
            work();
            drop(counted);
        });
        spawned.map(drop).map_err(|error| error.to_string())
    }
}
