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
const OF_BUILDKIT: &str = r#"(?m)^\s*(?<feature>(?i:RUN|COPY|ADD)\s+(--\S+\s+)*--(mount|network|security|link|chmod|parents|exclude|checksum)\b|(?i:RUN|COPY)\b[^\n<]*\s<<-?["']?(?<end>[A-Za-z_]+))"#;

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

/// The first feature of BuildKit that a Dockerfile uses.
fn feature_of_buildkit(recipe: &str) -> Result<Option<String>> {
    let recipe = recipe.replace("\r\n", "\n").replace("\\\n", " ");
    // A shift in a shell's arithmetic looks like the start of a here-document, but has no line that ends it.
    let is_real = |found: &regex::Captures| {
        found.name("end").is_none_or(|end| recipe.lines().any(|it| it.trim() == end.as_str()))
    };
    Ok(crate::text::regex(OF_BUILDKIT)?.captures_iter(&recipe).find(is_real).map(|found| found["feature"].to_owned()))
}

/// Why an image of the task cannot be built, or none. `has_image` says that the user has named the agent's image.
pub fn need_of_buildkit(folder: &Path, has_image: bool) -> Result<Option<String>> {
    let manifest = manifest(&text_in(folder, &[MANIFEST])?.unwrap_or_default())?;
    let built = [
        ("environment", !has_image && manifest["environment"]["docker_image"].is_null()),
        ("tests", is_separate(&manifest) && manifest["verifier"]["environment"]["docker_image"].is_null()),
    ];
    for (name, _) in built.iter().filter(|(_, is_built)| *is_built) {
        if let Some(feature) =
            feature_of_buildkit(&text_in(folder, &[&format!("{name}/Dockerfile")])?.unwrap_or_default())?
        {
            return Ok(Some(format!(
                "{name}/Dockerfile needs BuildKit for `{feature}`; build it, and name it in `docker_image`"
            )));
        }
    }
    Ok(None)
}

/// Whether the verifier has a container of its own.
pub fn is_separate(manifest: &Json) -> bool {
    let verifier = &manifest["verifier"];
    verifier["environment_mode"].as_str().map_or(!verifier["environment"].is_null(), |it| it == "separate")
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
    Ok(reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dockerfile_for_buildkit_is_named_only_if_it_would_be_built() {
        let need = |path: &str, recipe: &str, manifest: &str, has_image: bool| {
            let folder = tempfile::tempdir().unwrap();
            for (path, text) in [(path, recipe), (MANIFEST, manifest)] {
                crate::store::write_atomically(&folder.path().join(path), text.as_bytes()).unwrap();
            }
            need_of_buildkit(folder.path(), has_image).unwrap().unwrap_or_default()
        };
        let of_agent = |recipe: &str| need("environment/Dockerfile", recipe, "", false);
        let cached = "FROM a\r\nRUN \\\r\n --mount=type=cache,target=/x make\r\n";
        assert!(of_agent(cached).contains("--mount`"));
        assert!(of_agent("FROM a\nCOPY --from=b --chmod=755 c d").contains("--chmod`"));
        assert!(of_agent("FROM a\nRUN cat <<'EOF' >x\ny\nEOF").contains("<<'EOF`"));
        assert_eq!(of_agent("FROM a\nRUN make --link && read a <<<b\nRUN echo $((1 <<N))\nCOPY --chown=a b c"), "");
        assert_eq!(need("environment/Dockerfile", cached, "environment.docker_image = 'a'", false), "");
        assert_eq!(need("environment/Dockerfile", cached, "", true), "");
        assert_eq!(need("tests/Dockerfile", cached, "", false), "");
        assert!(need("tests/Dockerfile", cached, "verifier.environment_mode = 'separate'", true).starts_with("tests/"));
    }
}
