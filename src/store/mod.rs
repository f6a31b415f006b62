//! The cache folder: blobs and trees named by hash, and the results of steps. Several runs may share it.

pub mod archive;
pub mod checkout;
mod database;
mod garbage;
mod ids;
pub mod inventory;
pub mod pack;
pub mod patch;
mod results;
pub mod scratch;
pub mod snapshot;
mod space;
pub mod tree;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use ids::{LogId, TreeId};
pub use results::Area;
pub use tree::Tree;

use crate::fault::{bad_input, unfit};
use crate::hash;

/// Larger blobs are files.
const LARGEST_INLINE_BLOB: usize = 256 << 10;

pub struct Store {
    dir: PathBuf,
    database: database::Database,
    pub space: Arc<space::Space>,
    manifests: Mutex<HashMap<TreeId, Arc<tree::Manifest>>>,
    /// The blobs that have been checked, with all their parts.
    whole: Mutex<HashSet<String>>,
    uses: Mutex<results::Uses>,
}

/// Damage may have given the column another type.
fn bytes_of(row: &rusqlite::Row) -> rusqlite::Result<Vec<u8>> {
    Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().to_vec())
}

impl Store {
    pub fn open(dir: &Path) -> Result<Store> {
        // What is in a cache gets deleted. Slurm jobs keep folders of their own beside it.
        let is_foreign = |name: &str| name != "lost+found" && !name.starts_with("pipeline-");
        let mut names = dir.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        if names.any(|it| is_foreign(&it.to_string_lossy())) && !is_cache(dir) {
            let problem = format!("{} holds files, and is not a cache", dir.display());
            return Err(bad_input(problem, "pass an empty folder with --cache"));
        }
        let open = || -> Result<Store> {
            std::fs::create_dir_all(dir)?;
            let (dir, (manifests, whole, uses)) = (dir.canonicalize()?, Default::default());
            let (database, space) = (database::Database::open(&dir)?, space::Space::watch(&dir));
            std::fs::create_dir_all(dir.join("blobs"))?;
            Ok(Store { dir, database, space, manifests, whole, uses })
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

    /// Also repairs a damaged copy.
    pub fn put(&self, bytes: &[u8]) -> Result<String> {
        let hash = hash::of_bytes(bytes);
        if bytes.len() <= LARGEST_INLINE_BLOB {
            let query = "INSERT INTO blobs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET data = ?2 WHERE data IS NOT ?2";
            self.database.with(|it| it.prepare_cached(query)?.execute((&hash, bytes)))?;
        } else if !std::fs::read(self.blob_path(&hash)).is_ok_and(|it| it == bytes) {
            write_atomically(&self.blob_path(&hash), bytes)?;
        }
        Ok(hash)
    }

    /// None if it is missing or damaged.
    fn intact(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        ensure!(hash::is_one(hash), "`{hash}` is not the id of a tree or a log");
        let query = "SELECT data FROM blobs WHERE hash = ?";
        let inline = self.database.with(|it| it.prepare_cached(query)?.query_row([hash], bytes_of).optional())?;
        Ok(inline.or_else(|| std::fs::read(self.blob_path(hash)).ok()).filter(|it| hash::of_bytes(it) == hash))
    }

    fn has(&self, hash: &str) -> Result<bool> {
        let inline =
            self.database.with(|it| it.prepare_cached("SELECT 1 FROM blobs WHERE hash = ?")?.exists([hash]))?;
        Ok(inline || self.blob_path(hash).exists())
    }

    /// Whether a blob is intact, and if it is a tree, each of its files too.
    pub fn is_whole(&self, hash: &str) -> Result<bool> {
        if self.whole.lock().expect("not poisoned").contains(hash) {
            return Ok(true);
        }
        let Some(bytes) = self.intact(hash)? else { return Ok(false) };
        for part in tree::parts(&bytes) {
            if !self.is_whole(&part)? {
                return Ok(false);
            }
        }
        self.whole.lock().expect("not poisoned").insert(hash.to_owned());
        Ok(true)
    }

    /// Visits a blob and its parts, but none that is damaged or among those `seen`.
    fn walk(
        &self,
        id: &str,
        seen: &mut HashSet<String>,
        visit: &mut dyn FnMut(&str, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if !seen.insert(id.to_owned()) {
            return Ok(());
        }
        let Some(bytes) = self.intact(id)? else { return Ok(()) };
        visit(id, &bytes)?;
        tree::parts(&bytes).iter().try_for_each(|part| self.walk(part, seen, visit))
    }

    pub fn get(&self, hash: &str) -> Result<Vec<u8>> {
        self.intact(hash)?.with_context(|| format!("the cache {} has no intact entry {hash}", self.dir.display()))
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<String> {
        self.put(&serde_json::to_vec(value)?)
    }

    pub fn get_json<T: DeserializeOwned>(&self, hash: &str) -> Result<T> {
        serde_json::from_slice(&self.get(hash)?)
            .with_context(|| format!("the entry {hash} is not of the kind expected"))
    }

    /// Waits until no other run on this cache is at the same work.
    pub async fn turn(&self, work: &impl Serialize) -> Result<std::fs::File> {
        let path = self.dir.join("locks").join(hash::of(work));
        std::fs::create_dir_all(self.dir.join("locks"))?;
        tokio::task::spawn_blocking(move || scratch::lock(&path)).await?
    }

    fn blob_path(&self, hash: &str) -> PathBuf {
        self.dir.join("blobs").join(hash)
    }
}

pub fn is_cache(dir: &Path) -> bool {
    dir.join(database::LOCK).exists()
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
