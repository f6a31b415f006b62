use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::OutlineHandle;
use crate::steps::{Run, Step, in_background};
use crate::toolchain::outline::{Found, Index};

/// Finds files by their paths, and types and functions by their names, with their code, callers and callees.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LookUp {
    /// The result of `outline`.
    outline: OutlineHandle,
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
