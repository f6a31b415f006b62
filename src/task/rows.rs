//! The rows of other tools' data sets, and of our own, as tasks; and tasks as SWE-bench rows again.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::rows_with_commands::{live, pro, rebench};
use super::{Format, Task, polybench_ids};
use crate::formats::{diff, lists, tables};
use crate::source::{Json, Table, plain};
use crate::template::quoted;
use crate::text::regex;

/// A header has one of these.
pub const KEY_COLUMNS: [&str; 3] = ["instance_id", "fix_patch", "id"];
pub(super) const LISTS: [&str; 2] = ["FAIL_TO_PASS", "PASS_TO_PASS"];
/// In its images, some of which TDD-Bench-Java uses too.
const MULTI_SWE_BENCH_SECRETS: [&str; 2] = ["/home/fix.patch", "/home/test.patch"];

/// The fields that have not been read yet.
pub(super) struct Row(pub Table);

impl Row {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A table of rows from several sources gives each row the columns of all.
    pub fn has_value(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.is_null() && *value != "")
    }

    /// Refuses a row whose tests are in a column that was not read, since it would be graded by other tests.
    fn check_no_list_is_left(&self, task: &Task) -> Result<()> {
        let lists = [("fail", 'f', &task.fail_to_pass), ("pass", 'p', &task.pass_to_pass)];
        for (before, letter, _) in lists.iter().filter(|(_, _, tests)| tests.is_empty()) {
            let like_it =
                regex(&format!("(?i)^(tests?[ _-]?)?({before}[ _-]?(to|2)[ _-]?pass|{letter}2p)([ _-]?tests?)?$"))?;
            let has_tests = |value: &Json| match value {
                Json::Object(tests) => !tests.is_empty(),
                _ => lists::read(value).is_none_or(|tests| !tests.is_empty()),
            };
            if let Some((name, _)) = self.0.iter().find(|(name, value)| like_it.is_match(name) && has_tests(value)) {
                let wanted = match task.origin.format {
                    Format::Pipeline | Format::SweBenchPro => format!("{before}_to_pass"),
                    Format::SwePolybench | Format::TddBench => format!("{letter}2p").to_uppercase(),
                    Format::MultiSweBench => format!("{letter}2p_tests"),
                    _ => format!("{before}_to_pass").to_uppercase(),
                };
                let format = plain(&json!(task.origin.format));
                bail!("it looks like a row of {format}, but has tests in `{name}`; name that column `{wanted}`");
            }
        }
        Ok(())
    }

    /// A field without text stays, to be written back as it was.
    pub fn optional(&mut self, name: &str) -> String {
        let has_text = self.0.get(name).and_then(Json::as_str).is_some_and(|it| !it.is_empty());
        has_text.then(|| self.0.shift_remove(name)).flatten().as_ref().map(plain).unwrap_or_default()
    }

    pub fn text(&mut self, name: &str) -> Result<String> {
        Some(self.optional(name)).filter(|it| !it.is_empty()).with_context(|| format!("it has no text in `{name}`"))
    }

    pub fn list(&mut self, name: &str, task: &mut Task) -> Result<Vec<String>> {
        let value = self.0.shift_remove(name).unwrap_or_default();
        task.origin.lists.extend(value.as_str().map(|text| (name.to_owned(), text.to_owned())));
        lists::read(&value).with_context(|| format!("`{name}` is not a list of test names"))
    }

    /// In CSV, a list or a table is JSON text.
    pub fn nested(&mut self, name: &str) -> Result<Json> {
        match self.0.shift_remove(name).unwrap_or_default() {
            Json::String(text) if text.trim().is_empty() => Ok(Json::Null),
            Json::String(text) => serde_json::from_str(&text).with_context(|| format!("`{name}` is not JSON")),
            value => Ok(value),
        }
    }
}

/// `file` is where the row is from.
pub fn task(row: Table, file: &Path) -> Result<Task> {
    let mut row = Row(row);
    let mut task = match () {
        () if row.has("id") && row.has("statement") => return own(row),
        () if row.has("fix_patch") && row.has("org") => multi_swe_bench(&mut row)?,
        () if row.has("test_command") => polybench(&mut row)?,
        () if row.has("image_name") && !row.has("test_patch") => swe_smith(&mut row)?,
        () if row.has("model_patch") => bail!("it is a prediction, and not a task"),
        () if row.has_value("eval_script") && row.has("instance_id") => swe_bench(&mut row)?,
        () if row.has_value("before_repo_set_cmd") || row.has_value("dockerhub_tag") => pro(&mut row, file)?,
        () if row.has_value("install_config") => rebench(&mut row)?,
        () if row.has_value("test_cmds") => live(&mut row)?,
        () if row.has("instance_id") => swe_bench(&mut row)?,
        () => bail!(
            "it is a task in no known format, since it has no `instance_id`, `fix_patch` or `statement`, in lower case"
        ),
    };
    for name in [&mut task.repository, &mut task.base, &mut task.environment.image, &mut task.environment.log] {
        *name = name.trim().to_owned();
    }
    row.check_no_list_is_left(&task)?;
    task.extra = row.0;
    task.extra.sort_keys();
    Ok(task)
}

fn own(mut row: Row) -> Result<Task> {
    let (is_csv, mut known) =
        (row.0.get("fail_to_pass").is_some_and(Json::is_string) && row.has("origin"), Table::new());
    for name in json!(Task::default()).as_object().into_iter().flat_map(|it| it.keys()) {
        let value = match name.as_str() {
            "environment" | "extra" | "origin" => row.nested(name)?,
            "fail_to_pass" | "pass_to_pass" => json!(row.list(name, &mut Task::default())?),
            _ => match row.0.shift_remove(name).unwrap_or_default() {
                Json::String(text) if text.is_empty() => Json::Null,
                Json::String(text) if is_csv => tables::from_text_cell(&text).into(),
                Json::Null => Json::Null,
                value => plain(&value).into(),
            },
        };
        known.extend((!value.is_null()).then(|| (name.clone(), value)));
    }
    let mut task: Task = serde_json::from_value(json!(known))?;
    let labels = labels(&task);
    if labels.keys().all(|name| row.has(name)) {
        // A label that someone has edited is kept, as any other column is.
        let is_repeated = |label: &Json, cell: &Json| {
            let text = tables::as_text_cell(label);
            cell == label || *cell == text || *cell == plain(label)
        };
        row.0.retain(|name, cell| !labels.get(name).is_some_and(|label| is_repeated(label, cell)));
    }
    row.check_no_list_is_left(&task)?;
    task.extra.extend(row.0);
    Ok(task)
}

pub fn is_full_commit(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The columns of an exported table that repeat what its other fields hold, so that rows can be filtered by them.
pub fn labels(task: &Task) -> Table {
    let field = |name: &str| task.extra.get(name).filter(|value| *value != "").cloned().unwrap_or_default();
    let location = field("location");
    let place = location["path"].as_str().zip(location["line"].as_u64()).map(|(path, line)| format!("{path}:{line}"));
    let depth = field("transforms").as_array().map(Vec::len);
    Table::from([
        ("bug_type".into(), field("bug_type")),
        ("location".into(), place.map_or(location, Json::from)),
        ("depth".into(), depth.map_or(field("depth"), Json::from)),
        ("commit".into(), if is_full_commit(&task.base) { json!(task.base) } else { field("commit") }),
    ])
}

pub(super) fn common(row: &mut Row, format: Format) -> Result<Task> {
    let mut task = Task {
        id: row.text("instance_id")?.trim().to_owned(),
        repository: row.text("repo")?,
        base: row.optional("base_commit"),
        statement: row.optional("problem_statement"),
        patch: row.text("patch")?,
        test_patch: row.optional("test_patch"),
        ..Task::default()
    };
    task.origin.format = format;
    Ok(task)
}

pub(super) fn with_lists(row: &mut Row, mut task: Task, [fixed, kept]: [&str; 2]) -> Result<Task> {
    task.fail_to_pass = row.list(fixed, &mut task)?;
    task.pass_to_pass = row.list(kept, &mut task)?;
    Ok(task)
}

fn swe_bench(row: &mut Row) -> Result<Task> {
    let mut task = common(row, Format::SweBench).and_then(|task| with_lists(row, task, LISTS))?;
    let setting = &mut task.environment;
    (setting.image, setting.script, setting.log) =
        (row.optional("image"), row.optional("eval_script"), row.optional("log_parser"));
    (setting.workdir, setting.script_adds_tests) = ("/testbed".into(), true);
    Ok(task)
}

/// Its patch adds the bug, and its rows name no command.
fn swe_smith(row: &mut Row) -> Result<Task> {
    let mut task = common(row, Format::SweSmith).and_then(|task| with_lists(row, task, LISTS))?;
    task.setup_patch = std::mem::take(&mut task.patch);
    task.patch = diff::reversed(&task.setup_patch)?;
    (task.environment.image, task.environment.workdir) = (row.optional("image_name"), "/testbed".into());
    let tests = task.fail_to_pass.iter().chain(&task.pass_to_pass);
    let files: Option<std::collections::BTreeSet<_>> =
        tests.map(|it| it.split_once(".py::").map(|(file, _)| quoted(&format!("./{file}.py")))).collect();
    if let Some(files) = files.filter(|it| !it.is_empty()) {
        let activate = "source /opt/miniconda3/bin/activate && conda activate testbed";
        task.environment.script = format!("{activate}\npython3 -m pytest -rA {}\n", Vec::from_iter(files).join(" "));
    }
    Ok(task)
}

/// TDD-Bench-Java adds a column to SWE-PolyBench's.
fn polybench(row: &mut Row) -> Result<Task> {
    let format = if row.has("image_name") { Format::TddBench } else { Format::SwePolybench };
    let mut task = common(row, format).and_then(|task| with_lists(row, task, ["F2P", "P2P"]))?;
    task.language = row.optional("language").to_lowercase();
    for id in task.fail_to_pass.iter_mut().chain(&mut task.pass_to_pass).filter(|_| task.language == "python") {
        *id = polybench_ids::as_printed(id);
    }
    task.environment.script = row.optional("test_command");
    let tag = if format == Format::TddBench { "latest" } else { "v1.1" };
    let published = || format!("ghcr.io/timesler/swe-polybench.eval.x86_64.{}:{tag}", task.id.to_lowercase());
    task.environment.image = Some(row.optional("image_name"))
        .filter(|it| !["", "No-image"].contains(&it.as_str()))
        .unwrap_or_else(published);
    if format == Format::TddBench {
        task.environment.secrets = MULTI_SWE_BENCH_SECRETS.map(String::from).into();
    }
    Ok(task)
}

fn multi_swe_bench(row: &mut Row) -> Result<Task> {
    let (owner, name) = (row.text("org")?, row.text("repo")?);
    let number = row.0.shift_remove("number").as_ref().map(plain).context("it has no `number`")?;
    let issues = row.nested("resolved_issues")?;
    // The row's own title and body are the pull request's, and may give the fix away.
    let parts = issues.as_array().into_iter().flatten().flat_map(|it| [&it["title"], &it["body"]]);
    let mut names = |fields: &[&str]| -> Result<Vec<String>> {
        let tables: Result<Vec<Json>> = fields.iter().map(|it| row.nested(it)).collect();
        // Parquet gives every row the keys of all rows.
        let listed = |table: &Json| -> Vec<String> {
            table.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null()).map(|(it, _)| it.clone()).collect()
        };
        Ok(tables?.iter().flat_map(listed).collect())
    };
    let mut task = Task {
        fail_to_pass: names(&["f2p_tests", "s2p_tests", "n2p_tests"])?,
        pass_to_pass: names(&["p2p_tests"])?,
        id: format!("{owner}__{name}-{number}"),
        statement: parts.filter_map(Json::as_str).collect::<Vec<_>>().join("\n\n"),
        repository: format!("{owner}/{name}"),
        base: row.nested("base")?["sha"].as_str().context("it has no `base.sha`")?.to_owned(),
        language: row.optional("lang").to_lowercase(),
        patch: row.text("fix_patch")?,
        test_patch: row.optional("test_patch"),
        ..Task::default()
    };
    let setting = &mut task.environment;
    setting.image = format!("mswebench/{owner}_m_{name}:pr-{number}").to_lowercase();
    (setting.workdir, setting.script) = (format!("/home/{name}"), "bash /home/run.sh\n".into());
    setting.secrets = MULTI_SWE_BENCH_SECRETS.map(String::from).into();
    task.origin.format = Format::MultiSweBench;
    Ok(task)
}

/// A row that came from SWE-bench is the same again, unless curation has changed its lists.
pub fn as_swe_bench(task: &Task) -> Table {
    let setting = &task.environment;
    let texts = [
        ("instance_id", &task.id),
        ("repo", &task.repository),
        ("base_commit", &task.base),
        ("problem_statement", &task.statement),
        ("patch", &task.patch),
        ("test_patch", &task.test_patch),
        ("image", &setting.image),
        ("eval_script", &setting.script),
        ("log_parser", &setting.log),
    ];
    let mut row: Table =
        texts.iter().filter(|(_, it)| !it.is_empty()).map(|(name, it)| ((*name).into(), json!(it))).collect();
    for (name, tests) in LISTS.into_iter().zip([&task.fail_to_pass, &task.pass_to_pass]) {
        let is_current = |text: &&String| serde_json::from_str::<Vec<String>>(text).is_ok_and(|it| it == *tests);
        let value = match task.origin.lists.get(name) {
            Some(text) => Some(text).filter(is_current).map_or(json!(tests).to_string(), String::clone).into(),
            None => json!(tests),
        };
        row.insert(name.into(), value);
    }
    for (name, value) in &task.extra {
        row.entry(name.clone()).or_insert(value.clone());
    }
    row
}
