//! Builds the images of exported tasks, and names each after what it is made of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::harbor;
use crate::formats::tar;
use crate::sandbox::Sandboxes;
use crate::store::{snapshot, write_atomically};

const REPOSITORY: &str = "pipeline-task";
/// A line has an image and its folder, as `docker build --tag` takes them.
const LIST: &str = "images.txt";

/// Which Harbor tasks get a built image. Harbor builds the others itself, and some other tools refuse them.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Build {
    /// Those whose base image Docker has already
    #[default]
    Local,
    /// All, pulling their base images; the export fails if one cannot be built
    All,
    None,
}

pub struct Builder<'a> {
    pub sandboxes: &'a Sandboxes,
    pub registry: Option<&'a str>,
}

/// Checks what an image's name is to start with.
pub fn prefix(given: &str) -> Result<String, String> {
    let part = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*";
    let pattern = crate::text::regex(&format!(r"\A{part}(:[0-9]+)?(/{part})*\z")).map_err(|error| error.to_string())?;
    let prefix = given.trim_end_matches('/');
    if !pattern.is_match(prefix) {
        return Err("give HOST[:PORT][/PATH] in lower case, with no scheme and no tag".into());
    }
    Ok(prefix.to_owned())
}

/// The image that one of our Dockerfiles starts from.
fn base_of(folder: &Path) -> Result<String> {
    let dockerfile = std::fs::read_to_string(folder.join("Dockerfile"))?;
    let base = dockerfile.lines().next().and_then(|line| line.strip_prefix("FROM "));
    Ok(base.context("its Dockerfile names no image")?.to_owned())
}

impl Builder<'_> {
    /// Gives the name of the image of a folder. One that is there already is not built again.
    pub async fn build(&self, folder: &Path) -> Result<String> {
        let mut names: Vec<_> = folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<_>>()?;
        names.retain(|name| name != harbor::COMPOSE_FILE);
        names.sort();
        let context = tar::pack(names.iter().map(|name| {
            snapshot::read(&folder.join(name)).map(|(bytes, mode)| (name.to_string_lossy().into_owned(), bytes, mode))
        }))?;
        // The base's tag may have moved since an earlier export.
        let base = self.sandboxes.with_image(&base_of(folder)?).await?;
        let tag = crate::hash::of(&(base.image_id(), crate::hash::of_bytes(&context)));
        let registry = self.registry.map(|prefix| format!("{prefix}/")).unwrap_or_default();
        let image = format!("{registry}{REPOSITORY}:{tag}");
        if !self.sandboxes.has_image(&image).await {
            self.sandboxes.build_image(&image, context).await?;
        }
        Ok(image)
    }

    /// Gives the Harbor tasks of an export their images, and lists those. Gives the warnings.
    /// They are built one at a time, so that each finds the layer of downloads that an earlier one made.
    pub async fn give_images(&self, export: &Path, tasks: &[PathBuf], which: Build) -> Result<Vec<String>> {
        if which == Build::None || tasks.is_empty() {
            return Ok(Vec::new());
        }
        let engine = self.sandboxes.need_docker("--build all makes images", ", or leave out --build").await;
        let has_engine = if which == Build::All { engine.map(|()| true)? } else { engine.is_ok() };
        let (mut list, mut warnings, mut without_base) = (String::new(), Vec::new(), 0);
        for task in tasks {
            let name = task.file_name().unwrap_or_default().to_string_lossy();
            let context = task.join(harbor::CONTEXT);
            if which == Build::Local && !(has_engine && self.sandboxes.has_image(&base_of(&context)?).await) {
                without_base += 1;
                continue;
            }
            match self.build(&context).await {
                Ok(image) => {
                    harbor::name_image(task, &image)?;
                    list += &format!("{image} {name}/{}\n", harbor::CONTEXT);
                }
                Err(error) if which == Build::All => return Err(error.context(format!("building the image of {name}"))),
                Err(error) => warnings.push(format!("{name} names no built image: {error:#}")),
            }
        }
        if without_base > 0 {
            let cause = if has_engine { "Docker does not have their base images" } else { "Docker is not in use" };
            warnings.push(format!(
                "{without_base} of the tasks name no built image, since {cause}. Harbor builds them itself; \
                 for a tool that does not, export them with --build all"
            ));
        }
        if !list.is_empty() {
            write_atomically(&export.join(LIST), list.as_bytes())?;
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::prefix;

    #[test]
    fn a_registry_is_the_start_of_an_images_name() {
        assert_eq!(prefix("registry.example.org:5000/our_team/").unwrap(), "registry.example.org:5000/our_team");
        for wrong in ["", "https://example.org", "example.org/Team", "example.org/team:1", "a b", "a\nb"] {
            assert!(prefix(wrong).is_err(), "{wrong}");
        }
    }
}
