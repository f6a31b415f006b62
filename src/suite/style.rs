//! Runs a project's formatter and linter.

use anyhow::{Result, bail};

use crate::sandbox::{Bounds, Ending, Output};
use crate::store::Tree;
use crate::template::{Expr, Value};
use crate::text::{last_lines, without_colours};
use crate::toolchain::arguments;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// A shell's exit codes from this one on say that a program was not found, or was killed.
const CANNOT_START: i32 = 126;

impl Environment {
    /// The tree with its edited files formatted. A file that the project itself has not formatted is left as it is.
    pub async fn formatted(&self, workshop: &Workshop, tree: &Tree) -> Result<Tree> {
        let mut files = Vec::new();
        for path in tree.differences(&self.tree) {
            let is_edit = tree.entry(&path).is_some() && self.tree.entry(&path).is_some();
            if !is_edit {
                continue;
            }
            let Some(text) = self.formatted_file(workshop, tree, &path).await? else { continue };
            if text == tree.read(&workshop.store, &path)? {
                continue;
            }
            let clean = self.tree.read(&workshop.store, &path)?;
            if self.formatted_file(workshop, &self.tree, &path).await? == Some(clean) {
                files.push((path, text));
            }
        }
        tree.with_files(&workshop.store, files)
    }

    async fn formatted_file(&self, workshop: &Workshop, tree: &Tree, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(format) = &self.toolchain.style.format else { return Ok(None) };
        let output = self.run_style_tool(workshop, tree, format, ("path", path.into())).await?;
        Ok((output.succeeded() && !output.stdout.is_empty()).then_some(output.stdout))
    }

    pub async fn warnings(&self, workshop: &Workshop, tree: &Tree, paths: &[String]) -> Result<Vec<String>> {
        let style = &self.toolchain.style;
        let Some(lint) = &style.lint else { return Ok(Vec::new()) };
        let output = self.run_style_tool(workshop, tree, lint, ("paths", Value::from_iter(paths))).await?;
        Ok(style.warnings_in(&without_colours(&output.log())))
    }

    async fn run_style_tool(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        written: &Expr,
        (name, files): (&str, Value),
    ) -> Result<Output> {
        let mut worker = workshop.lease(&self.machine, tree).await?;
        worker.reset(tree, &self.toolchain.keep)?;
        let command = worker.command(arguments(written, &worker.scope().with(name, files))?)?;
        let output = worker.run(&command, Bounds::seconds(self.machine.limits.setup_seconds)).await?;
        worker.release();
        // Its silence would pass for a clean result.
        if !matches!(output.ending, Ending::Exit(0..CANNOT_START)) {
            bail!("`{}` {}{}", command.arguments.join(" "), output.ending, last_lines(&output.log(), 5));
        }
        Ok(output)
    }
}
