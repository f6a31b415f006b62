//! A subject, as a lock and the steps name it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Table;
use crate::store::TreeId;

/// A project's files.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub name: String,
    pub tree: TreeId,
    /// None if no toolchain knows the project.
    pub toolchain: Option<String>,
    pub overrides: Table,
}
