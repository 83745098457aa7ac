//! Catches misspelt tool names in the settings, which would let a tool run ungated.

use leeway_core::effects::{Toolset, UnknownTool};

use crate::config::{Config, WayIn, resembles};
use crate::policy::{Clause, Selector};

/// Tools that coding agents bring with them. Names such as `write_file` are left out, since many a
/// program and server has one too.
const AGENTS_TOOLS: &str = "Agent Bash Edit Glob Grep NotebookEdit PowerShell Read Task WebFetch \
    WebSearch Write apply_patch run_shell_command";

/// One place where a table picks tools.
struct Selection<'a> {
    table: &'static str,
    selector: Selector,
    via: &'a [WayIn],
    /// The rule or the limit, if it is one.
    clause: Option<&'a Clause>,
}

fn selections(config: &Config) -> Vec<Selection<'_>> {
    let mut all = Vec::new();
    let mut add = |table, selector, via| all.push(Selection { table, selector, via, clause: None });
    for (name, tool) in &config.tools {
        add("tools", Selector::Name(name.clone()), &tool.via);
    }
    for name in config.advice.keys() {
        add("advice", Selector::Name(name.clone()), &[]);
    }
    for (selector, rule) in config.interrupts().flat_map(|it| &it.0) {
        add("interrupt_on", selector.clone(), rule.via());
    }
    if let Some(emulation) = &config.emulate {
        let with_results = emulation.tools_with_results().cloned().map(Selector::Name);
        for selector in emulation.tools.iter().cloned().chain(with_results) {
            add("emulate", selector, &emulation.via);
        }
    }
    for (table, clause) in config.clauses() {
        for selector in clause.tools.iter().cloned() {
            all.push(Selection { table, selector, via: &clause.via, clause: Some(clause) });
        }
    }
    all
}

impl Config {
    /// Each name or pattern by which a table that is for `way` picks tools, with that table.
    #[doc(hidden)]
    pub fn tool_names(&self, way: WayIn) -> Vec<(&'static str, String)> {
        let config = self.for_ways_in(&[way]);
        let name = |it: Selection<'_>| match it.selector {
            Selector::Name(name) | Selector::Pattern(name) => Some((it.table, name)),
            Selector::Kind(_) | Selector::Write => None,
        };
        selections(&config).into_iter().filter_map(name).collect()
    }
}

/// A name or a pattern that picks none of `tools` is taken for a slip. A kind may well pick nothing.
pub(super) fn check(tools: &Toolset, config: &Config) -> Result<(), String> {
    for Selection { table, selector, via, clause } in selections(config) {
        let name = match &selector {
            _ if tools.iter().any(|tool| selector.matches(tool)) => continue,
            Selector::Kind(_) | Selector::Write => continue,
            Selector::Name(name) if via.is_empty() && is_an_agents_own(name, tools) => continue,
            Selector::Name(name) | Selector::Pattern(name) => name,
        };
        let unknown = UnknownTool::among(name, tools.iter().map(|tool| &tool.name));
        let place = match (table, clause) {
            (_, Some(clause)) => format!("in `{}`", clause.name),
            ("emulate", _) => format!("under [{table}]"),
            ("advice", _) => format!("under [tools.{name:?}]"),
            _ => format!("under [{table}.{name:?}]"),
        };
        return Err(format!(
            "in `{table}`, {unknown} (if it is a tool of another way in, write `via = \"hooks\"`, \
             \"mcp\" or \"sdk\" {place})"
        ));
    }
    let Some(emulation) = &config.emulate else { return Ok(()) };
    let would_run = |name: &&String| tools.get(name).is_some_and(|tool| !tool.emulated);
    match emulation.tools_with_results().find(would_run) {
        Some(name) => Err(format!(
            "in `emulate`, `{name}` has a result but is not in `tools`, so it would really run"
        )),
        None => Ok(()),
    }
}

/// Whether `name` is one that only hooks meet, and cannot have been meant for one of `tools`.
fn is_an_agents_own(name: &str, tools: &Toolset) -> bool {
    // An agent shows a server's tool to its hooks as `mcp__SERVER__TOOL`.
    let served = name.strip_prefix("mcp__").and_then(|rest| Some(rest.split_once("__")?.1));
    let own_name = served.or(AGENTS_TOOLS.split(' ').find(|&known| known == name));
    own_name.is_some_and(|name| !tools.iter().any(|tool| resembles(name, &tool.name)))
}

/// A hook sees no list of tools, so only a call can show that a name which is meant for hooks is
/// misspelt: it differs from that of the `called` tool only in case, or by one slip.
pub(super) fn check_against_call(called: &str, config: &Config) -> Result<(), String> {
    let selections = selections(config);
    let own_entry = Selector::Name(called.into());
    for Selection { table, selector, via, clause } in &selections {
        // A tool cannot have a rule that does nothing, so there its entry in `tools` counts too.
        let own_table = if clause.is_some() { "tools" } else { table };
        let is_own =
            |it: &Selection<'_>| [own_table, table].contains(&it.table) && it.selector == own_entry;
        if let Selector::Name(name) = selector
            && via.contains(&WayIn::Hooks)
            && !clause.is_some_and(|it| it.is_observed(config.observe_only))
            && strsim::osa_distance(&called.to_lowercase(), &name.to_lowercase()) <= 1
            && !selections.iter().any(is_own)
        {
            return Err(format!(
                "in `{table}`, `{name}` looks like a slip for `{called}` (if both are tools, give \
                 `{called}` an entry of its own in `{own_table}`)"
            ));
        }
    }
    Ok(())
}
