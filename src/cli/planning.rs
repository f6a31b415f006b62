//! From a spec's name to its checked plan, for `run`, `graph` and `check`.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, note, say};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::plan::{Plan, graph};
use crate::run::planning::compile;
use crate::spec::file::Spec;
use crate::spec::{Kind, Library};

#[derive(Args)]
pub struct Planning {
    /// A spec file, or the name of a shipped one
    pub spec: String,
    /// Give a param a value; a list is written a,b
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<String>,
    #[command(flatten)]
    pub libraries: Libraries,
}

impl Planning {
    /// With `complete`, every param must have a value.
    pub fn plan(&self, jobs: usize, complete: bool) -> Result<(Spec, Plan, Catalog)> {
        let catalog = Catalog::new(Library::new(Some(Path::new(&self.spec)), &self.libraries.folders)?);
        let library = &catalog.library;
        for (path, kind) in library
            .misplaced()
            .into_iter()
            .filter(|(path, _)| self.libraries.folders.iter().any(|it| path.starts_with(it)))
        {
            note(&format!(
                "warning: {} looks like a {kind}, but is not used; move it into `{}/`",
                path.display(),
                kind.folder()
            ));
        }
        let unknown = || {
            let stem = Path::new(&self.spec).file_stem().unwrap_or_default().to_string_lossy();
            bad_input(format!("there is no spec `{}`", self.spec), library.suggest(Kind::Specs, &stem))
        };
        let (spec, plan) =
            compile(&library.spec(&self.spec, None)?.ok_or_else(unknown)?, &self.sets, jobs, complete, &catalog)?;
        Ok((spec, plan, catalog))
    }
}

#[derive(Args)]
pub struct Graph {
    #[command(flatten)]
    planning: Planning,
    #[arg(long, default_value = "mermaid")]
    format: graph::Notation,
}

impl Graph {
    pub fn run(self) -> Result<Exit> {
        let (spec, plan, catalog) = self.planning.plan(1, false)?;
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
