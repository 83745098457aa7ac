//! Whoever makes a request, and what they have shown of who they are.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use leeway::ledger::Digest;
use percent_encoding::percent_decode;
use schemars::JsonSchema;
use serde::Serialize;

use crate::problem::Problem;

/// The name that a page shows, percent-encoded. Another tab may have signed in as somebody else.
const SHOWN_NAME: &str = "leeway-as";

/// Who has signed in.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Holder {
    pub name: String,
    pub read_only: bool,
}

#[derive(Clone)]
pub(crate) struct Visitor {
    pub holder: Option<Holder>,
    pub(super) proof: Proof,
    pub may_look: bool,
}

/// What came with this very request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    /// A cookie at most, which may look and never decide.
    None,
    /// The token with this pass.
    Token(Digest),
    /// The word of the proxy that signs people in.
    Proxy,
}

/// A visitor whose token came with this very request.
pub(crate) struct Bearer {
    pub holder: Holder,
    pub(super) pass: Digest,
}

/// The name of a visitor who may decide.
pub(crate) struct Decider(pub String);

impl Visitor {
    pub fn is_signed_in_by_proxy(&self) -> bool {
        self.proof == Proof::Proxy
    }
}

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match proven(parts)? {
            (holder, Proof::Token(pass)) => Ok(Self { holder, pass }),
            _ => Err(Problem::invalid("the proxy has signed you in, so you need no token")),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Decider {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (Holder { name, read_only }, _) = proven(parts)?;
        let shown = parts.headers.get(SHOWN_NAME).map(|it| percent_decode(it.as_bytes()));
        if shown.is_some_and(|shown| shown.decode_utf8_lossy() != name) {
            let why = format!("this page shows another name than {name}; sign in again");
            return Err(Problem::new(StatusCode::CONFLICT, "other_person", why));
        }
        if read_only {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "read_only",
                format!("{name} is read-only"),
            ));
        }
        Ok(Self(name))
    }
}

fn proven(parts: &Parts) -> Result<(Holder, Proof), Problem> {
    let visitor = parts.extensions.get::<Visitor>().filter(|it| it.proof != Proof::None);
    let proven = visitor.and_then(|it| Some((it.holder.clone()?, it.proof)));
    proven
        .ok_or_else(|| Problem::unauthorized("this takes a token: sign in, or send it as a bearer"))
}
