//! The cache's SQLite file, and what happens when it is damaged.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode};

use super::scratch;
use crate::fault::Fault;

/// The first file of a cache.
pub const LOCK: &str = "store.lock";
const FILE: &str = "store-2.sqlite";
/// Left by a process that met damage, for the next one to repair it.
const DAMAGED: &str = "damaged";

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (folder TEXT, name TEXT, PRIMARY KEY (folder, name));";
const TABLES: [&str; 3] = ["blobs", "results", "uses"];

pub struct Database {
    dir: PathBuf,
    connection: Mutex<Connection>,
    /// Shared by all who use the cache.
    in_use: File,
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.execute_batch(SCHEMA).map(|()| connection)
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Database {
    pub fn open(dir: &Path) -> Result<Database> {
        // Switching a new database to WAL does not wait for another process that is doing the same.
        let _opening = scratch::lock(&dir.join(LOCK))?;
        let in_use = File::options().read(true).append(true).create(true).open(dir.join("in-use.lock"))?;
        let connection = match connect(&dir.join(FILE)) {
            Ok(connection) if !dir.join(DAMAGED).exists() => connection,
            Err(error) if !is_damage(&error) => return Err(error.into()),
            damaged => {
                drop(damaged);
                if in_use.try_lock().is_err() {
                    bail!("it is damaged, and cannot be rebuilt until the other runs that use it have ended");
                }
                rebuild(dir)?
            }
        };
        in_use.lock_shared()?;
        Ok(Database { dir: dir.to_owned(), connection: Mutex::new(connection), in_use })
    }

    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection.lock().expect("not poisoned")).map_err(|error| {
            if is_damage(&error) {
                let _ = File::create(self.dir.join(DAMAGED));
                Fault::DamagedCache(self.dir.clone()).into()
            } else if error.sqlite_error_code() == Some(ErrorCode::DiskFull) {
                Fault::FullDisk(self.dir.clone()).into()
            } else {
                anyhow::Error::from(error).context(format!("using the cache {}", self.dir.display()))
            }
        })
    }

    /// Whether this is the cache's only user. If so, others now wait for it to end.
    pub fn take_alone(&self) -> bool {
        self.in_use.try_lock().is_ok()
    }
}

/// Copies each table into a new file, from both its ends up to the damage.
fn rebuild(dir: &Path) -> Result<Connection> {
    tracing::warn!("the cache {} is damaged; keeping what can be read, and making the rest again", dir.display());
    let remove = |name: &str| {
        ["", "-wal", "-shm"].iter().try_for_each(|ending| scratch::remove_all(&dir.join(format!("{name}{ending}"))))
    };
    remove("rebuilt")?;
    let (old, new) = (Connection::open(dir.join(FILE))?, connect(&dir.join("rebuilt"))?);
    let copying = new.unchecked_transaction()?;
    for (table, order) in TABLES.into_iter().flat_map(|table| [(table, "ASC"), (table, "DESC")]) {
        let Ok(mut query) = old.prepare(&format!("SELECT * FROM {table} ORDER BY rowid {order}")) else { continue };
        let mut insert = new.prepare(&format!("INSERT OR IGNORE INTO {table} VALUES (?, ?)"))?;
        let rows = query.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Value>(1)?)));
        for row in rows.into_iter().flatten().flatten() {
            insert.execute(row)?;
        }
    }
    copying.commit()?;
    drop((old, new));
    remove(FILE)?;
    std::fs::rename(dir.join("rebuilt"), dir.join(FILE))?;
    scratch::remove_all(&dir.join(DAMAGED))?;
    Ok(connect(&dir.join(FILE))?)
}
