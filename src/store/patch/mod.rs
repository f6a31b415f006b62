//! Patches between trees, byte for byte, in the form that `git apply` takes; and applying those of others.

mod as_text;
#[cfg(test)]
mod damaged;
mod edit;
#[cfg(test)]
mod examples;
mod hunk;
mod lenient;
mod matching;
mod names;
mod old_styles;
mod place;
mod present;
mod sections;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use globset::GlobSet;
use similar::{Algorithm, DiffOp, DiffTag};

pub use as_text::as_text;
pub use lenient::{Applied, apply_leniently};

use super::checkout::Checkout;
use super::tree::Mode;
use super::{Store, Tree};
use crate::fault::{bad_input, unfit};

const CONTEXT_LINES: usize = 3;
pub const MAX_PATCH_BYTES: u64 = 32 << 20;

pub fn between(store: &Store, from: &Tree, to: &Tree) -> Result<Vec<u8>> {
    let mut patch = Vec::new();
    for path in to.differences(from) {
        let mode = |tree: &Tree| tree.entry(&path).map(|entry| git_mode(entry.mode));
        let (old_name, new_name) = (quoted("a/", &path), quoted("b/", &path));
        writeln!(patch, "diff --git {old_name} {new_name}")?;
        match (mode(from), mode(to)) {
            (None, Some(new)) => writeln!(patch, "new file mode {new}")?,
            (Some(old), None) => writeln!(patch, "deleted file mode {old}")?,
            (Some(old), Some(new)) if old != new => writeln!(patch, "old mode {old}\nnew mode {new}")?,
            _ => {}
        }
        let (old, new) = (from.read_if_present(store, &path)?, to.read_if_present(store, &path)?);
        let label = |side: &Option<_>, name| if side.is_some() { name } else { "/dev/null".to_owned() };
        let labels = format!("--- {}\n+++ {}\n", label(&old, old_name), label(&new, new_name));
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        if old != new {
            patch.extend(labels.bytes());
            write_hunks(&mut patch, &lines(&old), &lines(&new))?;
        }
    }
    Ok(patch)
}

/// What `between` writes for an edit to one file.
pub fn of_edit(path: &str, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let (old_name, new_name) = (quoted("a/", path), quoted("b/", path));
    let mut patch = format!("diff --git {old_name} {new_name}\n--- {old_name}\n+++ {new_name}\n").into_bytes();
    write_hunks(&mut patch, &lines(old), &lines(new))?;
    Ok(patch)
}

/// The numbers of the lines that one version of a file has and another lacks, from 1.
pub fn added_lines(store: &Store, from: &Tree, to: &Tree, path: &str) -> Result<BTreeSet<usize>> {
    let (old, new) =
        (from.read_if_present(store, path)?.unwrap_or_default(), to.read_if_present(store, path)?.unwrap_or_default());
    let ops = similar::capture_diff_slices(Algorithm::Patience, &lines(&old), &lines(&new));
    Ok(ops.iter().filter(|it| it.tag() != DiffTag::Equal).flat_map(DiffOp::new_range).map(|it| it + 1).collect())
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// `similar` would also break lines at a lone CR, where git does not.
fn write_hunks(patch: &mut Vec<u8>, old: &[&[u8]], new: &[&[u8]]) -> Result<()> {
    let ops = similar::capture_diff_slices(Algorithm::Patience, old, new);
    for hunk in similar::group_diff_ops(ops, CONTEXT_LINES) {
        let extent = |range: fn(&DiffOp) -> std::ops::Range<usize>| {
            let length: usize = hunk.iter().map(|op| range(op).len()).sum();
            let first = hunk.iter().map(range).find(|it| !it.is_empty()).map_or(0, |it| it.start + 1);
            format!("{first},{length}")
        };
        writeln!(patch, "@@ -{} +{} @@", extent(DiffOp::old_range), extent(DiffOp::new_range))?;
        for op in &hunk {
            let sides = match op.tag() {
                DiffTag::Equal => [(b' ', &old[op.old_range()]), (b' ', &[][..])],
                _ => [(b'-', &old[op.old_range()]), (b'+', &new[op.new_range()])],
            };
            for (sign, line) in sides.iter().flat_map(|(sign, lines)| lines.iter().map(move |line| (*sign, line))) {
                patch.push(sign);
                patch.extend(*line);
                if !line.ends_with(b"\n") {
                    patch.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    Ok(())
}

fn git_mode(mode: Mode) -> &'static str {
    match mode {
        Mode::File => "100644",
        Mode::Executable => "100755",
        Mode::Symlink => "120000",
    }
}

fn quoted(prefix: &str, path: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    if path.bytes().all(plain) {
        return format!("{prefix}{path}");
    }
    let escape =
        |byte: u8| if plain(byte) || byte == b' ' { char::from(byte).to_string() } else { format!("\\{byte:03o}") };
    format!("\"{prefix}{}\"", path.bytes().map(escape).collect::<String>())
}

#[derive(Debug, thiserror::Error)]
#[error("the patch does not apply: {0}")]
pub struct DoesNotApply(String);

/// What it took to apply a patch that is not exactly right.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Liberty {
    LfLineEnds,
    Recounted,
    NoNumbers,
    OtherLines,
    LineEnds,
    WhiteSpace,
    LessContext,
    NumbersAlone,
    OtherPrefix,
    OtherPath(String, String),
    Replacing(String),
}

impl Liberty {
    fn is_doubtful(&self) -> bool {
        matches!(self, Liberty::LessContext | Liberty::NumbersAlone)
    }
}

impl std::fmt::Display for Liberty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Liberty::LfLineEnds => write!(f, "with LF line ends"),
            Liberty::Recounted => write!(f, "with recounted hunks"),
            Liberty::NoNumbers => write!(f, "without line numbers"),
            Liberty::OtherLines => write!(f, "at other lines"),
            Liberty::LineEnds => write!(f, "with the file's line ends"),
            Liberty::WhiteSpace => write!(f, "ignoring white space"),
            Liberty::LessContext => write!(f, "with less context"),
            Liberty::NumbersAlone => write!(f, "by line numbers alone"),
            Liberty::OtherPrefix => write!(f, "without the prefixes a/ and b/"),
            Liberty::OtherPath(written, found) => write!(f, "with {written} as {found}"),
            Liberty::Replacing(path) => write!(f, "replacing {path}"),
        }
    }
}

pub fn read(file: &Path) -> Result<Vec<u8>> {
    if file.metadata()?.len() > MAX_PATCH_BYTES {
        return Err(bad_input(format!("{} is larger than the limit of 32 MiB", file.display()), "check the file"));
    }
    Ok(std::fs::read(file)?)
}

/// Applies a patch file of our own with git itself, as a user would, in the empty folder `scratch`.
pub fn apply(store: &Store, tree: &Tree, patch: &Path, scratch: &Path) -> Result<Tree> {
    ensure!(patch.metadata()?.len() <= MAX_PATCH_BYTES, "the patch is larger than the limit of 32 MiB");
    let mut checkout = Checkout::new(scratch.join("tree"))?;
    checkout.sync(store, tree, &GlobSet::empty())?;
    let scratch = checkout.dir().with_file_name("");
    let mut git = Command::new("git");
    git.args(["apply", "--whitespace=nowarn"]).arg(std::path::absolute(patch)?);
    git.current_dir(checkout.dir());
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).stdin(Stdio::null());
    // Inside another repository, git would silently skip every file.
    git.env("GIT_CEILING_DIRECTORIES", scratch.components().as_path()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.output().map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
    store.space.check()?;
    ensure!(output.status.code().is_some(), "git was stopped from outside");
    if !output.status.success() {
        bail!(DoesNotApply(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    tree.with(store, checkout.changes(&GlobSet::empty())?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn content() -> impl Strategy<Value = Option<Vec<u8>>> {
        let piece = prop::sample::select(vec![&b"a\n"[..], b"b\r\n", b"\n", b"c", b"\xe9\n", b"\r", b"d\ne\nf\ng\n"]);
        prop::option::weighted(0.9, prop::collection::vec(piece, 0..25).prop_map(|pieces| pieces.concat()))
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]
        #[test]
        fn git_turns_the_old_tree_into_the_new(old in content(), new in content(), path in "(src/)?(a|é b|\"q\")\\.x") {
            prop_assume!(old != new);
            let dir = tempfile::tempdir().unwrap();
            let store = Store::open(&dir.path().join("cache")).unwrap();
            let empty = Tree::empty(&store).unwrap();
            let tree = |bytes: Option<Vec<u8>>| empty.with_files(&store, bytes.map(|it| (path.clone(), it))).unwrap();
            let (old, new) = (tree(old), tree(new));
            let file = dir.path().join("patch");
            std::fs::write(&file, between(&store, &old, &new).unwrap()).unwrap();
            prop_assert_eq!(apply(&store, &old, &file, dir.path()).unwrap().id, new.id);
        }
    }
}
