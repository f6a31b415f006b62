//! Why a match gave no rewrite. Words are found only when someone asks, since a run declines thousands.

use indexmap::IndexSet;
use minijinja::value::ValueKind;

use super::node::Piece;
use super::rule::Rule;
use super::tree_view::quote;
use super::{Span, layout};
use crate::source::plain;
use crate::template::{Expr, Scope, Value};

pub struct Declined {
    pub span: Span,
    pub reason: Reason,
}

/// A condition is given by its index, with the scope in which it failed.
pub enum Reason {
    NotCode,
    OutsideFunction,
    /// The caller left out the function that starts at this offset.
    LeftOut(usize),
    When(usize, Scope),
    Each(usize, Scope),
    Keep(usize, Scope),
    NoEdit,
    Overlap,
    SamePatch,
    LosesBug,
}

impl Rule {
    pub fn objection(&self, reason: &Reason) -> String {
        let written = &self.written;
        let failed = |what: String, text: &str, template: &Expr, scope: &Scope| {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            format!("{what}: {text}{}", values(template, scope))
        };
        match reason {
            Reason::When(index, scope) => {
                failed(format!("`when[{index}]` is false"), &written.when[*index], &self.when[*index], scope)
            }
            Reason::Each(index, scope) => {
                let (name, list) = &self.each[*index];
                failed(format!("`each.{name}` is empty"), &plain(&written.each[*index]), list, scope)
            }
            Reason::Keep(index, scope) => {
                failed(format!("`keep[{index}]` is false"), &written.keep[*index], &self.keep[*index], scope)
            }
            Reason::NotCode => "it is punctuation or a comment; match the node around it".into(),
            Reason::OutsideFunction => "it is outside any function".into(),
            Reason::LeftOut(_) => "its function is left out".into(),
            Reason::NoEdit => "the target of every edit is none".into(),
            Reason::Overlap => "its edits overlap".into(),
            Reason::SamePatch => "it changes nothing, or gives the patch of an earlier site".into(),
            Reason::LosesBug => "the rewrite loses the bug".into(),
        }
    }
}

/// What the names in a template stood for.
fn values(template: &Expr, scope: &Scope) -> String {
    let named = template.references().into_iter().filter_map(|reference| named_value(&reference.path, scope));
    let named = Vec::from_iter(named.collect::<IndexSet<String>>());
    if named.is_empty() { String::new() } else { format!(", where {}", named.join(", ")) }
}

/// A path may end in a method, so it is followed only while it has a value. None for a function.
fn named_value(path: &str, scope: &Scope) -> Option<String> {
    let mut parts = path.split('.');
    let mut name = parts.next()?.to_owned();
    let mut value = scope.get(&name).filter(|value| !value.is_undefined())?;
    for part in parts {
        let Some(inner) = value.get_attr(part).ok().filter(|inner| !inner.is_undefined()) else { break };
        name = format!("{name}.{part}");
        value = inner;
    }
    Some(format!("{name} = {}", shown(&value)?))
}

fn shown(value: &Value) -> Option<String> {
    Some(match value.kind() {
        ValueKind::Plain => quote(value.downcast_object::<Piece>()?.text()),
        ValueKind::None => "none".into(),
        ValueKind::Bool => value.is_true().to_string(),
        _ => quote(&layout::plain(&value.to_string())),
    })
}
