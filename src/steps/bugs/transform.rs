use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use crate::hash;
use crate::source::Json;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::suite::{Suite, Traced};
use crate::syntax::places::Standing;
use crate::syntax::transform::Variant;
use crate::syntax::{File, Function, Span};

/// How many places an operator is offered before it is taken to decline.
const PLACES_TRIED: usize = 6;

/// Rewrites the code around a bug with the first operator that applies and reads well, or else as well as any can.
/// Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transform {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `inject`, or the `bug` of an earlier `transform`.
    bug: Bug,
    /// Entries of the result of `load`, in order of preference.
    operators: Vec<Named>,
    /// A test. Where an operator declines the bug's own function, it is offered the callers that this test reaches.
    witness: Option<String>,
    /// For a bug in code that does not run: any other function of its file that the witness reaches is offered.
    #[serde(default)]
    beside: bool,
    /// Trees not to give, such as those already refused.
    #[serde(default)]
    avoid: Vec<TreeId>,
    /// A rewrite that misses more of its rule's preferences is not made. By default any is.
    max_flaws: Option<usize>,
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
    const VERSION: Option<u32> = Some(2);
    /// None if every operator declines.
    type Output = Option<Transformed>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        let mut digest = run.language_digest(&self.suite.environment())?;
        for operator in &self.operators {
            digest += &run.catalog().transform(&operator.name)?.digest;
        }
        Ok(digest)
    }

    async fn run(self, run: Arc<Run>) -> Result<Option<Transformed>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let (language, path) = (&suite.environment.toolchain.language, &self.bug.location.path);
            let file = language.parse(&run.tree(&self.bug.tree)?.read(run.store(), path)?)?;
            let places = self.places(&suite, &file)?;
            let too_many = self.max_flaws.map_or(usize::MAX, |most| most.saturating_add(1));
            let mut best: Option<(usize, Transformed)> = None;
            for (operator, place) in self.operators.iter().flat_map(|it| places.iter().map(move |place| (it, place))) {
                let fewest = best.as_ref().map_or(too_many, |(flaws, _)| *flaws);
                if fewest == 0 {
                    break;
                }
                let mut variants = run.catalog().transform(&operator.name)?.variants(&file, &self.bug.mark, place)?;
                variants.retain(|it| it.flaws < fewest);
                if let Some((Variant { flaws, rule, .. }, bug)) = self.pick(&run, &suite, &file, variants)? {
                    best = Some((flaws, Transformed { bug, operator: operator.name.clone(), rule }));
                }
            }
            Ok(best.map(|(_, step)| step))
        })
        .await
    }
}

impl Transform {
    /// Of the usable variants with the fewest flaws, the first in a seeded order.
    fn pick(
        &self,
        run: &Run,
        suite: &Suite,
        file: &File,
        mut variants: Vec<Variant>,
    ) -> Result<Option<(Variant, Bug)>> {
        // By rule first, so that a rule with many rewrites is not picked more often.
        variants.sort_by_cached_key(|it| {
            let text = hash::of_bytes(it.text.as_bytes());
            (it.flaws, hash::of(&(&self.seed, &it.rule)), hash::of(&(&self.seed, text)))
        });
        let (before, path) = (run.tree(&self.bug.tree)?, &self.bug.location.path);
        for variant in variants {
            let bytes = file.encode(variant.text.clone())?;
            let tree = before.with_files(run.store(), [(path.clone(), bytes.clone())])?.id;
            if self.avoid.contains(&tree) {
                continue;
            }
            let rewritten = suite.environment.toolchain.language.parse(&bytes)?;
            if let Some(mark) = self.bug.mark.moved(&rewritten, variant.bug.clone()) {
                let (location, lines) = Bug::locate(&rewritten, path, &mark, self.bug.extent);
                let reaching = self.reaching(suite, file, &variant.edited);
                return Ok(Some((variant, Bug { tree, location, lines, reaching, mark, ..self.bug.clone() })));
            }
        }
        Ok(None)
    }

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
        let bug = &self.bug.mark.span;
        let Some(witness) = &self.witness else { return Ok(vec![bug.clone()]) };
        let context: HashSet<&usize> = suite.context(witness)?.iter().collect();
        let own = suite.functions_in(&self.bug.location.path);
        let clean: Vec<(&Function, bool)> = own.map(|(id, it)| (it, context.contains(&id))).collect();
        let standing = |function: &Function| {
            let mut of_type = clean.iter().filter(|(it, _)| it.owner == function.owner).peekable();
            let type_is_old = of_type.peek().is_some();
            match of_type.filter(|(it, _)| it.name == function.name).map(|(_, reached)| *reached).max() {
                Some(true) => Standing::Reached,
                Some(false) => Standing::NotReached,
                None if type_is_old => Standing::Added,
                None => Standing::InAddedType,
            }
        };
        let mut places = if self.beside {
            let holds_bug = file.function_at(bug).filter(|it| it.name == self.bug.location.function);
            let mut statements = file.statements_beside(holds_bug.as_ref(), standing);
            hash::shuffle(&mut statements, &self.seed, |span| span.start);
            statements
        } else {
            file.path_to(bug, standing)
        };
        places.truncate(PLACES_TRIED);
        Ok(places)
    }
}
