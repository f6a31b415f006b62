//! Adds tests to a task, and writes tasks in the formats that they came in.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::bench::{Bench, Venue};
use super::logs::LogFormat;
use super::{Format, Task, harbor, polybench_ids, rows, script, slug};
use crate::formats::tables::{self, Columns, TableFormat};
use crate::record;
use crate::source::Table;
use crate::spec::Library;
use crate::store::tree::Mode;
use crate::store::{checkout, scratch};
use crate::toolchain::test_files::TestFile;

const VERIFIER: &str = "tests/test.sh";

/// New test files, and the names of their tests.
pub struct Addition {
    pub patch: String,
    pub files: Vec<TestFile>,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
}

fn ended(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}

impl Task {
    pub fn with_addition(mut self, library: &Library, more: Addition, in_own_image: bool) -> Result<Task> {
        let formats = LogFormat::of_task(library, &self)?.unwrap_or_default();
        let setting = &mut self.environment;
        if let Some(narrowed) = script::narrowed(&setting.script, &self.test_patch, &formats, &more.files)? {
            let patch = setting.script_adds_tests.then_some(more.patch.as_str());
            setting.script = script::extended(&setting.script, patch, &narrowed.command);
        } else {
            ensure!(!in_own_image, "its own command cannot be told to run more tests");
        }
        // Without lists, all the tests that run count.
        if !setting.tests.is_empty() {
            setting.tests.extend(more.files.into_iter().flat_map(|it| it.names));
        }
        if !self.fail_to_pass.is_empty() {
            self.fail_to_pass.extend(more.fail_to_pass);
            self.pass_to_pass.extend(more.pass_to_pass);
        }
        self.test_patch = ended(&self.test_patch) + &more.patch;
        if self.origin.format == Format::Case {
            self.origin.format = Format::Pipeline;
        }
        Ok(self)
    }
}

impl Bench {
    /// A Harbor task's new verifier is in its `script`.
    pub fn strengthened(&self, library: &Library, more: Addition) -> Result<Task> {
        let mut task = self.task.clone();
        if task.origin.format == Format::Harbor {
            task.environment.script = self.stricter_verifier(&more)?;
            return Ok(task);
        }
        task.with_addition(library, more, matches!(self.place, Venue::Image(_)))
    }

    fn stricter_verifier(&self, more: &Addition) -> Result<String> {
        let folder = self.task.environment.folder.as_ref().context("it has no folder")?;
        let manifest = harbor::manifest(&std::fs::read_to_string(folder.join(harbor::MANIFEST))?)?;
        ensure!(manifest["verifier"]["environment"]["docker_image"].is_null(), "its verifier is built into an image");
        let own = std::fs::read_to_string(folder.join(VERIFIER))?;
        ensure!(
            !own.starts_with("#!") || own.lines().next().is_some_and(|it| it.contains("sh")),
            "its verifier is no shell script"
        );
        let (narrowed, _) = self.narrowed(&more.files)?.context("no command can run more tests in its image")?;
        let Venue::Image(image) = &self.place else { anyhow::bail!("it did not run in its own image") };
        Ok(format!(
            "#!/bin/bash\n{}bash -c \"$own\" \"$0\"\n{}\
             (cd {} && git apply /tmp/added-tests.patch && {}) ||\n  \
             {{ rm -f /logs/verifier/reward.*; echo 0 > /logs/verifier/reward.txt; }}\n",
            script::here_document("IFS= read -r -d '' own", &own),
            script::here_document("cat > /tmp/added-tests.patch", &more.patch),
            crate::template::quoted(&image.folder),
            narrowed.command,
        ))
    }
}

fn as_polybench(task: &Task) -> Table {
    let published = |id: &String| if task.language == "python" { polybench_ids::as_published(id) } else { id.clone() };
    let ids = |tests: &[String]| serde_json::Value::from_iter(tests.iter().map(published));
    let mut row = json!({
        "instance_id": task.id, "repo": task.repository, "base_commit": task.base, "problem_statement": task.statement,
        "patch": task.patch, "test_patch": task.test_patch, "language": task.language, "test_command": task.environment.script,
        "F2P": ids(&task.fail_to_pass).to_string(), "P2P": ids(&task.pass_to_pass).to_string(),
    });
    if task.origin.format == Format::TddBench {
        row["image_name"] = task.environment.image.clone().into();
    }
    task.extra.clone().into_iter().chain(row.as_object().cloned().into_iter().flatten()).collect()
}

fn write_folder(task: &Task, from: &Path, to: &Path) -> Result<()> {
    scratch::copy_all(from, to)?;
    let list = |tests: &[String]| tests.iter().map(|it| format!("{it}\n")).collect::<String>();
    let files = match task.origin.format {
        Format::Harbor => vec![(VERIFIER, task.environment.script.clone())],
        _ => vec![
            ("test.patch", task.test_patch.clone()),
            ("fail_to_pass.txt", list(&task.fail_to_pass)),
            ("pass_to_pass.txt", list(&task.pass_to_pass)),
        ],
    };
    let mode = |name| if name == VERIFIER { Mode::Executable } else { Mode::File };
    files
        .into_iter()
        .filter(|it| !it.1.is_empty())
        .try_for_each(|(name, text)| checkout::write(&to.join(name), text.as_bytes(), mode(name)))
}

/// Formats that cannot hold a new test, or that lose something when they are read, are written in our own.
pub fn write_as_given(tasks: &[Task], folder: &Path) -> Result<()> {
    let mut files: BTreeMap<String, (TableFormat, Vec<Table>)> = BTreeMap::new();
    for task in tasks {
        let (row, source) = match (task.origin.format, &task.environment.folder) {
            (Format::Harbor | Format::Folder, Some(from)) => {
                write_folder(task, from, &folder.join(task.slug()))?;
                continue;
            }
            (Format::SweBench, _) => (rows::as_swe_bench(task), task.origin.source.as_str()),
            (Format::SwePolybench | Format::TddBench, _) => (as_polybench(task), task.origin.source.as_str()),
            _ => (json!(task).as_object().cloned().into_iter().flatten().collect(), record::TASKS),
        };
        let container =
            [TableFormat::Csv, TableFormat::Parquet].into_iter().find(|it| source.ends_with(it.extension()));
        let (container, stem) =
            (container.unwrap_or(TableFormat::Jsonl), source.rsplit_once('.').map_or(source, |it| it.0));
        files.entry(format!("{}.{}", slug(stem), container.extension())).or_insert((container, Vec::new())).1.push(row);
    }
    for (name, (container, rows)) in files {
        let mut columns = Columns::new();
        rows.iter().for_each(|it| tables::note_columns(&mut columns, it));
        tables::write(&folder.join(name), container, &columns, rows.into_iter().map(Ok))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ids_of_python_are_spelt_anew() {
        let listed = |language: &str| {
            let task = Task { language: language.into(), fail_to_pass: vec!["packs (GZIP)".into()], ..Task::default() };
            as_polybench(&task)["F2P"].clone()
        };
        assert_eq!([listed("javascript"), listed("python")], [r#"["packs (GZIP)"]"#, r#"["GZIP:packs:"]"#]);
    }
}
