//! Blocks: runs of statements that a test enters together, and those of them that an edit lies in.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::loops::Counting;
use super::matchers::Matchers;
use super::{File, Matcher, Node};
use crate::source::{At, Mistakes};
use crate::spec;

/// A language's `blocks` table, compiled.
pub(super) struct Dividing {
    statement: Matcher,
    branching: Matcher,
    jumps: Option<Matcher>,
    far_reaching: Option<Regex>,
    pub(super) loops: Option<Counting>,
}

impl Dividing {
    pub(super) fn compile(written: spec::language::Blocks, matchers: &Matchers, at: &At) -> Result<Dividing, Mistakes> {
        Ok(Dividing {
            statement: matchers.compile(&written.statement, &at.at("statement"))?,
            branching: matchers.compile(&written.branching, &at.at("branching"))?,
            jumps: written.jumps.map(|rule| matchers.compile(&rule, &at.at("jumps"))).transpose()?,
            far_reaching: written.far_reaching.map(|pattern| at.at("far_reaching").regex(&pattern)).transpose()?,
            loops: written.loops.map(|loops| Counting::compile(loops, matchers, &at.at("loops"))).transpose()?,
        })
    }
}

/// A place with a probe, by its offset in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Entry {
    Function(usize),
    Block(usize),
    /// Any loop of the file that comes near the limit on its turns.
    LongLoop,
}

/// Where a test must get to for an edit to have any effect.
pub struct Entries {
    pub places: Vec<Entry>,
    /// False if a whole function stands for an edit that may lie in one of its branches.
    pub are_nearest: bool,
}

impl File {
    pub(super) fn is_statement(&self, node: &Node) -> bool {
        let matches = |blocks: &Dividing| node.matches(&blocks.statement);
        node.is_named() && !self.is_comment(node) && self.language.blocks.as_ref().is_some_and(matches)
    }

    /// A function's own statements at any depth, in order. None if it is one block.
    pub(super) fn statements_in<'a>(&self, function: &Node<'a>) -> Vec<Node<'a>> {
        let Some(blocks) = &self.language.blocks else { return Vec::new() };
        if blocks.jumps.as_ref().is_some_and(|jumps| function.find(jumps).is_some()) {
            return Vec::new();
        }
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(function.children()));
        while let Some(node) = pending.pop() {
            if !node.matches(&self.language.function) {
                pending.extend(node.children().filter(|child| !child.is_leaf() || child.is_named()));
            }
            found.extend(self.is_statement(&node).then_some(node));
        }
        found.sort_by_key(|node| node.range().start);
        found
    }

    /// The statements that start the blocks of a function, apart from the first, which its own probe stands for.
    pub(super) fn block_starts<'a>(&self, function: &Node<'a>) -> Vec<Node<'a>> {
        let Some(blocks) = &self.language.blocks else { return Vec::new() };
        let starts_block = |node: &Node| {
            let mut earlier = std::iter::successors(node.prev(), Node::prev);
            earlier.find(|node| self.is_statement(node)).is_none_or(|previous| previous.matches(&blocks.branching))
        };
        self.statements_in(function).into_iter().skip(1).filter(starts_block).collect()
    }

    /// None if the edit is not all within functions.
    pub fn entries_to(&self, edited: &File) -> Option<Entries> {
        let far_reaching = self.language.blocks.as_ref().and_then(|blocks| blocks.far_reaching.as_ref());
        let mut entries = Entries { places: Vec::new(), are_nearest: true };
        for change in self.changes(edited) {
            let function = File::closest(&change.node, &self.language.function)?;
            let is_local = far_reaching.is_none_or(|pattern| !pattern.is_match(&change.code));
            let starts = if is_local { self.block_starts(&function) } else { Vec::new() };
            entries.are_nearest &= is_local && !self.statements_in(&function).is_empty();
            let around = std::iter::successors(Some(change.node), Node::parent);
            let statements = around.take_while(|node| node.node_id() != function.node_id());
            let mut earlier = statements
                .filter(|node| self.is_statement(node))
                .flat_map(|node| std::iter::successors(Some(node), Node::prev));
            let start = earlier.find(|node| starts.iter().any(|start| start.node_id() == node.node_id()));
            let entry = start.map_or(Entry::Function(function.range().start), |node| Entry::Block(node.range().start));
            entries.places.push(entry);
        }
        Some(entries).filter(|entries| !entries.places.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tests::parse;

    /// The code at each entry, up to the end of its line.
    fn entries(language: &str, clean: &str, old: &str, new: &str) -> Option<Vec<String>> {
        assert_eq!(clean.matches(old).count(), 1, "{old}");
        let found = parse(language, clean).entries_to(&parse(language, &clean.replace(old, new)))?;
        let line = |entry| match entry {
            Entry::Function(at) | Entry::Block(at) => clean[at..].lines().next().unwrap().to_owned(),
            Entry::LongLoop => unreachable!("no edit lies there"),
        };
        Some(found.places.into_iter().map(line).collect())
    }

    #[test]
    fn an_edit_lies_in_the_innermost_block_that_must_run_before_it() {
        let code =
            "import os\nN = 1\ndef f(a):\n    b = 2\n    if a:\n        g(3)\n        h(4)\n    c = 5\n    return c\n";
        for (old, new, expected) in [
            ("2", "9", Some("def f(a):")),
            ("if a", "if not a", Some("def f(a):")),
            ("4", "9", Some("g(3)")),
            ("        h(4)\n", "", Some("g(3)")),
            ("h(4)\n", "h(4)\n        return\n", Some("g(3)")),
            ("h(4)\n", "h(4)\n    else:\n        return\n", Some("def f(a):")),
            ("return c", "return a", Some("c = 5")),
            ("h(4)", "yield 4", Some("def f(a):")),
            ("N = 1", "N = 9", None),
            ("import os", "import posix as os", None),
        ] {
            assert_eq!(entries("python", code, old, new), expected.map(|line| vec![line.to_owned()]), "{new}");
        }
    }

    #[test]
    fn every_language_divides_a_function_at_its_branches() {
        let body = "{\ng(1);\nif (a) {\ng(2);\nreturn;\n}\ng(3);\ng(4);\n}\n";
        for (language, head, end) in [
            ("java", "class A { void f(boolean a) ", "}"),
            ("go", "package p\nfunc f(a bool) ", ""),
            ("javascript", "function f(a) ", ""),
            ("typescript", "function f(a: boolean) ", ""),
            ("rust", "fn f(a: bool) ", ""),
            ("c", "void f(int a) ", ""),
            ("cpp", "void f(int a) ", ""),
        ] {
            let code = [head, body, end].concat();
            assert_eq!(entries(language, &code, "return;", "g(5);").unwrap(), ["g(2);"], "{language}");
            assert_eq!(entries(language, &code, "g(4);\n", "").unwrap(), ["g(3);"], "{language}");
        }
    }

    #[test]
    fn code_that_can_be_entered_from_the_side_counts_from_further_out() {
        let jumping = "void f(int a) {\nCHECK(a);\nif (a) { g(1); }\ng(2);\nout:\ng(3);\n}\n";
        assert_eq!(entries("c", jumping, "3", "9").unwrap(), ["void f(int a) {"]);
        let choosing = "void f(int a) {\nswitch (a) {\ncase 1:\ng(2);\nbreak;\n}\n}\n";
        assert_eq!(entries("c", choosing, "g(2)", "g(9)").unwrap(), ["g(2);"]);
        assert_eq!(entries("c", choosing, "case 1", "case 9").unwrap(), ["void f(int a) {"]);
    }
}
