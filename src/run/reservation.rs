//! Takes a folder for a run, unless it holds a finished run that this one may not replace.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::planning::Planned;
use super::{outcome, preview};
use crate::engine::Slice;
use crate::fault::bad_input;
use crate::record::lock::Lock;
use crate::record::summary::{SpecOrigin, Summary};
use crate::record::{self, RunFolder, TASKS, children, way_from};
use crate::spec::Kind;

const ANOTHER_FOLDER: &str = "pass another folder with --out";

/// A run that has its folder, and has not started.
pub struct Reservation {
    pub(super) planned: Planned,
    pub folder: RunFolder,
    pub lock: Lock,
    pub(super) slice: Option<Slice>,
    pub(super) origin: SpecOrigin,
    pub(super) earlier: Option<Earlier>,
}

impl Reservation {
    /// For the outermost run.
    pub fn new(planned: Planned, out: &Path, slice: Option<Slice>, lock: Lock) -> Result<Reservation> {
        outcome::note_params(&planned, &lock);
        let origin = origin(&planned, out)?;
        let earlier = finished_run_in(out, &planned, slice, &origin, ANOTHER_FOLDER)?;
        lock.check_params()?;
        let reservation = Reservation::open(planned, out, slice, lock, origin, earlier)?;
        // A run may have been killed after its own changes became final, and before its children's did.
        let has_ended = |dir: &Path| !dir.join(record::LATER_SUMMARY).exists();
        for dir in reservation.child_folders() {
            if reservation.earlier.is_some() && has_ended(out) && has_ended(&dir) {
                record::settle(&dir, true)?;
            }
            // Opening a folder undoes what a killed run did there.
            RunFolder::open(&dir)?;
        }
        Ok(reservation)
    }

    /// A child's params are not compared with its lock: they follow from its parent's.
    pub(super) fn for_child(planned: Planned, out: &Path, slice: Option<Slice>, lock: Lock) -> Result<Reservation> {
        outcome::note_params(&planned, &lock);
        let remedy = "move or delete that folder, or rename the step";
        if !record::is_run_folder(out) && !children::under(out).is_empty() {
            return Err(bad_input(format!("{} holds the child runs of an earlier sweep", out.display()), remedy));
        }
        let origin = origin(&planned, out)?;
        let earlier = finished_run_in(out, &planned, slice, &origin, remedy)?;
        Reservation::open(planned, out, slice, lock, origin, earlier)
    }

    fn open(
        planned: Planned,
        out: &Path,
        slice: Option<Slice>,
        lock: Lock,
        origin: SpecOrigin,
        earlier: Option<Earlier>,
    ) -> Result<Reservation> {
        lock.check_files_ahead(&planned.catalog.library)?;
        let mut folder = RunFolder::open(out)?;
        folder.parent_steps =
            preview::parent_steps(&planned.plan).iter().map(|step| children::file_name(&step.name)).collect();
        if earlier.is_some() {
            folder.guard();
        }
        Ok(Reservation { planned, folder, lock, slice, origin, earlier })
    }

    /// Those that earlier runs have left, at any depth.
    pub(super) fn child_folders(&self) -> Vec<PathBuf> {
        let of_step = |step: &String| {
            let dir = self.folder.dir.join(step);
            children::under(&dir).into_iter().chain(record::is_run_folder(&dir).then_some(dir))
        };
        self.folder.parent_steps.iter().flat_map(of_step).collect()
    }
}

/// For a run that other processes will do.
pub fn check_folder(planned: &Planned, out: &Path) -> Result<()> {
    finished_run_in(out, planned, None, &origin(planned, out)?, ANOTHER_FOLDER).map(drop)
}

pub struct Earlier {
    cases: usize,
    has_tasks: bool,
}

fn has_tasks(out: &Path) -> bool {
    out.join(TASKS).metadata().is_ok_and(|file| file.len() > 0)
}

impl Earlier {
    /// Why a run that has finished with this many cases must not take the earlier one's place.
    pub fn objection(&self, cases: usize, out: &Path) -> Option<String> {
        let lost = match cases {
            0 if self.cases > 0 => "cases",
            0 if self.has_tasks && !has_tasks(out) => "tasks",
            _ => return None,
        };
        Some(format!(
            "this run has no {lost}, so those of the earlier run stay; for its rejections, pass another --out"
        ))
    }
}

/// By now the library has read the spec and all that it includes.
fn origin(planned: &Planned, out: &Path) -> Result<SpecOrigin> {
    let is_spec = |name: &str| [Kind::Specs, Kind::Flows].iter().any(|kind| name.starts_with(kind.folder()));
    let specs = planned.catalog.library.used().into_iter().filter(|(name, _)| is_spec(name));
    let digests: Vec<String> = specs.map(|(_, source)| source.digest()).collect();
    let path = planned.source.path.as_ref().map(|file| way_from(out, file)).transpose()?;
    Ok(SpecOrigin { path, digest: crate::hash::of(&digests) })
}

/// Refuses a folder that holds the finished run of another spec, or of another part.
fn finished_run_in(
    out: &Path,
    planned: &Planned,
    slice: Option<Slice>,
    origin: &SpecOrigin,
    remedy: &str,
) -> Result<Option<Earlier>> {
    record::check_format(out)?;
    let Some(other) = Summary::read(out).ok().filter(|summary| summary.status.is_finished()) else {
        return Ok(None);
    };
    let refuse = |what: &str| Err(bad_input(format!("{} holds {what}", out.display()), remedy));
    match (&other.shard, slice) {
        (Some(_), None) => return refuse("a shard"),
        (None, Some(_)) => return refuse("a whole run"),
        (Some(theirs), Some(ours)) if theirs.index != ours.index => return refuse("another part of a run"),
        _ => {}
    }
    let held = if other.counts.cases > 0 { "the cases" } else { "a finished run" };
    if other.spec != planned.spec.name {
        return refuse(&format!("{held} of the spec `{}`", other.spec));
    }
    // A spec that was edited keeps its place, and one that was moved keeps its text.
    if let Some(theirs) =
        other.spec_origin.filter(|theirs| theirs.path != origin.path && theirs.digest != origin.digest)
    {
        let place = theirs.path.map_or("which is shipped".into(), |path| format!("at {}", out.join(path).display()));
        return refuse(&format!("{held} of another spec named `{}`, {place}", other.spec));
    }
    // An unfinished shard must never pass for the finished one that it replaces.
    Ok(slice.is_none().then(|| Earlier { cases: other.counts.cases, has_tasks: has_tasks(out) }))
}
