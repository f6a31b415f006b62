//! Folders of downloads in the cache, and the commands with a network that fill them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobSet;
use serde::Serialize;

use super::machine::Machine;
use super::worker::{Lease, Workshop};
use crate::fault::unfit;
use crate::hash;
use crate::sandbox::{Bounds, Ending, Kind};
use crate::store::tree::Mode;
use crate::store::{Area, Tree, checkout, inventory, write_atomically};
use crate::template::Expr;
use crate::toolchain::Toolchain;
use crate::toolchain::diagnosis::Diagnosis;

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
const SETTINGS: &str = "`pipeline new subject DIR` writes a file for a project's settings";
/// Marks a folder that a `prepare` has finished with.
pub const COMPLETE: &str = ".complete";

/// On the host, any command can write to the downloads, so it has folders of its own, which are not checked.
fn is_guarded(machine: &Machine) -> bool {
    machine.sandbox.kind() != Kind::Host
}

pub fn folder(workshop: &Workshop, machine: &Machine, key: &impl Serialize) -> PathBuf {
    workshop.store.folder(Area::Downloads, &(key, is_guarded(machine)))
}

pub fn are_complete(folder: &Path) -> bool {
    folder.join(COMPLETE).exists() && inventory::is_good(folder)
}

/// A command with the network and the user's mirrors, proxies and certificates.
pub struct Download<'a> {
    pub deps: &'a Path,
    pub tree: &'a Tree,
    pub command: &'a Expr,
    /// The name and the text of a file for it to read.
    pub scratch_file: Option<(&'a str, String)>,
}

impl Download<'_> {
    /// Gives the command's worker, and the lock on `deps`.
    pub async fn run<'a>(
        self,
        workshop: &'a Workshop,
        toolchain: &Toolchain,
        machine: &Machine,
        problem: &str,
    ) -> Result<(Lease<'a>, std::fs::File)> {
        let Download { deps, tree, command, scratch_file } = self;
        let lock = workshop.store.turn(&deps.to_string_lossy()).await?;
        inventory::reopen(deps)?;
        let mut worker = workshop.lease_new(machine.with_deps(deps, true)?).await?;
        worker.reset(tree, &GlobSet::empty())?;
        for (name, paths) in &toolchain.file.prepare.host_files {
            crate::store::tree::check_path(name)?;
            if let Some(bytes) = paths.iter().find_map(|path| std::fs::read(expand(path)?).ok()) {
                checkout::write(&worker.scratch_file(name), &bytes, Mode::File)?;
            }
        }
        if let Some((name, text)) = scratch_file {
            checkout::write(&worker.scratch_file(name), text.as_bytes(), Mode::File)?;
        }
        let mut command = worker.command_of(command)?;
        let proxies = PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]);
        for name in proxies.chain(toolchain.file.prepare.host_env.iter().cloned()) {
            command.env.extend(std::env::var(&name).ok().map(|value| (name, value)));
        }
        let output = worker.run(&command, Bounds::seconds(worker.machine.limits.setup_seconds)).await?;
        workshop.store.space.check()?;
        // A command that was cut off may have left half a file.
        if matches!(output.ending, Ending::Exit(..128)) {
            let (deps, settle) =
                (deps.to_owned(), if is_guarded(machine) { inventory::take } else { inventory::waive });
            tokio::task::spawn_blocking(move || settle(&deps)).await??;
        }
        if !output.succeeded() {
            let problem = format!("{problem}: the {} toolchain's command {}", toolchain.name, output.ending);
            return Err(failed_setup(workshop, toolchain, &problem, &output.log()));
        }
        Ok((worker, lock))
    }
}

/// Shows the first error and its likely cause, and keeps all of the log.
pub fn failed_setup(workshop: &Workshop, toolchain: &Toolchain, problem: &str, log: &str) -> anyhow::Error {
    if let Err(full) = workshop.store.space.check() {
        return full;
    }
    let kept = kept_log(workshop, problem, log);
    let Diagnosis { quote, cause } = toolchain.diagnoser.diagnose(log);
    if let Some((cause, remedy)) = cause {
        return unfit(
            format!("{problem}{quote}\n  likely cause: {cause}"),
            format!("{remedy}{kept}\n  help: {SETTINGS}"),
        );
    }
    let advice = toolchain.file.advice.as_ref().map(|advice| format!("\n  help: {advice}")).unwrap_or_default();
    let remedy = format!("make the project build and pass its tests with its own build tool{kept}{advice}");
    unfit(format!("{problem}{quote}"), format!("{remedy}\n  help: {SETTINGS}"))
}

/// Saves the log of a problem, and gives a clause that says where.
pub fn kept_log(workshop: &Workshop, problem: &str, log: &str) -> String {
    let file = workshop.store.dir().join("logs").join(format!("{}.log", hash::of(problem)));
    let kept = write_atomically(&file, log.as_bytes()).map(|()| format!("; the whole log is in {}", file.display()));
    kept.unwrap_or_default()
}

/// A path that may start with `~` or with a variable.
pub(super) fn expand(path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first {
        "~" => std::env::home_dir()?,
        _ if first.starts_with('$') => std::env::var_os(&first[1..])?.into(),
        _ => return Some(path.into()),
    };
    Some(if rest.is_empty() { start } else { start.join(rest) })
}

/// By file name and content, since folders may be named after a mirror.
pub(super) fn digest(deps: &Path, wanted: &GlobSet) -> Result<String> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(deps).standard_filters(false).build() {
        let entry = entry?;
        if wanted.is_match(entry.path().strip_prefix(deps)?) && entry.path().is_file() {
            files.push((
                entry.file_name().to_string_lossy().into_owned(),
                hash::of_bytes(&std::fs::read(entry.path())?),
            ));
        }
    }
    files.sort();
    Ok(hash::of(&files))
}
