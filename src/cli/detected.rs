//! `pipeline new subject`: what was detected of a project, as a file to edit.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::quoted;
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::record::way_from;
use crate::services::Services;
use crate::source::Json;
use crate::spec::{Kind, Library, library};
use crate::store::Store;
use crate::workshop::subject::FALLBACK;
use crate::workshop::worker::Workshop;

/// The file's name and its text.
pub async fn subject_file(folder: &Path, library: &Path) -> Result<(String, String)> {
    if !folder.is_dir() {
        return Err(bad_input(format!("{} is not a folder", folder.display()), "give the project's folder"));
    }
    let cache = tempfile::tempdir()?;
    let workshop = Workshop::new(Arc::new(Store::open(cache.path())?), None, None, 1)?;
    let subjects = library.join(Kind::Subjects.folder());
    std::fs::create_dir_all(&subjects)?;
    let services = Services::new(Catalog::new(Library::new(None, &[library.to_owned()])?), workshop);
    let (mut subject, source) = services.finder().find_whole(&folder.to_string_lossy()).await?;
    let is_detected = subject.toolchain.is_some();
    subject.toolchain.get_or_insert(FALLBACK.into());
    let toolchain = services.toolchain_of(&subject)?;

    let plain = crate::text::regex(r"[^\w.-]+|^[.-]+")?.replace_all(&subject.name, "_").into_owned();
    // A folder of the same name would be taken in its place.
    let is_taken = Path::new(&plain).is_dir() || library::built_in(Kind::Subjects, &plain).is_some();
    let name = if is_taken { format!("my-{plain}") } else { plain };
    let own_files = quoted(&library.to_string_lossy()).replace('\n', " ");
    let mut text = format!("#   pipeline run construct --library {own_files} --set subject={name} --set cases=5\n");
    writeln!(text, "description = {}", toml_of(format!("The project {}.", subject.name))?)?;
    writeln!(text, "folder = {}", toml_of(way_from(&subjects, Path::new(&source))?)?)?;
    writeln!(text, "toolchain = {}\n", toml_of(&toolchain.name)?)?;
    writeln!(text, "# `pipeline schema toolchain` describes every key that can go here.\n[overrides]")?;
    let mut setting = |key: &str, value: Json, is_set: bool| {
        anyhow::Ok(writeln!(text, "{}{key} = {}", if is_set { "" } else { "# " }, toml_of(value)?)?)
    };
    let file = &toolchain.file;
    setting("language", toolchain.language.name.clone().into(), false)?;
    setting("image", file.image.clone().into(), false)?;
    if let Some(runtime) = &file.runtime {
        setting("runtime.version", runtime.usual.clone().unwrap_or_default().into(), false)?;
    }
    setting("files.within", file.files.within.clone().into(), !file.files.within.is_empty())?;
    setting("files.production", file.files.production.clone().into(), false)?;
    setting("files.tests", file.files.tests.clone().into(), false)?;
    // The others hold the toolchain's own commands.
    let is_for_users = |value: &Json| value.is_boolean() || *value == "" || value.as_array().is_some_and(Vec::is_empty);
    for (key, value) in file.vars.iter().filter(|(_, value)| is_for_users(value)) {
        setting(&format!("vars.{key}"), value.clone(), !is_detected)?;
    }
    Ok((name, text))
}

fn toml_of(value: impl serde::Serialize) -> Result<String> {
    Ok(toml::Value::try_from(value)?.to_string())
}
