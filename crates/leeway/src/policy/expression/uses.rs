//! What an expression is for: a `when`, a `sum` or a `per`.
//!
//! Each reads the arguments both as they are spelled and as the tool takes them. It fails only if
//! neither reading gives a value.

use cel::Value;
use leeway_core::shared::{Amount, Normalize};
use schemars::JsonSchema;
use serde::Deserialize;

use super::functions::{DIGITS, TEXTS};
use super::{Expression, Fault, Subject, number};
use crate::Error;

/// A condition.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(in crate::policy) struct Predicate(pub(in crate::policy) Expression);

/// How much a call spends.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(in crate::policy) struct Quantity(pub(in crate::policy) Expression);

/// Whose total a call adds to.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(in crate::policy) struct Grouping(pub(in crate::policy) Expression);

impl Predicate {
    /// Whether it holds by either reading.
    pub(in crate::policy) fn holds(&self, subject: &Subject) -> Result<bool, Fault> {
        greater(&self.0, subject, |value| match value {
            Value::Bool(holds) => Ok(holds),
            _ => Err(Fault("it is neither true nor false".into())),
        })
    }
}

impl Quantity {
    /// The greater amount of the two readings.
    pub(in crate::policy) fn amount(&self, subject: &Subject) -> Result<Amount, Fault> {
        greater(&self.0, subject, |value| {
            text(&value).parse().map_err(|problem| Fault(format!("the amount {problem}")))
        })
    }
}

impl Grouping {
    /// One text for all spellings of the value. `ignored` are more differences that do not count.
    pub(in crate::policy) fn group(
        &self,
        subject: &Subject,
        ignored: &[Normalize],
    ) -> Result<String, Fault> {
        let meant = self.0.as_meant(subject).and_then(Result::ok);
        let value = meant.map_or_else(|| self.0.as_spelled(subject), Ok)?;
        let parts = match &value {
            Value::List(parts) => parts.iter().map(|it| one_spelling(text(it), ignored)).collect(),
            _ => Vec::new(),
        };
        match &parts[..] {
            _ if parts.is_empty() || parts.iter().any(String::is_empty) => {
                Err(Fault("it is empty".into()))
            }
            [only] => Ok(only.clone()),
            _ => Ok(serde_json::Value::from(parts).to_string()),
        }
    }
}

fn greater<T: Ord>(
    expression: &Expression,
    subject: &Subject,
    read: impl Fn(Value) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let spelled = expression.as_spelled(subject).and_then(&read);
    match (spelled, expression.as_meant(subject).map(|it| it.and_then(&read))) {
        (Ok(spelled), Some(Ok(meant))) => Ok(spelled.max(meant)),
        (Err(_), Some(meant)) => meant,
        (spelled, _) => spelled,
    }
}

fn text(value: &Value) -> &str {
    if let Value::String(text) = value { text } else { "" }
}

/// Two values that share a total by mistake only meet the limit sooner, so this errs that way.
fn one_spelling(text: &str, ignored: &[Normalize]) -> String {
    let as_number = |text: String| number::parse(&text).and_then(number::spell).unwrap_or(text);
    let plain = as_number(Normalize::text(&[Normalize::Case], text).trim().to_owned());
    as_number(Normalize::text(ignored, &plain))
}

impl TryFrom<String> for Predicate {
    type Error = Error;

    fn try_from(source: String) -> Result<Self, Error> {
        let expression = Expression::compile(source, None).map_err(Error::Invalid)?;
        if expression.is_never_boolean() {
            return Err(Error::Invalid("a condition must be true or false".into()));
        }
        Ok(Self(expression))
    }
}

impl TryFrom<String> for Quantity {
    type Error = Error;

    fn try_from(source: String) -> Result<Self, Error> {
        Expression::compile(source, Some(DIGITS)).map(Self).map_err(Error::Invalid)
    }
}

impl TryFrom<String> for Grouping {
    type Error = Error;

    fn try_from(source: String) -> Result<Self, Error> {
        Expression::compile(source, Some(TEXTS)).map(Self).map_err(Error::Invalid)
    }
}
