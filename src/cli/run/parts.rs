//! The flags of a shard, and the lock that a run's parts share.

use std::path::Path;

use anyhow::Result;

use super::Run;
use crate::cli::note;
use crate::engine::Slice;
use crate::fault::bad_input;
use crate::record::lock::{Lock, Strictness};
use crate::record::shard::{self, Part, Shard};
use crate::run::planning::Planned;
use crate::spec::slurm::MOST_SHARDS;
use crate::workshop::subject::without_password;

pub fn slice(text: &str) -> Result<Slice, String> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    match numbers {
        _ if text == "setup" => Ok(Slice::SETUP),
        Some((index, count)) if (1..=count).contains(&index) && count <= MOST_SHARDS => Ok(Slice { index, count }),
        _ => Err(format!("write `setup`, or I/N with I from 1 to N and N up to {MOST_SHARDS}")),
    }
}

pub fn check_divisible(Planned { spec, plan, .. }: &Planned) -> Result<()> {
    let problem = || bad_input(format!("{} has no `each` or `spec` to divide", spec.name), "give one `shard = true`");
    plan.main.has(&|it| it.is_sharded).then_some(()).ok_or_else(problem)
}

pub fn arguments() -> Vec<String> {
    std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect()
}

pub fn record(Slice { index, count }: Slice) -> Shard {
    let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
    Shard { index, count, arguments: arguments().iter().map(|it| without_password(it)).collect(), folder }
}

pub fn lock(parts: &[Part], run: &Run, out: &Path) -> Result<Lock> {
    let (joined, remeasured) = shard::joined_lock(parts)?;
    for dir in remeasured.into_iter().map(Path::display) {
        note(&format!(
            "warning: {dir} measured a baseline of its own, so its tests run again; one --setup avoids that"
        ));
    }
    match (joined, run.strictness()) {
        (Some(joined), Strictness::Free) => Ok(Lock::continuing(joined)),
        (Some(_), _) if run.shard.is_some() && run.lock.is_none() => {
            Err(bad_input("a shard obeys the lock of its set-up", "leave out --locked and --any-environment"))
        }
        (_, strictness) => Lock::new(out, run.lock.as_deref(), strictness),
    }
}
