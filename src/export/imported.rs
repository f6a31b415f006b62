//! Packs a task that has an image and a command of its own.

use anyhow::{Result, anyhow, ensure};

use super::package::{FIRST_COMMIT, Goal, PREAMBLE, Package, Plan, file, words};
use crate::formats::diff;
use crate::spec::Library;
use crate::task::logs::LogFormat;
use crate::task::{Task, script};
use crate::toolchain::portable::{Reading, glob_regexes};
use crate::workshop::portable::Commands;

const SECONDS: u64 = 1800;

fn paths_in(patch: &str) -> Result<Vec<String>> {
    Ok(diff::parse(patch)?.into_iter().map(|it| it.path).collect())
}

/// The image is not at hand, so the project is known only by the files of its fix.
fn reading(library: &Library, task: &Task, fix_files: &[String]) -> Result<Reading> {
    let mut reading = Reading::default();
    for toolchain in crate::toolchain::of_sources(library, fix_files)? {
        reading.build_files.extend(glob_regexes(&toolchain.files.build, true)?);
        reading.test_files.extend(glob_regexes(&toolchain.files.tests, true)?);
    }
    for format in LogFormat::of_task(library, task)?.map_err(|it| anyhow!(it))? {
        reading.reports.extend(glob_regexes(&format.file.reports, false)?);
        reading.formats.push(format.portable());
    }
    Ok(reading)
}

pub fn pack(library: &Library, mut task: Task) -> Result<Package> {
    let setting = task.environment.clone();
    ensure!(!setting.image.is_empty() && !setting.script.is_empty(), task.why_no_own_command());
    ensure!(setting.unsupported.is_none(), task.why_no_own_command());
    ensure!(!task.fail_to_pass.is_empty(), "it has no fail-to-pass list; specs/curate.toml finds one");
    ensure!(
        !task.takes_tests_from_history(),
        "it takes its tests from its image's history, which an export removes; put them all into its `test_patch`"
    );
    // SWE-bench took some of pytest's progress marks for tests.
    let progress = crate::text::regex(r"^\[( *\d+%\])?$")?;
    task.pass_to_pass.retain(|test| !progress.is_match(test));
    let fix_files = paths_in(&task.patch)?;
    let reading = reading(library, &task, &fix_files)?;
    let build_files = regex::bytes::RegexSetBuilder::new(&reading.build_files).unicode(false).build()?;
    let given_files: Vec<String> = fix_files.iter().filter(|it| build_files.is_match(it.as_bytes())).cloned().collect();
    let given_files = if given_files.len() < fix_files.len() { given_files } else { Vec::new() };
    let plan = Plan {
        given_files,
        commands: Commands { folder: "/testbed".into(), ..Commands::default() },
        reading,
        command: ["bash", "-c", r#"exec bash "$PIPELINE_VERIFIER/script.sh""#].map(String::from).into(),
        seconds: SECONDS,
        hidden_files: paths_in(&task.test_patch)?,
        fail_to_pass: task.fail_to_pass.clone(),
        pass_to_pass: task.pass_to_pass.clone(),
        fix_files,
        ..Plan::default()
    };
    let tests = (!setting.script_adds_tests).then(|| file("test.patch", task.test_patch.clone()));
    let verifier = tests
        .into_iter()
        .chain([file("fix.patch", task.patch.clone()), file("script.sh", script::with_exit_code(&setting.script))])
        .collect();
    let name = task.repository.rsplit('/').next().unwrap_or_default().to_owned();
    let candidates = [setting.workdir, ".".into(), name].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>();
    ensure!(
        !candidates.iter().chain([&setting.image]).any(|it| it.contains(['\n', '\r'])),
        "its image or folder has a line break"
    );
    // Later commits would give the fix away, so the history starts anew.
    let dockerfile = format!(
        "FROM {}\n{PREAMBLE}COPY setup.patch /pipeline-setup.patch\n\
         RUN for it in {} /testbed; do [ ! -e \"$it/.git\" ] || {{ cd \"$it\"; break; }}; done && \\\n    \
         {{ [ -e /testbed ] || ln -s \"$PWD\" /testbed; }} && git ls-files -z > /pipeline-tracked && rm -rf .git && \\\n    \
         git init --quiet --template= && {{ [ ! -s /pipeline-setup.patch ] || git apply /pipeline-setup.patch; }} && git add --all && \\\n    \
         git update-index --add --remove -z --stdin < /pipeline-tracked && rm -f {} && \\\n    {FIRST_COMMIT}WORKDIR /testbed\n",
        setting.image,
        words(&candidates),
        words(&[setting.secrets, vec!["/pipeline-setup.patch".into(), "/pipeline-tracked".into()]].concat()),
    );
    let image = vec![file("Dockerfile", dockerfile), file("setup.patch", std::mem::take(&mut task.setup_patch))];
    task.extra.clear();
    Ok(Package { task, goal: Goal::Fix, image, shared: None, plan, verifier })
}
