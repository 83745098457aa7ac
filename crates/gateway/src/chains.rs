//! Finds which call started which conversation, to follow a task down a chain of subagents.
//!
//! A conversation is a call's subagent if it opens with the call's text while the caller still
//! waits. So a prompt that is merely run again, after its first run has gone on, is no chain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use leeway::loops::{Alarm, Kind, Level, Settings};
use leeway_core::delegation::{Handoff, OPEN_CALLS, OPEN_FOR, task_in};
use leeway_formats::{Api, Called, Opening, Screened};

use crate::bounded::Bounded;
use crate::headers::Tenant;

/// The memory for calls that await a subagent, and as much again for conversations.
const CAPACITY: usize = 16 << 20;
const ENTRY_BYTES: usize = 256;

/// A conversation, by its opening and its first call.
type Name = (Tenant, u64, Option<u64>);

pub(crate) struct Chains {
    open: Bounded<Tenant, Vec<Arc<Link>>>,
    agents: Bounded<Name, Agent>,
}

/// A call that may start a subagent.
struct Link {
    handoff: Handoff,
    made: Instant,
    /// Whether the caller has gone on, and the same for the first caller of the chain.
    is_over: [Arc<AtomicBool>; 2],
}

#[derive(Clone, Default)]
struct Agent {
    /// The call that started it, until it does any work of its own.
    task: Option<Arc<Link>>,
    /// The note on its opening, which every later request must have too.
    note: Option<Arc<str>>,
    /// Set when it goes on from its latest calls.
    has_gone_on: Arc<AtomicBool>,
}

/// A request whose reply may hand a task on.
pub(crate) struct Errand {
    name: Name,
    agent: Agent,
    is_opening: bool,
}

/// A request, and whether its headers say that it is a subagent's.
pub(crate) struct Request<'a> {
    pub api: Api,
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
        request: &Request<'_>,
        screened: &mut Screened,
        settings: &Settings,
    ) -> (Option<Errand>, Option<Alarm>) {
        if !settings.watches(Kind::Delegation) {
            return (None, None);
        }
        let conversation = screened.conversation();
        let name = (request.tenant, conversation.opening(), conversation.first_call());
        let (is_opening, last) =
            (conversation.turns() == 0, conversation.messages().saturating_sub(1));
        let (agent, alarm) = if is_opening {
            let task = self.caller(request);
            let alarm = task.as_ref().and_then(|link| link.handoff.alarm(last, settings));
            let note = alarm.as_ref().filter(|_| !settings.observe_only);
            let agent =
                Agent { task, note: note.map(|it| it.advice.as_str().into()), ..Agent::default() };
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
        (may_hand_on.then_some(Errand { name, agent, is_opening }), alarm)
    }

    /// The model has replied to `errand` with these calls.
    pub fn replied(&self, errand: Errand, calls: &[Called], settings: &Settings) {
        let Errand { mut name, mut agent, is_opening } = errand;
        if is_opening {
            self.take(name.0, &agent);
            name.2 = calls.first().map(|call| call.id);
        }
        agent.has_gone_on = Arc::default();
        let tasks = calls.iter().map(|call| task_in(&call.tool, &call.arguments, settings));
        let links: Vec<_> = tasks.filter_map(|task| agent.link(&task, calls.len())).collect();
        agent.task.take_if(|_| links.iter().all(|link| link.handoff.count() == 1));
        if is_opening && links.is_empty() && agent.note.is_none() {
            self.agents.lock().remove(&name);
            return;
        }
        let weight = ENTRY_BYTES + agent.task.as_ref().map_or(0, |link| link.handoff.weight());
        self.agents.lock().insert(name, agent, weight);
        self.change(name.0, |open| open.extend(links));
    }

    /// Of several calls that fit, the one with the shortest chain: siblings must not pass for a line.
    fn caller(&self, request: &Request<'_>) -> Option<Arc<Link>> {
        // A runtime that names its subagents may start them in the background.
        let awaits = |link: &&Arc<Link>| {
            link.made.elapsed() < OPEN_FOR
                && (request.is_subagent
                    || !link.is_over.iter().any(|it| it.load(Ordering::Relaxed)))
        };
        let open: Vec<_> =
            self.open.lock().get(&request.tenant)?.iter().filter(awaits).cloned().collect();
        let opening = (!open.is_empty()).then(|| Opening::read(request.api, request.body))?;
        let fitting = open.into_iter().filter(|link| opening.sets(&link.handoff.brief));
        fitting.min_by_key(|link| link.handoff.count())
    }

    /// A call starts one subagent. It is taken only once that is answered, so a retry finds it too.
    fn take(&self, tenant: Tenant, agent: &Agent) {
        if let Some(task) = &agent.task {
            self.change(tenant, |open| open.retain(|link| !Arc::ptr_eq(link, task)));
        }
    }

    fn change(&self, tenant: Tenant, change: impl FnOnce(&mut Vec<Arc<Link>>)) {
        let mut tenants = self.open.lock();
        let mut open = tenants.remove(&tenant).unwrap_or_default();
        change(&mut open);
        open.drain(..open.len().saturating_sub(OPEN_CALLS));
        let weight: usize = open.iter().map(|link| link.handoff.weight()).sum();
        tenants.insert(tenant, open, ENTRY_BYTES + weight);
    }
}

impl Agent {
    fn link(&self, task: &str, calls: usize) -> Option<Arc<Link>> {
        let next =
            |own: &Arc<Link>| Some((own.handoff.next(task, calls)?, Arc::clone(&own.is_over[1])));
        let first = || Some((Handoff::first(task)?, Arc::clone(&self.has_gone_on)));
        let (handoff, first) = self.task.as_ref().and_then(next).or_else(first)?;
        let is_over = [Arc::clone(&self.has_gone_on), first];
        Some(Arc::new(Link { handoff, made: Instant::now(), is_over }))
    }
}
