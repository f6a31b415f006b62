use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use super::load::rules_digest;
use crate::hash;
use crate::source::Json;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::projects::test::Tested;
use crate::steps::{Run, Step};
use crate::syntax::bug_type::Injector;
use crate::toolchain::outcome::Failure;

/// Picks the witness of a bug. The seed chooses among the tests that fail in the way that the bug type's `signal`
/// describes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChooseWitness {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `inject`.
    bug: Bug,
    /// An entry of the result of `load`. With none, any failure will do.
    bug_type: Option<Named>,
    /// The result of `test` on the bug's tree.
    tested: Tested,
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Witness {
    test: String,
    /// The files that define it.
    files: Vec<String>,
    /// Its first failure that has the signal.
    failure: Failure,
    /// The id and kind of each of its failures.
    identities: Vec<String>,
    /// Every test that failed, the witness too.
    withheld: Vec<String>,
    /// The project's own command for it.
    replay: Vec<String>,
    /// How many functions it reaches.
    length: usize,
    bucket: String,
}

impl Step for ChooseWitness {
    const NAME: &str = "witness";
    const VERSION: Option<u32> = Some(2);
    type Output = Option<Witness>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.suite.environment(), &self.bug_type)
    }

    async fn run(self, run: Arc<Run>) -> Result<Option<Witness>> {
        let suite = run.suite(&self.suite)?;
        let bug_type = self.bug_type.as_ref().map(|named| run.catalog().bug_type(&named.name)).transpose()?;
        let environment = &suite.environment;
        let signal =
            bug_type.as_ref().and_then(|bug_type| bug_type.languages.get(&environment.toolchain.language.name));
        let exposing =
            self.tested.failed.iter().filter(|_| self.tested.breakdown.is_none()).filter_map(|(test, failures)| {
                Some((test, failures, failures.iter().find(|it| shows(signal, it, &self.bug))?))
            });
        let mut exposing: Vec<_> = exposing.collect();
        hash::shuffle(&mut exposing, &(&self.seed, &self.bug.tree), |(test, ..)| *test);
        // A test whose file cannot be found could not be hidden from an agent.
        let files_of = |test| environment.files_of_test(run.store(), &environment.tree, test);
        let chosen = exposing
            .into_iter()
            .map(|it| (files_of(it.0), it))
            .find(|(files, _)| !files.as_ref().is_ok_and(Vec::is_empty));
        let Some((files, (test, failures, failure))) = chosen else { return Ok(None) };
        let length = suite.context(test)?.len();
        Ok(Some(Witness {
            test: test.clone(),
            files: files?,
            failure: failure.clone(),
            identities: failures.iter().map(Failure::identity).collect(),
            withheld: self.tested.failed.keys().cloned().collect(),
            replay: environment.test_command(std::slice::from_ref(test), true)?,
            length,
            bucket: self.suite.buckets.name_of(length).to_owned(),
        }))
    }
}

pub fn shows(signal: Option<&Injector>, failure: &Failure, bug: &Bug) -> bool {
    let in_function = failure.origin.as_ref().is_some_and(|it| it.is_within(&bug.location.path, bug.lines));
    let fits = |signal: &Injector| {
        signal.is_signal(&failure.kind, &failure.message) && (in_function || !signal.signal_in_function)
    };
    failure.counts && signal.is_none_or(fits)
}
