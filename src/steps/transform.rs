use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use super::{Handle, Named, Run, Step, in_background};
use crate::hash;
use crate::spec::Json;
use crate::syntax::mark::Mark;
use crate::syntax::{File, Span};
use crate::toolchain::suite::{Suite, Traced};

/// How many places in other functions an operator is offered before it is taken to decline.
const PLACES_TRIED: usize = 12;

/// Rewrites the code around a bug with the first operator that applies. Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transform {
    /// The result of `baseline`.
    suite: Handle,
    /// The result of `inject`, or the `bug` of an earlier `transform`.
    bug: Bug,
    /// Entries of the result of `load`, in order of preference.
    operators: Vec<Named>,
    /// For a bug in code that no longer runs: a test. Functions that it reaches in the bug's file are rewritten.
    reached_by: Option<String>,
    /// Trees not to give, such as those already refused.
    #[serde(default)]
    avoid: Vec<String>,
    /// Picks among an operator's rewrites.
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Transformed {
    bug: Bug,
    operator: String,
    rule: String,
}

impl Step for Transform {
    const NAME: &str = "transform";
    const VERSION: Option<u32> = Some(1);
    /// None if every operator declines.
    type Output = Option<Transformed>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite)
    }

    async fn run(self, run: Arc<Run>) -> Result<Option<Transformed>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let (tree, path) = (run.tree(&self.bug.tree)?, &self.bug.location.path);
            let language = &suite.environment.toolchain.language;
            let file = language.parse(&tree.read(run.store(), path)?)?;
            let places = self.places(&suite, &file)?;
            for operator in &self.operators {
                let operator = run.catalog().transform(&operator.name)?;
                for place in &places {
                    let mut variants = operator.variants(&file, &self.bug.mark, place)?;
                    // By rule first, so that a rule with many rewrites is not picked more often.
                    variants.sort_by_cached_key(|it| {
                        (hash::of(&(&self.seed, &it.rule)), hash::of(&(&self.seed, hash::of_bytes(it.text.as_bytes()))))
                    });
                    for variant in variants {
                        let bytes = file.encode(variant.text)?;
                        let rewritten = language.parse(&bytes)?;
                        let tree = tree.with_files(run.store(), [(path.clone(), bytes)])?.id;
                        if !self.avoid.contains(&tree) {
                            let mark = Mark { span: variant.bug, ..self.bug.mark.clone() };
                            let (location, lines) = Bug::locate(&rewritten, path, &mark, self.bug.extent);
                            let reaching = self.reaching(&suite, &file, &variant.edited);
                            let bug = Bug { tree, location, lines, reaching, mark, extent: self.bug.extent };
                            return Ok(Some(Transformed { bug, operator: operator.name.clone(), rule: variant.rule }));
                        }
                    }
                }
            }
            Ok(None)
        })
        .await
    }
}

impl Transform {
    /// Tests that reach a rewritten caller or sibling are watched from then on, with those that reach the bug.
    fn reaching(&self, suite: &Suite, file: &File, edited: &[Span]) -> Vec<String> {
        let edited: Vec<_> = edited.iter().filter_map(|span| file.function_at(span)).collect();
        let is_edited = |it: &Traced| {
            it.path == self.bug.location.path
                && edited.iter().any(|new| (&new.owner, &new.name) == (&it.function.owner, &it.function.name))
        };
        let functions = suite.functions.iter().enumerate().filter(|(_, it)| is_edited(it));
        let all: IndexSet<String> =
            self.bug.reaching.iter().cloned().chain(functions.flat_map(|(id, _)| suite.reaching(id))).collect();
        all.into_iter().collect()
    }

    fn places(&self, suite: &Suite, file: &File) -> Result<Vec<Span>> {
        let Some(test) = &self.reached_by else { return Ok(vec![self.bug.mark.span.clone()]) };
        let traced = suite.context(test)?.iter().map(|id| &suite.functions[*id]);
        let reached: HashSet<(&str, &str)> = traced
            .filter(|it| it.path == self.bug.location.path)
            .map(|it| (it.function.owner.as_str(), it.function.name.as_str()))
            .collect();
        let holds_bug = file.function_at(&self.bug.mark.span).filter(|it| it.name == self.bug.location.function);
        let mut places =
            file.statements_of(|it| reached.contains(&(&it.owner, &it.name)) && Some(it) != holds_bug.as_ref());
        hash::shuffle(&mut places, &self.seed, |span| span.start);
        places.truncate(PLACES_TRIED);
        Ok(places)
    }
}
