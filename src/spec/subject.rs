//! A subject as written.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::Table;

/// Where a project comes from: exactly one of `folder`, `git` and `fetch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubjectFile {
    /// What the project is, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// A folder, relative to this file.
    pub folder: Option<String>,
    pub git: Option<Git>,
    pub fetch: Option<Fetch>,
    /// Files to rename, from the stored name to the real one.
    #[serde(default)]
    pub rename: Table<String>,
    /// The toolchain. Without it, it is detected from the files.
    pub toolchain: Option<String>,
    /// Keys of the toolchain file to replace for this subject.
    #[serde(default)]
    pub overrides: Table,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Git {
    pub url: String,
    /// A commit, tag or branch.
    pub rev: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    /// Fills an empty folder, in the toolchain's sandbox and with the network. Templates, as in the toolchain.
    pub command: Vec<String>,
    /// The hash of the tree it must give. A wrong one is reported with the right one.
    pub checksum: String,
}
