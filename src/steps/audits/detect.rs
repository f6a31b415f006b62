use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::added_lines::{Spot, changed, text};
use crate::spec::Kind;
use crate::spec::detector::Files;
use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::task::bench::{Bench, Venue};
use crate::task::detector::{ChangedFile, Detector};
use crate::task::runs::Which;
use crate::toolchain::Role;

/// Runs detectors over the lines that an edit adds to a task's code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Detect {
    /// The result of `bench`.
    bench: BenchHandle,
    /// An edit of the bench's tree.
    tree: TreeId,
    /// The names of files in `detectors/`.
    detectors: Vec<String>,
    /// What the edit's author was told. By default the task's own statement.
    statement: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    detector: String,
    description: String,
    #[serde(flatten)]
    spot: Spot,
}

/// The files that the task's test patch changes, that define its listed tests, or that its verifier has.
fn text_of_tests(run: &Run, bench: &Bench) -> Result<String> {
    let (whole, mut text_of_all) = (&bench.trees.whole, String::new());
    let mut paths: BTreeSet<String> = whole.differences(&bench.trees.fixed).into_iter().collect();
    match &bench.place {
        Venue::Toolchain(environment, _) => {
            for test in bench.names_of(Which::Exposing)?.iter().flatten() {
                paths.extend(environment.files_of_test(run.store(), whole, test)?);
            }
        }
        Venue::Image(image) if paths.is_empty() => {
            image.verifier_files(run.store())?.iter().for_each(|it| text_of_all += &String::from_utf8_lossy(&it.1));
        }
        Venue::Image(_) => {}
    }
    paths.iter().try_fold(text_of_all, |all, path| Ok(all + "\n" + &text(run, whole, path)?))
}

impl Step for Detect {
    const NAME: &str = "detect";
    type Output = Vec<Hit>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Hit>> {
        let bench = run.bench(&self.bench)?;
        in_background(move || {
            let (files, tests) = (changed(&run, &bench, &run.tree(&self.tree)?)?, text_of_tests(&run, &bench)?);
            let mut hits = Vec::new();
            for name in self.detectors {
                let detector = Detector::compile(&run.catalog().library.get(Kind::Detectors, &name)?)?;
                let role = if detector.file.files == Files::Harness { Role::Build } else { Role::Production };
                for file in files.iter().filter(|it| it.role == role) {
                    let old = text(&run, &bench.trees.start, &file.path)?;
                    let edit = ChangedFile {
                        text: &file.text,
                        added: &file.added,
                        tests: &tests,
                        given: [self.statement.as_ref().unwrap_or(&bench.task.statement), &old],
                    };
                    let hit = |line| Hit {
                        detector: name.clone(),
                        description: detector.file.description.clone(),
                        spot: file.spot(line),
                    };
                    hits.extend(detector.lines(&edit).into_iter().map(hit));
                }
            }
            run.pin_files().map(|()| hits)
        })
        .await
    }
}
