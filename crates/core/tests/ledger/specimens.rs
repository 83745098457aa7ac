//! Makes every shape of event that the types allow, by asking them what they can read.
//!
//! So a variant or a field that is added anywhere under [`Event`] turns up here by itself.

use std::collections::BTreeSet;

use leeway_core::ledger::Event;
use leeway_core::loops::Kind;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::Error;

/// An event, and the variants and fields that it is made of.
pub struct Specimen {
    pub event: Event,
    pub names: BTreeSet<String>,
}

/// One for each combination of variants, with every optional field set but those in `left_out`.
pub fn all(left_out: &BTreeSet<&'static str>) -> Vec<Specimen> {
    let (mut specimens, mut choices) = (Vec::new(), Vec::new());
    loop {
        let mut maker = Maker { choices, left_out: left_out.clone(), ..Maker::default() };
        let event = Event::deserialize(&mut maker).expect("the maker can make every stored type");
        specimens.push(Specimen { event, names: maker.names });
        choices = maker.choices;
        while choices.pop_if(|(chosen, count)| *chosen + 1 == *count).is_some() {}
        match choices.last_mut() {
            Some((chosen, _)) => *chosen += 1,
            None => return specimens,
        }
    }
}

#[derive(Default)]
struct Maker {
    /// For each enum on the way, which variant to take, and how many it has.
    choices: Vec<(usize, usize)>,
    enums_met: usize,
    names: BTreeSet<String>,
    left_out: BTreeSet<&'static str>,
    /// The name of the variant or the field that is being made.
    place: String,
}

impl Maker {
    fn enter(&mut self, name: String) {
        self.names.insert(name.clone());
        self.place = name;
    }

    /// Whether the field that is being made is to stay empty, and so is not stored.
    fn leaves_out(&mut self) -> bool {
        self.left_out.contains(self.place.as_str()) && self.names.remove(&self.place)
    }
}

impl<'de> Deserializer<'de> for &mut Maker {
    type Error = Error;

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple
        tuple_struct identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(1)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(!self.leaves_out())
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.place.as_str() {
            // An alarm reads its kind as text, in order to keep an unknown one.
            "Alarm.kind" => visitor.visit_string(Kind::deserialize(self)?.to_string()),
            "Worker.token" => visitor.visit_string("ab".repeat(16)),
            place if place.ends_with(".amount") || place == "LimitTerms.max" => {
                visitor.visit_str("1.5")
            }
            _ => visitor.visit_string("ab".repeat(8)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.leaves_out() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_empty = self.leaves_out();
        visitor.visit_seq(OneItem((!is_empty).then_some(self)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        serde_json::json!({"name": "value"}).deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name.ends_with("RawValue") {
            return serde_json::json!({}).deserialize_newtype_struct(name, visitor);
        }
        match name {
            "HoldId" => visitor.visit_newtype_struct("ab".repeat(12).into_deserializer()),
            "Digest" => visitor.visit_newtype_struct("ab".repeat(32).into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(Fields { maker: self, owner: name.into(), fields: fields.iter() })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.enums_met == self.choices.len() {
            self.choices.push((0, variants.len()));
        }
        let variant = variants[self.choices[self.enums_met].0];
        self.enums_met += 1;
        self.enter(format!("{name}::{variant}"));
        visitor.visit_enum(Variant(self, variant))
    }
}

struct OneItem<'a>(Option<&'a mut Maker>);

impl<'de> de::SeqAccess<'de> for OneItem<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        self.0.take().map(|maker| seed.deserialize(maker)).transpose()
    }
}

struct Fields<'a> {
    maker: &'a mut Maker,
    owner: String,
    fields: std::slice::Iter<'static, &'static str>,
}

impl<'de> de::SeqAccess<'de> for Fields<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let mut names = self.fields.by_ref().map(|field| format!("{}.{field}", self.owner));
        // Serde lists an alias as if it were a field.
        let Some(name) = names.find(|name| name != "Action.arguments") else { return Ok(None) };
        self.maker.enter(name);
        seed.deserialize(&mut *self.maker).map(Some)
    }
}

struct Variant<'a>(&'a mut Maker, &'static str);

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Error> {
        seed.deserialize(self.1.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("a stored variant must name its fields"))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let owner = self.0.place.clone();
        visitor.visit_seq(Fields { maker: self.0, owner, fields: fields.iter() })
    }
}
