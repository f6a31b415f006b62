//! Undoes a commit's changes to code, on today's files.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::placing::{Change, Level, Placed, Text, is_prose};
use crate::formats::diff::FileDiff;
use crate::store::Store;
use crate::syntax::File;
use crate::workshop::environment::Environment;

/// A shorter comment may be anyone's.
const SHORTEST_COMMENT: usize = 12;

/// The project's own production files, by path.
pub struct Today(BTreeMap<String, (Arc<File>, Text)>);

pub struct Undone {
    pub level: Level,
    pub files: Vec<(String, Vec<u8>)>,
    /// The path and line of the first change to code.
    pub place: (String, usize),
}

impl Today {
    pub fn read(store: &Store, environment: &Environment) -> Result<Today> {
        let mut files = BTreeMap::new();
        for (path, _) in environment.tree.entries() {
            let Some(file) = environment.source(store, &environment.tree, path)? else { continue };
            if file.is_usable() && !environment.is_foreign(store, path)? {
                files.insert(path.clone(), (file.clone(), Text::new(file.text())));
            }
        }
        Ok(Today(files))
    }

    fn place(&self, path: &str, change: &Change) -> Option<(&String, Placed)> {
        let in_own = self.0.get_key_value(path);
        let in_own = in_own
            .and_then(|(path, (_, text))| Some((path, text.by_lines(change).or_else(|| text.by_tokens(change))?)));
        in_own.or_else(|| {
            let mut found = self.0.iter().filter_map(|(path, (_, text))| Some((path, text.by_tokens(change)?)));
            found.next().filter(|_| found.next().is_none())
        })
    }

    fn is_test_code(&self, path: &str, placed: &Placed) -> bool {
        let is_within = |[first, last]: [usize; 2]| placed.lines.start < last && first <= placed.lines.end + 1;
        self.0[path].0.inline_tests().into_iter().any(|(lines, _)| is_within(lines))
    }

    /// None if less than half of the changed code is found.
    pub fn undo(&self, fix: &[FileDiff]) -> Result<Option<Undone>> {
        let mut edits: BTreeMap<&String, Vec<Placed>> = BTreeMap::new();
        let (mut level, mut place, mut found, mut lost) = (Level::Exact, None, 0, 0);
        for file in fix {
            for change in file.hunks.iter().flat_map(|hunk| Change::all_in(hunk)) {
                let code = change.lines_of_code();
                match self.place(&file.path, &change) {
                    Some((path, placed)) if self.is_test_code(path, &placed) => {}
                    Some((path, placed)) => {
                        if code > 0 {
                            (level, found) = (level.max(placed.level), found + code);
                            place.get_or_insert((path.clone(), placed.lines.start + 1));
                        }
                        edits.entry(path).or_default().push(placed);
                    }
                    None => lost += code,
                }
            }
        }
        let Some(place) = place.filter(|_| found >= lost) else { return Ok(None) };
        let (comments, mut files) = (comments_added_by(fix), Vec::new());
        for (path, edits) in edits {
            let (file, text) = &self.0[path];
            files.push((path.clone(), file.encode(edited(text, edits, &comments))?));
        }
        Ok(Some(Undone { level: if lost > 0 { Level::Partial } else { level }, files, place }))
    }
}

/// Those that can go wherever they now stand, since they neither open nor close a longer comment.
fn comments_added_by(fix: &[FileDiff]) -> HashSet<&str> {
    let lines = |sign| fix.iter().flat_map(move |file| file.lines(sign)).map(str::trim).collect::<HashSet<_>>();
    let is_comment =
        |line: &&str| is_prose(line) && line.len() >= SHORTEST_COMMENT && line.contains("/*") == line.contains("*/");
    lines('+').difference(&lines('-')).copied().filter(is_comment).collect()
}

fn edited(text: &Text, mut edits: Vec<Placed>, comments: &HashSet<&str>) -> String {
    let newline = if text.lines.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let is_telling =
        |line: &String| comments.contains(line.trim()) && text.lines.iter().filter(|other| *other == line).count() == 1;
    let kept = |lines: &[String]| lines.iter().filter(|line| !is_telling(line)).cloned().collect::<String>();
    edits.sort_by_key(|edit| (edit.lines.start, edit.lines.end));
    let (mut result, mut next) = (String::new(), 0);
    for Placed { lines, restored, .. } in edits {
        if lines.start >= next {
            result += &kept(&text.lines[next..lines.start]);
            result.extend(restored.into_iter().map(|line| line + newline));
            next = lines.end;
        }
    }
    result + &kept(&text.lines[next..])
}
