//! Harbor's task folders.

use std::path::Path;

use anyhow::{Context, Result};

use super::import::{task_in, text_in};
use super::{Format, Task};
use crate::formats::lists;
use crate::sandbox::StartUp;
use crate::source::{Json, plain};

pub const MANIFEST: &str = "task.toml";
/// What only BuildKit can build. Engines give programs other than `docker` their older builder.
const OF_BUILDKIT: &str = r#"(?mi)^\s*(?<feature>(RUN|COPY|ADD)\s+(--\S+\s+)*--(mount|network|security|link|chmod|parents|exclude|checksum)|(RUN|COPY)\b[^\n<]*<<-?["']?[A-Z_]+)\b"#;

pub fn manifest(text: &str) -> Result<Json> {
    let table: toml::Table = text.trim_start_matches('\u{feff}').parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(0, |it| text.as_bytes()[..it.start].iter().filter(|it| **it == b'\n').count());
        anyhow::anyhow!("{MANIFEST}:{}: {}", line + 1, error.message())
    })?;
    Ok(serde_json::to_value(table)?)
}

pub fn task(folder: &Path) -> Result<Task> {
    let manifest = manifest(&text_in(folder, &[MANIFEST])?.unwrap_or_default())?;
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    let grading = text_in(folder, &["tests/config.json"])?.and_then(|it| serde_json::from_str::<Json>(&it).ok());
    let (grading, metadata) = (grading.unwrap_or_default(), &manifest["metadata"]);
    let unsupported = unsupported(folder, &manifest)?;
    let statement = text_in(folder, &["instruction.md"])?.or(unsupported.as_ref().map(|_| String::new()));
    let mut task = Task {
        statement: statement.context("it has no instruction.md")?,
        repository: text(&metadata["repository_url"]),
        base: text(&metadata["base_commit_hash"]),
        language: text(&metadata["language"]),
        lineage: text(&metadata["lineage"]),
        patch: text_in(folder, &["solution/solution.patch"]).unwrap_or_default().unwrap_or_default(),
        test_patch: text_in(folder, &["tests/test.patch"]).unwrap_or_default().unwrap_or_default(),
        fail_to_pass: lists::read(&grading["f2p_node_ids"]).unwrap_or_default(),
        pass_to_pass: lists::read(&grading["p2p_node_ids"]).unwrap_or_default(),
        extra: metadata.as_object().cloned().into_iter().flatten().collect(),
        ..task_in(folder, Format::Harbor)?
    };
    let (setting, environment) = (&mut task.environment, &manifest["environment"]);
    (setting.image, setting.workdir) = (text(&environment["docker_image"]), text(&environment["workdir"]));
    (setting.script_adds_tests, setting.unsupported) = (true, unsupported);
    Ok(task)
}

/// Who runs the scripts of a `role`, which is `agent` or `verifier`. Empty for root.
pub fn user(manifest: &Json, role: &str, image: &StartUp) -> String {
    let user = Some(&manifest[role]["user"]).filter(|it| !it.is_null()).map_or(image.user.clone(), plain);
    if ["root", "0"].contains(&user.split(':').next().unwrap_or_default()) { String::new() } else { user }
}

/// The first feature of BuildKit in a Dockerfile that would have to be built.
fn need_of_buildkit(folder: &Path, manifest: &Json) -> Result<Option<String>> {
    let images = [("environment", &manifest["environment"]), ("tests", &manifest["verifier"]["environment"])];
    for (name, _) in images.iter().filter(|(_, settings)| settings["docker_image"].is_null()) {
        let recipe = text_in(folder, &[&format!("{name}/Dockerfile")])?.unwrap_or_default();
        if let Some(found) = crate::text::regex(OF_BUILDKIT)?.captures(&recipe.replace("\\\n", " ")) {
            let feature = &found["feature"];
            return Ok(Some(format!(
                "{name}/Dockerfile needs BuildKit for `{feature}`; build it, and name it in `docker_image`"
            )));
        }
    }
    Ok(None)
}

fn unsupported(folder: &Path, manifest: &Json) -> Result<Option<String>> {
    let environment = &manifest["environment"];
    let compose = text_in(folder, &["environment/docker-compose.yaml"])?.unwrap_or_default();
    let services = compose.lines().skip_while(|it| !it.starts_with("services:")).skip(1);
    let mut services = services.filter(|it| !it.trim().is_empty() && !it.trim().starts_with('#')).peekable();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let outer = services.peek().map_or(0, |it| indent(it));
    let services = services.take_while(|it| indent(it) > 0).filter(|it| indent(it) == outer).count();
    let reasons = [
        (manifest["steps"].as_array().is_some_and(|it| !it.is_empty()), "it has several steps"),
        (services > 1, "it needs several containers"),
        (environment["gpus"].as_u64().is_some_and(|it| it > 0), "it needs a GPU"),
        (environment["os"].as_str().is_some_and(|it| it != "linux"), "it is not for Linux"),
        (!folder.join("tests/test.sh").is_file(), "it has no tests/test.sh"),
        (!folder.join("solution/solve.sh").is_file(), "it has no solution/solve.sh"),
        (environment["docker_image"].is_null() && !folder.join("environment/Dockerfile").is_file(), "it has no image"),
    ];
    let reason = reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason.to_owned());
    Ok(reason.or(need_of_buildkit(folder, manifest)?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dockerfile_for_buildkit_is_named_unless_its_image_is_published() {
        let need = |recipe: &str, manifest: Json| {
            let folder = tempfile::tempdir().unwrap();
            crate::store::write_atomically(&folder.path().join("environment/Dockerfile"), recipe.as_bytes()).unwrap();
            need_of_buildkit(folder.path(), &manifest).unwrap().unwrap_or_default()
        };
        let cached = "FROM a\r\nRUN --mount=type=cache,target=/x make\r\n";
        assert!(need(cached, json!({})).contains("needs BuildKit for `RUN --mount`"));
        assert!(need("FROM a\nCOPY --from=b --chmod=755 c d", json!({})).contains("--chmod`"));
        assert!(need("FROM a\nRUN cat <<'EOF' >x\ny\nEOF", json!({})).contains("<<'EOF`"));
        assert_eq!(need("FROM a\nRUN make --link && read a <<<b && echo $((1<<2))\nCOPY --chown=a b c", json!({})), "");
        assert_eq!(need(cached, json!({ "environment": { "docker_image": "a" } })), "");
    }
}
