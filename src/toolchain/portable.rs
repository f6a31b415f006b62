//! A toolchain's commands and rules in plain values, for an image in which `pipeline` itself does not run.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Toolchain;
use super::environment::Environment;
use super::worker::{Worker, arguments, variables};
use crate::formats::tar::Packed;
use crate::store::snapshot;
use crate::store::tree::Mode;

/// Regexes for paths, and for results.
#[derive(Clone, Default, Serialize)]
pub struct Reading {
    pub build_files: Vec<String>,
    pub test_files: Vec<String>,
    pub fixture_files: Vec<String>,
    pub production_files: Vec<String>,
    /// For JUnit XML files.
    pub reports: Vec<String>,
    pub patterns: Vec<String>,
    /// For the runner's own count of the tests that passed.
    pub passes: Vec<String>,
    /// Output that matches one of these shows a run that broke off.
    pub crashed: Vec<String>,
    /// So does output that lacks one of these.
    pub finished: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Commands {
    pub folder: String,
    pub env: BTreeMap<String, String>,
    pub build: Vec<String>,
    /// What is added to the variables to hide source files.
    pub hiding: BTreeMap<String, String>,
    pub evades_hiding: Option<String>,
    pub needs_hidden: Option<String>,
    pub whole_suite: Vec<String>,
    /// What an agent's commands get beside `env`.
    pub workspace_env: BTreeMap<String, String>,
    pub workspace_path: Vec<String>,
}

/// With `within_folder`, `*` matches no slash.
pub fn glob_regexes(patterns: &[String], within_folder: bool) -> Result<Vec<String>> {
    let regex = |it: &String| {
        let glob = globset::GlobBuilder::new(it).literal_separator(within_folder).build()?;
        Ok(glob.regex().trim_start_matches("(?-u)").to_owned())
    };
    patterns.iter().map(regex).collect()
}

impl Toolchain {
    /// Our id of a test, from the name of its report's file and the class and name in there.
    pub fn id_of(&self, file: &str, class: &str, name: &str) -> Result<String> {
        self.report.id(file, class, name)
    }

    pub fn reading(&self) -> Result<Reading> {
        Ok(Reading {
            build_files: glob_regexes(&self.file.files.build, true)?,
            test_files: glob_regexes(&self.file.files.tests, true)?,
            fixture_files: glob_regexes(&self.file.files.fixtures, true)?,
            production_files: glob_regexes(&self.file.files.production, true)?,
            reports: glob_regexes(&self.file.report.junit_xml, true)?,
            patterns: self.file.report.line.iter().cloned().collect(),
            crashed: self.file.test.crashed.iter().cloned().collect(),
            ..Reading::default()
        })
    }
}

impl Environment {
    pub fn commands(&self, worker: &Worker) -> Result<Commands> {
        let (toolchain, any) = (&self.toolchain, worker.command(vec![String::new()])?);
        let hiding = toolchain.hiding.as_ref().map(|it| it.eval(worker.scope())).transpose()?;
        Ok(Commands {
            build: toolchain
                .build
                .as_ref()
                .map(|it| worker.command_of(it))
                .transpose()?
                .map_or(Vec::new(), |it| it.arguments),
            hiding: hiding.iter().flat_map(variables).collect(),
            evades_hiding: toolchain.evades_hiding.as_ref().map(ToString::to_string),
            needs_hidden: toolchain.needs_hidden.as_ref().map(ToString::to_string),
            whole_suite: worker.command_of(&toolchain.test_all)?.arguments,
            workspace_env: variables(&toolchain.workspace.env.eval(worker.scope())?).collect(),
            workspace_path: arguments(&toolchain.workspace.path, worker.scope())?,
            folder: any.folder,
            env: any.env,
        })
    }

    /// All that a worker has beside its tree, by path from the sandbox's root.
    pub fn surroundings(&self, worker: &Worker, withheld: &[String]) -> Result<Vec<Packed>> {
        let (tree, inside) = (worker.checkout.dir(), worker.tree_inside());
        let shared = self.machine.shared.iter().map(|it| (it.host.clone(), self.machine.sandbox.path_of(it)));
        let own = (tree.with_file_name(""), inside.trim_end_matches("/tree").to_owned());
        let mut files = vec![(worker.scratch_file_inside(".keep")[1..].to_owned(), Vec::new(), Mode::File)];
        for (host, inside) in shared.chain([own]) {
            for entry in ignore::WalkBuilder::new(&host).standard_filters(false).sort_by_file_name(Ord::cmp).build() {
                let entry = entry?;
                let name = entry.path().strip_prefix(&host)?.to_string_lossy().into_owned();
                if !entry.file_type().is_some_and(|it| it.is_dir())
                    && !entry.path().starts_with(tree)
                    && !withheld.contains(&name)
                {
                    let (bytes, mode) = snapshot::read(entry.path())?;
                    files.push((format!("{}/{name}", &inside[1..]), bytes, mode));
                }
            }
        }
        Ok(files)
    }
}
