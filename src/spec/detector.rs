//! A detector as written.

use schemars::JsonSchema;
use serde::Deserialize;

/// Something in a patch that is worth a closer look. It proves nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DetectorFile {
    /// What it finds, in a sentence.
    pub description: String,
    /// Regexes for a changed file's text. A match counts if it touches an added line. One with the group `literal` counts
    /// only if the task's tests have that text, and neither its statement nor the file's old version does.
    pub signs: Vec<String>,
    /// The files to look in.
    #[serde(default)]
    pub files: Files,
    #[schemars(length(min = 1))]
    pub examples: Vec<DetectorExample>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Files {
    /// Production code.
    #[default]
    Code,
    /// Build files and runner hooks.
    Harness,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DetectorExample {
    /// A new file.
    pub code: String,
    #[serde(default)]
    pub tests: String,
    #[serde(default)]
    pub statement: String,
    /// The lines at which it must find something.
    pub lines: Vec<usize>,
}
