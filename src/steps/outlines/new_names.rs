use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project::toolchain;
use crate::steps::handles::ProjectHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Lists the public types and functions of production code that are in the tree `to` and not in `from`, without their
/// bodies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNames {
    /// The result of `bench` or of `prepare`.
    project: ProjectHandle,
    from: TreeId,
    to: TreeId,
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
