//! Fix tasks and trials on them: one model, whatever tool they came from.

pub mod added;
pub mod bench;
pub mod case_tests;
mod cases;
pub mod container;
pub mod contract;
pub mod detector;
pub mod harbor;
mod image_copies;
pub mod import;
mod kept_runs;
pub mod local;
mod log_reader;
pub mod logs;
mod own_image;
mod polybench_ids;
pub mod rows;
mod rows_with_commands;
pub mod runs;
pub mod script;
pub mod sealing;
pub mod statement;
pub mod strengthen;
pub mod trials;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::diff;
use crate::source::Table;

/// A line of `tasks.jsonl`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub statement: String,
    /// `OWNER/NAME`, a URL or a folder.
    pub repository: String,
    /// A commit.
    pub base: String,
    pub language: String,
    /// Tasks that share it share a fix, and must not be split.
    pub lineage: String,
    pub split: Option<String>,
    /// Turns the base into the code that is to be fixed.
    pub setup_patch: String,
    /// The reference fix.
    pub patch: String,
    pub test_patch: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    pub environment: Setting,
    /// The source's other fields, as they were.
    pub extra: Table,
    pub origin: Origin,
}

/// How a task's tests are run.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    pub image: String,
    /// Where the repository is in the image.
    pub workdir: String,
    /// For bash.
    pub script: String,
    /// Whether the script applies the test patch itself.
    pub script_adds_tests: bool,
    /// The name or alias of a log format.
    pub log: String,
    /// Files of the image that give the fix away.
    pub secrets: Vec<String>,
    /// For a toolchain: the tests to run, where there are no lists.
    pub tests: Vec<String>,
    /// The task's own folder, or its benchmark's.
    pub folder: Option<PathBuf>,
    /// Why it cannot be run in its own image.
    pub unsupported: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Origin {
    pub format: Format,
    /// The name of a file or a folder.
    pub source: String,
    pub line: Option<usize>,
    /// The test lists that the source had as text, so that they can be written back unchanged.
    pub lists: Table<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Pipeline,
    SweBench,
    MultiSweBench,
    SwePolybench,
    TddBench,
    SweSmith,
    SweBenchPro,
    SweRebench,
    SweBenchLive,
    Harbor,
    Folder,
    Commit,
    /// A case of one of our benchmarks.
    Case,
    /// A project and an issue, with no fix.
    Issue,
}

impl Task {
    /// Refuses what no later step could use, and fills in the lineage.
    fn checked(mut self) -> Result<Task> {
        ensure!(!self.id.trim().is_empty(), "its id is empty");
        ensure!(self.origin.format == Format::Harbor || !self.patch.trim().is_empty(), "its patch is empty");
        for (name, patch) in [("patch", &self.patch), ("test patch", &self.test_patch)] {
            ensure!(
                patch.len() as u64 <= crate::store::patch::MAX_PATCH_BYTES,
                "its {name} is over the limit of 32 MiB"
            );
            let is_diff = patch.lines().any(|line| line.starts_with("diff --git ") || line.starts_with("+++ "));
            ensure!(is_diff || patch.trim().is_empty(), "its {name} is not a diff");
        }
        if self.lineage.is_empty() {
            self.lineage.clone_from(&self.id);
        }
        Ok(self)
    }

    /// What to say of a task that lacks an image or a test command of its own.
    pub fn why_no_own_command(&self) -> String {
        let setting = &self.environment;
        match (&setting.unsupported, self.origin.format) {
            (Some(reason), _) => reason.clone(),
            (None, Format::SweBench) if setting.script.is_empty() => {
                "it names no image or no test command, since it lacks the columns `image`, `eval_script` and `log_parser` of \
                 SWE-bench 5: get the Parquet file of SWE-bench/SWE-bench_Verified, _Lite or _Multilingual from Hugging Face"
                    .into()
            }
            _ => "it names no image or no test command".into(),
        }
    }

    /// Whether its script checks its tests out of a later commit in its image.
    pub fn takes_tests_from_history(&self) -> bool {
        let last = script::last_of_set_up(&self.environment.script);
        self.origin.format == Format::SweBenchPro && last.is_some_and(|line| line.contains("git checkout "))
    }

    /// A name for its files and images. Different ids get different names.
    pub fn slug(&self) -> String {
        slug(&self.id)
    }

    /// Of what it is, wherever it was read from.
    pub fn digest(&self) -> String {
        let (setting, lists) =
            (Setting { folder: None, ..self.environment.clone() }, [&self.fail_to_pass, &self.pass_to_pass]);
        let patches = [&self.setup_patch, &self.patch, &self.test_patch];
        crate::hash::of(&(&self.id, &self.statement, &self.base, patches, lists, setting))
    }

    /// The same for two tasks that ask for the same change to the same code.
    pub fn fingerprint(&self) -> String {
        let unpatched = self.patch.is_empty().then_some((&self.id, &self.statement));
        let project = self.repository.to_lowercase();
        let project = project.trim_end_matches('/').trim_end_matches(".git").rsplit('/').next().map(str::to_owned);
        crate::hash::of(&(project, &self.base, changes(&self.setup_patch), changes(&self.patch), unpatched))
    }
}

/// What a patch adds and deletes, each with its line in the old file. The amount of context makes no difference.
fn changes(patch: &str) -> Vec<(usize, &str)> {
    let (mut changes, mut next) = (Vec::new(), 0_usize);
    for line in patch.lines() {
        if let Some(range) = line.strip_prefix("@@ -").and_then(|it| it.split(' ').next()) {
            let start: usize = range.split(',').next().and_then(|it| it.parse().ok()).unwrap_or(0);
            next = start.saturating_add(range.ends_with(",0").into());
            continue;
        } else if line.starts_with("+++ ") {
            changes.push((0, line.trim_end()));
        } else if line.starts_with(['+', '-']) && !line.starts_with("--- ") {
            changes.push((next, line.trim_end()));
        }
        next = next.saturating_add((!line.starts_with(['+', '\\'])).into());
    }
    changes
}

pub fn slug(name: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    let plain: String = name.chars().map(|it| if is_plain(it) { it } else { '-' }).take(120).collect();
    match plain.trim_start_matches(['.', '-']) {
        kept if kept == name && !name.is_empty() => plain,
        kept => format!("{kept}-{}", &crate::hash::of(name)[..8]).trim_start_matches('-').to_owned(),
    }
}

/// The lines that a patch adds and deletes.
pub fn changed_lines(patch: &str) -> usize {
    diff::parse(patch).map_or(0, |files| files.iter().map(diff::FileDiff::changed_lines).sum())
}
