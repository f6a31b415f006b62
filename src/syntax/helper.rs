//! A language's helper, compiled, and running its examples.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use minijinja::value::ValueKind;

use super::examples::{self, Detail, MARKS};
use super::node::{MarkedFile, Piece};
use super::rule_scope::{self, FUNCTIONS, Trouble};
use super::{Language, Span, layout};
use crate::source::{At, Json, Mistake, Mistakes};
use crate::spec::language::HelperExample;
use crate::template::{self, Expr, Value};

pub(super) struct Helper {
    pub args: Vec<String>,
    pub body: Expr,
    pub examples: Vec<HelperExample>,
    pub at: At,
}

impl Language {
    /// Runs the examples of every helper.
    pub fn check_examples(self: &Arc<Self>, detail: Detail) -> Mistakes {
        let mut found = Mistakes::default();
        for (name, helper) in &self.helpers {
            for (index, example) in helper.examples.iter().enumerate() {
                let at = helper.at.at("examples").at(index);
                let Some(call) = found.take(self.call_of(name, example, &at)) else { continue };
                let say = |problem: &str, help: String| {
                    at.mistake(format!("in {}, the helper `{name}` {problem}", self.name), help)
                };
                let expected = template::value(&example.gives);
                let mistake = match self.result_of(&call, &example.code) {
                    Ok(result) if as_json(&result) == as_json(&expected) => continue,
                    Ok(result) => {
                        say("gives another result for this example", format!("it gave: {}", as_json(&result)))
                    }
                    Err(error) => error
                        .downcast::<Mistake>()
                        .unwrap_or_else(|error| say("cannot run on this example", format!("{error:#}"))),
                };
                found.push(detail.add_to(mistake, self, &example.code));
            }
        }
        found
    }

    fn call_of(&self, name: &str, example: &HelperExample, at: &At) -> Result<Expr, Mistakes> {
        let marks = (0..example.code.matches(MARKS[0]).count()).map(|index| format!("marks[{index}]"));
        let usual = format!("{{{{ {name}({}) }}}}", marks.collect::<Vec<_>>().join(", "));
        let own = self.facts.keys().chain(self.helpers.keys()).map(String::as_str);
        let known: Vec<&str> = own.chain(FUNCTIONS).chain(["node", "marks"]).collect();
        let mut found = Mistakes::default();
        let call = Expr::closed(example.call.as_ref().unwrap_or(&usual), &at.at("call"), &known, &mut found);
        if found.is_empty() && call.references().iter().all(|reference| reference.root() != name) {
            found.push(
                call.at().mistake(format!("the example does not call `{name}`"), format!("write it like {usual}")),
            );
        }
        found.finish(Some(call))
    }

    fn result_of(self: &Arc<Self>, call: &Expr, code: &str) -> Result<Value> {
        let subject = Arc::new(MarkedFile { file: examples::parse(self, code)?, marks: Vec::new() });
        let marks: Vec<Value> = marked_spans(code)?.into_iter().map(|span| subject.at(span)).collect();
        let trouble = Trouble::default();
        let scope = rule_scope::at_node(&subject, marks.first().cloned().into(), &trouble).with("marks", marks);
        Ok(trouble.check(call.eval(&scope))?)
    }
}

/// In the code without its marks, in the order in which they open. They may nest.
fn marked_spans(code: &str) -> Result<Vec<Span>> {
    let mut spans: Vec<Span> = Vec::new();
    let mut open = Vec::new();
    let mut offset = 0;
    for character in code.chars() {
        if character == MARKS[0] {
            open.push(spans.len());
            spans.push(offset..offset);
        } else if character == MARKS[1] {
            let index = open.pop().context("a » has no « before it")?;
            spans[index].end = offset;
        } else {
            offset += character.len_utf8();
        }
    }
    ensure!(open.is_empty(), "a « has no » after it");
    Ok(spans)
}

/// A value as an example writes it.
fn as_json(value: &Value) -> Json {
    if let Some(piece) = value.downcast_object::<Piece>() {
        return piece.text().into();
    }
    match value.kind() {
        ValueKind::String => layout::plain(&value.to_string()).trim().into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().map(|item| as_json(&item)).collect()
        }
        ValueKind::Map => template::entries(value).into_iter().map(|(key, item)| (key, as_json(&item))).collect(),
        _ => serde_json::to_value(value).unwrap_or_default(),
    }
}
