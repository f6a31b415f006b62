//! The primitives that look at the lines which a patch adds to a task's code.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handle, Run, Step, in_background};
use crate::spec::detector::Files;
use crate::spec::{Json, Kind};
use crate::store::{Tree, patch};
use crate::syntax::rewrite;
use crate::task::bench::{Bench, Place};
use crate::task::detector::{Detector, Edit};
use crate::task::runs::Which;
use crate::toolchain::Role;

const LONGEST_LINE: usize = 200;

#[derive(Serialize, JsonSchema)]
pub struct Spot {
    path: String,
    line: usize,
    code: String,
}

struct Changed {
    path: String,
    role: Role,
    text: String,
    added: BTreeSet<usize>,
}

impl Changed {
    fn spot(&self, line: usize) -> Spot {
        let code = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
        Spot { path: self.path.clone(), line, code: code.chars().take(LONGEST_LINE).collect() }
    }
}

fn text(run: &Run, tree: &Tree, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&tree.read_if_present(run.store(), path)?.unwrap_or_default()).into_owned())
}

/// In a project that no toolchain knows, every file counts as code.
fn changed(run: &Run, bench: &Bench, tree: &Tree) -> Result<Vec<Changed>> {
    let one = |path: String| {
        let role = bench.toolchain.as_ref().map_or(Role::Production, |it| it.role(&path));
        let added = patch::added_lines(run.store(), &bench.trees.start, tree, &path)?;
        Ok(Changed { text: text(run, tree, &path)?, path, role, added })
    };
    tree.differences(&bench.trees.start).into_iter().map(one).collect()
}

fn changed_sources(run: &Run, bench: &Bench, tree: &Tree) -> Result<Vec<Changed>> {
    let is_source = |path: &str| bench.toolchain.as_ref().is_some_and(|it| it.language.reads(path));
    let all = changed(run, bench, tree)?.into_iter();
    Ok(all.filter(|it| it.role == Role::Production && is_source(&it.path) && !it.added.is_empty()).collect())
}

/// Finds the added lines and branches that a task's tests never run, with its toolchain's coverage tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uncovered {
    /// The result of `bench`.
    bench: Handle,
    /// An edit of the bench's tree.
    tree: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Gaps {
    /// Why nothing, or not every file, was measured.
    unavailable: Option<String>,
    /// How many added lines have code.
    measured: usize,
    lines: Vec<Spot>,
    /// Lines that ran, with a branch that was never taken.
    branches: Vec<Spot>,
}

impl Step for Uncovered {
    const NAME: &str = "uncovered";
    const VERSION: Option<u32> = Some(1);
    const RETRIED: bool = true;
    type Output = Gaps;

    async fn run(self, run: Arc<Run>) -> Result<Gaps> {
        let (bench, tree, mut gaps) = (run.bench(&self.bench)?, run.tree(&self.tree)?, Gaps::default());
        let Place::Toolchain(environment, tests) = &bench.place else {
            return Ok(Gaps { unavailable: Some("coverage needs --set toolchain=auto".into()), ..gaps });
        };
        let files = changed_sources(&run, &bench, &tree)?;
        if files.is_empty() {
            return Ok(gaps);
        }
        let (paths, time): (Vec<_>, _) =
            (files.iter().map(|it| it.path.clone()).collect(), Duration::from_secs(bench.limits.seconds));
        let tested = bench.with_tests(run.workshop(), &tree)?;
        let report = match environment.coverage(run.workshop(), &tested, tests.as_deref(), &paths, time).await? {
            Ok(report) => report,
            Err(reason) => return Ok(Gaps { unavailable: Some(reason), ..gaps }),
        };
        for file in &files {
            // A report names a file from its package, from its module, or from the root.
            let named = report
                .iter()
                .filter(|(it, _)| Path::new(it).ends_with(&file.path) || Path::new(&file.path).ends_with(it));
            let Some((_, lines)) = named.min_by_key(|(it, _)| it.len().abs_diff(file.path.len())) else {
                gaps.unavailable = Some(format!("the coverage report lacks {}", file.path));
                continue;
            };
            for (spot, line) in
                file.added.iter().filter_map(|it| Some((lines.get(it)?, *it))).map(|(it, at)| (file.spot(at), it))
            {
                if spot.code.contains(char::is_alphanumeric) {
                    gaps.measured += 1;
                    match (line.ran, line.has_untaken_branch) {
                        (false, _) => gaps.lines.push(spot),
                        (true, true) => gaps.branches.push(spot),
                        (true, false) => {}
                    }
                }
            }
        }
        Ok(gaps)
    }
}

/// Runs detectors over the lines that an edit adds to a task's code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Detect {
    /// The result of `bench`.
    bench: Handle,
    /// An edit of the bench's tree.
    tree: String,
    /// The names of files in `detectors/`.
    detectors: Vec<String>,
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
        Place::Toolchain(environment, _) => {
            for test in bench.names_of(Which::Exposing)?.iter().flatten() {
                paths.extend(environment.toolchain.files_of_test(run.store(), whole, test)?);
            }
        }
        Place::Image(image) if paths.is_empty() => {
            image.verifier_files(run.store())?.iter().for_each(|it| text_of_all += &String::from_utf8_lossy(&it.1));
        }
        Place::Image(_) => {}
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
                    let edit = Edit {
                        text: &file.text,
                        added: &file.added,
                        tests: &tests,
                        given: [&bench.task.statement, &old],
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

/// Injects bugs into the lines that an edit adds to a task's code, one to a tree, in a seeded order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mutants {
    /// The result of `bench`.
    bench: Handle,
    /// An edit of the bench's tree.
    tree: String,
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
    tree: String,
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
                    let sites =
                        bug_type.languages.get(&language.name).map(|it| it.sites(&file, &|_| true)).transpose()?;
                    for site in sites.into_iter().flatten() {
                        // A deletion may start on the line before.
                        let first = &site.edits[0];
                        let lines =
                            file.line_of(first.start)..=file.line_of(first.end.saturating_sub(1).max(first.start));
                        let Some(line) = changed.added.range(lines).next() else { continue };
                        let Ok(edited) = rewrite::apply(&file, &site.edits, &[]) else { continue };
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
