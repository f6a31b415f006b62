//! Runs tests that are not a task's own, on its code before and after its fix.

use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bench::{self, Bench, OwnImage, Place};
use crate::formats::diff;
use crate::sandbox::Ending;
use crate::store::{Tree, patch};
use crate::template::quoted;
use crate::toolchain::environment::Environment;
use crate::toolchain::outcome::Breakdown;
use crate::toolchain::test_files::TestFile;
use crate::toolchain::worker::Workshop;
use crate::toolchain::{Toolchain, last_lines, without_colours};

const START_OF_TESTS: &str = ": '>>>>> Start Test Output'";
const END_OF_TESTS: &str = ": '>>>>> End Test Output'";
const MOST_FAILURES: usize = 10;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Tried {
    /// Of the tests that count. One that was skipped is in neither list.
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    /// Why the run has no results to trust, or none.
    pub breakdown: Option<Breakdown>,
    /// The compiler's errors, or how the tests failed.
    pub failure: String,
    /// For a shell, in the project's folder.
    pub command: String,
}

impl Bench {
    pub fn known_toolchain(&self) -> Result<&Toolchain> {
        self.toolchain.as_deref().context("no toolchain knows its project")
    }

    /// Why no test can be added to it, or none.
    pub fn lacks_for_added_tests(&self) -> Result<Option<String>> {
        let lack = self.known_toolchain().map_or_else(|it| Some(it.to_string()), Toolchain::lacks_for_test_files);
        Ok(match &self.place {
            Place::Image(image) if lack.is_none() && self.narrowed(image, &[])?.is_none() => {
                Some("its own command cannot be told to run other tests, so it needs --set toolchain=auto".into())
            }
            _ => lack,
        })
    }

    /// An edit of the unfixed code, made to the fixed code. Where the two collide, the fix wins.
    pub fn with_fix(&self, workshop: &Workshop, edited: &Tree) -> Result<Tree> {
        let (store, trees) = (&workshop.store, &self.trees);
        let (of_fix, mut changes) = (trees.fixed.differences(&trees.start), edited.changes_since(store, &trees.start)?);
        if changes.iter().any(|(path, _)| of_fix.contains(path))
            && let Ok((merged, _)) =
                bench::patched(workshop, &trees.fixed, &patch::between(store, &trees.start, edited)?)
        {
            return Ok(merged);
        }
        changes.retain(|(path, _)| !of_fix.contains(path));
        trees.fixed.with(store, changes)
    }

    /// The task's script without the lines that bring in its own tests, and the command that it then ends with.
    fn narrowed(&self, image: &OwnImage, files: &[TestFile]) -> Result<Option<(String, String)>> {
        let script = self.task.environment.script.replace("\\\n", " ");
        let (before, tests) = script.split_once(START_OF_TESTS).unwrap_or(("", &script));
        let hidden: Vec<String> = diff::parse(&self.task.test_patch).into_iter().flatten().map(|it| it.path).collect();
        let (mut kept, mut lines) = (Vec::new(), before.lines());
        while let Some(line) = lines.next() {
            let is_git = line.starts_with("git ") && !line.starts_with("git config ");
            if let Some((_, end)) = line.split_once("<<").filter(|_| is_git) {
                lines.find(|it| *it == end.trim().trim_matches(['\'', '"']));
            } else if !is_git && !hidden.iter().any(|path| line.contains(path.as_str())) {
                kept.push(line);
            }
        }
        kept.push(START_OF_TESTS);
        for line in tests.split(END_OF_TESTS).next().unwrap_or_default().lines() {
            for format in image.formats() {
                if let Some(command) = format.narrowed(line, files)?.filter(|it| it != line) {
                    return Ok(Some((format!("{}\n{command}\n", kept.join("\n").trim_start()), command)));
                }
            }
            kept.push(line);
        }
        Ok(None)
    }

    async fn try_in_image(
        &self,
        workshop: &Workshop,
        image: &OwnImage,
        tree: &Tree,
        files: &[TestFile],
    ) -> Result<(Tried, String)> {
        let (script, command) = self.narrowed(image, files)?.context("its own command cannot run other tests")?;
        let (ran, ending) = image.run_script(workshop, &self.task, tree, &script).await?;
        let (statuses, log) = (ran.statuses, without_colours(&ran.log));
        let is_silent = !statuses.reported.keys().any(|test| files.iter().any(|it| it.holds(test)));
        let failed_build = self.known_toolchain()?.failed_build(&log).filter(|_| is_silent);
        let breakdown = Breakdown::of(ending).or(failed_build.as_ref().map(|_| Breakdown::BuildError));
        let breakdown =
            breakdown.or(ran.breakdown).or((is_silent && ending != Ending::Exit(0)).then_some(Breakdown::Crash));
        let counted: Vec<&String> = files.iter().flat_map(|it| it.counted(statuses.reported.keys())).collect();
        let those = |holds: &dyn Fn(&String) -> bool| counted.iter().copied().filter(|it| holds(it)).cloned().collect();
        let (passed, failed): (_, Vec<String>) =
            (those(&|it| statuses.reported[it]), those(&|it| statuses.failed.contains(it)));
        let ends = || format!("{}{}", failed.join("\n"), last_lines(&log, 25));
        let failure =
            failed_build.filter(|it| !it.is_empty()).or((breakdown.is_some() || !failed.is_empty()).then(ends));
        Ok((Tried { passed, failed, breakdown, failure: failure.unwrap_or_default(), command }, log))
    }

    async fn try_with_toolchain(
        &self,
        workshop: &Workshop,
        environment: &Environment,
        tree: &Tree,
        files: &[TestFile],
    ) -> Result<(Tried, String)> {
        let toolchain = &environment.toolchain;
        let names: Vec<String> = files.iter().map(|it| toolchain.name_of(it)).collect::<Result<_>>()?;
        let outcome =
            environment.replay_alone(workshop, tree, &names, Duration::from_secs(self.limits.seconds)).await?;
        let passes = || outcome.results.values().flat_map(|it| &it.passed);
        let reported = || passes().chain(outcome.failures().map(|it| &it.test)).filter(|it| !toolchain.is_unnamed(it));
        let counted: Vec<&String> = files.iter().flat_map(|it| it.counted(reported())).collect();
        let failures = || outcome.failures().filter(|it| counted.contains(&&it.test) || toolchain.is_unnamed(&it.test));
        let is_set_up = failures().all(|it| !toolchain.is_unnamed(&it.test));
        let breakdown =
            outcome.breakdown.filter(|it| *it != Breakdown::Missing).or((!is_set_up).then_some(Breakdown::Crash));
        let log = without_colours(&outcome.log);
        let said: Vec<String> =
            failures().take(MOST_FAILURES).map(|it| format!("{}: {}: {}", it.test, it.kind, it.message)).collect();
        let failure = toolchain.failed_build(&log).filter(|_| breakdown.is_some()).unwrap_or(said.join("\n"));
        let tried = Tried {
            passed: passes().filter(|it| counted.contains(it)).cloned().collect(),
            failed: failures().map(|it| it.test.clone()).filter(|it| counted.contains(&it)).collect(),
            failure: if failure.is_empty() && breakdown.is_some() { last_lines(&log, 25) } else { failure },
            command: environment.test_command(&names, true)?.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" "),
            breakdown,
        };
        Ok((tried, log))
    }

    /// Also gives the output. A run that is stopped or dies is made again, in case the machine was at fault.
    pub async fn try_tests(&self, workshop: &Workshop, tree: &Tree, files: &[TestFile]) -> Result<(Tried, String)> {
        let once = || async {
            match &self.place {
                Place::Image(image) => self.try_in_image(workshop, image, tree, files).await,
                Place::Toolchain(environment, _) => self.try_with_toolchain(workshop, environment, tree, files).await,
            }
        };
        let first = once().await?;
        if first.0.breakdown.is_some_and(|it| it != Breakdown::BuildError) { once().await } else { Ok(first) }
    }
}
