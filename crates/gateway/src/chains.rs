//! Finds which call started which conversation, to follow a task down a chain of subagents.
//!
//! A conversation is a call's subagent if it opens with the call's text while the caller still
//! waits. So a prompt that is merely run again, after its first run has gone on, is no chain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use leeway::loops::{Alarm, Kind, Level, Settings};
use leeway_core::delegation::{Handoff, OPEN_CALLS, OPEN_FOR, task_in};
use leeway_formats::{Dialect, OpeningMessages, ReplyCall, Screened};

use crate::bounded::Bounded;
use crate::headers::Tenant;

/// The memory for calls that await a subagent, and as much again for conversations.
const CAPACITY: usize = 16 << 20;
const ENTRY_BYTES: usize = 256;

/// A conversation, by its opening and its first call.
type ConversationKey = (Tenant, u64, Option<u64>);

pub(crate) struct Chains {
    open: Bounded<Tenant, Vec<Arc<OpenCall>>>,
    agents: Bounded<ConversationKey, Caller>,
}

/// A call that may start a subagent.
struct OpenCall {
    handoff: Handoff,
    made: Instant,
    caller_has_gone_on: Arc<AtomicBool>,
    /// The same for the first caller of the chain.
    root_has_gone_on: Arc<AtomicBool>,
}

#[derive(Clone, Default)]
struct Caller {
    /// The call that started it, until it does any work of its own.
    task: Option<Arc<OpenCall>>,
    /// The note on its opening, which every later request must have too.
    note: Option<Arc<str>>,
    /// Set when it goes on from its latest calls.
    has_gone_on: Arc<AtomicBool>,
}

/// A request whose reply may hand a task on.
pub(crate) struct PossibleCaller {
    name: ConversationKey,
    agent: Caller,
    is_opening: bool,
}

/// A request, and whether its headers say that it is a subagent's.
pub(crate) struct ChainRequest<'a> {
    pub dialect: &'static Dialect,
    pub tenant: Tenant,
    pub body: &'a [u8],
    pub is_subagent: bool,
    /// Whether the provider holds its opening.
    pub continues: bool,
}

impl Default for Chains {
    fn default() -> Self {
        Self { open: Bounded::new(CAPACITY), agents: Bounded::new(CAPACITY) }
    }
}

impl Chains {
    /// Also puts the conversation's note on its opening, if it has one.
    pub fn check(
        &self,
        request: &ChainRequest<'_>,
        screened: &mut Screened,
        settings: &Settings,
    ) -> (Option<PossibleCaller>, Option<Alarm>) {
        if !settings.watches(Kind::Delegation) {
            return (None, None);
        }
        let conversation = screened.conversation();
        let name = (request.tenant, conversation.opening(), conversation.first_call());
        let is_opening = conversation.turns() == 0;
        let last = conversation.messages().saturating_sub(1);
        let (agent, alarm) = if is_opening {
            let task = self.caller(request);
            let alarm = task.as_ref().and_then(|call| call.handoff.alarm(last, settings));
            let note = alarm.as_ref().filter(|_| !settings.observe_only);
            let agent = Caller {
                task,
                note: note.map(|it| it.advice.as_str().into()),
                ..Caller::default()
            };
            if note.is_some_and(|alarm| alarm.level == Level::Stop) {
                self.take(request.tenant, &agent);
                return (None, alarm);
            }
            (agent, alarm)
        } else {
            let Some(agent) = self.agents.lock().get(&name).cloned() else { return (None, None) };
            agent.has_gone_on.store(true, Ordering::Relaxed);
            (agent, None)
        };
        if let Some(note) = agent.note.as_ref().filter(|_| is_opening || !request.continues) {
            screened.note_opening(request.body, note);
        }
        let may_hand_on = is_opening || agent.task.is_some();
        (may_hand_on.then_some(PossibleCaller { name, agent, is_opening }), alarm)
    }

    /// The model has replied to `caller` with these calls.
    pub fn replied(&self, caller: PossibleCaller, calls: &[ReplyCall], settings: &Settings) {
        let PossibleCaller { mut name, mut agent, is_opening } = caller;
        if is_opening {
            self.take(name.0, &agent);
            name.2 = calls.first().map(|call| call.id);
        }
        agent.has_gone_on = Arc::default();
        let tasks = calls.iter().map(|call| task_in(&call.tool, &call.arguments, settings));
        let open_calls: Vec<_> =
            tasks.filter_map(|task| agent.open_call(&task, calls.len())).collect();
        agent.task.take_if(|_| open_calls.iter().all(|call| call.handoff.count() == 1));
        if is_opening && open_calls.is_empty() && agent.note.is_none() {
            self.agents.lock().remove(&name);
            return;
        }
        let weight = ENTRY_BYTES + agent.task.as_ref().map_or(0, |call| call.handoff.weight());
        self.agents.lock().insert(name, agent, weight);
        self.change(name.0, |open| open.extend(open_calls));
    }

    /// Of several calls that fit, the one with the shortest chain: siblings must not pass for a line.
    fn caller(&self, request: &ChainRequest<'_>) -> Option<Arc<OpenCall>> {
        // A runtime that names its subagents may start them in the background.
        let awaits = |call: &&Arc<OpenCall>| {
            let is_over = call.caller_has_gone_on.load(Ordering::Relaxed)
                || call.root_has_gone_on.load(Ordering::Relaxed);
            call.made.elapsed() < OPEN_FOR && (request.is_subagent || !is_over)
        };
        let open: Vec<_> =
            self.open.lock().get(&request.tenant)?.iter().filter(awaits).cloned().collect();
        let opening =
            (!open.is_empty()).then(|| OpeningMessages::read(request.dialect, request.body))?;
        let fitting = open.into_iter().filter(|call| opening.sets(&call.handoff.brief));
        fitting.min_by_key(|call| call.handoff.count())
    }

    /// A call starts one subagent. It is taken only once that is answered, so a retry finds it too.
    fn take(&self, tenant: Tenant, agent: &Caller) {
        if let Some(task) = &agent.task {
            self.change(tenant, |open| open.retain(|call| !Arc::ptr_eq(call, task)));
        }
    }

    fn change(&self, tenant: Tenant, change: impl FnOnce(&mut Vec<Arc<OpenCall>>)) {
        let mut tenants = self.open.lock();
        let mut open = tenants.remove(&tenant).unwrap_or_default();
        change(&mut open);
        open.drain(..open.len().saturating_sub(OPEN_CALLS));
        let weight: usize = open.iter().map(|call| call.handoff.weight()).sum();
        tenants.insert(tenant, open, ENTRY_BYTES + weight);
    }
}

impl Caller {
    fn open_call(&self, task: &str, calls: usize) -> Option<Arc<OpenCall>> {
        let next = |own: &Arc<OpenCall>| {
            Some((own.handoff.next(task, calls)?, Arc::clone(&own.root_has_gone_on)))
        };
        let first = || Some((Handoff::first(task)?, Arc::clone(&self.has_gone_on)));
        let (handoff, root_has_gone_on) = self.task.as_ref().and_then(next).or_else(first)?;
        let caller_has_gone_on = Arc::clone(&self.has_gone_on);
        Some(Arc::new(OpenCall {
            handoff,
            made: Instant::now(),
            caller_has_gone_on,
            root_has_gone_on,
        }))
    }
}
