//! Trials: patches that agents made for tasks, from predictions, Harbor jobs and folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::import::{BadRow, entries, text_in};
use crate::fault::bad_input;
use crate::formats::tables;
use crate::spec::{Json, Table, plain};
use crate::store::patch::MAX_PATCH_BYTES;
use crate::toolchain::test_files::Names;

const HARBOR_RESULT: &str = "result.json";
const FINAL_FILES: &str = "repo";
const DEEPEST_FOLDER: usize = 4;

#[derive(Default)]
pub struct Trial {
    /// A task's id, or its slug.
    pub task: String,
    pub agent: String,
    /// None if the source did not keep it.
    pub patch: Option<Vec<u8>>,
    /// Whether the source's own harness passed it.
    pub recorded: Option<bool>,
    pub names: Names,
    /// Where the source tells it from the agent.
    pub model: Option<String>,
    /// Its final files, in place of a patch.
    pub files: Option<PathBuf>,
}

type Visit<'a> = dyn FnMut(Trial) -> Result<()> + 'a;

/// Gives what could not be read.
pub fn read(source: &Path, visit: &mut Visit) -> Result<Vec<BadRow>> {
    let (mut bad, mut found) = (Vec::new(), 0);
    let mut take = |path: &Path, line, trial: Result<Trial>| {
        found += 1;
        trial.map_err(|error| bad.push(BadRow::at(path, line, &error))).map_or(Ok(()), &mut *visit)
    };
    let name = std::path::absolute(source)?.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    if source.is_dir() {
        folder(source, &name, 0, &mut |path, trial| take(path, None, trial))?;
    } else if is_patch(source) {
        take(source, None, patch_file(source, &name, "patches"))?;
    } else {
        tables::read(source, &["instance_id", "fix_patch"], &mut |line, row| {
            take(source, Some(line), row.map_err(anyhow::Error::msg).and_then(|row| prediction(&row, &name)))
        })?;
    }
    if found == 0 {
        let remedy = "give a file of predictions, a Harbor job folder, or a folder of patches named after their tasks";
        return Err(bad_input(format!("{} holds no trial", source.display()), remedy));
    }
    Ok(bad)
}

fn prediction(row: &Table, file: &str) -> Result<Trial> {
    let text = |name: &str| row.get(name).filter(|it| !it.is_null()).map(plain).filter(|it| !it.is_empty());
    let named = |name: &str| text(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let numbered = || Some(format!("{}__{}-{}", text("org")?, text("repo")?, text("number")?));
    let patch = row.get("model_patch").or(row.get("fix_patch")).context("it has no `model_patch`")?;
    anyhow::ensure!(patch.is_string() || patch.is_null(), "its patch is not text");
    Ok(Trial {
        task: text("instance_id").or_else(numbered).context("it has no `instance_id`")?.trim().to_owned(),
        agent: text("model_name_or_path").unwrap_or(file.to_owned()),
        patch: Some(patch.as_str().unwrap_or_default().into()),
        recorded: text("resolved").and_then(|it| it.trim().to_lowercase().parse().ok()),
        names: Names { file: named("file_name"), class: named("class_name"), function: named("function_name") },
        ..Trial::default()
    })
}

fn is_patch(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "patch" || it == "diff")
}

/// One byte over the limit is enough for it to be refused.
fn patch_in(path: &Path) -> Result<Vec<u8>> {
    let mut patch = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(std::fs::File::open(path)?, MAX_PATCH_BYTES + 1), &mut patch)?;
    // PowerShell saves what it redirects as UTF-16.
    let wide = encoding_rs::Encoding::for_bom(&patch).filter(|(it, _)| *it != encoding_rs::UTF_8);
    Ok(wide.map(|(encoding, _)| encoding.decode(&patch).0.into_owned().into_bytes()).unwrap_or(patch))
}

fn patch_file(path: &Path, task: &str, agent: &str) -> Result<Trial> {
    Ok(Trial { task: task.to_owned(), agent: agent.to_owned(), patch: Some(patch_in(path)?), ..Trial::default() })
}

/// Patches are `TASK.patch`, or `TASK/patch.diff` as in SWE-bench's logs; final files are `TASK/repo`. The folder
/// that holds those names the agent.
fn folder(
    dir: &Path,
    name: &str,
    depth: usize,
    take: &mut dyn FnMut(&Path, Result<Trial>) -> Result<()>,
) -> Result<()> {
    // The result of a whole job has the same file name.
    if dir.join(HARBOR_RESULT).is_file() && ["agent", "verifier", "trial.log"].iter().any(|it| dir.join(it).exists()) {
        return take(dir, harbor_trial(dir));
    }
    for path in entries(dir)? {
        let own = if path.is_dir() { path.file_name() } else { path.file_stem() };
        let own = own.unwrap_or_default().to_string_lossy().into_owned();
        if path.join("patch.diff").is_file() {
            let report = text_in(&path, &["report.json"])?.and_then(|it| serde_json::from_str::<Json>(&it).ok());
            let recorded = report.and_then(|it| it[&own]["resolved"].as_bool());
            take(&path, patch_file(&path.join("patch.diff"), &own, name).map(|it| Trial { recorded, ..it }))?;
        } else if path.join(FINAL_FILES).is_dir() {
            take(
                &path,
                Ok(Trial {
                    task: own,
                    agent: name.to_owned(),
                    files: Some(path.join(FINAL_FILES)),
                    ..Trial::default()
                }),
            )?;
        } else if path.is_dir() && depth < DEEPEST_FOLDER {
            folder(&path, &own, depth + 1, take)?;
        } else if is_patch(&path) {
            take(&path, patch_file(&path, &own, name))?;
        }
    }
    Ok(())
}

/// Whether a table of rewards is a pass. None where it does not say, or says that the verifier crashed.
pub fn is_rewarded(rewards: &Json) -> Option<bool> {
    let only = || rewards.as_object().filter(|it| it.len() == 1)?.values().next();
    let reward = rewards.get("reward").or_else(only).unwrap_or(rewards).as_f64()?;
    (reward >= 0.0).then_some(reward >= 1.0)
}

fn harbor_trial(dir: &Path) -> Result<Trial> {
    let result: Json = serde_json::from_str(&text_in(dir, &[HARBOR_RESULT])?.unwrap_or_default())
        .with_context(|| format!("reading {HARBOR_RESULT}"))?;
    let task =
        result["task_id"]["path"].as_str().or(result["task_name"].as_str()).context("its result names no task")?;
    let names = [&result["agent_info"]["name"], &result["agent_info"]["model_info"]["name"]];
    let kept =
        ["artifacts/logs/artifacts/model.patch", "artifacts/model.patch"].map(|it| crate::record::inside(dir, it));
    Ok(Trial {
        task: task.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned(),
        agent: names.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join(":"),
        patch: kept.into_iter().flatten().next().map(|it| patch_in(&it)).transpose()?,
        recorded: is_rewarded(&result["verifier_result"]["rewards"]),
        model: names[1].as_str().map(str::to_owned),
        ..Trial::default()
    })
}
