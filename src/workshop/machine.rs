//! Everything that a command runs on: a sandbox, the folders it shares, its tools, its limits and its variables.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use globset::GlobSet;

use super::worker::{Worker, Workshop};
use super::{image, runtime};
use crate::sandbox::host_tools::HostTools;
use crate::sandbox::{Bounds, Mount, Sandbox};
use crate::spec::toolchain::{Limits, Tool};
use crate::store::tree::Mode;
use crate::store::{Tree, checkout};
use crate::template::{self, Expr, Scope, Value};
use crate::toolchain::{Toolchain, WorkspaceSettings};

/// For commands that belong to no project.
const PLAIN_IMAGE: &str = "debian:stable-slim";

#[derive(Clone)]
pub struct Machine {
    /// Workers with the same id are interchangeable.
    pub id: String,
    /// The machine that it is, apart from having workers of its own.
    pub variant_of: Option<String>,
    pub image: String,
    pub sandbox: Arc<dyn Sandbox>,
    pub shared: Vec<Mount>,
    pub tools: HostTools,
    pub limits: Limits,
    pub network: bool,
    pub env: Option<Expr>,
    pub vars: Value,
    pub keep: GlobSet,
    pub beside_tree: Vec<String>,
    /// Only on an agent's machine.
    pub workspace: Option<WorkspaceSettings>,
}

impl Machine {
    pub async fn plain(workshop: &Workshop) -> Result<Machine> {
        Machine::with_image(workshop, PLAIN_IMAGE).await
    }

    async fn with_image(workshop: &Workshop, default_image: &str) -> Result<Machine> {
        let image = workshop.image.as_deref().unwrap_or(default_image);
        let sandbox = workshop.sandboxes.for_image(image).await?;
        Ok(Machine {
            id: crate::hash::of(&(sandbox.kind(), sandbox.image_id())),
            variant_of: None,
            image: image.to_owned(),
            sandbox,
            shared: Vec::new(),
            tools: HostTools::default(),
            limits: Limits::default(),
            network: false,
            env: None,
            vars: template::table([]),
            keep: GlobSet::empty(),
            beside_tree: Vec::new(),
            workspace: None,
        })
    }

    /// A machine with the toolchain's programs and files.
    pub async fn for_toolchain(workshop: &Workshop, toolchain: &Toolchain, tree: &Tree) -> Result<Machine> {
        let mut machine = Machine::with_image(workshop, &image::choose(workshop, toolchain, tree).await?).await?;
        if !machine.sandbox.kind().has_images() {
            machine.tools = host_tools(toolchain, tree, None).await;
            if let Some(home) = runtime::other_home(workshop, toolchain, tree, &machine.tools).await? {
                machine.tools = host_tools(toolchain, tree, Some(&home)).await;
            }
        }
        let tools = workshop.scratch.new_folder()?.keep();
        for (path, bytes) in &toolchain.tool_files {
            checkout::write(&tools.join(path), bytes, Mode::Executable)?;
        }
        machine.shared.push(Mount { name: "tools", host: tools, writable: false });
        let (listed, tree, store) = (tree.clone(), tree.clone(), workshop.store.clone());
        let exists = Value::from_function(move |path: &str| listed.entry(path).is_some());
        let read = Value::from_function(move |path: &str| {
            let bytes = tree.read_if_present(&store, path).map_err(template::invalid)?;
            Ok::<_, minijinja::Error>(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        });
        let scope = Scope::default().with("exists", exists).with("read", read);
        let scope = scope.with("memory_mb", toolchain.file.limits.memory_mb);
        machine.vars = toolchain.vars.eval(&scope.with("within", toolchain.file.files.within.trim_end_matches('/')))?;
        machine.beside_tree.clone_from(&toolchain.file.prepare.beside_tree);
        machine.env = Some(toolchain.env.clone());
        (machine.limits, machine.keep) = (toolchain.file.limits, toolchain.keep.clone());
        Ok(machine)
    }

    /// The same machine, whose workers hold one tree and so never build another.
    pub fn only_for(&self, tree: &Tree) -> Machine {
        Machine { id: format!("{} {}", self.id, tree.id), variant_of: Some(self.id.clone()), ..self.clone() }
    }

    /// What a lock file pins of it.
    pub fn facts(&self) -> BTreeMap<String, String> {
        let image = self.sandbox.image_id().map(|id| ("image".to_owned(), id.to_owned()));
        [("sandbox".to_owned(), self.sandbox.kind().to_string())].into_iter().chain(image).collect()
    }

    /// Only a machine that is online may add to its downloads.
    pub(super) fn with_deps(&self, deps: &Path, online: bool) -> Result<Machine> {
        std::fs::create_dir_all(deps)?;
        let mut machine = Machine { network: online, ..self.clone() };
        machine.shared.push(Mount { name: "deps", host: deps.to_owned(), writable: online });
        Ok(machine)
    }

    /// The same without some of its downloads. The others are linked into `folder`.
    pub fn without(&self, downloads: &[String], folder: &Path) -> Result<Machine> {
        let mut machine = self.clone();
        for mount in machine.shared.iter_mut().filter(|it| it.name == "deps" && !downloads.is_empty()) {
            for entry in ignore::WalkBuilder::new(&mount.host).standard_filters(false).build() {
                let entry = entry?;
                let name = entry.path().strip_prefix(&mount.host)?;
                if entry.file_type().is_some_and(|it| it.is_dir()) {
                    std::fs::create_dir_all(folder.join(name))?;
                } else if !downloads.iter().any(|it| Path::new(it) == name) {
                    std::fs::hard_link(entry.path(), folder.join(name))?;
                }
            }
            mount.host = folder.to_owned();
        }
        Ok(machine)
    }

    /// The same, where plain commands run the project's own code and dependencies.
    pub fn for_agents(self, toolchain: &Toolchain) -> Machine {
        Machine { workspace: Some(toolchain.workspace.clone()), ..self }
    }

    /// The toolchain's variables may name folders that it lacks.
    pub fn without_variables(&self) -> Machine {
        Machine { env: None, ..self.clone() }
    }

    /// In words.
    pub fn place(&self) -> String {
        match self.sandbox.kind() {
            kind if kind.has_images() => format!("the image {}", self.image),
            kind => format!("the {kind} sandbox"),
        }
    }

    /// The version of each of the toolchain's programs. An image's are asked once, since it cannot change.
    pub async fn tool_versions(
        &self,
        workshop: &Workshop,
        toolchain: &Toolchain,
        tree: &Tree,
    ) -> Result<BTreeMap<String, String>> {
        let tools: Vec<&Tool> = needed_tools(toolchain, tree).collect();
        let key = crate::hash::of(&(
            "tools",
            self.sandbox.image_id(),
            tools.iter().map(|it| &it.version).collect::<Vec<_>>(),
        ));
        if let Some(versions) = workshop.store.recall(&key)?.filter(|_| self.sandbox.image_id().is_some()) {
            return Ok(versions);
        }
        let worker = Worker::open(workshop, Arc::new(self.without_variables())).await?;
        let mut versions = BTreeMap::new();
        for tool in tools {
            let program = tool.version.first().cloned().unwrap_or_default();
            let in_image = self.sandbox.kind().has_images();
            let remedy = if in_image { "name an image that has it with --image" } else { tool.remedy.as_str() };
            let version =
                worker.version(&worker.command(tool.version.clone())?, &format!("`{program}`"), remedy).await?;
            versions.insert(program, version);
        }
        workshop.store.remember(&key, &versions)?;
        Ok(versions)
    }

    /// For a command that may take `time`, and may print as much as the machine's limits allow.
    pub fn bounds(&self, time: Duration) -> Bounds {
        Bounds { time, output_bytes: self.limits.output_mb << 20 }
    }
}

/// Those that `home` has come from there.
async fn host_tools(toolchain: &Toolchain, tree: &Tree, home: Option<&Path>) -> HostTools {
    let mut tools = HostTools::default();
    for tool in needed_tools(toolchain, tree) {
        let (program, variable) = (tool.version.first().map_or("", String::as_str), tool.home_variable.as_deref());
        if !home.is_some_and(|home| tools.add_from(home, program, variable)) {
            tools.add(program, variable, tool.home_command.as_deref()).await;
        }
    }
    tools
}

fn needed_tools<'a>(toolchain: &'a Toolchain, tree: &'a Tree) -> impl Iterator<Item = &'a Tool> {
    toolchain.file.tools.iter().filter(|tool| tool.unless.as_ref().is_none_or(|path| tree.entry(path).is_none()))
}
