//! Trees are immutable values: a base snapshot, and for each changed file only the part that differs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Store, TreeId};
use crate::hash;

pub type Manifest = BTreeMap<String, Entry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Of the whole content.
    pub hash: String,
    pub mode: Mode,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    File,
    Executable,
    /// The content is the link's target.
    Symlink,
}

/// The base file with `replaced` swapped for the blob `middle`.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Splice {
    entry: Entry,
    replaced: Range<usize>,
    middle: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stored {
    Files(Manifest),
    Edited { base: TreeId, changes: BTreeMap<String, Option<Splice>> },
}

#[derive(Debug, Clone)]
pub struct Tree {
    pub id: TreeId,
    base_id: TreeId,
    base: Arc<Manifest>,
    changes: BTreeMap<String, Option<Splice>>,
}

/// A file's new content and mode, or none to delete it.
pub type Change = (String, Option<(Vec<u8>, Mode)>);

impl Tree {
    pub fn from_manifest(store: &Store, files: Manifest) -> Result<Tree> {
        Tree::load(store, &TreeId(store.put_json(&Stored::Files(files))?))
    }

    pub fn empty(store: &Store) -> Result<Tree> {
        Tree::from_manifest(store, Manifest::new())
    }

    pub fn load(store: &Store, id: &TreeId) -> Result<Tree> {
        let known = store.manifests.lock().expect("not poisoned").get(id).cloned();
        let base = match known {
            Some(base) => base,
            None => match store.get_json(id)? {
                Stored::Edited { base, changes } => {
                    return Ok(Tree { id: id.to_owned(), changes, ..Tree::load(store, &base)? });
                }
                Stored::Files(files) => store
                    .manifests
                    .lock()
                    .expect("not poisoned")
                    .entry(id.to_owned())
                    .or_insert(Arc::new(files))
                    .clone(),
            },
        };
        Ok(Tree { id: id.to_owned(), base_id: id.to_owned(), base, changes: BTreeMap::new() })
    }

    pub fn entry(&self, path: &str) -> Option<&Entry> {
        match self.changes.get(path) {
            Some(change) => change.as_ref().map(|splice| &splice.entry),
            None => self.base.get(path),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        let unchanged = self.base.iter().filter(|(path, _)| !self.changes.contains_key(*path));
        unchanged.chain(self.changes.iter().filter_map(|(path, change)| Some((path, &change.as_ref()?.entry))))
    }

    pub fn read(&self, store: &Store, path: &str) -> Result<Vec<u8>> {
        let entry = self.entry(path).with_context(|| format!("the tree has no file `{path}`"))?;
        let Some(Some(splice)) = self.changes.get(path) else { return store.get(&entry.hash) };
        let mut bytes = self.read_base(store, path)?;
        bytes.splice(splice.replaced.clone(), store.get(&splice.middle)?);
        Ok(bytes)
    }

    pub fn read_if_present(&self, store: &Store, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(path).map(|_| self.read(store, path)).transpose()
    }

    fn read_base(&self, store: &Store, path: &str) -> Result<Vec<u8>> {
        self.base.get(path).map_or(Ok(Vec::new()), |entry| store.get(&entry.hash))
    }

    /// The same content always gives the same id, whatever edits led to it.
    pub fn with(&self, store: &Store, edits: impl IntoIterator<Item = Change>) -> Result<Tree> {
        let mut changes = self.changes.clone();
        for (path, content) in edits {
            check_path(&path)?;
            let entry = content.as_ref().map(|(bytes, mode)| Entry { hash: hash::of_bytes(bytes), mode: *mode });
            if entry.as_ref() == self.base.get(&path) {
                changes.remove(&path);
                continue;
            }
            let splice = entry.zip(content).map(|(entry, (bytes, _))| {
                let (replaced, middle) = differing_ranges(&self.read_base(store, &path)?, &bytes);
                anyhow::Ok(Splice { entry, replaced, middle: store.put(&bytes[middle])? })
            });
            changes.insert(path.clone(), splice.transpose()?);
        }
        let id = match changes.is_empty() {
            true => self.base_id.clone(),
            false => TreeId(store.put_json(&Stored::Edited { base: self.base_id.clone(), changes: changes.clone() })?),
        };
        let tree = Tree { id, base_id: self.base_id.clone(), base: self.base.clone(), changes };
        tree.check_folders()?;
        Ok(tree)
    }

    /// Writes files, each keeping the mode that it has.
    pub fn with_files(&self, store: &Store, files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Tree> {
        let mode =
            |path: &str| self.entry(path).map(|it| it.mode).filter(|it| *it != Mode::Symlink).unwrap_or(Mode::File);
        self.with(store, files.into_iter().map(|(path, bytes)| (path.clone(), Some((bytes, mode(&path))))))
    }

    /// A file under a symlink would be written wherever the link points.
    fn check_folders(&self) -> Result<()> {
        for path in self.changes.keys().filter(|path| self.entry(path).is_some()) {
            if let Some((slash, _)) = path.match_indices('/').find(|(slash, _)| self.entry(&path[..*slash]).is_some()) {
                bail!("`{path}` cannot be written: `{}` is not a folder", &path[..slash]);
            }
        }
        Ok(())
    }

    /// The sorted paths at which two trees differ.
    pub fn differences(&self, other: &Tree) -> Vec<String> {
        let mut paths: Vec<&String> = self.changes.keys().chain(other.changes.keys()).collect();
        if self.base_id != other.base_id {
            paths.extend(self.base.keys().chain(other.base.keys()));
        }
        paths.retain(|path| self.entry(path) != other.entry(path));
        paths.sort();
        paths.dedup();
        paths.into_iter().cloned().collect()
    }

    /// What turns `from` into this tree.
    pub fn changes_since(&self, store: &Store, from: &Tree) -> Result<Vec<Change>> {
        let change = |path: String| {
            let content = self.read_if_present(store, &path)?.zip(self.entry(&path).map(|entry| entry.mode));
            Ok((path, content))
        };
        self.differences(from).into_iter().map(change).collect()
    }
}

/// The ids of the blobs that a stored tree is made of. Any other blob has none.
pub(super) fn parts(blob: &[u8]) -> Vec<String> {
    let mut parts = match serde_json::from_slice(blob) {
        Ok(Stored::Files(files)) => files.into_values().map(|it| it.hash).collect(),
        Ok(Stored::Edited { base, changes }) => {
            changes.into_values().flatten().map(|it| it.middle).chain([base.0]).collect()
        }
        Err(_) => Vec::new(),
    };
    parts.retain(|it| hash::is_one(it));
    parts
}

/// What is left of each side once their common start and end are taken off.
pub fn differing_ranges(old: &[u8], new: &[u8]) -> (Range<usize>, Range<usize>) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start..old.len() - end, start..new.len() - end)
}

pub fn check_path(path: &str) -> Result<()> {
    if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        bail!("`{path}` is not a relative path that stays inside its folder");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, text: &str) -> [(String, Vec<u8>); 1] {
        [(path.to_owned(), text.as_bytes().to_vec())]
    }

    #[test]
    fn a_tree_is_named_by_its_content_and_stays_inside_itself() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let entry = |text: &str, mode| Entry { hash: store.put(text.as_bytes()).unwrap(), mode };
        let files = [("a".into(), entry("one two three", Mode::File)), ("link".into(), entry("..", Mode::Symlink))];
        let base = Tree::from_manifest(&store, files.into()).unwrap();

        let edited = base.with_files(&store, file("a", "one 2 three")).unwrap();
        assert_eq!(Tree::load(&store, &edited.id).unwrap().read(&store, "a").unwrap(), b"one 2 three");
        assert_eq!(edited.differences(&base), ["a"]);
        assert_eq!(edited.with_files(&store, file("a", "one two three")).unwrap().id, base.id);

        for outside in ["../a", "/a", "link/a"] {
            assert!(base.with_files(&store, file(outside, "")).is_err(), "{outside}");
        }
    }
}
