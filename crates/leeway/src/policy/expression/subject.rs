//! One call, as the values that every expression about it reads.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cel::common::types::{CelBool, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use leeway_core::effects::{Call, Toolset};
use leeway_core::ledger::Labels;
use leeway_shell::Command;
use serde_json::value::RawValue;

use super::number;

/// What a condition may read of `command`, in the order of [`Subject::about`].
pub(super) const COMMAND_FIELDS: [&str; 11] = [
    "program", "args", "flags", "options", "text", "input", "folder", "writes", "outside",
    "dry_run", "unseen",
];

#[derive(Clone)]
pub(in crate::policy) struct Subject {
    pub(super) tool: Arc<dyn Val>,
    pub(super) labels: Arc<dyn Val>,
    pub(super) command: Option<Arc<dyn Val>>,
    pub(super) spelled: Arc<dyn Val>,
    /// None if the tool takes the arguments just as they are spelled.
    pub(super) meant: Option<Arc<Meant>>,
    pub(super) is_ambiguous: bool,
}

/// The arguments as the tool takes them: with its defaults, and a decimal in quotes as a number.
pub(super) struct Meant {
    pub(super) values: Box<dyn Val>,
    changed: Vec<String>,
}

impl Subject {
    pub(in crate::policy) fn new(call: &Call, tools: &Toolset, labels: &Labels) -> Self {
        let spelled = read(call.arguments.json().text(), None);
        let meaning = Some(tools.meaning(call)).filter(|it| *it != call.arguments);
        let meant = meaning.map(|it| Meant::new(it.json().text(), &*spelled).into());
        let labels = labels.iter().map(|(name, value)| (name.clone(), string(value.clone())));
        Self {
            tool: string(call.tool.clone()).into(),
            labels: map(labels).into(),
            command: None,
            spelled: spelled.into(),
            meant,
            is_ambiguous: call.arguments.is_ambiguous(),
        }
    }

    /// The same call, with one of its commands as `command`.
    pub(in crate::policy) fn about(&self, command: &Command) -> Self {
        let list = |items: &mut dyn Iterator<Item = &String>| -> Box<dyn Val> {
            Box::new(CelList::from(Vec::from_iter(items.cloned().map(string))))
        };
        let values: [Box<dyn Val>; COMMAND_FIELDS.len()] = [
            string(command.program.clone()),
            list(&mut command.operands.iter().map(|it| &it.text)),
            list(&mut command.flags.iter()),
            map(command.options.iter().map(|(flag, it)| (flag.clone(), string(it.text.clone())))),
            string(command.text.clone()),
            string(command.input.clone().unwrap_or_default().text),
            string(command.folder.clone().unwrap_or_default()),
            list(&mut command.writes.iter().map(|it| &it.path)),
            Box::new(CelBool::from(command.writes.iter().any(|it| it.is_outside))),
            Box::new(CelBool::from(command.is_a_dry_run())),
            string(command.unseen.map_or("", |it| it.name()).into()),
        ];
        let fields = COMMAND_FIELDS.into_iter().map(String::from).zip(values);
        Self { command: Some(map(fields).into()), ..self.clone() }
    }
}

impl Meant {
    fn new(json: &str, spelled: &dyn Val) -> Self {
        let values = read(json, Some(spelled));
        let members = values.downcast_ref::<CelMap>().into_iter().flat_map(|it| it.iter());
        let changed = members.filter_map(|(name, value)| {
            let name = name.inner().downcast_ref::<CelString>()?.inner();
            let is_same = member(spelled, name).is_some_and(|spelled| value.equals(spelled));
            (!is_same).then(|| name.to_owned())
        });
        Self { changed: changed.collect(), values }
    }

    /// Whether the tool takes this argument otherwise than it is spelled.
    pub(super) fn changes(&self, name: &str) -> bool {
        self.changed.iter().any(|changed| changed == name)
    }
}

/// The value of `json`, which is part of some [`Arguments`](crate::Arguments), and so is valid.
///
/// A number stays as it is `spelled`: a bound is in the caller's unit, which a converter may change.
fn read(json: &str, spelled: Option<&dyn Val>) -> Box<dyn Val> {
    match json.as_bytes().first() {
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_str(json).unwrap_or_default();
            map(members.into_iter().map(|(name, value)| {
                let value = read(value.get(), spelled.and_then(|it| member(it, &name)));
                (name, value)
            }))
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            let spelled = spelled.and_then(|it| it.downcast_ref::<CelList>());
            let items = items.iter().enumerate().map(|(place, item)| {
                read(item.get(), spelled.and_then(|it| it.get(place)).map(AsRef::as_ref))
            });
            Box::new(CelList::from(Vec::from_iter(items)))
        }
        Some(b'"') => string(serde_json::from_str(json).unwrap_or_default()),
        Some(b't' | b'f') => Box::new(CelBool::from(json == "true")),
        Some(b'n') => Box::new(CelNull),
        _ => {
            let spelled = spelled.and_then(|it| number::from_value(it).ok().flatten());
            number::to_value(spelled.or_else(|| number::parse(json)))
        }
    }
}

fn member<'a>(object: &'a dyn Val, name: &str) -> Option<&'a dyn Val> {
    let members = object.downcast_ref::<CelMap>()?;
    members.get(&CelMapKey::from(name.to_owned())).map(AsRef::as_ref)
}

fn string(text: String) -> Box<dyn Val> {
    Box::new(CelString::from(text))
}

fn map(members: impl Iterator<Item = (String, Box<dyn Val>)>) -> Box<dyn Val> {
    let members = members.map(|(name, value)| (CelMapKey::from(name), value));
    Box::new(CelMap::from(HashMap::from_iter(members)))
}
