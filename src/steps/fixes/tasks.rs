use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stored::fall_short;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::source::{Json, Table};
use crate::steps::tables::pinning::pinned;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::task::import::{BadRow, Importer};
use crate::task::{Format, Task, changed_lines};
use crate::text::suggest;

/// Of a source's own fields, a brief has those that are this short.
const LONGEST_FIELD: usize = 200;

/// Imports tasks in any known format. A bad row is reported, the others go on, and the run falls short.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tasks {
    /// Files, folders and `REPOSITORY@COMMIT`.
    pub sources: Vec<String>,
    /// The source's own fields to put into each brief, if they are short.
    #[serde(default)]
    pub fields: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskBrief {
    id: String,
    /// A name for its files.
    slug: String,
    stored: String,
    /// Its id, but for a case: two benchmarks may have different cases of one id.
    identity: String,
    /// The same for tasks that ask for the same change to the same code.
    fingerprint: String,
    format: String,
    /// The last part of its source's name.
    benchmark: String,
    repository: String,
    language: String,
    lineage: String,
    /// That, and those of a case's parts.
    lineages: Vec<String>,
    split: Option<String>,
    statement_words: usize,
    /// Added and deleted by the reference.
    code_lines: usize,
    test_lines: usize,
    /// For rows of results. A case has its `bug_type`, `rung`, `difficulty` and the `path` of its `location` here. Any other
    /// task has nothing.
    case_labels: Table,
    #[serde(flatten)]
    fields: Table,
}

#[derive(Serialize, JsonSchema)]
pub struct Imported {
    tasks: Vec<TaskBrief>,
    bad: Vec<BadRow>,
}

fn case_labels(case: &Json) -> Table {
    let copied = ["bug_type", "rung", "difficulty"].map(|name| (name.to_owned(), case[name].clone()));
    let location = serde_json::json!({ "path": case["location"]["path"] });
    copied.into_iter().chain([("location".to_owned(), location)]).collect()
}

impl Tasks {
    pub fn brief(&self, run: &Run, source: &str, task: Task) -> Result<TaskBrief> {
        let (fingerprint, is_case) = (task.fingerprint(), task.origin.format == Format::Case);
        let mut own = serde_json::json!(task.extra);
        if let Some(depth) = own["transforms"].as_array().filter(|_| is_case).map(Vec::len) {
            own["depth"] = depth.into();
        }
        let of_parts = own["parts"].as_array().into_iter().flatten().filter_map(|part| part["lineage"].as_str());
        let of_parts = of_parts.map(|lineage| format!("{} {lineage}", task.repository));
        let mut brief = TaskBrief {
            lineages: of_parts.chain([task.lineage.clone()]).collect(),
            slug: task.slug(),
            stored: run.store().put_json(&task)?,
            identity: if is_case { fingerprint.clone() } else { task.id.to_lowercase() },
            fingerprint,
            format: crate::source::plain(&serde_json::json!(task.origin.format)),
            benchmark: std::path::absolute(source)?.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            statement_words: task.statement.split_whitespace().count(),
            code_lines: changed_lines(&task.patch),
            test_lines: changed_lines(&task.test_patch),
            case_labels: if is_case { case_labels(&own) } else { Table::new() },
            id: task.id,
            repository: task.repository,
            language: task.language,
            lineage: task.lineage,
            split: task.split,
            fields: Table::new(),
        };
        let usual = serde_json::json!(brief);
        for name in self.fields.iter().map(|it| it.split('.').next().unwrap_or_default()) {
            if usual.get(name).is_none() {
                let value = Some(own[name].clone()).filter(|it| it.to_string().len() <= LONGEST_FIELD);
                brief.fields.insert(name.to_owned(), value.unwrap_or_default());
            }
        }
        Ok(brief)
    }

    /// A brief has each field that was asked for, so later steps could not tell that no source has one.
    fn check_fields(&self, briefs: &[TaskBrief], mut known: BTreeSet<String>) -> Result<(), WrongInput> {
        let Some(first) = briefs.first() else { return Ok(()) };
        let whole = serde_json::json!(first);
        let usual = whole.as_object().into_iter().flatten().filter(|(name, _)| !first.fields.contains_key(*name));
        let filled = briefs.iter().flat_map(|brief| &brief.fields).filter(|(_, value)| !value.is_null());
        known.extend(usual.chain(filled).map(|(name, _)| name.clone()));
        match first.fields.keys().find(|name| !known.contains(*name)) {
            Some(name) => Err(WrongInput::new("fields", format!("no task has a `{name}`"), suggest(name, known))),
            None => Ok(()),
        }
    }
}

impl Step for Tasks {
    const NAME: &str = "tasks";
    const PATHS: Option<&str> = Some("sources");
    type Output = Imported;

    fn shape(call: &mut Call) -> Shape {
        let result = call.result();
        if call.input("fields").is_void() {
            result.with("tasks", Shape::list(result.field("tasks").item().closed()))
        } else {
            result
        }
    }

    async fn run(self, run: Arc<Run>) -> Result<Imported> {
        if self.sources.is_empty() {
            return Err(bad_input("no source of tasks is named", "add --set tasks=FILE"));
        }
        in_background(move || {
            let (mut tasks, mut digests, mut bad) = (Vec::new(), Vec::new(), Vec::new());
            let mut known = BTreeSet::new();
            for source in &self.sources {
                bad.extend(Importer::read(&run.catalog().library, std::slice::from_ref(source), &mut |task| {
                    digests.push(task.digest());
                    known.extend(task.extra.keys().cloned());
                    tasks.push(self.brief(&run, source, task)?);
                    Ok(())
                })?);
            }
            self.check_fields(&tasks, known)?;
            fall_short(&run, &bad);
            pinned(&run, "tasks", &self.sources, digests)?;
            Ok(Imported { tasks, bad })
        })
        .await
    }
}
