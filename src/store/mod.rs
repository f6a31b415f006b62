//! The cache folder: blobs and trees named by hash, and the results of steps. Several runs may share it.

pub mod checkout;
pub mod patch;
pub mod scratch;
pub mod snapshot;
pub mod tree;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use tree::Tree;

use crate::fault::unfit;
use crate::hash;

/// Larger blobs are files.
const LARGEST_INLINE_BLOB: usize = 256 << 10;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, json TEXT NOT NULL);";

pub struct Store {
    dir: PathBuf,
    database: Mutex<Connection>,
    manifests: Mutex<HashMap<String, Arc<tree::Manifest>>>,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Store> {
        let open = || -> Result<Store> {
            std::fs::create_dir_all(dir.join("blobs"))?;
            // Switching a new database to WAL does not wait for another process that is doing the same.
            let _creating = scratch::lock(&dir.join("store.lock"))?;
            let database = Connection::open(dir.join("store-1.sqlite"))?;
            database.busy_timeout(Duration::from_secs(60))?;
            database.execute_batch(SCHEMA)?;
            Ok(Store { dir: dir.canonicalize()?, database: Mutex::new(database), manifests: Mutex::default() })
        };
        open().map_err(|error| {
            unfit(
                format!("cannot open the cache {}: {error:#}", dir.display()),
                "pass --cache with a folder you can write to",
            )
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn database(&self) -> MutexGuard<'_, Connection> {
        self.database.lock().expect("not poisoned")
    }

    pub fn put(&self, bytes: &[u8]) -> Result<String> {
        let hash = hash::of_bytes(bytes);
        if bytes.len() <= LARGEST_INLINE_BLOB {
            self.database().prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?.execute((&hash, bytes))?;
        } else if !self.blob_path(&hash).exists() {
            write_atomically(&self.blob_path(&hash), bytes)?;
        }
        Ok(hash)
    }

    pub fn get(&self, hash: &str) -> Result<Vec<u8>> {
        if hash.is_empty() || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            bail!("`{hash}` is not the id of a tree or a log");
        }
        let query = "SELECT data FROM blobs WHERE hash = ?";
        let inline = self.database().prepare_cached(query)?.query_row([hash], |row| row.get(0)).optional()?;
        let bytes = inline.map_or_else(|| std::fs::read(self.blob_path(hash)), Ok);
        let bytes = bytes.with_context(|| format!("the cache {} has no entry {hash}", self.dir.display()))?;
        if hash::of_bytes(&bytes) != hash {
            bail!("the entry {hash} of the cache is damaged; delete {} and run again", self.dir.display());
        }
        Ok(bytes)
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<String> {
        self.put(&serde_json::to_vec(value)?)
    }

    pub fn get_json<T: DeserializeOwned>(&self, hash: &str) -> Result<T> {
        serde_json::from_slice(&self.get(hash)?)
            .with_context(|| format!("the entry {hash} is not of the kind expected"))
    }

    /// A result that cannot be read counts as missing, and is made again.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let query = "SELECT json FROM results WHERE key = ?";
        let json: Option<String> =
            self.database().prepare_cached(query)?.query_row([key], |row| row.get(0)).optional()?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    pub fn remember(&self, key: &str, result: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(result)?;
        self.database().prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?)")?.execute((key, json))?;
        Ok(())
    }

    fn blob_path(&self, hash: &str) -> PathBuf {
        self.dir.join("blobs").join(hash)
    }
}

/// A reader sees the old file or the new one, even if this process is killed.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_streamed(path, |file| Ok(file.write_all(bytes)?))
}

/// The same, for content that is made as it is written.
pub fn write_streamed<T>(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
    use std::os::unix::fs::PermissionsExt;
    let write = || -> Result<T> {
        let folder = path.parent().context("no parent folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        let mut buffered = std::io::BufWriter::new(&mut file);
        let result = fill(&mut buffered)?;
        buffered.flush()?;
        drop(buffered);
        file.persist(path)?;
        Ok(result)
    };
    // A fault has its own cause, such as a file that was to be read.
    write().map_err(|error| {
        if error.is::<crate::fault::Fault>() { error } else { error.context(format!("writing {}", path.display())) }
    })
}
