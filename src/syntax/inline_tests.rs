//! Tests that stand inside a production file: taking them out, and putting them into another version of it.

use super::edits::squeezed;
use super::{File, Span, covers};
use crate::store::tree::differing_ranges;

impl File {
    /// Each with what is attached to it, in order.
    fn test_spans(&self) -> Vec<Span> {
        let Some(matcher) = &self.language.test_code else { return Vec::new() };
        let mut spans: Vec<Span> = Vec::new();
        for node in self.root().find_all(matcher) {
            let is_attached = |it: &super::Node| self.language.attached.iter().any(|kind| *kind == it.kind());
            let earlier = node.prev_all().take_while(|it| is_attached(it) || self.is_comment(it));
            let start = earlier.last().map_or(node.range().start, |it| it.range().start);
            if spans.last().is_none_or(|outer| outer.end <= start) {
                spans.push(start..node.range().end);
            }
        }
        spans
    }

    /// The text without its tests, and each test with the number of bytes other than white space before its place.
    fn split_tests(&self) -> (String, Vec<(usize, &str)>) {
        let (mut code, mut tests, mut from) = (String::new(), Vec::new(), 0);
        for span in self.test_spans() {
            code += &self.text()[from..span.start];
            from = span.end;
            tests.push((squeezed(&code).len(), &self.text()[span]));
        }
        (code + &self.text()[from..], tests)
    }

    /// The first line, the last line and the text of each test.
    pub fn inline_tests(&self) -> Vec<([usize; 2], &str)> {
        let placed = |span: Span| ([self.line_of(span.start), self.line_of(span.end - 1)], &self.text()[span]);
        self.test_spans().into_iter().map(placed).collect()
    }

    pub fn without_tests(&self) -> String {
        self.split_tests().0
    }

    /// Whether the two differ in their tests alone, and in the white space around those.
    pub fn has_code_of(&self, other: &File) -> bool {
        let code = |file: &File| {
            let (spans, root) = (file.test_spans(), file.root());
            let tokens = file.tokens(&root, &root.range(), &|it| spans.iter().any(|span| covers(span, &it.range())));
            (tokens.join(" "), squeezed(&file.without_tests()))
        };
        self.language.test_code.is_some() && code(self) == code(other)
    }

    /// This file's code with the tests of `other`. One that stood amid code which differs goes to the end.
    pub fn with_tests_of(&self, other: &File) -> String {
        let (mut text, (their_code, tests)) = (self.without_tests(), other.split_tests());
        let (ours, theirs) = differing_ranges(squeezed(&text).as_bytes(), squeezed(&their_code).as_bytes());
        let solid = text.char_indices().filter(|(_, it)| !it.is_whitespace());
        let ends: Vec<usize> = solid.flat_map(|(at, it)| vec![at + it.len_utf8(); it.len_utf8()]).collect();
        let mut placed: Vec<(usize, &str)> = Vec::new();
        for (before, test) in tests {
            let before = match before {
                _ if before >= theirs.end => before - theirs.end + ours.end,
                _ if before <= theirs.start => before,
                _ => ends.len(),
            };
            placed.push((before.checked_sub(1).map_or(0, |last| ends[last]), test));
        }
        placed.sort_by_key(|(at, _)| *at);
        for (at, test) in placed.into_iter().rev() {
            text.insert_str(at, &format!("\n{test}\n"));
        }
        text
    }
}
