//! Harbor's task folders, with a separate verifier and no network.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::package::{Goal, Package, file, write_all};
use crate::template::quoted;

const AGENT_SECONDS: f64 = 1800.0;
const PATCH: &str = "/logs/artifacts/model.patch";
const COMPOSE: &str = "services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n";

pub fn write(package: &Package, parent: &Path) -> Result<()> {
    let (task, plan) = (&package.task, &package.plan);
    let (folder, code) = (parent.join(task.slug()), quoted(&plan.commands.folder));
    let goal = if package.goal == Goal::Fix { "fix" } else { "witness" };
    let mut metadata =
        json!({ "goal": goal, "repository_url": task.repository, "lineage": task.lineage, "language": task.language });
    let labels = task.extra.clone().into_iter().chain(task.split.clone().map(|it| ("split".into(), it.into())));
    metadata.as_object_mut().into_iter().for_each(|it| it.extend(labels.clone()));
    let collect =
        format!("cd {code} && mkdir -p /logs/artifacts && git add --all && git diff --cached --binary start > {PATCH}");
    let manifest = json!({
        "schema_version": "1.4",
        "task": { "name": format!("pipeline/{}", task.slug()) },
        "metadata": metadata,
        "agent": { "timeout_sec": AGENT_SECONDS },
        "verifier": {
            "timeout_sec": (plan.seconds * 2 * plan.runs.max(1) + 300) as f64,
            "environment_mode": "separate",
            "collect": [{ "command": collect, "timeout_sec": 300.0 }],
        },
        "environment": { "build_timeout_sec": 1800.0, "memory_mb": 8192, "workdir": plan.commands.folder },
    });
    // The tests ran as root, so any reward that is there already is theirs.
    let test = format!(
        "#!/bin/bash\nperl /tests/verify.pl {goal} {PATCH}\nstatus=$?\nrm -rf /logs/verifier/reward.*\n\
         [ $status -gt 1 ] || echo \"{{\\\"reward\\\": $((1 - status))}}\" > /logs/verifier/reward.json\n"
    );
    let solve = format!("#!/bin/bash\ncd {code} && git apply --whitespace=nowarn /solution/solution.patch\n");
    let files = [
        file("task.toml", toml::to_string(&manifest)?),
        file("instruction.md", task.statement.clone()),
        file("environment/docker-compose.yaml", COMPOSE),
        file("solution/solution.patch", task.patch.clone()),
        file("solution/solve.sh", solve),
        file("tests/test.sh", test),
    ];
    write_all(&folder, files)?;
    write_all(&folder.join("tests"), package.verifier_files())?;
    package.write_image(&folder.join("environment"))
}
