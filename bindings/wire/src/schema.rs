//! The wire as JSON Schema, from which the hosts' types are generated.

use std::borrow::Cow;
use std::sync::Mutex;

use leeway::drift::{Harness, Observer, Session};
use leeway::middleware::{CallLimit, Retry, Tries};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::host::Callable;
use crate::request::{Made, Peer};
use crate::{
    Fault, adapters, detector, harness, permit, root, run, setup, span, supervisor, ticket,
};

/// An object whose operations have schemas.
pub(crate) trait Described {
    const NAME: &str;

    fn describe(wire: &mut Description);
}

/// A type may read more than it writes, so requests and answers have definitions of their own.
pub(crate) struct Description {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
    objects: Map<String, Value>,
}

impl Description {
    pub(crate) fn answer<T: JsonSchema>(&mut self) -> Schema {
        self.answers.subschema_for::<T>()
    }

    /// `answers` are in the order of the variants of `Operation`.
    pub(crate) fn add_object<Operation: JsonSchema>(
        &mut self,
        name: &str,
        answers: impl IntoIterator<Item = (&'static str, Schema)>,
    ) {
        let variants = Operation::json_schema(&mut self.requests).to_value();
        let operations = answers.into_iter().enumerate().map(|(place, (name, gives))| {
            let takes = &variants["oneOf"][place]["properties"][name];
            (name.to_owned(), json!({"takes": takes, "gives": gives}))
        });
        self.objects.insert(name.into(), operations.collect());
    }
}

/// `{"objects": {name: {operation: {"takes", "gives"}}}, "requests": {…}, "answers": {…}}`
pub(crate) fn of_everything() -> Value {
    let generator = |settings: SchemaSettings, path: &'static str| {
        settings.with(|it| it.definitions_path = path.into()).into_generator()
    };
    let mut wire = Description {
        requests: generator(SchemaSettings::default().for_deserialize(), "/requests"),
        answers: generator(SchemaSettings::default().for_serialize(), "/answers"),
        objects: Map::new(),
    };
    // A host's type checker fails on an object that is used and is missing here.
    let objects = [
        root::Root::describe,
        supervisor::SupervisorObject::describe,
        run::RunObject::describe,
        permit::PermitObject::describe,
        permit::WaitObject::describe,
        ticket::Ticket::describe,
        span::SpanObject::describe,
        detector::DetectorObject::describe,
        adapters::Adapters::describe,
        Mutex::<leeway::conversation::Interrupts>::describe,
        Mutex::<Observer>::describe,
        Harness::describe,
        Session::describe,
        CallLimit::describe,
        Retry::describe,
        Tries::describe,
    ];
    for describe in objects {
        describe(&mut wire);
    }
    // What a host is given other than as an answer.
    wire.answer::<(Fault, setup::StoredCall, setup::EmulationRequest, harness::Goals)>();
    wire.answer::<leeway::judge::Message>();
    json!({
        "objects": wire.objects,
        "requests": wire.requests.definitions(),
        "answers": wire.answers.definitions(),
    })
}

/// For what is no JSON in a host. The generators look for `$keyword`.
macro_rules! marked_schema {
    ($marker:ident<T: $bound:path>, $keyword:literal, $name:expr) => {
        impl<T: $bound> JsonSchema for $marker<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{} {}", $keyword, $name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "object", $keyword: $name})
            }
        }
    };
}

marked_schema!(Peer<T: Described>, "x-handle", T::NAME);
marked_schema!(Made<T: Described>, "x-handle", T::NAME);
marked_schema!(Callable<T: JsonSchema>, "x-callable", T::schema_name());
