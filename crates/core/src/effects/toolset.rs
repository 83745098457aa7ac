//! The tools that a run may call, and how each reads its arguments.

use std::collections::BTreeMap;

use once_cell::race::OnceBox;
use serde_json::Value;

use super::reading::{Reading, Received};
use super::{Call, Declaration, DeclarationError, Intent};
use crate::json::{Age, Arguments, respelled};
use crate::reviews::{Action, Approval};
use crate::shared::Normalize;

/// A name matches no tool.
#[derive(Debug, thiserror::Error)]
#[error("there is no tool `{name}`{}", .nearest.as_ref().map(|tool| format!("; did you mean `{tool}`?")).unwrap_or_default())]
pub struct UnknownTool {
    /// The name.
    pub name: String,
    /// The tool whose name is most like it.
    pub nearest: Option<String>,
}

impl UnknownTool {
    /// `name`, with the nearest of those that are `known`.
    pub fn among<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> Self {
        // A model can send a name of any length, and the distance costs the product of the two.
        let name: String = name.chars().take(128).collect();
        let nearest = known.min_by_key(|known| strsim::osa_distance(known, &name)).cloned();
        Self { name, nearest }
    }
}

/// How two calls compare.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// They give the tool the same values.
    pub is_exact: bool,
    /// They do, apart from what is volatile.
    pub has_terms: bool,
}

/// The tools that a run may call.
#[derive(Clone, Debug, Default)]
pub struct Toolset(BTreeMap<String, Member>);

#[derive(Clone, Debug)]
struct Member {
    declaration: Declaration,
    /// Parsed when it is first needed, since each new tool makes a new set.
    schema: OnceBox<Option<Value>>,
}

impl Toolset {
    /// Checks each declaration, and that no two share a name.
    pub fn new(tools: impl IntoIterator<Item = Declaration>) -> Result<Self, DeclarationError> {
        let mut by_name = BTreeMap::new();
        for tool in tools {
            let taken = by_name.contains_key(&tool.name).then_some("it is declared twice");
            if let Some(why) = tool.contradiction().or(taken) {
                return Err(DeclarationError { tool: tool.name, why: why.to_owned() });
            }
            by_name.insert(tool.name.clone(), Member { declaration: tool, schema: OnceBox::new() });
        }
        let tools = Self(by_name);
        for tool in tools.iter().filter(|tool| tool.operation.is_some()) {
            let is_at_odds =
                |it: &&Declaration| it.operation() == tool.operation() && !it.agrees_with(tool);
            if let Some(other) = tools.iter().find(is_at_odds) {
                let why = format!(
                    "it shares its operation with `{}`, and so needs the same `key`, `scope` and `normalize`",
                    other.name
                );
                return Err(DeclarationError { tool: tool.name.clone(), why });
            }
        }
        Ok(tools)
    }

    /// The tool called `name`.
    pub fn get(&self, name: &str) -> Option<&Declaration> {
        self.0.get(name).map(|member| &member.declaration)
    }

    /// The tool called `name`, or an error that suggests the nearest.
    pub fn require(&self, name: &str) -> Result<&Declaration, UnknownTool> {
        self.get(name).ok_or_else(|| UnknownTool::among(name, self.0.keys()))
    }

    /// The tool called `name`, or else one that has taken that name for its operation.
    pub(super) fn heir_of(&self, name: &str) -> Option<&Declaration> {
        self.get(name).or_else(|| self.iter().find(|tool| tool.operation() == name))
    }

    /// Every tool, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration> {
        self.0.values().map(|member| &member.declaration)
    }

    /// The values that `call` gives its tool, each in one spelling.
    pub fn meaning(&self, call: &Call) -> Arguments {
        self.read_call(call).meant
    }

    /// How `call` compares with one that a person was asked about.
    pub fn fit(&self, call: &Call, asked: &Approval) -> Fit {
        let tool = self.get(&call.tool);
        let call = self.read_call(call);
        let asked = self.read_approval(asked);
        Fit {
            is_exact: call.is(&asked),
            has_terms: tool.is_some_and(|it| call.has_terms_of(&asked, it)),
        }
    }

    pub(super) fn read_call(&self, call: &Call) -> Reading {
        self.read(&call.tool, &call.arguments, call.received.as_ref(), Age::Fresh)
    }

    pub(super) fn read_intent(&self, intent: &Intent) -> Reading {
        let tool = self.heir_of(&intent.tool).map_or(&intent.tool, |tool| &tool.name);
        self.read(tool, &intent.arguments, intent.received.as_ref(), Age::Recorded)
    }

    /// Whether `call` asks for the same as an effect of its operation did, in any run.
    pub fn has_terms_of(&self, call: &Call, intent: &Intent) -> bool {
        let recorded =
            self.read(&call.tool, &intent.arguments, intent.received.as_ref(), Age::Recorded);
        self.get(&call.tool).is_some_and(|tool| self.read_call(call).has_terms_of(&recorded, tool))
    }

    pub(super) fn read_approval(&self, approval: &Approval) -> Reading {
        let Action { name, args } = &approval.action;
        self.read(name, args, approval.received.as_ref(), Age::Fresh)
    }

    pub(super) fn read(
        &self,
        tool: &str,
        arguments: &Arguments,
        received: Option<&Received>,
        age: Age,
    ) -> Reading {
        let key = self.get(tool).map_or(&[][..], |tool| &tool.key);
        // A converter may rename arguments, and must not leave every call with the same empty key.
        let received = received.filter(|it| key.iter().all(|name| it.values.has(name)));
        let values = received.map_or(arguments, |it| &it.values);
        // Nor are the names that it gives ones which the tool has ceased to take.
        let is_renamed = received.is_some_and(|it| !it.values.has_the_names_of(arguments));
        let age = if is_renamed { Age::Fresh } else { age };
        let meant =
            self.schema(tool).map_or_else(|| values.clone(), |it| respelled(values, it, age));
        let ignored = self.get(tool).map(|tool| &tool.normalize).filter(|it| !it.is_empty());
        let meant = ignored.and_then(|it| Normalize::key(it, key, &meant)).unwrap_or(meant);
        Reading {
            spelled: arguments.clone(),
            meant,
            is_masked: received.is_some_and(|it| it.masked),
        }
    }

    pub(super) fn schema(&self, tool: &str) -> Option<&Value> {
        let Member { declaration, schema } = self.0.get(tool)?;
        let text = || declaration.types.as_ref().or(declaration.schema.as_ref());
        schema.get_or_init(|| Box::new(text().and_then(|it| it.parse().ok()))).as_ref()
    }
}
