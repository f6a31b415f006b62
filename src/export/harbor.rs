//! Harbor's task folders, with a separate verifier.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::package::{Goal, Package, file, write_all};
use crate::source::Json;
use crate::template::quoted;

const AGENT_SECONDS: f64 = 1800.0;
const PATCH: &str = "/logs/artifacts/model.patch";
const MANIFEST: &str = "task.toml";
const COMPOSE: &str = "services:\n  main:\n    network_mode: none\n";
pub const COMPOSE_FILE: &str = "docker-compose.yaml";
const MEMORY_MB: u64 = 8192;
/// The folder of a task that its image is built from.
pub const CONTEXT: &str = "environment";

/// What the containers of a task can reach.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Network {
    /// The agent reaches its model, and nothing else
    #[default]
    Model,
    /// The same, but all is open before and after the agent's turn, so that Harbor can install it
    Install,
    /// Nothing, by a Compose file, for a Docker engine where Harbor cannot filter
    Compose,
    /// Everything, for a back end that cannot restrict it, such as Singularity
    Public,
}

impl Network {
    /// Harbor's modes for the set-up, and for the agent and the verifier. To an agent's `no-network`, Harbor itself
    /// adds the host of the model.
    fn modes(self) -> [&'static str; 2] {
        match self {
            Network::Model => ["no-network", "no-network"],
            Network::Install => ["public", "no-network"],
            Network::Compose | Network::Public => ["public", "public"],
        }
    }
}

/// Gives the task's folder.
pub fn write(package: &Package, parent: &Path, network: Network) -> Result<PathBuf> {
    let (task, plan) = (&package.task, &package.plan);
    let (folder, code) = (parent.join(task.slug()), quoted(&plan.commands.folder));
    let goal = if package.goal == Goal::Fix { "fix" } else { "witness" };
    let mut metadata =
        json!({ "goal": goal, "repository_url": task.repository, "lineage": task.lineage, "language": task.language });
    let labels = task.extra.clone().into_iter().chain(task.split.clone().map(|it| ("split".into(), it.into())));
    metadata.as_object_mut().into_iter().for_each(|it| it.extend(labels.clone().map(conventional)));
    let collect =
        format!("cd {code} && mkdir -p /logs/artifacts && git add --all && git diff --cached --binary start > {PATCH}");
    let [at_set_up, at_work] = network.modes();
    let container = |mode: &str| json!({ "build_timeout_sec": 1800.0, "memory_mb": MEMORY_MB, "workdir": plan.commands.folder, "network_mode": mode });
    let manifest = json!({
        "schema_version": "1.4",
        "task": { "name": format!("pipeline/{}", task.slug()) },
        "metadata": metadata,
        "agent": { "timeout_sec": AGENT_SECONDS, "network_mode": at_work },
        "verifier": {
            "timeout_sec": (plan.seconds * 2 * plan.runs.max(1) + 300) as f64,
            "environment_mode": "separate",
            "collect": [{ "command": collect, "timeout_sec": 300.0 }],
            // With a table of its own, it gets none of the hosts that a job allows for installing agents. It names no
            // image, so it has the agent's, and gets `tests` only when it starts.
            "environment": container(at_work),
        },
        "environment": container(at_set_up),
    });
    // The tests ran as root, so any reward that is there already is theirs.
    let test = format!(
        "#!/bin/bash\nreward=$(perl /tests/verify.pl {goal} {PATCH})\nstatus=$?\nrm -rf /logs/verifier/reward.*\n\
         [ $status -gt 1 ] || [ -z \"$reward\" ] || echo \"{{\\\"reward\\\": $reward}}\" > /logs/verifier/reward.json\n"
    );
    let solve = format!("#!/bin/bash\ncd {code} && git apply --whitespace=nowarn /solution/solution.patch\n");
    let files = [
        file(MANIFEST, toml::to_string(&manifest)?),
        file("instruction.md", task.statement.clone()),
        file("solution/solution.patch", task.patch.clone()),
        file("solution/solve.sh", solve),
        file("tests/test.sh", test),
    ];
    write_all(&folder, files)?;
    write_all(&folder.join("tests"), package.verifier_files())?;
    if network == Network::Compose {
        write_all(&folder.join(CONTEXT), [file(COMPOSE_FILE, COMPOSE)])?;
    }
    package.write_image(&folder.join(CONTEXT))?;
    Ok(folder)
}

/// Makes a written task use an image that has been built, in place of its Dockerfile.
pub fn name_image(folder: &Path, image: &str) -> Result<()> {
    let mut manifest: toml::Table = std::fs::read_to_string(folder.join(MANIFEST))?.parse()?;
    let environment = manifest.get_mut("environment").and_then(toml::Value::as_table_mut);
    environment.context("it has no [environment]")?.insert("docker_image".into(), image.into());
    write_all(folder, [file(MANIFEST, toml::to_string(&manifest)?)])
}

/// Readers of Harbor's metadata, such as verifiers, refuse a task in which these keys have another type.
fn conventional((key, value): (String, Json)) -> (String, Json) {
    let fits = match key.as_str() {
        "difficulty" | "category" => value.is_string(),
        "tags" => value.as_array().is_some_and(|tags| tags.iter().all(Json::is_string)),
        _ => true,
    };
    (if fits { key } else { format!("{key}_details") }, value)
}
