//! A run's scratch folder in the cache. The OS releases its lock however the run ends, and the next run sweeps it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

pub struct Scratch {
    dir: PathBuf,
    next: AtomicUsize,
    _lock: File,
}

impl Scratch {
    pub fn create(cache: &Path) -> Result<Scratch> {
        let all = cache.join("work");
        fs::create_dir_all(&all)?;
        let _sweeping = lock(&cache.join("work.lock"))?;
        for entry in fs::read_dir(&all)?.flatten() {
            if File::open(entry.path().join("lock")).map_or(true, |file| file.try_lock().is_ok()) {
                let _ = remove_all(&entry.path());
            }
        }
        let dir = tempfile::Builder::new().prefix("").rand_bytes(10).tempdir_in(&all)?.keep();
        Ok(Scratch { _lock: lock(&dir.join("lock"))?, dir, next: AtomicUsize::new(0) })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn new_folder(&self) -> Result<Folder> {
        let path = self.dir.join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&path).with_context(|| format!("creating {}", path.display()))?;
        Ok(Folder(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_all(&self.dir);
    }
}

/// Removed when dropped.
pub struct Folder(PathBuf);

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Keeps the folder until the run ends.
    pub fn keep(self) -> PathBuf {
        std::mem::take(&mut std::mem::ManuallyDrop::new(self).0)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = remove_all(&self.0);
    }
}

/// Waits for an exclusive lock, held until the file is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("creating {}", path.display()))?;
    file.lock()?;
    Ok(file)
}

/// Removes a file, link or folder if it is there, even one that a test made read-only.
pub fn remove_all(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => {
            empty(path)?;
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}

/// Removes what a folder holds. The folder stays, as it may be mounted in a container.
pub fn empty(folder: &Path) -> io::Result<()> {
    open_up(folder)?;
    fs::read_dir(folder)?.try_for_each(|entry| remove_all(&entry?.path()))
}

/// Links are copied as links.
pub fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|it| copy_all(&it.path(), &to.join(it.file_name()))))
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if kind.is_file() {
        fs::copy(from, to).map(drop)
    } else {
        Ok(())
    }
}

pub fn open_up(folder: &Path) -> io::Result<()> {
    let mode = folder.symlink_metadata()?.permissions().mode();
    if mode & 0o700 == 0o700 { Ok(()) } else { fs::set_permissions(folder, PermissionsExt::from_mode(mode | 0o700)) }
}
