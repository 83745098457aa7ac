//! Requests and answers, and how an object declares the operations that it takes.

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Fault, Host};

/// Something that takes requests. Any request may block, and may call the [`Host`].
pub trait Object: Any + Send + Sync {
    /// Carries out `request`.
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault>;
}

/// What an object is asked.
pub struct Request<'a> {
    pub(crate) json: &'a [u8],
    pub(crate) host: Option<Host>,
    peers: &'a [Arc<dyn Object>],
    made: Cell<Option<Arc<dyn Object>>>,
}

/// What an object answers.
pub struct Answer {
    /// A JSON value.
    pub json: String,
    /// The object that the request made, if any.
    pub object: Option<Arc<dyn Object>>,
}

/// A parameter that is another object: its place among the request's peers.
#[derive(Deserialize)]
#[serde(bound = "")]
pub(crate) struct Peer<T> {
    peer: usize,
    #[serde(skip)]
    kind: PhantomData<T>,
}

/// Where a host puts the object that was made. It is the whole answer, or its field `handle`.
#[derive(Serialize)]
#[serde(bound = "")]
pub(crate) struct Made<T>(PhantomData<T>);

impl<'a> Request<'a> {
    /// `json` is the operation with its parameters, which may refer to `peers` and to the callables
    /// that `host` stands for.
    pub fn new(json: &'a [u8], peers: &'a [Arc<dyn Object>], host: Option<Host>) -> Self {
        Self { json, host, peers, made: Cell::default() }
    }

    pub(crate) fn peer<T: Object>(&self, parameter: Peer<T>) -> Result<&'a T, Fault> {
        let peer = self.peers.get(parameter.peer).and_then(|it| (&**it as &dyn Any).downcast_ref());
        peer.ok_or_else(|| Fault::invalid("the request lacks an object that it refers to"))
    }

    pub(crate) fn make<T: Object>(&self, object: impl Into<Arc<T>>) -> Made<T> {
        self.made.set(Some(object.into()));
        Made(PhantomData)
    }

    pub(crate) fn answer(&self, value: impl Serialize) -> Result<Answer, Fault> {
        let json = serde_json::to_string(&value).map_err(Fault::invalid)?;
        Ok(Answer { json, object: self.made.take() })
    }
}

/// Implements [`Object`] and its description from one list, so that they cannot differ.
///
/// A body may use `?`, and the two names in the heading: the object and the [`Request`].
macro_rules! operations {
    (impl $object:ty as $name:ident($self:ident, $request:ident) {$(
        $(#[doc = $doc:literal])*
        fn $operation:ident($($parameter:ident: $kind:ty),* $(,)?) -> $answer:ty $body:block
    )*}) => {
        const _: () = {
            #[derive(serde::Deserialize, schemars::JsonSchema)]
            #[serde(deny_unknown_fields)]
            #[expect(non_camel_case_types, reason = "a variant has the name of its operation")]
            enum Operation {
                $($(#[doc = $doc])* $operation { $($parameter: $kind),* }),*
            }

            impl $crate::Object for $object {
                fn ask(&$self, $request: $crate::Request<'_>) -> Result<$crate::Answer, $crate::Fault> {
                    match leeway::config::read_json($request.json)? {$(
                        Operation::$operation { $($parameter),* } => {
                            let answer: $answer = $body;
                            $request.answer(answer)
                        }
                    )*}
                }
            }

            impl $crate::schema::Described for $object {
                const NAME: &str = concat!(stringify!($name), "Handle");

                fn describe(wire: &mut $crate::schema::Description) {
                    let answers = [$((stringify!($operation), wire.answer::<$answer>())),*];
                    wire.add_object::<Operation>(Self::NAME, answers);
                }
            }
        };
    };
}

pub(crate) use operations;
