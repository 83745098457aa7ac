//! What an agent's settings have of Leeway's hooks.

use std::path::Path;

use super::{Change, SettingsError, plugin, words_of};
use crate::Agent;

/// Leeway's hook, as it stands in one file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Installed {
    /// The words of its command.
    pub command: Vec<String>,
    /// Whether installing it again would add an event or a setting.
    pub is_out_of_date: bool,
}

impl Installed {
    /// Nothing if `file` has no hook of Leeway's that is asked before a call.
    pub fn find(agent: Agent, file: &Path) -> Result<Option<Self>, SettingsError> {
        if agent == Agent::Opencode {
            let text = Change::read(file)?;
            let installed =
                |command: Vec<_>| Self { is_out_of_date: text != plugin::text(&command), command };
            return Ok(plugin::command_in(&text).map(installed));
        }
        let mut found = None;
        let change = Change::of(file, |settings| {
            let groups = settings
                .object_value("hooks")
                .and_then(|it| it.array_value(agent.event_before_a_call()));
            let mut own = groups
                .iter()
                .flat_map(|it| it.elements())
                .flat_map(|it| super::own_handlers(agent, &it));
            found = own.next().as_ref().and_then(words_of);
            super::add_hooks(agent, settings, "", false)
        })?;
        Ok(found.map(|command| Self { command, is_out_of_date: change.before != change.after }))
    }

    /// Whether `file` has a setting with which its agent runs no hook at all.
    pub fn is_switched_off_by(file: &Path) -> bool {
        let mut is_off = false;
        let _ = Change::of(file, |settings| {
            let flag = |object: &jsonc_parser::cst::CstObject, name| {
                Some(object.get(name)?.value()?.as_boolean_lit()?.value())
            };
            is_off = flag(settings, "disableAllHooks") == Some(true)
                || settings.object_value("hooksConfig").and_then(|it| flag(&it, "enabled"))
                    == Some(false);
            Ok(())
        });
        is_off
    }
}
