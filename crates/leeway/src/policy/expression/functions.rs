//! The functions that an expression may call, and those that stand in for the library's own.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::Arc;

use cel::common::ast::operators as names;
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelList, CelString, DYN_TYPE, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{Context, Env, ExecutionError, RuntimeOptions};
use once_cell::race::OnceBox;
use regex::Regex;

use super::number::{self, Number};
use super::operators::{self, equal, not_a_number, order, truth};

pub(super) type Operands<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub(super) type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Begins the name of each function here, which no source can spell. It also marks their errors.
pub(super) const OWN: &str = "@";
pub(super) const MATCHES: &str = "matches";
/// Gives a number as its digits.
pub(super) const DIGITS: &str = "digits";
/// Gives a value, or each in a list, as a list of texts.
pub(super) const TEXTS: &str = "texts";

/// How many items one evaluation may go through, in all of its loops together.
const MAX_ITERATIONS: u64 = 100_000;

/// Each with the name that it replaces, and how many operands it takes.
const REPLACEMENTS: [(&str, usize, Function); 20] = [
    (names::GREATER, 2, |it| order(&it, Ordering::is_gt)),
    (names::GREATER_EQUALS, 2, |it| order(&it, Ordering::is_ge)),
    (names::LESS, 2, |it| order(&it, Ordering::is_lt)),
    (names::LESS_EQUALS, 2, |it| order(&it, Ordering::is_le)),
    (names::EQUALS, 2, |it| equal(&it, true)),
    (names::NOT_EQUALS, 2, |it| equal(&it, false)),
    (names::IN, 2, operators::contained),
    (names::ADD, 2, operators::add),
    (names::SUBSTRACT, 2, operators::subtract),
    (names::MULTIPLY, 2, operators::multiply),
    (names::DIVIDE, 2, operators::divide),
    (names::MODULO, 2, operators::remainder),
    (names::NEGATE, 1, operators::negate),
    ("double", 1, |it| convert(&it, |number| number)),
    ("int", 1, |it| convert(&it, |number| number.trunc())),
    ("uint", 1, |it| convert(&it, |number| number.trunc())),
    ("string", 1, |it| Ok(CowVal::owned(CelString::from(text(&*it[0])?)))),
    (MATCHES, 2, matches),
    (DIGITS, 1, digits),
    (TEXTS, 1, texts),
];

fn environment() -> &'static Arc<Env> {
    static ENVIRONMENT: OnceBox<Arc<Env>> = OnceBox::new();
    ENVIRONMENT.get_or_init(|| {
        let mut environment = Env::stdlib();
        environment.add_extension(cel::extensions::strings).expect("its names are new");
        environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
        for (name, operands, function) in REPLACEMENTS {
            let name = format!("{OWN}{name}");
            let signature = Vec::from_iter((0..operands).map(|_| DYN_TYPE));
            environment.add_overload(&name, &name, signature, function).expect("its name is new");
        }
        Box::new(Arc::new(environment))
    })
}

/// What the scope of every evaluation lies in.
pub(super) fn root() -> &'static Context<'static, 'static> {
    static ROOT: OnceBox<Context<'static, 'static>> = OnceBox::new();
    ROOT.get_or_init(|| Box::new(Context::with_env(Arc::clone(environment()))))
}

/// Whether the library has a function `name` that takes this many operands, with its receiver.
pub(super) fn is_declared(name: &str, is_member: bool, operands: usize) -> bool {
    environment().function(name).is_some_and(|function| {
        let mut forms = function.overloads();
        forms.any(|it| it.is_member_function() == is_member && it.arg_types().len() == operands)
    })
}

/// Whether source that calls `name` with this many operands is to call a function of this file.
pub(super) fn is_replaced(name: &str, operands: usize) -> bool {
    let replaces = |it: &(&str, usize, Function)| it.0 == name && it.1 == operands;
    name != DIGITS && name != TEXTS && REPLACEMENTS.iter().any(replaces)
}

pub(super) fn fault(why: impl ToString) -> ExecutionError {
    ExecutionError::function_error(OWN, why)
}

pub(super) fn kind_in_words(value: &dyn Val) -> &'static str {
    match value.get_type().kind() {
        Kind::Int | Kind::Double => "a number",
        Kind::String => "a string",
        Kind::Boolean => "a boolean",
        Kind::NullType => "null",
        Kind::List => "a list",
        Kind::Map => "a map",
        _ => "a value of another type",
    }
}

fn convert<'b, 'v>(operands: &Operands<'b, 'v>, then: fn(Number) -> Number) -> Answer<'b, 'v> {
    let value = &*operands[0];
    let number = match value.downcast_ref::<CelString>() {
        Some(text) => number::parse(text.trim()),
        None => number::from_value(value)?,
    };
    let number = number.ok_or_else(|| not_a_number(value))?;
    Ok(CowVal::Owned(number::to_value(Some(then(number)))))
}

fn text(value: &dyn Val) -> Result<String, ExecutionError> {
    if let Some(text) = value.downcast_ref::<CelString>() {
        return Ok(text.inner().to_owned());
    }
    if let Some(truth) = value.downcast_ref::<CelBool>() {
        return Ok(truth.inner().to_string());
    }
    let unfit =
        || fault(format!("it needs a string or a number, and has {}", kind_in_words(value)));
    number::spell(number::from_value(value)?.ok_or_else(unfit)?)
        .ok_or_else(|| fault(number::TOO_LONG))
}

fn digits<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let value = &*operands[0];
    if !number::is_number(value) {
        return Err(not_a_number(value));
    }
    Ok(CowVal::owned(CelString::from(text(value)?)))
}

fn texts<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let value = &*operands[0];
    let parts = match value.downcast_ref::<CelList>() {
        Some(list) => list.iter().map(AsRef::as_ref).collect(),
        None => vec![value],
    };
    let mut texts = Vec::<Box<dyn Val>>::new();
    for part in parts {
        texts.push(Box::new(CelString::from(text(part)?)));
    }
    Ok(CowVal::owned(CelList::from(texts)))
}

/// A regular expression that is compiled once, and only if a call needs it.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    source: String,
    compiled: OnceBox<Option<Regex>>,
}

impl Pattern {
    /// Nothing if `source` is not a regular expression.
    pub(super) fn new(source: &str) -> Option<Self> {
        regex_syntax::parse(source).ok()?;
        Some(Self { source: source.to_owned(), compiled: OnceBox::new() })
    }

    fn is_in(&self, text: &str) -> Option<bool> {
        let compiled = self.compiled.get_or_init(|| Box::new(Regex::new(&self.source).ok()));
        compiled.as_ref().map(|it| it.is_match(text))
    }
}

fn matches<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let value = &*operands[0];
    let unfit = || fault(format!("`matches` needs a string, and has {}", kind_in_words(value)));
    let text = value.downcast_ref::<CelString>().ok_or_else(unfit)?;
    let is_found = operands[1].downcast_ref::<Pattern>().and_then(|pattern| pattern.is_in(text));
    truth(is_found.ok_or_else(|| fault("its regular expression is too large"))?)
}

impl Val for Pattern {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Pattern {}
