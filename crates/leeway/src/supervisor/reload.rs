//! Takes up new rules from the file of settings, while the supervisor is in use.
//!
//! The calls themselves look at the file, now and then. So there is no thread to start in a hook,
//! or to lose in a fork.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway_store::fork::PerProcess;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Supervisor, ToolRules, names};
use crate::config::{Config, SourceFile, WayIn};
use crate::policy::Roles;
use crate::{Error, host};

/// The top-level keys that need no restart.
const LIVE_KEYS: [&str; 7] =
    ["commands", "interrupt_on", "limits", "observe_only", "presets", "roles", "rules"];

const LOOK_EVERY_MILLIS: u64 = 250;
/// How long a file must have been left alone, for its writer to be taken as done.
const SETTLED_AFTER: Duration = Duration::from_millis(500);
const COMPLAIN_EVERY: Duration = Duration::from_secs(60);

/// What [`Supervisor::reload`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reloaded {
    /// The top-level keys whose new values are now in force.
    pub changed: Vec<String>,
    /// The top-level keys that have changed since the start, and whose old values stay in force.
    pub needs_restart: Vec<String>,
}

/// What a supervisor keeps in order to read its file again.
pub(super) struct Reloader {
    /// The builder's, which cannot be told from the file's where the two agree.
    roles: Roles,
    observe_only: Option<bool>,
    started: Instant,
    /// In milliseconds from `started`.
    next_look: AtomicU64,
    looks: PerProcess<Mutex<Looks>>,
}

#[derive(Default)]
struct Looks {
    /// The new text that the latest look found, and when that was first seen.
    pending: Option<(String, Instant)>,
    /// The latest reason not to take the file, and when that was last said.
    complaint: Option<(String, Instant)>,
}

impl Reloader {
    pub(super) fn new(roles: Roles, observe_only: Option<bool>) -> Self {
        let next_look = LOOK_EVERY_MILLIS.into();
        Self {
            roles,
            observe_only,
            started: Instant::now(),
            next_look,
            looks: PerProcess::default(),
        }
    }

    /// It is so for one caller at a time, and the others go on with the rules that there are.
    fn is_due(&self) -> bool {
        let now = self.started.elapsed().as_millis() as u64;
        let postpone = |due| (now >= due).then_some(now + LOOK_EVERY_MILLIS);
        self.next_look.fetch_update(Ordering::Relaxed, Ordering::Relaxed, postpone).is_ok()
    }

    fn looks(&self) -> Arc<Mutex<Looks>> {
        host::per_process(&self.looks)
    }

    /// The settings `at_start`, with the live keys of `file` in place of those of `first_file`.
    fn merge(&self, at_start: &Config, first_file: &Config, file: Config) -> Config {
        let first_names = BTreeSet::from_iter(first_file.clauses().map(|(_, it)| it.name.as_str()));
        let mut merged = at_start.clone();
        merged.rules.retain(|rule| !first_names.contains(rule.name()));
        merged.rules.splice(..0, file.rules);
        merged.limits.retain(|limit| !first_names.contains(limit.name()));
        merged.limits.splice(..0, file.limits);
        merged.commands.retain(|pattern, _| !first_file.commands.contains_key(pattern));
        merged.commands.extend(file.commands);
        merged.interrupt_on.exchange(&first_file.interrupt_on, file.interrupt_on);

        merged.roles = file.roles;
        for (role, people) in &at_start.roles {
            let listed = first_file.roles.get(role);
            let is_added = |name: &&String| listed.is_none_or(|listed| !listed.contains(name));
            let added =
                people.iter().filter(is_added).chain(self.roles.get(role).into_iter().flatten());
            let added = Vec::from_iter(added.cloned());
            if !added.is_empty() {
                merged.add_to_role(role, added);
            }
        }
        if self.observe_only.is_none() && at_start.observe_only == first_file.observe_only {
            merged.observe_only = file.observe_only;
        }
        merged.source = file.source;
        merged
    }
}

impl Supervisor {
    /// Reads its file of settings again, and takes up the rules, the limits, the commands, the
    /// presets, the roles, `observe_only` and `interrupt_on`. What the program gave stays.
    ///
    /// After an error the old ones are still in force. There is seldom a need to call this, since a
    /// call takes up a change by itself once that is a second old.
    pub fn reload(&self) -> Result<Reloaded, Error> {
        let no_file = || Error::Invalid("these settings did not come from a file".into());
        let first = self.0.config.source.as_ref().ok_or_else(no_file)?;
        let looks = self.0.reloader.looks();
        let _one_at_a_time = host::lock(&looks);
        self.take_up(first, SourceFile::read(&first.path)?)
    }

    /// Takes up a change to its file, if it is time to look for one. It reports any trouble itself.
    #[doc(hidden)]
    pub fn follow_settings(&self) {
        let Some(first) = self.0.config.source.as_ref().filter(|_| self.0.reloader.is_due()) else {
            return;
        };
        let looks = self.0.reloader.looks();
        let mut looks = host::lock(&looks);
        let problem = match self.look(first, &mut looks) {
            Ok(()) => return,
            Err(error) => error.to_string(),
        };
        let is_told =
            |(told, at): &(String, Instant)| *told == problem && at.elapsed() < COMPLAIN_EVERY;
        if !looks.complaint.as_ref().is_some_and(is_told) {
            warn(&format!(
                "the new settings were not taken, and the old ones stay in force: {problem}"
            ));
            looks.complaint = Some((problem, Instant::now()));
        }
    }

    fn look(&self, first: &SourceFile, looks: &mut Looks) -> Result<(), Error> {
        let file = SourceFile::read(&first.path)?;
        if self.rules().all.source.as_ref().is_some_and(|it| it.text == file.text) {
            *looks = Looks::default();
            return Ok(());
        }
        looks.pending.take_if(|(text, _)| *text != file.text);
        let (_, first_seen) =
            looks.pending.get_or_insert_with(|| (file.text.clone(), Instant::now()));
        // The file's own time may be that of another machine's clock.
        let written = file.path.metadata().and_then(|it| it.modified()).ok();
        let age = written.and_then(|at| at.elapsed().ok()).unwrap_or_default();
        if age.max(first_seen.elapsed()) >= SETTLED_AFTER {
            self.take_up(first, file)?;
            *looks = Looks::default();
        }
        Ok(())
    }

    fn take_up(&self, first: &SourceFile, file: SourceFile) -> Result<Reloaded, Error> {
        let path = first.path.display();
        let before = self.rules();
        let in_force = before.all.source.as_deref().unwrap_or(first);
        if file.is_cut_short_from(in_force) {
            return Err(Error::Invalid(format!(
                "{path} looks half written, since it is empty or ends within a line; if it is \
                 whole, end it with a line break, or leave a comment in it"
            )));
        }
        let is_live = |key: &String| LIVE_KEYS.contains(&key.as_str());
        let reloaded = Reloaded {
            changed: file.keys_changed_from(in_force).into_iter().filter(is_live).collect(),
            needs_restart: file
                .keys_changed_from(first)
                .into_iter()
                .filter(|it| !is_live(it))
                .collect(),
        };
        let first_file = Config::parse(&first.text).map_err(Error::Invalid)?;
        let all = Arc::new(self.0.reloader.merge(&self.0.config, &first_file, file.into_config()?));
        self.replace_rules(|rules| {
            let updated = rules.under(all)?;
            self.check_fit(rules, &updated).map_err(Error::Invalid)?;
            Ok(updated)
        })?;
        self.report(&before, &reloaded, first);
        Ok(reloaded)
    }

    /// A misspelt name would have every call refused, which is right at the start and not later.
    fn check_fit(&self, before: &ToolRules, after: &ToolRules) -> Result<(), String> {
        let checks_names = !self.0.accepts_any_tool.load(Ordering::Relaxed)
            || self.0.has_a_tool_list.load(Ordering::Relaxed);
        if let (true, None, Some(why)) = (checks_names, &before.misnamed, &after.misnamed) {
            return Err(why.clone());
        }
        let check = |tool, rules: &ToolRules| names::check_against_call(tool, &rules.config);
        let called = after.tools.keys().filter(|_| after.ways_in.contains(&WayIn::Hooks));
        called.filter(|tool| check(tool, before).is_ok()).try_for_each(|tool| check(tool, after))
    }

    fn report(&self, before: &ToolRules, reloaded: &Reloaded, file: &SourceFile) {
        let path = file.path.display();
        let quoted = |keys: &[String]| format!("`{}`", keys.join("`, `"));
        if !reloaded.changed.is_empty() {
            tracing::info!("took up the new {} in {path}", quoted(&reloaded.changed));
        }
        if !reloaded.needs_restart.is_empty() {
            let keys = quoted(&reloaded.needs_restart);
            warn(&format!("the change to {keys} in {path} needs a restart, and is not in force"));
        }
        let after = self.rules();
        // A writer that died at the end of a line leaves a file that loads.
        let gone = Vec::from_iter(
            guard_names(&before.config).difference(&guard_names(&after.config)).cloned(),
        );
        if !gone.is_empty() {
            warn(&format!("{path} no longer has {}, so no call is held to that", quoted(&gone)));
        }
        for &way in &after.ways_in {
            let known = before.all.unenforced(way).unwrap_or_default();
            let warnings = after.all.unenforced(way).unwrap_or_default();
            warnings.iter().filter(|it| !known.contains(it)).for_each(|it| warn(it));
        }
    }
}

/// The rules, the limits and the entries of `interrupt_on`.
fn guard_names(config: &Config) -> BTreeSet<String> {
    let entries = config.interrupt_on.0.iter().filter(|(_, rule)| rule.is_on());
    let entries = entries.map(|(selector, _)| format!("interrupt_on.{selector}"));
    entries.chain(config.clauses().map(|(table, it)| format!("{table}.{}", it.name))).collect()
}

/// Python, Node and many a Rust program have nothing that listens to `tracing`.
pub(crate) fn warn(message: &str) {
    if tracing::enabled!(tracing::Level::WARN) {
        tracing::warn!("{message}");
    } else {
        let plain = message.replace(char::is_control, " ");
        let _ = writeln!(std::io::stderr(), "leeway: warning: {plain}");
    }
}
