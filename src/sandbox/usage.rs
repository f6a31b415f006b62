//! What a command's processes use, as `/proc` tells it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub const WATCH_EVERY: Duration = Duration::from_millis(200);

struct Stat {
    parent: u64,
    group: u64,
    threads: u64,
    pages: u64,
}

/// Every process of the machine, by its id.
struct Census {
    taken: Instant,
    processes: HashMap<u64, Stat>,
}

/// A census costs more the busier the machine is, so all watched commands share one.
static LATEST: Mutex<Option<Census>> = Mutex::new(None);

impl Census {
    fn take() -> Census {
        let stat = |entry: std::fs::DirEntry| {
            let id: u64 = entry.file_name().to_str()?.parse().ok()?;
            let text = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<&str> = text.rsplit_once(") ")?.1.splitn(23, ' ').collect();
            let field = |index: usize| fields.get(index)?.parse().ok();
            Some((id, Stat { parent: field(1)?, group: field(2)?, threads: field(17)?, pages: field(21)? }))
        };
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(stat).collect();
        Census { taken: Instant::now(), processes }
    }
}

/// The resident bytes and the threads of a process, its group and its descendants, at most `WATCH_EVERY` ago.
pub fn usage(leader: u32) -> (u64, u64) {
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|census| census.taken.elapsed() >= WATCH_EVERY);
    let all = &latest.get_or_insert_with(Census::take).processes;
    let is_ours = |stat: &&Stat| {
        std::iter::successors(Some(*stat), |it| all.get(&it.parent))
            .take(all.len())
            .any(|it| it.group == u64::from(leader))
    };
    let page = rustix::param::page_size() as u64;
    all.values().filter(is_ours).fold((0, 0), |(bytes, tasks), it| (bytes + it.pages * page, tasks + it.threads))
}
