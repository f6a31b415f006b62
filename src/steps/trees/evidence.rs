use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::record;
use crate::record::case::GateRecord;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch;

/// Writes a patch into the run folder, and gives its path. The record of the gates that judged the patch, and their
/// logs, are written beside it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// Relative to the run folder.
    folder: String,
    /// The patch's name, without `.patch`.
    name: String,
    /// A tree.
    from: TreeId,
    /// A tree.
    to: TreeId,
    /// The `gates` of a verdict.
    gates: Option<Vec<GateRecord>>,
}

impl Step for Evidence {
    const NAME: &str = "evidence";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        in_background(move || {
            let path = format!("{}/{}.patch", self.folder, self.name);
            run.folder.write(&path, &patch::between(run.store(), &run.tree(&self.from)?, &run.tree(&self.to)?)?)?;
            self.gates.map(|gates| write_gates(&run, &self.folder, gates)).transpose()?;
            Ok(path)
        })
        .await
    }
}

/// Gates that share a log share its file.
pub fn write_gates(run: &Run, folder: &str, mut gates: Vec<GateRecord>) -> Result<()> {
    let mut files = BTreeMap::new();
    for GateRecord { name, log, .. } in &mut gates {
        if let Some(id) = log.take() {
            if !files.contains_key(&id) {
                let file = format!("{folder}/{name}.log");
                run.folder.write(&file, &run.store().get(&id)?)?;
                files.insert(id.clone(), file);
            }
            *log = files.get(&id).cloned();
        }
    }
    run.folder.write(&format!("{folder}/gates.json"), &record::pretty(&gates)?)
}
