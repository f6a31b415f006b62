//! Packs: tar files that carry a run's results to another cache. Each is written once, so any file system will do.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::results::Sealed;
use super::scratch::Scratch;
use super::{Area, Store, inventory, tree, write_streamed};
use crate::fault::{bad_input, ends_the_run};
use crate::hash;

/// What is in the packs that were read or written, and needs no packing.
#[derive(Default)]
pub struct Packed {
    /// The digests of results, and the names of folders.
    entries: HashSet<String>,
    blobs: HashSet<String>,
}

/// The packs of a folder, oldest first.
fn packs_in(folder: &Path) -> Vec<PathBuf> {
    let mut packs: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    packs.retain(|it| it.extension() == Some(OsStr::new("tar")));
    packs.sort();
    packs
}

/// Takes the trees of packs that may be anyone's, and none of their results.
pub fn take_blobs(store: &Store, folder: &Path) -> Result<()> {
    for pack in packs_in(folder) {
        for entry in tar::Archive::new(BufReader::new(std::fs::File::open(pack)?)).entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            if entry.path()?.starts_with("blobs") {
                entry.read_to_end(&mut bytes)?;
                store.put(&bytes)?;
            }
        }
    }
    Ok(())
}

impl Packed {
    pub fn read(&mut self, store: &Store, scratch: &Scratch, folder: &Path) -> Result<()> {
        for pack in packs_in(folder) {
            self.read_one(store, scratch.new_folder()?.path(), &pack).map_err(|error| match ends_the_run(&error) {
                true => error,
                false => bad_input(
                    format!("cannot read {}: {error:#}", pack.display()),
                    "copy it again, or delete it to have its work done again",
                ),
            })?;
        }
        Ok(())
    }

    fn read_one(&mut self, store: &Store, staging: &Path, pack: &Path) -> Result<()> {
        let downloads = Area::Downloads.name();
        for entry in tar::Archive::new(BufReader::new(std::fs::File::open(pack)?)).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.to_string_lossy().trim_end_matches('/').to_owned();
            tree::check_path(&path)?;
            let (kind, name) = path.split_once('/').context("it is not a pack")?;
            if kind == downloads {
                // This refuses to write through a link that leads outside.
                entry.unpack_in(staging)?;
                continue;
            }
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 == entry.size(), "it is cut short");
            match kind {
                "blobs" => drop(self.blobs.insert(store.put(&bytes)?)),
                "results" => {
                    self.entries.insert(hash::of_bytes(&bytes));
                    store.put_sealed(name, &Sealed(bytes))?;
                }
                _ => bail!("`{path}` is no part of a pack"),
            }
        }
        for entry in staging.join(downloads).read_dir().into_iter().flatten() {
            let entry = entry?;
            let name = format!("{downloads}/{}", entry.file_name().to_string_lossy());
            ensure!(entry.file_type()?.is_dir(), "`{name}` is not a folder");
            std::fs::create_dir_all(store.dir.join(downloads))?;
            // Where the cache has this folder already, it stays.
            let _ = std::fs::rename(entry.path(), store.dir.join(&name));
            self.entries.insert(name);
        }
        Ok(())
    }

    /// Adds a pack with what this process has used and no pack holds yet.
    pub fn write(&mut self, store: &Store, folder: &Path, with_downloads: bool) -> Result<()> {
        let (mut keys, mut folders) = (Vec::new(), Vec::new());
        for name in store.uses.lock().expect("not poisoned").all.clone() {
            if !name.contains('/') {
                let digest = store.sealed(&name)?.map(|it| hash::of_bytes(&it.0));
                keys.extend(digest.is_some_and(|it| self.entries.insert(it)).then_some(name));
            } else if with_downloads
                && name.starts_with(Area::Downloads.name())
                && inventory::is_good(&store.dir.join(&name))
                && self.entries.insert(name.clone())
            {
                folders.push(name);
            }
        }
        if keys.is_empty() && folders.is_empty() {
            return Ok(());
        }
        let last = packs_in(folder).iter().filter_map(|it| it.file_stem()?.to_str()?.parse::<u32>().ok()).max();
        let pack = folder.join(format!("{:06}.tar", last.unwrap_or(0).saturating_add(1)));
        write_streamed(&pack, |file| {
            let mut archive = tar::Builder::new(file);
            archive.follow_symlinks(false);
            let mut add = |name: String, bytes: &[u8]| {
                let mut header = tar::Header::new_gnu();
                header.set_size(bytes.len() as u64);
                header.set_mode(0o644);
                anyhow::Ok(archive.append_data(&mut header, name, bytes)?)
            };
            for key in &keys {
                let Some(sealed) = store.sealed(key)? else { continue };
                for id in sealed.open(key).into_iter().flat_map(|(blobs, _)| blobs) {
                    store.walk(id, &mut self.blobs, &mut |id, bytes| add(format!("blobs/{id}"), bytes))?;
                }
                add(format!("results/{key}"), &sealed.0)?;
            }
            folders.iter().try_for_each(|name| archive.append_dir_all(name, store.dir.join(name)))?;
            Ok(archive.finish()?)
        })?;
        // The machine may be lost at any moment.
        Ok(std::fs::File::open(pack)?.sync_all()?)
    }
}
