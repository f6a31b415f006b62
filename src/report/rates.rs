//! Rates over rows of JSON, by any grouping.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clustered::{self, Cluster};
use super::paired::{self, Entrant};
use super::stats::{self, Bootstrap, Interval};
use super::tally::{Case, Fields, Tally, verdict};
use super::{CONFIDENCE, field, groups};
use crate::source::{Json, Table};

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
    /// Rows that share this field are resampled together. By default each case, or else each row, is its own cluster.
    pub cluster: Option<String>,
    /// Rows that share this field are rollouts of one case. Each case then weighs the same, and counts once in `compare`.
    pub case: Option<String>,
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
    /// With `case`, the mean of the cases' rates.
    pub rate: Option<f64>,
    /// Takes the cases, or else the rows, to be independent.
    pub wilson: Option<Interval>,
    pub clusters: usize,
    /// Wilson's interval, for as many independent trials as the clusters are worth.
    pub interval: Option<Interval>,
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
    /// The pairs in which the first has the higher rate. With one row on each side, only it passed.
    pub only_first: usize,
    pub only_second: usize,
    /// Of McNemar's exact test, or its like for rollouts. It takes the pairs to be independent.
    pub p: f64,
    /// Of the same test on whole clusters.
    pub clustered_p: f64,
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

/// Without a field, each trial is alone.
fn gathered<'a>(trials: &[Trial<'a>], by: Option<&String>) -> Result<Vec<Vec<Trial<'a>>>> {
    Ok(match by {
        Some(name) => split(trials, name)?.into_iter().map(|(_, members)| members).collect(),
        None => trials.iter().map(|trial| vec![*trial]).collect(),
    })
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

    fn outcome(&self) -> &str {
        self.outcome.as_deref().unwrap_or("outcome")
    }

    /// The rate of each case among some trials, as a cluster of its own. Without `case`, each trial is one.
    fn cases(&self, trials: &[Trial]) -> Result<Vec<Cluster>> {
        let of_case = |members: Vec<Trial>| Cluster { sum: tally(&members).0 as f64 / members.len() as f64, size: 1.0 };
        Ok(gathered(trials, self.case.as_ref())?.into_iter().map(of_case).collect())
    }

    fn rate(&self, values: Vec<Json>, rows: &[&Json]) -> Result<Rate> {
        let judged = rows.iter().filter_map(|row| verdict(row, self.outcome()).map(|it| Some((*row, it?))).transpose());
        let all: Vec<Trial> = judged.collect::<Result<_>>()?;
        let clusters = gathered(&all, self.cluster.as_ref().or(self.case.as_ref()))?;
        let confidence = self.confidence.unwrap_or(CONFIDENCE);
        let seed = blake3::hash(&serde_json::to_vec(&(&self.seed, &values))?).into();
        let bootstrap = Bootstrap { resamples: self.resamples.unwrap_or(10_000), confidence, seed };
        let joined =
            |cases: Vec<Cluster>| Cluster { sum: cases.iter().map(|case| case.sum).sum(), size: cases.len() as f64 };
        let sums: Vec<Cluster> =
            clusters.iter().map(|members| self.cases(members).map(joined)).collect::<Result<_>>()?;
        let rate = |weights: &[u32]| {
            let (mut sum, mut size) = (0.0, 0.0);
            for (cluster, weight) in sums.iter().zip(weights) {
                sum += cluster.sum * f64::from(*weight);
                size += cluster.size * f64::from(*weight);
            }
            (size > 0.0).then(|| sum / size)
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
            wilson: match self.case {
                Some(_) => clustered::share_interval(&self.cases(&all)?, confidence),
                None => stats::wilson(passes, trials, confidence),
            },
            clusters: clusters.len(),
            interval: clustered::share_interval(&sums, confidence),
            bootstrap: bootstrap.interval(clusters.len(), rate),
            auc: auc(&once),
            auc_bootstrap: auc(&once).and_then(|_| bootstrap.interval(clusters.len(), auc)),
            repeats: self.repeats.as_ref().map(|name| repeats(&all, name)).transpose()?,
            comparisons: self
                .compare
                .as_ref()
                .map(|pairing| self.comparisons(pairing, &all))
                .transpose()?
                .unwrap_or_default(),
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

    fn comparisons(&self, pairing: &Pairing, trials: &[Trial]) -> Result<Vec<Comparison>> {
        let mut sides = Vec::new();
        for (mut value, members) in split(trials, &pairing.field)? {
            let entrant = |cluster| {
                let fields = Fields { case: &pairing.on, cluster, outcome: self.outcome() };
                let tally = Tally::of(members.iter().map(|(row, _)| *row), fields)?;
                anyhow::Ok(Entrant { name: String::new(), tally })
            };
            let (alone, in_clusters) = (entrant(None)?, entrant(self.cluster.as_deref())?);
            let is_repeated = |(_, case): &(&String, &Case)| case.rollouts() > 1 && self.case.is_none();
            if let Some((key, _)) = alone.tally.0.iter().find(is_repeated) {
                let Pairing { field, on } = pairing;
                bail!(
                    "two rows with `{field}` {} have `{on}` {key:?}; add a field to `by`, or give `case` for rollouts",
                    value[0]
                );
            }
            sides.push((value.remove(0), alone, in_clusters));
        }
        let comparison = |(first, second): (&(Json, Entrant, Entrant), &(Json, Entrant, Entrant))| {
            let alone = paired::compare(&first.1, &second.1, CONFIDENCE);
            Comparison {
                first: first.0.clone(),
                second: second.0.clone(),
                pairs: alone.cases,
                only_first: alone.first_better,
                only_second: alone.second_better,
                p: alone.p.unwrap_or(1.0),
                clustered_p: paired::compare(&first.2, &second.2, CONFIDENCE).p.unwrap_or(1.0),
            }
        };
        Ok(paired::pairs(&sides).map(comparison).collect())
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
