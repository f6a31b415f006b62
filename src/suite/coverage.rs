//! Runs tests under the toolchain's coverage tool.

use std::time::Duration;

use anyhow::{Context, Result};
use globset::GlobSet;

use crate::formats::coverage::{self, Coverage};
use crate::formats::xml;
use crate::store::{Tree, write_atomically};
use crate::template::{Expr, Value};
use crate::text::last_lines;
use crate::workshop::downloads::{COMPLETE, Download};
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::Workshop;

const NAME: &str = "coverage";

impl Environment {
    /// The inner error says why the project has no report.
    pub async fn coverage(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: Option<&[String]>,
        paths: &[String],
        time: Duration,
    ) -> Result<Result<Coverage, String>> {
        let Some((prepare, command)) = &self.toolchain.coverage else {
            return Ok(Err(format!("the toolchain {} has no coverage tool", self.toolchain.name)));
        };
        if let Some(prepare) = prepare {
            self.download_tool(workshop, prepare).await.map_err(|error| anyhow::anyhow!("{error:#}"))?;
        }
        let mut worker = workshop.lease_new((*self.machine).clone()).await?;
        worker.reset(tree, &GlobSet::empty())?;
        if let Some(build) = &self.toolchain.build {
            worker.run(&worker.command_of(build)?, self.machine.bounds(time)).await?;
        }
        let test = match tests {
            Some(tests) => self.test_command(tests, true)?,
            None => worker.command_of(&self.toolchain.test_all)?.arguments,
        };
        let scope = worker.scope().with("test", Value::from_iter(test)).with("paths", Value::from_iter(paths));
        let output = worker
            .run(&worker.command(crate::toolchain::arguments(command, &scope)?)?, self.machine.bounds(time))
            .await?;
        let report = crate::record::inside(&worker.scratch_file(""), NAME).and_then(|it| xml::read_report(&it));
        let said = || last_lines(&worker.with_relative_paths(&output.log()), 5);
        Ok(report
            .and_then(|it| coverage::read(&String::from_utf8_lossy(&it)))
            .map_err(|_| format!("the coverage tool wrote no report{}", said())))
    }

    async fn download_tool(&self, workshop: &Workshop, prepare: &Expr) -> Result<()> {
        let (deps, others): (Vec<_>, _) = self.machine.shared.iter().cloned().partition(|it| it.name == "deps");
        let deps = &deps.first().context("an environment has downloads")?.host;
        let done = deps.join(NAME).join(COMPLETE);
        let _turn = workshop.store.turn(&done.to_string_lossy()).await?;
        if !done.exists() {
            let machine = Machine { shared: others, ..(*self.machine).clone() };
            Download { deps, tree: &self.tree, command: prepare, scratch_file: None }
                .run(workshop, &self.toolchain, &machine, "cannot download the coverage tool")
                .await?;
            write_atomically(&done, b"")?;
        }
        Ok(())
    }
}
