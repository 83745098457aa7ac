//! A tool: what it declares, and the code that runs it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::effects::{Declaration, EffectKind, Inference};
use leeway_core::json::Json;
use leeway_core::ledger::Outcome;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Cause, Context, Normalize, Scope};

/// How the code ended, and the error that it returned.
pub(crate) type Ending = (Outcome, Option<Cause>);
pub(crate) type Code = Arc<dyn Fn(&Context) -> Ending + Send + Sync>;

/// Something that an agent can call.
///
/// Give it code with [`run`](Self::run) to use it through [`Run::call`](crate::Run::call). A tool
/// with none is run by whoever calls [`Run::begin`](crate::Run::begin).
#[derive(Clone)]
pub struct Tool {
    pub(crate) declaration: Declaration,
    pub(crate) timeout: Option<Duration>,
    pub(crate) run: Option<Code>,
    pub(crate) compensate: Option<Code>,
    pub(crate) reconcile: Option<Code>,
}

/// Why a tool gave no result. Any error converts to one that leaves the outcome unknown.
#[derive(Debug)]
pub struct ToolError {
    cause: Cause,
    may_have_applied: bool,
}

impl ToolError {
    /// The tool is sure that it changed nothing, so the call may simply be made again.
    pub fn not_applied(cause: impl Into<Cause>) -> Self {
        Self { cause: cause.into(), may_have_applied: false }
    }
}

impl<E: Into<Cause>> From<E> for ToolError {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), may_have_applied: true }
    }
}

impl Tool {
    /// A tool that has declared nothing yet.
    pub fn new(name: impl Into<String>) -> Self {
        let declaration = Declaration::new(name);
        Self { declaration, timeout: None, run: None, compensate: None, reconcile: None }
    }

    /// Declares what it does to the world.
    #[must_use]
    pub fn effect(mut self, kind: EffectKind) -> Self {
        self.declaration.effect = Some(kind);
        self
    }

    /// Says what it seems to do. A declared [`effect`](Self::effect) wins.
    #[must_use]
    pub fn inferred(mut self, inference: Inference) -> Self {
        self.declaration.inferred = Some(inference);
        self
    }

    /// Names the arguments that name the operation, such as an invoice's number.
    #[must_use]
    pub fn key(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration.key = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the arguments that may differ between two calls for the same operation.
    #[must_use]
    pub fn volatile(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration.volatile = names.into_iter().map(Into::into).collect();
        self
    }

    /// Says among which runs an operation happens once: `"run"`, `"store"`, or a label's name.
    #[must_use]
    pub fn scope(mut self, scope: impl Into<Scope>) -> Self {
        self.declaration.scope = Some(scope.into());
        self
    }

    /// Names its operation. Tools that share the name and the key are ways to do one thing.
    #[must_use]
    pub fn operation(mut self, name: impl Into<String>) -> Self {
        self.declaration.operation = Some(name.into());
        self
    }

    /// Names the differences that do not count in its key.
    #[must_use]
    pub fn normalize(mut self, ignored: impl IntoIterator<Item = Normalize>) -> Self {
        self.declaration.normalize = ignored.into_iter().collect();
        self
    }

    /// Frees a key that holds across runs this long after its call was made. Unset, it never is.
    #[must_use]
    pub fn keep_key(mut self, duration: Duration) -> Self {
        self.declaration.keep_key = Some(duration);
        self
    }

    /// Names the arguments that are never stored. They still count in a call's identity and approval.
    #[must_use]
    pub fn redact(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration.redact = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the parts of its result that are never stored.
    #[must_use]
    pub fn redact_result(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration.redact_result = names.into_iter().map(Into::into).collect();
        self
    }

    /// Lets an irreversible call be made twice in one attempt.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.declaration.repeatable = true;
        self
    }

    /// Gives up on the tool, or one of its hooks, after this long. Its outcome is then unknown.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Says what it is for. A model that emulates it is told.
    #[must_use]
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.declaration.description = Some(text.into());
        self
    }

    /// Gives the JSON Schema of its arguments. Edits, settings and templates are checked against it,
    /// and calls that it makes the same, as by a default, are one operation.
    #[must_use]
    pub fn schema(mut self, schema: impl Into<Json>) -> Self {
        self.declaration.schema = Some(schema.into());
        self
    }

    /// Gives the JSON Schema of what it returns. The console checks a person's result against it.
    #[must_use]
    pub fn result_schema(mut self, schema: impl Into<Json>) -> Self {
        self.declaration.result_schema = Some(schema.into());
        self
    }

    /// Gives a more exact schema, which only tells calls apart.
    #[doc(hidden)]
    #[must_use]
    pub fn types(mut self, schema: Json) -> Self {
        self.declaration.types = Some(schema);
        self
    }

    /// Gives the code that runs it.
    #[must_use]
    pub fn run<A: DeserializeOwned, R: Serialize>(
        mut self,
        run: impl Fn(A, &Context) -> Result<R, ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.run = Some(code(run, Outcome::NotApplied, |result| done(&result)));
        self
    }

    /// Gives the code that undoes it, with the arguments that it ran with.
    ///
    /// The effect may not have happened, or may be undone already, and the hook must allow for both.
    #[must_use]
    pub fn compensate<A: DeserializeOwned>(
        mut self,
        undo: impl Fn(A, &Context) -> Result<(), ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.compensate = Some(code(undo, Outcome::Failed, |()| done(&())));
        self
    }

    /// Gives the code that finds out what became of a call: its result if it happened, or nothing
    /// if it did not. If the hook fails, a person is asked.
    #[must_use]
    pub fn reconcile<A: DeserializeOwned, R: Serialize>(
        mut self,
        look_up: impl Fn(A, &Context) -> Result<Option<R>, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let found = |result: Option<R>| match result {
            Some(result) => done(&result),
            None => Outcome::NotApplied("it did not happen".into()),
        };
        // That the hook changed nothing says nothing of the effect.
        self.reconcile = Some(code(look_up, Outcome::Failed, found));
        self.reconciled_by_caller()
    }

    /// Says that whoever calls [`Run::begin`](crate::Run::begin) has a `reconcile` hook for it.
    #[must_use]
    pub fn reconciled_by_caller(mut self) -> Self {
        self.declaration.reconciles = true;
        self
    }

    /// What it declares.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }
}

fn code<A: DeserializeOwned, R>(
    body: impl Fn(A, &Context) -> Result<R, ToolError> + Send + Sync + 'static,
    changed_nothing: fn(String) -> Outcome,
    returned: impl Fn(R) -> Outcome + Send + Sync + 'static,
) -> Code {
    Arc::new(move |context| {
        let arguments = context.arguments().json().parse();
        let unfit = |error| ToolError::not_applied(format!("its arguments do not fit: {error}"));
        match arguments.map_err(unfit).and_then(|arguments| body(arguments, context)) {
            Ok(result) => (returned(result), None),
            Err(ToolError { cause, may_have_applied }) => {
                let outcome = if may_have_applied { Outcome::Failed } else { changed_nothing };
                let causes =
                    std::iter::successors(Some(&*cause as &(dyn Error + 'static)), |&it| {
                        it.source()
                    });
                let causes = causes.map(describe);
                (outcome(cause.to_string()).caused_by(causes), Some(cause))
            }
        }
    })
}

/// An error's fields may hold credentials, so only its text and its kind are taken.
fn describe(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<std::io::Error>() {
        Some(error) => format!("{:?}Error", error.kind()),
        None => error.to_string(),
    }
}

fn done(result: &impl Serialize) -> Outcome {
    let not_json = |error| Outcome::CutOff(format!("its result is not JSON: {error}"));
    Json::of(result).map_or_else(not_json, Outcome::Done)
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("declaration", &self.declaration).finish_non_exhaustive()
    }
}
