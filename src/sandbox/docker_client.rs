//! What the `docker` command would know: where the engine is, and the user's logins.

use std::path::{Path, PathBuf};

use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::Value;

/// The key under which `docker login` keeps the default registry.
const DEFAULT_REGISTRY: &str = "https://index.docker.io/v1/";

/// The addresses to try, in order. One that the user has chosen has no others beside it.
pub fn addresses() -> Vec<String> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let settings = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    if let Some(chosen) = variable("DOCKER_HOST").or_else(|| of_context(&settings?, variable("DOCKER_CONTEXT"))) {
        return vec![chosen];
    }
    let own = variable("XDG_RUNTIME_DIR").map(|it| [format!("{it}/docker.sock"), format!("{it}/podman/podman.sock")]);
    let others =
        own.into_iter().flatten().chain(["/run/podman/podman.sock".into()]).filter(|it| Path::new(it).exists());
    std::iter::once("/var/run/docker.sock".into()).chain(others).map(|path| format!("unix://{path}")).collect()
}

fn of_context(settings: &Path, named: Option<String>) -> Option<String> {
    let json = |path: PathBuf| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok();
    let name = named.or_else(|| Some(json(settings.join("config.json"))?["currentContext"].as_str()?.into()))?;
    let folders = settings.join("contexts/meta").read_dir().ok()?.flatten();
    let context = folders.filter_map(|folder| json(folder.path().join("meta.json"))).find(|it| it["Name"] == name)?;
    Some(context["Endpoints"]["docker"]["Host"].as_str()?.to_owned())
}

fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    first.filter(|it| (it.contains(['.', ':']) || *it == "localhost") && *it != "docker.io").unwrap_or(DEFAULT_REGISTRY)
}

/// A credential helper is a program, so this may block.
pub fn login_for(image: &str) -> Option<DockerCredentials> {
    let registry = registry_of(image);
    let of_podman = |error| docker_credential::get_podman_credential(registry).or(Err(error));
    let login = DockerCredentials { serveraddress: Some(registry.into()), ..DockerCredentials::default() };
    match docker_credential::get_credential(registry).or_else(of_podman) {
        Ok(DockerCredential::IdentityToken(token)) => Some(DockerCredentials { identitytoken: Some(token), ..login }),
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            Some(DockerCredentials { username: Some(name), password: Some(password), ..login })
        }
        // A helper also fails when it has no login for a registry, and what it prints may be secret.
        Err(CredentialRetrievalError::HelperFailure { .. }) => None,
        Err(error) => {
            tracing::debug!("no login for {registry}: {error}");
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_is_the_current_one_unless_another_is_named() {
        let settings = tempfile::tempdir().unwrap();
        let write =
            |path: &str, text: String| crate::store::write_atomically(&settings.path().join(path), text.as_bytes());
        write("config.json", r#"{"currentContext": "rootless"}"#.into()).unwrap();
        for name in ["rootless", "other"] {
            let text = format!(r#"{{"Name": "{name}", "Endpoints": {{"docker": {{"Host": "unix:///{name}"}}}}}}"#);
            write(&format!("contexts/meta/{}/meta.json", name.len()), text).unwrap();
        }
        let found =
            [None, Some("other"), Some("default")].map(|name| of_context(settings.path(), name.map(Into::into)));
        assert_eq!(found, [Some("unix:///rootless".into()), Some("unix:///other".into()), None]);
    }

    #[test]
    fn an_images_registry_is_its_first_part_if_that_is_a_host() {
        let found =
            ["node:22", "team/app:1", "docker.io/team/app", "localhost/app", "127.0.0.1:5000/app"].map(registry_of);
        assert_eq!(found, [DEFAULT_REGISTRY, DEFAULT_REGISTRY, DEFAULT_REGISTRY, "localhost", "127.0.0.1:5000"]);
    }
}
