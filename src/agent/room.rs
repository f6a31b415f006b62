//! Where an agent's commands run: a worker of a toolchain, or a container of a task's own image.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Agent;
use super::image_room::ImageRoom;
use crate::sandbox::{self, Bounds, Command, Kind, MOUNT_ROOT, Mount, Output, Process};
use crate::spec::toolchain::Limits;
use crate::store::checkout;
use crate::store::tree::Mode;
use crate::task::bench::{Bench, OwnImage};
use crate::template::Scope;
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::Lease;

/// What an agent is to work in.
#[derive(Clone, Copy)]
pub enum Site<'a> {
    Toolchain(&'a Environment),
    /// With a folder of this machine that holds agents' programs.
    Image(&'a Bench, &'a OwnImage, Option<&'a Path>),
}

pub(super) enum Room<'a> {
    Worker(Box<Lease<'a>>),
    Image(ImageRoom<'a>),
}

impl Site<'_> {
    pub fn sandbox(&self) -> Kind {
        match self {
            Site::Toolchain(environment) => environment.machine.sandbox.kind(),
            Site::Image(_, image, _) => image.sandbox(),
        }
    }

    /// Sites with one id have the same programs.
    pub fn id(&self) -> String {
        match self {
            Site::Toolchain(environment) => environment.id.clone(),
            Site::Image(_, image, programs) => crate::hash::of(&(image.id(), programs)),
        }
    }

    /// What a lock pins its facts under.
    pub fn name_in_lock(&self) -> String {
        match self {
            Site::Toolchain(environment) => environment.tree.id.to_string(),
            Site::Image(bench, ..) => format!("task {}", bench.task.id),
        }
    }
}

impl Agent {
    /// The machine with the agent's programs and files. `scratch` must outlast it.
    pub(super) async fn machine(&self, mut machine: Machine, scratch: &Path) -> Result<Machine> {
        machine.shared.extend(self.mount(scratch.join("agent"))?);
        let programs = [&self.file.command, &self.file.version].into_iter().flatten().filter_map(|it| it.first());
        for program in programs.filter(|_| !machine.sandbox.kind().has_images()) {
            machine.tools.add_alone(program).await;
        }
        Ok(machine)
    }
}

impl Room<'_> {
    /// Has `dirs`.
    pub fn scope(&self) -> &Scope {
        match self {
            Room::Worker(worker) => worker.scope(),
            Room::Image(image) => &image.scope,
        }
    }

    pub fn is_the_host(&self) -> bool {
        matches!(self, Room::Worker(worker) if worker.machine.sandbox.kind() == Kind::Host)
    }

    /// In words.
    pub fn place(&self) -> String {
        match self {
            Room::Worker(worker) => worker.machine.place(),
            Room::Image(_) => "the task's own image".into(),
        }
    }

    /// How to get an agent's program there.
    pub fn remedy(&self) -> &'static str {
        match self {
            Room::Worker(_) => "put it into the image and name that with --image; docs/agents.md says how",
            Room::Image(_) => {
                "install it in a folder and name that with --set programs=FOLDER; docs/agents.md says how"
            }
        }
    }

    /// One of its mounts, as commands see it.
    pub fn shared_folder(&self, name: &str) -> String {
        match self {
            Room::Worker(worker) => worker.shared_folder(name),
            Room::Image(_) => format!("{MOUNT_ROOT}/{name}"),
        }
    }

    pub async fn write_in_home(&self, path: &str, bytes: &[u8]) -> Result<()> {
        match self {
            Room::Worker(worker) => checkout::write(&worker.scratch_file(path), bytes, Mode::File),
            Room::Image(image) => image.container.put(&image.home, [Ok((path.into(), bytes.into(), Mode::File))]).await,
        }
    }

    pub fn command(&self, arguments: Vec<String>) -> Result<Command> {
        match self {
            Room::Worker(worker) => worker.command(arguments),
            Room::Image(ImageRoom { container, .. }) => Ok(Command {
                arguments,
                env: container.env.clone(),
                folder: container.folder.clone(),
                interactive: false,
            }),
        }
    }

    pub async fn start(&self, command: &Command) -> Result<Box<dyn Process>> {
        match self {
            Room::Worker(worker) => worker.start(command).await,
            Room::Image(image) => image.container.room.start(command).await,
        }
    }

    pub async fn run(&self, command: &Command, time: Duration) -> Result<Output> {
        match self {
            Room::Worker(worker) => worker.run(command, worker.machine.bounds(time)).await,
            Room::Image(image) => {
                let bounds = Bounds { time, output_bytes: Limits::default().output_mb << 20 };
                sandbox::run(&*image.container.room, command, bounds).await
            }
        }
    }
}

pub(super) fn read_only(name: &'static str, parent: &Path) -> Result<Mount> {
    let host = parent.join(name);
    std::fs::create_dir(&host)?;
    Ok(Mount { name, host, writable: false })
}
