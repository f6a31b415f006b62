//! Chooses the image that a project runs in, and builds it if no registry has it.

use std::path::Path;

use anyhow::{Context, Result};

use super::worker::Workshop;
use crate::fault::bad_input;
use crate::formats::compile_commands::normalized;
use crate::formats::tar;
use crate::hash;
use crate::sandbox::Kind;
use crate::store::Tree;
use crate::store::tree::Mode;
use crate::toolchain::Toolchain;

pub async fn choose(workshop: &Workshop, toolchain: &Toolchain, tree: &Tree) -> Result<String> {
    if let Some(image) = &workshop.image {
        return Ok(image.clone());
    }
    if let Some(path) = toolchain.file.container.as_ref().filter(|_| tree.entries().next().is_some()) {
        workshop.sandboxes.need_docker(&format!("{path} needs an image"), "").await?;
        return of_project(workshop, tree, path).await;
    }
    let image = &toolchain.file.image;
    let sandboxes = &workshop.sandboxes;
    let kind = sandboxes.wanted.or(sandboxes.inherited).unwrap_or(Kind::Docker);
    if !kind.has_images() || sandboxes.check(kind).await.is_err() {
        return Ok(image.clone());
    }
    if let Some(name) = toolchain.file.built_images.get(image)
        && !sandboxes.has_image(image).await
    {
        let recipe = toolchain.tool_files.get(name).with_context(|| format!("the toolchain has no file {name}"))?;
        let context = tar::pack([Ok(("Dockerfile".to_owned(), recipe.clone(), Mode::File))])?;
        // Choosing the sandbox then finds the image missing, and goes on as after a failed pull.
        if let Err(error) = sandboxes.build_image(image, context).await {
            tracing::warn!("{error:#}");
        }
    }
    Ok(of_wanted_version(workshop, toolchain, tree)?.unwrap_or(image.clone()))
}

fn of_wanted_version(workshop: &Workshop, toolchain: &Toolchain, tree: &Tree) -> Result<Option<String>> {
    let (Some(runtime), Some(reader)) = (&toolchain.file.runtime, &toolchain.versions) else { return Ok(None) };
    let Some(pattern) = &runtime.image else { return Ok(None) };
    let Some(usual) = runtime.usual.as_ref().and_then(|text| reader.first_in(text)) else {
        return Ok(runtime.version.as_ref().map(|version| pattern.replace("VERSION", version)));
    };
    // Any other image is the user's own choice.
    if usual.put_into(pattern) != toolchain.file.image {
        return Ok(None);
    }
    let wanted = reader.wishes(&workshop.store, tree)?.instead_of(&usual);
    let image = wanted.map(|(version, file)| (version.put_into(pattern), file));
    Ok(image.inspect(|(image, file)| tracing::info!("{file} asks for the version in {image}")).map(|it| it.0))
}

async fn of_project(workshop: &Workshop, tree: &Tree, path: &str) -> Result<String> {
    let read = |path: &str| {
        let missing = || bad_input(format!("the project has no {path}"), "correct the key `container`");
        tree.read_if_present(&workshop.store, path)?.ok_or_else(missing)
    };
    let (mut recipe, mut context) = (path.to_owned(), String::new());
    if path.ends_with(".json") {
        let text = String::from_utf8_lossy(&read(path)?).into_owned();
        let beside = |name: &str| normalized(&Path::new(path).with_file_name(name));
        if let Some(image) = setting(&text, "image") {
            return Ok(image.to_owned());
        }
        let neither = || bad_input(format!("{path} names no image and no Dockerfile"), "set `image` instead");
        recipe = beside(setting(&text, "dockerfile").ok_or_else(neither)?);
        context = beside(setting(&text, "context").unwrap_or("."));
    }
    let inside = tree.entries().filter_map(|(path, entry)| {
        let inner = Path::new(path).strip_prefix(&context).ok()?.to_str().filter(|inner| *inner != "Dockerfile")?;
        Some(read(path).map(|bytes| (inner.to_owned(), bytes, entry.mode)))
    });
    let archive = tar::pack(inside.chain([read(&recipe).map(|bytes| ("Dockerfile".to_owned(), bytes, Mode::File))]))?;
    let name = format!("pipeline-subject:{}", hash::of_bytes(&archive));
    if !workshop.sandboxes.has_image(&name).await {
        let remedy = "mend the Dockerfile, or build it yourself and pass --image";
        let built = workshop.sandboxes.build_image(&name, archive).await;
        built.map_err(|error| crate::fault::unfit(format!("{recipe}: {error:#}"), remedy))?;
    }
    Ok(name)
}

/// The file is JSON with comments, which start with a slash.
fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let pattern = crate::text::regex(&format!(r#"(?im)^(?:[^/"\n]|"[^"\n]*")*?"{key}"\s*:\s*"([^"]*)""#)).ok()?;
    Some(pattern.captures(text)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_dev_containers_comments_are_passed_over() {
        let text =
            "{\n // \"image\": \"old\",\n \"build\": { \"dockerFile\": \"../docker/Dev\", \"context\": \"..\" }\n}";
        let found = ["image", "dockerfile", "context"].map(|key| super::setting(text, key));
        assert_eq!(found, [None, Some("../docker/Dev"), Some("..")]);
    }
}
