//! `pipeline gc`.

use anyhow::Result;
use clap::Args;
use indicatif::HumanBytes;

use super::{Cache, Exit, say};
use crate::record::is_run_folder;

#[derive(Args)]
pub struct Gc {
    #[command(flatten)]
    cache: Cache,
    /// Also remove what run folders use. They stay whole, but a rerun does its work again
    #[arg(long)]
    all: bool,
    /// Say how much there is to free, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub fn run(self) -> Result<Exit> {
        let store = self.cache.open()?;
        let garbage = store.garbage(|folder| !self.all && is_run_folder(folder))?;
        if !self.dry_run {
            store.remove(&garbage)?;
        }
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        say(&format!("{verb} {} in {}.", HumanBytes(garbage.bytes), store.dir().display()));
        if !garbage.kept_for.is_empty() {
            say(&format!("What these run folders use is kept:\n  {}", garbage.kept_for.join("\n  ")));
        }
        if !garbage.gone.is_empty() && !self.all {
            say(&format!("These are gone or moved, so their work is not kept:\n  {}", garbage.gone.join("\n  ")));
        }
        Ok(Exit::Done)
    }
}
