//! Tar archives, by which files go into and out of containers. None is ever unpacked onto the disk.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use tar::{EntryType, Header};

use crate::store::tree::{Mode, check_path};

pub type Packed = (String, Vec<u8>, Mode);

/// Every file has the time 0, so the same files give the same bytes.
pub fn pack(files: impl IntoIterator<Item = Result<Packed>>) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for file in files {
        let ((path, bytes, mode), mut header) = (file?, Header::new_gnu());
        header.set_mode(if mode == Mode::File { 0o644 } else { 0o755 });
        header.set_size(if mode == Mode::Symlink { 0 } else { bytes.len() as u64 });
        header.set_uid(0);
        header.set_gid(0);
        if mode == Mode::Symlink {
            header.set_entry_type(EntryType::Symlink);
            archive.append_link(&mut header, path, std::ffi::OsStr::from_bytes(&bytes))?;
        } else {
            archive.append_data(&mut header, path, bytes.as_slice())?;
        }
    }
    Ok(archive.into_inner()?)
}

/// Gives each file and link. Names that are not UTF-8, or that lead outside, are passed over.
pub fn unpack(archive: &[u8], mut visit: impl FnMut(Packed) -> Result<()>) -> Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8(entry.path_bytes().into()).unwrap_or_default().trim_start_matches("./").to_owned();
        let mut bytes = entry.link_name_bytes().unwrap_or_default().into_owned();
        let mode = match entry.header().entry_type() {
            _ if check_path(&path).is_err() => continue,
            EntryType::Symlink => Mode::Symlink,
            EntryType::Regular if entry.header().mode()? & 0o100 == 0 => Mode::File,
            EntryType::Regular => Mode::Executable,
            _ => continue,
        };
        entry.read_to_end(&mut bytes)?;
        visit((path, bytes, mode))?;
    }
    Ok(())
}
