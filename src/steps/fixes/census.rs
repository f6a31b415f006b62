use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bench::{own_formats, runs_in_own_image};
use super::stored::Stored;
use crate::steps::{Run, Step, in_background};

/// Says how many tasks can run in their own images, and how many images that takes. It pulls none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Census {
    tasks: Vec<Stored>,
    /// As for `bench`.
    toolchain: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Counted {
    /// Those that are not refused before they run.
    runnable: usize,
    /// How many are refused for each reason.
    refused: BTreeMap<String, usize>,
    /// The published images of the runnable ones.
    images: usize,
    /// Those of them that this machine lacks.
    to_pull: usize,
}

impl Census {
    fn count(&self, run: &Run) -> Result<(Counted, BTreeSet<String>)> {
        let (mut counted, mut images) = (Counted { runnable: self.tasks.len(), ..Counted::default() }, BTreeSet::new());
        for stored in &self.tasks {
            let task = stored.load(run)?;
            if !runs_in_own_image(&task, &self.toolchain) {
                continue;
            }
            if let Err(reason) = own_formats(run, &task)? {
                counted.runnable -= 1;
                *counted.refused.entry(reason).or_default() += 1;
            } else {
                images.insert(run.workshop().image.clone().unwrap_or(task.environment.image));
            }
        }
        images.remove("");
        Ok((Counted { images: images.len(), ..counted }, images))
    }
}

impl Step for Census {
    const NAME: &str = "census";
    type Output = Counted;

    async fn run(self, run: Arc<Run>) -> Result<Counted> {
        let (all, shared) = (self.tasks.len(), run.clone());
        let (mut counted, images) = in_background(move || self.count(&shared)).await?;
        for image in &images {
            counted.to_pull += usize::from(!run.workshop().sandboxes.has_image(image).await);
        }
        let Counted { runnable, refused, images, to_pull } = &counted;
        if *images > 0 || !refused.is_empty() {
            let reasons =
                String::from_iter(refused.iter().map(|(reason, count)| format!("\n  {count} cannot: {reason}")));
            tracing::info!(
                "{runnable} of {all} tasks can be graded; images needed: {images}, to pull: {to_pull}{reasons}"
            );
        }
        Ok(counted)
    }
}
