//! A run's scratch folder in the cache. The OS releases its lock however the run ends, and the next run sweeps it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};

/// A removal that takes longer says what it is doing.
const SILENT_FOR: Duration = Duration::from_secs(1);

pub struct Scratch {
    dir: PathBuf,
    next: AtomicUsize,
    /// Once set, folders wait for the last clean-up, so that the run can first save and print its results.
    pub is_ending: Arc<AtomicBool>,
    /// Stops the last clean-up.
    pub is_abandoned: Arc<AtomicBool>,
    _lock: File,
}

impl Scratch {
    pub fn create(cache: &Path) -> Result<Scratch> {
        let all = cache.join("work");
        fs::create_dir_all(&all)?;
        let _sweeping = lock(&cache.join("work.lock"))?;
        for entry in fs::read_dir(&all)?.flatten() {
            if File::open(entry.path().join("lock")).map_or(true, |file| file.try_lock().is_ok()) {
                with_notice("removing the scratch files of an earlier run", || drop(remove_all(&entry.path())));
            }
        }
        let dir = tempfile::Builder::new().prefix("").rand_bytes(10).tempdir_in(&all)?.keep();
        Ok(Scratch {
            _lock: lock(&dir.join("lock"))?,
            dir,
            next: AtomicUsize::new(0),
            is_ending: Arc::default(),
            is_abandoned: Arc::default(),
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn new_folder(&self) -> Result<Folder> {
        let path = self.dir.join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&path).with_context(|| format!("creating {}", path.display()))?;
        Ok(Folder { path, is_ending: self.is_ending.clone() })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let notice = "removing scratch files; Ctrl-C leaves them to the next run";
        with_notice(notice, || drop(remove_until(&self.dir, &self.is_abandoned)));
    }
}

/// Removed when dropped.
pub struct Folder {
    path: PathBuf,
    is_ending: Arc<AtomicBool>,
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps the folder until the run ends.
    pub fn keep(self) -> PathBuf {
        std::mem::take(&mut std::mem::ManuallyDrop::new(self).path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = remove_until(&self.path, &self.is_ending);
    }
}

fn with_notice(notice: &str, work: impl FnOnce()) {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            if ended.recv_timeout(SILENT_FOR) == Err(mpsc::RecvTimeoutError::Timeout) {
                tracing::info!("{notice}");
            }
        });
        work();
        drop(working);
    });
}

/// Waits for an exclusive lock, held until the file is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("creating {}", path.display()))?;
    file.lock()?;
    Ok(file)
}

/// Removes a file, link or folder if it is there, even one that a test made read-only.
pub fn remove_all(path: &Path) -> io::Result<()> {
    remove_until(path, &AtomicBool::new(false))
}

fn remove_until(path: &Path, stop: &AtomicBool) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => {
            empty_until(path, stop)?;
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}

/// Removes what a folder holds. The folder stays, as it may be mounted in a container.
pub fn empty(folder: &Path) -> io::Result<()> {
    empty_until(folder, &AtomicBool::new(false))
}

/// The same, but some paths in it stay, with the folders that lead to them.
pub fn empty_around(folder: &Path, kept: &[PathBuf]) -> io::Result<()> {
    open_up(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() && kept.iter().any(|it| it.starts_with(&path)) {
            empty_around(&path, kept)?;
        } else if kind.is_symlink() || !kept.contains(&path) {
            remove_all(&path)?;
        }
    }
    Ok(())
}

fn empty_until(folder: &Path, stop: &AtomicBool) -> io::Result<()> {
    open_up(folder)?;
    for entry in fs::read_dir(folder)? {
        if stop.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        remove_until(&entry?.path(), stop)?;
    }
    Ok(())
}

/// Links are copied as links, and files keep their times.
pub fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|it| copy_all(&it.path(), &to.join(it.file_name()))))
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if kind.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(from.metadata()?.modified()?)
    } else {
        Ok(())
    }
}

pub fn open_up(folder: &Path) -> io::Result<()> {
    let mode = folder.symlink_metadata()?.permissions().mode();
    if mode & 0o700 == 0o700 { Ok(()) } else { fs::set_permissions(folder, PermissionsExt::from_mode(mode | 0o700)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_run_removes_its_folders_last_and_may_leave_them_to_the_next() {
        let cache = tempfile::tempdir().unwrap();
        for is_abandoned in [false, true] {
            let scratch = Scratch::create(cache.path()).unwrap();
            let folder = scratch.new_folder().unwrap();
            let file = folder.path().join("file");
            fs::write(&file, "").unwrap();
            scratch.is_ending.store(true, Ordering::Relaxed);
            drop(folder);
            assert!(file.exists());

            scratch.is_abandoned.store(is_abandoned, Ordering::Relaxed);
            drop(scratch);
            assert_eq!(file.exists(), is_abandoned);
            Scratch::create(cache.path()).unwrap();
            assert!(!file.exists());
        }
    }
}
