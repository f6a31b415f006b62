//! Trials: patches that agents made for tasks, from predictions, Harbor jobs and folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::import::{BadRow, entries, text_in};
use crate::fault::bad_input;
use crate::formats::tables;
use crate::source::{Json, Table, plain};
use crate::store::patch::MAX_PATCH_BYTES;
use crate::toolchain::test_files::Names;

/// In a run folder.
pub const PREDICTIONS: &str = "predictions.jsonl";
const HARBOR_RESULT: &str = "result.json";
const FINAL_FILES: &str = "repo";
const DEEPEST_FOLDER: usize = 4;
/// The names that tools give to the fields of a prediction. The first that a row has counts.
const TASK_FIELDS: [&str; 2] = ["instance_id", "case"];
const PATCH_FIELDS: [&str; 3] = ["model_patch", "fix_patch", "patch"];
const AGENT_FIELDS: [&str; 3] = ["model_name_or_path", "agent", "prefix"];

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
    /// Whether its row has null for a patch, which then is empty.
    pub gave_up: bool,
    /// Its row, without the patch.
    pub fields: Table,
}

type Visit<'a> = dyn FnMut(Trial) -> Result<()> + 'a;

/// The names by which a trial may refer to a task.
pub fn spellings(id: &str) -> impl Iterator<Item = String> + use<> {
    [super::slug(id), id.to_lowercase(), id.to_owned()].into_iter()
}

fn stem(source: &Path) -> Result<String> {
    Ok(std::path::absolute(source)?.file_stem().unwrap_or_default().to_string_lossy().into_owned())
}

/// Gives what could not be read. A row that names no agent is of one named after its file.
pub fn read(source: &Path, visit: &mut Visit) -> Result<Vec<BadRow>> {
    read_for(source, &stem(source)?, visit)
}

/// The same, with the agent of the rows that name none.
pub fn read_for(source: &Path, agent: &str, visit: &mut Visit) -> Result<Vec<BadRow>> {
    if crate::record::is_run_folder(source) && source.join(PREDICTIONS).is_file() {
        return read_for(&source.join(PREDICTIONS), agent, visit);
    }
    let (mut bad, mut found) = (Vec::new(), 0);
    let mut take = |path: &Path, line, trial: Result<Trial>| {
        found += 1;
        trial.map_err(|error| bad.push(BadRow::at(path, line, &error))).map_or(Ok(()), &mut *visit)
    };
    let name = stem(source)?;
    if source.is_dir() {
        folder(source, &name, 0, &mut |path, trial| take(path, None, trial))?;
    } else if is_patch(source) {
        take(source, None, patch_file(source, &name, "patches"))?;
    } else {
        tables::read(source, &["instance_id", "fix_patch", "case"], &mut |line, row| match row {
            Ok(row) => rows_in(row).into_iter().try_for_each(|row| take(source, Some(line), prediction(row, agent))),
            Err(problem) => take(source, Some(line), Err(anyhow::Error::msg(problem))),
        })?;
    }
    if found == 0 {
        let remedy = "give a file of predictions, a Harbor job folder, or a folder of patches named after their tasks";
        return Err(bad_input(format!("{} holds no trial", source.display()), remedy));
    }
    Ok(bad)
}

/// An object that has a patch, or null, under each task's id stands for a row each.
fn rows_in(row: Table) -> Vec<Table> {
    let is_field =
        |name: &String| TASK_FIELDS.iter().chain(&PATCH_FIELDS).any(|known| name.eq_ignore_ascii_case(known));
    let is_entry = |value: &Json| {
        value.is_null()
            || value.is_object()
            || value.as_str().is_some_and(|text| text.is_empty() || text.contains('\n'))
    };
    if row.is_empty() || row.keys().any(is_field) || !row.values().all(is_entry) {
        return vec![row];
    }
    let own_row = |(id, value): (String, Json)| {
        let mut own: Table = match value {
            Json::Object(fields) => fields.into_iter().collect(),
            patch => Table::from([("patch".to_owned(), patch)]),
        };
        own.entry("instance_id".to_owned()).or_insert(id.into());
        own
    };
    row.into_iter().map(own_row).collect()
}

fn prediction(mut row: Table, usual_agent: &str) -> Result<Trial> {
    let key = |row: &Table, name: &str| row.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
    // Our own names win, since a row that has them may carry a task's fields too.
    if ["case", "patch"].iter().all(|name| row.contains_key(*name)) {
        let agents = if row.contains_key("agent") { &["model_name_or_path"][..] } else { &[] };
        let others = ["instance_id", "model_patch", "fix_patch", "problem_statement", "statement"];
        row.retain(|name, _| !others.iter().chain(agents).any(|other| name == other));
    }
    let field = PATCH_FIELDS.iter().find_map(|name| key(&row, name)).context("it has no `model_patch` or `patch`")?;
    let is_task = field == "patch" && ["problem_statement", "statement"].iter().any(|name| row.contains_key(*name));
    anyhow::ensure!(!is_task, "it is a task and not a prediction, since it has no `model_patch`");
    let patch = row.shift_remove(&field).unwrap_or_default();
    anyhow::ensure!(patch.is_string() || patch.is_null(), "its patch is not text");
    let text = |name: &str| {
        let value = row.get(&key(&row, name)?).filter(|value| !value.is_null())?;
        Some(plain(value).trim().to_owned()).filter(|text| !text.is_empty())
    };
    let numbered = || Some(format!("{}__{}-{}", text("org")?, text("repo")?, text("number")?));
    Ok(Trial {
        task: TASK_FIELDS.into_iter().find_map(text).or_else(numbered).context("it has no `instance_id` or `case`")?,
        agent: AGENT_FIELDS.into_iter().find_map(text).unwrap_or(usual_agent.to_owned()),
        patch: Some(tables::from_text_cell(patch.as_str().unwrap_or_default()).into()),
        gave_up: patch.is_null(),
        recorded: text("resolved").and_then(|verdict| verdict.to_lowercase().parse().ok()),
        names: Names { file: text("file_name"), class: text("class_name"), function: text("function_name") },
        fields: row,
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

/// None where a table of rewards does not say, or says that the verifier crashed.
pub fn reward_in(rewards: &Json) -> Option<f64> {
    let only = || rewards.as_object().filter(|it| it.len() == 1)?.values().next();
    rewards.get("reward").or_else(only).unwrap_or(rewards).as_f64().filter(|reward| *reward >= 0.0)
}

pub fn is_rewarded(rewards: &Json) -> Option<bool> {
    reward_in(rewards).map(|reward| reward >= 1.0)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each trial's task, agent and patch, and then the rows that cannot be read.
    fn trials_in(text: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let (file, mut seen) = (folder.path().join("made.json"), Vec::new());
        std::fs::write(&file, text).unwrap();
        let bad = read(&file, &mut |trial| {
            let patch = String::from_utf8(trial.patch.unwrap()).unwrap();
            seen.push(format!("{} {} {}", trial.task, trial.agent, if trial.gave_up { "null" } else { patch.trim() }));
            Ok(())
        });
        seen.into_iter().chain(bad.unwrap().into_iter().map(|row| row.reason)).collect()
    }

    #[test]
    fn predictions_are_read_in_every_form() {
        for text in [
            "{\"case\": \"a\", \"patch\": \"+x\"}\r\n\r\n{\"case\": \"b\", \"patch\": null}",
            r#"[{"instance_id": "a", "model_patch": "+x"}, {"instance_id": "b", "model_patch": null}]"#,
            r#"{"a": {"model_patch": "+x"}, "b": {"patch": null}}"#,
            r#"{"a": {"model_patch": "+x"}, "b": null}"#,
            r#"{"a": "+x\n", "b": null}"#,
        ] {
            assert_eq!(trials_in(text), ["a made +x", "b made null"], "{text}");
        }
        let both = r#"{"instance_id": "b", "model_name_or_path": "it", "statement": "", "case": "a", "agent": "me", "patch": "+x"}"#;
        assert_eq!(trials_in(both), ["a me +x"]);
        assert_eq!(trials_in("Case;Agent;Patch\r\na;me;+x\r\n"), ["a me +x"]);
        assert_eq!(trials_in(r#"[{"instance_id": "a", "patch": "+x", "prefix": "me"}]"#), ["a me +x"]);
    }

    #[test]
    fn a_data_set_is_not_taken_for_predictions() {
        let seen = trials_in(r#"{"instance_id": "a", "patch": "+x", "problem_statement": "Fix it."}"#);
        assert_eq!(seen, ["it is a task and not a prediction, since it has no `model_patch`"]);
    }
}
