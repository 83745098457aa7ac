//! Parses an expression, checks its size and its names, and points it at the exact operators.
//!
//! No error quotes a literal, since an expression may compare an argument with a secret.

use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::value::Val;
use cel::parser::PrattParser;
use cel::parser::pratt_parser::{Lexer, TokenKind};

use super::functions::{self, MATCHES, OWN, Pattern};
use super::subject::COMMAND_FIELDS;
use super::{ArgumentPath, Compiled, Expression, number};

const MAX_BYTES: usize = 16 << 10;
/// The parser's recursion is bounded by this. Literals are not counted, so a list may be long.
const MAX_NAMES_AND_OPERATORS: usize = 512;
/// The evaluator's recursion is bounded by this.
const MAX_DEPTH: usize = 32;

const VARIABLES: [&str; 4] = ["args", "tool", "labels", "command"];
const TYPES: [&str; 8] = ["bool", "double", "int", "list", "map", "null_type", "string", "type"];

#[derive(Default)]
struct Compiler {
    constants: Vec<Box<dyn Val>>,
    arguments: Vec<ArgumentPath>,
    /// The variables of the loops around the part at hand.
    bound: Vec<String>,
    has_loops: bool,
    reads_the_command: bool,
}

impl Expression {
    /// Compiles `source`. If `finish` names a function of [`functions`], its value is given to that.
    pub(super) fn compile(source: String, finish: Option<&str>) -> Result<Self, String> {
        check_tokens(&source)?;
        let parser = PrattParser::new().enable_optional_syntax(true);
        let parsed = parser.max_recursion_depth(MAX_DEPTH as u16).parse(&source);
        let mut tree = parsed.map_err(|faults| match faults.errors.first().map(|it| it.pos) {
            Some((1, column)) => format!("it is not CEL, from column {column} on"),
            Some((line @ 2.., column)) => {
                format!("it is not CEL, from line {line}, column {column} on")
            }
            _ => too_deep(),
        })?;
        let mut compiler = Compiler::default();
        compiler.visit(&mut tree, 0, false)?;
        if let Some(function) = finish {
            tree = IdedExpr { id: 0, expr: call(format!("{OWN}{function}"), vec![tree]) };
        }
        let Compiler { constants, arguments, has_loops, reads_the_command, .. } = compiler;
        Ok(Self(Arc::new(Compiled {
            source,
            tree,
            constants,
            arguments,
            has_loops,
            reads_the_command,
        })))
    }

    /// Whether its form alone shows that it is never true or false.
    pub(super) fn is_never_boolean(&self) -> bool {
        let arithmetic =
            [operators::ADD, operators::SUBSTRACT, operators::MULTIPLY, operators::DIVIDE];
        match &self.0.tree.expr {
            Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
            Expr::Call(call) => arithmetic.contains(&call.func_name.trim_start_matches(OWN)),
            Expr::Ident(_) | Expr::List(_) | Expr::Map(_) => true,
            _ => false,
        }
    }
}

fn check_tokens(source: &str) -> Result<(), String> {
    if source.len() > MAX_BYTES {
        return Err(format!("it is longer than {MAX_BYTES} bytes"));
    }
    let mut lexer = Lexer::new(source);
    let mut counted = 0;
    loop {
        let token = lexer.lex();
        match token.kind {
            TokenKind::TokEnd | TokenKind::TokError => return Ok(()),
            TokenKind::TokFloat => check_decimal(source.get(token.start..token.end).unwrap_or(""))?,
            TokenKind::TokWhitespace
            | TokenKind::TokComment
            | TokenKind::TokComma
            | TokenKind::TokInt
            | TokenKind::TokString => {}
            _ => counted += 1,
        }
        if counted > MAX_NAMES_AND_OPERATORS {
            return Err(format!("it has more than {MAX_NAMES_AND_OPERATORS} names and operators"));
        }
    }
}

/// The parser reads a decimal as a float, from which its digits must be got back.
fn check_decimal(text: &str) -> Result<(), String> {
    let read = text.parse::<f64>().ok().and_then(|float| number::parse(&float.to_string()));
    if read.is_some() && read == number::parse(&format!("0{text}")) {
        return Ok(());
    }
    Err("a number in it has too many digits; write one of up to 38 as `double('…')`".into())
}

impl Compiler {
    /// `is_selected_from` says that an argument's path, which is already noted, leads through `node`.
    fn visit(
        &mut self,
        node: &mut IdedExpr,
        depth: usize,
        is_selected_from: bool,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let depth = depth + 1;
        let path = self.path_of(node);
        let is_a_path = path.is_some();
        self.arguments.extend(path.filter(|it| !is_selected_from && !self.arguments.contains(it)));
        match &mut node.expr {
            Expr::Ident(name) => {
                self.check_variable(name)?;
                self.reads_the_command |= name == "command" && !self.is_bound(name);
            }
            Expr::Literal(LiteralValue::Double(float)) => {
                node.expr = self.constant(number::to_value(number::parse(&float.to_string())));
            }
            Expr::Literal(LiteralValue::UInt(whole)) => {
                node.expr = self.constant(number::to_value(number::parse(&whole.to_string())));
            }
            Expr::Literal(_) => {}
            Expr::Select(select) => {
                if matches!(&select.operand.expr, Expr::Ident(it) if it == "command" && !self.is_bound(it))
                    && !COMMAND_FIELDS.contains(&select.field.as_str())
                {
                    return Err(format!(
                        "`command` has no `{}`, only `{}`",
                        select.field,
                        COMMAND_FIELDS.join("`, `")
                    ));
                }
                self.visit(&mut select.operand, depth, is_a_path)?;
                // The library would first look for a variable under each prefix of a dotted name.
                if !select.test {
                    let field = LiteralValue::String(std::mem::take(&mut select.field).into());
                    let field = IdedExpr { id: 0, expr: Expr::Literal(field) };
                    let operands = vec![std::mem::take(&mut *select.operand), field];
                    node.expr = call(operators::INDEX.into(), operands);
                }
            }
            Expr::Call(call) => self.visit_call(call, depth, is_a_path)?,
            Expr::List(list) => {
                for item in &mut list.elements {
                    self.visit(item, depth, false)?;
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key, depth, false)?;
                        self.visit(&mut entry.value, depth, false)?;
                    }
                }
            }
            Expr::Comprehension(fold) => {
                self.visit(&mut fold.iter_range, depth, false)?;
                self.visit(&mut fold.accu_init, depth, false)?;
                self.has_loops = true;
                let outer = self.bound.len();
                self.bound.extend([fold.iter_var.clone(), fold.accu_var.clone()]);
                for part in [&mut fold.loop_cond, &mut fold.loop_step, &mut fold.result] {
                    self.visit(part, depth, false)?;
                }
                self.bound.truncate(outer);
            }
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("it builds a message, and there are no types of message".into());
            }
        }
        Ok(())
    }

    fn visit_call(
        &mut self,
        call: &mut CallExpr,
        depth: usize,
        is_a_path: bool,
    ) -> Result<(), String> {
        if call.func_name == MATCHES
            && let Some(text) = call.target.take()
        {
            call.args.insert(0, *text);
        }
        for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
            self.visit(operand, depth, is_a_path)?;
        }
        let name = &call.func_name;
        // The library builds the result of `map` and `filter` in place, if it knows their step.
        let is_a_loops_step = matches!(
            call.args.first().map(|it| &it.expr),
            Some(Expr::Ident(first)) if first == "@result"
        );
        let is_operator = !name.starts_with(char::is_alphabetic);
        if call.target.is_none()
            && functions::is_replaced(name, call.args.len())
            && !is_a_loops_step
        {
            if name == MATCHES {
                call.args[1].expr = self.pattern(&call.args[1].expr)?;
            }
            call.func_name.insert_str(0, OWN);
        } else if !is_operator && !is_declared(call) {
            return Err(format!("there is no function `{name}` that is called in this way"));
        }
        Ok(())
    }

    fn pattern(&mut self, source: &Expr) -> Result<Expr, String> {
        let Expr::Literal(LiteralValue::String(source)) = source else {
            return Err("`matches` takes a regular expression in quotes".into());
        };
        let pattern = Pattern::new(source).ok_or("a regular expression in it is not valid")?;
        Ok(self.constant(Box::new(pattern)))
    }

    fn constant(&mut self, value: Box<dyn Val>) -> Expr {
        self.constants.push(value);
        Expr::Ident(format!("{OWN}{}", self.constants.len() - 1))
    }

    fn check_variable(&self, name: &str) -> Result<(), String> {
        if VARIABLES.contains(&name) || TYPES.contains(&name) || self.is_bound(name) {
            return Ok(());
        }
        Err(format!(
            "there is no variable `{name}`, only `args`, `tool`, `labels` and `command`; an argument \
             is written `args.{name}`"
        ))
    }

    fn is_bound(&self, name: &str) -> bool {
        self.bound.iter().any(|bound| bound == name)
    }

    /// The names by which `node` reaches into `args`, if that is all that it does.
    fn path_of(&self, mut node: &IdedExpr) -> Option<ArgumentPath> {
        let selectors = [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT];
        let mut path = Vec::new();
        loop {
            let (operand, name) = match &node.expr {
                Expr::Ident(name) if name == "args" && !self.is_bound(name) => break,
                Expr::Select(select) => (&*select.operand, select.field.as_str()),
                Expr::Call(call) if selectors.contains(&call.func_name.as_str()) => {
                    let Expr::Literal(LiteralValue::String(name)) = &call.args.get(1)?.expr else {
                        return None;
                    };
                    (&call.args[0], name.inner())
                }
                _ => return None,
            };
            path.push(name.to_owned());
            node = operand;
        }
        path.reverse();
        Some(path)
    }
}

fn is_declared(call: &CallExpr) -> bool {
    let is_member = call.target.is_some();
    functions::is_declared(&call.func_name, is_member, call.args.len() + usize::from(is_member))
}

fn call(func_name: String, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr { func_name, target: None, args })
}

fn too_deep() -> String {
    format!("it nests more than {MAX_DEPTH} deep")
}
