//! An analyzer as written. Commands are argument lists whose items are templates; an item may give a list.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::{At, Mistakes, Table};

/// A static analyzer that writes SARIF. It runs in the subject's sandbox, without the network. Files in the folder of
/// the same name are at `dirs.analyzer`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnalyzerFile {
    /// The analyzer, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// The languages that it reads, each with the values that templates see as `language`. One that none reads is a
    /// mistake.
    pub languages: Table<Table>,
    /// A command whose first line of output is its version. It runs before anything is downloaded.
    #[schemars(length(min = 1))]
    pub version: Vec<String>,
    /// How to install it.
    pub remedy: String,
    /// Downloads into `dirs.downloads`, once. The only command with the network.
    pub prepare: Option<Vec<String>>,
    /// They must leave one or more `*.sarif` files in `dirs.out`.
    #[schemars(length(min = 1))]
    pub stages: Vec<Stage>,
    /// Whether a source file's findings do not depend on other source files. Then only the changed ones are scanned
    /// again, and the project is built incrementally.
    #[serde(default)]
    pub per_file: bool,
    /// A regex for output that means a stage failed, whatever its exit code.
    pub failed: Option<String>,
    /// A regex for the ids of SARIF notifications that mean some code was not analysed. Any of level `error` does.
    pub incomplete: Option<String>,
    /// By bug type, further ids of rules that look for it.
    #[serde(default)]
    pub rules: Table<Vec<String>>,
    pub checker: Option<Checker>,
    /// The limit on each command.
    #[serde(default = "an_hour")]
    pub seconds: u32,
}

fn an_hour() -> u32 {
    3600
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    pub name: String,
    /// Run in the project's folder. It sees `dirs`, `vars`, `language`, `checker` (whether one of the user's own is at
    /// `dirs.checker`) and `build` (a shell script that builds the project).
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// Runs it for each production file in the `compile_commands.json` that the build left, in that entry's folder. It
    /// then also sees `unit.file`, `unit.flags` and `unit.index`, and must write a SARIF file each time.
    #[serde(default)]
    pub each_unit: bool,
    /// What it leaves in `dirs.database` is kept for the tree, and each scan gets a copy.
    #[serde(default)]
    pub cached: bool,
    /// The exit codes of success.
    #[serde(default = "zero")]
    pub exit_codes: Vec<i32>,
    /// What other exit codes mean.
    #[serde(default)]
    pub errors: Table<String>,
}

fn zero() -> Vec<i32> {
    vec![0]
}

/// How to build a checker that a user or an agent wrote.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checker {
    /// What to write, for an agent's prompt.
    pub guide: String,
    /// Globs for the files that are taken from its folder. No other is.
    pub sources: Vec<String>,
    /// Files to add to them. Templates.
    #[serde(default)]
    pub files: Table<String>,
    /// Run in `dirs.checker`. Scans get all that it leaves there.
    #[schemars(length(min = 1))]
    pub build: Vec<String>,
}

pub fn check_rule_ids(rules: &[String], at: &At, found: &mut Mistakes) {
    for (index, (_, message)) in rules.iter().enumerate().filter_map(|(index, it)| Some((index, it.split_once(": ")?)))
    {
        found.take(at.at(index).regex(message));
    }
}
