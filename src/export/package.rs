//! A task as another harness needs it: an image for the agent, and a verifier that the agent never sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::formats::tar::Packed;
use crate::source::Json;
use crate::store::checkout;
use crate::store::tree::Mode;
use crate::task::Task;
use crate::template::quoted;
use crate::toolchain::portable::Reading;
use crate::workshop::portable::Commands;

const VERIFIER: &str = include_str!("verify.pl");

/// What follows `FROM`. A harness's first process ignores the usual signal, so each stop would take ten seconds.
pub(super) const PREAMBLE: &str = "USER root\nENTRYPOINT []\nSTOPSIGNAL SIGKILL\n\
    RUN (command -v git && command -v perl && command -v bash) || \\\n    \
    (apt-get update && apt-get install --yes --no-install-recommends git perl bash)\n";
/// The files that are there and not tracked are noted, so that the verifier can tell new ones from them.
pub(super) const FIRST_COMMIT: &str = "git -c user.name=pipeline -c user.email=pipeline@invalid commit --quiet --allow-empty \
    --message=Start && \\\n    git ls-files --others -z > .git/present && git tag start\n";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Goal {
    /// Fix the bug
    Fix,
    /// Write a test that exposes it
    Witness,
}

/// What `verify.pl` goes by.
#[derive(Clone, Default, Serialize)]
pub struct Plan {
    pub commands: Commands,
    pub reading: Reading,
    pub command: Vec<String>,
    /// The limit on each command.
    pub seconds: u64,
    pub fix_files: Vec<String>,
    /// Build files that the reference changes beside the code. A fix that edits one gets the reference's instead.
    pub given_files: Vec<String>,
    pub hidden_files: Vec<String>,
    /// The two lists of tests that a fix must pass.
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// The names in the reports of those among them that have others there.
    pub reported_as: BTreeMap<String, Vec<String>>,
    /// By production file, the first and last lines of the tests in it. A fix's edits to them are left out.
    pub test_lines: BTreeMap<String, Vec<[usize; 2]>>,
    /// By production file, the tests that were taken out of it.
    pub hidden_tests: BTreeMap<String, String>,
    /// How many times a witness runs, half of them with the bug.
    pub runs: u64,
    /// Whether it also runs on twins, and the files to hide from it there.
    pub has_twins: bool,
    pub twins_are_joined: bool,
    pub revealing_files: Vec<String>,
}

pub struct Package {
    /// Its `patch` is the known answer.
    pub task: Task,
    pub goal: Goal,
    /// A Dockerfile and what it adds.
    pub image: Vec<Packed>,
    /// A large file of the image that several tasks share.
    pub shared: Option<PathBuf>,
    pub plan: Plan,
    /// Further files of the verifier.
    pub verifier: Vec<Packed>,
}

pub fn file(name: &str, content: impl Into<Vec<u8>>) -> Packed {
    (name.to_owned(), content.into(), if name.ends_with(".sh") { Mode::Executable } else { Mode::File })
}

fn as_perl(value: &Json) -> String {
    let text = |it: &str| format!("'{}'", it.replace('\\', r"\\").replace('\'', r"\'"));
    match value {
        Json::Null => "undef".into(),
        Json::Array(items) => format!("[{}]", items.iter().map(as_perl).collect::<Vec<_>>().join(", ")),
        Json::Object(table) => {
            let entries: String =
                table.iter().map(|(name, it)| format!("{} => {},\n", text(name), as_perl(it))).collect();
            format!("+{{\n{entries}}}")
        }
        _ => text(&crate::source::plain(value)),
    }
}

impl Plan {
    pub fn files(&self) -> [Packed; 2] {
        [file("verify.pl", VERIFIER), file("plan.pl", format!("use utf8;\n{};\n", as_perl(&serde_json::json!(self))))]
    }
}

/// A Dockerfile's line for a variable.
pub(super) fn variable(name: &str, value: &str) -> String {
    format!(
        "ENV {name}=\"{}\"\n",
        value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', " ")
    )
}

pub(super) fn words(arguments: &[String]) -> String {
    arguments.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" ")
}

pub fn write_all(folder: &Path, files: impl IntoIterator<Item = Packed>) -> Result<()> {
    files.into_iter().try_for_each(|(name, bytes, mode)| checkout::write(&folder.join(name), &bytes, mode))
}

impl Package {
    pub fn verifier_files(&self) -> impl Iterator<Item = Packed> {
        self.verifier.iter().cloned().chain(self.plan.files())
    }

    pub fn write_image(&self, folder: &Path) -> Result<()> {
        write_all(folder, self.image.clone())?;
        let Some(shared) = &self.shared else { return Ok(()) };
        let own = folder.join("downloads.tar");
        let linked = std::fs::hard_link(shared, &own).or_else(|_| std::fs::copy(shared, &own).map(drop));
        linked.with_context(|| format!("writing {}", own.display()))
    }
}
