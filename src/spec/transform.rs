//! A transformation operator as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::Rule;
use crate::source::Table;

/// A rewrite of the code around a bug that keeps the bug.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransformFile {
    /// What the operator does, in a sentence.
    pub description: String,
    /// The structure it changes, such as `data-flow`.
    pub family: String,
    /// Where it applies, in words.
    #[serde(default)]
    pub applicability: String,
    /// What must stay as it is, in words.
    #[serde(default)]
    pub preserves: Vec<String>,
    /// Edits that it must not make, in words.
    #[serde(default)]
    pub forbidden: Vec<String>,
    /// What holds afterwards, in words.
    #[serde(default)]
    pub ensures: Vec<String>,
    /// Whether it lets fewer inputs show the bug. A chain then measures several of its rewrites and takes the rarest,
    /// and decoys do without it.
    #[serde(default)]
    pub narrows: bool,
    /// Rules, by language.
    #[serde(default, skip_serializing)]
    pub languages: Table<TransformRules>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransformRules {
    /// Further languages that all this holds for.
    #[serde(default)]
    pub also: Vec<String>,
    pub rules: Vec<Rule>,
}
