//! Reads the hunks of context diffs and of normal diffs, which `diff -c` and plain `diff` write.

use std::sync::LazyLock;

use regex::Regex;

use super::hunk::{Hunk, Line, Reading, Sign};
use super::sections::text_of;

static CONTEXT_RANGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\*\*\*|---) (\d{1,9})(?:,(\d{1,9}))? (?:\*\*\*|---)").expect("a valid regex"));
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\d{1,9})(?:,\d+)?[acd]\d+(?:,\d+)?$").expect("a valid regex"));

/// The hunk that starts at the first line, if one does, and how many lines it takes.
pub fn hunk(lines: &[Vec<u8>]) -> Result<Option<(Hunk, usize)>, String> {
    let text = |index: usize| lines.get(index).map(|line| text_of(line)).unwrap_or_default();
    let (header, signed, length) = if text(0).starts_with("********") && CONTEXT_RANGE.is_match(&text(1)) {
        let (old, old_length) = side(&lines[2..], b" -!", length_of(&text(1)));
        if !CONTEXT_RANGE.is_match(&text(2 + old_length)) {
            return Err("this hunk of a context diff has no second half".into());
        }
        let (new, new_length) = side(&lines[3 + old_length..], b" +!", length_of(&text(2 + old_length)));
        (text(1), merged(old, new)?, 3 + old_length + new_length)
    } else if COMMAND.is_match(&text(0)) && text(1).starts_with(['<', '>']) {
        let (old, old_length) = side(&lines[1..], b"<", 0);
        let new_start = 1 + old_length + usize::from(text(1 + old_length) == "---");
        let (new, new_length) = side(&lines[new_start..], b">", 0);
        (text(0), merged(old, new)?, new_start + new_length)
    } else {
        return Ok(None);
    };
    let start = CONTEXT_RANGE.captures(&header).or(COMMAND.captures(&header)).and_then(|found| found[1].parse().ok());
    let readings = vec![Reading { lines: signed, ..Reading::default() }];
    Ok(Some((Hunk { header, start, is_insertion: true, heading: String::new(), readings }, length)))
}

fn length_of(range: &str) -> usize {
    let found = CONTEXT_RANGE.captures(range);
    let number = |group: usize| found.as_ref()?.get(group)?.as_str().parse::<usize>().ok();
    number(1).zip(number(2)).map_or(1, |(first, last)| (last + 1).saturating_sub(first))
}

/// The lines of one half, each with whether it is changed, and how many lines of the patch they take. A line is
/// context only within the `stated` number.
fn side(lines: &[Vec<u8>], marks: &[u8], stated: usize) -> (Vec<(bool, Vec<u8>)>, usize) {
    let mut own: Vec<(bool, Vec<u8>)> = Vec::new();
    let mut length = 0;
    for line in lines {
        match line.as_slice() {
            [b'\\', ..] => own.iter_mut().rev().take(1).for_each(|(_, text)| _ = text.pop()),
            [b'\n'] if own.len() < stated => own.push((false, line.clone())),
            [mark, b'\n'] if marks.contains(mark) => own.push((*mark != b' ', b"\n".to_vec())),
            [mark, b' ' | b'\t', text @ ..] if marks.contains(mark) => own.push((*mark != b' ', text.to_vec())),
            _ => break,
        }
        length += 1;
    }
    while own.len() > stated && own.pop_if(|(is_changed, _)| !*is_changed).is_some() {}
    (own, length)
}

/// A half without changes may be left out.
fn merged(old: Vec<(bool, Vec<u8>)>, mut new: Vec<(bool, Vec<u8>)>) -> Result<Vec<Line>, String> {
    if new.iter().all(|(is_changed, _)| !is_changed) {
        new.clear();
    }
    let context = |half: &[(bool, Vec<u8>)]| half.iter().filter(|(is_changed, _)| !is_changed).count();
    let is_uneven = context(&old) != context(&new);
    let (mut old, mut new) = (old.into_iter().peekable(), new.into_iter().peekable());
    let mut lines = Vec::new();
    loop {
        if let Some((_, text)) = old.next_if(|(is_changed, _)| *is_changed) {
            lines.push(Line { sign: Sign::Removed, text });
        } else if let Some((_, text)) = new.next_if(|(is_changed, _)| *is_changed) {
            lines.push(Line { sign: Sign::Added, text });
        } else {
            let text = match (old.next(), new.next()) {
                (None, None) => return Ok(lines),
                (Some((_, ours)), Some((_, theirs))) if ours != theirs && is_uneven => {
                    return Err("the halves of this hunk have different context".into());
                }
                (Some((_, text)), _) | (None, Some((_, text))) => text,
            };
            lines.push(Line { sign: Sign::Context, text });
        }
    }
}
