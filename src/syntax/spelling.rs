//! Tells a file's code from its comments and literals, for the few questions that only spelling can answer.

use regex::Regex;

use super::{File, Node, Span};

impl File {
    fn spans_where(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<Span> {
        self.root().dfs().filter(is_wanted).map(|node| node.range()).collect()
    }

    /// The matches that start in code, and not in a comment or a literal.
    pub fn matches_in_code(&self, pattern: &Regex) -> Vec<&str> {
        let is_literal = |node: &Node| self.language.verbatim.iter().any(|kind| *kind == node.kind());
        let prose = self.spans_where(|node| self.is_comment(node) || is_literal(node));
        let found = pattern.find_iter(self.text());
        found
            .filter(|found| !prose.iter().any(|span| span.contains(&found.start())))
            .map(|found| found.as_str())
            .collect()
    }

    pub fn without_comments(&self) -> String {
        let root = self.root();
        self.tokens(&root, &root.range(), &|_| false).join(" ")
    }
}
