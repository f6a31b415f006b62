//! From a spec's name to its checked plan, for `run`, `graph` and `check`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, note, say};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::plan::{Doubt, graph};
use crate::run::planning::{Planned, Planner};
use crate::spec::{Kind, Library};

#[derive(Args)]
pub struct Planning {
    /// A spec file, or the name of a shipped one
    pub spec: Option<String>,
    /// Set one of the spec's params, which --dry-run lists. Write a list as a,b
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<String>,
    #[command(flatten)]
    pub libraries: Libraries,
}

impl Planning {
    /// With `is_complete`, every param must have a value.
    pub fn plan(&self, jobs: usize, is_complete: bool) -> Result<Planned> {
        let given = self.spec.as_deref().unwrap_or_default();
        let library = Library::new(Some(Path::new(given)), &self.libraries.folders)?;
        let is_in_library = |path: &Path| self.libraries.folders.iter().any(|it| path.starts_with(it));
        for (path, kind) in library.misplaced().into_iter().filter(|(path, _)| is_in_library(path)) {
            note(&format!(
                "warning: {} looks like a {kind}, but is not used; move it into `{}/`",
                path.display(),
                kind.folder()
            ));
        }
        let unknown = || {
            let stem = Path::new(given).file_stem().unwrap_or_default().to_string_lossy();
            bad_input(format!("there is no spec `{given}`"), library.suggest(Kind::Specs, &stem))
        };
        let source = library.spec(given, None)?.ok_or_else(unknown)?;
        let planner = Planner { sets: &self.sets, jobs, is_complete, ..Planner::default() };
        let planned = planner.plan(source, Catalog::new(library))?;
        for (hidden, used) in BTreeSet::from_iter(&planned.plan.hidden) {
            note(&format!(
                "warning: {} is not used, since a spec's own folder has {}; for a shipped spec, give only its name",
                hidden.display(),
                used.display()
            ));
        }
        for (_, warning) in planned.plan.all_doubts().iter().filter(|(doubt, _)| *doubt != Doubt::Harmless) {
            note(&format!("warning: {warning}\n"));
        }
        Ok(planned)
    }
}

#[derive(Args)]
#[command(mut_arg("spec", |spec| spec.required(true)))]
pub struct Graph {
    #[command(flatten)]
    planning: Planning,
    #[arg(long, default_value = "mermaid")]
    format: graph::Notation,
}

impl Graph {
    pub fn run(self) -> Result<Exit> {
        let Planned { spec, plan, catalog, .. } = self.planning.plan(1, false)?;
        // The analyzers that the params name, or else all.
        let given = plan.params.iter().filter(|(name, _)| spec.params[*name].0.names == Some(Kind::Analyzers));
        let given = given.flat_map(|(_, it)| crate::source::items(it));
        let mut names: Vec<String> = given.map(crate::source::plain).filter(|it| !it.is_empty()).collect();
        if names.is_empty() {
            names = catalog.library.names(Kind::Analyzers);
        }
        let stages = |name: String| {
            let stages = catalog.analyzer(&name)?.file.stages.iter().map(|it| it.name.clone()).collect();
            Ok(graph::Inside { primitive: "scan", label: name, stages })
        };
        say(&graph::draw(&plan.main, self.format, &names.into_iter().map(stages).collect::<Result<Vec<_>>>()?));
        Ok(Exit::Done)
    }
}
