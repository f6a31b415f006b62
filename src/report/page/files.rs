//! The files of one run folder. A page is passed around, so no row or link may bring another file into it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::record::{self, LIBRARY};
use crate::spec::Kind;
use crate::spec::library::built_in;

/// The most that is read of one file. A patch may be as large.
const MOST_BYTES: u64 = 32 << 20;

pub struct RunFiles {
    pub dir: PathBuf,
}

impl RunFiles {
    pub fn new(dir: &Path) -> RunFiles {
        RunFiles { dir: dir.to_owned() }
    }

    pub fn open(&self, name: &str) -> Option<File> {
        File::open(record::inside(&self.dir, name).ok()?).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        text_of(self.open(name)?)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.text(name)?).ok()
    }

    /// That of the data file which the run used, or else that of today's.
    pub fn description(&self, kind: Kind, name: &str) -> Option<String> {
        let kept = self.text(&format!("{LIBRARY}/{}/{name}.toml", kind.folder()));
        let text = kept.or_else(|| Some(built_in(kind, name)?.text.clone()))?;
        Some(text.parse::<toml::Table>().ok()?.get("description")?.as_str()?.to_owned())
    }
}

pub fn text_of(source: impl Read) -> Option<String> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
