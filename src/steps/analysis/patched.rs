use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::analysis::finding::Region;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Lists the functions that differ between two trees. `contrast` takes them as its places.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patched {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// A tree.
    from: TreeId,
    /// A tree.
    to: TreeId,
}

impl Step for Patched {
    const NAME: &str = "patched";
    type Output = Vec<Region>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Region>> {
        let (environment, from, to) = (run.environment(&self.environment)?, run.tree(&self.from)?, run.tree(&self.to)?);
        in_background(move || {
            let mut found = std::collections::BTreeSet::new();
            for path in to.differences(&from) {
                let files =
                    [environment.source(run.store(), &from, &path)?, environment.source(run.store(), &to, &path)?];
                for (file, other) in [(&files[0], &files[1]), (&files[1], &files[0])] {
                    let changed =
                        file.iter().flat_map(|it| it.functions_not_in(other.as_ref().map_or("", |it| it.text())));
                    found.extend(changed.map(|(it, _)| (path.clone(), it.owner, it.name)));
                }
            }
            Ok(found.into_iter().map(|(path, owner, name)| Region { path, owner, function: Some(name) }).collect())
        })
        .await
    }
}
