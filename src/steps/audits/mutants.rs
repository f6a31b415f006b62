use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::added_lines::{Spot, changed_sources};
use crate::source::Json;
use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::syntax::{rewrite, sites};

/// Injects bugs into the lines that an edit adds to a task's code, one to a tree, in a seeded order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mutants {
    /// The result of `bench`.
    bench: BenchHandle,
    /// An edit of the bench's tree.
    tree: TreeId,
    bug_types: Vec<String>,
    /// The most to give.
    count: usize,
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Mutant {
    bug_type: String,
    #[serde(flatten)]
    spot: Spot,
    tree: TreeId,
}

impl Step for Mutants {
    const NAME: &str = "mutants";
    type Output = Vec<Mutant>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Mutant>> {
        let (bench, tree) = (run.bench(&self.bench)?, run.tree(&self.tree)?);
        in_background(move || {
            let mut mutants: Vec<Mutant> = Vec::new();
            for changed in changed_sources(&run, &bench, &tree)? {
                let language = &bench.known_toolchain()?.language;
                let Some(file) =
                    language.parse(&tree.read(run.store(), &changed.path)?).ok().filter(|it| it.is_usable())
                else {
                    continue;
                };
                for name in &self.bug_types {
                    let bug_type = run.catalog().bug_type(name)?;
                    for edits in sites::all_edits(&file, &changed.path, &bug_type)? {
                        // A deletion may start on the line before.
                        let first = &edits[0];
                        let lines =
                            file.line_of(first.start)..=file.line_of(first.end.saturating_sub(1).max(first.start));
                        let Some(line) = changed.added.range(lines).next() else { continue };
                        let Ok(edited) = rewrite::apply(&file, &edits, &[]) else { continue };
                        let mutant =
                            tree.with_files(run.store(), [(changed.path.clone(), file.encode(edited.text)?)])?.id;
                        if mutant != tree.id && mutants.iter().all(|it| it.tree != mutant) {
                            mutants.push(Mutant { bug_type: name.clone(), spot: changed.spot(*line), tree: mutant });
                        }
                    }
                }
            }
            crate::hash::shuffle(&mut mutants, &self.seed, |it| it.tree.clone());
            mutants.truncate(self.count);
            run.pin_files().map(|()| mutants)
        })
        .await
    }
}
