//! Puts a probe at the entry of each function. No line moves unless the syntax forces it, so stack traces stay right.

use std::sync::Arc;

use anyhow::Result;

use super::node::{MarkedFile, piece};
use super::rewrite::{self, Splice};
use super::rule_scope::{self, Trouble};
use super::{File, Function, Language};
use crate::template::{Expr, Scope, Value, table};

/// A source root: its folder, and a number that tells it from the others.
pub struct Root {
    pub path: String,
    pub index: usize,
    /// Where the probes write when no variable says where.
    pub usual_file: String,
}

impl Root {
    fn scope(&self) -> Scope {
        let root = table([("path", Value::from(&self.path)), ("index", self.index.into())]);
        Scope::default().with("root", root).with("usual_file", &self.usual_file)
    }
}

/// The file with probes, and its probed functions. Their ids count up from `first_id`.
pub fn instrument(file: &Arc<File>, root: &Root, first_id: usize) -> Result<(Vec<u8>, Vec<Function>)> {
    let language = &file.language;
    let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
    let trouble = Trouble::default();
    let callables = rule_scope::callables(&subject, &trouble);
    let (mut splices, mut functions) = (Vec::new(), Vec::new());
    for node in file.function_nodes() {
        let scope = rule_scope::with_lazy(&callables.with("node", subject.value(&node)), &language.facts, &trouble);
        let anchor = |given: &Option<Expr>| {
            anyhow::Ok(given.as_ref().map(|it| trouble.check(it.eval(&scope))).transpose()?.as_ref().and_then(piece))
        };
        let (at, gap) = match (anchor(&language.probe_after)?, anchor(&language.probe_before)?) {
            (Some(after), _) => (after.span.end, String::new()),
            (_, Some(before)) if language.probe_own_line.as_ref().is_some_and(|it| before.node().matches(it)) => {
                (before.span.start, [file.newline(), file.indent_at(before.span.start)].concat())
            }
            (_, Some(before)) => (before.span.start, " ".into()),
            _ => continue,
        };
        let text = language.probe.text(&root.scope().with("id", first_id + functions.len()))?.replace('\n', " ");
        splices.push(Splice { start: at, end: at, text: text + &gap });
        functions.push(file.describe(&node, &language.function));
    }
    Ok((file.encode(rewrite::apply(file, &splices, &[])?.text)?, functions))
}

/// The files that the probes under one root need. `count` is the number of probes in the whole tree.
pub fn support_files(language: &Language, root: &Root, count: usize) -> Result<Vec<(String, Vec<u8>)>> {
    let scope = root.scope().with("count", count);
    language.probe_files.iter().map(|(path, text)| Ok((path.text(&scope)?, text.text(&scope)?.into_bytes()))).collect()
}
