//! Rows of results, gathered by case. The rollouts of a case are not independent, so every figure starts from here.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::clustered::{self, Cluster};
use super::field;
use crate::source::{Json, plain};

/// The names of the fields that a tally reads.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub case: &'a str,
    /// A case without a value here is a cluster of its own.
    pub cluster: Option<&'a str>,
    pub outcome: &'a str,
}

impl Fields<'_> {
    /// Those of `results.jsonl`.
    pub fn with_outcome(outcome: &str) -> Fields<'_> {
        Fields { case: "case", cluster: Some("lineage"), outcome }
    }
}

#[derive(Clone, Default)]
pub struct Case {
    pub cluster: Option<String>,
    /// Whether each rollout that is not in error passed, in the order of the rows.
    pub verdicts: Vec<bool>,
    pub errors: usize,
}

/// By id.
#[derive(Clone, Default)]
pub struct Tally(pub BTreeMap<String, Case>);

/// Whether a row passed. None for one in error.
pub fn verdict(row: &Json, outcome: &str) -> Result<Option<bool>> {
    Ok(match plain(field(row, outcome)?).as_str() {
        "pass" | "true" => Some(true),
        "fail" | "false" => Some(false),
        "error" | "null" => None,
        other => bail!("`{outcome}` must be pass, fail or error, but is `{other}` in a row"),
    })
}

impl Case {
    pub fn passes(&self) -> usize {
        self.verdicts.iter().filter(|passed| **passed).count()
    }

    pub fn rollouts(&self) -> usize {
        self.verdicts.len() + self.errors
    }

    /// None if every rollout is in error.
    pub fn rate(&self) -> Option<f64> {
        (!self.verdicts.is_empty()).then(|| self.passes() as f64 / self.verdicts.len() as f64)
    }
}

/// What a case's cluster is known by. A lineage and a case of one name are one cluster: a lineage may be named after its first case.
pub fn cluster_name<'a>(id: &'a str, cluster: Option<&'a String>) -> &'a str {
    cluster.map_or(id, String::as_str)
}

impl Tally {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Json>, fields: Fields) -> Result<Tally> {
        let mut tally = Tally::default();
        rows.into_iter().try_for_each(|row| tally.add(row, fields, false))?;
        Ok(tally)
    }

    pub fn add(&mut self, row: &Json, fields: Fields, errors_fail: bool) -> Result<()> {
        let case = self.0.entry(plain(field(row, fields.case)?)).or_default();
        if case.cluster.is_none() {
            case.cluster =
                fields.cluster.and_then(|name| field(row, name).ok()).filter(|value| !value.is_null()).map(plain);
        }
        match verdict(row, fields.outcome)?.or(errors_fail.then_some(false)) {
            Some(passed) => case.verdicts.push(passed),
            None => case.errors += 1,
        }
        Ok(())
    }

    /// The mean of the cases' rates. None if no case has a verdict.
    pub fn rate(&self) -> Option<f64> {
        clustered::mean(&self.clusters(Case::rate))
    }

    /// A value for each case that has one, by cluster.
    pub fn clusters(&self, value: impl Fn(&Case) -> Option<f64>) -> Vec<Cluster> {
        let named =
            self.0.iter().filter_map(|(id, case)| Some((cluster_name(id, case.cluster.as_ref()), value(case)?)));
        clustered::clusters(named)
    }
}
