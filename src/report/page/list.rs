//! A list of rows in the page: a light index to filter and search, and the entries in parts of their own.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::entry::{Entries, place, text};
use super::pack::Pack;
use crate::record::lists::ids_of;
use crate::report::facets::{self, Facet};
use crate::report::wording::heading;
use crate::source::{Json, plain};

pub const MOST_ENTRIES: usize = 50_000;
/// About how many bytes of entries the script unpacks to show one, if each used its whole share.
const PART_BYTES: usize = 2_000_000;
const SUMMARY_CHARACTERS: usize = 160;

#[derive(Serialize)]
pub struct List {
    /// That of its file, without `.jsonl`.
    name: String,
    title: String,
    /// All its rows, of which the page may have only the first.
    count: usize,
    has_files: bool,
    /// The part that holds its index.
    index: usize,
}

#[derive(Serialize)]
struct Index {
    facets: Vec<Facet>,
    /// For each row: what it is about, what tells it from the others about that, and a line that sums it up.
    rows: Vec<[String; 3]>,
    /// The parts that hold the entries, and how many each has.
    parts: Vec<usize>,
    per_part: usize,
}

pub fn pack(name: &str, all: &[Json], entries: &mut Entries, pack: &mut Pack) -> Result<List> {
    let rows = &all[..all.len().min(MOST_ENTRIES)];
    let per_part = (PART_BYTES / entries.share).clamp(10, 200);
    let mut parts = Vec::new();
    for chunk in rows.chunks(per_part) {
        parts.push(pack.add(&Vec::from_iter(chunk.iter().map(|row| entries.blocks(row))))?);
    }
    let facets = facets::of(rows);
    let has_files = facets.iter().any(|facet| facet.field == "location.path");
    let index = pack.add(&Index { facets, rows: lines(rows), parts, per_part })?;
    Ok(List { name: name.to_owned(), title: heading(name), count: all.len(), has_files, index })
}

/// A link names an entry by its first two texts, so no two rows get the same.
fn lines(rows: &[Json]) -> Vec<[String; 3]> {
    let has_rollouts = rows.iter().any(|row| row["rollout"].as_u64() > Some(1));
    let mut seen: HashMap<(String, String), usize> = HashMap::new();
    let line = |row: &Json| {
        let (id, mut names) = (ids_of(row).next().unwrap_or_else(|| "Row".to_owned()), names(row, has_rollouts));
        let count = seen.entry((id.clone(), names.concat())).or_default();
        *count += 1;
        names.extend((*count > 1).then(|| format!("row {count}")));
        [id, names.join(" · "), summary(row)]
    };
    rows.iter().map(line).collect()
}

fn names(row: &Json, has_rollouts: bool) -> Vec<String> {
    let known = |name: &str| Some(&row[name]).filter(|value| !value.is_null() && **value != facets::NONE).map(plain);
    let (agent, trial) = (known("agent"), known("trial"));
    // A trial is usually named after its agent.
    let agent = agent.filter(|agent| !trial.as_ref().is_some_and(|trial| trial.starts_with(agent)));
    let rollout = known("rollout").filter(|_| has_rollouts).map(|number| format!("rollout {number}"));
    let own_id = known("id").filter(|_| !row["case"].is_null());
    [agent, known("setting"), trial, rollout, own_id].into_iter().flatten().collect()
}

fn summary(row: &Json) -> String {
    let said = text(row, "reason").or(text(row, "status")).or(text(&row["requirement"], "text"));
    // A case's id says what it is about, and a finding's does not.
    let place = place(row).filter(|_| row["outcome"].is_null() || row["finding"].is_object());
    let parts = place.as_deref().into_iter().chain(said.and_then(|text| text.trim().lines().next()));
    Vec::from_iter(parts).join(": ").chars().take(SUMMARY_CHARACTERS).collect()
}
