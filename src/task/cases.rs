//! The cases of our own benchmarks, as fix tasks.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::import::Importer;
use super::statement::secrets::{without_names, without_places};
use super::{Format, Task};
use crate::formats::diff;
use crate::record::case::Case;
use crate::record::lock_file::LockFile;
use crate::record::{self, read_lines};
use crate::source::{Json, Mistakes, Table};
use crate::spec::bug_type::BugTypeFile;
use crate::spec::{Kind, Library};
use crate::template::{self, Expr, Scope};

pub fn read(importer: &mut Importer, folder: &Path) -> Result<()> {
    importer.library.borrow(folder.join(record::LIBRARY));
    let (lock, file) = (LockFile::read(&folder.join(record::LOCK))?, folder.join(record::CASES));
    let statement = Expr::file(&importer.library.get(Kind::Prompts, "fix-statement")?).map_err(Mistakes::from)?;
    for (index, row) in read_lines::<Table>(&file)?.enumerate() {
        let task = row.and_then(|row| task(importer.library, &statement, folder, &lock, row));
        importer.take(&file, Some(index + 1), task)?;
    }
    Ok(())
}

fn task(library: &Library, statement: &Expr, folder: &Path, lock: &LockFile, row: Table) -> Result<Task> {
    let case = Case::deserialize(json!(row))?;
    let bug =
        record::inside(folder, &case.patch).and_then(|it| Ok(String::from_utf8(crate::store::patch::read(&it)?)?));
    let bug = bug.with_context(|| format!("reading {}", case.patch))?;
    let (message, symptom) = (without_place(&case.failure.message, &case)?, symptom_of(library, &case)?);
    let tells_failure = row.get("statement_detail").is_none_or(|detail| detail != "count");
    let (kind, message) = if tells_failure { (case.failure.kind.as_str(), message.as_str()) } else { ("", "") };
    let values = json!({
        "symptom": symptom, "kind": kind, "message": message, "bugs": case.parts.len().max(1), "removed": case.removed,
    });
    let mut task = Task {
        statement: statement.text(&Scope::default().with_all(template::value(&values)))?,
        base: lock.subjects.get(&case.subject).context("the lock does not have its subject")?.tree.to_string(),
        lineage: format!("{} {}", case.subject, row.get("lineage").and_then(Json::as_str).unwrap_or(&case.id)),
        split: row.get("split").and_then(Json::as_str).map(str::to_owned),
        patch: diff::reversed(&bug)?,
        setup_patch: bug,
        id: case.id,
        repository: case.subject,
        language: case.language,
        extra: row,
        ..Task::default()
    };
    (task.environment.folder, task.environment.tests) = (Some(folder.canonicalize()?), case.withheld);
    task.origin.format = Format::Case;
    Ok(task)
}

pub(super) fn symptom_of(library: &Library, case: &Case) -> Result<Option<String>> {
    let bug_type = library.find(Kind::BugTypes, &case.bug_type)?.map(|it| it.parse::<BugTypeFile>()).transpose()?;
    Ok(bug_type.map(|file| file.symptom_in(&case.language).to_owned()))
}

/// A failure's message, without the names of the bug's place and of the witness.
pub(super) fn without_place(message: &str, case: &Case) -> Result<String> {
    case.bugs().try_fold(message.to_owned(), |message, bug| without_one_place(&message, bug))
}

fn without_one_place(message: &str, case: &Case) -> Result<String> {
    let (place, files) = (&case.location, case.witness.files.iter().chain([&case.location.path]).map(Path::new));
    let stems = files.clone().filter_map(|file| file.file_stem()?.to_str());
    let test = case.failure.test.split('[').next().unwrap_or_default().rsplit(['#', ':']).next();
    let names = stems.chain(place.owner.split('.')).chain([place.function.as_str()]).chain(test);
    let extensions: Vec<String> = files.filter_map(|file| Some(file.extension()?.to_str()?.to_owned())).collect();
    without_names(&without_places(message, &extensions)?, &names.map(str::to_owned).collect())
}
