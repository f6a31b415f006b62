//! The lists of rows that a run folder has, whatever its spec is.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::source::{Json, plain};

/// The fields that say what a row is about.
const ID_FIELDS: [&str; 4] = ["case", "id", "instance_id", "item"];
/// Shown before a spec's own lists.
pub const FIRST_LISTS: [&str; 3] = [super::CASES, super::REJECTED, super::RESULTS];

pub fn ids_of(row: &Json) -> impl Iterator<Item = String> {
    ID_FIELDS
        .iter()
        .map(|name| &row[name])
        .filter(|id| id.is_string() || id.is_number())
        .map(plain)
        .filter(|id| !id.is_empty())
}

pub fn names_in(dir: &Path) -> BTreeSet<String> {
    dir.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The files of rows in a run folder, without those that are the engine's own.
pub fn lists(dir: &Path) -> Vec<String> {
    let is_list = |name: &String| {
        let is_engines = [super::STEPS, super::ANSWERS].contains(&name.as_str()) || name.contains(".unfinished.");
        name.ends_with(".jsonl") && !is_engines && super::inside(dir, name).is_ok()
    };
    let mut names: Vec<String> = names_in(dir).into_iter().filter(is_list).collect();
    let rank = |name: &str| FIRST_LISTS.iter().position(|first| *first == name).unwrap_or(FIRST_LISTS.len());
    names.sort_by_key(|name| (rank(name), name.clone()));
    names
}

/// A run that judges one thing keeps its gates in a folder of the run's own, which no row names.
pub fn verdicts(dir: &Path) -> Vec<Json> {
    let verdict = |folder: String| {
        let files = names_in(&dir.join(&folder));
        let patch = files.iter().find(|name| name.ends_with(".patch")).map(|name| format!("{folder}/{name}"));
        json!({ "id": folder, "logs": folder, "patch": patch })
    };
    names_in(dir)
        .into_iter()
        .filter(|name| super::inside(dir, &format!("{name}/gates.json")).is_ok())
        .map(verdict)
        .collect()
}
