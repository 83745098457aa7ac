//! The supervisor: a store, tools and policy, shared by any number of runs.

mod builder;
pub(crate) mod control;
mod cut_off;
pub(crate) mod erase;
mod expiries;
mod keys;
mod meters;
mod names;
mod records;
mod reload;
mod rules;
mod silence;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

pub use builder::Builder;
use leeway_core::effects::{Call, EffectKind};
use leeway_core::json::Json;
use leeway_core::judge::Question;
use leeway_core::ledger::{Labels, RunId};
use leeway_core::loops::{Alarm, Detector};
use leeway_store::fork::PerProcess;
use leeway_store::{Fault, Location, Store, StoreError};
use once_cell::race::OnceBox;
pub use records::RunState;
pub(crate) use records::waiting_reviews;

pub(crate) use self::cut_off::BYSTANDERS_TERM;
pub use self::cut_off::CutOffRuns;
use self::expiries::Deadlines;
pub use self::reload::Reloaded;
use self::reload::Reloader;
pub(crate) use self::reload::warn;
pub(crate) use self::rules::{Stake, ToolRules};
use crate::archive::Archive;
use crate::config::{Config, Content, WayIn};
use crate::drift::Setup;
use crate::emulation::Request;
use crate::host::lock;
use crate::judge::Asker;
use crate::middleware::Middleware;
use crate::policy::{Trial, TrialVerdict};
use crate::privacy::Redactor;
use crate::run::{OrphanedLeases, Renewer};
use crate::shared::Tallies;
use crate::{Cause, Error, Run, RunOptions, Tool};

/// The most that a person's name or reason may take.
const MAX_TEXT_BYTES: usize = 4096;

/// Opens runs, and answers their reviews. Clones share it.
///
/// Every method blocks, needs no async runtime, and may be called from any thread. It goes on
/// working in a forked child, where runs must be opened again; see [`crate::store::fork::pause`].
#[derive(Clone)]
pub struct Supervisor(Arc<Shared>);

type OnAlarm = Box<dyn Fn(&Alarm, &Run) + Send + Sync>;

struct Shared {
    archive: Archive,
    /// The settings of every way in, as they were at the start. The rules have those in force.
    config: Arc<Config>,
    reloader: Reloader,
    lease: Duration,
    drift: Setup,
    /// Set when the first way in that it is for is served.
    judge: OnceBox<Asker>,
    /// Set in a hook, whose process is gone before the judge could answer.
    deferred_questions: Option<Mutex<Vec<(RunId, Question)>>>,
    middleware: Vec<Arc<dyn Middleware>>,
    on_alarm: Option<OnAlarm>,
    accepts_any_tool: AtomicBool,
    /// Whether it accepts any tool, and its way in checks the names against a list all the same.
    has_a_tool_list: AtomicBool,
    rules: RwLock<Arc<ToolRules>>,
    renewer: PerProcess<Renewer>,
    orphaned_leases: OrphanedLeases,
    deadlines: Deadlines,
    orders: control::Orders,
    redactor: Redactor,
    tallies: Tallies,
}

impl Supervisor {
    /// Starts to set one up.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Adds tools, in place of any that have their names. Open runs see them at their next call.
    pub fn register(&self, tools: impl IntoIterator<Item = Tool>) -> Result<(), Error> {
        let tools = tools.into_iter().collect();
        self.replace_rules(|rules| rules.with(tools))
    }

    fn replace_rules(
        &self,
        by: impl FnOnce(&ToolRules) -> Result<ToolRules, Error>,
    ) -> Result<(), Error> {
        let mut rules = self.0.rules.write().unwrap_or_else(PoisonError::into_inner);
        let updated = Arc::new(by(&rules)?);
        // Dropping a replaced tool runs the user's code, so the lock goes first.
        let _replaced = std::mem::replace(&mut *rules, updated);
        drop(rules);
        Ok(())
    }

    /// The tool called `name`, with what `leeway.toml` adds to it.
    pub fn tool(&self, name: &str) -> Option<Tool> {
        self.rules().tools.get(name).cloned()
    }

    /// Checks that every tool which the settings name is registered. Each call checks this too, so
    /// that a misspelt name can never let a tool run ungated.
    pub fn check_names(&self) -> Result<(), Error> {
        self.rules().misnamed.clone().map_or(Ok(()), |why| Err(Error::Invalid(why)))
    }

    /// The same, as if the only tools were those whose names `exists` accepts.
    #[doc(hidden)]
    pub fn check_names_among(&self, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
        self.0.has_a_tool_list.store(true, Ordering::Relaxed);
        self.follow_settings();
        let rules = self.rules();
        let tools = rules.toolset.iter().filter(|tool| exists(&tool.name)).cloned();
        let tools = leeway_core::effects::Toolset::new(tools)?;
        names::check(&tools, &rules.config).map_err(Error::Invalid)?;
        rules.misnamed_argument.clone().map_or(Ok(()), |why| Err(Error::Invalid(why)))
    }

    /// Does from now on what [`Builder::accept_any_tool`] does.
    pub fn accept_any_tool(&self) {
        self.0.accepts_any_tool.store(true, Ordering::Relaxed);
    }

    /// Serves an agent's hooks from now on, beside the way in that it was built for.
    #[doc(hidden)]
    pub fn accept_hooks(&self) -> Result<(), Error> {
        self.accept_any_tool();
        if self.rules().ways_in.contains(&WayIn::Hooks) {
            return Ok(());
        }
        self.unenforced(WayIn::Hooks)?;
        self.engage_judge(WayIn::Hooks);
        self.replace_rules(|rules| {
            let ways_in = [&rules.ways_in[..], &[WayIn::Hooks]].concat();
            let tools = rules.tools.values().cloned().collect();
            ToolRules::new(Arc::clone(&rules.all), ways_in)?
                .with_emulator(self.archive())?
                .with(tools)
        })
    }

    /// The settings, as far as they are for its way in.
    #[doc(hidden)]
    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.rules().config)
    }

    /// See [`Config::unenforced`].
    #[doc(hidden)]
    pub fn unenforced(&self, way: WayIn) -> Result<Vec<String>, Error> {
        self.rules().all.unenforced(way)
    }

    /// Whether a person would be asked about `call`, by [`try_call`](Self::try_call) with no labels.
    pub fn needs_approval(&self, call: &Call) -> Result<bool, Error> {
        Ok(self.rules_for(&call.tool)?.try_call(call, &Labels::new())?.verdict == TrialVerdict::Ask)
    }

    /// What the rules, the limits and `interrupt_on` would do with `call`, in a run with `labels`.
    ///
    /// Nothing runs, and the store is not used. So each limit is judged as if none of it were spent.
    pub fn try_call(&self, call: &Call, labels: &Labels) -> Result<Trial, Error> {
        let rules = self.rules_for(&call.tool)?;
        rules.toolset.require(&call.tool)?;
        rules.try_call(call, labels)
    }

    /// Whether the settings ask more for `call` than that it be watched, so that it must not run unjudged.
    #[doc(hidden)]
    pub fn guards(&self, call: &Call, labels: &Labels) -> Result<bool, Error> {
        Ok(self.rules_for(&call.tool)?.stake_in(call, labels)? == Stake::Guarded)
    }

    /// Whether `call` has a command that happens once, or may have.
    #[doc(hidden)]
    pub fn has_declared_commands(&self, call: &Call, labels: &Labels) -> Result<bool, Error> {
        Ok(!self.rules_for(&call.tool)?.declared_commands(call, labels)?.is_empty())
    }

    /// Whether the code or the settings ask for something that only supervising this very tool gives.
    #[doc(hidden)]
    pub fn guards_by_name(&self, name: &str) -> bool {
        let config = self.config();
        let mut tool = self.tool(name).unwrap_or_else(|| Tool::new(name));
        if let Some(configured) = config.tools.get(name) {
            configured.fill_in(&mut tool);
        }
        let tool = tool.declaration;
        tool.effect.is_some_and(|effect| effect != EffectKind::ReadOnly)
            || tool.scope.is_some()
            || tool.operation.is_some()
            || (config.privacy.content != Content::None && tool.redacts())
            || config.interrupts().any(|it| it.names(&tool))
            || config.has_a_clause_that_names(&tool)
            || config.emulate.as_ref().is_some_and(|it| it.names(&tool))
    }

    /// Prepares to open the run called `id`, or to resume it.
    pub fn run(&self, id: impl Into<String>) -> RunOptions {
        RunOptions::new(self.clone(), id.into())
    }

    /// Where its store is, unless that is one's own.
    pub fn location(&self) -> Option<&Location> {
        self.0.archive.location.as_ref()
    }

    pub(crate) fn rules(&self) -> Arc<ToolRules> {
        Arc::clone(&self.0.rules.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// The rules by which to judge a call to `tool`, once the settings are known to be sound.
    pub(crate) fn rules_for(&self, tool: &str) -> Result<Arc<ToolRules>, Error> {
        self.follow_settings();
        if !self.0.accepts_any_tool.load(Ordering::Relaxed) {
            self.check_names()?;
        } else if !self.rules().tools.contains_key(tool) {
            self.register([Tool::new(tool)])?;
        }
        let rules = self.rules();
        if rules.ways_in.contains(&WayIn::Hooks) {
            names::check_against_call(tool, &rules.config).map_err(Error::Invalid)?;
        }
        Ok(rules)
    }

    /// Adds the user's own advice for the tool to an alarm that `call` raised.
    pub(crate) fn advise(&self, alarm: &mut Alarm, call: &Call) {
        if let Some(template) = self.config().advice.get(&call.tool) {
            alarm.advice = format!("{} {}", alarm.advice, template.render(call.arguments.json()));
        }
    }

    /// The alarm, unless alarms are only to be recorded.
    pub(crate) fn pass_on(&self, alarm: Option<Alarm>) -> Option<Alarm> {
        alarm.filter(|_| !self.0.config.loops.observe_only)
    }

    /// Tells the user's listener of a new alarm. Its panic must not cost a caller a write's result.
    pub(crate) fn notify(&self, alarm: &Alarm, run: &Run) {
        if let Some(listener) = &self.0.on_alarm
            && !alarm.ongoing
        {
            let _ = catch_unwind(AssertUnwindSafe(|| listener(alarm, run)));
        }
    }

    pub(crate) fn emulate(&self, request: &Request) -> Result<Json, Cause> {
        self.rules().emulator().ok_or("emulation is not set up")?.emulate(request)
    }

    pub(crate) fn renewer(&self) -> Result<Arc<Renewer>, StoreError> {
        let started = self.0.renewer.get(|| Renewer::start(self.0.lease));
        started.map_err(|cause| StoreError::new(Fault::Unavailable, "thread", cause))
    }

    pub(crate) fn orphaned_leases(&self) -> &OrphanedLeases {
        &self.0.orphaned_leases
    }

    /// Its store, which is opened now if it is not yet.
    #[doc(hidden)]
    pub fn store(&self) -> Result<&dyn Store, Error> {
        Ok(self.0.archive.store()?)
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    pub(crate) fn tallies(&self) -> &Tallies {
        &self.0.tallies
    }

    pub(crate) fn archive(&self) -> &Archive {
        &self.0.archive
    }

    pub(crate) fn lease(&self) -> Duration {
        self.0.lease
    }

    /// A loop detector with its settings and its tools' effects, which has seen nothing.
    pub fn detector(&self) -> Detector {
        let mut detector = self.drift().detector().clone();
        self.declare_to(&mut detector);
        detector
    }

    /// Tells `detector` the effects in the settings, and then those in the code, which win.
    pub(crate) fn declare_to(&self, detector: &mut Detector) {
        self.config().declare_to(detector);
        self.rules().toolset.declare_to(detector);
    }

    /// What judges its runs for drift and loops.
    #[doc(hidden)]
    pub fn drift(&self) -> &Setup {
        &self.0.drift
    }

    /// What asks the judge, if there is one.
    #[doc(hidden)]
    pub fn judge(&self) -> Option<&Asker> {
        self.0.judge.get()
    }

    fn engage_judge(&self, way_in: WayIn) {
        let all = &self.0.config;
        let judge = all.judge.as_ref().filter(|it| it.is_for(way_in));
        if let Some(judge) = judge.filter(|_| all.keeps_judge_from(way_in).is_none()) {
            self.0.judge.get_or_init(|| Asker::new(judge.clone(), Arc::clone(all)).into());
        }
    }

    /// The questions that a hook is to hand to a process which outlives it.
    #[doc(hidden)]
    pub fn take_deferred_questions(&self) -> Vec<(RunId, Question)> {
        self.0
            .deferred_questions
            .as_ref()
            .map(|it| std::mem::take(&mut *lock(it)))
            .unwrap_or_default()
    }

    pub(crate) fn unless_deferred(&self, run: &RunId, question: Question) -> Option<Question> {
        let Some(deferred) = &self.0.deferred_questions else { return Some(question) };
        lock(deferred).push((run.clone(), question));
        None
    }

    pub(crate) fn middleware(&self) -> &[Arc<dyn Middleware>] {
        &self.0.middleware
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor").field("store", &self.location()).finish_non_exhaustive()
    }
}

/// Whether `by` names somebody, and neither that nor the reason is too long.
fn is_signed(by: &str, why: Option<&str>) -> bool {
    !by.trim().is_empty() && by.len().max(why.map_or(0, str::len)) <= MAX_TEXT_BYTES
}
