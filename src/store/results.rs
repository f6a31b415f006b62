//! The results of steps. One counts only while it, and every blob that it names, is as it was written.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, bytes_of};
use crate::hash;

/// In `uses`, stands for the folder of what is never collected.
pub(super) const ALWAYS: &str = "";

/// The keys of the results, and the names of the folders, that this process has used.
#[derive(Default)]
pub(super) struct Uses {
    run_folder: Option<String>,
    pub all: HashSet<String>,
    unsaved: Vec<String>,
}

/// As stored: a checksum, a line of blob ids, and the JSON.
pub(super) struct Sealed(pub Vec<u8>);

impl Sealed {
    fn new(key: &str, blobs: &[&str], json: &str) -> Sealed {
        let body = format!("{}\n{json}", blobs.join(" "));
        Sealed(format!("{}\n{body}", hash::of(&(key, &body))).into_bytes())
    }

    /// None if it is damaged.
    pub fn open(&self, key: &str) -> Option<(impl Iterator<Item = &str>, &str)> {
        let (checksum, body) = str::from_utf8(&self.0).ok()?.split_once('\n')?;
        let (blobs, json) = body.split_once('\n').filter(|_| checksum == hash::of(&(key, body)))?;
        Some((blobs.split_whitespace(), json))
    }
}

impl Store {
    pub(super) fn sealed(&self, key: &str) -> Result<Option<Sealed>> {
        let query = "SELECT data FROM results WHERE key = ?";
        Ok(self.database.with(|it| it.prepare_cached(query)?.query_row([key], bytes_of).optional())?.map(Sealed))
    }

    pub(super) fn put_sealed(&self, key: &str, sealed: &Sealed) -> Result<()> {
        let query = "INSERT OR REPLACE INTO results VALUES (?, ?)";
        self.database.with(|it| it.prepare_cached(query)?.execute((key, &sealed.0))).map(drop)
    }

    /// A result that is damaged, or cannot be read, counts as missing and is made again.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(sealed) = self.sealed(key)? else { return Ok(None) };
        if let Some((mut blobs, json)) = sealed.open(key)
            && blobs.try_fold(true, |all, id| anyhow::Ok(all && self.is_whole(id)?))?
        {
            self.note_use(key);
            return Ok(serde_json::from_str(json).ok());
        }
        tracing::warn!("the cache's entry {key} is damaged, and is made again");
        Ok(None)
    }

    /// Refuses a result that a full disk may have had a part in.
    pub fn remember(&self, key: &str, result: &impl Serialize) -> Result<()> {
        self.space.check()?;
        self.remember_from_elsewhere(key, result)
    }

    /// For a result that this machine's disk had no part in.
    pub fn remember_from_elsewhere(&self, key: &str, result: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(result)?;
        let mut blobs = Vec::new();
        for id in json.split('"').filter(|it| hash::is_one(it)).collect::<BTreeSet<_>>() {
            blobs.extend(self.has(id)?.then_some(id));
        }
        self.note_use(key);
        self.save_uses()?;
        self.put_sealed(key, &Sealed::new(key, &blobs, &json))
    }

    /// A benchmark needs its subject's tree once the source has changed, wherever its run folder has gone.
    pub fn keep_always(&self, tree: &str) -> Result<()> {
        let key = hash::of(&("kept", tree));
        self.remember(&key, &tree)?;
        self.database.with(|it| it.execute("INSERT OR IGNORE INTO uses VALUES (?, ?)", (ALWAYS, &key))).map(drop)
    }

    /// The place for something that is kept as a folder. It may not exist yet.
    pub fn folder(&self, area: Area, key: &impl Serialize) -> PathBuf {
        let name = format!("{}/{}", area.name(), hash::of(key));
        self.note_use(&name);
        self.dir.join(name)
    }

    /// What is used from now on stays in the cache for as long as this folder exists.
    pub fn use_for(&self, run_folder: &Path) -> Result<()> {
        self.uses.lock().expect("not poisoned").run_folder = Some(run_folder.canonicalize()?.to_string_lossy().into());
        Ok(())
    }

    fn note_use(&self, name: &str) {
        let mut uses = self.uses.lock().expect("not poisoned");
        if uses.all.insert(name.to_owned()) {
            uses.unsaved.push(name.to_owned());
        }
    }

    pub fn save_uses(&self) -> Result<()> {
        let Uses { run_folder: Some(folder), unsaved, .. } = &mut *self.uses.lock().expect("not poisoned") else {
            return Ok(());
        };
        self.database.with(|it| {
            let saving = it.unchecked_transaction()?;
            for name in unsaved.drain(..) {
                it.prepare_cached("INSERT OR IGNORE INTO uses VALUES (?, ?)")?.execute((&*folder, name))?;
            }
            saving.commit()
        })
    }
}

/// A folder of the cache that holds folders.
#[derive(Clone, Copy)]
pub enum Area {
    Downloads,
    Databases,
    Repositories,
    Runtimes,
    Images,
}

impl Area {
    pub(super) const ALL: [Area; 5] =
        [Area::Downloads, Area::Databases, Area::Repositories, Area::Runtimes, Area::Images];

    pub(super) fn name(self) -> &'static str {
        match self {
            Area::Downloads => "deps",
            Area::Databases => "databases",
            Area::Repositories => "repositories",
            Area::Runtimes => "runtimes",
            Area::Images => "images",
        }
    }
}
