//! What a rule and a limit have in common: the calls that they pick, and what follows for those.

use leeway_core::effects::{Call, Declaration};
use leeway_core::rules::Then;
use leeway_shell::{Command, CommandPattern, PathPattern, Place};

use super::expression::Predicate;
use super::{Approvers, Selector};
use crate::config::{OneOrMany, Parsed, WayIn};
use crate::{Error, Template};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Clause {
    pub(crate) name: String,
    pub(crate) tools: OneOrMany<Selector>,
    pub(super) commands: OneOrMany<Parsed<CommandPattern>>,
    pub(crate) writes: OneOrMany<Parsed<PathPattern>>,
    pub(super) when: Option<Predicate>,
    /// With none, it denies.
    pub(super) approvers: Option<Approvers>,
    pub(super) why: Option<String>,
    pub(super) description: Option<Template>,
    pub(crate) observe_only: Option<bool>,
    pub(crate) via: OneOrMany<WayIn>,
}

impl Clause {
    /// One that denies every call to the tools that `selector` picks.
    pub(super) fn new(name: String, selector: &str) -> Result<Self, Error> {
        let tools = OneOrMany(vec![selector.to_owned().try_into()?]);
        Ok(Self { name, tools, ..Self::default() })
    }

    /// Gives one that was read from a table the terms of approval that stood there.
    pub(super) fn with_terms(mut self, then: Then, terms: Approvers) -> Result<Self, Error> {
        if then == Then::Ask {
            self.approvers = Some(terms);
        } else if terms != Approvers::anybody() {
            let problem = "it has terms of approval, which need `then = \"ask\"`";
            return Err(Error::Invalid(problem.into()));
        }
        self.check().map_err(Error::Invalid)?;
        Ok(self)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let name = &self.name;
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control)
        {
            return Err(format!("its `name` must be 1 to {MAX_NAME_BYTES} bytes of plain text"));
        }
        if self.tools.is_empty() && !self.is_about_commands() {
            return Err("it has no `tool`, `command` or `writes`, so it would never apply".into());
        }
        Ok(self.approvers.as_ref().map_or(Ok(()), Approvers::check)?)
    }

    pub(super) fn picks(&self, tool: &Declaration) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|selector| selector.matches(tool)))
            && !(tool.is_a_command && self.is_about_commands())
    }

    /// Whether it is judged for each command of a call, and not for the call.
    pub(super) fn is_about_commands(&self) -> bool {
        !self.commands.is_empty()
            || !self.writes.is_empty()
            || self.when.as_ref().is_some_and(|it| it.0.reads_the_command())
    }

    /// What it says of a command that it picks, in words that quote only the settings.
    pub(super) fn picks_command(&self, command: &Command, place: &Place) -> Option<String> {
        let writes = |pattern: &&Parsed<PathPattern>| {
            command.writes.iter().any(|it| pattern.is_touched_by(it, place))
        };
        let runs = self
            .commands
            .iter()
            .find(|it| it.matches(command))
            .map(|it| format!("runs `{}`", it.0));
        if runs.is_none() && !self.commands.is_empty() {
            return None;
        }
        match self.writes.iter().find(writes) {
            Some(path) => Some(format!("writes `{}`", path.0)),
            None if self.writes.is_empty() => {
                Some(runs.unwrap_or_else(|| "has a command that meets its condition".into()))
            }
            None => None,
        }
    }

    /// The first few commands, paths or tools that it picks.
    pub(super) fn subject_in_words(&self) -> String {
        const SHOWN: usize = 3;
        let commands = self.commands.iter().map(|it| format!("`{}`", it.0));
        let writes = self.writes.iter().map(|it| format!("writing `{}`", it.0));
        let all = Vec::from_iter(
            commands.chain(writes).chain(self.tools.iter().map(|it| format!("`{it}`"))),
        );
        let named = match all.split_at_checked(SHOWN) {
            Some((shown, more @ [_, ..])) => {
                format!("{} and {} more", shown.join(", "), more.len())
            }
            _ if all.is_empty() => "any command".into(),
            _ => all.join(", "),
        };
        named + if self.when.is_some() { ", on a condition" } else { "" }
    }

    /// Whether it is for one tool, by name.
    pub(super) fn is_for_one_tool(&self) -> bool {
        matches!(&*self.tools, [Selector::Name(_)])
    }

    pub(super) fn then(&self) -> Then {
        if self.approvers.is_some() { Then::Ask } else { Then::Deny }
    }

    /// `all_are` is the setting for those that have none of their own.
    pub(crate) fn is_observed(&self, all_are: bool) -> bool {
        self.observe_only.unwrap_or(all_are)
    }

    /// The user's words for the model.
    pub(super) fn words_for_the_model(&self, masked: &Call) -> Option<String> {
        self.why.clone().or_else(|| self.describe(masked))
    }

    /// The user's words for the person who is asked.
    pub(super) fn words_for_a_person(&self, masked: &Call) -> Option<String> {
        self.describe(masked).or_else(|| self.why.clone())
    }

    fn describe(&self, masked: &Call) -> Option<String> {
        self.description.as_ref().map(|it| it.render(masked.arguments.json()))
    }
}

/// The items of a key that is either unset or has some.
pub(super) fn listed<T>(key: &str, given: Option<OneOrMany<T>>) -> Result<OneOrMany<T>, Error> {
    match given {
        Some(items) if items.is_empty() => {
            Err(Error::Invalid(format!("its `{key}` is an empty list, so it would never apply")))
        }
        given => Ok(given.unwrap_or_default()),
    }
}

/// Declares the table from which a rule or a limit is read: the keys that both have, and then its
/// own. Serde's `flatten` would let unknown keys pass, and lose the line of an error.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(inline)]
        struct $table {
            /// The name by which records, reviews and messages to the model refer to it.
            name: String,
            /// A tool's name, a pattern, `effect:KIND` or `effect:write`, or a list of them.
            tool: Option<crate::config::OneOrMany<super::Selector>>,
            /// A program with any subcommands and flags, such as `git push`, or a list of them.
            command: Option<crate::config::OneOrMany<crate::config::Parsed<leeway_shell::CommandPattern>>>,
            /// Matches a command or an edit that writes this path, or any in a list. Patterns are
            /// written as in `.gitignore`.
            writes: Option<crate::config::OneOrMany<crate::config::Parsed<leeway_shell::PathPattern>>>,
            /// A condition in CEL (Common Expression Language), over `args`, `tool`, `labels` and
            /// `command`. By default, every call meets it.
            when: Option<super::expression::Predicate>,
            /// What the model is told when a call is denied.
            why: Option<String>,
            /// What the person who is asked is told. It is a Mustache template, in which `{{name}}`
            /// stands for an argument.
            description: Option<crate::Template>,
            /// The role whose people may decide. By default, anybody may.
            role: Option<String>,
            /// How many different people must approve. By default, one.
            people: Option<std::num::NonZeroU32>,
            /// What the person who is asked may answer. By default, anything.
            allowed_decisions: Option<Vec<leeway_core::reviews::DecisionType>>,
            /// After how many seconds a request for approval expires, and an approval that was not
            /// used.
            expires_secs: Option<crate::config::Seconds>,
            /// What happens when a request for approval expires. By default, a new request is opened if
            /// the call is made again.
            on_expiry: Option<super::approvers::Expiry>,
            /// The role that is asked once a request has expired.
            escalate_to: Option<String>,
            /// Whether a match is only recorded, and the call runs. By default, the top-level
            /// `observe_only` decides.
            observe_only: Option<bool>,
            /// The ways in that this applies to. By default, it applies to all.
            #[serde(default)]
            via: crate::config::OneOrMany<crate::config::WayIn>,
            $($own)*
        }

        impl $table {
            fn into_clause(self, then: Then) -> Result<Clause, Error> {
                let terms = Approvers {
                    role: self.role,
                    people: self.people.map(Into::into),
                    allowed_decisions: self.allowed_decisions,
                    expires_after: self.expires_secs.map(|seconds| seconds.0),
                    on_expiry: self.on_expiry,
                    escalate_to: self.escalate_to,
                };
                let clause = Clause {
                    name: self.name,
                    tools: super::clause::listed("tool", self.tool)?,
                    commands: super::clause::listed("command", self.command)?,
                    writes: super::clause::listed("writes", self.writes)?,
                    when: self.when,
                    approvers: None,
                    why: self.why,
                    description: self.description,
                    observe_only: self.observe_only,
                    via: self.via,
                };
                clause.with_terms(then, terms)
            }
        }
    };
}

/// The methods that a rule and a limit both have.
macro_rules! methods {
    () => {
        /// The name by which records, reviews and messages to the model refer to it.
        pub fn name(&self) -> &str {
            &self.clause.name
        }

        /// Applies it to the tools that `selector` picks as well.
        pub fn or_tool(mut self, selector: &str) -> Result<Self, Error> {
            self.clause.tools.0.push(selector.to_owned().try_into()?);
            Ok(self)
        }

        /// Applies it only to calls that run a command such as `git push`, or any other that is named so.
        pub fn command(mut self, pattern: &str) -> Result<Self, Error> {
            let pattern =
                pattern.to_owned().try_into().map_err(|why: &str| Error::Invalid(why.into()))?;
            self.clause.commands.0.push(pattern);
            Ok(self)
        }

        /// Applies it only to calls that write a path such as `.env*`, or any other that is named so.
        pub fn writes(mut self, pattern: &str) -> Result<Self, Error> {
            let pattern =
                pattern.to_owned().try_into().map_err(|why: &str| Error::Invalid(why.into()))?;
            self.clause.writes.0.push(pattern);
            Ok(self)
        }

        /// Applies it only to calls that meet a condition in CEL, such as `args.amount > 5000`.
        pub fn when(mut self, condition: &str) -> Result<Self, Error> {
            self.clause.when = Some(condition.to_owned().try_into()?);
            Ok(self)
        }

        /// Tells the model this when a call is denied.
        #[must_use]
        pub fn why(mut self, text: impl Into<String>) -> Self {
            self.clause.why = Some(text.into());
            self
        }

        /// Tells the person this: text, or a Mustache template over the arguments.
        pub fn description(mut self, template: &str) -> Result<Self, Error> {
            self.clause.description = Some(template.parse()?);
            Ok(self)
        }

        /// Says whether a match is only recorded, whatever the settings say for all.
        #[must_use]
        pub fn observe_only(mut self, is_observed: bool) -> Self {
            self.clause.observe_only = Some(is_observed);
            self
        }
    };
}

pub(super) use {methods, table};
