//! What a rule and a limit have in common: the calls that they pick, and what follows for those.

use leeway_core::effects::{Call, Declaration};
use leeway_core::rules::Then;

use super::expression::Predicate;
use super::{Approvers, Selector};
use crate::config::{OneOrMany, WayIn};
use crate::{Error, Template};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, Default)]
pub(crate) struct Clause {
    pub(crate) name: String,
    pub(crate) tools: OneOrMany<Selector>,
    pub(super) when: Option<Predicate>,
    /// With none, it denies.
    pub(super) approvers: Option<Approvers>,
    pub(super) why: Option<String>,
    pub(super) description: Option<Template>,
    pub(super) observe_only: Option<bool>,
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
        if self.tools.is_empty() {
            return Err("its `tool` is an empty list, so it would never apply".into());
        }
        Ok(self.approvers.as_ref().map_or(Ok(()), Approvers::check)?)
    }

    pub(super) fn picks(&self, tool: &Declaration) -> bool {
        self.tools.iter().any(|selector| selector.matches(tool))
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

/// Declares the table from which a rule or a limit is read: the keys that both have, and then its
/// own. Serde's `flatten` would let unknown keys pass, and lose the line of an error.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(inline)]
        struct $table {
            /// What ledgers, reviews and the model know it by.
            name: String,
            /// A tool's name, a pattern, `effect:KIND` or `effect:write`, or a list of them.
            tool: crate::config::OneOrMany<super::Selector>,
            /// A condition in CEL, over `args`, `tool` and `labels`. Unset, every call meets it.
            when: Option<super::expression::Predicate>,
            /// What the model is told when a call is denied.
            why: Option<String>,
            /// What the person is told: a Mustache template over the arguments.
            description: Option<crate::Template>,
            /// The role whose people may decide. Unset, anybody may.
            role: Option<String>,
            /// How many different people must approve. Unset, one must.
            people: Option<std::num::NonZeroU32>,
            /// What a person may answer. Unset, anything.
            allowed_decisions: Option<Vec<leeway_core::reviews::DecisionType>>,
            /// How long a request, and an approval of it, last.
            expires_secs: Option<crate::config::Seconds>,
            /// What becomes of a request that expires. Unset, it is made anew if the call is.
            on_expiry: Option<super::approvers::Expiry>,
            /// The role that is asked once a request has expired.
            escalate_to: Option<String>,
            /// Whether a match is only recorded. Unset, the `observe_only` of all the settings says.
            observe_only: Option<bool>,
            /// The ways in that this is for. Unset, it is for all.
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
                let Self { name, tool: tools, when, why, description, observe_only, via, .. } = self;
                let approvers = None;
                let clause = Clause { name, tools, when, approvers, why, description, observe_only, via };
                clause.with_terms(then, terms)
            }
        }
    };
}

/// The methods that a rule and a limit both have.
macro_rules! methods {
    () => {
        /// What ledgers, reviews and the model know it by.
        pub fn name(&self) -> &str {
            &self.clause.name
        }

        /// Applies it to the tools that `selector` picks as well.
        pub fn or_tool(mut self, selector: &str) -> Result<Self, Error> {
            self.clause.tools.0.push(selector.to_owned().try_into()?);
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
