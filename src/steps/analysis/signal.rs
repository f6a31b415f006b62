use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::toolchain::outcome::{Failure, Origin};

/// Picks the test failures that confirm a finding: they happen at the given line, in the way that one of the bug types
/// predicts. A type predicts no failure if its `signal` names no kind of failure, or is not `located`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    bug_types: Vec<String>,
    /// Those of a `replay` on `tree`.
    failures: Vec<Stacked>,
    tree: TreeId,
    path: String,
    line: usize,
    /// How many lines from `line` it may be, within that function.
    within: usize,
}

/// A failure with the frames of its stack that are outside the standard library.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stacked {
    #[serde(flatten)]
    pub failure: Failure,
    pub frames: Vec<Origin>,
}

#[derive(Serialize, JsonSchema)]
pub struct SignalMatch {
    /// Regexes for the kinds and messages that the types predict.
    predicted: Vec<String>,
    /// The failures that have such a signal.
    anywhere: Vec<Failure>,
    /// Those of them that happen there.
    there: Vec<Failure>,
    /// For each of those, the position of that frame in its stack, and its distance from `line`.
    frames: Vec<(usize, i64)>,
}

impl Step for Signal {
    const NAME: &str = "signal";
    type Output = SignalMatch;

    async fn run(self, run: Arc<Run>) -> Result<SignalMatch> {
        let environment = run.environment(&self.environment)?;
        let function = environment
            .source(run.store(), &run.tree(&self.tree)?, &self.path)?
            .and_then(|it| it.function_of_line(self.line));
        let lines = function.map_or([self.line; 2], |it| [it.line, it.last_line]);
        let mut signalled =
            SignalMatch { predicted: Vec::new(), anywhere: Vec::new(), there: Vec::new(), frames: Vec::new() };
        for name in &self.bug_types {
            let bug_type = run.catalog().bug_type(name)?;
            let Some(signal) = bug_type.languages.get(&environment.toolchain.language.name) else { continue };
            let Some(predicted) =
                signal.signal_kind.as_ref().or(signal.signal_message.as_ref()).filter(|_| signal.is_located)
            else {
                continue;
            };
            signalled.predicted.push(predicted.to_string());
            for Stacked { failure, frames } in self
                .failures
                .iter()
                .filter(|it| it.failure.counts && signal.is_signal(&it.failure.kind, &it.failure.message))
            {
                let is_there =
                    |it: &Origin| it.is_within(&self.path, lines) && it.line.abs_diff(self.line) <= self.within;
                let position = frames.iter().position(is_there).filter(|it| *it == 0 || !signal.signal_in_function);
                signalled.anywhere.push(failure.clone());
                signalled.there.extend(position.map(|_| failure.clone()));
                signalled.frames.extend(position.map(|it| (it, frames[it].line as i64 - self.line as i64)));
            }
        }
        Ok(signalled)
    }
}
