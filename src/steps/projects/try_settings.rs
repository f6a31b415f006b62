use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::fault::{Fault, bad_input};
use crate::record::way_from;
use crate::source::{Json, Mistakes, Source};
use crate::spec::Kind;
use crate::steps::{Run, Step};
use crate::store::Store;
use crate::suite::baseline::{Baseline, Unit};
use crate::toolchain::{overridden, vars};
use crate::workshop::environment::Unprepared;
use crate::workshop::subject::{FALLBACK, Finder};
use crate::workshop::worker::Workshop;

/// Other keys could run a program outside the sandbox, or hand it more of the user's files.
const ALLOWED: [&str; 10] =
    ["language", "vars", "env", "files", "build", "test", "report", "resident", "direct", "runtime.version"];

/// Prepares a project with some settings and measures its baseline, in an empty cache.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrySettings {
    /// The project's folder.
    folder: String,
    /// The keys `toolchain` and `overrides` of a subject file, as TOML. They may come from a model.
    settings: String,
    /// A test or class that takes longer is set aside.
    #[schemars(range(min = 0))]
    max_seconds: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Tried {
    /// What went wrong, or none.
    problem: Option<String>,
    /// How many tests are usable.
    tests: usize,
    /// A whole subject file with these settings, for the folder `subjects` of the run.
    file: String,
}

impl Step for TrySettings {
    const NAME: &str = "try_settings";
    type Output = Tried;

    async fn run(self, run: Arc<Run>) -> Result<Tried> {
        if !Path::new(&self.folder).is_dir() {
            return Err(bad_input(
                format!("`{}` is not a folder", self.folder),
                "clone the project, and give its folder",
            ));
        }
        let (usual, cache) = (run.workshop(), run.workshop().scratch.new_folder()?);
        let store = Arc::new(Store::open(cache.path())?);
        let workshop = Workshop::new(store, usual.sandboxes.wanted, usual.image.clone(), usual.jobs)?;
        let tried = self.try_in(&workshop, &run).await;
        workshop.shut_down().await;
        match tried {
            Ok((tests, file)) => Ok(Tried { problem: None, tests, file }),
            Err(error) if is_about_settings(&error) => {
                Ok(Tried { problem: Some(format!("{error:#}")), tests: 0, file: String::new() })
            }
            Err(error) => Err(error),
        }
    }
}

fn is_about_settings(error: &anyhow::Error) -> bool {
    error.is::<Mistakes>() || matches!(error.downcast_ref(), Some(Fault::Unfit { .. } | Fault::Input { .. }))
}

/// The first key of a subject file's overrides that a model may not set.
fn forbidden(overrides: &Json) -> Option<String> {
    let keys = |table: &Json| Vec::from_iter(table.as_object().into_iter().flat_map(|it| it.keys().cloned()));
    let of_runtime = keys(&overrides["runtime"]).into_iter().map(|key| format!("runtime.{key}"));
    let others = keys(overrides).into_iter().filter(|key| key != "runtime");
    others.chain(of_runtime).find(|key| !ALLOWED.contains(&key.as_str()))
}

impl TrySettings {
    async fn try_in(&self, workshop: &Workshop, run: &Run) -> Result<(usize, String)> {
        let catalog = run.catalog();
        let finder = Finder { workshop, library: &catalog.library, languages: &catalog.languages };
        let (mut subject, root) = finder.find_whole(&self.folder).await?;
        let settings = Source::new("the settings".into(), None, self.settings.as_bytes())?.json()?;
        let stray = settings
            .as_object()
            .into_iter()
            .flatten()
            .find(|(key, _)| !["toolchain", "overrides"].contains(&key.as_str()));
        if let Some(key) = stray.map(|(key, _)| key.clone()).or(forbidden(&settings["overrides"])) {
            let allowed = format!("set only `toolchain`, and these `overrides`: {}", ALLOWED.join(", "));
            return Err(bad_input(format!("the settings may not have the key `{key}`"), allowed));
        }
        let detected = json!({
            "description": format!("The project {}.", subject.name),
            "folder": way_from(&run.folder.dir.join(Kind::Subjects.folder()), Path::new(&root))?,
            "toolchain": subject.toolchain.as_deref().unwrap_or(FALLBACK),
            "overrides": subject.overrides,
        });
        let text = toml::to_string(&overridden(detected, settings))?;
        let source = Source::new("the subject file".into(), None, text.as_bytes())?;
        let file = crate::workshop::subject::read(&source, &catalog.library)?;
        vars::check_subject(&source, &catalog.library)?;
        (subject.toolchain, subject.overrides) = (file.toolchain, file.overrides);

        let toolchain = Arc::new(run.services.toolchain_in(&workshop.store, &subject)?);
        let unprepared = Unprepared::new(workshop, subject, toolchain, Vec::new()).await?;
        let is_isolated = workshop.sandboxes.allow_untrusted(unprepared.machine.sandbox.kind());
        ensure!(is_isolated.is_ok(), "there is no sandbox for settings that a model may have written; pass --sandbox");
        let environment = Arc::new(unprepared.prepare(workshop).await?);
        let baseline = Baseline::new(workshop, &environment, Unit::Class, self.max_seconds, Vec::new()).await?;
        Ok((baseline.measure().await?.0.tests.len(), text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_cannot_reach_the_users_files_or_programs() {
        assert_eq!(forbidden(&json!({ "vars": { "a": 1 }, "runtime": { "version": "11" } })), None);
        assert_eq!(forbidden(&json!({ "prepare": { "host_files": {} } })).unwrap(), "prepare");
        assert_eq!(forbidden(&json!({ "runtime": { "conda": [] } })).unwrap(), "runtime.conda");
    }
}
