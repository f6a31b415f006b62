//! The list in a report's page: each row with its diff, gates and logs, and the filters over them.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::content::{FACETS, Rows};
use super::field;
use crate::record::case::GateRecord;
use crate::source::{Json, plain};

/// These keep a page of thousands of rows quick. The whole files are in the run folder.
const LOG_BYTES: u64 = 1200;
const PATCH_BYTES: u64 = 40_000;
const MOST_ENTRIES: usize = 20_000;

#[derive(Serialize)]
pub struct Filter {
    title: &'static str,
    #[serde(skip)]
    name: &'static str,
    #[serde(skip)]
    values: Vec<Json>,
    options: Vec<(String, usize)>,
}

#[derive(Serialize)]
pub struct Card {
    title: String,
    /// For each filter, the position and the text of this row's value.
    facets: Vec<(usize, String)>,
    facts: Vec<(String, String)>,
    /// Runs of lines, each with their common first character.
    diff: Vec<(char, String)>,
    gates: Vec<(GateRecord, Option<String>)>,
}

pub fn list(dir: &Path, rows: &Rows) -> Result<(Vec<Filter>, Vec<Card>)> {
    let mut filters = Vec::new();
    for (title, name) in FACETS.into_iter().filter(|(_, name)| rows.has(name)) {
        let counts = rows.counts(name)?;
        let options = counts.iter().map(|(value, count)| (plain(value), *count)).collect();
        filters.push(Filter { title, name, values: counts.into_iter().map(|(value, _)| value).collect(), options });
    }
    let folder = RunFiles(dir.canonicalize()?);
    let entries = rows.rows.iter().take(MOST_ENTRIES).map(|row| folder.entry(row, &filters)).collect();
    Ok((filters, entries))
}

/// Each value in a row, under a name such as `failure.kind`.
pub fn flattened(row: &Json, prefix: &str) -> Vec<(String, Json)> {
    let inner = |(name, value): (&String, &Json)| match value {
        Json::Object(_) => flattened(value, &format!("{prefix}{name}.")),
        Json::Array(items) => {
            vec![(format!("{prefix}{name}"), items.iter().map(plain).collect::<Vec<_>>().join(" ").into())]
        }
        _ => vec![(format!("{prefix}{name}"), value.clone())],
    };
    row.as_object().into_iter().flatten().flat_map(inner).collect()
}

struct RunFiles(PathBuf);

impl RunFiles {
    /// A page is passed around, so no row or link of someone else's folder may bring other files into it.
    fn open(&self, name: &str) -> Option<std::fs::File> {
        std::fs::File::open(crate::record::inside(&self.0, name).ok()?).ok()
    }

    fn part(&self, name: &str, bytes: u64, from_end: bool) -> Option<String> {
        let (mut file, mut read) = (self.open(name)?, Vec::new());
        let left_out = file.metadata().ok()?.len().saturating_sub(bytes);
        file.seek(SeekFrom::Start(if from_end { left_out } else { 0 })).ok()?;
        file.take(bytes).read_to_end(&mut read).ok()?;
        let (text, note) = (String::from_utf8_lossy(&read), format!("[{left_out} more bytes are in {name}]"));
        Some(match (left_out, from_end) {
            (0, _) => text.into_owned(),
            (_, true) => format!("{note}\n{text}"),
            (_, false) => format!("{text}\n{note}"),
        })
    }

    fn entry(&self, row: &Json, filters: &[Filter]) -> Card {
        let facet = |filter: &Filter| {
            let value = field(row, filter.name).unwrap_or(&Json::Null);
            (filter.values.iter().position(|it| it == value).unwrap_or(0), plain(value))
        };
        let patch = row["patch"].as_str().unwrap_or_default();
        let gates = self.open(&Path::new(patch).with_file_name("gates.json").to_string_lossy());
        let gates: Vec<GateRecord> =
            gates.and_then(|file| serde_json::from_reader(std::io::BufReader::new(file)).ok()).unwrap_or_default();
        let mut seen = std::collections::HashSet::new();
        let with_log = |gate: GateRecord| {
            let log = gate.log.clone().filter(|it| seen.insert(it.clone()));
            (gate, log.and_then(|name| self.part(&name, LOG_BYTES, true)).filter(|it| !it.is_empty()))
        };
        let facts = flattened(row, "").into_iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, plain(&it)));
        Card {
            title: row.get("id").or(row.get("case")).map(plain).unwrap_or_default(),
            facets: filters.iter().map(facet).collect(),
            facts: facts.filter(|(_, it)| !it.is_empty()).collect(),
            diff: runs(&self.part(patch, PATCH_BYTES, false).unwrap_or_default()),
            gates: gates.into_iter().map(with_log).collect(),
        }
    }
}

fn runs(patch: &str) -> Vec<(char, String)> {
    let mut runs: Vec<(char, String)> = Vec::new();
    for line in patch.lines() {
        let is_header = line.starts_with("+++ ") || line.starts_with("--- ");
        let sign = line.chars().next().filter(|it| "+-".contains(*it) && !is_header).unwrap_or(' ');
        match runs.last_mut().filter(|(last, _)| *last == sign) {
            Some((_, text)) => *text += &format!("{line}\n"),
            None => runs.push((sign, format!("{line}\n"))),
        }
    }
    runs
}
