//! A log format as written.

use schemars::JsonSchema;
use serde::Deserialize;

/// How to read the results of a task's own test command.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogFormatFile {
    /// Whose output it reads, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// The names that data sets give it.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// A regex for the commands that print it, for tasks that name no format.
    pub command: String,
    /// Regexes for a result, with the group `name` and one of `passed`, `failed` and `skipped`.
    pub patterns: Vec<String>,
    /// A regex for what is printed once the tests have all run. A run without it broke off.
    pub finished: Option<String>,
    /// A regex for the runner's own count of the tests that passed, with the group `count`. A log that shows more passes
    /// than its matches add up to is not believed.
    pub passes: Option<String>,
    /// JUnit XML files to read as well, as patterns for `find -path`. A test there is `CLASS.NAME`.
    #[serde(default)]
    pub reports: Vec<String>,
    /// The line `command` of a task's script, changed to run only the test files at `paths`, whose main types are
    /// `classes`. A template. Without it, no test can be added to a task in its own image.
    pub narrowed: Option<String>,
    #[schemars(length(min = 1))]
    pub examples: Vec<LogExample>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogExample {
    /// The output of a run that finished.
    pub log: String,
    /// The tests that it must be read to pass, in order of their names.
    pub passed: Vec<String>,
    /// Those that failed or were skipped.
    pub others: Vec<String>,
}
