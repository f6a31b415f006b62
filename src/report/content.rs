//! The figures of a report, whatever its format.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::paired::{self, Groups, Paired};
use super::rates::{Question, Rate};
use super::rollouts::{self, Score};
use super::{CONFIDENCE, field, groups, label};
use crate::fault::bad_input;
use crate::record::{self, read_lines};
use crate::source::{Json, plain};

/// What rows are charted and filtered by, where a row has it: a title and a field.
pub const FACETS: [(&str, &str); 8] = [
    ("Agent", "agent"),
    ("Setting", "setting"),
    ("Subject", "subject"),
    ("Bug type", "bug_type"),
    ("Context", "context.bucket"),
    ("Depth", "depth"),
    ("Outcome", "outcome"),
    ("Group", "group"),
];

/// The lines of `results.jsonl` if the run graded anything, and otherwise of `cases.jsonl`.
pub struct Rows {
    pub graded: bool,
    pub rows: Vec<Json>,
}

#[derive(Serialize)]
pub struct Chart {
    pub title: String,
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    pub label: String,
    /// From 0 to 1.
    length: f64,
    pub count: usize,
    pub rate: Option<Rate>,
}

impl Chart {
    pub fn of_counts(title: &str, counts: impl Iterator<Item = (String, usize)> + Clone) -> Chart {
        let most = counts.clone().map(|(_, count)| count).max().unwrap_or(0).max(1);
        let bar = |(label, count)| Bar { label, length: count as f64 / most as f64, count, rate: None };
        Chart { title: title.to_owned(), bars: counts.map(bar).collect() }
    }
}

fn fill(holder: &mut Json, name: &str) {
    match name.split_once('.') {
        _ if !(holder.is_object() || holder.is_null()) => {}
        Some((outer, inner)) => fill(&mut holder[outer], inner),
        None if holder[name].is_null() => holder[name] = "(none)".into(),
        None => {}
    }
}

fn unreadable(error: anyhow::Error) -> anyhow::Error {
    bad_input(format!("{}: {error}", record::RESULTS), "correct the file")
}

impl Rows {
    pub fn read(dir: &Path) -> Result<Rows> {
        let graded = dir.join(record::RESULTS).is_file();
        let file = dir.join(if graded { record::RESULTS } else { record::CASES });
        let mut rows: Vec<Json> = if file.is_file() { read_lines(&file)?.collect::<Result<_>>()? } else { Vec::new() };
        for row in rows.iter_mut().filter_map(Json::as_object_mut) {
            if let Some(depth) = row.get("transforms").and_then(Json::as_array).map(Vec::len) {
                row.entry("depth").or_insert(depth.into());
            }
        }
        // Otherwise one row without an agent would pool all the agents.
        for (_, name) in FACETS.iter().filter(|(_, name)| *name != "outcome") {
            if rows.iter().any(|row| field(row, name).is_ok_and(|it| !it.is_null())) {
                rows.iter_mut().for_each(|row| fill(row, name));
            }
        }
        Ok(Rows { graded, rows })
    }

    pub fn has(&self, name: &str) -> bool {
        !self.rows.is_empty() && self.rows.iter().all(|row| field(row, name).is_ok_and(|it| !it.is_null()))
    }

    /// Buckets go from short to long, and other values keep their order.
    fn position(&self, name: &str, value: &Json) -> Option<u64> {
        let row =
            (name == "context.bucket").then(|| self.rows.iter().find(|row| row["context"]["bucket"] == *value))??;
        row["context"]["length"].as_u64()
    }

    /// The different values of a field, each with its number of rows.
    pub fn counts(&self, name: &str) -> Result<Vec<(Json, usize)>> {
        let groups = groups(self.rows.iter(), &[name.to_owned()], |row| *row)?;
        let mut counts: Vec<_> = groups.into_iter().map(|(mut values, rows)| (values.remove(0), rows.len())).collect();
        counts.sort_by_cached_key(|(value, _)| self.position(name, value));
        Ok(counts)
    }

    fn present(&self, names: &[&str]) -> Vec<String> {
        names.iter().filter(|name| self.has(name)).map(|name| (*name).to_owned()).collect()
    }

    fn has_rollouts(&self) -> bool {
        self.graded && self.has("case") && self.rows.iter().any(|row| !row["rollout"].is_null())
    }

    fn question(&self, by: &[&str]) -> Question {
        let cluster = ["lineage", "case"].into_iter().find(|it| self.has(it)).map(str::to_owned);
        let needed = |row: &Json| {
            let names = FACETS.iter().filter_map(|(_, name)| name.split('.').next()).chain(["lineage", "case"]);
            names.filter_map(|name| Some((name, row.get(name)?.clone()))).collect()
        };
        Question {
            rows: self.rows.iter().map(needed).collect(),
            by: self.present(by),
            cluster,
            case: self.has_rollouts().then(|| "case".to_owned()),
            resamples: Some(2000),
            ..Question::default()
        }
    }

    /// Each agent has bars of its own, since a rate over several agents describes none.
    fn rate_chart(&self, title: &str, name: &str) -> Result<Chart> {
        let rates = self.question(&["agent", name]).answer();
        let mut rates = rates.map_err(unreadable)?;
        let position = |rate: &Rate| self.position(name, rate.group.get(name)?);
        rates.sort_by_cached_key(|rate| (rate.group.get("agent").map(plain), position(rate)));
        let bar = |rate: Rate| Bar {
            label: label(rate.group.values()),
            length: rate.rate.unwrap_or(0.0),
            count: rate.trials,
            rate: Some(rate),
        };
        Ok(Chart {
            title: format!("Pass rate by {}", title.to_lowercase()),
            bars: rates.into_iter().map(bar).collect(),
        })
    }

    pub fn charts(&self) -> Result<Vec<Chart>> {
        let chart = |(title, name): &(&str, &str)| {
            if self.graded {
                return self.rate_chart(title, name);
            }
            let counts = self.counts(name)?;
            let title = format!("Cases by {}", title.to_lowercase());
            Ok(Chart::of_counts(&title, counts.iter().map(|(value, count)| (plain(value), *count))))
        };
        FACETS.iter().filter(|(_, name)| *name != "outcome" && self.has(name)).map(chart).collect()
    }

    /// Those of each agent in each setting, if the rows are rollouts.
    pub fn scores(&self) -> Result<Vec<Score>> {
        if !self.has_rollouts() {
            return Ok(Vec::new());
        }
        rollouts::scores(&self.rows, &self.present(&["agent", "setting"]), "outcome", CONFIDENCE).map_err(unreadable)
    }

    /// For each value of `within`, the values of `compared` on the same cases.
    pub fn comparisons(&self, compared: &str, within: &str) -> Result<Vec<(String, Paired)>> {
        if !(self.graded && self.has("case") && self.has(compared)) {
            return Ok(Vec::new());
        }
        let sides = Groups { by: &[compared.to_owned()], within: &[], outcome: "outcome", errors_fail: false };
        let (mut names, mut pairs) = (Vec::new(), Vec::new());
        for (values, rows) in groups(self.rows.iter(), &self.present(&[within]), |row| *row)? {
            pairs.extend(sides.compare(&rows, CONFIDENCE).map_err(unreadable)?);
            names.resize(pairs.len(), label(&values));
        }
        // The page lists no cases, and many agents have many pairs.
        pairs.iter_mut().for_each(|pair| pair.differing = Vec::new());
        Ok(names.into_iter().zip(paired::corrected(pairs)).collect())
    }
}
