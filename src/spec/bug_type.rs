//! A bug type as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Matcher, Rule};
use crate::source::Table;

/// A kind of bug: what it is, how to inject it and how it shows.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BugTypeFile {
    /// What is wrong in the code, in a sentence.
    pub description: String,
    /// The group it is reported under, such as `logic`.
    pub category: String,
    /// What an edit must contain to be of this type, in words.
    #[serde(default)]
    pub required: Vec<String>,
    /// What it must not contain, in words.
    #[serde(default)]
    pub forbidden: Vec<String>,
    /// How the bug shows, in words.
    #[serde(default)]
    pub symptom: String,
    /// Inputs that tend to expose it, in words.
    #[serde(default)]
    pub triggers: Vec<String>,
    /// The tree on which a witness reaches the site. A renamed or deleted function runs only on the clean one.
    #[serde(default)]
    pub reach: Reach,
    /// Whether the bug belongs to a function or to a whole type.
    #[serde(default)]
    pub extent: Extent,
    /// By analyzer, the ids of its rules that look for this bug. `ID: REGEX` stands for the findings whose message matches.
    #[serde(default)]
    pub analyzers: Table<Vec<String>>,
    /// Rules and checks, by language.
    #[serde(default, skip_serializing)]
    pub languages: Table<InLanguage>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Buggy,
    Clean,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    #[default]
    Function,
    Type,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InLanguage {
    /// Further languages that all this holds for.
    #[serde(default)]
    pub also: Vec<String>,
    #[serde(default)]
    pub signal: Signal,
    /// A regex for the public signatures that the bug may add or remove.
    pub api_changes: Option<String>,
    /// An edit must fit one of these. With none, any edit does.
    #[serde(default)]
    pub shape: Vec<Shape>,
    #[serde(default)]
    pub rules: Vec<Rule>,
}

/// The test failure that exposes the bug. By default, any.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// A regex for the failure's kind, such as its exception class.
    pub kind: Option<String>,
    /// A regex for its message.
    pub message: Option<String>,
    /// Whether it must be raised in the function that holds the bug.
    #[serde(default)]
    pub in_function: bool,
    /// Whether its stack shows where the fault is. True by default. A leak's does not, so it confirms no finding.
    pub located: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// Code that matches this is in the clean file and not in the edited one.
    pub removes: Option<Matcher>,
    /// Code that matches this is in the edited file and not in the clean one.
    pub adds: Option<Matcher>,
}
