//! Applies hunks to the content of one file. Added lines get the file's own line ends and indentation.

use std::collections::BTreeSet;

use super::Liberty;
use super::hunk::{Hunk, Line, Sign};
use super::matching::{File, squeezed, without_end};
use super::place::{Placed, Search};
use super::present;

#[derive(Default)]
pub struct Edited {
    pub content: Vec<u8>,
    pub liberties: BTreeSet<Liberty>,
    /// Lines that start like changes, and were taken for prose.
    pub passed_over: Vec<String>,
    /// The headers of the hunks that have changes which the file has already.
    pub present: Vec<String>,
}

pub fn edited(content: &[u8], hunks: &[Hunk]) -> Result<Edited, String> {
    let file = File::new(content);
    let (mut all, mut result) = (Vec::<Placed>::new(), Edited::default());
    for hunk in hunks {
        let remainder = present::remainder(&file, hunk);
        if remainder.is_some() {
            result.present.push(hunk.header.clone());
        }
        let hunk = remainder.as_ref().unwrap_or(hunk);
        let unsigned = || format!("some lines of the hunk `{}` have no `+`", hunk.header);
        if !hunk.readings.iter().any(|reading| reading.lines.iter().any(Line::is_change)) {
            let is_known =
                |line: &Line| line.text.trim_ascii().is_empty() || file.squeezed.contains(&squeezed(&line.text));
            if hunk.readings.iter().any(|reading| reading.is_cut_short || !reading.lines.iter().all(is_known)) {
                return Err(unsigned());
            }
            continue;
        }
        let placed = Search { file: &file, earlier: &all }.place(hunk);
        let placed = placed.map_err(|problem| format!("the hunk `{}` {problem}", hunk.header))?;
        let lacks_context = placed.liberties.contains(&Liberty::LessContext);
        if placed.reading.is_cut_short || (placed.reading.may_lack_pluses && lacks_context) {
            return Err(unsigned());
        }
        if all.iter().any(|earlier| earlier.changed == placed.changed && earlier.reading == placed.reading) {
            return Err(format!("the hunk `{}` is there twice", hunk.header));
        }
        all.push(placed);
    }
    all.sort_by_key(|placed| (placed.changed.start, placed.changed.end));
    let style = Style::of(&file, &all);
    let mut next = 0;
    for placed in all {
        file.lines[next..placed.changed.start].iter().for_each(|line| push(&mut result.content, line));
        next = placed.changed.start;
        let lines = &placed.reading.lines;
        let first = lines.iter().position(Line::is_change).unwrap_or(0);
        let end = lines.iter().rposition(Line::is_change).map_or(0, |last| last + 1);
        for line in &lines[first..end] {
            match line.sign {
                Sign::Added => push(&mut result.content, &style.given_to(&line.text)),
                Sign::Removed => {}
                Sign::Context | Sign::Unmarked => push(&mut result.content, file.lines[next]),
            }
            next += usize::from(line.sign != Sign::Added);
        }
        result.liberties.extend(placed.liberties);
        result.passed_over.extend(placed.reading.passed_over.iter().cloned());
    }
    file.lines[next..].iter().for_each(|line| push(&mut result.content, line));
    if style.lacks_last_newline {
        result.content.truncate(without_end(&result.content).len());
    }
    Ok(result)
}

/// Only the last line may lack its end.
fn push(content: &mut Vec<u8>, line: &[u8]) {
    if content.last().is_some_and(|byte| *byte != b'\n') {
        content.push(b'\n');
    }
    content.extend(line);
}

/// How the file differs from the way in which the patch quotes it.
struct Style {
    line_end: Option<&'static [u8]>,
    indent: Indent,
    /// The file does, and the patch does not know.
    lacks_last_newline: bool,
}

enum Indent {
    Same,
    /// The file has a tab for so many spaces.
    Tabs(usize),
    /// The file has so many spaces for a tab.
    Spaces(usize),
    /// The file has this before each line.
    Deeper(Vec<u8>),
    /// The patch has this before each line.
    Shallower(Vec<u8>),
}

fn indent_of(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}

fn expanded(indent: &[u8], width: usize) -> Vec<u8> {
    indent.iter().flat_map(|byte| vec![b' '; if *byte == b'\t' { width } else { 1 }]).collect()
}

impl Style {
    fn of(file: &File, all: &[Placed]) -> Style {
        // Each old line of the patch, with the line of the file that it quotes.
        let mut pairs: Vec<(&Line, &[u8])> = Vec::new();
        for placed in all {
            let leading = placed.reading.lines.iter().take_while(|line| !line.is_change()).count();
            let old = placed.reading.lines.iter().filter(|line| line.sign != Sign::Added).enumerate();
            let own = |index: usize| file.lines.get((placed.changed.start + index).checked_sub(leading)?).copied();
            pairs.extend(old.filter_map(|(index, line)| Some((line, own(index)?))));
        }
        pairs.retain(|(quoted, own)| squeezed(&quoted.text) == squeezed(own));
        let all_lines = || all.iter().flat_map(|placed| &placed.reading.lines);
        let is_unaware = all_lines().all(|line| line.text.ends_with(b"\n"));
        let lacks_last_newline = is_unaware && pairs.iter().any(|(_, own)| !own.ends_with(b"\n"));
        let ended = || pairs.iter().filter(|(quoted, own)| quoted.text.ends_with(b"\n") && own.ends_with(b"\n"));
        let all_differ = |own_has_cr: bool| {
            ended().count() > 0
                && ended().all(|(quoted, own)| {
                    own.ends_with(b"\r\n") == own_has_cr && quoted.text.ends_with(b"\r\n") != own_has_cr
                })
        };
        let line_end = [(true, &b"\r\n"[..]), (false, b"\n")].into_iter().find(|(has_cr, _)| all_differ(*has_cr));
        pairs.retain(|(_, own)| !own.trim_ascii().is_empty());
        Style { line_end: line_end.map(|(_, end)| end), indent: Indent::of(&pairs), lacks_last_newline }
    }

    fn given_to(&self, line: &[u8]) -> Vec<u8> {
        let (indent, text) = without_end(line).split_at(indent_of(line).len());
        let indent = match &self.indent {
            Indent::Tabs(width) if !indent.contains(&b'\t') => {
                [vec![b'\t'; indent.len() / width], vec![b' '; indent.len() % width]].concat()
            }
            Indent::Spaces(width) => expanded(indent, *width),
            Indent::Deeper(more) if !text.is_empty() => [more, indent].concat(),
            Indent::Shallower(more) => indent.strip_prefix(&more[..]).unwrap_or(indent).to_vec(),
            _ => indent.to_vec(),
        };
        let own_end = &line[without_end(line).len()..];
        [&indent, text, self.line_end.filter(|_| !own_end.is_empty()).unwrap_or(own_end)].concat()
    }
}

impl Indent {
    fn of(pairs: &[(&Line, &[u8])]) -> Indent {
        let indents = || pairs.iter().map(|(quoted, own)| (indent_of(&quoted.text), indent_of(own)));
        let Some((quoted, own)) = indents().find(|(quoted, own)| quoted != own) else { return Indent::Same };
        let explains = |width: &usize| indents().all(|(quoted, own)| expanded(quoted, *width) == expanded(own, *width));
        if let Some(width) = [4, 8, 2, 3].into_iter().find(explains) {
            return if own.contains(&b'\t') { Indent::Tabs(width) } else { Indent::Spaces(width) };
        }
        let is_extra = |more: &&[u8]| indents().all(|(quoted, own)| [more, own].concat() == quoted);
        // Context alone may just have lost the space that marks it.
        let removes = pairs.iter().any(|(quoted, _)| quoted.sign == Sign::Removed);
        if let Some(more) = quoted.strip_suffix(own).filter(|more| removes && is_extra(more)) {
            return Indent::Shallower(more.to_vec());
        }
        let is_everywhere = |more: &&[u8]| removes && indents().all(|(quoted, own)| [more, quoted].concat() == own);
        own.strip_suffix(quoted).filter(is_everywhere).map_or(Indent::Same, |more| Indent::Deeper(more.to_vec()))
    }
}
