//! One rule of `interrupt_on`.

use std::cell::LazyCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::effects::{Call, Toolset};
use leeway_core::reviews::{DecisionType, Gate};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::condition::Condition;
use crate::config::{OneOrMany, Seconds, WayIn};
use crate::schema::ArgumentShape;
use crate::{Cause, Error, Template};

type Callable<T> = Arc<dyn Fn(&Call) -> Result<T, Cause> + Send + Sync>;

/// When a call needs approval, and on what terms. It converts from `true` and `false`.
///
/// If one of its callables fails, so does the call, and the tool does not run.
#[derive(Clone, Default, JsonSchema)]
#[schemars(with = "Terms", extend("type" = ["boolean", "object"]))]
#[schemars(description = "`true`, `false`, or a table with the terms of the approval.")]
pub struct Interrupt {
    is_off: bool,
    /// Whether it outlasts a reload of the file.
    pub(super) is_from_code: bool,
    terms: Terms,
    predicate: Option<Callable<bool>>,
    describer: Option<Callable<String>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Terms {
    /// What the person may answer. By default, anything.
    allowed_decisions: Option<Vec<DecisionType>>,
    /// What the person who is asked is told. It is a Mustache template, in which `{{name}}` stands for
    /// an argument.
    description: Option<Template>,
    /// A condition such as `amount > 500`, or several of which one must hold.
    when: OneOrMany<Condition>,
    /// After how many seconds a request for approval expires, and an approval that was not used.
    expires_secs: Option<Seconds>,
    /// The ways in that this applies to. By default, it applies to all.
    via: OneOrMany<WayIn>,
}

impl Interrupt {
    /// Every call needs approval, every decision is allowed, and nothing expires.
    pub fn always() -> Self {
        Self::default()
    }

    /// Allows only these decisions.
    #[must_use]
    pub fn allowed_decisions(mut self, allowed: impl IntoIterator<Item = DecisionType>) -> Self {
        self.terms.allowed_decisions = Some(allowed.into_iter().collect());
        self
    }

    /// Tells the person this: text, or a Mustache template over the arguments.
    pub fn description(mut self, template: &str) -> Result<Self, Error> {
        self.terms.description = Some(template.parse()?);
        Ok(self)
    }

    /// Tells the person what `describe` says of the call.
    #[must_use]
    pub fn describe_with(
        mut self,
        describe: impl Fn(&Call) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.describer = Some(Arc::new(describe));
        self
    }

    /// Asks only if a condition such as `amount > 500` holds. Of several, any one is enough.
    pub fn when(mut self, condition: &str) -> Result<Self, Error> {
        self.terms.when.0.push(condition.to_owned().try_into()?);
        Ok(self)
    }

    /// Asks only if `predicate` says so, or one of the other conditions holds.
    #[must_use]
    pub fn when_with(
        mut self,
        predicate: impl Fn(&Call) -> Result<bool, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.predicate = Some(Arc::new(predicate));
        self
    }

    /// Lets a request, and an approval of it, lapse this long after the request was made.
    #[must_use]
    pub fn expires_after(mut self, duration: Duration) -> Self {
        self.terms.expires_secs = Some(Seconds(duration));
        self
    }

    /// A rule in a program's code is for that program, so its name must be one of its tools.
    pub(crate) fn or_via(mut self, way_in: WayIn) -> Self {
        self.terms.via.default_to(way_in);
        self
    }

    pub(crate) fn via(&self) -> &[WayIn] {
        &self.terms.via
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.is_off
    }

    pub(crate) fn allowed(&self) -> &[DecisionType] {
        self.terms.allowed_decisions.as_deref().unwrap_or(&DecisionType::ALL)
    }

    /// The terms on which `call` is put to a person, unless it need not be.
    ///
    /// A description is stored, so it is made from the `masked` call.
    pub(crate) fn gate(
        &self,
        call: &Call,
        masked: &Call,
        tools: &Toolset,
    ) -> Result<Option<Gate>, Cause> {
        let meant = LazyCell::new(|| tools.meaning(call));
        let is_met = self.terms.when.iter().any(|it| it.holds(&call.arguments, &meant));
        let applies = is_met
            || match &self.predicate {
                Some(predicate) => predicate(call)?,
                None => self.terms.when.is_empty(),
            };
        if !applies {
            return Ok(None);
        }
        let description = match &self.describer {
            Some(describe) => Some(describe(masked)?),
            None => self.terms.description.as_ref().map(|it| it.render(masked.arguments.json())),
        };
        let expires_after = self.terms.expires_secs.map(|seconds| seconds.0);
        Ok(Some(Gate { allowed_decisions: self.allowed().to_vec(), description, expires_after }))
    }

    /// Checks that it can be answered, and names only arguments that its tool has.
    pub(crate) fn check(&self, arguments: &ArgumentShape<'_>) -> Result<(), String> {
        if self.allowed().is_empty() {
            return Err("`allowed_decisions` is empty, so nobody could answer".into());
        }
        for condition in self.terms.when.iter() {
            arguments.at(&condition.path)?;
        }
        self.terms.description.as_ref().map_or(Ok(()), |template| template.check(arguments))
    }
}

impl From<bool> for Interrupt {
    fn from(asks: bool) -> Self {
        Self { is_off: !asks, ..Self::default() }
    }
}

// An untagged enum would hide which key of the table is wrong.
impl<'de> Deserialize<'de> for Interrupt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FlagOrTable;

        impl<'de> Visitor<'de> for FlagOrTable {
            type Value = Interrupt;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false or a table")
            }

            fn visit_bool<E>(self, asks: bool) -> Result<Interrupt, E> {
                Ok(asks.into())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Interrupt, A::Error> {
                let terms = Terms::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Interrupt { terms, ..Interrupt::default() })
            }
        }

        deserializer.deserialize_any(FlagOrTable)
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupt")
            .field("is_on", &self.is_on())
            .field("terms", &self.terms)
            .finish_non_exhaustive()
    }
}
