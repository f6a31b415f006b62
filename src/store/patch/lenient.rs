//! Applies a patch as its author meant it, and says what that took.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

use super::edit::{Edited, edited};
use super::hunk::Sign;
use super::names::{self, Move, Spelt};
use super::sections::{self, Body, Section};
use super::{DoesNotApply, Liberty, MAX_PATCH_BYTES};
use crate::store::tree::Mode;
use crate::store::{Store, Tree};

const MOST_NAMED_LINES: usize = 20;

pub struct Applied {
    pub tree: Tree,
    /// `exactly`, or each liberty that was taken.
    pub way: String,
    /// The parts of the patch that are not in the tree, each with the reason.
    pub left_out: Vec<String>,
    /// Whether a hunk was placed without all of its context.
    pub is_doubtful: bool,
    /// Whether the tree had some of the changes already.
    pub was_partly_there: bool,
}

impl Applied {
    pub fn whole(tree: Tree, way: &str) -> Applied {
        Applied { tree, way: way.to_owned(), left_out: Vec::new(), is_doubtful: false, was_partly_there: false }
    }

    /// Refuses a patch of which `before` had every change.
    pub fn if_new_to(self, before: &Tree) -> Result<Applied> {
        if self.was_partly_there && self.tree.id == before.id {
            return Err(refusal("the files have all its changes already"));
        }
        Ok(self)
    }
}

type Content = (Vec<u8>, Mode);

fn refusal(problem: impl Into<String>) -> anyhow::Error {
    DoesNotApply(problem.into()).into()
}

/// A new file may take the place of one that `may_replace` allows. `scratch` is an empty folder.
pub fn apply_leniently(
    store: &Store,
    tree: &Tree,
    patch: &[u8],
    scratch: &Path,
    may_replace: &dyn Fn(&str) -> bool,
) -> Result<Applied> {
    if patch.len() as u64 > MAX_PATCH_BYTES {
        return Err(refusal("it is larger than the limit of 32 MiB"));
    }
    let patch = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch);
    if patch.trim_ascii().is_empty() {
        return Ok(Applied::whole(tree.clone(), "as an empty patch"));
    }
    let parsed = sections::parse(patch).map_err(refusal)?;
    if parsed.sections.is_empty() {
        return Err(refusal("there is no diff in it"));
    }
    let mut work = Work {
        store,
        tree,
        scratch,
        may_replace,
        sections: &parsed.sections,
        moves: moves(tree, &parsed.sections),
        changes: BTreeMap::new(),
        displaced: BTreeSet::new(),
        liberties: parsed.had_crlf.then_some(Liberty::LfLineEnds).into_iter().collect(),
        left_out: Vec::new(),
        was_partly_there: false,
        passed_over: parsed.strays,
    };
    for (index, section) in parsed.sections.iter().enumerate() {
        work.take(section, parsed.sections[..index].contains(section))?;
    }
    work.finish()
}

/// How the paths of the files that are there already had to be changed.
fn moves(tree: &Tree, sections: &[Section]) -> Vec<Move> {
    let of_name = |name: &Spelt| {
        let likely = name.likely().find(|path| tree.entry(path).is_some());
        let found = likely.or_else(|| <[String; 1]>::try_from(name.guesses(tree)).ok().map(|[only]| only))?;
        Some(Move::between(&name.path, &found))
    };
    let old = sections.iter().filter(|section| !section.only_adds() && section.body == Body::Text);
    old.filter_map(|section| section.written().iter().find_map(of_name)).collect()
}

impl Section {
    fn only_adds(&self) -> bool {
        let adds = |hunk: &super::hunk::Hunk| {
            hunk.readings.iter().any(|reading| reading.lines.iter().all(|line| line.sign == Sign::Added))
        };
        self.creates || matches!(self.hunks.as_slice(), [only] if adds(only) && only.start.is_none_or(|line| line <= 1))
    }

    /// The two paths of a rename or a copy.
    fn ends(&self) -> Option<(Spelt, Spelt)> {
        if let Some((from, to)) = self.from.as_ref().zip(self.to.as_ref()) {
            return Some((Spelt::plain(from), Spelt::plain(to)));
        }
        let [to, from] = <[Spelt; 2]>::try_from(self.written()).ok()?;
        let is_move = self.git_names.is_some() && !self.creates && !self.deletes;
        let has_prefixes = from.has_usual_prefix && to.has_usual_prefix;
        (is_move && has_prefixes && from.path != to.path).then_some((from, to))
    }
}

struct Work<'a> {
    store: &'a Store,
    tree: &'a Tree,
    scratch: &'a Path,
    may_replace: &'a dyn Fn(&str) -> bool,
    sections: &'a [Section],
    moves: Vec<Move>,
    changes: BTreeMap<String, Option<Content>>,
    /// The files that another was renamed onto, and that a later section renames.
    displaced: BTreeSet<String>,
    liberties: BTreeSet<Liberty>,
    left_out: Vec<String>,
    was_partly_there: bool,
    passed_over: Vec<String>,
}

impl Work<'_> {
    fn original(&self, path: &str) -> Result<Option<Content>> {
        Ok(self.tree.read_if_present(self.store, path)?.zip(self.tree.entry(path).map(|entry| entry.mode)))
    }

    fn current(&self, path: &str) -> Result<Option<Content>> {
        self.changes.get(path).map_or_else(|| self.original(path), |changed| Ok(changed.clone()))
    }

    fn exists(&self, path: &str) -> bool {
        self.changes.get(path).map_or(self.tree.entry(path).is_some(), Option::is_some)
    }

    fn take(&mut self, section: &Section, is_repeat: bool) -> Result<()> {
        let names = section.written();
        let ends = section.ends();
        let both_ends = ends.iter().flat_map(|(from, to)| [from, to]);
        for name in names.iter().chain(both_ends) {
            name.likely().try_for_each(|path| names::check(&path)).map_err(refusal)?;
        }
        let Some(name) = ends.as_ref().map(|(_, to)| to).or(names.first()).filter(|name| !name.path.is_empty()) else {
            return Err(refusal("one of its headers names no file"));
        };
        let is_there = || name.likely().any(|path| self.exists(&path));
        let is_idle = section.hunks.is_empty() && section.mode.is_none() && ends.is_none();
        // A series of commits may make a change, undo it and make it again.
        let is_undone = || {
            let Ok(Some((content, _))) = self.current(&name.path) else { return false };
            let is_original = self.original(&name.path).is_ok_and(|it| it.is_some_and(|(old, _)| old == content));
            is_original && !section.hunks.is_empty()
        };
        let reason = match section.body {
            _ if is_repeat && !is_undone() => Some("a repeat of an earlier section"),
            Body::Submodule => Some("a submodule"),
            Body::BinaryWithoutData if !(section.deletes && is_there()) => Some("a binary file without its data"),
            Body::Text if is_idle && !section.creates && !section.deletes => Some("a header without changes"),
            _ => None,
        };
        if let Some(reason) = reason {
            self.left_out.push(format!("{}: {reason}", name.path));
            return Ok(());
        }
        match &ends {
            Some((from, to)) => self.relocate(section, from, to),
            None if section.creates || (section.only_adds() && !is_there()) => self.create(section, name),
            None => self.change(section, &names),
        }
    }

    fn edit(&self, section: &Section, path: &str, content: &[u8]) -> Result<Edited> {
        let Body::Binary(data) = &section.body else {
            return edited(content, &section.hunks).map_err(|problem| refusal(format!("in {path}, {problem}")));
        };
        // Git decodes the data, and checks it against the hashes of the `index` line.
        let state = match (section.creates, section.deletes) {
            (true, _) => "new file mode 100644\n",
            (_, true) => "deleted file mode 100644\n",
            _ => "",
        };
        let index: Vec<&[u8]> = section.index.trim_ascii().split(|byte| *byte == b' ').take(2).collect();
        let header = format!("diff --git a/file b/file\n{state}");
        let file = self.scratch.join("patch");
        std::fs::write(&file, [header.as_bytes(), &index.join(&b' '), b"\n", data, b"\n"].concat())?;
        let old = (!section.creates).then(|| ("file".to_owned(), content.to_vec()));
        let old = Tree::empty(self.store)?.with_files(self.store, old)?;
        let new = super::apply(self.store, &old, &file, self.scratch).map_err(|error| {
            if error.is::<DoesNotApply>() { refusal(format!("the binary data for {path} does not fit")) } else { error }
        })?;
        Ok(Edited { content: new.read_if_present(self.store, "file")?.unwrap_or_default(), ..Edited::default() })
    }

    fn write(&mut self, name: &Spelt, path: String, edited: Edited, mode: Option<Mode>) {
        if path != name.path {
            self.liberties.insert(Liberty::OtherPath(name.path.clone(), path.clone()));
        } else if !name.has_usual_prefix {
            self.liberties.insert(Liberty::OtherPrefix);
        }
        self.liberties.extend(edited.liberties);
        self.passed_over.extend(edited.passed_over);
        for header in edited.present {
            self.note_present(&path, &format!("changes of the hunk `{header}` that the file has already"));
        }
        self.changes.insert(path, mode.map(|mode| (edited.content, mode)));
    }

    fn note_present(&mut self, path: &str, what: &str) {
        self.was_partly_there = true;
        self.left_out.push(format!("{path}: {what}"));
    }

    /// Refuses a path that has a file with content, unless a later section moves that away.
    fn make_room(&mut self, path: &str) -> Result<()> {
        if self.current(path)?.is_none_or(|(content, _)| content.is_empty()) {
            return Ok(());
        }
        let leaves = |section: &Section| !section.copies && section.ends().is_some_and(|(from, _)| from.path == path);
        if !self.changes.contains_key(path) && self.sections.iter().any(leaves) {
            self.displaced.insert(path.to_owned());
        } else if (self.may_replace)(path) {
            self.liberties.insert(Liberty::Replacing(path.to_owned()));
        } else {
            return Err(refusal(format!("it adds {path}, which is there already")));
        }
        Ok(())
    }

    fn create(&mut self, section: &Section, name: &Spelt) -> Result<()> {
        let path = name.for_new_file(self.tree, &self.moves).map_err(refusal)?;
        let edited = self.edit(section, &path, b"")?;
        if self.current(&path)?.is_some_and(|(content, _)| !content.is_empty() && content == edited.content) {
            self.note_present(&path, "a new file that is there already");
        } else {
            self.make_room(&path)?;
        }
        if edited.liberties.contains(&Liberty::LessContext) {
            return Err(refusal(format!("some lines of the new file {path} have no `+`")));
        }
        self.write(name, path, edited, Some(section.mode.unwrap_or(Mode::File)));
        Ok(())
    }

    fn relocate(&mut self, section: &Section, from: &Spelt, to: &Spelt) -> Result<()> {
        let with_prefix = |name: &Spelt| name.path.strip_prefix("a/").map(str::to_owned);
        let candidates = [from.path.clone()].into_iter().chain(with_prefix(from)).chain(from.guesses(self.tree));
        let source = candidates.into_iter().find(|path| self.exists(path) || self.tree.entry(path).is_some());
        let source = source.ok_or_else(|| refusal(format!("there is no file {}", from.path)))?;
        let moved = Move::between(&from.path, &source).of(&to.path);
        let target = moved.unwrap_or_else(|| to.path.strip_prefix("b/").unwrap_or(&to.path).to_owned());
        // Git writes renames and copies against the tree as it was before the patch.
        let is_displaced = !section.copies && self.displaced.remove(&source);
        let original = self.original(&source)?;
        let content = if section.copies || is_displaced {
            original.or(self.current(&source)?)
        } else {
            self.current(&source)?.or(original)
        };
        let (content, mode) = content.ok_or_else(|| refusal(format!("there is no file {source}")))?;
        let edited = self.edit(section, &source, &content)?;
        if !section.copies && !is_displaced {
            self.changes.insert(source, None);
        }
        self.make_room(&target)?;
        self.write(to, target, edited, Some(section.mode.unwrap_or(mode)));
        Ok(())
    }

    /// Of the files that the names can stand for, takes the one that the hunks fit best.
    fn change(&mut self, section: &Section, names: &[Spelt]) -> Result<()> {
        let likely = names.iter().flat_map(|name| name.likely().map(move |path| (name, path)));
        let mut candidates: Vec<(&Spelt, String)> = likely.filter(|(_, path)| self.exists(path)).collect();
        let is_guess = candidates.is_empty();
        if is_guess {
            candidates = names[0].guesses(self.tree).into_iter().map(|path| (&names[0], path)).collect();
        }
        let (mut fitting, mut first_problem) = (Vec::new(), None);
        for (name, path) in candidates {
            let Some((content, mode)) = self.current(&path)? else { continue };
            match self.edit(section, &path, &content) {
                Ok(edited) => fitting.push((name, path, edited, mode)),
                Err(error) => _ = first_problem.get_or_insert(error),
            }
        }
        let is_doubtful = |edited: &Edited| edited.liberties.iter().any(Liberty::is_doubtful);
        // Only its lines can show that a file of another path is the one that is meant.
        fitting.retain(|(_, _, edited, _)| !is_guess || (!section.hunks.is_empty() && !is_doubtful(edited)));
        if fitting.iter().any(|(_, _, edited, _)| edited.present.is_empty()) {
            fitting.retain(|(_, _, edited, _)| edited.present.is_empty());
        }
        if is_guess && fitting.len() > 1 {
            return Err(refusal(format!("{} could be {} or {}", names[0].path, fitting[0].1, fitting[1].1)));
        }
        let Some((name, path, edited, mode)) = fitting.into_iter().min_by_key(|(_, _, edited, _)| is_doubtful(edited))
        else {
            return Err(first_problem.unwrap_or_else(|| refusal(format!("there is no file {}", names[0].path))));
        };
        if section.deletes && !section.hunks.is_empty() && !edited.content.is_empty() {
            return Err(refusal(format!("it deletes {path}, which has more lines than it shows")));
        }
        self.write(name, path, edited, (!section.deletes).then_some(section.mode.unwrap_or(mode)));
        Ok(())
    }

    fn finish(mut self) -> Result<Applied> {
        let written = || self.changes.iter().filter(|(_, content)| content.is_some()).map(|(path, _)| path);
        let mut files: BTreeSet<&str> = self.tree.entries().map(|(path, _)| path.as_str()).collect();
        files.retain(|path| self.exists(path));
        files.extend(written().map(String::as_str));
        for path in written() {
            let folder = format!("{path}/");
            let holds_files = files.range(folder.as_str()..).next().is_some_and(|next| next.starts_with(&folder));
            if holds_files || path.match_indices('/').any(|(slash, _)| files.contains(&path[..slash])) {
                bail!(DoesNotApply(format!("{path} would be a folder too, or be inside a file or a link")));
            }
        }
        let shown = self.passed_over.iter().take(MOST_NAMED_LINES);
        self.left_out.extend(
            shown.map(|line| format!("`{}`: a line outside any hunk", line.chars().take(100).collect::<String>())),
        );
        if self.passed_over.len() > MOST_NAMED_LINES {
            self.left_out.push(format!("{} more lines outside any hunk", self.passed_over.len() - MOST_NAMED_LINES));
        }
        let liberties: Vec<String> = self.liberties.iter().map(Liberty::to_string).collect();
        Ok(Applied {
            way: if liberties.is_empty() { "exactly".into() } else { liberties.join(", ") },
            is_doubtful: self.liberties.iter().any(Liberty::is_doubtful),
            left_out: self.left_out,
            was_partly_there: self.was_partly_there,
            tree: self.tree.with(self.store, self.changes)?,
        })
    }
}
