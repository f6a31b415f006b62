//! The finished run that a folder may hold already, and what may replace it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Run;
use crate::fault::bad_input;
use crate::record::summary::{SpecOrigin, Summary};
use crate::record::{self, TASKS};
use crate::spec::file::Spec;
use crate::spec::{Kind, Library};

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

impl Run {
    /// Call it after planning, when the library has read the spec and all that it includes.
    pub(super) fn origin(&self, library: &Library, out: &Path) -> Result<SpecOrigin> {
        let file = library.spec(&self.planning.spec, None)?.and_then(|source| source.path.clone());
        let is_spec = |name: &str| [Kind::Specs, Kind::Flows].iter().any(|kind| name.starts_with(kind.folder()));
        let specs = library.used().into_iter().filter(|(name, _)| is_spec(name));
        let digests: Vec<String> = specs.map(|(_, source)| source.digest()).collect();
        let path = file.map(|file| way_from(out, &file)).transpose()?;
        Ok(SpecOrigin { path, digest: crate::hash::of(&digests) })
    }

    /// Refuses a folder that holds the finished run of another spec, or of another part.
    pub(super) fn finished_run_in(&self, out: &Path, spec: &Spec, origin: &SpecOrigin) -> Result<Option<Earlier>> {
        record::check_format(out)?;
        let Some(other) = Summary::read(out).ok().filter(|summary| summary.status.is_finished()) else {
            return Ok(None);
        };
        let refuse =
            |what: &str| Err(bad_input(format!("{} holds {what}", out.display()), "pass another folder with --out"));
        match (&other.shard, self.shard) {
            (Some(_), None) => return refuse("a shard"),
            (None, Some(_)) => return refuse("a whole run"),
            (Some(theirs), Some(ours)) if theirs.index != ours.index => return refuse("another part of a run"),
            _ => {}
        }
        let held = if other.counts.cases > 0 { "the cases" } else { "a finished run" };
        if other.spec != spec.name {
            return refuse(&format!("{held} of the spec `{}`", other.spec));
        }
        // A spec that was edited keeps its place, and one that was moved keeps its text.
        if let Some(theirs) =
            other.spec_origin.filter(|theirs| theirs.path != origin.path && theirs.digest != origin.digest)
        {
            let place =
                theirs.path.map_or("which is shipped".into(), |path| format!("at {}", out.join(path).display()));
            return refuse(&format!("{held} of another spec named `{}`, {place}", other.spec));
        }
        // An unfinished shard must never pass for the finished one that it replaces.
        Ok(self.shard.is_none().then(|| Earlier { cases: other.counts.cases, has_tasks: has_tasks(out) }))
    }
}

/// A relative path stays true when a project moves with its specs and its runs.
fn way_from(folder: &Path, file: &Path) -> Result<String> {
    let (folder, file) = (resolved(&std::path::absolute(folder)?), file.canonicalize()?);
    let shared = folder.components().zip(file.components()).take_while(|(ours, theirs)| ours == theirs).count();
    let mut way: PathBuf = folder.components().skip(shared).map(|_| "..").collect();
    way.extend(file.components().skip(shared));
    Ok(way.to_string_lossy().into_owned())
}

/// Like `canonicalize`, for a folder that may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    }
}
