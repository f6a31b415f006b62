//! Says which part of a matcher declined, by adding its parts one at a time until no node is left.

use ast_grep_core::tree_sitter::LanguageExt;
use ast_grep_core::{Matcher, Pattern};
use serde_json::json;

use super::tree_view::quote;
use super::{File, Node, Span, covers};
use crate::source::{Json, MAX_DEPTH, Table};

/// The parts that pick a node come before those that ask about its surroundings.
const FIRST_KEYS: [&str; 4] = ["kind", "pattern", "any", "regex"];
const KINDS_SHOWN: usize = 4;

/// One key of a matcher. A node must fit them all.
struct Part<'a> {
    key: &'a str,
    value: &'a Json,
    /// The shared matcher that it came from.
    shared: Option<&'a str>,
}

impl Part<'_> {
    fn shown(&self, file: &File) -> String {
        let value =
            toml::Value::try_from(self.value).map_or_else(|_| self.value.to_string(), |value| value.to_string());
        let origin = self.shared.map(|name| format!(" in the shared matcher `{name}`")).unwrap_or_default();
        let pattern = if self.key == "pattern" { self.value } else { &self.value["pattern"] };
        let reading = pattern.as_str().and_then(|pattern| kind_of_pattern(pattern, file));
        let reading = reading.map(|kind| format!(", whose pattern is read as the kind {kind}")).unwrap_or_default();
        format!("`{} = {value}`{origin}{reading}", self.key)
    }
}

/// A pattern is parsed out of context, so it may be another kind of code than its author thinks.
fn kind_of_pattern(pattern: &str, file: &File) -> Option<String> {
    let grammar = file.language.matchers.grammar;
    let id = Pattern::try_new(pattern, grammar).ok()?.potential_kinds()?.iter().next()?;
    grammar.get_ts_language().node_kind_for_id(id.try_into().ok()?).map(str::to_owned)
}

fn parts<'a>(matcher: &'a Json, from: Option<&'a str>, shared: &'a Table, depth: usize) -> Vec<Part<'a>> {
    let mut found = Vec::new();
    for (key, value) in matcher.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("all", Json::Array(items)) => found.extend(items.iter().flat_map(|item| parts(item, from, shared, depth))),
            ("matches", Json::String(name)) if shared.contains_key(name) && depth < MAX_DEPTH => {
                found.extend(parts(&shared[name], Some(name), shared, depth + 1));
            }
            _ => found.push(Part { key, value, shared: from }),
        }
    }
    found
}

/// None if some node fits the whole matcher. `meant` is where the author expects a match.
pub fn explain(matcher: &Json, file: &File, meant: &Span) -> Option<String> {
    let matchers = &file.language.matchers;
    let mut parts = parts(matcher, None, &matchers.shared, 0);
    parts.sort_by_key(|part| FIRST_KEYS.iter().position(|key| *key == part.key).unwrap_or(FIRST_KEYS.len()));
    let root = file.root();
    let mut so_far = Vec::new();
    let mut nearest: Option<Node> = None;
    for part in &parts {
        so_far.push(json!({ part.key: part.value }));
        let partial = matchers.build(&json!({ "all": so_far })).ok()?;
        let fitting = root.dfs().filter(|node| node.matches(&partial));
        let best = fitting.min_by_key(|node| (!covers(&node.range(), meant), node.range().start.abs_diff(meant.start)));
        match (best, &nearest) {
            (Some(node), _) => nearest = Some(node),
            (None, Some(node)) => {
                let line = file.line_of(node.range().start);
                return Some(format!("line {line}, {}: `match` declined at {}", quote(&node.text()), part.shown(file)));
            }
            (None, None) => {
                let kinds = kinds_around(file, meant);
                return Some(format!(
                    "`match` declined: no node fits {}; the code to change is in {kinds}",
                    part.shown(file)
                ));
            }
        }
    }
    None
}

/// From the inside out.
fn kinds_around(file: &File, span: &Span) -> String {
    let around = std::iter::successors(Some(file.covering(span)), Node::parent).filter(Node::is_named);
    around.take(KINDS_SHOWN).map(|node| node.kind().into_owned()).collect::<Vec<_>>().join(" < ")
}
