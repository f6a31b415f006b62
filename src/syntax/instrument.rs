//! Puts a probe at the entry of each function, and of each block. No line moves unless the syntax forces it, so stack traces stay right.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::blocks::Entry;
use super::node::{MarkedFile, piece};
use super::rewrite::{self, Splice};
use super::rule_scope::{self, Trouble};
use super::{File, Function, Language, Node};
use crate::template::{Expr, Scope, Value, table};

/// A source root: its folder, and a number that tells it from the others.
pub struct Root {
    pub path: String,
    pub index: usize,
    /// Where the probes write when no variable says where.
    pub usual_file: String,
}

impl Root {
    pub(super) fn scope(&self) -> Scope {
        let root = table([("path", Value::from(&self.path)), ("index", self.index.into())]);
        Scope::default().with("root", root).with("usual_file", &self.usual_file)
    }
}

/// The ids that the next probes get.
pub struct Numbering {
    pub function: usize,
    /// Without it, only functions get probes.
    pub block: Option<usize>,
}

pub struct Instrumented {
    pub bytes: Vec<u8>,
    pub functions: Vec<Function>,
    /// Each probe's place and id.
    pub entries: Vec<(Entry, u32)>,
}

pub fn instrument(file: &Arc<File>, root: &Root, ids: &mut Numbering) -> Result<Instrumented> {
    let language = &file.language;
    let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
    let scope = root.scope();
    let probe = |id: usize| anyhow::Ok(language.probe.text(&scope.with("id", id))?.replace('\n', " "));
    let (mut splices, mut functions, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    let mut next_block = || ids.block.inspect(|id| ids.block = Some(id + 1));
    let long_loop = next_block();
    entries.extend(long_loop.map(|id| (Entry::LongLoop, id as u32)));
    for node in file.function_nodes() {
        let Some((at, gap)) = probe_place(&subject, &node)? else { continue };
        splices.push(Splice { start: at, end: at, text: probe(ids.function)? + &gap });
        functions.push(file.describe(&node, &language.function));
        entries.push((Entry::Function(node.range().start), ids.function as u32));
        ids.function += 1;
        let Some(long_loop) = long_loop else { continue };
        // A counter has a line of its own where any probe needs one, so it goes first.
        splices.extend(file.long_loop_probes(&node, &probe(long_loop)?)?);
        for (start, id) in file.block_starts(&node).into_iter().zip(std::iter::from_fn(&mut next_block)) {
            splices.push(file.put_before(&start, &probe(id)?, file.needs_own_line(&start)));
            entries.push((Entry::Block(start.range().start), id as u32));
        }
    }
    Ok(Instrumented { bytes: file.encode(rewrite::apply(file, &splices, &[])?.text)?, functions, entries })
}

impl File {
    fn needs_own_line(&self, node: &Node) -> bool {
        self.language.probe_own_line.as_ref().is_some_and(|matcher| node.matches(matcher))
    }

    pub(super) fn put_before(&self, node: &Node, code: &str, own_line: bool) -> Splice {
        let start = node.range().start;
        let gap = if own_line { [self.newline(), self.indent_at(start)].concat() } else { " ".into() };
        Splice { start, end: start, text: code.replace('\n', " ") + &gap }
    }
}

/// The offset of a function's probe, and the text that must follow it. None if it gets no probe.
fn probe_place(subject: &Arc<MarkedFile>, function: &Node) -> Result<Option<(usize, String)>> {
    let file = &subject.file;
    let language = &file.language;
    let anchor = |given: &Option<Expr>| anyhow::Ok(about(subject, function, given.as_ref())?.as_ref().and_then(piece));
    Ok(match (anchor(&language.probe_after)?, anchor(&language.probe_before)?) {
        (Some(after), _) => Some((after.span.end, String::new())),
        (_, Some(before)) if file.needs_own_line(&before.node()) => {
            Some((before.span.start, [file.newline(), file.indent_at(before.span.start)].concat()))
        }
        (_, Some(before)) => Some((before.span.start, " ".into())),
        _ => None,
    })
}

pub(super) fn about(subject: &Arc<MarkedFile>, function: &Node, template: Option<&Expr>) -> Result<Option<Value>> {
    let Some(template) = template else { return Ok(None) };
    let trouble = Trouble::default();
    let scope = rule_scope::at_node(subject, subject.value(function), &trouble);
    Ok(Some(trouble.check(template.eval(&scope))?))
}

/// Each function of a file by its offset, with the reason if it gets no probe. No test is known to reach such a one.
pub fn functions(file: &Arc<File>) -> Result<HashMap<usize, (Function, Option<String>)>> {
    let language = &file.language;
    let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
    let mut functions = HashMap::new();
    for node in file.root().find_all(&language.function) {
        let why_untraced = if file.is_test_code(&node) {
            Some("test code".to_owned())
        } else if probe_place(&subject, &node)?.is_none() {
            let said = about(&subject, &node, language.why_untraced.as_ref())?;
            Some(said.map_or("the language file gives it no probe".to_owned(), |text| text.to_string()))
        } else {
            None
        };
        functions.insert(node.range().start, (file.describe(&node, &language.function), why_untraced));
    }
    Ok(functions)
}

/// The files that the probes under one root need. `count` is the number of probes in the whole tree.
pub fn support_files(language: &Language, root: &Root, count: usize) -> Result<Vec<(String, Vec<u8>)>> {
    let scope = root.scope().with("count", count);
    language.probe_files.iter().map(|(path, text)| Ok((path.text(&scope)?, text.text(&scope)?.into_bytes()))).collect()
}
