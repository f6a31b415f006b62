use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::unfit;
use crate::sandbox::Ending;
use crate::source::{Json, Table, plain};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::{LogId, Tree, TreeId};
use crate::text::last_lines;
use crate::workshop::machine::Machine;

/// Runs any command in a tree, in the sandbox and without the network.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    /// The program and its arguments. No shell reads them.
    #[schemars(length(min = 1))]
    run: Vec<Json>,
    /// The result of `prepare`, for a project's tools and dependencies.
    environment: Option<EnvironmentHandle>,
    /// The working folder. By default the environment's clean tree, or else an empty one.
    tree: Option<TreeId>,
    #[serde(default)]
    env: Table,
    /// In seconds.
    #[serde(default = "ten_minutes")]
    timeout: u64,
    /// Makes any ending but exit code 0 an error.
    #[serde(default)]
    check: bool,
    /// Any value. A new one runs the same command again instead of recalling its result.
    #[serde(default, rename = "round")]
    _round: Json,
}

fn ten_minutes() -> u64 {
    600
}

#[derive(Serialize, JsonSchema)]
pub struct Ran {
    /// Whether it exited with 0.
    ok: bool,
    /// None if it was stopped at a limit.
    exit_code: Option<i32>,
    /// How it ended, in words.
    ending: String,
    stdout: String,
    stderr: String,
    /// The folder as it left it, without the toolchain's build output.
    tree: TreeId,
    /// The id of its output.
    log: LogId,
}

impl RunCommand {
    async fn machine(&self, run: &Run) -> Result<Arc<Machine>> {
        match &self.environment {
            Some(handle) => Ok(run.environment(handle)?.machine.clone()),
            None => run.plain_machine().await,
        }
    }
}

impl Step for RunCommand {
    const NAME: &str = "command";
    const VERSION: Option<u32> = Some(1);
    type Output = Ran;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(self.machine(run).await?.id.clone())
    }

    async fn run(self, run: Arc<Run>) -> Result<Ran> {
        let (machine, store) = (self.machine(&run).await?, run.store());
        let tree = match (&self.tree, &self.environment) {
            (Some(id), _) => run.tree(id)?,
            (None, Some(handle)) => run.environment(handle)?.tree.clone(),
            (None, None) => Tree::empty(store)?,
        };
        let mut worker = run.workshop().lease(&machine, &tree).await?;
        worker.reset(&tree, &machine.keep)?;
        let arguments = self.run.iter().flat_map(crate::source::items);
        let mut command = worker.command(arguments.map(plain).collect())?;
        command.env.extend(self.env.iter().map(|(name, value)| (name.clone(), plain(value))));
        let bounds = machine.bounds(Duration::from_secs(self.timeout));
        let mut output = worker.run(&command, bounds).await?;
        // A limit or a kill may have been the machine's doing, so it counts only if it comes again.
        if !matches!(output.ending, Ending::Exit(_)) || output.was_killed() {
            worker.reset(&tree, &globset::GlobSet::empty())?;
            output = worker.run(&command, bounds).await?;
        }
        let program = &command.arguments[0];
        if output.ending == Ending::Exit(127)
            && !program.contains('/')
            && output.log().contains(&format!(" {program}: not found"))
        {
            let remedy = "install it among the system's programs, or name an image that has it with --image";
            return Err(unfit(format!("`{program}` is not in the {} sandbox", machine.sandbox.kind()), remedy));
        }
        let changes = worker.checkout.changes(&machine.keep)?;
        worker.release();
        if self.check && !output.succeeded() {
            bail!("`{}` {}{}", command.arguments.join(" "), output.ending, last_lines(&output.log(), 10));
        }
        Ok(Ran {
            ok: output.succeeded(),
            exit_code: if let Ending::Exit(code) = output.ending { Some(code) } else { None },
            ending: output.ending.to_string(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            tree: tree.with(store, changes)?.id,
            log: store.put_log(output.log().as_bytes())?,
        })
    }
}
