//! The primitives that say what a tree holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handle, Run, Step, in_background};
use crate::toolchain::Toolchain;
use crate::toolchain::outline::{Found, Index};

const MOST_USUAL_IMPORTS: usize = 20;

fn toolchain(run: &Run, project: &Handle) -> Result<Arc<Toolchain>> {
    let toolchain = match run.bench(project) {
        Ok(bench) => bench.toolchain.clone(),
        Err(_) => run.environment(project).ok().map(|it| it.toolchain.clone()),
    };
    let toolchain = anyhow::Context::context(
        toolchain,
        "`project` must be the result of `prepare`, or of `bench` for a known project",
    )?;
    ensure!(toolchain.language.has_outline(), "the language {} has no `outline`", toolchain.language.name);
    Ok(toolchain)
}

/// Lists a tree's source files, packages and test folders, and makes its definitions ready for `look_up`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MakeOutline {
    /// The result of `bench` or of `prepare`.
    project: Handle,
    tree: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outlined {
    id: String,
    language: String,
    /// Production code and tests.
    files: Vec<String>,
    packages: BTreeSet<String>,
    /// Those that hold a test's source. The root is `.`.
    test_folders: BTreeSet<String>,
    /// The 20 that most tests have.
    test_imports: Vec<String>,
}

impl Step for MakeOutline {
    const NAME: &str = "outline";
    const VERSION: Option<u32> = Some(1);
    type Output = Outlined;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        toolchain(run, &self.project).map(|it| format!("{} {}", it.digest, it.language.digest))
    }

    async fn run(self, run: Arc<Run>) -> Result<Outlined> {
        let toolchain = toolchain(&run, &self.project)?;
        in_background(move || {
            let index = toolchain.index(run.store(), &run.tree(&self.tree)?)?;
            let (tests, mut counts) = (|| index.files.iter().filter(|(_, it)| it.is_test), BTreeMap::new());
            tests().flat_map(|(_, it)| &it.outline.imports).for_each(|it| *counts.entry(it).or_insert(0) += 1);
            let mut imports = Vec::from_iter(counts);
            imports.sort_by_key(|(_, count)| Reverse(*count));
            Ok(Outlined {
                id: run.store().put_json(&index)?,
                language: toolchain.language.name.clone(),
                files: index.files.keys().cloned().collect(),
                packages: index.files.values().map(|it| it.package.clone()).filter(|it| !it.is_empty()).collect(),
                test_folders: tests()
                    .map(|(path, _)| path.rsplit_once('/').map_or(".", |it| it.0).to_owned())
                    .collect(),
                test_imports: imports.into_iter().take(MOST_USUAL_IMPORTS).map(|(it, _)| it.clone()).collect(),
            })
        })
        .await
    }
}

/// Finds files by their paths, and types and functions by their names, with their code, callers and callees.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LookUp {
    /// The result of `outline`.
    outline: Handle,
    /// Such as `src/cart.py`, `src/cart.py::Cart.add`, `shop.Cart#add` or `add`. One name gives at most six matches.
    names: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct LookedUp {
    found: Vec<Found>,
    /// The names that fit nothing.
    unknown: Vec<String>,
}

impl Step for LookUp {
    const NAME: &str = "look_up";
    const VERSION: Option<u32> = Some(1);
    type Output = LookedUp;

    async fn run(self, run: Arc<Run>) -> Result<LookedUp> {
        in_background(move || {
            let (index, mut result): (Index, _) = (run.store().get_json(&self.outline.id)?, LookedUp::default());
            for name in self.names {
                let mut found = index.look_up(run.store(), &name)?;
                result.unknown.extend(found.is_empty().then_some(name));
                found.retain(|new| result.found.iter().all(|it| it.id != new.id));
                result.found.extend(found);
            }
            Ok(result)
        })
        .await
    }
}

/// Gives the public types and functions of production code that one tree has and another lacks, without their bodies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNames {
    /// The result of `bench` or of `prepare`.
    project: Handle,
    from: String,
    to: String,
}

#[derive(Serialize, JsonSchema)]
pub struct NewName {
    path: String,
    /// The types around it.
    owner: String,
    signature: String,
}

impl Step for NewNames {
    const NAME: &str = "new_names";
    type Output = Vec<NewName>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<NewName>> {
        let (toolchain, from, to) = (toolchain(&run, &self.project)?, run.tree(&self.from)?, run.tree(&self.to)?);
        in_background(move || {
            let mut names = Vec::new();
            for path in to.differences(&from) {
                let definitions = |tree| {
                    let file = toolchain.outline_of(run.store(), tree, &path)?.filter(|it| !it.is_test);
                    anyhow::Ok(file.map(|it| it.outline.definitions).unwrap_or_default())
                };
                let (old, mut new) = (definitions(&from)?, definitions(&to)?);
                new.retain(|it| {
                    it.is_public && !old.iter().any(|old| old.owner == it.owner && old.signature == it.signature)
                });
                names.extend(new.into_iter().map(|it| NewName {
                    path: path.clone(),
                    owner: it.owner,
                    signature: it.signature,
                }));
            }
            Ok(names)
        })
        .await
    }
}
