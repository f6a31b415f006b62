//! Tries each project in a folder as a new user would, and says whether it gives five verified cases:
//! `cargo bench --bench survey -- FOLDER [flags of both pipeline run and pipeline verify]`.
//! It prints a table with tabs, and keeps each project's output beside its run folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const CASES: usize = 5;
const MOST_SECONDS: u64 = 600;
/// That of the program `timeout`.
const TIMED_OUT: i32 = 124;

/// The error is the cause, in the words of `pipeline`.
fn run(arguments: &[String], log: &Path) -> Result<String, String> {
    let file = File::create(log).expect("a log");
    let mut command = Command::new("timeout");
    command.args(["--signal=INT", &MOST_SECONDS.to_string(), env!("CARGO_BIN_EXE_pipeline")]).args(arguments);
    let status = command.stdout(file.try_clone().expect("a log")).stderr(file).status().expect("the program starts");
    let said = String::from_utf8_lossy(&std::fs::read(log).expect("a log")).into_owned();
    let after = |start: &str| said.lines().find_map(|line| line.trim_start().strip_prefix(start));
    match status.code() {
        Some(0) => Ok(said),
        Some(TIMED_OUT) => Err(format!("over {MOST_SECONDS} s")),
        _ => {
            let cause = ["likely cause: ", "error: ", "candidates: "].into_iter().find_map(after);
            Err(cause.or(said.lines().last()).unwrap_or_default().into())
        }
    }
}

/// Says whether it had a fast runner.
fn try_project(project: &Path, out: &Path, flags: &[String]) -> Result<bool, String> {
    let (subject, folder) = (format!("subject={}", project.display()), out.to_string_lossy());
    let with_flags = |words: &[&str]| Vec::from_iter(words.iter().map(|it| it.to_string()).chain(flags.to_vec()));
    let log = |name: &str| PathBuf::from(format!("{folder}.{name}.log"));
    let construct = ["run", "construct", "--set", &subject, "--set", &format!("cases={CASES}"), "--out", &folder];
    let said = run(&with_flags(&construct), &log("construct"))?;
    run(&with_flags(&["verify", &folder]), &log("verify"))?;
    Ok(said.contains("has a resident runner"))
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let folder = PathBuf::from(arguments.next().expect("a folder of projects"));
    let (flags, runs) = (Vec::from_iter(arguments), Path::new(env!("CARGO_TARGET_TMPDIR")).join("survey"));
    std::fs::create_dir_all(&runs).expect("a folder for the runs");
    let entries = folder.read_dir().expect("a folder of projects").flatten();
    let mut projects = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
    projects.sort();
    println!("project\tseconds\tverified\trunner or cause");
    let mut successes = 0;
    for project in &projects {
        let (name, started) = (project.file_name().expect("a name"), Instant::now());
        let result = match try_project(project, &runs.join(name), &flags) {
            Ok(is_fast) => format!("yes\t{}", if is_fast { "fast" } else { "build tool" }),
            Err(cause) => format!("no\t{cause}"),
        };
        successes += usize::from(result.starts_with("yes"));
        println!("{}\t{}\t{result}", name.display(), started.elapsed().as_secs());
    }
    println!("{successes} of {} give {CASES} verified cases; the runs are in {}", projects.len(), runs.display());
}
