//! Slurm's own commands. Jobs are found by name, so that no id can be lost with the process that submitted them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::fault::unfit;
use crate::spec::slurm::Slurm;

/// The command comes as arguments, which no shell reads.
pub const SCRIPT: &str = "#!/bin/sh\nexec \"$@\"\n";

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| unfit(format!("cannot run {program}: {error}"), "run this where Slurm takes jobs"))?;
    if !output.status.success() {
        let problem = format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        return Err(unfit(problem, "check the spec's `[slurm]`, and the cluster with `sinfo`"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub struct Job<'a> {
    pub name: &'a str,
    /// The tasks of an array.
    pub array: Option<&'a [usize]>,
    /// The start of the names of its `.out` and `.log` files. An array's task adds its number.
    pub logs: &'a Path,
    pub script: &'a Path,
    pub command: Vec<String>,
}

/// Such as `1-3,7`.
fn ranges(numbers: &[usize]) -> String {
    let range = |run: &[usize]| format!("{}-{}", run[0], run[run.len() - 1]);
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

/// Gives the job's id.
pub fn submit(job: Job, wishes: &Slurm) -> Result<String> {
    let logs = job.logs.to_string_lossy().replace('%', "%%") + job.array.map_or("", |_| "%a");
    let flags = [
        ("partition", wishes.partition.clone()),
        ("account", wishes.account.clone()),
        ("time", wishes.time.clone()),
        ("mem", wishes.memory.clone()),
        ("cpus-per-task", wishes.cpus.map(|it| it.to_string())),
        ("job-name", Some(job.name.to_owned())),
        ("array", job.array.map(ranges)),
        ("output", Some(format!("{logs}.out"))),
        ("error", Some(format!("{logs}.log"))),
    ];
    let mut sbatch = Command::new("sbatch");
    sbatch.args(wishes.options.iter().flatten()).args([
        "--parsable",
        "--no-requeue",
        "--nodes=1",
        "--open-mode=append",
    ]);
    sbatch.args(flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    Ok(output_of(sbatch.arg(job.script).args(job.command))?.trim().to_owned())
}

/// The state of each task in the queue, by its number in the array, or 0.
pub fn queue(names: &str) -> Result<BTreeMap<usize, String>> {
    let mut squeue = Command::new("squeue");
    // Its variables could hide jobs, which would then be submitted twice.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        squeue.env_remove(name);
    }
    let listed =
        output_of(squeue.args(["--me", "--all", "--noheader", "--array", "--format=%K %T %r", "--name", names]))?;
    let task = |line: &str| {
        let (index, rest) = line.trim().split_once(' ')?;
        let state = match rest.split_once(' ')? {
            ("PENDING", reason) if reason != "None" => format!("pending ({reason})"),
            (state, _) => state.to_lowercase(),
        };
        Some((index.parse().unwrap_or(0), state))
    };
    Ok(listed.lines().filter_map(task).collect())
}

pub fn cancel(name: &str) -> Result<()> {
    let user = rustix::process::getuid().as_raw();
    output_of(Command::new("scancel").args([format!("--user={user}"), format!("--name={name}")])).map(drop)
}
