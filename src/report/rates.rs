//! Rates over rows of JSON, by any grouping.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stats::{self, Bootstrap, Interval};
use super::{field, groups};
use crate::source::{Json, Table, plain};

const MAX_RESAMPLES: usize = 1_000_000;

/// Gives rates by any grouping, with intervals, AUC, pass@k and McNemar's test. A field of a nested table is written `context.bucket`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub rows: Vec<Json>,
    /// The fields to group by.
    #[serde(default)]
    pub by: Vec<String>,
    /// The field that holds `pass` or true, `fail` or false, and `error` or none. By default `outcome`.
    pub outcome: Option<String>,
    /// Rows that share this field are resampled together. By default each row is its own cluster.
    pub cluster: Option<String>,
    /// Rows that share this field are trials of one thing, for `repeats`.
    pub repeats: Option<String>,
    /// The field of a number that should be higher for the rows that pass, for `auc`.
    pub score: Option<String>,
    /// For `comparisons`.
    pub compare: Option<Pairing>,
    /// 0.95 by default.
    pub confidence: Option<f64>,
    /// 10,000 by default.
    pub resamples: Option<usize>,
    #[serde(default)]
    pub seed: Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pairing {
    /// The field whose values are compared, two at a time.
    pub field: String,
    /// The field that pairs a row of one value with a row of the other.
    pub on: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Rate {
    /// The value of each field of `by`.
    pub group: Table,
    pub passes: usize,
    /// The denominator: the rows that are not in error.
    pub trials: usize,
    pub errors: usize,
    pub rate: Option<f64>,
    /// Takes the rows to be independent.
    pub wilson: Option<Interval>,
    pub clusters: usize,
    /// The percentile interval from resampling whole clusters.
    pub bootstrap: Option<Interval>,
    pub auc: Option<f64>,
    pub auc_bootstrap: Option<Interval>,
    pub repeats: Option<Repeats>,
    pub comparisons: Vec<Comparison>,
}

#[derive(Serialize, JsonSchema)]
pub struct Repeats {
    /// How many things have 0 passes, 1 pass, and so on.
    by_passes: Vec<usize>,
    /// By k, over the things that have at least k trials.
    pass_at: Table<Option<f64>>,
    /// The share of the pairs of a thing's trials that agree, averaged over the things.
    agreement: Option<f64>,
    /// The share of the things whose trials all agree.
    unanimous: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub first: Json,
    pub second: Json,
    pub pairs: usize,
    pub only_first: usize,
    pub only_second: usize,
    /// Of McNemar's exact test, which takes the pairs to be independent.
    pub p: f64,
}

/// A row that is not in error, and whether it passed.
type Trial<'a> = (&'a Json, bool);

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The passes and the size of some trials.
fn tally(trials: &[Trial]) -> (usize, usize) {
    (trials.iter().filter(|(_, passed)| *passed).count(), trials.len())
}

fn split<'a>(trials: &[Trial<'a>], by: &String) -> Result<Vec<(Vec<Json>, Vec<Trial<'a>>)>> {
    groups(trials.iter().copied(), std::slice::from_ref(by), |(row, _)| *row)
}

impl Question {
    /// In order of the groups' values. With no `by` there is one group, even of no rows.
    pub fn answer(&self) -> Result<Vec<Rate>> {
        ensure!(self.confidence.is_none_or(|it| it > 0.0 && it < 1.0), "`confidence` must be a share, such as 0.95");
        ensure!(
            self.resamples.is_none_or(|it| it <= MAX_RESAMPLES),
            "`resamples` is over the limit of {MAX_RESAMPLES}"
        );
        let mut groups = groups(self.rows.iter(), &self.by, |row| *row)?;
        if groups.is_empty() && self.by.is_empty() {
            groups.push(Default::default());
        }
        groups.into_iter().map(|(values, rows)| self.rate(values, &rows)).collect()
    }

    fn passed(&self, row: &Json) -> Result<Option<bool>> {
        let name = self.outcome.as_deref().unwrap_or("outcome");
        Ok(match plain(field(row, name)?).as_str() {
            "pass" | "true" => Some(true),
            "fail" | "false" => Some(false),
            "error" | "null" => None,
            other => bail!("`{name}` must be pass, fail or error, but is `{other}` in a row"),
        })
    }

    fn rate(&self, values: Vec<Json>, rows: &[&Json]) -> Result<Rate> {
        let judged = rows.iter().filter_map(|row| self.passed(row).map(|it| Some((*row, it?))).transpose());
        let all: Vec<Trial> = judged.collect::<Result<_>>()?;
        let clusters: Vec<Vec<Trial>> = match &self.cluster {
            Some(name) => split(&all, name)?.into_iter().map(|(_, members)| members).collect(),
            None => all.iter().map(|trial| vec![*trial]).collect(),
        };
        let confidence = self.confidence.unwrap_or(0.95);
        let seed = blake3::hash(&serde_json::to_vec(&(&self.seed, &values))?).into();
        let bootstrap = Bootstrap { resamples: self.resamples.unwrap_or(10_000), confidence, seed };
        let tallies: Vec<_> = clusters.iter().map(|it| tally(it)).collect();
        let rate = |weights: &[u32]| {
            let add = |(passes, trials), (it, weight): (&(usize, usize), &u32)| {
                (passes + it.0 * *weight as usize, trials + it.1 * *weight as usize)
            };
            let (passes, trials) = tallies.iter().zip(weights).fold((0, 0), add);
            (trials > 0).then(|| passes as f64 / trials as f64)
        };
        let points = self.points(&clusters)?;
        let auc =
            |weights: &[u32]| stats::auc(points.iter().map(|(score, passed, at)| (*score, *passed, weights[*at])));
        let ((passes, trials), once) = (tally(&all), vec![1; clusters.len()]);
        Ok(Rate {
            group: self.by.iter().cloned().zip(values).collect(),
            passes,
            trials,
            errors: rows.len() - trials,
            rate: rate(&once),
            wilson: stats::wilson(passes, trials, confidence),
            clusters: clusters.len(),
            bootstrap: bootstrap.interval(clusters.len(), rate),
            auc: auc(&once),
            auc_bootstrap: auc(&once).and_then(|_| bootstrap.interval(clusters.len(), auc)),
            repeats: self.repeats.as_ref().map(|name| repeats(&all, name)).transpose()?,
            comparisons: self.compare.as_ref().map(|it| it.comparisons(&all)).transpose()?.unwrap_or_default(),
        })
    }

    /// Each trial's score, outcome and cluster, in order of score.
    fn points(&self, clusters: &[Vec<Trial>]) -> Result<Vec<(f64, bool, usize)>> {
        let Some(name) = &self.score else { return Ok(Vec::new()) };
        let mut points = Vec::new();
        for (cluster, (row, passed)) in
            clusters.iter().enumerate().flat_map(|(at, it)| it.iter().map(move |it| (at, it)))
        {
            let Some(score) = field(row, name)?.as_f64() else { bail!("`{name}` is not a number in a row") };
            points.push((score, *passed, cluster));
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(points)
    }
}

fn repeats(trials: &[Trial], name: &String) -> Result<Repeats> {
    let things: Vec<(usize, usize)> = split(trials, name)?.iter().map(|(_, members)| tally(members)).collect();
    let most = things.iter().map(|(_, trials)| *trials).max().unwrap_or(0);
    let pass_at = |k| mean(things.iter().filter_map(|(passes, trials)| stats::pass_at(k, *passes, *trials)));
    let agreements = || things.iter().filter_map(|(passes, trials)| stats::agreement(*passes, *trials));
    Ok(Repeats {
        by_passes: (0..=most).map(|count| things.iter().filter(|(passes, _)| *passes == count).count()).collect(),
        pass_at: (1..=most.min(100)).map(|k| (k.to_string(), pass_at(k))).collect(),
        agreement: mean(agreements()),
        unanimous: mean(agreements().map(|it| f64::from(it == 1.0))),
    })
}

impl Pairing {
    fn comparisons(&self, trials: &[Trial]) -> Result<Vec<Comparison>> {
        let mut sides = Vec::new();
        for (mut value, members) in split(trials, &self.field)? {
            let mut outcomes = BTreeMap::new();
            for (row, passed) in members {
                let key = field(row, &self.on)?.to_string();
                if outcomes.insert(key.clone(), passed).is_some() {
                    bail!("two rows with `{}` {} have `{}` {key}; add a field to `by`", self.field, value[0], self.on);
                }
            }
            sides.push((value.remove(0), outcomes));
        }
        let mut comparisons = Vec::new();
        for (index, (first, ours)) in sides.iter().enumerate() {
            for (second, theirs) in &sides[index + 1..] {
                let pairs: Vec<_> = ours.iter().filter_map(|(key, own)| Some((*own, *theirs.get(key)?))).collect();
                let [only_first, only_second] =
                    [(true, false), (false, true)].map(|wanted| pairs.iter().filter(|it| **it == wanted).count());
                let (first, second, p) = (first.clone(), second.clone(), stats::mcnemar(only_first, only_second));
                comparisons.push(Comparison { first, second, pairs: pairs.len(), only_first, only_second, p });
            }
        }
        Ok(comparisons)
    }
}
