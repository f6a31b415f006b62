//! A gate as written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::file::Step;
use super::interface::{Example, Inputs};
use crate::source::{Json, Table};

/// A check that a candidate must pass.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateFile {
    /// What the gate requires, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// The names it uses, from the `with` of the gate list or from what earlier gates provide.
    #[serde(default)]
    pub inputs: Inputs,
    /// Files of flows for its steps, with their params and pools. With any, it does not see the flows of the spec that uses it.
    #[serde(default)]
    pub include: Vec<String>,
    /// Another gate. This one joins every list that holds it, right after it.
    pub follows: Option<String>,
    /// The stage of the funnel that a candidate reaches by passing.
    pub stage: Option<String>,
    /// What to run or inspect.
    #[serde(default)]
    pub steps: Table<Step>,
    /// A template that is true when the candidate passes.
    pub pass: Json,
    /// Why it was refused, in a few words; the funnel counts equal reasons. A template.
    pub reason: String,
    /// A stable name for that reason, which specs can branch on. By default the gate's name.
    pub code: Option<String>,
    /// Other reasons to refuse. The first that applies takes the place of `reason` and `code`.
    #[serde(default)]
    pub refusals: Vec<Refusal>,
    /// The details of a refusal. A template.
    pub feedback: Option<String>,
    /// The `log` of a step, to keep with the candidate. A template.
    pub log: Option<String>,
    /// Values for later gates and for the verdict, once the gate has passed. Templates.
    #[serde(default)]
    pub provides: Table,
    /// Calls that `check` makes.
    #[serde(default)]
    pub examples: Vec<Example>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    /// A condition, checked once `pass` is false.
    pub when: Json,
    pub code: String,
    /// A template.
    pub reason: String,
}
