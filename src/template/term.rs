//! A template's syntax, cut down to what decides which fields it reads and what shape its value has.

use minijinja::Value;
use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt, UnaryOpKind};
use minijinja::machinery::{parse, parse_expr};

use super::ENVIRONMENT;

pub enum Term {
    Name(String),
    /// With its offset in the template, which tells two uses of one word apart.
    Constant(Value, u32),
    /// `a.b` and `a[b]`.
    Item(Box<Term>, Box<Term>),
    Slice(Box<Term>, Vec<Term>),
    List(Vec<Term>),
    Table(Vec<(Term, Term)>),
    And(Box<Term>, Box<Term>),
    Or(Box<Term>, Box<Term>),
    /// `+` and `*`, which work on lists too.
    Combined(Box<Term>, Box<Term>),
    /// `==`, `!=` and `in`.
    Compared(Box<Term>, Box<Term>),
    /// A condition, and its branches.
    If(Box<Term>, Vec<Term>),
    Filter(Box<Term>, Filter),
    Test(String, Vec<Term>),
    /// The names of the loop, its list, and its body.
    For(Vec<String>, Box<Term>, Vec<Term>),
    Set(Vec<String>, Box<Term>),
    /// Anything else, with its operands.
    Other(Gives, Vec<Term>),
}

pub struct Filter {
    pub name: String,
    pub arguments: Vec<Term>,
    pub named: Vec<(String, Term)>,
}

#[derive(Clone, Copy)]
pub enum Gives {
    Boolean,
    Number,
    Text,
    Numbers,
    Anything,
}

const OPAQUE: Term = Term::Other(Gives::Anything, Vec::new());

impl Term {
    pub(super) fn of_expression(source: &str) -> Term {
        parse_expr(source).map_or(OPAQUE, |parsed| term(&parsed))
    }

    pub(super) fn of_text(source: &str) -> Term {
        parse(source, "", ENVIRONMENT.syntax().clone()).map_or(OPAQUE, |parsed| statement(&parsed))
    }

    pub fn as_text(&self) -> Option<&str> {
        let Term::Constant(value, _) = self else { return None };
        value.as_str()
    }
}

fn boxed(expr: &Expr) -> Box<Term> {
    Box::new(term(expr))
}

fn terms<'a>(exprs: impl IntoIterator<Item = &'a Expr<'a>>) -> Vec<Term> {
    exprs.into_iter().map(term).collect()
}

fn term(expr: &Expr) -> Term {
    match expr {
        Expr::Var(var) => Term::Name(var.id.to_owned()),
        Expr::Const(constant) => Term::Constant(constant.value.clone(), constant.span().start_offset),
        Expr::GetAttr(get) => {
            Term::Item(boxed(&get.expr), Box::new(Term::Constant(get.name.into(), get.span().end_offset)))
        }
        Expr::GetItem(get) => Term::Item(boxed(&get.expr), boxed(&get.subscript_expr)),
        Expr::Slice(slice) => {
            Term::Slice(boxed(&slice.expr), terms([&slice.start, &slice.stop, &slice.step].into_iter().flatten()))
        }
        Expr::List(list) => Term::List(terms(&list.items)),
        Expr::Tuple(tuple) => Term::List(terms(&tuple.items)),
        Expr::Map(map) => Term::Table(map.keys.iter().map(term).zip(map.values.iter().map(term)).collect()),
        Expr::UnaryOp(unary) => match unary.op {
            UnaryOpKind::Not => Term::Other(Gives::Boolean, terms([&unary.expr])),
            UnaryOpKind::Neg => Term::Other(Gives::Number, terms([&unary.expr])),
        },
        Expr::BinOp(binary) => operation(binary.op, term(&binary.left), term(&binary.right)),
        Expr::Compare(chain) => {
            let operands = chain.ops.iter().map(|link| &link.expr);
            Term::Other(Gives::Boolean, terms([&chain.expr].into_iter().chain(operands)))
        }
        Expr::IfExpr(choice) => {
            Term::If(boxed(&choice.test_expr), terms([&choice.true_expr].into_iter().chain(&choice.false_expr)))
        }
        Expr::Filter(filter) => {
            Term::Filter(Box::new(filter.expr.as_ref().map_or(OPAQUE, term)), applied(filter.name, &filter.args))
        }
        Expr::Test(test) => Term::Test(test.name.to_owned(), operands(term(&test.expr), &test.args)),
        Expr::Call(call) => match &call.expr {
            Expr::Var(function) if function.id == "range" => Term::Other(Gives::Numbers, operands(OPAQUE, &call.args)),
            // A method's name is not a field.
            Expr::GetAttr(method) => Term::Other(Gives::Anything, operands(term(&method.expr), &call.args)),
            function => Term::Other(Gives::Anything, operands(term(function), &call.args)),
        },
    }
}

fn operation(kind: BinOpKind, left: Term, right: Term) -> Term {
    use BinOpKind::*;
    match kind {
        ScAnd => Term::And(left.into(), right.into()),
        ScOr => Term::Or(left.into(), right.into()),
        Add | Mul => Term::Combined(left.into(), right.into()),
        Eq | Ne | In => Term::Compared(left.into(), right.into()),
        Lt | Lte | Gt | Gte => Term::Other(Gives::Boolean, vec![left, right]),
        Sub | Div | FloorDiv | Rem | Pow => Term::Other(Gives::Number, vec![left, right]),
        Concat => Term::Other(Gives::Text, vec![left, right]),
    }
}

fn applied(name: &str, given: &[CallArg]) -> Filter {
    let mut filter = Filter { name: name.to_owned(), arguments: Vec::new(), named: Vec::new() };
    for argument in given {
        match argument {
            CallArg::Pos(expr) => filter.arguments.push(term(expr)),
            CallArg::Kwarg(name, expr) => filter.named.push(((*name).to_owned(), term(expr))),
            CallArg::PosSplat(expr) | CallArg::KwargSplat(expr) => {
                filter.arguments.push(Term::Other(Gives::Anything, terms([expr])));
            }
        }
    }
    filter
}

fn operands(first: Term, given: &[CallArg]) -> Vec<Term> {
    let Filter { arguments, named, .. } = applied("", given);
    [first].into_iter().chain(arguments).chain(named.into_iter().map(|(_, term)| term)).collect()
}

fn targets(target: &Expr) -> Vec<String> {
    match target {
        Expr::Var(var) => vec![var.id.to_owned()],
        Expr::List(list) => list.items.iter().flat_map(targets).collect(),
        Expr::Tuple(tuple) => tuple.items.iter().flat_map(targets).collect(),
        _ => Vec::new(),
    }
}

fn block(statements: &[Stmt]) -> Term {
    Term::Other(Gives::Text, statements.iter().map(statement).collect())
}

fn statement(stmt: &Stmt) -> Term {
    match stmt {
        Stmt::Template(template) => block(&template.children),
        Stmt::EmitExpr(emit) => term(&emit.expr),
        Stmt::IfCond(choice) => {
            Term::If(boxed(&choice.expr), vec![block(&choice.true_body), block(&choice.false_body)])
        }
        Stmt::ForLoop(each) => {
            let body = each.filter_expr.iter().map(term).chain([block(&each.body), block(&each.else_body)]);
            Term::For(targets(&each.target), boxed(&each.iter), body.collect())
        }
        Stmt::Set(set) => Term::Set(targets(&set.target), boxed(&set.expr)),
        Stmt::SetBlock(set) => {
            Term::Set(targets(&set.target), Box::new(Term::Other(Gives::Anything, vec![block(&set.body)])))
        }
        Stmt::WithBlock(with) => {
            let sets = with.assignments.iter().map(|(target, value)| Term::Set(targets(target), boxed(value)));
            // As the body of a loop, its names end with it.
            Term::For(Vec::new(), Box::new(OPAQUE), sets.chain([block(&with.body)]).collect())
        }
        Stmt::FilterBlock(filtered) => block(&filtered.body),
        _ => OPAQUE,
    }
}
