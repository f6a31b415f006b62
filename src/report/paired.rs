//! Compares entrants, two at a time, on the cases that both have a verdict for.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::clustered::{self, Cluster};
use super::stats::Interval;
use super::tally::{Case, Fields, Tally, cluster_name};
use super::{groups, label};
use crate::source::Json;

/// An agent, a setting or a run, with its results.
pub struct Entrant {
    pub name: String,
    pub tally: Tally,
}

#[derive(Serialize, JsonSchema)]
pub struct Paired {
    pub first: String,
    pub second: String,
    /// Those that both have a verdict for. Every figure is over these.
    pub cases: usize,
    pub lineages: usize,
    pub first_rate: Option<f64>,
    pub second_rate: Option<f64>,
    /// The first's rate less the second's.
    pub difference: Option<f64>,
    pub interval: Option<Interval>,
    /// Of a test that swaps the two entrants in whole lineages. None without a case.
    pub p: Option<f64>,
    /// `p`, corrected by Holm's method for all the pairs.
    pub holm_p: Option<f64>,
    /// The cases on which the first has the higher rate.
    pub first_better: usize,
    pub second_better: usize,
    pub left_out: LeftOut,
    /// From the first's greatest lead to the second's.
    pub differing: Vec<Differing>,
}

impl Paired {
    /// Whether or not both have a verdict for it.
    pub fn shares_a_case(&self) -> bool {
        self.cases + self.left_out.errors > 0
    }
}

/// Counts of cases.
#[derive(Default, Serialize, JsonSchema)]
pub struct LeftOut {
    /// The second has no row for them.
    pub only_first: usize,
    pub only_second: usize,
    /// Both have rows, but all those of one are in error.
    pub errors: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Differing {
    pub case: String,
    pub difference: f64,
    pub first_passes: usize,
    /// Its rollouts that are not in error.
    pub first_verdicts: usize,
    pub second_passes: usize,
    pub second_verdicts: usize,
}

/// A case that both entrants have a verdict for.
struct Shared<'a> {
    id: &'a str,
    cluster: &'a str,
    first: &'a Case,
    second: &'a Case,
}

impl Shared<'_> {
    fn rates(&self) -> [f64; 2] {
        [self.first, self.second].map(|case| case.rate().unwrap_or_default())
    }

    fn difference(&self) -> f64 {
        let [first, second] = self.rates();
        first - second
    }

    /// Over as many rollouts on each side. A rate from few rollouts is more skewed than one from many, so equal
    /// entrants would not give both signs equally often, as the test assumes.
    fn balanced_difference(&self) -> f64 {
        let pairs = self.first.verdicts.iter().zip(&self.second.verdicts);
        let count = pairs.len() as f64;
        pairs.map(|(first, second)| f64::from(*first) - f64::from(*second)).sum::<f64>() / count
    }

    fn differing(&self) -> Differing {
        Differing {
            case: self.id.to_owned(),
            difference: self.difference(),
            first_passes: self.first.passes(),
            first_verdicts: self.first.verdicts.len(),
            second_passes: self.second.passes(),
            second_verdicts: self.second.verdicts.len(),
        }
    }
}

fn shared<'a>(first: &'a Tally, second: &'a Tally) -> (Vec<Shared<'a>>, LeftOut) {
    let mut shared = Vec::new();
    let mut left_out = LeftOut::default();
    for (id, ours) in &first.0 {
        match second.0.get(id) {
            None => left_out.only_first += 1,
            Some(theirs) if ours.verdicts.is_empty() || theirs.verdicts.is_empty() => left_out.errors += 1,
            Some(theirs) => {
                let cluster = cluster_name(id, ours.cluster.as_ref().or(theirs.cluster.as_ref()));
                shared.push(Shared { id, cluster, first: ours, second: theirs });
            }
        }
    }
    left_out.only_second = second.0.len() - shared.len() - left_out.errors;
    (shared, left_out)
}

pub fn compare(first: &Entrant, second: &Entrant, confidence: f64) -> Paired {
    let (shared, left_out) = shared(&first.tally, &second.tally);
    let clusters = |value: fn(&Shared) -> f64| -> Vec<Cluster> {
        clustered::clusters(shared.iter().map(|case| (case.cluster, value(case))))
    };
    let differences = clusters(|case| case.difference());
    let p = (!shared.is_empty()).then(|| clustered::sign_flip_p(&clusters(|case| case.balanced_difference())));
    let mut differing: Vec<_> = shared.iter().filter(|case| case.difference() != 0.0).map(Shared::differing).collect();
    differing.sort_by(|a, b| b.difference.total_cmp(&a.difference));
    let first_better = differing.iter().filter(|case| case.difference > 0.0).count();
    Paired {
        first: first.name.clone(),
        second: second.name.clone(),
        cases: shared.len(),
        lineages: differences.len(),
        first_rate: clustered::mean(&clusters(|case| case.rates()[0])),
        second_rate: clustered::mean(&clusters(|case| case.rates()[1])),
        difference: clustered::mean(&differences),
        interval: clustered::difference_interval(&differences, confidence),
        p,
        holm_p: p,
        first_better,
        second_better: differing.len() - first_better,
        left_out,
        differing,
    }
}

/// Each item with each later one.
pub fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().enumerate().flat_map(|(index, first)| items[index + 1..].iter().map(move |second| (first, second)))
}

/// Sets each `holm_p`. A pair without a case is no test, and does not count against the others.
pub fn corrected(mut all: Vec<Paired>) -> Vec<Paired> {
    let p_values: Vec<f64> = all.iter().filter_map(|pair| pair.p).collect();
    for (pair, holm_p) in all.iter_mut().filter(|pair| pair.p.is_some()).zip(clustered::holm(&p_values)) {
        pair.holm_p = Some(holm_p);
    }
    all
}

/// Which groups of some rows to compare.
pub struct Groups<'a> {
    pub by: &'a [String],
    /// Only groups that agree on these fields are compared.
    pub within: &'a [String],
    pub outcome: &'a str,
    pub errors_fail: bool,
}

impl Groups<'_> {
    pub fn compare(&self, rows: &[&Json], confidence: f64) -> Result<Vec<Paired>> {
        let mut naming = self.by.to_vec();
        naming.extend(self.within.iter().filter(|name| !self.by.contains(name)).cloned());
        let mut all = Vec::new();
        for (_, alike) in groups(rows.iter().copied(), self.within, |row| *row)? {
            let mut entrants = Vec::new();
            for (values, members) in groups(alike.into_iter(), &naming, |row| *row)? {
                let mut tally = Tally::default();
                for row in members {
                    tally.add(row, Fields::with_outcome(self.outcome), self.errors_fail)?;
                }
                entrants.push(Entrant { name: label(&values), tally });
            }
            all.extend(pairs(&entrants).map(|(first, second)| compare(first, second, confidence)));
        }
        Ok(corrected(all))
    }
}
