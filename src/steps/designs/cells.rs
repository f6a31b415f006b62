//! A design: quotas over subject, bug type, context bucket and depth.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::bad_input;
use crate::hash;
use crate::source::{Json, Table};
use crate::steps::{Run, Step};
use crate::suite::buckets::Buckets;
use crate::text::suggest;
use crate::workshop::subject::{name_of, without_password};

const MAX_CASES: usize = 1_000_000;

/// Checks a design, and lists its cells.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cells {
    design: Vec<Quota>,
    /// Where the subjects come from.
    subjects: Vec<String>,
    /// The names of the operators that a sequence may use.
    operators: Vec<String>,
    /// Cuts the design down to this many cases, drawn by `seed`. With 0 it stays whole.
    sample: usize,
    seed: Json,
    /// The context buckets that quotas may name, as `baseline` takes them.
    #[serde(default)]
    buckets: Buckets,
}

/// Stands for a cell for each combination of its lists.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Quota {
    /// Each of its cases has it as `group`.
    name: String,
    /// For each cell.
    cases: usize,
    bug_types: Vec<String>,
    depths: Vec<usize>,
    /// By default any bucket will do.
    #[serde(default)]
    buckets: Vec<String>,
    /// Each by its name, or as it is written in `subjects`. By default any subject will do.
    #[serde(default)]
    subjects: Vec<String>,
    /// A fixed sequence of operators for each depth. By default they are drawn by seed.
    #[serde(default)]
    sequences: Table<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub id: String,
    group: String,
    pub cases: usize,
    pub bug_type: String,
    pub depth: usize,
    pub bucket: Option<String>,
    pub subject: Option<String>,
    sequence: Vec<String>,
}

impl Quota {
    fn cells(&self) -> Vec<Cell> {
        fn or_any<T: Clone>(listed: &[T]) -> Vec<Option<T>> {
            if listed.is_empty() { vec![None] } else { listed.iter().cloned().map(Some).collect() }
        }
        let mut cells = Vec::new();
        for bug_type in &self.bug_types {
            for depth in &self.depths {
                for bucket in or_any(&self.buckets) {
                    cells.extend(
                        or_any(&self.subjects).into_iter().map(|it| self.cell(bug_type, *depth, bucket.clone(), it)),
                    );
                }
            }
        }
        cells
    }

    fn cell(&self, bug_type: &str, depth: usize, bucket: Option<String>, subject: Option<String>) -> Cell {
        let narrowed: String = bucket.iter().chain(&subject).map(|it| format!(", {it}")).collect();
        Cell {
            id: format!("{}: {bug_type}, depth {depth}{narrowed}", self.name),
            group: self.name.clone(),
            cases: self.cases,
            bug_type: bug_type.to_owned(),
            depth,
            bucket,
            subject,
            sequence: self.sequences.get(&depth.to_string()).cloned().unwrap_or_default(),
        }
    }
}

impl Step for Cells {
    const NAME: &str = "cells";
    type Output = Vec<Cell>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Cell>> {
        // A repeat may not have the folder that gave a subject its name.
        let locked = |source: &str| run.lock.obeyed()?.recipe.sources.get(&without_password(source)).cloned();
        self.cells(|source| locked(source).unwrap_or_else(|| name_of(source)))
    }
}

impl Cells {
    fn cells(mut self, name_of: impl Fn(&str) -> String) -> Result<Vec<Cell>> {
        // Sites know their subject by its name, and a quota may have written its source.
        for subject in self.design.iter_mut().flat_map(|quota| &mut quota.subjects) {
            if self.subjects.contains(subject) {
                *subject = name_of(subject);
            }
        }
        self.subjects = self.subjects.iter().map(|source| name_of(source)).collect();
        self.design.iter().try_for_each(|quota| self.check(quota))?;
        let mut cells: Vec<Cell> = self.design.iter().flat_map(Quota::cells).collect();
        let mut ids = HashSet::new();
        if let Some(cell) = cells.iter().find(|cell| !ids.insert(&cell.id)) {
            let remedy = "list each value once, or give the quotas different names";
            return Err(bad_input(format!("the design has the cell `{}` twice", cell.id), remedy));
        }
        if cells.iter().fold(0, |sum: usize, cell| sum.saturating_add(cell.cases)) > MAX_CASES {
            return Err(bad_input(format!("the design has more than the limit of {MAX_CASES} cases"), "lower `cases`"));
        }
        if self.sample > 0 {
            let slots = cells.iter_mut().enumerate();
            let slots =
                slots.flat_map(|(index, cell)| (0..std::mem::take(&mut cell.cases)).map(move |slot| (index, slot)));
            let mut slots: Vec<(usize, usize)> = slots.collect();
            hash::shuffle(&mut slots, &self.seed, |slot| *slot);
            slots.iter().take(self.sample).for_each(|(index, _)| cells[*index].cases += 1);
        }
        cells.retain(|cell| cell.cases > 0);
        Ok(cells)
    }

    fn check(&self, quota: &Quota) -> Result<()> {
        let refuse =
            |problem: String, remedy: String| Err(bad_input(format!("the quota `{}` {problem}", quota.name), remedy));
        if let Some(name) = quota.subjects.iter().find(|name| !self.subjects.contains(name)) {
            return refuse(format!("names `{name}`, which is not among the subjects"), suggest(name, &self.subjects));
        }
        for name in &quota.buckets {
            self.buckets.named(Some(name))?;
        }
        for depth in quota.depths.iter().filter(|_| !quota.sequences.is_empty()) {
            let sequence = quota.sequences.get(&depth.to_string()).map(Vec::as_slice).unwrap_or_default();
            if sequence.len() != *depth {
                let remedy = format!("set `sequences.{depth}` to a list of {depth}");
                return refuse(format!("has {} operators for depth {depth}", sequence.len()), remedy);
            }
            if let Some(name) = sequence.iter().find(|name| !self.operators.contains(name)) {
                return refuse(
                    format!("names `{name}`, which is not among `transforms`"),
                    suggest(name, &self.operators),
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    fn cells(mut quota: Json, sample: usize) -> Result<Vec<Cell>> {
        quota["name"] = "q".into();
        quota["cases"] = 3.into();
        quota["bug_types"] = json!(["a", "b"]);
        let subjects =
            ["commons-cli", "https://example.com/x/tool.git@v1", concat!(env!("CARGO_MANIFEST_DIR"), "/docs/")];
        let inputs =
            json!({ "design": [quota], "subjects": subjects, "operators": ["op"], "sample": sample, "seed": 1 });
        given::<Cells>(inputs).cells(name_of)
    }

    #[test]
    fn a_quota_stands_for_each_combination_and_a_sample_keeps_that_many_cases() {
        let quota = json!({ "depths": [0, 1], "sequences": { "1": ["op"] } });
        let whole = cells(quota.clone(), 0).unwrap();
        let ids: Vec<&str> = whole.iter().map(|cell| cell.id.as_str()).collect();
        assert_eq!(ids, ["q: a, depth 0", "q: a, depth 1", "q: b, depth 0", "q: b, depth 1"]);
        assert_eq!(whole[1].sequence, ["op"]);
        assert_eq!(cells(quota, 5).unwrap().iter().map(|cell| cell.cases).sum::<usize>(), 5);
    }

    #[test]
    fn a_quota_names_a_subject_whole_by_its_name_or_its_source() {
        let subject =
            |name: &str| Ok(cells(json!({ "depths": [0], "subjects": [name] }), 0)?.remove(0).subject.unwrap());
        let said = |name: &str| subject(name).unwrap_or_else(|error: anyhow::Error| error.to_string());
        assert_eq!(said("commons-cli"), "commons-cli");
        assert_eq!(said("docs"), "docs");
        assert_eq!(said("tool"), "tool");
        assert_eq!(said("https://example.com/x/tool.git@v1"), "tool");
        assert!(said("commons").ends_with("not among the subjects\n  help: did you mean `commons-cli`?"));
    }
}
