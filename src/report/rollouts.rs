//! The figures of a group of results in which a case may have several rollouts.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::clustered::{self, Cluster};
use super::stats::{self, Interval};
use super::tally::{Case, Fields, Tally};
use super::{groups, label};
use crate::source::{Json, Table, plain};

#[derive(Serialize, JsonSchema)]
pub struct Score {
    /// The value of each field of `by`.
    pub group: Table,
    /// Those values, as one text.
    pub name: String,
    pub cases: usize,
    /// How many rollouts every case has.
    pub rollouts: usize,
    /// The rollouts in error.
    pub errors: usize,
    /// The mean of the cases' pass rates, with errors left out.
    pub rate: Option<f64>,
    /// The same, with errors as failures.
    pub rate_of_all: Option<f64>,
    /// With `rollouts` as k, and errors left out.
    pub pass_at_k: Option<f64>,
    pub pass_all_k: Option<f64>,
    /// The mean of the cases' mean rewards.
    pub reward: Option<f64>,
    /// Input and output together.
    pub tokens: Option<u64>,
    /// In US dollars. None if a row that used tokens has no cost.
    pub cost: Option<f64>,
    pub format_slips: Option<u64>,
    /// Each k has a row with errors left out, and then one with errors as failures.
    pub by_k: Vec<AtK>,
}

#[derive(Serialize, JsonSchema)]
pub struct AtK {
    pub k: usize,
    pub errors_fail: bool,
    /// Those that have at least k rollouts to count. No other case is in these figures.
    pub cases: usize,
    /// The chance that at least one of k rollouts passes.
    pub pass_at_k: Option<f64>,
    pub pass_at_k_interval: Option<Interval>,
    /// The chance that all of k rollouts pass, also written pass^k.
    pub pass_all_k: Option<f64>,
    pub pass_all_k_interval: Option<Interval>,
}

/// In order of the groups' values.
pub fn scores(rows: &[Json], by: &[String], outcome: &str, confidence: f64) -> Result<Vec<Score>> {
    let score = |(values, rows): (Vec<Json>, Vec<&Json>)| {
        let tally = Tally::of(rows.iter().copied(), Fields::with_outcome(outcome))?;
        let counts = || tally.0.values().map(Case::rollouts);
        let (fewest, most) = (counts().min().unwrap_or(1), counts().max().unwrap_or(1));
        let at = |k, errors_fail| at_k(&tally, k, errors_fail, confidence);
        let whole = at(fewest, false);
        Ok(Score {
            name: label(&values),
            group: by.iter().cloned().zip(values).collect(),
            cases: tally.0.len(),
            rollouts: fewest,
            errors: tally.0.values().map(|case| case.errors).sum(),
            rate: tally.rate(),
            rate_of_all: at(1, true).pass_at_k,
            pass_at_k: whole.pass_at_k,
            pass_all_k: whole.pass_all_k,
            reward: reward(&rows),
            tokens: sum(rows.iter().map(|row| tokens(row))),
            cost: cost(&rows),
            format_slips: sum(rows.iter().map(|row| row["format_slips"].as_u64())),
            by_k: shown_ks(fewest, most).flat_map(|k| [at(k, false), at(k, true)]).collect(),
        })
    };
    groups(rows.iter(), by, |row| *row)?.into_iter().map(score).collect()
}

/// Every k up to 10, then the powers of two and the round numbers, and the counts that the cases have.
fn shown_ks(fewest: usize, most: usize) -> impl Iterator<Item = usize> {
    let is_round = |k: usize| [1, 2, 5].map(|digit| digit * 10_usize.pow(k.ilog10())).contains(&k);
    (1..=most).filter(move |k| *k <= 10 || k.is_power_of_two() || is_round(*k) || [fewest, most].contains(k))
}

/// A case with too few verdicts is left out even if they settle it, since keeping only the settled ones would be a bias.
pub(super) fn at_k(tally: &Tally, k: usize, errors_fail: bool, confidence: f64) -> AtK {
    let counted = |case: &Case| if errors_fail { case.rollouts() } else { case.verdicts.len() };
    let any = tally.clusters(|case| stats::pass_at(k, case.passes(), counted(case)));
    let all = tally.clusters(|case| stats::pass_all(k, case.passes(), counted(case)));
    AtK {
        k,
        errors_fail,
        cases: tally.0.values().filter(|case| counted(case) >= k).count(),
        pass_at_k: clustered::mean(&any),
        pass_at_k_interval: clustered::share_interval(&any, confidence),
        pass_all_k: clustered::mean(&all),
        pass_all_k_interval: clustered::share_interval(&all, confidence),
    }
}

fn reward(rows: &[&Json]) -> Option<f64> {
    let by_case =
        clustered::clusters(rows.iter().filter_map(|row| Some((plain(&row["case"]), row["reward"].as_f64()?))));
    let means: Vec<Cluster> = by_case.iter().map(|case| Cluster { sum: case.sum / case.size, size: 1.0 }).collect();
    clustered::mean(&means)
}

/// None if no part is known.
fn sum(parts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    parts.flatten().reduce(u64::saturating_add)
}

fn tokens(row: &Json) -> Option<u64> {
    sum(["input", "output"].into_iter().map(|side| row["tokens"][side].as_u64()))
}

fn cost(rows: &[&Json]) -> Option<f64> {
    let is_unpriced = |row: &&Json| !row["cost"].is_number() && tokens(row).is_some_and(|count| count > 0);
    let total = rows.iter().filter_map(|row| row["cost"].as_f64()).reduce(|sum, cost| sum + cost);
    total.filter(|_| !rows.iter().any(is_unpriced))
}
