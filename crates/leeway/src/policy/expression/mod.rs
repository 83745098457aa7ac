//! Expressions in CEL, over a call's `args`, its `tool`, its run's `labels` and each `command` in it.
//!
//! The library parses and evaluates them. Its numbers are floats, and its `==` calls values of two
//! types unequal, so either could let a call through by its spelling. Those operators are therefore
//! replaced by ones that are exact, and that fail where types differ.

mod compile;
mod functions;
mod number;
mod operators;
mod subject;
mod uses;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{ExecutionError, IdedExpr, Value};

pub(super) use self::subject::Subject;
pub(super) use self::uses::{Grouping, Predicate, Quantity};

/// An argument's name, and the names that lead inside it. If it is empty, it is all of `args`.
pub(super) type ArgumentPath = Vec<String>;

/// An expression that names only what there is. It is cheap to clone.
#[derive(Clone)]
pub(super) struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    tree: IdedExpr,
    /// The values for which CEL has no literal. The tree names each by `@` and its place here.
    constants: Vec<Box<dyn Val>>,
    arguments: Vec<ArgumentPath>,
    has_loops: bool,
    reads_the_command: bool,
}

/// Why an expression has no value for a call. It quotes no value, since that may be redacted.
#[derive(Debug)]
pub(super) struct Fault(pub(super) String);

struct Variables<'a> {
    arguments: &'a dyn Val,
    subject: &'a Subject,
    constants: &'a [Box<dyn Val>],
}

impl Expression {
    /// The arguments that it reads.
    pub(super) fn arguments(&self) -> &[ArgumentPath] {
        &self.0.arguments
    }

    pub(super) fn reads_the_command(&self) -> bool {
        self.0.reads_the_command
    }

    /// Its value for the arguments as the call spells them.
    fn as_spelled(&self, subject: &Subject) -> Result<Value, Fault> {
        self.evaluate(&*subject.spelled, subject)
    }

    /// Its value for the arguments as the tool takes them, unless those that it reads are the same.
    fn as_meant(&self, subject: &Subject) -> Option<Result<Value, Fault>> {
        let meant = subject.meant.as_ref()?;
        let differs = |path: &ArgumentPath| path.first().is_none_or(|it| meant.changes(it));
        self.arguments().iter().any(differs).then(|| self.evaluate(&*meant.values, subject))
    }

    fn evaluate(&self, arguments: &dyn Val, subject: &Subject) -> Result<Value, Fault> {
        if subject.is_ambiguous && !self.arguments().is_empty() {
            return Err(Fault("the arguments give one name two different values".into()));
        }
        let variables = Variables { arguments, subject, constants: &self.0.constants };
        let mut context = functions::root().new_inner_scope();
        context.set_variable_resolver(&variables);
        let Compiled { tree, has_loops, .. } = &*self.0;
        // Only the first counts the items of loops, which takes time to set up.
        let resolve = || match has_loops {
            true => Value::resolve(tree, &context),
            false => Value::resolve_val(tree, &context)?.as_ref().try_into(),
        };
        match catch_unwind(AssertUnwindSafe(resolve)) {
            Ok(value) => value.map_err(|error| Fault(self.explain(error))),
            Err(_) => Err(Fault("its evaluation crashed".into())),
        }
    }

    /// The library's own words quote values.
    fn explain(&self, error: ExecutionError) -> String {
        match error {
            ExecutionError::FunctionError { function, message } if function == functions::OWN => {
                message
            }
            ExecutionError::FunctionError { function, .. } => format!("`{function}` failed"),
            ExecutionError::NoSuchKey(key) if self.0.source.contains(key.as_str()) => {
                format!("`{key}` is missing")
            }
            ExecutionError::NoSuchKey(_) => "a key is missing".into(),
            ExecutionError::IndexOutOfBounds(_) => "a list is too short".into(),
            ExecutionError::IterationBudgetExceeded { limit } => {
                format!("it would go through more than {limit} items")
            }
            _ => "a value is of the wrong type".into(),
        }
    }
}

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(match name {
            "args" => self.arguments,
            "tool" => &*self.subject.tool,
            "labels" => &*self.subject.labels,
            "command" => self.subject.command.as_deref()?,
            _ => &**self.constants.get(name.strip_prefix('@')?.parse::<usize>().ok()?)?,
        }))
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.source == other.0.source
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.source.fmt(f)
    }
}
