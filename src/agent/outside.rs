//! A workspace in a folder of the user's, for a person or for an agent that we do not run.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::workspace::{commit, is_litter};
use crate::seal::Withheld;
use crate::store::patch::MAX_PATCH_BYTES;
use crate::store::tree::{Change, Entry};
use crate::store::{Store, Tree, checkout, snapshot};
use crate::toolchain::Toolchain;

/// Makes a folder a repository of one commit.
pub async fn lay_out(store: &Store, tree: &Tree, folder: &Path) -> Result<()> {
    for (path, entry) in tree.entries() {
        checkout::write(&folder.join(path), &tree.read(store, path)?, entry.mode)?;
    }
    commit(folder).await
}

/// New files that the project ignores are left out. Git is not asked, since the folder's user may have given it hooks.
pub fn left_in(
    store: &Store,
    folder: &Path,
    toolchain: Option<&Toolchain>,
    tree: &Tree,
    withheld: &Withheld,
) -> Result<Tree> {
    let outputs = toolchain.map(|toolchain| toolchain.output_folders(tree)).transpose()?.unwrap_or_default();
    let (mut walk, root) = (ignore::WalkBuilder::new(folder), folder.to_owned());
    walk.standard_filters(false).git_ignore(true).require_git(false).filter_entry(move |entry| {
        entry.file_name() != ".git" && !entry.path().strip_prefix(&root).is_ok_and(|inner| outputs.is_match(inner))
    });
    let mut paths: BTreeSet<String> = tree.entries().map(|(path, _)| path.clone()).collect();
    for entry in walk.build() {
        paths.extend(entry?.path().strip_prefix(folder)?.to_str().filter(|path| !path.is_empty()).map(str::to_owned));
    }
    let (mut changes, mut size): (Vec<Change>, u64) = (Vec::new(), 0);
    for path in paths {
        let file = folder.join(&path);
        // A link in place of a folder must not lead us to other files.
        let is_inside = !Path::new(&path)
            .ancestors()
            .skip(1)
            .any(|above| above != Path::new("") && folder.join(above).is_symlink());
        let is_there = is_inside && (file.is_symlink() || file.is_file());
        let content = is_there.then(|| snapshot::read(&file)).transpose()?;
        let entry = content.as_ref().map(|(bytes, mode)| Entry { hash: crate::hash::of_bytes(bytes), mode: *mode });
        let is_changed = entry.as_ref() != tree.entry(&path);
        let change = (path, content);
        if is_changed && !is_litter(&change, toolchain, tree, withheld) {
            size += change.1.as_ref().map_or(0, |(bytes, _)| bytes.len() as u64);
            ensure!(size <= MAX_PATCH_BYTES, "over 32 MiB have changed in {}, with {}", folder.display(), change.0);
            changes.push(change);
        }
    }
    tree.with(store, changes)
}
