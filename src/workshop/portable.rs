//! An environment's commands and files in plain values, for an image in which `pipeline` itself does not run.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::environment::Environment;
use super::worker::Worker;
use crate::formats::tar::Packed;
use crate::store::snapshot;
use crate::store::tree::Mode;
use crate::toolchain::{arguments, variables};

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
