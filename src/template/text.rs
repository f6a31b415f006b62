//! One string of a data file, compiled.

use std::sync::{Arc, OnceLock};

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::{Environment, Error, Expression, Value};

use super::term::Term;
use super::{ENVIRONMENT, Scope, filters, names};
use crate::source::{At, Mistake};

/// minijinja recurses along a chain of operators or of `elif`s, and a longer one could overflow the stack.
const MOST_TOKENS: usize = 1000;

pub struct Template {
    /// Compiled anew when first used. A program is large, and most are for languages that a run never meets.
    program: OnceLock<Program>,
    is_text: bool,
    /// The names that it uses, each with its attributes.
    pub(super) names: Vec<String>,
    source: String,
    term: OnceLock<Term>,
}

enum Program {
    /// Exactly one `{{ }}`, which keeps its value's type.
    Typed(Box<Expression<'static, 'static>>),
    Text(Box<Environment<'static>>),
}

impl Program {
    fn compile(source: String, is_text: bool) -> Result<Program, Error> {
        if !is_text {
            return Ok(Program::Typed(Box::new(ENVIRONMENT.compile_expression_owned(source)?)));
        }
        let mut own = ENVIRONMENT.clone();
        own.add_template_owned("", source)?;
        Ok(Program::Text(Box::new(own)))
    }
}

impl Template {
    pub(super) fn compile(text: &str, at: &At) -> Result<Arc<Template>, Mistake> {
        let broken = |error: Error| {
            let line = text.lines().nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or_default();
            let help = "close each `{{` with `}}`, each `{%` with `%}`, and each quote and bracket";
            at.mistake_near(line.trim(), format!("broken template: {}", explain(&error)), help)
        };
        let trimmed = text.trim_start_matches(' ').trim_end();
        let tokens = tokenize(trimmed, false, ENVIRONMENT.syntax().clone());
        let (tokens, spans): (Vec<Token>, Vec<Span>) = tokens.collect::<Result<_, _>>().map_err(broken)?;
        let mut tags = tokens.split(|token| matches!(token, Token::VariableEnd | Token::BlockEnd));
        let branches = tokens.iter().filter(|token| matches!(token, Token::Ident("elif"))).count();
        if tags.any(|tag| tag.len() + 2 * branches > MOST_TOKENS) {
            let message = format!("an expression is longer than the limit of {MOST_TOKENS} tokens");
            return Err(at.mistake(message, "split it"));
        }
        filters::check_names(&tokens, &ENVIRONMENT, at)?;
        let inner = lone_expression(trimmed, &tokens, &spans);
        let (is_text, source) = (inner.is_none(), inner.unwrap_or(text).to_owned());
        Program::compile(source.clone(), is_text).map_err(broken)?;
        let names = names::used_by(text).map_err(broken)?;
        Ok(Arc::new(Template { program: OnceLock::new(), is_text, names, source, term: OnceLock::new() }))
    }

    pub(super) fn eval(&self, scope: &Scope) -> Result<Value, Error> {
        let compile = || Program::compile(self.source.clone(), self.is_text).expect("it has compiled before");
        match self.program.get_or_init(compile) {
            Program::Typed(expression) => expression.eval(scope.value()),
            Program::Text(own) => own.get_template("")?.render(scope.value()).map(Value::from),
        }
    }

    pub(super) fn is_text(&self) -> bool {
        self.is_text
    }

    pub fn term(&self) -> &Term {
        self.term.get_or_init(|| match self.is_text {
            true => Term::of_text(&self.source),
            false => Term::of_expression(&self.source),
        })
    }
}

/// What stands inside the braces of a text that is exactly one `{{ }}`, without a `-` or `+` that controls white space.
fn lone_expression<'a>(text: &'a str, tokens: &[Token], spans: &[Span]) -> Option<&'a str> {
    let [Token::VariableStart, inner @ .., Token::VariableEnd] = tokens else { return None };
    if inner.iter().any(|token| matches!(token, Token::VariableEnd)) {
        return None;
    }
    let start = spans[1].start_offset as usize;
    // Nobody who writes `{{-1}}` means 1.
    let is_negative = matches!(inner.first()?, Token::Int(_) | Token::Float(_)) && text.get(..start)?.ends_with('-');
    text.get(start - usize::from(is_negative)..spans[inner.len()].end_offset as usize)
}

pub(super) fn explain(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}
