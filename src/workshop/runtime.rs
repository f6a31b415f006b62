//! Finds the version of a compiler or interpreter that a project asks for: on this machine, or on conda-forge.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Result;
use tokio::process::Command;

use super::downloads::{COMPLETE, expand};
use super::worker::Workshop;
use crate::fault::unfit;
use crate::sandbox::host_tools::{HostTools, find_on_path};
use crate::spec::runtime::Runtime;
use crate::store::{Area, Tree, scratch, write_atomically};
use crate::text::last_lines;
use crate::toolchain::Toolchain;
use crate::toolchain::runtime::Version;

/// The installation to use in place of the one in `tools`. None if that one will do, or no other can be had.
pub async fn other_home(
    workshop: &Workshop,
    toolchain: &Toolchain,
    tree: &Tree,
    tools: &HostTools,
) -> Result<Option<PathBuf>> {
    let (Some(runtime), Some(reader)) = (&toolchain.file.runtime, &toolchain.versions) else { return Ok(None) };
    let Some((program, arguments)) = toolchain.file.tools.first().and_then(|it| it.version.split_first()) else {
        return Ok(None);
    };
    let wishes = reader.wishes(&workshop.store, tree)?;
    let Some(usual) = tools.locate(program).filter(|_| !wishes.is_empty()) else { return Ok(None) };
    let version_of = async |path: &Path| {
        let output = Command::new(path).args(arguments).current_dir("/").env_clear().output().await.ok()?;
        reader.first_in(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
    };
    let Some(at_hand) = version_of(&usual).await else { return Ok(None) };
    let Some((wanted, file)) = wishes.instead_of(&at_hand) else { return Ok(None) };
    let wish = format!("{file} asks for {program} {wanted}, and the usual one is {at_hand}");
    for home in installations(runtime) {
        if version_of(&home.join("bin").join(program)).await.as_ref() == Some(&wanted) {
            tracing::info!("{wish}; using {}", home.display());
            return Ok(Some(home));
        }
    }
    match from_conda(workshop, runtime, &wanted).await? {
        Ok(home) => {
            tracing::info!("{wish}; using conda-forge's");
            Ok(Some(home))
        }
        Err(why) if runtime.version.is_some() => {
            Err(unfit(format!("{wish}; {why}"), format!("install it in one of {}", runtime.installed_in.join(", "))))
        }
        Err(why) => {
            tracing::warn!("{wish}; going on with that, since {why}");
            Ok(None)
        }
    }
}

fn installations(runtime: &Runtime) -> Vec<PathBuf> {
    let folders = runtime.installed_in.iter().filter_map(|folder| expand(folder)?.read_dir().ok());
    let mut homes = Vec::from_iter(folders.flatten().flatten().map(|entry| entry.path()));
    homes.sort();
    homes
}

/// The inner error says why it cannot be had.
async fn from_conda(workshop: &Workshop, runtime: &Runtime, version: &Version) -> Result<Result<PathBuf, String>> {
    let packages = Vec::from_iter(runtime.conda.iter().map(|package| version.put_into(package)));
    let home = workshop.store.folder(Area::Runtimes, &packages);
    let _turn = workshop.store.turn(&home.to_string_lossy()).await?;
    if home.join(COMPLETE).exists() {
        return Ok(Ok(home));
    }
    let Some(micromamba) = find_on_path("micromamba").filter(|_| !packages.is_empty()) else {
        return Ok(Err("it is not installed, and there is no micromamba to get it from conda-forge".into()));
    };
    tracing::info!("getting {} from conda-forge", packages.join(" "));
    scratch::remove_all(&home)?;
    let mut command = Command::new(micromamba);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    let output = command.arg(&home).arg("--").args(&packages).stdin(Stdio::null()).kill_on_drop(true).output().await?;
    if !output.status.success() {
        return Ok(Err(format!("micromamba cannot get it{}", last_lines(&String::from_utf8_lossy(&output.stderr), 5))));
    }
    write_atomically(&home.join(COMPLETE), b"")?;
    Ok(Ok(home))
}
