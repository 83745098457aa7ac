//! What the settings say of an agent's tools. A hook is shown no list of them, and no schemas.

use std::collections::{BTreeMap, BTreeSet};

use leeway::{Arguments, Call, EffectKind, Error, Inference, Json, Scope, Supervisor, Tool};

use crate::Agent;
use crate::input::HookInput;

/// Registers those of the tools that the supervisor has not met.
pub(crate) fn register<'a>(
    agent: Agent,
    supervisor: &Supervisor,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<(), Error> {
    let new: BTreeSet<_> = names.into_iter().filter(|it| supervisor.tool(it).is_none()).collect();
    if new.is_empty() {
        return Ok(());
    }
    let reads = || Inference::new(EffectKind::ReadOnly, "its agent only reads with it");
    let config = supervisor.config();
    // To its user a session is one piece of work, however many subagents do it.
    let is_for_the_session = |name: &str| {
        config.tools.get(name).is_some_and(|it| {
            !it.key.is_empty() && it.scope.is_none() && it.effect != Some(EffectKind::ReadOnly)
        })
    };
    supervisor.register(new.into_iter().map(|name| match agent.read_only_tools().contains(&name) {
        true => Tool::new(name).inferred(reads()),
        false if is_for_the_session(name) => Tool::new(name).scope(Scope::Label("session".into())),
        false => Tool::new(name),
    }))
}

/// Whether the settings ask more for `call` than that it be watched.
pub(crate) fn is_guarded(
    input: &HookInput,
    rules: &Supervisor,
    call: &Call,
) -> Result<bool, Error> {
    rules.accept_hooks()?;
    register(input.agent, rules, [&*call.tool])?;
    Ok(rules.config().budget.is_set() || rules.guards(call, &input.labels)?)
}

pub(crate) fn has_a_scope(supervisor: &Supervisor, tool: &str) -> bool {
    supervisor.tool(tool).is_some_and(|tool| tool.declaration().is_shared())
}

pub(crate) fn is_declared_write(supervisor: &Supervisor, tool: &str) -> bool {
    let kind = supervisor.tool(tool).and_then(|tool| tool.declaration().effect);
    kind.is_some_and(|kind| kind != EffectKind::ReadOnly)
}

/// With no schema, only a call can show that a `volatile` name is misspelt.
pub(crate) fn misspelt_volatile(supervisor: &Supervisor, call: &Call) -> Option<String> {
    let tool = supervisor.tool(&call.tool)?;
    let volatile = Some(&tool.declaration().volatile).filter(|it| !it.is_empty())?;
    let given = members(&call.arguments);
    let is_near = |one: &str, other: &str| {
        strsim::normalized_damerau_levenshtein(&one.to_lowercase(), &other.to_lowercase()) > 0.7
    };
    volatile.iter().filter(|name| !given.contains_key(*name)).find_map(|name| {
        let meant = given.keys().find(|it| !volatile.contains(it) && is_near(it, name))?;
        Some(format!(
            "Leeway's settings name `{name}` in `volatile`, and this call to `{}` has no such \
             argument; did you mean `{meant}`?",
            call.tool
        ))
    })
}

pub(crate) fn members(arguments: &Arguments) -> BTreeMap<String, Json> {
    arguments.json().parse().unwrap_or_default()
}
