//! The toolchain of whatever a step gives as its project.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::steps::Run;
use crate::steps::handles::{BenchHandle, EnvironmentHandle, ProjectHandle};
use crate::toolchain::Toolchain;

pub fn toolchain(run: &Run, project: &ProjectHandle) -> Result<Arc<Toolchain>> {
    let toolchain = match run.bench(&BenchHandle { id: project.id.clone() }) {
        Ok(bench) => bench.toolchain.clone(),
        Err(_) => run.environment(&EnvironmentHandle { id: project.id.clone() }).ok().map(|it| it.toolchain.clone()),
    };
    let toolchain = anyhow::Context::context(
        toolchain,
        "`project` must be the result of `prepare`, or of `bench` for a known project",
    )?;
    ensure!(toolchain.language.has_outline(), "the language {} has no `outline`", toolchain.language.name);
    Ok(toolchain)
}
