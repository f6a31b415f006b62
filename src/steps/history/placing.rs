//! Finds the lines that an old commit wrote in today's text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::syntax::edits::squeezed;

/// Fewer tokens stand in many places by chance.
const FEWEST_TOKENS: usize = 8;
/// Of the names in some code, this share must be as they were.
const NAMES_KEPT: f64 = 0.6;

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(//|/\*|\*(\s|/|$)|#(\s|:|$)).*|\s(//|#)\s.*").expect("a valid regex"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s,;]").expect("a valid regex"));

/// Whether a line has no code. A piece of a patch cannot be parsed, so this goes by how comments usually start.
pub fn is_prose(line: &str) -> bool {
    COMMENT.replace(line, "").trim().is_empty()
}

/// How far the search had to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The lines and three on each side are as they were.
    Exact,
    /// They are with fewer beside them, or other white space.
    Loose,
    /// Their tokens are, but for some names; perhaps in another file.
    Moved,
    /// Only some of the commit's changes were found.
    Partial,
    /// Too few were, so an agent must undo it.
    Agent,
}

/// One run of changed lines.
pub struct Change<'a> {
    /// Its whole hunk, as the commit left it.
    after: Vec<&'a str>,
    /// What it wrote of that.
    written: Range<usize>,
    pub removed: Vec<&'a str>,
}

impl<'a> Change<'a> {
    pub fn all_in(hunk: &'a [(char, String)]) -> Vec<Change<'a>> {
        let after: Vec<&str> = hunk.iter().filter(|(sign, _)| *sign != '-').map(|(_, line)| line.as_str()).collect();
        let (mut changes, mut start) = (Vec::new(), 0);
        for run in hunk.chunk_by(|first, second| (first.0 == ' ') == (second.0 == ' ')) {
            let removed: Vec<&str> =
                run.iter().filter(|(sign, _)| *sign == '-').map(|(_, line)| line.as_str()).collect();
            let written = start..start + run.len() - removed.len();
            start = written.end;
            if run[0].0 != ' ' {
                changes.push(Change { after: after.clone(), written, removed });
            }
        }
        changes
    }

    pub fn added(&self) -> &[&'a str] {
        &self.after[self.written.clone()]
    }

    pub fn lines_of_code(&self) -> usize {
        self.added().iter().chain(&self.removed).filter(|line| !is_prose(line)).count()
    }
}

pub struct Placed {
    pub level: Level,
    /// Today's lines that are to go, from 0.
    pub lines: Range<usize>,
    /// What was there before the commit, in today's names and indentation.
    pub restored: Vec<String>,
}

/// A file of today.
pub struct Text {
    /// Each with its line end.
    pub lines: Vec<String>,
    squeezed: Vec<String>,
    /// Each with its line.
    tokens: Vec<(String, usize)>,
    words: HashSet<String>,
}

fn tokens_of(line: &str) -> Vec<String> {
    TOKEN.find_iter(&COMMENT.replace(line, "")).map(|token| token.as_str().replace('\'', "\"")).collect()
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

impl Text {
    pub fn new(text: &str) -> Text {
        let lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        let numbered = lines.iter().enumerate();
        let tokens: Vec<_> =
            numbered.flat_map(|(number, line)| tokens_of(line).into_iter().map(move |token| (token, number))).collect();
        let words = tokens.iter().map(|(token, _)| token.clone()).collect();
        Text { squeezed: lines.iter().map(|line| squeezed(line)).collect(), lines, tokens, words }
    }

    /// For the file that the commit changed.
    pub fn by_lines(&self, change: &Change) -> Option<Placed> {
        let Change { after, written, .. } = change;
        for context in [3, 2, 1] {
            let sought = written.start.saturating_sub(context)..after.len().min(written.end + context);
            let needle: Vec<String> = after[sought.clone()].iter().map(|line| squeezed(line)).collect();
            if needle.iter().all(String::is_empty) {
                continue;
            }
            let places = self.squeezed.windows(needle.len()).enumerate().filter(|(_, lines)| *lines == needle);
            let Some((at, _)) = only(places) else { continue };
            let mut pairs = after[sought.clone()].iter().zip(&self.lines[at..]);
            let is_exact = context == 3 && pairs.clone().all(|(then, now)| *then == now.trim_end());
            let (then, now) = pairs.find(|(then, _)| !then.trim().is_empty())?;
            let start = at + written.start - sought.start;
            return Some(Placed {
                level: if is_exact { Level::Exact } else { Level::Loose },
                lines: start..start + written.len(),
                restored: restored(change, [then, now], &HashMap::new()),
            });
        }
        None
    }

    /// For any file. It tries with a line of code on each side, then on one, and then with none.
    pub fn by_tokens(&self, change: &Change) -> Option<Placed> {
        let Change { after, written, .. } = change;
        let above = after[..written.start].iter().rfind(|line| !is_prose(line));
        let below = after[written.end..].iter().find(|line| !is_prose(line));
        let own: Vec<String> = change.added().iter().flat_map(|line| tokens_of(line)).collect();
        [(above, below), (above, None), (None, below), (None, None)].into_iter().find_map(|(above, below)| {
            let [before, behind] = [above, below].map(|line| line.map(|line| tokens_of(line)).unwrap_or_default());
            let needle = [&before[..], &own, &behind].concat();
            let (at, renames) = self.find(&needle)?;
            let (first, end) = (at + before.len(), at + before.len() + own.len());
            let line = |index: usize| self.tokens.get(index).map_or(self.lines.len(), |(_, line)| *line);
            let starts_line = |index: usize| index == 0 || line(index - 1) < line(index);
            if ![at, first, end].into_iter().all(starts_line) {
                return None;
            }
            let lines = match () {
                () if !own.is_empty() => line(first)..line(end - 1) + 1,
                () if above.is_some() => line(first - 1) + 1..line(first - 1) + 1,
                () => line(first)..line(first),
            };
            let then = above.or(change.added().iter().find(|line| !is_prose(line))).or(below)?;
            Some(Placed {
                level: Level::Moved,
                lines,
                restored: restored(change, [then, &self.lines[line(at)]], &renames),
            })
        })
    }

    /// The one place that has these tokens with the fewest names changed, and those changes.
    fn find(&self, needle: &[String]) -> Option<(usize, HashMap<String, String>)> {
        let names: HashSet<&String> = needle.iter().filter(|token| is_name(token)).collect();
        let most_renames = (names.len() as f64 * (1.0 - NAMES_KEPT)) as usize;
        if needle.len() < FEWEST_TOKENS
            || names.iter().filter(|name| !self.words.contains(**name)).count() > most_renames
        {
            return None;
        }
        let windows = self.tokens.windows(needle.len()).enumerate();
        let found: Vec<_> =
            windows.filter_map(|(at, window)| Some((at, renames(needle, window, most_renames)?))).collect();
        let fewest = found.iter().map(|(_, renames)| renames.len()).min()?;
        only(found.into_iter().filter(|(_, renames)| renames.len() == fewest))
    }
}

/// None unless the two are the same but for a few names, each changed throughout.
fn renames(then: &[String], now: &[(String, usize)], most: usize) -> Option<HashMap<String, String>> {
    let pairs = then.iter().zip(now.iter().map(|(token, _)| token));
    if !pairs.clone().all(|(old, new)| old == new || (is_name(old) && is_name(new))) {
        return None;
    }
    let mut names: HashMap<String, String> = HashMap::new();
    for (old, new) in pairs {
        if names.entry(old.clone()).or_insert(new.clone()) != new {
            return None;
        }
    }
    names.retain(|old, new| old != new);
    (names.len() <= most).then_some(names)
}

/// `then` and `now` are one line at the two times.
fn restored(change: &Change, [then, now]: [&str; 2], renames: &HashMap<String, String>) -> Vec<String> {
    let (old, new) = (indent_of(then), indent_of(now));
    let renamed = |found: &regex::Captures| renames.get(&found[0]).cloned().unwrap_or(found[0].to_owned());
    let moved = |line: &str| match line.strip_prefix(old).filter(|_| !line.is_empty()) {
        Some(rest) => format!("{new}{rest}"),
        None => line.to_owned(),
    };
    change.removed.iter().map(|line| moved(&TOKEN.replace_all(line, renamed))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIX: &str = " def mean(items):\n     total = sum(items)\n-    return total / len(items)\n+    return total / max(len(items), 1)\n \n";

    fn undone(today: &str) -> Option<(Level, String)> {
        let hunk: Vec<(char, String)> =
            FIX.lines().map(|line| (line.chars().next().unwrap(), line[1..].to_owned())).collect();
        let (change, text) = (&Change::all_in(&hunk)[0], Text::new(today));
        let placed = text.by_lines(change).or_else(|| text.by_tokens(change))?;
        Some((placed.level, format!("{:?} {}", placed.lines, placed.restored.join("\n"))))
    }

    #[test]
    fn a_fix_is_found_exactly_loosely_and_through_renames() {
        for (today, level, expected) in [
            (
                "def mean(items):\n    total = sum(items)\n    return total / max(len(items), 1)\n\n",
                Level::Exact,
                "2..3     return total / len(items)",
            ),
            (
                "class A:\r\n  def mean(self, items):\r\n\t\ttotal = sum(items)\r\n\t\treturn total/max(len(items), 1)\r\n\r\n",
                Level::Loose,
                "3..4 \t\treturn total / len(items)",
            ),
            (
                "def mean(xs):\n  total = sum(xs)\n  return total / max(\n    len(xs), 1,\n  )  # safe\n",
                Level::Moved,
                "2..5   return total / len(xs)",
            ),
        ] {
            assert_eq!(undone(today), Some((level, expected.to_owned())));
        }
    }

    #[test]
    fn code_that_is_gone_or_stands_twice_is_not_guessed_at() {
        assert_eq!(undone("def mean(items):\n    return fmean(items)\n"), None);
        assert_eq!(undone(&"total = sum(items)\nreturn total / max(len(items), 1)\nx\n".repeat(2)), None);
    }
}
