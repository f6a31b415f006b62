//! Removes from the cache what no run folder uses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::results::ALWAYS;
use super::{Area, Store, scratch};
use crate::fault::unfit;

/// Folders that mean nothing once no run is under way.
const PASSING: [&str; 3] = ["work", "logs", "locks"];

pub struct Garbage {
    /// The run folders whose entries stay.
    pub kept_for: Vec<String>,
    /// Those that are no longer where they were.
    pub gone: Vec<String>,
    pub bytes: u64,
    paths: Vec<PathBuf>,
    /// A statement that deletes rows, and the keys to run it with.
    rows: [(&'static str, Vec<String>); 3],
}

fn size_of(path: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    files.filter_map(|it| it.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}

impl Store {
    fn pairs<T: rusqlite::types::FromSql>(&self, query: &str) -> Result<Vec<(String, T)>> {
        self.database.with(|it| it.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect())
    }

    pub fn garbage(&self, is_live: impl Fn(&Path) -> bool) -> Result<Garbage> {
        if !self.database.take_alone() {
            return Err(unfit(format!("a run is using the cache {}", self.dir.display()), "wait for it to end"));
        }
        let folders = self.pairs::<i64>("SELECT folder, 0 FROM uses GROUP BY folder")?.into_iter().map(|it| it.0);
        let (kept_for, gone): (Vec<_>, Vec<_>) = folders.filter(|it| it != ALWAYS).partition(|it| is_live(it.as_ref()));
        let uses = self.pairs::<String>("SELECT folder, name FROM uses")?.into_iter();
        let used: HashSet<String> = uses.filter(|it| gone.binary_search(&it.0).is_err()).map(|it| it.1).collect();
        let mut needed = HashSet::new();
        for key in &used {
            if let Some((mut blobs, _)) = self.sealed(key)?.as_ref().and_then(|it| it.open(key)) {
                blobs.try_for_each(|id| self.walk(id, &mut needed, &mut |_, _| Ok(())))?;
            }
        }

        let mut bytes = 0;
        let mut unwanted = |query, wanted: &HashSet<String>| {
            let rows = self.pairs::<u32>(query)?.into_iter().filter(|(key, _)| !wanted.contains(key));
            anyhow::Ok(rows.inspect(|(_, size)| bytes += u64::from(*size)).map(|it| it.0).collect())
        };
        let rows = [
            ("DELETE FROM results WHERE key = ?", unwanted("SELECT key, length(data) FROM results", &used)?),
            ("DELETE FROM blobs WHERE hash = ?", unwanted("SELECT hash, length(data) FROM blobs", &needed)?),
            ("DELETE FROM uses WHERE folder = ?", gone.clone()),
        ];
        let listed = |folder: &str| {
            let entries = self.dir.join(folder).read_dir().into_iter().flatten().flatten();
            entries.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())).collect::<Vec<_>>()
        };
        let mut entries: Vec<_> = listed("blobs").into_iter().filter(|(name, _)| !needed.contains(name)).collect();
        for area in Area::ALL.map(Area::name) {
            entries.extend(listed(area).into_iter().filter(|(name, _)| !used.contains(&format!("{area}/{name}"))));
        }
        let paths: Vec<_> = entries.into_iter().chain(PASSING.into_iter().flat_map(listed)).map(|it| it.1).collect();
        Ok(Garbage { kept_for, gone, bytes: bytes + paths.iter().map(|it| size_of(it)).sum::<u64>(), paths, rows })
    }

    /// Files go first, since shrinking the database takes room.
    pub fn remove(&self, garbage: &Garbage) -> Result<()> {
        garbage.paths.iter().try_for_each(|it| scratch::remove_all(it))?;
        self.database.with(|it| {
            let removing = it.unchecked_transaction()?;
            for (statement, keys) in &garbage.rows {
                keys.iter().try_for_each(|key| it.prepare_cached(statement)?.execute([key]).map(drop))?;
            }
            removing.commit()?;
            it.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        })
    }
}
