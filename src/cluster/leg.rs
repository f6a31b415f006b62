//! The files by which a job and the process that submitted it talk, all under `shards/` in the run folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::record::PACKS;
use crate::store::write_atomically;

pub const SHARDS: &str = "shards";
/// Beside a shard's packs: how many results it has, and how many it wants.
pub const TALLY: &str = "tally.json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Stage {
    Setup,
    Shards,
    Closing,
}

impl Stage {
    pub const ALL: [Stage; 3] = [Stage::Setup, Stage::Shards, Stage::Closing];

    pub fn name(self) -> &'static str {
        ["setup", "shards", "closing"][self as usize]
    }
}

/// A job, or one task of the array.
pub struct Leg {
    pub stage: Stage,
    /// In the array, from 1; otherwise 0.
    pub index: usize,
    pub folder: PathBuf,
}

impl Leg {
    pub fn new(out: &Path, stage: Stage, index: usize) -> Leg {
        let name = if stage == Stage::Shards { index.to_string() } else { stage.name().to_owned() };
        Leg { stage, index, folder: out.join(SHARDS).join(name) }
    }

    pub fn title(&self) -> String {
        match self.stage {
            Stage::Setup => "the set-up".into(),
            Stage::Shards => format!("shard {}", self.index),
            Stage::Closing => "the closing job".into(),
        }
    }

    pub fn end(&self, code: u8) -> Result<()> {
        write_atomically(&self.folder.with_extension("exit"), code.to_string().as_bytes())
    }

    pub fn exit_code(&self) -> Option<u8> {
        self.text("exit").parse().ok()
    }

    /// Of the file with this extension.
    pub fn text(&self, extension: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.folder.with_extension(extension)).unwrap_or_default()).into_owned()
    }

    pub fn tally(&self) -> Option<[usize; 2]> {
        serde_json::from_slice(&std::fs::read(self.folder.join(PACKS).join(TALLY)).ok()?).ok()
    }
}
