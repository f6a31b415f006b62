//! A tree as a plain tar file, which has the same bytes whenever it is written.

use std::ffi::OsStr;
use std::io::{BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use tar::{EntryType, Header};

use super::tree::{Entry, Manifest, Mode};
use super::{Store, Tree};

pub fn write(store: &Store, tree: &Tree, to: impl Write) -> Result<()> {
    let mut archive = tar::Builder::new(to);
    for (path, entry) in tree.entries() {
        let bytes = tree.read(store, path)?;
        let mut header = Header::new_gnu();
        header.set_mode(if entry.mode == Mode::File { 0o644 } else { 0o755 });
        header.set_uid(0);
        header.set_gid(0);
        if entry.mode != Mode::Symlink {
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, path, bytes.as_slice())?;
            continue;
        }
        header.set_entry_type(EntryType::Symlink);
        header.set_size(0);
        // `append_link` would tidy a short target such as `a/./b`, and the tree would be another.
        match header.set_link_name_literal(&bytes) {
            Ok(()) => archive.append_data(&mut header, path, std::io::empty())?,
            Err(_) => archive.append_link(&mut header, path, OsStr::from_bytes(&bytes))?,
        }
    }
    Ok(archive.finish()?)
}

/// Nothing is unpacked, so the archive may be anyone's.
pub fn read(store: &Store, from: impl Read) -> Result<Tree> {
    let mut files = Manifest::new();
    for entry in tar::Archive::new(BufReader::new(from)).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8(entry.path_bytes().into_owned())?;
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        let mode = if let Some(target) = entry.link_name_bytes() {
            bytes = target.into_owned();
            Mode::Symlink
        } else if entry.header().mode()? & 0o100 == 0 {
            Mode::File
        } else {
            Mode::Executable
        };
        files.insert(path, Entry { hash: store.put(&bytes)?, mode });
    }
    Tree::from_manifest(store, files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_comes_back_whole_in_another_store() {
        let dir = tempfile::tempdir().unwrap();
        let [here, there] = ["here", "there"].map(|name| Store::open(&dir.path().join(name)).unwrap());
        let long = format!("{}/./é", "folder ".repeat(30));
        let files = [
            ("empty", "", Mode::File),
            ("bin/run", "#!/bin/sh\r\n", Mode::Executable),
            (&long.replace("/./", "/"), "deep", Mode::File),
            ("near", "bin/.//run", Mode::Symlink),
            ("far", &long, Mode::Symlink),
        ];
        let files =
            files.map(|(path, text, mode)| (path.into(), Entry { hash: here.put(text.as_bytes()).unwrap(), mode }));
        let tree = Tree::from_manifest(&here, files.into()).unwrap();
        let mut bytes = Vec::new();
        write(&here, &tree, &mut bytes).unwrap();
        assert_eq!(read(&there, bytes.as_slice()).unwrap().id, tree.id);
        assert!(there.is_whole(&tree.id).unwrap());
    }
}
