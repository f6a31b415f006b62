//! Keeps new lines within the width of their file, by breaking a list of arguments or parameters.

use std::collections::HashSet;

use anyhow::Result;

use super::rewrite::{self, Rewritten, Splice};
use super::{File, Node, Span};

/// The widest of the usual style guides' limits.
const WIDEST: usize = 120;
/// A file keeps to a width although one line in this many, such as a link, is wider.
const LINES_FOR_EACH_EXCEPTION: usize = 100;

fn width_of(line: &str) -> usize {
    line.trim_end().chars().count()
}

/// The lines of `text` that are wider than `width` and that `before` lacks, without their indentation.
fn new_long_lines(before: &File, text: &str, width: usize) -> Vec<Span> {
    let old: HashSet<&str> = before.text().lines().filter(|line| width_of(line) > width).map(str::trim).collect();
    let (mut long, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        if width_of(line) > width && !old.contains(line.trim()) {
            long.push(start + line.len() - line.trim_start().len()..start + line.trim_end().len());
        }
        start += line.len();
    }
    long
}

impl File {
    /// The narrowest of the language's usual widths that the file keeps to.
    fn width(&self) -> usize {
        let widths: Vec<usize> = self.text().lines().map(width_of).collect();
        let is_kept = |limit: &usize| {
            widths.iter().filter(|width| *width > limit).count() <= widths.len() / LINES_FOR_EACH_EXCEPTION
        };
        self.language.wrapping.widths.iter().copied().find(is_kept).unwrap_or(WIDEST)
    }

    /// Breaks the long lines that a rewrite of this file made, and says whether all fit then.
    pub(super) fn wrapped(&self, rewritten: Rewritten) -> Result<(Rewritten, bool)> {
        let width = self.width();
        let long = new_long_lines(self, &rewritten.text, width);
        if long.is_empty() {
            return Ok((rewritten, true));
        }
        let after = self.language.parse(&self.encode(rewritten.text)?)?;
        let splices: Vec<Splice> = long.iter().flat_map(|line| after.breaks_in(line, width)).collect();
        // An empty mark stays lost.
        let marks: Vec<Span> = rewritten.marks.into_iter().map(Option::unwrap_or_default).collect();
        let wrapped = rewrite::apply(&after, &splices, &marks)?;
        let fits = new_long_lines(self, &wrapped.text, width).is_empty();
        Ok((wrapped, fits))
    }

    /// Breaks the longest list that lies on a line.
    fn breaks_in(&self, line: &Span, width: usize) -> Vec<Splice> {
        let style = &self.language.wrapping;
        let openings = self.text()[line.clone()].match_indices('(').map(|(at, _)| line.start + at);
        let lists = openings.filter_map(|at| self.covering(&(at..at + 1)).parent());
        let lists = lists.filter(|list| style.lists.iter().any(|kind| *kind == list.kind()));
        let is_plain = |list: &Node| list.children().all(|it| !self.is_comment(&it) && !it.text().starts_with("..."));
        let is_in_text =
            |list: &Node| list.ancestors().any(|it| self.language.verbatim.iter().any(|kind| *kind == it.kind()));
        let lists = lists.filter(|list| list.range().end <= line.end && is_plain(list) && !is_in_text(list));
        let Some(list) = lists.max_by_key(|list| list.range().len()) else { return Vec::new() };
        let items: Vec<Span> = list.children().filter(Node::is_named).map(|item| item.range()).collect();
        let Some(last) = items.last() else { return Vec::new() };

        let (indent, unit, newline) = (self.indent_at(line.start), self.indent_unit(), self.newline());
        let break_before = |item: &Span, steps: usize| Splice {
            start: self.text()[..item.start].trim_end().len(),
            end: item.start,
            text: format!("{newline}{indent}{}", unit.repeat(steps)),
        };
        if style.one_to_a_line {
            let close = Splice { start: last.end, end: list.range().end - 1, text: format!(",{newline}{indent}") };
            return items.iter().map(|item| break_before(item, 1)).chain([close]).collect();
        }
        let margin = self.line_start(line.start) + width;
        vec![break_before(items.iter().find(|item| item.end >= margin).unwrap_or(last), 2)]
    }
}
