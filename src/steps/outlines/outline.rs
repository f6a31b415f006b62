use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project::toolchain;
use crate::steps::handles::ProjectHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

const MOST_USUAL_IMPORTS: usize = 20;

/// Lists a tree's source files, packages and test folders, and makes its definitions ready for `look_up`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MakeOutline {
    /// The result of `bench` or of `prepare`.
    project: ProjectHandle,
    tree: TreeId,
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
