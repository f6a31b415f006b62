//! `pipeline verify`: replays cases as their user would, and takes no test result from the cache.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use clap::Args;
use futures::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::OnceCell;

use super::progress::Progress;
use super::{Exit, Libraries, Machinery, interruptible, note, quoted, say};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::record::case::Case;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::services::Services;
use crate::spec::Library;
use crate::store::tree::check_path;
use crate::store::{Tree, patch};
use crate::text::last_lines;
use crate::toolchain::Role;
use crate::toolchain::outcome::Outcome;
use crate::workshop::environment::Environment;

#[derive(Args)]
pub struct Verify {
    /// A run folder
    dir: PathBuf,
    /// Replay only this many cases, spread over subjects, depths and bug types
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// The random seed that chooses the sample
    #[arg(long, default_value = "0")]
    seed: u64,
    /// The project's folder, if the benchmark has no copy of it and it has moved
    #[arg(long = "subject", value_name = "DIR")]
    subjects: Vec<String>,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Confirmed,
    Refuted,
    /// Says nothing about the case.
    Error,
}

#[derive(Serialize)]
struct Replayed {
    id: String,
    outcome: Verdict,
    reason: Option<String>,
}

/// What is wrong with a command on the clean tree, found once for all the cases that share it.
type CleanRuns = Mutex<HashMap<(String, Vec<String>), Arc<OnceCell<Option<String>>>>>;

impl Verify {
    pub async fn run(mut self) -> Result<Exit> {
        let summary = Summary::read(&self.dir)?;
        if !summary.status.is_finished() {
            return Err(bad_input(
                format!("the run in {} did not finish", self.dir.display()),
                "run its command again",
            ));
        }
        let no_cases = || bad_input(format!("{} has no cases", self.dir.display()), summary.hint(&self.dir));
        if summary.counts.cases == 0 {
            return Err(no_cases());
        }
        let all: Vec<Case> = read_lines(&self.dir.join(record::CASES))?.collect::<Result<_>>()?;
        if all.is_empty() {
            return Err(no_cases());
        }
        let total = all.len();
        let cases = self.choose(all);
        // Where the run had one image, it is the likeliest to hold the right tools.
        let images: std::collections::BTreeSet<_> = summary.subjects.values().map(|it| &it.image).collect();
        self.machinery.image =
            self.machinery.image.take().or(images.first().filter(|_| images.len() == 1).and_then(|it| (*it).clone()));
        let own = Some(self.dir.join(record::LIBRARY)).filter(|it| it.is_dir());
        let library = Library::new(None, &self.libraries.folders.iter().cloned().chain(own).collect::<Vec<_>>())?;
        let _progress = Progress::start(None);
        let services = Services::new(Catalog::new(library), self.machinery.workshop()?);
        let work = self.replay_all(&services, &cases);
        let Some(results) = interruptible(&services.workshop, work).await? else { return Ok(Exit::Interrupted) };
        let count = |verdict| results.iter().filter(|it| it.outcome == verdict).count();
        let (confirmed, refuted, errors) = (count(Verdict::Confirmed), count(Verdict::Refuted), count(Verdict::Error));
        say(&match self.json {
            true => format!(
                "{:#}",
                serde_json::json!({ "cases": total, "confirmed": confirmed, "refuted": refuted, "errors": errors, "results": results })
            ),
            false => format!(
                "{confirmed} of {} replayed cases confirmed; {refuted} refuted, {errors} in error. The benchmark has {total}.",
                results.len()
            ),
        });
        Ok(if confirmed == results.len() { Exit::Done } else { Exit::Short })
    }

    fn choose(&self, mut cases: Vec<Case>) -> Vec<Case> {
        let Some(sample) = self.sample else { return cases };
        crate::hash::shuffle(&mut cases, &self.seed, |case| case.id.clone());
        // Each pick is the case whose subject, depth and type have been picked least.
        let (mut chosen, mut picked) = (Vec::new(), HashMap::<String, usize>::new());
        let traits = |case: &Case| {
            [format!("s{}", case.subject), format!("d{}", case.transforms.len()), format!("t{}", case.bug_type)]
        };
        while chosen.len() < sample as usize {
            let weight = |index: &usize| traits(&cases[*index]).iter().filter_map(|it| picked.get(it)).sum::<usize>();
            let Some(index) = (0..cases.len()).min_by_key(weight) else { break };
            traits(&cases[index]).into_iter().for_each(|it| *picked.entry(it).or_default() += 1);
            chosen.push(cases.remove(index));
        }
        chosen.sort_by(|a, b| (&a.subject, &a.id).cmp(&(&b.subject, &b.id)));
        chosen
    }

    async fn replay_all(&self, services: &Services, cases: &[Case]) -> Result<Vec<Replayed>> {
        let mut environments = BTreeMap::new();
        for name in cases.iter().map(|case| &case.subject).collect::<std::collections::BTreeSet<_>>() {
            let subject = services.recorded_subject(&self.dir, name, &self.subjects).await?;
            environments.insert(name, services.unprepared(subject).await?.prepare(&services.workshop).await?);
        }
        let clean_runs = CleanRuns::default();
        let replays = cases.iter().map(|case| async {
            let (outcome, reason) =
                match self.replay_with_parts(services, &environments[&case.subject], case, &clean_runs).await {
                    Ok(None) => (Verdict::Confirmed, None),
                    Ok(reason) => (Verdict::Refuted, reason),
                    Err(error) => (Verdict::Error, Some(format!("{error:#}"))),
                };
            let label = serde_json::json!(outcome);
            let line = format!(
                "{:9}  {}  {}",
                label.as_str().unwrap_or_default(),
                case.id,
                reason.as_deref().unwrap_or_default()
            );
            note(line.trim_end());
            Replayed { id: case.id.clone(), outcome, reason }
        });
        let mut results: Vec<Replayed> = stream::iter(replays).buffer_unordered(services.workshop.jobs).collect().await;
        results.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(results)
    }

    /// Each bug of a case must be needed: with the others fixed, its own witness still fails.
    async fn replay_with_parts(
        &self,
        services: &Services,
        environment: &Environment,
        case: &Case,
        clean_runs: &CleanRuns,
    ) -> Result<Option<String>> {
        for part in &case.parts {
            if let Some(problem) = self.replay(services, environment, part, clean_runs).await? {
                return Ok(Some(format!("with its part {} alone: {problem}", part.id)));
            }
        }
        self.replay(services, environment, case, clean_runs).await
    }

    /// Gives what refutes the case, if anything does.
    async fn replay(
        &self,
        services: &Services,
        environment: &Environment,
        case: &Case,
        clean_runs: &CleanRuns,
    ) -> Result<Option<String>> {
        let workshop = &services.workshop;
        check_path(&case.patch)?;
        let patch = self.dir.join(&case.patch);
        patch.metadata().with_context(|| format!("reading {}", patch.display()))?;
        let buggy =
            match patch::apply(&workshop.store, &environment.tree, &patch, workshop.scratch.new_folder()?.path()) {
                Err(error) if error.is::<patch::DoesNotApply>() => return Ok(Some(error.to_string())),
                applied => applied?,
            };
        let touched = buggy.differences(&environment.tree);
        if let Some(path) = touched.iter().find(|path| environment.role(path) != Role::Production) {
            return Ok(Some(format!("the patch changes {path}, which is not production code")));
        }
        if !touched.contains(&case.location.path) {
            return Ok(Some(format!("the patch does not change {}", case.location.path)));
        }
        let run = async |tree: &Tree| environment.run_recorded(workshop, tree, &case.witness.tests, &case.replay).await;
        let clean = clean_runs
            .lock()
            .expect("not poisoned")
            .entry((case.subject.clone(), case.replay.clone()))
            .or_default()
            .clone();
        let on_clean = async || run(&environment.tree).await.map(|it| (!it.is_pass()).then(|| describe(&it, case)));
        if let Some(problem) = clean.get_or_try_init(on_clean).await? {
            return Ok(Some(format!("on the clean tree, {problem}")));
        }
        let outcome = run(&buggy).await?;
        let as_recorded = outcome.failures().any(|it| it.test == case.failure.test && it.kind == case.failure.kind);
        Ok((outcome.breakdown.is_some() || !as_recorded)
            .then(|| format!("on the buggy tree, {}", describe(&outcome, case))))
    }
}

fn describe(outcome: &Outcome, case: &Case) -> String {
    let failures: Vec<String> = outcome.failures().take(3).map(|it| it.identity()).collect();
    match outcome.breakdown {
        Some(breakdown) => {
            let command = case.replay.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" ");
            format!("`{command}` ended in {}{}", serde_json::json!(breakdown), last_lines(&outcome.log, 12))
        }
        None if failures.is_empty() => "the witness passes".to_owned(),
        None => format!("the failures are: {}", failures.join(", ")),
    }
}
