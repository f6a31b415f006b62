//! The fields that every line of `cases.jsonl` has. A spec may add more.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Case {
    pub id: String,
    pub subject: String,
    pub language: String,
    pub bug_type: String,
    pub category: String,
    pub transforms: Vec<String>,
    pub location: Location,
    /// Relative to the run folder.
    pub patch: String,
    pub witness: Witness,
    pub withheld: Vec<String>,
    pub replay: Vec<String>,
    pub failure: ExpectedFailure,
    pub context: Context,
}

/// In the final buggy tree.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Location {
    pub path: String,
    pub line: usize,
    /// For a bug of a whole type, that type.
    pub function: String,
    /// The enclosing types, joined by dots.
    #[serde(rename = "type")]
    pub owner: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Witness {
    pub tests: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ExpectedFailure {
    pub test: String,
    pub kind: String,
    pub message: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Context {
    pub length: usize,
    pub bucket: String,
}

/// One gate that a candidate met, as `gates.json` keeps it.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct GateRecord {
    pub name: String,
    pub ok: bool,
    pub stage: Option<String>,
    /// A log's id in a verdict; its file in a run folder.
    pub log: Option<String>,
}
