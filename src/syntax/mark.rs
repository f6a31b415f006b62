//! Where a bug is in a file, and what it replaced.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rewrite::Splice;
use super::{File, Function, Node, Span, covers, edits, layout};
use crate::spec::bug_type;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    /// The whole nodes that hold the bug. Where code was deleted, its neighbour.
    pub span: Span,
    /// Known only for a bug of one edit, and only until a transform has changed what the clean code's names mean.
    pub clean: Option<Clean>,
    /// The locals that deleted code used. Only a function that still has them can be the bug's location.
    pub needs: Vec<String>,
}

/// The clean code, with its lines indented from its first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Clean {
    Replaced(String),
    DeletedAbove(String),
    DeletedBelow(String),
}

impl Mark {
    /// Marks the first of the edits that turned `clean` into `buggy`.
    pub fn of_edits(clean: &File, buggy: &File, edits: &[Splice]) -> Mark {
        let first = edits.first().map_or(0..0, |first| {
            let earlier = edits[1..].iter().filter(|it| it.end <= first.start);
            let start = earlier.fold(first.start, |start, it| start + it.text.len() - (it.end - it.start));
            let lead = first.text.len() - first.text.trim_start().len();
            start + lead..start + lead + first.text.trim().len()
        });
        let span = match edits.first().filter(|edit| ends_function(clean, edit)) {
            Some(_) => {
                let end = buggy.text()[..first.start].trim_end().len();
                whole_nodes(buggy, &(buggy.line_start(end) + buggy.indent_at(end).len()..end))
            }
            None => whole_nodes(buggy, &first),
        };
        let old = |span: Span| {
            let text = clean.text().get(span.clone())?;
            Some(layout::dedented(text.trim(), clean.indent_at(span.end - text.trim_start().len())))
        };
        let deleted = edits.first().filter(|it| it.text.is_empty()).map(|it| it.start..it.end);
        let inputs = deleted.iter().flat_map(|span| clean.variables_around(&clean.covering(span)).inputs(span));
        let needs = inputs.map(|name| clean.text()[name].to_owned()).collect();
        let clean = match edits {
            [edit] if edit.text.is_empty() && edit.start <= span.start => {
                old(edit.start..edit.end).map(Clean::DeletedAbove)
            }
            [edit] if edit.text.is_empty() && span.end <= edit.start => {
                old(edit.start..edit.end).map(Clean::DeletedBelow)
            }
            [edit] if covers(&span, &(edit.start..edit.start + edit.text.len())) => {
                old(span.start..span.end + (edit.end - edit.start) - edit.text.len()).map(Clean::Replaced)
            }
            _ => None,
        };
        Mark { span, clean, needs }
    }

    /// The same bug at `span` of a rewritten file, unless its function there lacks what the deleted code used.
    pub fn moved(&self, file: &File, span: Span) -> Option<Mark> {
        let function = File::closest(&file.covering(&span), &file.language.function);
        let words = function.map(|it| file.tokens(&it, &it.range(), &|_| false)).unwrap_or_default();
        let fits = self.needs.iter().all(|name| words.contains(&name.as_str()));
        fits.then(|| Mark { span, clean: None, needs: self.needs.clone() })
    }

    /// The same bug after any edit: where its code has gone, or else where that was.
    pub fn followed(&self, before: &File, after: &File) -> Mark {
        if let Some(span) = after_new_layout(&self.span, before.text(), after.text()) {
            return Mark { span: whole_nodes(after, &span), clean: None, needs: self.needs.clone() };
        }
        let mut shift = 0;
        let changed: Vec<(Span, Span)> = edits::between(before, after)
            .into_iter()
            .map(|it| {
                let start = it.start.saturating_add_signed(shift);
                shift += it.text.len() as isize - (it.end - it.start) as isize;
                (it.start..it.end, start..start + it.text.len())
            })
            .collect();
        let moved = |offset: usize, is_end: bool| {
            let earlier = changed.iter().rfind(|(old, _)| old.start < offset || (!is_end && old.start == offset));
            earlier.map_or(offset, |(old, new)| match offset.checked_sub(old.end) {
                Some(past) => new.end + past,
                None if is_end => new.end,
                None => new.start,
            })
        };
        let start = moved(self.span.start, false);
        let in_place = start..moved(self.span.end, true).max(start);
        let words: Vec<String> = before.text()[self.span.clone()].split_whitespace().map(regex::escape).collect();
        let copies = regex::Regex::new(&words.join(r"\s*")).ok();
        let copies: Vec<Span> = copies.iter().flat_map(|it| it.find_iter(after.text())).map(|it| it.range()).collect();
        let is_new = |copy: &&Span| changed.iter().any(|(_, new)| new.start < copy.end && copy.start < new.end);
        let copy = copies.iter().find(|it| covers(&in_place, it)).or_else(|| copies.iter().find(is_new));
        Mark { span: whole_nodes(after, copy.unwrap_or(&in_place)), clean: None, needs: self.needs.clone() }
    }

    /// The function that holds the bug or, for a bug of a whole type, that type; and the bug's line.
    pub fn locate(&self, file: &File, extent: bug_type::Extent) -> (Function, usize) {
        let function = file.function_at(&self.span).filter(|_| extent == bug_type::Extent::Function);
        match function {
            Some(function) => {
                let line = file.line_of(self.span.start).max(function.line);
                (function, line)
            }
            None => {
                let mut owner = file.type_at(&self.span).unwrap_or_default();
                owner.owner = [owner.owner.as_str(), &owner.name].join(".").trim_start_matches('.').to_owned();
                let is_of_one_line = owner.name.is_empty() || extent == bug_type::Extent::Function;
                let line = if is_of_one_line { file.line_of(self.span.start) } else { owner.line };
                (owner, line)
            }
        }
    }
}

/// Where the words of a span are, if the edit changed only white space and punctuation, as a formatter does.
fn after_new_layout(span: &Span, before: &str, after: &str) -> Option<Span> {
    let letters = |text: &str| Vec::from_iter(text.char_indices().filter(|(_, letter)| letter.is_alphanumeric()));
    let (old, new) = (letters(before), letters(after));
    if before == after || !old.iter().map(|(_, letter)| letter).eq(new.iter().map(|(_, letter)| letter)) {
        return None;
    }
    let index = |offset: usize| old.partition_point(|(at, _)| *at < offset);
    let own = &new[index(span.start)..index(span.end)];
    let ((start, _), (last, letter)) = own.first().zip(own.last())?;
    Some(*start..last + letter.len_utf8())
}

/// Whether an edit deletes the end of a function that has no closing token, so that what follows the gap is outside it.
fn ends_function(clean: &File, edit: &Splice) -> bool {
    let deleted = &clean.text()[edit.start..edit.end];
    let code = edit.end - deleted.trim_start().len()..edit.start + deleted.trim_end().len();
    let function = (edit.text.is_empty() && code.start < code.end).then(|| clean.function_at(&code)).flatten();
    let is_indented = !clean.language.indented.is_empty();
    is_indented && function.is_some_and(|it| it.start < code.start && it.last_line <= clean.line_of(code.end))
}

/// The run of siblings that covers a span. Where code was deleted, the sibling that follows or else precedes the gap.
fn whole_nodes(file: &File, span: &Span) -> Span {
    let around = if span.is_empty() { span.start.saturating_sub(1)..span.end + 1 } else { span.clone() };
    let smallest = file.covering(&around);
    let node =
        std::iter::successors(Some(smallest), |it| it.parent()).find(|it| it.is_named()).unwrap_or_else(|| file.root());
    let children: Vec<Span> =
        node.children().filter(|it: &Node| it.is_named() && !file.is_comment(it)).map(|it| it.range()).collect();
    if span.is_empty() {
        return children.iter().find(|it| it.end > span.start).or(children.last()).cloned().unwrap_or(node.range());
    }
    let touched: Vec<&Span> = children.iter().filter(|it| it.start < span.end && span.start < it.end).collect();
    let run = touched.first().zip(touched.last()).map(|(first, last)| first.start..last.end);
    // Outside a function the node may be a long table, and nothing is rewritten around it.
    run.filter(|run| covers(run, span) || file.function_at(span).is_none()).unwrap_or(node.range())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formatter_does_not_move_a_bug_to_the_same_word_elsewhere() {
        let (before, after) = ("f(low, 'a', low)", "f(\n    low,\n    \"a\",\n    low,\n)");
        let second = |text: &str| text.rfind("low").map(|start| start..start + 3);
        assert_eq!(after_new_layout(&second(before).unwrap(), before, after), second(after));
        assert_eq!(after_new_layout(&(2..5), before, "g(low, 'a', low)"), None);
    }
}
