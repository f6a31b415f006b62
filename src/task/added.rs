//! Runs tests that are not a task's own, on its code before and after its fix.

use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bench::{self, Bench, OwnImage, Ran, Trees, Venue};
use super::logs::{LogFormat, Statuses};
use super::script::{self, Narrowed};
use crate::sandbox::Ending;
use crate::store::tree::Mode;
use crate::store::{Tree, patch};
use crate::template::quoted;
use crate::text::{last_lines, without_colours};
use crate::toolchain::outcome::Breakdown;
use crate::toolchain::test_files::TestFile;
use crate::toolchain::{Role, Toolchain};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

const MOST_FAILURES: usize = 10;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Tried {
    /// Of the tests that count. One that was skipped is in neither list.
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    /// The same with the tests that the edit left as they were, in the files that it changed. Those are not run if it only
    /// adds or rewrites one test in each file.
    pub all_passed: Vec<String>,
    pub all_failed: Vec<String>,
    /// Why the run has no results to trust, or none.
    pub breakdown: Option<Breakdown>,
    /// The compiler's errors, or how the tests failed.
    pub failure: String,
    /// For a shell, in the project's folder.
    pub command: String,
}

impl Tried {
    fn of(files: &[TestFile], statuses: &Statuses, counts_in: impl Fn(&TestFile, &str) -> Option<bool>) -> Tried {
        let mut tried = Tried::default();
        for (test, passed) in &statuses.reported {
            let Some(counts) = files.iter().filter_map(|file| counts_in(file, test)).max() else { continue };
            let (own, all) = match () {
                () if *passed => (&mut tried.passed, &mut tried.all_passed),
                () if statuses.failed.contains(test) => (&mut tried.failed, &mut tried.all_failed),
                () => continue,
            };
            own.extend(counts.then(|| test.clone()));
            all.push(test.clone());
        }
        tried
    }

    /// `errors` is what the toolchain sees in the log of a build that failed.
    pub fn of_narrowed(
        narrowed: &Narrowed,
        formats: &[LogFormat],
        files: &[TestFile],
        (ran, ending): (&Ran, Ending),
        errors: Option<String>,
    ) -> Tried {
        let (statuses, log, ids_lack_file) = (&ran.statuses, &ran.log, narrowed.ids_lack_file);
        let has_results = |file: &TestFile| statuses.reported.keys().any(|test| narrowed.is_of(file, test));
        let (is_silent, lacks_file) = (!files.iter().any(has_results), !files.iter().all(has_results));
        // Where every file is seen to have run, the words are a test's own output, or are about other files.
        let is_unbuilt =
            (ids_lack_file || lacks_file) && formats.iter().any(|it| it.failed_build(script::output_of_tests(log)));
        let failed_build = errors.filter(|_| lacks_file || is_unbuilt).or(is_unbuilt.then(String::new));
        let died = is_silent && ending != Ending::Exit(0) && !formats.iter().any(|it| it.is_finished(log));
        let breakdown = Breakdown::of(ending)
            .or(failed_build.as_ref().map(|_| Breakdown::BuildError))
            .or(ran.breakdown)
            .or(died.then_some(Breakdown::Crash));
        let tried = Tried::of(files, statuses, |file, test| match ids_lack_file {
            true => file.counts_own(test).filter(|_| narrowed.is_of(file, test)),
            false => file.counts(test),
        });
        let ends = || format!("{}{}", tried.all_failed.join("\n"), last_lines(log, 25));
        let failure = failed_build
            .filter(|it| !it.is_empty())
            .or((breakdown.is_some() || !tried.all_failed.is_empty()).then(ends));
        Tried { breakdown, failure: failure.unwrap_or_default(), command: narrowed.command.clone(), ..tried }
    }
}

impl Bench {
    pub fn known_toolchain(&self) -> Result<&Toolchain> {
        self.toolchain.as_deref().context("no toolchain knows its project")
    }

    /// Why no test can be added to it, or none.
    pub fn lacks_for_added_tests(&self) -> Result<Option<String>> {
        let lacks = match self.place {
            Venue::Image(_) => Toolchain::lacks_for_finding_tests,
            Venue::Toolchain(..) => Toolchain::lacks_for_test_files,
        };
        let lack = self.known_toolchain().map_or_else(|it| Some(it.to_string()), lacks);
        Ok(match &self.place {
            Venue::Image(_) if lack.is_none() && self.narrowed(&[])?.is_none() => {
                Some("its own command cannot be told to run other tests, so it needs --set toolchain=auto".into())
            }
            _ => lack,
        })
    }

    /// Keeps of an edit what may belong to tests, and gives it without the fix and with it. The two differ by the fix alone.
    pub fn as_tests(&self, workshop: &Workshop, edited: &Tree) -> Result<[Tree; 2]> {
        let (store, Trees { start, fixed, .. }, toolchain) = (&workshop.store, &self.trees, self.known_toolchain()?);
        let (of_fix, mut changes) = (fixed.differences(start), edited.changes_since(store, start)?);
        changes.retain(|(path, content)| match toolchain.role(path) {
            _ if content.as_ref().is_some_and(|(_, mode)| *mode == Mode::Symlink) => false,
            Role::Test | Role::Build => true,
            Role::Other => start.entry(path).is_none() && !of_fix.contains(path),
            Role::Production => false,
        });
        if changes.iter().any(|(path, _)| of_fix.contains(path)) {
            let before = start.with(store, changes.clone())?;
            let after = bench::patched(workshop, fixed, &patch::between(store, start, &before)?);
            if let Ok(after) = after {
                return Ok([before, after.tree]);
            }
        }
        changes.retain(|(path, _)| !of_fix.contains(path));
        Ok([start.with(store, changes.clone())?, fixed.with(store, changes)?])
    }

    /// A script that runs only some test files, and the formats that read its output.
    pub fn narrowed(&self, files: &[TestFile]) -> Result<Option<(Narrowed, &[LogFormat])>> {
        let (Some(toolchain), Venue::Image(image)) = (&self.toolchain, &self.place) else { return Ok(None) };
        let (task, own) = (&self.task, image.formats());
        let text = &task.environment.script;
        if let Some(narrowed) = script::narrowed(text, &task.test_patch, own, files)? {
            return Ok(Some((narrowed, own)));
        }
        let is_unknown = !own.iter().any(|format| format.knows(script::tests_of(text)));
        let Some(plain) = toolchain.file.test.plain.as_ref().filter(|_| is_unknown) else { return Ok(None) };
        let (text, formats) = (script::with_tests(text, plain), &self.plain_formats[..]);
        Ok(script::narrowed(&text, &task.test_patch, formats, files)?.map(|it| (it, formats)))
    }

    async fn try_in_image(
        &self,
        workshop: &Workshop,
        image: &OwnImage,
        tree: &Tree,
        files: &[TestFile],
    ) -> Result<(Tried, String)> {
        let (narrowed, formats) = self.narrowed(files)?.context("its own command cannot run other tests")?;
        let (ran, ending) = image.run_script(workshop, &self.task, tree, &narrowed.script, formats).await?;
        let ran = Ran { log: without_colours(&ran.log), ..ran };
        let errors = self.known_toolchain()?.failed_build(&ran.log);
        Ok((Tried::of_narrowed(&narrowed, formats, files, (&ran, ending), errors), ran.log))
    }

    async fn try_with_toolchain(
        &self,
        workshop: &Workshop,
        environment: &Environment,
        tree: &Tree,
        files: &[TestFile],
    ) -> Result<(Tried, String)> {
        let toolchain = &environment.toolchain;
        let names: Vec<String> = files.iter().flat_map(|it| it.names.clone()).collect();
        let outcome =
            environment.replay_alone(workshop, tree, &names, Duration::from_secs(self.limits.seconds)).await?;
        let mut statuses = Statuses::of(&outcome);
        statuses.reported.retain(|test, _| !toolchain.is_unnamed(test));
        let tried = Tried::of(files, &statuses, TestFile::counts);
        let failures =
            || outcome.failures().filter(|it| tried.all_failed.contains(&it.test) || toolchain.is_unnamed(&it.test));
        let is_set_up = failures().all(|it| !toolchain.is_unnamed(&it.test));
        let breakdown =
            outcome.breakdown.filter(|it| *it != Breakdown::Missing).or((!is_set_up).then_some(Breakdown::Crash));
        let log = without_colours(&outcome.log);
        let said: Vec<String> =
            failures().take(MOST_FAILURES).map(|it| format!("{}: {}: {}", it.test, it.kind, it.message)).collect();
        let failure = toolchain.failed_build(&log).filter(|_| breakdown.is_some()).unwrap_or(said.join("\n"));
        let tried = Tried {
            failure: if failure.is_empty() && breakdown.is_some() { last_lines(&log, 25) } else { failure },
            command: environment.test_command(&names, true)?.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" "),
            breakdown,
            ..tried
        };
        Ok((tried, log))
    }

    async fn try_once(&self, workshop: &Workshop, tree: &Tree, files: &[TestFile]) -> Result<(Tried, String)> {
        match &self.place {
            Venue::Image(image) => self.try_in_image(workshop, image, tree, files).await,
            Venue::Toolchain(environment, _) => self.try_with_toolchain(workshop, environment, tree, files).await,
        }
    }

    /// A run that is stopped or dies is made again, in case the machine was at fault.
    async fn try_twice(&self, workshop: &Workshop, tree: &Tree, files: &[TestFile]) -> Result<(Tried, String)> {
        let first = self.try_once(workshop, tree, files).await?;
        let is_doubtful = first.0.breakdown.is_some_and(|it| it != Breakdown::BuildError);
        if is_doubtful { self.try_once(workshop, tree, files).await } else { Ok(first) }
    }

    /// Also gives the output. Where each file has one test that counts, only those run. If that shows no result for one
    /// of them, the whole files run: it may be a helper, or a test that its name alone does not select.
    pub async fn try_tests(&self, workshop: &Workshop, tree: &Tree, files: &[TestFile]) -> Result<(Tried, String)> {
        if let Some(narrow) = files.iter().map(TestFile::with_one_test).collect::<Option<Vec<_>>>() {
            let (tried, log) = self.try_once(workshop, tree, &narrow).await?;
            let ran = || tried.passed.iter().chain(&tried.failed);
            let all_ran = narrow.iter().all(|file| ran().any(|test| file.counts_own(test) == Some(true)));
            match (tried.breakdown, all_ran) {
                (None, true) | (Some(Breakdown::BuildError), _) => return Ok((tried, log)),
                (Some(_), true) | (Some(Breakdown::Timeout), _) => return self.try_once(workshop, tree, &narrow).await,
                _ => {}
            }
        }
        self.try_twice(workshop, tree, files).await
    }
}
