//! A folder that holds a tree. Moving it to another tree touches only what differs, and undoes what commands did.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use globset::GlobSet;

use super::scratch::{copy_all, open_up, remove_all};
use super::tree::{Change, Entry, Mode};
use super::{Store, Tree, snapshot};

/// File times advance in ticks, so a change this soon after the last may leave them as they were.
const CLOCK_TICK: Duration = Duration::from_millis(25);

pub struct Checkout {
    dir: PathBuf,
    written: HashMap<String, OnDisk>,
}

#[derive(Clone)]
struct OnDisk {
    entry: Entry,
    /// None while the file is too new for its times to prove anything.
    stamp: Option<Stamp>,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

/// What a walk of the folder found.
#[derive(Default)]
struct Survey {
    intact: HashSet<String>,
    /// Files that are new, or not as they were written.
    altered: Vec<PathBuf>,
    /// Inner folders come before the folders that hold them.
    empty_folders: Vec<PathBuf>,
}

impl Checkout {
    pub fn new(dir: PathBuf) -> Result<Checkout> {
        fs::create_dir_all(&dir)?;
        Ok(Checkout { dir, written: HashMap::new() })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The files keep their times, so a build tool finds its output as fresh as it was.
    pub async fn copy_to(&self, dir: PathBuf) -> Result<Checkout> {
        let (from, to) = (self.dir.clone(), dir.clone());
        tokio::task::spawn_blocking(move || copy_all(&from, &to)).await??;
        Ok(Checkout { dir, written: self.written.clone() })
    }

    /// Makes the folder hold exactly `tree`, apart from the files and folders that `keep` matches.
    pub fn sync(&mut self, store: &Store, tree: &Tree, keep: &GlobSet) -> Result<()> {
        let mut survey = self.survey(keep)?;
        let outdated: Vec<String> =
            survey.intact.extract_if(|path| tree.entry(path) != Some(&self.written[path].entry)).collect();
        let unwanted = survey.altered.iter().cloned().chain(outdated.iter().map(|path| self.dir.join(path)));
        for path in unwanted.chain(survey.empty_folders) {
            remove_all(&path).with_context(|| format!("removing {}", path.display()))?;
        }
        for (path, entry) in tree.entries().filter(|(path, _)| !survey.intact.contains(*path)) {
            // A kept file that was written once is now its owner's business.
            if self.written.get(path).is_some_and(|it| it.entry == *entry) && is_kept(path, keep) {
                continue;
            }
            write(&self.dir.join(path), &tree.read(store, path)?, entry.mode)?;
            self.written.insert(path.clone(), OnDisk { entry: entry.clone(), stamp: None });
        }
        self.written.retain(|path, _| tree.entry(path).is_some());
        Ok(())
    }

    /// What commands have changed since the last `sync`.
    pub fn changes(&mut self, skip: &GlobSet) -> Result<Vec<Change>> {
        let survey = self.survey(skip)?;
        let gone = self.written.keys().filter(|path| !survey.intact.contains(*path) && !is_kept(path, skip));
        let mut changes: Vec<Change> = gone.map(|path| (path.clone(), None)).collect();
        for path in survey.altered.iter().filter(|path| path.is_symlink() || path.is_file()) {
            if let Some(mode) = Some(path.symlink_metadata()?.mode()).filter(|mode| mode & 0o400 == 0) {
                fs::set_permissions(path, PermissionsExt::from_mode(mode | 0o400))?;
            }
            changes.push((self.relative(path), Some(snapshot::read(path)?)));
        }
        Ok(changes)
    }

    /// The size of the files that `changes` would read.
    pub fn changed_bytes(&mut self, skip: &GlobSet) -> Result<u64> {
        let sizes = self.survey(skip)?.altered.into_iter().filter_map(|path| Some(path.symlink_metadata().ok()?.len()));
        Ok(sizes.fold(0, u64::saturating_add))
    }

    /// The regular files that commands have made and that `wanted` matches, in order.
    pub fn find(&mut self, wanted: &GlobSet, skip: &GlobSet) -> Result<Vec<PathBuf>> {
        let mut found = self.survey(skip)?.altered;
        found.retain(|path| wanted.is_match(self.relative(path)) && !path.is_symlink() && path.is_file());
        found.sort();
        Ok(found)
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.dir).unwrap_or(path).to_string_lossy().into_owned()
    }

    fn survey(&mut self, skip: &GlobSet) -> Result<Survey> {
        let mut survey = Survey::default();
        if !self.dir.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove_all(&self.dir)?;
            fs::create_dir(&self.dir)?;
        }
        self.visit(&self.dir.clone(), "", skip, &mut survey)
            .with_context(|| format!("reading {}", self.dir.display()))?;
        Ok(survey)
    }

    /// Says whether the folder holds anything that stays.
    fn visit(&mut self, folder: &Path, prefix: &str, skip: &GlobSet, survey: &mut Survey) -> Result<bool> {
        open_up(folder)?;
        let mut holds = false;
        for found in fs::read_dir(folder)? {
            let found = found?;
            let path = format!("{prefix}{}", found.file_name().to_string_lossy());
            let kind = found.file_type()?;
            if !kind.is_symlink() && skip.is_match(&path) {
                holds = true;
            } else if kind.is_dir() {
                match self.visit(&found.path(), &format!("{path}/"), skip, survey)? {
                    true => holds = true,
                    false => survey.empty_folders.push(found.path()),
                }
            } else if self.written.get_mut(&path).is_some_and(|written| written.is_intact(&found)) {
                holds = true;
                survey.intact.insert(path);
            } else {
                survey.altered.push(found.path());
            }
        }
        Ok(holds)
    }
}

impl OnDisk {
    fn is_intact(&mut self, found: &fs::DirEntry) -> bool {
        let Ok(metadata) = found.metadata() else { return false };
        if self.stamp == Some(stamp(&metadata)) {
            return true;
        }
        let changed = SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
        let settled = changed.elapsed().is_ok_and(|age| age > CLOCK_TICK);
        let content = snapshot::read(&found.path());
        let intact =
            content.is_ok_and(|(bytes, mode)| Entry { hash: crate::hash::of_bytes(&bytes), mode } == self.entry);
        self.stamp = (intact && settled).then(|| stamp(&metadata));
        intact
    }
}

fn is_kept(path: &str, keep: &GlobSet) -> bool {
    !keep.is_empty() && (keep.is_match(path) || path.match_indices('/').any(|(slash, _)| keep.is_match(&path[..slash])))
}

pub fn write(path: &Path, bytes: &[u8], mode: Mode) -> Result<()> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        remove_all(path)?;
        let permissions = match mode {
            Mode::Symlink => return std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(bytes), path),
            Mode::Executable => 0o755,
            Mode::File => 0o644,
        };
        fs::File::options().write(true).create_new(true).mode(permissions).open(path)?.write_all(bytes)
    };
    write().with_context(|| format!("writing {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sync_undoes_what_a_command_did() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&dir.path().join("cache")).unwrap();
        let files = ["src/a", "src/b", "c"].map(|path| (path.to_owned(), b"old".to_vec()));
        let tree = Tree::empty(&store).unwrap().with_files(&store, files).unwrap();
        let keep = GlobSet::new([globset::Glob::new("out").unwrap()]).unwrap();
        let mut checkout = Checkout::new(dir.path().join("tree")).unwrap();
        checkout.sync(&store, &tree, &keep).unwrap();

        let at = |path| dir.path().join("tree").join(path);
        fs::write(at("c"), "new").unwrap();
        remove_all(&at("src")).unwrap();
        std::os::unix::fs::symlink(dir.path(), at("src")).unwrap();
        write(&at("junk/deep/file"), b"", Mode::File).unwrap();
        write(&at("out/file"), b"", Mode::File).unwrap();
        let changed = tree.with(&store, checkout.changes(&keep).unwrap()).unwrap();
        assert_eq!(changed.differences(&tree), ["c", "junk/deep/file", "src", "src/a", "src/b"]);

        checkout.sync(&store, &tree, &keep).unwrap();
        assert_eq!(checkout.changes(&keep).unwrap(), []);
        assert_eq!(fs::read(at("c")).unwrap(), b"old");
        assert!(at("out/file").exists() && !at("junk").exists() && !dir.path().join("a").exists());
    }
}
