//! Answers a template's questions from exact JSON, so that no digit of an amount is lost.

use std::cell::{Cell, RefCell};

use leeway_core::json::Json;
use ramhorns::encoding::Encoder;
use ramhorns::traits::ContentSequence;
use ramhorns::{Content, Section};

/// How many bytes of values one rendering may look through. Nested sections over a model's lists
/// multiply, so past this every name is missing.
const BUDGET: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escape {
    Nothing,
    /// A string is written as the inside of a JSON string.
    JsonString,
}

pub(super) struct Filler {
    /// Innermost last.
    scopes: RefCell<Vec<Json>>,
    escape: Escape,
    budget: Cell<usize>,
}

impl Filler {
    pub(super) fn new(values: &Json, escape: Escape) -> Self {
        Self { scopes: vec![values.clone()].into(), escape, budget: BUDGET.into() }
    }

    fn find(&self, name: &str) -> Option<Json> {
        let scopes = self.scopes.borrow();
        let mut scopes = scopes.iter().rev().filter(|scope| self.spend(scope));
        if name == "." {
            return scopes.next().cloned();
        }
        let mut path = name.split('.');
        let first = path.next()?;
        path.try_fold(scopes.find_map(|scope| scope.member(first))?, |value, name| {
            value.member(name)
        })
    }

    fn spend(&self, value: &Json) -> bool {
        self.budget.set(self.budget.get().saturating_sub(64 + value.text().len()));
        self.budget.get() > 0
    }

    /// The values that a section is shown for.
    fn items(&self, name: &str) -> Vec<Json> {
        match self.find(name) {
            Some(list) if list.text().starts_with('[') => list.parse().unwrap_or_default(),
            Some(value) if !matches!(value.text(), "null" | "false" | "\"\"") => vec![value],
            _ => Vec::new(),
        }
    }
}

impl Content for Filler {
    fn render_field_escaped<E: Encoder>(
        &self,
        _: u64,
        name: &str,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        match (self.find(name), self.escape) {
            (Some(value), Escape::JsonString) => {
                let inside = value.text().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                out.write_unescaped(inside.unwrap_or(value.text()))?;
            }
            (Some(value), Escape::Nothing) if value.text() != "null" => {
                out.write_unescaped(&value.as_prose())?;
            }
            _ => {}
        }
        Ok(true)
    }

    fn render_field_unescaped<E: Encoder>(
        &self,
        hash: u64,
        name: &str,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        if self.escape == Escape::Nothing {
            return self.render_field_escaped(hash, name, out);
        }
        out.write_unescaped(self.find(name).as_ref().map_or("null", Json::text)).map(|()| true)
    }

    fn render_field_section<C: ContentSequence, E: Encoder>(
        &self,
        _: u64,
        name: &str,
        section: Section<C>,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        for item in self.items(name).into_iter().take_while(|item| self.spend(item)) {
            self.scopes.borrow_mut().push(item);
            section.render(out)?;
            self.scopes.borrow_mut().pop();
        }
        Ok(true)
    }

    fn render_field_inverse<C: ContentSequence, E: Encoder>(
        &self,
        _: u64,
        name: &str,
        section: Section<C>,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        if self.items(name).is_empty() {
            section.render(out)?;
        }
        Ok(true)
    }
}
