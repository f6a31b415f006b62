//! A worker that only one attempt ever uses: a repository of one commit, with nothing built.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use globset::GlobSet;

use super::Agent;
use crate::fault::unfit;
use crate::sandbox::{Kind, Mount};
use crate::seal::Withheld;
use crate::store::patch::MAX_PATCH_BYTES;
use crate::store::scratch::Folder;
use crate::store::tree::Change;
use crate::store::{Tree, checkout};
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::{Lease, Workshop};

pub struct Workspace<'a> {
    pub(super) worker: Lease<'a>,
    /// Read-only inside, at `dirs.gateway`.
    pub(super) gateway: PathBuf,
    _mounted: Folder,
}

impl Agent {
    /// The machine with the agent's programs and files. `scratch` must outlast it.
    pub(super) async fn machine(&self, mut machine: Machine, scratch: &Path) -> Result<Machine> {
        machine.shared.extend(self.mount(scratch.join("agent"))?);
        let programs = [&self.file.command, &self.file.version].into_iter().flatten().filter_map(|it| it.first());
        for program in programs.filter(|_| machine.sandbox.kind() != Kind::Docker) {
            machine.tools.add_alone(program).await;
        }
        Ok(machine)
    }
}

impl<'a> Workspace<'a> {
    /// `reference` is what turns the tree into the known answer.
    pub async fn open(
        workshop: &'a Workshop,
        agent: &Agent,
        environment: &Environment,
        tree: &Tree,
        withheld: &Withheld,
        reference: &[Change],
    ) -> Result<Workspace<'a>> {
        let mounted = workshop.scratch.new_folder()?;
        let mut machine = environment.machine.without(&withheld.downloads, &mounted.path().join("deps"))?;
        machine = machine.for_agents(&environment.toolchain);
        machine.tools.masked = workshop.private_folders();
        let mut mount = |name: &'static str| {
            let host = mounted.path().join(name);
            machine.shared.push(Mount { name, host: host.clone(), writable: false });
            std::fs::create_dir(&host).map(|()| host)
        };
        let gateway = mount("gateway")?;
        if agent.file.sees_reference {
            let folder = mount("reference")?;
            for (path, (bytes, mode)) in reference.iter().filter_map(|(path, it)| Some((path, it.as_ref()?))) {
                checkout::write(&folder.join(path), bytes, *mode)?;
            }
        }
        let mut worker = workshop.lease_new(agent.machine(machine, mounted.path()).await?).await?;
        worker.reset(tree, &GlobSet::empty())?;
        commit(worker.checkout.dir()).await?;
        // A login shell, in which some agents run their commands, starts with a PATH of its own.
        if let Some(line) = worker.path_setting()? {
            std::fs::write(worker.scratch_file(".profile"), line + "\n")?;
        }
        Ok(Workspace { worker, gateway, _mounted: mounted })
    }

    /// What is different now, apart from build output and what the agent or the tests leave lying about. None if
    /// it is too large for a patch.
    pub fn edit(
        mut self,
        agent: &Agent,
        environment: &Environment,
        tree: &Tree,
        withheld: &Withheld,
    ) -> Result<Option<Vec<Change>>> {
        let toolchain = &environment.toolchain;
        let outputs = toolchain.output_folders(tree)?;
        if self.worker.checkout.changed_bytes(&outputs)? > MAX_PATCH_BYTES {
            return Ok(None);
        }
        let mut changes = self.worker.checkout.changes(&outputs)?;
        changes.retain(|(path, content)| {
            let is_program = content.as_ref().is_some_and(|(bytes, _)| bytes.starts_with(b"\x7fELF"));
            let is_litter = is_program || toolchain.generated.is_match(path) || agent.leaves.is_match(path);
            !(withheld.litter.contains(path) || (is_litter && tree.entry(path).is_none()))
        });
        Ok(Some(changes))
    }
}

/// Git never runs here again, since the agent may give it hooks.
async fn commit(folder: &Path) -> Result<()> {
    let commands: [&[&str]; 3] = [
        &["-c", "init.defaultBranch=main", "init", "--quiet", "--template="],
        &["-c", "core.looseCompression=1", "add", "--all", "--force"],
        &["-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message=Start"],
    ];
    for arguments in commands {
        let mut git = tokio::process::Command::new("git");
        git.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true).env_clear();
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            let facts = [("NAME", "pipeline"), ("EMAIL", "pipeline@invalid"), ("DATE", "2000-01-01T00:00:00Z")];
            git.envs(facts.map(|(name, value)| (format!("GIT_{role}_{name}"), value)));
        }
        let output = git.output().await.map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
        ensure!(output.status.success(), "making a repository: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
