//! A parsed source file: its text, its style, and the functions in it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow, ensure};
use ast_grep_core::AstGrep;
use ast_grep_core::matcher::MatcherExt;
use serde::{Deserialize, Serialize};

use super::variables::Variables;
use super::{Doc, Language, Matcher, Node, Span, covers, grammars, layout};
use crate::store::tree::differing_ranges;

pub const MAX_SOURCE_BYTES: usize = 8 << 20;

pub struct File {
    pub(super) language: Arc<Language>,
    parsed: AstGrep<Doc>,
    /// Bytes that are not UTF-8 are read as Latin-1, which gives the same bytes back whatever the real encoding is.
    latin1: bool,
    words: OnceLock<HashSet<String>>,
    indent_unit: OnceLock<String>,
    variables: Mutex<HashMap<usize, Arc<Variables>>>,
}

/// A function, or a type where there is no function.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// The enclosing types, outermost first, joined by dots.
    pub owner: String,
    /// The line of its name.
    pub line: usize,
    pub last_line: usize,
    /// The offset at which it starts.
    pub start: usize,
}

impl File {
    /// Parsing starts from one of the `recent` files if it is mostly the same text.
    pub(super) fn parse(language: Arc<Language>, bytes: &[u8], recent: Vec<Arc<File>>) -> Result<File> {
        ensure!(bytes.len() <= MAX_SOURCE_BYTES, "it is larger than the limit of 8 MiB");
        let utf8 = str::from_utf8(bytes);
        let text = utf8.map_or_else(|_| bytes.iter().map(|byte| char::from(*byte)).collect(), str::to_owned);
        ensure!(!text.contains(layout::is_marker), "it holds Unicode noncharacters");
        let parsed = match recent.iter().find_map(|file| file.reparsed(&text)) {
            Some(parsed) => parsed,
            None => AstGrep::try_new(&text, language.matchers.grammar).map_err(|error| anyhow!(error))?,
        };
        let is_broken = parsed.root().get_inner_node().has_error();
        let again = is_broken.then(|| grammars::second_reading(&text, language.matchers.grammar));
        let parsed = again.flatten().unwrap_or(parsed);
        let (words, indent_unit, variables) = Default::default();
        Ok(File { language, parsed, latin1: utf8.is_err(), words, indent_unit, variables })
    }

    fn reparsed(&self, text: &str) -> Option<AstGrep<Doc>> {
        let (old, new) = differing_ranges(self.text().as_bytes(), text.as_bytes());
        // Recovery from errors depends on the earlier tree, and a result must not depend on what was parsed before.
        let is_usual = !self.is_broken() && *self.parsed.lang() == self.language.matchers.grammar;
        if old.len().max(new.len()) * 4 > text.len() || !is_usual {
            return None;
        }
        let inserted_text = text.get(new)?.into();
        let mut parsed = self.parsed.clone();
        parsed
            .edit(ast_grep_core::source::Edit { position: old.start, deleted_length: old.len(), inserted_text })
            .ok()?;
        let broken = parsed.root().get_inner_node().has_error();
        (!broken).then_some(parsed)
    }

    pub fn text(&self) -> &str {
        self.parsed.source()
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.parsed.root()
    }

    pub fn is_broken(&self) -> bool {
        self.root().get_inner_node().has_error()
    }

    pub fn is_usable(&self) -> bool {
        self.language.tolerates_errors || !self.is_broken()
    }

    /// Text in this file's encoding.
    pub fn encode(&self, text: String) -> Result<Vec<u8>> {
        if !self.latin1 {
            return Ok(text.into_bytes());
        }
        text.chars()
            .map(|it| u8::try_from(it).map_err(|_| anyhow!("`{it}` does not fit the file's encoding")))
            .collect()
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.text().bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    pub(super) fn line_start(&self, offset: usize) -> usize {
        self.text()[..offset].rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// The leading white space of the line that holds `offset`.
    pub(super) fn indent_at(&self, offset: usize) -> &str {
        layout::leading_space(&self.text()[self.line_start(offset)..])
    }

    pub(super) fn newline(&self) -> &'static str {
        if self.text().split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// The most common step by which a line is indented under one that opens a block.
    pub(super) fn indent_unit(&self) -> &str {
        self.indent_unit.get_or_init(|| {
            let lines: Vec<&str> = self.text().lines().filter(|line| !line.trim().is_empty()).collect();
            let mut counts = std::collections::BTreeMap::new();
            for pair in lines.windows(2).filter(|pair| pair[0].trim_end().ends_with(['{', ':'])) {
                let step = layout::leading_space(pair[1]).strip_prefix(layout::leading_space(pair[0]));
                *counts.entry(step.unwrap_or_default()).or_insert(0) += 1;
            }
            counts.remove("");
            counts.into_iter().max_by_key(|(_, count)| *count).map_or("    ", |(step, _)| step).to_owned()
        })
    }

    /// Whether a name stands anywhere in the file's code.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let collect = || {
            let root = self.root();
            let leaves = root.dfs().filter(|node| node.is_named() && node.is_leaf() && !self.is_comment(node));
            leaves.map(|node| node.text().into_owned()).collect()
        };
        self.text().contains(name) && self.words.get_or_init(collect).contains(name)
    }

    pub(super) fn is_comment(&self, node: &Node) -> bool {
        self.language.comments.iter().any(|kind| *kind == node.kind())
    }

    /// The smallest node that covers a span.
    pub(super) fn covering(&self, span: &Span) -> Node<'_> {
        let inner = self.root().get_inner_node().descendant_for_byte_range(span.start, span.end);
        inner.map_or_else(|| self.root(), |inner| self.parsed.adopt(inner))
    }

    /// The node itself or its nearest ancestor that matches.
    pub(super) fn closest<'a>(node: &Node<'a>, matcher: &Matcher) -> Option<Node<'a>> {
        std::iter::once(node.clone()).chain(node.ancestors()).find(|it| it.matches(matcher))
    }

    pub(super) fn is_test_code(&self, node: &Node) -> bool {
        self.language.test_code.as_ref().is_some_and(|matcher| File::closest(node, matcher).is_some())
    }

    pub(super) fn function_nodes(&self) -> Vec<Node<'_>> {
        let found = self.root().find_all(&self.language.function).map(Node::from).collect::<Vec<_>>();
        found.into_iter().filter(|node| !self.is_test_code(node)).collect()
    }

    /// Those of production code.
    pub fn functions(&self) -> Vec<Function> {
        self.function_nodes().iter().map(|node| self.describe(node, &self.language.function)).collect()
    }

    pub(super) fn owners(&self, node: &Node) -> String {
        let mut names: Vec<String> =
            node.ancestors().filter_map(|it| Some(name_of(it, &self.language.owner)?.text().into())).collect();
        names.reverse();
        names.join(".")
    }

    pub(super) fn describe(&self, node: &Node, matcher: &Matcher) -> Function {
        let name = name_of(node.clone(), matcher);
        Function {
            line: name.as_ref().unwrap_or(node).start_pos().line() + 1,
            name: name.map(|it| it.text().into_owned()).unwrap_or_default(),
            owner: self.owners(node),
            last_line: node.end_pos().line() + 1,
            start: node.range().start,
        }
    }

    pub fn function_at(&self, span: &Span) -> Option<Function> {
        let matcher = &self.language.function;
        File::closest(&self.covering(span), matcher).map(|node| self.describe(&node, matcher))
    }

    /// The first and the last character of a line's code.
    fn ends_of_line(&self, line: usize) -> Vec<Span> {
        let mut lines = self.text().split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        let code = lines.next().unwrap_or_default().char_indices().filter(|(_, it)| !it.is_whitespace());
        let mut spans = code.map(|(at, it)| start + at..start + at + it.len_utf8());
        spans.clone().take(1).chain(spans.next_back()).collect()
    }

    pub fn function_of_line(&self, line: usize) -> Option<Function> {
        self.ends_of_line(line).iter().find_map(|span| self.function_at(span))
    }

    /// The name of the function that holds a line, and the types that do.
    pub fn holders_of_line(&self, line: usize) -> (Option<String>, String) {
        let owners =
            || self.ends_of_line(line).first().map(|span| self.owners(&self.covering(span))).unwrap_or_default();
        self.function_of_line(line).map_or_else(|| (None, owners()), |it| (Some(it.name), it.owner))
    }

    pub fn type_at(&self, span: &Span) -> Option<Function> {
        let matcher = &self.language.owner;
        let strictly_outside = |node: &Node| node.range() != *span && covers(&node.range(), span);
        let covering = self.covering(span);
        let mut around = std::iter::once(covering.clone()).chain(covering.ancestors());
        around.find(|node| strictly_outside(node) && node.matches(matcher)).map(|node| self.describe(&node, matcher))
    }

    /// The variables of the outermost function around a node.
    pub(super) fn variables_around(&self, node: &Node) -> Arc<Variables> {
        let functions =
            std::iter::once(node.clone()).chain(node.ancestors()).filter(|it| it.matches(&self.language.function));
        let Some(outermost) = functions.last() else { return Arc::default() };
        let mut known = self.variables.lock().expect("not poisoned");
        known
            .entry(outermost.range().start)
            .or_insert_with(|| Arc::new(Variables::of(&outermost, &self.language)))
            .clone()
    }

    /// The tokens under a node that touch `within`, without comments and without the nodes that `skip` picks.
    pub(super) fn tokens<'a>(&'a self, node: &Node<'a>, within: &Span, skip: &dyn Fn(&Node) -> bool) -> Vec<&'a str> {
        let (mut tokens, mut pending) = (Vec::new(), vec![Some(node.clone())]);
        while let Some(next) = pending.pop() {
            // None stands for the end of an indented block.
            let Some(next) = next else {
                tokens.push("}");
                continue;
            };
            if !touches(&next.range(), within) || self.is_comment(&next) || skip(&next) {
                continue;
            }
            if self.language.indented.iter().any(|kind| *kind == next.kind()) {
                tokens.push("{");
                pending.push(None);
            }
            if next.is_leaf() || self.language.verbatim.iter().any(|kind| *kind == next.kind()) {
                tokens.push(&self.text()[next.range()]);
            } else {
                pending.extend(next.children().map(Some).collect::<Vec<_>>().into_iter().rev());
            }
        }
        tokens
    }

    /// A node's tokens with one space between them, so that layout and comments do not count.
    pub(super) fn code<'a>(&'a self, node: &Node<'a>) -> String {
        self.tokens(node, &node.range(), &|_| false).join(" ")
    }

    /// The nodes that match and touch a span.
    pub(super) fn matches_touching(&self, matcher: &Matcher, span: &Span) -> Vec<Node<'_>> {
        let (mut found, mut pending) = (Vec::new(), vec![self.root()]);
        while let Some(next) = pending.pop() {
            pending.extend(next.children().filter(|child| touches(&child.range(), span)));
            found.extend(next.matches(matcher).then_some(next));
        }
        found
    }
}

fn touches(a: &Span, b: &Span) -> bool {
    a.start <= b.end && b.start <= a.end
}

fn name_of<'a>(node: Node<'a>, matcher: &Matcher) -> Option<Node<'a>> {
    matcher.match_node(node)?.get_env().get_match("NAME").cloned()
}
