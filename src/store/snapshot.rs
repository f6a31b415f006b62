//! Reads a folder into the store as a tree. The folder is never written to.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Store;
use super::tree::{Entry, Manifest, Mode};

/// Every file, as a build or a download left it.
pub fn everything(store: &Store, folder: &Path) -> Result<Manifest> {
    manifest(store, folder, walk(ignore::WalkBuilder::new(folder).standard_filters(false))?)
}

/// A project as its author sees it: what git tracks or would add, without the folders that `skip` picks.
pub fn project(store: &Store, folder: &Path, skip: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Result<Manifest> {
    let mut builder = ignore::WalkBuilder::new(folder);
    builder.standard_filters(false).git_ignore(true).git_exclude(true).require_git(false);
    builder.filter_entry(move |entry| entry.file_name() != ".git" && !skip(entry.path()));
    let mut paths = walk(&builder)?;
    paths.extend(tracked(folder));
    manifest(store, folder, paths)
}

/// Git tracks some files that its ignore rules match.
fn tracked(folder: &Path) -> Vec<PathBuf> {
    let mut git = std::process::Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z"]).current_dir(folder).stdin(std::process::Stdio::null());
    let listed = git.output().map(|output| output.stdout).unwrap_or_default();
    let paths = listed.split(|byte| *byte == 0).map(|path| folder.join(std::ffi::OsString::from_vec(path.to_vec())));
    paths.filter(|path| path.is_file()).collect()
}

fn walk(builder: &ignore::WalkBuilder) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in builder.build() {
        let entry = entry?;
        if entry.depth() > 0 && entry.file_type().is_some_and(|it| it.is_file() || it.is_symlink()) {
            paths.insert(entry.into_path());
        }
    }
    Ok(paths)
}

fn manifest(store: &Store, folder: &Path, paths: BTreeSet<PathBuf>) -> Result<Manifest> {
    let entry = |path: PathBuf| {
        let name = path.strip_prefix(folder)?.to_str().with_context(|| format!("the name of {path:?} is not UTF-8"))?;
        let (bytes, mode) = read(&path)?;
        Ok((name.to_owned(), Entry { hash: store.put(&bytes)?, mode }))
    };
    paths.into_iter().map(entry).collect()
}

/// A file's content, or a link's target.
pub fn read(path: &Path) -> Result<(Vec<u8>, Mode)> {
    let read = || {
        let metadata = path.symlink_metadata()?;
        if metadata.is_symlink() {
            return Ok((path.read_link()?.into_os_string().into_vec(), Mode::Symlink));
        }
        anyhow::ensure!(metadata.is_file(), "it is not a regular file");
        Ok((
            std::fs::read(path)?,
            if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable },
        ))
    };
    read().with_context(|| format!("reading {}", path.display()))
}
