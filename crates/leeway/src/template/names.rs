//! The names that a template reads, found by walking it with every section open.

use std::cell::RefCell;

use ramhorns::encoding::Encoder;
use ramhorns::traits::ContentSequence;
use ramhorns::{Content, Section};
use serde_json::{Value, json};

use crate::schema::ArgumentShape;

/// A name has at most this many parts in a schema. Deeper ones cannot be in any arguments.
const MAX_PARTS: usize = leeway_core::json::MAX_DEPTH;

#[derive(Default)]
pub(super) struct Mentions {
    sections: RefCell<Vec<String>>,
    mentions: RefCell<Vec<Mention>>,
}

struct Mention {
    /// The sections that it lies in, outermost first.
    within: Vec<String>,
    name: String,
    is_section: bool,
}

impl Mentions {
    pub(super) fn of(template: &ramhorns::Template<'_>) -> Self {
        let names = Self::default();
        template.render(&names);
        names
    }

    /// A name with parts below it is an object, whatever else it is used as and in whichever order.
    pub(super) fn schema(&self) -> Value {
        let mut root = json!({"type": "object", "properties": {}});
        for Mention { within, name, is_section } in self.mentions.borrow().iter() {
            // Inside `{{#x}}`, `{{x}}` and `{{x.y}}` mean that very value.
            let head = name.split('.').next();
            let within = within.iter().take_while(|section| section.split('.').next() != head);
            let parts =
                within.chain([name]).flat_map(|path| path.split('.')).filter(|it| !it.is_empty());
            let leaf = parts.take(MAX_PARTS).fold(&mut root, |parent, part| {
                parent["type"] = "object".into();
                let child = &mut parent["properties"][part];
                if child.is_null() {
                    *child = json!({});
                }
                child
            });
            if !is_section && name != "." && leaf.get("type").is_none() {
                leaf["type"] = "string".into();
            }
        }
        root
    }

    pub(super) fn check(&self, arguments: &ArgumentShape<'_>) -> Result<(), String> {
        for Mention { within, name, .. } in self.mentions.borrow().iter() {
            let mut scopes = vec![arguments.clone()];
            for section in within {
                scopes.push(resolve(&scopes, section)?.entered());
            }
            resolve(&scopes, name)?;
        }
        Ok(())
    }

    fn note(&self, name: &str, is_section: bool) {
        let within = self.sections.borrow().clone();
        self.mentions.borrow_mut().push(Mention { within, name: name.to_owned(), is_section });
    }
}

/// Looks from the innermost scope outwards, as Mustache does.
fn resolve<'a>(scopes: &[ArgumentShape<'a>], name: &str) -> Result<ArgumentShape<'a>, String> {
    let look =
        |scope: &ArgumentShape<'a>| if name == "." { Ok(scope.clone()) } else { scope.at(name) };
    scopes
        .iter()
        .rev()
        .map(look)
        .reduce(|inner, outer| inner.or(outer))
        .expect("there is a root scope")
}

impl Content for Mentions {
    fn render_field_escaped<E: Encoder>(
        &self,
        _: u64,
        name: &str,
        _: &mut E,
    ) -> Result<bool, E::Error> {
        self.note(name, false);
        Ok(true)
    }

    fn render_field_unescaped<E: Encoder>(
        &self,
        hash: u64,
        name: &str,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        self.render_field_escaped(hash, name, out)
    }

    fn render_field_section<C: ContentSequence, E: Encoder>(
        &self,
        _: u64,
        name: &str,
        section: Section<C>,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        self.note(name, true);
        self.sections.borrow_mut().push(name.to_owned());
        section.render(out)?;
        self.sections.borrow_mut().pop();
        Ok(true)
    }

    fn render_field_inverse<C: ContentSequence, E: Encoder>(
        &self,
        _: u64,
        name: &str,
        section: Section<C>,
        out: &mut E,
    ) -> Result<bool, E::Error> {
        self.note(name, true);
        section.render(out).map(|()| true)
    }
}
