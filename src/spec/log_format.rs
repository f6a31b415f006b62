//! A log format as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to read the results of a task's own test command.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogFormatFile {
    /// Whose output it reads, in a sentence.
    #[serde(rename = "description", skip_serializing)]
    _description: String,
    /// The names that data sets give it. `SOURCE:OWNER/NAME`, in lower case, claims a project's rows that name no format.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// A regex for the commands that print it, for tasks that name no format. Without it, a task must ask for it.
    pub command: Option<String>,
    /// A regex for the parts of the output that hold results. Without it, all do.
    pub section: Option<String>,
    /// JSON documents in the output, which become the lines that `patterns` read.
    #[serde(default)]
    pub json: Vec<JsonLines>,
    /// Regexes for a result, with the group `name` and one of `passed`, `failed` and `skipped`. With the group `indent`,
    /// a result ends the headings that are indented as far or further.
    pub patterns: Vec<String>,
    /// Regexes for a heading, whose group `name` comes before the names of later results. With the group `indent`, they nest.
    #[serde(default)]
    pub headings: Vec<String>,
    /// What follows each heading in an id. The default is ` > `.
    #[serde(default = "usual_separator")]
    pub separator: String,
    /// Whether a heading is passed over while another is open at its depth.
    #[serde(default)]
    pub first_heading_stays: bool,
    /// Changes to each id, in order.
    #[serde(default)]
    pub renames: Vec<Rename>,
    /// Whether ids are then put in lower case.
    #[serde(default)]
    pub lower_case: bool,
    /// A regex for what is printed once the tests have all run. A run without it broke off.
    pub finished: Option<String>,
    /// A regex for the runner's own count of the tests that passed, with the group `count`. A log that shows more passes
    /// than its matches add up to is not believed, unless a match has the group `uncounted`.
    pub passes: Option<String>,
    /// A regex for tests that could not be built or loaded. It accounts for a failing exit code, as a failed test does.
    pub build_failed: Option<String>,
    /// Whether a command may fail although no test did, as one that also checks coverage may.
    #[serde(default)]
    pub ignores_exit_code: bool,
    /// JUnit XML files to read as well, as patterns for `find -path`. A test there is `CLASS.NAME`.
    #[serde(default)]
    pub reports: Vec<String>,
    /// The line `command` of a task's script, changed to run only the test files at `paths`, whose main types are
    /// `classes`. Each of `files` has its `path`, its `class`, the functions `defined` outside any type, and, if only one
    /// test is to run, that `function` and its `owner`. A template. Without it, no test can be added to a task in its own image.
    #[serde(skip_serializing)]
    pub narrowed: Option<String>,
    /// A regex for the lines that `narrowed` can change. The default is `command`.
    pub narrows: Option<String>,
    /// Whether ids do not tell a test's file. Every result of a narrowed run then belongs to its files.
    #[serde(default)]
    pub ids_lack_file: bool,
    /// With `ids_lack_file`, a regex for the ids of one file's tests, where a narrowed run may show others too. A template,
    /// of the file's `path`, the functions `defined` in it, and whether it `is_old` and was only edited.
    #[serde(skip_serializing)]
    pub own_ids: Option<String>,
    /// Whether no two tests share an id. Otherwise a trial must pass each id as often as the reference does.
    #[serde(default)]
    pub ids_are_unique: bool,
    /// A regex for the skipped tests that `patterns` do not read, with the group `name`. It tells an exported task's
    /// verifier to count that id's passes with the reference.
    pub unread_skips: Option<String>,
    #[schemars(length(min = 1))]
    #[serde(skip_serializing)]
    pub examples: Vec<LogExample>,
}

fn usual_separator() -> String {
    " > ".into()
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonLines {
    /// A regex that matches where a document starts.
    pub start: String,
    /// The keys that lead to its tests. Each item of a list on the way is followed.
    pub tests: Vec<String>,
    /// A test's line. `{KEY}` is a field of the test, or else of an object around it. `{KEY|OTHER}` is the first that is there.
    pub line: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// A regex.
    pub from: String,
    /// What replaces each match. `${NAME}` is a group.
    pub to: String,
    /// If there are any, it applies only to tasks that ask for the format by one of these aliases.
    #[serde(default)]
    pub only_for: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogExample {
    /// The output of a run that finished.
    pub log: String,
    /// The alias that the task asks for.
    #[serde(default)]
    pub alias: String,
    /// The tests that it must be read to pass, in order of their names.
    pub passed: Vec<String>,
    /// Those that failed or were skipped.
    pub others: Vec<String>,
}

impl Rename {
    pub fn applies_to(&self, alias: &str) -> bool {
        self.only_for.is_empty() || self.only_for.iter().any(|only| only == alias)
    }
}
