//! Reads the names in a patch's headers, and finds the paths of a tree that they stand for.

use std::sync::LazyLock;

use regex::Regex;

use super::sections::Section;
use crate::store::Tree;

/// What git, `diff -r` and people put before the paths of the two sides.
const PREFIXES: [&str; 13] = ["a", "b", "c", "i", "o", "w", "1", "2", "old", "new", "orig", "original", "modified"];

#[derive(Clone, PartialEq)]
pub struct Name {
    pub path: String,
    /// Whether it says that there is no such file on its side.
    pub is_absent: bool,
}

impl Name {
    pub fn read(text: &str) -> Name {
        static DATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\t| +(\d{4}-\d\d-\d\d \d\d:|[A-Z]\w\w [A-Z]\w\w +\d+ \d\d:|\((revision|working|date) )")
                .expect("a valid regex")
        });
        static EPOCH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(1970-01-01 \d\d|1969-12-31 \d\d):[03]0:00(\.0+)?( |$)|Jan +1 00:00:00 1970")
                .expect("a valid regex")
        });
        let text = text.trim_start();
        let (name, date) = text.split_at(DATE.find(text).map_or(text.len(), |found| found.start()));
        let name = name.trim_end();
        let path = match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) => unquoted(quoted),
            None if name.contains('/') && !name.contains('\\') => name.to_owned(),
            None => name.replace('\\', "/"),
        };
        let is_null = ["/dev/null", "dev/null", "a/dev/null", "b/dev/null", "a//dev/null"].contains(&path.as_str());
        Name { path: if is_null { String::new() } else { path }, is_absent: is_null || EPOCH.is_match(date) }
    }
}

/// Undoes the escapes of C.
fn unquoted(text: &str) -> String {
    static ESCAPE: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(r"\\([0-3][0-7]{2}|.)").expect("a valid regex"));
    let bytes = ESCAPE.replace_all(text.as_bytes(), |found: &regex::bytes::Captures| match &found[1] {
        [high @ b'0'..=b'3', middle, low] => vec![(high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0')],
        [letter] => vec![b"abtnvfr".iter().position(|known| known == letter).map_or(*letter, |index| 7 + index as u8)],
        other => other.to_vec(),
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The two names after `diff --git`, which may have spaces in them.
pub fn two(both: &str) -> Option<(String, String)> {
    let splits =
        both.match_indices(' ').map(|(at, _)| (Name::read(&both[..at]).path, Name::read(&both[at + 1..]).path));
    let splits: Vec<_> = splits.take(64).collect();
    let is_same_file = |(old, new): &&(String, String)| old == new || without_first(old) == without_first(new);
    let has_prefix = |(_, new): &&(String, String)| new.starts_with("b/");
    splits.iter().find(is_same_file).or(splits.iter().find(has_prefix)).or(splits.first()).cloned()
}

fn without_first(path: &str) -> &str {
    path.split_once('/').map_or(path, |(_, rest)| rest)
}

fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !["", "."].contains(part)).collect()
}

pub fn check(path: &str) -> Result<(), String> {
    let is_outside = |part: &&str| *part == ".." || part.eq_ignore_ascii_case(".git") || part.contains('\0');
    if parts(path).iter().any(is_outside) { Err(format!("`{path}` is outside the project's files")) } else { Ok(()) }
}

/// A name of a section, and what is known of its prefix.
pub struct Spelt {
    /// Without its prefix, if it seems to have one.
    pub path: String,
    /// The same on the other assumption.
    other: Option<String>,
    pub has_usual_prefix: bool,
    is_absolute: bool,
    /// Whether the two sides settle the matter of the prefix.
    is_settled: bool,
}

impl Section {
    /// The names of its file, the new one first.
    pub fn written(&self) -> Vec<Spelt> {
        let own = |name: &Option<Name>| name.as_ref().map(|name| name.path.clone()).filter(|path| !path.is_empty());
        let (git_old, git_new) = self.git_names.clone().unzip();
        let (old, new) = (own(&self.old).or(git_old), own(&self.new).or(git_new));
        let first = |path: &str| path.split_once('/').map(|(first, _)| first.to_owned());
        let firsts = old.as_deref().zip(new.as_deref()).map(|(old, new)| (first(old), first(new)));
        let sides_differ = firsts.as_ref().is_some_and(|(old, new)| old.is_some() && new.is_some() && old != new);
        let is_bare = self.git_names.as_ref().is_some_and(|(old, new)| old == new) && old == new;
        let written = |name: &String| {
            let first = first(name).unwrap_or_default();
            let has_prefix = sides_differ || PREFIXES.contains(&first.as_str());
            let (whole, rest) = (parts(name).join("/"), parts(without_first(name)).join("/"));
            let is_prefix_likelier = has_prefix && (sides_differ || old != new || ["a", "b"].contains(&first.as_str()));
            Spelt {
                has_usual_prefix: is_prefix_likelier && ["a", "b"].contains(&first.as_str()),
                is_absolute: name.starts_with('/') || (has_prefix && without_first(name).starts_with('/')),
                is_settled: sides_differ || is_bare,
                other: (whole != rest && !sides_differ)
                    .then(|| if is_prefix_likelier { whole.clone() } else { rest.clone() }),
                path: if is_prefix_likelier { rest } else { whole },
            }
        };
        new.iter().chain(&old).map(written).collect()
    }
}

pub fn is_folder(tree: &Tree, path: &str) -> bool {
    tree.entries().any(|(file, _)| file.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')))
}

/// How the paths of a patch turn into those of the tree: one start is taken off, and another is put on.
#[derive(Clone, Default, PartialEq)]
pub struct Move {
    from: String,
    to: String,
}

impl Move {
    pub fn between(written: &str, found: &str) -> Move {
        let (mut from, mut to) = (parts(written), parts(found));
        while !from.is_empty() && from.last() == to.last() {
            from.pop();
            to.pop();
        }
        let folder = |parts: Vec<&str>| parts.iter().map(|part| format!("{part}/")).collect();
        Move { from: folder(from), to: folder(to) }
    }

    pub fn of(&self, written: &str) -> Option<String> {
        written.strip_prefix(&self.from).map(|rest| format!("{}{rest}", self.to))
    }
}

impl Spelt {
    pub fn plain(path: &str) -> Spelt {
        let is_absolute = path.starts_with('/');
        Spelt { path: parts(path).join("/"), other: None, has_usual_prefix: true, is_absolute, is_settled: true }
    }

    /// The paths that git or patch could take it for.
    pub fn likely(&self) -> impl Iterator<Item = String> {
        [self.path.clone()].into_iter().chain(self.other.clone())
    }

    /// The files whose paths it ends with, or else those that end with it.
    pub fn guesses(&self, tree: &Tree) -> Vec<String> {
        let mut tails = self.path.match_indices('/').map(|(slash, _)| &self.path[slash + 1..]);
        if let Some(tail) = tails.find(|tail| tree.entry(tail).is_some()) {
            return vec![tail.to_owned()];
        }
        let ending = format!("/{}", self.path);
        tree.entries().map(|(path, _)| path).filter(|path| path.ends_with(&ending)).cloned().collect()
    }

    /// Where a new file goes. `moves` are those of the patch's other files.
    pub fn for_new_file(&self, tree: &Tree, moves: &[Move]) -> Result<String, String> {
        let starts_in_tree = |path: &str| path.split_once('/').is_some_and(|(first, _)| is_folder(tree, first));
        let stays = moves.contains(&Move::default()) && !self.is_absolute;
        let moved = moves.iter().filter(|known| !known.from.is_empty() || !starts_in_tree(&self.path));
        if stays {
            return Ok(self.path.clone());
        } else if let Some(path) =
            moved.filter(|known| **known != Move::default()).find_map(|known| known.of(&self.path))
        {
            return Ok(path);
        } else if self.is_absolute && self.path.contains('/') {
            let tails = self.path.match_indices('/').map(|(slash, _)| &self.path[slash + 1..]);
            let found = [self.path.as_str()].into_iter().chain(tails).find(|tail| starts_in_tree(tail));
            return found.map(str::to_owned).ok_or(format!("`/{}` is in no folder of the project", self.path));
        }
        let is_open = !self.is_settled && !self.has_usual_prefix && !starts_in_tree(&self.path);
        Ok(self.other.clone().filter(|other| is_open && starts_in_tree(other)).unwrap_or(self.path.clone()))
    }
}
