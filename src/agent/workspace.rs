//! A room that only one attempt ever uses, with a repository of one commit.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use globset::GlobSet;

use super::Agent;
use super::image_room::ImageRoom;
use super::room::{Room, Site, read_only};
use crate::fault::unfit;
use crate::sandbox::Mount;
use crate::seal::Withheld;
use crate::store::patch::MAX_PATCH_BYTES;
use crate::store::scratch::Folder;
use crate::store::tree::{Change, Mode};
use crate::store::{Store, Tree, checkout};
use crate::toolchain::Toolchain;
use crate::workshop::worker::Workshop;

pub struct Workspace<'a> {
    pub(super) room: Room<'a>,
    /// Read-only inside, at `dirs.gateway`.
    pub(super) gateway: PathBuf,
    _mounted: Folder,
}

impl<'a> Workspace<'a> {
    /// `reference` is what turns the tree into the known answer.
    pub async fn open(
        workshop: &'a Workshop,
        agent: &Agent,
        site: Site<'_>,
        tree: &Tree,
        withheld: &Withheld,
        reference: &[Change],
    ) -> Result<Workspace<'a>> {
        let mounted = workshop.scratch.new_folder()?;
        let mut mounts = vec![read_only("gateway", mounted.path())?];
        let gateway = mounts[0].host.clone();
        if agent.file.sees_reference {
            mounts.push(show(reference, mounted.path(), &gateway)?);
        }
        let room = match site {
            Site::Toolchain(environment) => {
                let mut machine = environment.machine.without(&withheld.downloads, &mounted.path().join("deps"))?;
                machine = machine.for_agents(&environment.toolchain);
                machine.tools.masked = workshop.private_folders();
                machine.shared.extend(mounts);
                let mut worker = workshop.lease_new(agent.machine(machine, mounted.path()).await?).await?;
                worker.reset(tree, &GlobSet::empty())?;
                commit(worker.checkout.dir()).await?;
                // A login shell, in which some agents run their commands, starts with a PATH of its own.
                if let Some(line) = worker.path_setting()? {
                    std::fs::write(worker.scratch_file(".profile"), line + "\n")?;
                }
                Room::Worker(worker.into())
            }
            Site::Image(bench, image, programs) => {
                mounts.extend(agent.mount(mounted.path().join("agent"))?);
                let mut room = ImageRoom::open(workshop, (bench, image, programs), tree, mounts).await?;
                room.seal(&withheld.downloads).await?;
                Room::Image(room)
            }
        };
        Ok(Workspace { room, gateway, _mounted: mounted })
    }

    /// What is different now, apart from build output and what the agent or the tests leave lying about. None if
    /// it is too large for a patch.
    pub async fn edit(
        self,
        store: &Store,
        agent: &Agent,
        site: Site<'_>,
        tree: &Tree,
        withheld: &Withheld,
    ) -> Result<Option<Vec<Change>>> {
        let toolchain = match site {
            Site::Toolchain(environment) => Some(&*environment.toolchain),
            Site::Image(bench, ..) => bench.toolchain.as_deref(),
        };
        let outputs = toolchain.map(|toolchain| toolchain.output_folders(tree)).transpose()?.unwrap_or_default();
        let changes = match self.room {
            Room::Worker(mut worker) => {
                let fits = worker.checkout.changed_bytes(&outputs)? <= MAX_PATCH_BYTES;
                fits.then(|| worker.checkout.changes(&outputs)).transpose()?
            }
            Room::Image(room) => room.changes(store, tree, &outputs).await?,
        };
        let is_edit = |change: &Change| {
            let is_own_file = agent.leaves.is_match(&change.0) && tree.entry(&change.0).is_none();
            !is_own_file && !is_litter(change, toolchain, tree, withheld)
        };
        Ok(changes.map(|changes| changes.into_iter().filter(is_edit).collect()))
    }
}

/// Whether a change is one that building and testing make.
pub(super) fn is_litter(
    (path, content): &Change,
    toolchain: Option<&Toolchain>,
    tree: &Tree,
    withheld: &Withheld,
) -> bool {
    let is_program = content.as_ref().is_some_and(|(bytes, _)| bytes.starts_with(b"\x7fELF"));
    let is_made = is_program || toolchain.is_some_and(|toolchain| toolchain.generated.is_match(path));
    withheld.litter.contains(path) || (is_made && tree.entry(path).is_none())
}

/// Gives a folder with the files that the known answer writes. Those that it deletes are listed in the gateway's folder.
fn show(reference: &[Change], parent: &Path, gateway: &Path) -> Result<Mount> {
    let (mount, mut deleted) = (read_only("reference", parent)?, String::new());
    for (path, content) in reference {
        match content {
            Some((bytes, mode)) => checkout::write(&mount.host.join(path), bytes, *mode)?,
            None => deleted += &format!("{path}\0"),
        }
    }
    checkout::write(&gateway.join("deleted"), deleted.as_bytes(), Mode::File)?;
    Ok(mount)
}

/// Git never runs here again, since the agent may give it hooks.
pub(super) async fn commit(folder: &Path) -> Result<()> {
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
