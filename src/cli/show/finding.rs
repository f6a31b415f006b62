//! Finds what a run and its child runs have recorded about an id, whatever their specs are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::fault::bad_input;
use crate::record::attempt::transcript_of;
use crate::record::lists::{FIRST_LISTS, ids_of, lists, names_in, verdicts};
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::Json;
use crate::text::suggest;

const MOST_SUGGESTED: usize = 5;

/// The rows of one list that are about an id.
pub struct Found {
    pub dir: PathBuf,
    pub list: String,
    pub rows: Vec<Json>,
}

fn attempts(dir: &Path) -> BTreeSet<String> {
    let names = names_in(&dir.join(record::ATTEMPTS));
    names.iter().filter_map(|name| name.strip_suffix(".log")).map(str::to_owned).collect()
}

/// Gives each row of one run with the name of its list. The tables in its output and its attempts are lists too.
pub fn each_row(dir: &Path, summary: &Summary, visit: &mut dyn FnMut(&str, Json)) -> Result<()> {
    for list in lists(dir) {
        for row in read_lines(&dir.join(&list))? {
            match row {
                Ok(row) => visit(&list, row),
                // Any file may have been put beside the run's own.
                Err(_) if !FIRST_LISTS.contains(&list.as_str()) => break,
                Err(error) => return Err(error),
            }
        }
    }
    let sections =
        summary.output.as_object().into_iter().flatten().map(|(name, rows)| (format!("output.{name}"), rows));
    for (list, rows) in sections.chain([("output".to_owned(), &summary.output)]) {
        rows.as_array().into_iter().flatten().for_each(|row| visit(&list, row.clone()));
    }
    for error in &summary.errors {
        // A path such as `candidates[ID]` or `rollouts[ID,agent,1]`.
        let key = error.item.rsplit_once('[').and_then(|(_, rest)| rest.split([']', ',']).next());
        visit("errors", json!({ "id": key.unwrap_or(&error.item), "step": error.item, "error": error.error }));
    }
    verdicts(dir).into_iter().for_each(|row| visit("verdicts", row));
    for key in attempts(dir) {
        visit(record::ATTEMPTS, json!({ "transcript": transcript_of(&key), "id": key }));
    }
    Ok(())
}

/// The same for a run and all the runs below it.
fn each_row_under(dir: &Path, visit: &mut dyn FnMut(&Path, &str, Json)) -> Result<()> {
    let summary = Summary::read(dir)?;
    each_row(dir, &summary, &mut |list, row| visit(dir, list, row))?;
    summary.child_folders(dir).try_for_each(|child| each_row_under(&child, visit))
}

/// The id itself if a row has it, and otherwise the only one that has it as a part.
pub fn whole_id(dir: &Path, wanted: &str) -> Result<String> {
    let (mut ids, mut keys) = (BTreeSet::new(), BTreeSet::new());
    each_row_under(dir, &mut |_, list, row| match list {
        record::ATTEMPTS => keys.extend(ids_of(&row)),
        _ => ids.extend(ids_of(&row)),
    })?;
    if ids.contains(wanted) {
        return Ok(wanted.to_owned());
    }
    let mut fitting: Vec<&String> = ids.iter().filter(|id| id.contains(wanted)).collect();
    if fitting.is_empty() {
        fitting.extend(keys.iter().filter(|key| key.starts_with(wanted) || transcript_of(key) == wanted));
    }
    let problem = format!("{} ids in {} have `{wanted}` in them", fitting.len(), dir.display());
    match fitting[..] {
        [only] => Ok(only.clone()),
        [] if ids.is_empty() => Err(bad_input(problem, "the run has no rows with ids; leave the id out")),
        [] => Err(bad_input(problem, suggest(wanted, &ids))),
        _ => {
            let some: Vec<&str> = fitting.iter().take(MOST_SUGGESTED).map(|id| id.as_str()).collect();
            Err(bad_input(problem, format!("give more of one, such as: {}", some.join(", "))))
        }
    }
}

pub fn rows_about(dir: &Path, id: &str) -> Result<Vec<Found>> {
    let mut found: Vec<Found> = Vec::new();
    each_row_under(dir, &mut |dir, list, row| {
        if ids_of(&row).any(|own| own == id) {
            match found.last_mut().filter(|last| last.dir == dir && last.list == list) {
                Some(last) => last.rows.push(row),
                None => found.push(Found { dir: dir.to_owned(), list: list.to_owned(), rows: vec![row] }),
            }
        }
    })?;
    Ok(found)
}
