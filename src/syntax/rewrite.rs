//! Edits to a file's text, and where marked spans end up after them.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{File, Span, layout};

/// What ends the line before a block's first statement: a brace, a colon or a docstring.
const OPENINGS: [&str; 3] = ["{", ":", "\"\"\""];

#[derive(Clone, Copy)]
pub(super) enum Placement {
    Replace,
    Delete,
    Before,
    After,
}

/// Puts `text` in place of the bytes from `start` to `end` of the file, read as UTF-8.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Splice {
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Splice {
    pub(super) fn new(file: &File, placement: Placement, target: Span, text: &str) -> Splice {
        // The newline before a TOML string's closing quotes is not meant as code.
        let text = text.strip_suffix('\n').unwrap_or(text);
        let (span, text) = match placement {
            Placement::Replace => (target.clone(), text.to_owned()),
            Placement::Delete => (whole_lines(file, &target), String::new()),
            Placement::Before => (target.start..target.start, format!("{text}\n")),
            Placement::After => {
                let end = past_trailing_comment(file, target.end);
                (end..end, format!("\n{text}"))
            }
        };
        Splice { start: span.start, end: span.end, text: layout::lay_out(file, &text, file.indent_at(target.start)) }
    }
}

fn past_trailing_comment(file: &File, end: usize) -> usize {
    let next = end + layout::leading_space(&file.text()[end..]).len();
    let node = file.covering(&(next..next + 1));
    let comment = std::iter::successors(Some(node), |it| it.parent()).take(2).find(|it| file.is_comment(it));
    comment.map_or(end, |it| it.range().start + it.text().trim_end().len())
}

/// The span with its lines if nothing else is on them, and a blank line that would be left over.
fn whole_lines(file: &File, span: &Span) -> Span {
    let text = file.text();
    let line_end = |offset: usize| text[offset..].find('\n').map_or(text.len(), |newline| offset + newline + 1);
    let is_blank = |span: Span| text[span].trim().is_empty();
    let last = past_trailing_comment(file, span.end);
    let (start, end) = (file.line_start(span.start), line_end(last));
    if !is_blank(start..span.start) || !is_blank(last..end) {
        return span.start..span.end + layout::leading_space(&text[span.end..]).len();
    }
    let (above, below) = (file.line_start(start.saturating_sub(1))..start, end..line_end(end));
    let closes = text[below.clone()].trim_start().starts_with('}');
    if is_blank(above.clone()) && (is_blank(below.clone()) || closes) {
        above.start..end
    } else if is_blank(below.clone()) && OPENINGS.iter().any(|end| text[above.clone()].trim_end().ends_with(end)) {
        start..below.end
    } else {
        start..end
    }
}

pub struct Rewritten {
    pub text: String,
    /// Where each mark is now; none if the edits dropped it.
    pub marks: Vec<Option<Span>>,
}

/// Fails if two edits overlap.
pub fn apply(file: &File, splices: &[Splice], marks: &[Span]) -> Result<Rewritten> {
    let mut ordered: Vec<&Splice> = splices.iter().collect();
    ordered.sort_by_key(|splice| (splice.start, splice.end));
    let old = file.text();
    let mut text = String::with_capacity(old.len() + 256);
    // For each marker, where it stands, and whether it came through unedited text.
    let mut ends: Vec<Option<(usize, bool)>> = vec![None; marks.len() * 2];
    let mut note = |marker: char, at: usize, in_place: bool| {
        let end = layout::marker_number(marker).and_then(|number| ends.get_mut(number));
        if let Some(end) = end.filter(|end| end.is_none_or(|(_, was_in_place)| was_in_place && !in_place)) {
            *end = Some((at, in_place));
        }
    };
    let mut offset = 0;
    for splice in ordered.into_iter().chain([&Splice { start: old.len(), end: old.len(), text: String::new() }]) {
        let kept = old.get(offset..splice.start).filter(|_| old.get(splice.start..splice.end).is_some());
        ensure!(kept.is_some(), "the edits overlap, or lie outside the file");
        for (at, marker) in layout::markers_in(&(offset..splice.start), marks) {
            note(marker, text.len() + at - offset, true);
        }
        text += kept.unwrap_or_default();
        let (start, replaced) = (text.len(), splice.start..splice.end);
        for character in splice.text.chars() {
            if layout::is_marker(character) { note(character, text.len(), false) } else { text.push(character) }
        }
        // An edit to the first or last part of a mark leaves the mark around the new text.
        for (index, mark) in
            marks.iter().enumerate().filter(|(_, mark)| **mark != replaced && super::covers(mark, &replaced))
        {
            for (at, marker) in layout::markers_in(&replaced, marks) {
                if layout::marker_number(marker).is_some_and(|number| number / 2 == index) {
                    note(marker, if at == mark.start { start } else { text.len() }, true);
                }
            }
        }
        offset = splice.end;
    }
    let marks = ends.chunks(2).map(|pair| Some(pair[0]?.0..pair[1]?.0).filter(|span| span.start < span.end)).collect();
    Ok(Rewritten { text, marks })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::spec::{Kind, Library};
    use crate::syntax::{Language, edits};

    fn source() -> impl Strategy<Value = String> {
        let pieces = vec!["fn a() {\n", "}\n", "    b(é);\n", "    // c\n", "\n", "d = 1", " ", "\"e\""];
        prop::collection::vec(prop::sample::select(pieces), 0..20).prop_map(|it| it.concat())
    }

    #[test]
    fn deleting_a_first_statement_leaves_no_blank_line_under_the_opening() {
        let library = Library::default();
        let python = Language::compile(&library.get(Kind::Languages, "python").unwrap(), &library).unwrap();
        let python = std::sync::Arc::new(python);
        for head in ["def f():\n", "def f():\n    \"\"\"Doc.\"\"\"\n"] {
            let file = python.parse(format!("{head}    a()\n\n    b()\n").as_bytes()).unwrap();
            let deletion = Splice::new(&file, Placement::Delete, head.len() + 4..head.len() + 7, "");
            assert_eq!(apply(&file, &[deletion], &[]).unwrap().text, format!("{head}    b()\n"));
        }
    }

    #[test]
    fn the_edits_between_two_files_give_the_second_and_keep_the_marks_that_they_miss() {
        let library = Library::default();
        let rust = Language::compile(&library.get(Kind::Languages, "rust").unwrap(), &library).unwrap();
        let rust = std::sync::Arc::new(rust);
        proptest!(crate::seeded(256), |(parts in [source(), source(), source(), source()])| {
            let old = format!("{}\nmarked();\n{}", parts[0], parts[1]);
            let new = format!("{}\nmarked();\n{}", parts[2], parts[3]);
            let mark = parts[0].len() + 1..parts[0].len() + 9;
            let [before, after] = [&old, &new].map(|it| rust.parse(it.as_bytes()).unwrap());
            let splices = edits::between(&before, &after);
            let rewritten = apply(&before, &splices, std::slice::from_ref(&mark)).unwrap();
            prop_assert_eq!(&rewritten.text, &new);
            if splices.iter().all(|it| it.end <= mark.start || mark.end <= it.start) {
                prop_assert_eq!(&new[rewritten.marks[0].clone().unwrap()], "marked()");
            }
        });
    }
}
