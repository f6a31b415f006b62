//! What a bug report of a case would say, taken from one of the tests that expose its bug.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bench::{Bench, Venue};
use super::contract::Contract;
use super::runs::Which;
use super::secrets::{without_names, without_places};
use super::{cases, set_up};
use crate::record::case::Case;
use crate::spec::Library;
use crate::store::{Store, Tree};
use crate::syntax::File;
use crate::syntax::excerpt::{Excerpt, Failed, Visibility};
use crate::toolchain::Role;
use crate::toolchain::outcome::{Failure, Origin};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Of the exposing tests, this many are looked at.
const MOST_TESTS: usize = 40;
const MOST_MESSAGE_LINES: usize = 24;
const LONGEST_MESSAGE_LINE: usize = 400;
const MOST_FRAMES: usize = 12;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// How a test fails.
    Symptom,
    /// Also that test's code, up to its failure.
    Example,
    /// Also the lines of production code on the failure's trace.
    Trace,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// The bug type's, in the case's language.
    symptom: Option<String>,
    /// Of the failure, such as an exception's class.
    kind: String,
    message: String,
    /// The test up to its failure, or none.
    example: Option<String>,
    /// The fixtures, helpers and fields that it uses.
    set_up: Vec<String>,
    failing_line: Option<String>,
    /// Innermost first.
    trace: Vec<Frame>,
    /// The id of the test that all this is from. It is for our records, and not for the agent.
    pub shown_test: String,
    /// How many other tests expose the bug, and show nothing in the account.
    pub hidden_tests: usize,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Frame {
    path: String,
    line: usize,
    function: Option<String>,
    code: String,
}

/// A case's buggy tree, with its tests.
pub(super) struct Scene<'a> {
    pub store: &'a Store,
    pub environment: &'a Environment,
    pub tree: &'a Tree,
    /// The functions that the bug and its transformations wrote, each with whether it may be shown where a test uses it.
    suspects: BTreeMap<String, bool>,
}

/// One test's way to show the bug.
pub(super) struct Sighting<'a> {
    pub failure: &'a Failure,
    /// The files of the test and of its trace.
    pub files: Vec<String>,
    /// With the path of its file.
    pub excerpt: Option<(String, Excerpt)>,
}

impl Bench {
    pub async fn account(
        &self,
        workshop: &Workshop,
        library: &Library,
        lists: &Contract,
        detail: Detail,
    ) -> Result<Account> {
        let (Venue::Toolchain(environment, _), Some(_)) = (&self.place, &self.case) else {
            anyhow::bail!("{} is no case of a benchmark", self.task.id);
        };
        let (store, case) = (&*workshop.store, Case::deserialize(json!(self.task.extra))?);
        let key = crate::hash::of(&("account", 1, &environment.id, &self.trees.start.id, self.data_digest(), lists));
        let _turn = store.turn(&key).await?;
        let whole: Account = match store.recall(&key)? {
            Some(known) => known,
            None => self.observe(workshop, environment, &case, lists).await?,
        };
        store.remember(&key, &whole)?;
        let account = Account { symptom: cases::symptom_of(library, &case)?, ..whole };
        Ok(match detail {
            Detail::Trace => account,
            Detail::Example => Account { trace: Vec::new(), ..account },
            Detail::Symptom => Account {
                message: cases::without_place(&account.message, &case)?,
                example: None,
                set_up: Vec::new(),
                failing_line: None,
                trace: Vec::new(),
                ..account
            },
        })
    }

    async fn observe(
        &self,
        workshop: &Workshop,
        environment: &Environment,
        case: &Case,
        lists: &Contract,
    ) -> Result<Account> {
        let (tree, tests) = (self.with_tests(workshop, &self.trees.start)?, self.names_of(Which::Exposing)?);
        let outcome =
            environment.run_alone(workshop, &tree, tests.as_deref(), Duration::from_secs(self.limits.seconds)).await?;
        let mut failures: Vec<&Failure> =
            outcome.failures().filter(|failure| lists.fail_to_pass.contains(&failure.test)).collect();
        ensure!(!failures.is_empty(), "no test exposes its bug any more{}", crate::text::last_lines(&outcome.log, 10));
        failures.sort_by_key(|failure| (failure.test != case.failure.test, !failure.counts, &failure.test));
        failures.truncate(MOST_TESTS);

        let mut scene = Scene { store: &workshop.store, environment, tree: &tree, suspects: BTreeMap::new() };
        scene.find_suspects(case, &self.trees.fixed)?;
        let sightings = failures.into_iter().map(|failure| scene.sighting(failure)).collect::<Result<Vec<_>>>()?;
        let best =
            sightings.into_iter().min_by_key(|sighting| scene.drawbacks(sighting)).context("there is a failure")?;
        let all_tests = outcome.results.values().flat_map(|results| &results.passed).chain(&lists.fail_to_pass);
        scene.account(&best, &all_tests.collect::<Vec<_>>(), &lists.fail_to_pass)
    }
}

impl Scene<'_> {
    pub(super) fn parse(&self, path: &str) -> Result<Option<Arc<File>>> {
        let language = &self.environment.toolchain.language;
        Ok(self
            .tree
            .read_if_present(self.store, path)?
            .filter(|_| language.reads(path))
            .and_then(|bytes| language.parse(&bytes).ok()))
    }

    fn find_suspects(&mut self, case: &Case, fixed: &Tree) -> Result<()> {
        let mut names = BTreeSet::from([case.location.function.clone()]);
        for path in self.tree.differences(fixed) {
            let clean = fixed.read_if_present(self.store, &path)?.unwrap_or_default();
            if let Some(file) = self.environment.source(self.store, self.tree, &path)? {
                names.extend(
                    file.functions_not_in(&String::from_utf8_lossy(&clean))
                        .into_iter()
                        .map(|(function, _)| function.name),
                );
            }
        }
        let mut visibilities: BTreeMap<&String, Vec<Visibility>> =
            names.iter().map(|name| (name, Vec::new())).collect();
        for (path, _) in self.tree.entries().filter(|(path, _)| self.environment.role(path) == Role::Production) {
            let text = String::from_utf8_lossy(&self.tree.read(self.store, path)?).into_owned();
            for (name, known) in &mut visibilities {
                if text.contains(name.as_str()) && !known.contains(&Visibility::Public) {
                    known.extend(self.parse(path)?.iter().flat_map(|file| file.visibilities(name)));
                }
            }
        }
        // A test cannot call a private function, so it means another by that name.
        let may_show =
            |known: &[Visibility]| known.contains(&Visibility::Public) || !known.contains(&Visibility::Internal);
        self.suspects = visibilities.into_iter().map(|(name, known)| (name.clone(), may_show(&known))).collect();
        Ok(())
    }

    fn path_of(&self, frame: &Origin, preferred: &[String]) -> Option<String> {
        let fits = |path: &&String| frame.is_within(path, [1, usize::MAX]);
        preferred.iter().find(fits).or(self.tree.entries().map(|(path, _)| path).find(fits)).cloned()
    }

    fn sighting<'f>(&self, failure: &'f Failure) -> Result<Sighting<'f>> {
        let mut files = self.environment.toolchain.files_of_test(self.store, self.tree, &failure.test)?;
        for frame in failure.frames.iter().rev() {
            let path = self.path_of(frame, &files);
            files.extend(path.filter(|path| self.environment.is_for_tests(path) && !files.contains(path)));
        }
        let mut found = Vec::new();
        for path in &files {
            let own = failure.frames.iter().filter(|frame| frame.is_within(path, [1, usize::MAX]));
            let lines: Vec<usize> = own.map(|frame| frame.line).collect();
            let Some(file) = self.parse(path)? else { continue };
            let excerpt = file.excerpt(&Failed { id: &failure.test, lines: &lines, message: &failure.text });
            // In a production file, a trace also passes code that is no test.
            let is_test = |excerpt: &Excerpt| self.environment.is_for_tests(path) || file.is_test_at(&excerpt.span);
            found.extend(excerpt.filter(is_test).map(|excerpt| (path.clone(), excerpt)));
        }
        let excerpt = found.into_iter().min_by_key(|(_, excerpt)| (!excerpt.is_named, excerpt.failing_line.is_none()));
        Ok(Sighting { failure, files, excerpt })
    }

    /// The test with the least is shown. The first ones weigh most.
    fn drawbacks(&self, sighting: &Sighting) -> ([bool; 6], usize) {
        let Some((_, excerpt)) = &sighting.excerpt else { return ([true; 6], 0) };
        let failure = sighting.failure;
        let uses_internals = excerpt.mentions.iter().any(|name| self.suspects.get(name) == Some(&false));
        let lacks_line = excerpt.failing_line.is_none();
        let flags = [
            uses_internals,
            failure.in_set_up,
            !failure.counts,
            excerpt.is_cut,
            lacks_line,
            failure.text.trim().is_empty(),
        ];
        (flags, excerpt.code.len() + failure.text.len() / 4)
    }

    fn account(&self, sighting: &Sighting, all_tests: &[&String], exposing: &[String]) -> Result<Account> {
        let (failure, toolchain) = (sighting.failure, &self.environment.toolchain);
        let excerpt = sighting.excerpt.as_ref().map(|(_, excerpt)| excerpt);
        let (set_up, mut mentions) = set_up::of(self, sighting, all_tests)?;
        mentions.extend(excerpt.iter().flat_map(|excerpt| excerpt.mentions.clone()));
        let is_variable = |name: &String| excerpt.is_some_and(|excerpt| excerpt.variables.contains(name));
        let is_secret =
            |(name, may_show): &(&String, &bool)| !(**may_show && mentions.contains(*name) || is_variable(name));
        let secrets = self.suspects.iter().filter(is_secret).map(|(name, _)| name.clone()).collect();
        let safe = |text: &String| without_names(text, &secrets);

        let message = without_places(&failure.text, &toolchain.language.extensions)?;
        let lines = message.trim_end().lines().map(|line| line.trim_end().chars().take(LONGEST_MESSAGE_LINE).collect());
        let mut lines: Vec<String> = lines.take(MOST_MESSAGE_LINES + 1).collect();
        lines.iter_mut().skip(MOST_MESSAGE_LINES).for_each(|line| *line = "...".into());

        let function = toolchain.report.function_of(&failure.test)?;
        let mut hidden_tests = 0;
        for test in exposing.iter().filter(|test| **test != failure.test) {
            let shows_its_input =
                toolchain.report.function_of(test)? == function && excerpt.is_some_and(|it| !it.shows_one_row);
            hidden_tests += usize::from(!shows_its_input);
        }
        Ok(Account {
            symptom: None,
            kind: failure.kind.clone(),
            message: safe(&lines.join("\n"))?,
            example: excerpt.map(|excerpt| safe(&excerpt.code)).transpose()?,
            set_up: set_up.iter().map(safe).collect::<Result<_>>()?,
            failing_line: excerpt.and_then(|excerpt| excerpt.failing_line.as_ref()).map(safe).transpose()?,
            trace: self.trace(failure)?,
            shown_test: failure.test.clone(),
            hidden_tests,
        })
    }

    fn trace(&self, failure: &Failure) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        for frame in &failure.frames {
            let Some(path) = self.path_of(frame, &[]) else { continue };
            let Some(file) = self.environment.source(self.store, self.tree, &path)? else { continue };
            let function = file.function_of_line(frame.line);
            if frames.len() < MOST_FRAMES
                && function.as_ref().is_none_or(|it| !file.is_test_at(&(it.start..it.start + 1)))
            {
                let code = file.text().lines().nth(frame.line.saturating_sub(1)).unwrap_or_default().trim().to_owned();
                frames.push(Frame { path, line: frame.line, function: function.map(|function| function.name), code });
            }
        }
        Ok(frames)
    }
}
