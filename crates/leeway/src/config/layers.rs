//! A user's, a team's and a project's files, taken together.
//!
//! Their guards add up, so that none can loosen another's. Any other key is taken from the nearest file
//! that has it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::presets::SETTINGS_RULE;
use super::{Config, ConfigError, Content, DEFAULT_FILE};
use crate::policy::Rule;

impl Config {
    /// The user's own file, which need not exist.
    #[doc(hidden)]
    pub fn user_file() -> Option<PathBuf> {
        Some(dirs::config_dir()?.join("leeway").join(DEFAULT_FILE))
    }

    /// The files that count in `folder`: the `named` one, the user's, and then those of the folders
    /// from the outermost down to this.
    #[doc(hidden)]
    pub fn files_for(named: Option<&Path>, folder: &Path) -> Vec<PathBuf> {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let folders = folder.ancestors().filter(|&it| it == folder || !is_anybodys(it));
        let mut found =
            Vec::from_iter(folders.map(|it| it.join(DEFAULT_FILE)).chain(Self::user_file()));
        found.retain(|file| file.exists());
        let mut seen = BTreeSet::new();
        let all = named.map(Path::to_path_buf).into_iter().chain(found.into_iter().rev());
        all.filter(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())))
            .collect()
    }

    /// Reads [those files](Self::files_for). Beside a `named` one, the others can only add guards.
    #[doc(hidden)]
    pub fn load_all(named: Option<&Path>, folder: &Path) -> Result<Self, ConfigError> {
        let files = Self::files_for(named, folder);
        let mut layers = files.iter().map(|file| match named == Some(file) {
            true => Self::load(Some(file)),
            false => Self::load_found(file),
        });
        let mut config = layers.next().transpose()?.unwrap_or_default();
        for layer in layers {
            let layer = layer?;
            if named.is_none() {
                config.take_settings(&layer);
            }
            config.add_guards(layer);
        }
        let store = config.store.as_ref().and_then(|it| it.path()).map(Path::to_path_buf);
        for rule in config.rules.iter_mut().filter(|rule| rule.name() == SETTINGS_RULE) {
            let paths = files.iter().chain(&store).flat_map(std::path::absolute);
            rule.clause
                .writes
                .0
                .extend(paths.filter_map(|it| it.to_str()?.to_owned().try_into().ok()));
        }
        Ok(config)
    }

    fn take_settings(&mut self, nearer: &Self) {
        let has_a_judge = self.keys.contains("judge");
        let is_taken = |key: &str| nearer.keys.contains(key) && !(key == "judge" && has_a_judge);
        self.distrusted.retain(|table| !is_taken(table));
        self.distrusted.extend(nearer.distrusted.iter().filter(|table| is_taken(table)));
        for key in &nearer.keys {
            match key.as_str() {
                "store" => self.store.clone_from(&nearer.store),
                "lease_secs" => self.lease_secs = nearer.lease_secs,
                "advice" => self.advice.extend(nearer.advice.clone()),
                "prices" => self.prices.0.extend(nearer.prices.0.clone()),
                "emulate" => self.emulate.clone_from(&nearer.emulate),
                "loops" => self.loops = nearer.loops.clone(),
                "drift" => self.drift = nearer.drift,
                "embeddings" => self.embeddings.clone_from(&nearer.embeddings),
                "silence" => self.silence = nearer.silence,
                "gateway" => self.gateway = nearer.gateway.clone(),
                "console" => self.console = nearer.console.clone(),
                // What a user keeps out of the store, no project puts back in, or sends elsewhere.
                "privacy" if !self.keys.contains(key) => self.privacy = nearer.privacy.clone(),
                "judge" if !has_a_judge => self.judge.clone_from(&nearer.judge),
                _ => {}
            }
        }
        self.keys.extend(nearer.keys.iter().cloned());
    }

    fn add_guards(&mut self, mut layer: Self) {
        for config in [&mut *self, &mut layer] {
            let all_are = std::mem::take(&mut config.observe_only);
            let rules = config.rules.iter_mut().map(|it| &mut it.clause);
            for clause in rules.chain(config.limits.iter_mut().map(|it| &mut it.clause)) {
                clause.observe_only = Some(clause.is_observed(all_are));
            }
            config.rules.retain(|rule| rule.is_enabled);
            config.commands.retain(|_, command| command.enabled != Some(false));
        }
        for mut rule in layer.rules {
            if !self.rules.iter().any(|it: &Rule| it.clause == rule.clause) {
                rule.clause.name = self.free_name(&rule.clause.name);
                self.rules.push(rule);
            }
        }
        for mut limit in layer.limits {
            if !self.limits.contains(&limit) {
                limit.clause.name = self.free_name(&limit.clause.name);
                self.limits.push(limit);
            }
        }
        self.more_interrupts.push(layer.interrupt_on);
        for (name, tool) in layer.tools {
            self.tools.entry(name).or_insert_with(|| tool.clone()).complete(&tool);
        }
        for (pattern, command) in layer.commands {
            self.commands.entry(pattern).or_insert(command);
        }
        // A later file must not add its own people to an earlier one's role.
        for (role, people) in layer.roles {
            self.roles.entry(role).or_insert(people);
        }
        self.presets.extend(layer.presets);
        self.presets.dedup();
        self.approvals.refuse_channels.extend(layer.approvals.refuse_channels);
        self.budget.tighten(&layer.budget);
        if layer.privacy.content == Content::None {
            self.privacy.content = Content::None;
        }
        // Only a single file is followed as it changes.
        self.source = None;
    }

    fn free_name(&self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted} ({number})"));
        let mut names = [wanted.to_owned()].into_iter().chain(numbered);
        names.find(|name| self.clauses().all(|(_, it)| it.name != *name)).unwrap_or_default()
    }
}

/// Whether it is a folder such as `/tmp`, in which another user may have left a file.
#[cfg(unix)]
fn is_anybodys(folder: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    const STICKY_AND_OPEN: u32 = 0o1002;
    folder.metadata().is_ok_and(|it| it.permissions().mode() & STICKY_AND_OPEN == STICKY_AND_OPEN)
}

#[cfg(not(unix))]
fn is_anybodys(_: &Path) -> bool {
    false
}
