//! Walks a call's JSON arguments value by value, and builds no tree, so memory does not grow.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::loops::text::{hash, mix};

/// A string, a number or a boolean.
#[derive(Clone, Copy)]
pub struct Leaf<'a> {
    /// A hash of the keys and indexes that lead to it.
    pub path: u64,
    /// The argument that it is, or is in. That is empty if the arguments are no object.
    pub argument: &'a str,
    pub text: &'a str,
}

/// Shows each leaf of `json` to `read`. Text that is not JSON is an error, perhaps after some leaves.
pub fn walk(json: &str, read: &mut dyn FnMut(Leaf<'_>)) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    LeafWalker { path: 0, argument: None, read }.deserialize(&mut parser)?;
    parser.end()
}

struct LeafWalker<'a> {
    path: u64,
    argument: Option<&'a str>,
    read: &'a mut dyn FnMut(Leaf<'_>),
}

impl<'de> DeserializeSeed<'de> for LeafWalker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for LeafWalker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        (self.read)(Leaf { path: self.path, argument: self.argument.unwrap_or_default(), text });
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(if value { "true" } else { "false" })
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: serde::de::Error>(self, value: f64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for index in 1.. {
            let item = LeafWalker {
                path: mix(self.path, index),
                argument: self.argument,
                read: self.read,
            };
            if items.next_element_seed(item)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            let path = mix(self.path, hash(&key));
            let argument = self.argument.or(Some(&key));
            members.next_value_seed(LeafWalker { path, argument, read: self.read })?;
        }
        Ok(())
    }
}
