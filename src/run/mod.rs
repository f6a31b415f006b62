//! Runs a spec in a folder, and its child runs in theirs.

pub mod checking;
mod children;
mod execution;
mod keeping;
mod outcome;
mod parts;
pub mod planning;
mod preview;
mod repeat;
mod reservation;
mod tally;

use std::path::PathBuf;
use std::sync::Arc;

pub use execution::Execution;
pub use outcome::shown_params;
pub use parts::{Packing, Start};
pub use repeat::Original;
pub use reservation::{Reservation, check_folder};

use crate::engine::Observer;
use crate::record::shard::Shard;
use crate::record::summary::Advance;
use crate::source::Table;
use crate::workshop::worker::Workshop;

/// What holds for a run and all its child runs.
pub struct Family {
    /// The outermost run's folder.
    pub out: PathBuf,
    pub workshop: Arc<Workshop>,
    pub keeps_trees: bool,
    pub start: Start,
    /// If the outermost run is a shard or a set-up.
    pub shard: Option<Shard>,
}

/// Shows how far a run has come.
pub trait Watcher: Observer {
    fn for_child(&self, folder: &str) -> Arc<dyn Watcher>;

    fn under_way(&self) -> Vec<Advance>;

    /// How many results the sharded step that advanced last has, and how many it wants.
    fn tally(&self) -> [usize; 2];

    /// Stops showing the run, and gives the seconds that each finished step took.
    fn finish(&self) -> Table<f64>;
}

pub fn seconds(time: std::time::Duration) -> f64 {
    (time.as_secs_f64() * 1000.0).round() / 1000.0
}
