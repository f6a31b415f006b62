//! The fields that every line of `cases.jsonl` has. A spec may add more.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Table;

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
    /// The failing test methods. Cases of format 1 may lack them.
    #[serde(default)]
    pub exposing: Option<Vec<String>>,
    /// For a case of several bugs, each of them as a case of its own. Its `location` is in the combined tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<Table>")]
    pub parts: Vec<Case>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<Removed>,
    /// By path, the lines of prose that give the fix away. Sealing takes them out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub telling: BTreeMap<String, Vec<String>>,
}

impl Case {
    /// The case itself, and its parts.
    pub fn bugs(&self) -> impl Iterator<Item = &Case> {
        std::iter::once(self).chain(&self.parts)
    }
}

/// What a case of a missing feature lacks.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Removed {
    /// By path, the public functions that lost their bodies.
    pub functions: BTreeMap<String, Vec<String>>,
    /// How many private functions went with them.
    pub helpers: usize,
    /// The strings in that code which tests seem to expect, as written.
    pub texts: Vec<String>,
    /// The private names that only it and the tests had.
    pub names: Vec<String>,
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
