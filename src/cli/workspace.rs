//! `pipeline workspace`: one task for a person or an outside agent. A shipped spec for each goal does the work.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde::Deserialize;

use super::planning::Planning;
use super::run::Run;
use super::{Exit, Libraries, Machinery, note, quoted, say};
use crate::agent::outside;
use crate::export::package::Goal;
use crate::fault::bad_input;
use crate::record::summary::Summary;
use crate::source::Json;
use crate::store::{Tree, TreeId};

const PROJECT: &str = "repo";
const PROMPT: &str = "PROMPT.md";
/// Holds a digest of the case and the goal. A case's id would give its bug type away.
const MARK: &str = ".pipeline-workspace";

#[derive(Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Workspace {
    /// A benchmark, or for a fix, anything that `import` reads
    dir: String,
    /// The id of a case or a task
    case: String,
    /// Put the buggy project and the prompt into this new folder
    #[arg(long, value_name = "FOLDER", group = "action")]
    out: Option<PathBuf>,
    /// Grade what has changed in a folder that --out made
    #[arg(long, value_name = "FOLDER", group = "action")]
    grade: Option<PathBuf>,
    /// What the person or agent must do
    #[arg(long, default_value = "fix", conflicts_with = "grade")]
    goal: Goal,
    /// Give a param a value, such as statement=trace
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// With --grade, print run.json on stdout instead of the summary
    #[arg(long, conflicts_with = "out")]
    json: bool,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
}

/// The output of a spec that was given no `edited`.
#[derive(Deserialize)]
struct Posed {
    tree: TreeId,
    prompt: String,
    exposed: Vec<String>,
}

fn name_of(goal: Goal) -> String {
    goal.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Workspace {
    pub async fn run(self) -> Result<Exit> {
        match (self.out.clone(), self.grade.clone()) {
            (Some(folder), _) => self.lay_out(&folder).await,
            (_, folder) => self.grade(&folder.unwrap_or_default()).await,
        }
    }

    fn mark(&self, goal: Goal) -> String {
        crate::hash::of(&(&self.case, name_of(goal)))
    }

    fn into_run(self, goal: Goal, edited: Option<&Path>, out: Option<PathBuf>) -> Run {
        let mut sets = vec![format!("case={}", self.case)];
        sets.push(match goal {
            Goal::Fix => format!("tasks=[{}]", Json::from(self.dir)),
            Goal::Witness => format!("benchmark={}", self.dir),
        });
        sets.extend(edited.map(|folder| format!("edited={}", folder.display())));
        sets.extend(self.sets);
        let planning = Planning { spec: Some(format!("workspace-{}", name_of(goal))), sets, libraries: self.libraries };
        Run::of(planning, self.machinery, out, self.json)
    }

    async fn lay_out(self, folder: &Path) -> Result<Exit> {
        if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(bad_input(
                format!("{} is there, and is no empty folder", folder.display()),
                "choose a new one",
            ));
        }
        let (mark, command, goal) = (self.mark(self.goal), self.command_to_grade(folder), self.goal);
        // The run's folder holds the answer, so it is not kept.
        let (scratch, cache) = (tempfile::tempdir()?, self.machinery.cache.clone());
        let out = scratch.path().join("run");
        let exit = self.into_run(goal, None, Some(out.clone())).run_quietly().await?;
        if exit != Exit::Done {
            return Ok(exit);
        }
        let posed = Posed::deserialize(Summary::read(&out)?.output).context("reading the spec's output")?;
        for copy in &posed.exposed {
            note(&format!("warning: a copy of the answer could not be removed: {copy}"));
        }
        let store = cache.open()?;
        outside::lay_out(&store, &Tree::load(&store, &posed.tree)?, &folder.join(PROJECT)).await?;
        std::fs::write(folder.join(PROMPT), posed.prompt + "\n")?;
        std::fs::write(folder.join(MARK), mark + "\n")?;
        let (prompt, project) = (folder.join(PROMPT), folder.join(PROJECT));
        say(&format!(
            "The task is in {}, and the project in {}. To grade what changes there:\n  {command}",
            prompt.display(),
            project.display()
        ));
        Ok(Exit::Done)
    }

    async fn grade(self, folder: &Path) -> Result<Exit> {
        let refuse = |problem: String| {
            bad_input(format!("{} {problem}", folder.display()), "name the folder that --out made for this case")
        };
        let mark = std::fs::read_to_string(folder.join(MARK)).map_err(|_| refuse(format!("has no {MARK}")))?;
        let goal = Goal::value_variants().iter().copied().find(|goal| self.mark(*goal) == mark.trim());
        let goal = goal.ok_or_else(|| refuse(format!("is the workspace of another case than {}", self.case)))?;
        self.into_run(goal, Some(&folder.join(PROJECT)), None).run().await
    }

    /// The command as it was typed, with `--grade` in place of `--out` and `--goal`.
    fn command_to_grade(&self, folder: &Path) -> String {
        let (mut typed, mut kept) = (std::env::args_os().map(|word| word.to_string_lossy().into_owned()), Vec::new());
        while let Some(word) = typed.next() {
            match word.split_once('=').map_or(word.as_str(), |(flag, _)| flag) {
                "--out" | "--goal" if word.contains('=') => {}
                "--out" | "--goal" => drop(typed.next()),
                _ => kept.push(quoted(&word)),
            }
        }
        format!("{} --grade {}", kept.join(" "), quoted(&folder.to_string_lossy()))
    }
}
