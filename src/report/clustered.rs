//! Intervals and a paired test for values that come in clusters, as cases come in lineages. Nothing here is random.

use statrs::distribution::{ContinuousCDF, Normal};

use super::stats::{self, Interval};

/// With more clusters that differ than this, the test's distribution is taken to be normal.
const MOST_COUNTED_CLUSTERS: usize = 500;
/// How many different sums the test keeps a probability for.
const MOST_SUMS: f64 = 50_000.0;
/// Sums of fractions that are nearer than this are equal.
const NOISE: f64 = 1e-9;

/// The values of one cluster: their sum, and how many they are.
#[derive(Clone, Copy, Default)]
pub struct Cluster {
    pub sum: f64,
    pub size: f64,
}

/// Gathers values by the name of their cluster.
pub fn clusters<K: Ord>(values: impl Iterator<Item = (K, f64)>) -> Vec<Cluster> {
    let mut gathered = std::collections::BTreeMap::<K, Cluster>::new();
    for (name, value) in values {
        let cluster = gathered.entry(name).or_default();
        cluster.sum += value;
        cluster.size += 1.0;
    }
    gathered.into_values().collect()
}

fn total(clusters: &[Cluster], part: impl Fn(&Cluster) -> f64) -> f64 {
    clusters.iter().map(part).sum()
}

/// The mean of all the values. None if there is none.
pub fn mean(clusters: &[Cluster]) -> Option<f64> {
    (!clusters.is_empty()).then(|| total(clusters, |cluster| cluster.sum) / total(clusters, |cluster| cluster.size))
}

/// How many clusters of one size would say as much as these do, by Kish's formula.
fn effective_count(clusters: &[Cluster]) -> f64 {
    total(clusters, |cluster| cluster.size).powi(2) / total(clusters, |cluster| cluster.size.powi(2))
}

/// The clusters, and one more at each extreme. Clusters that happen to agree would otherwise claim to have no spread.
fn padded(clusters: &[Cluster], extremes: [f64; 2]) -> Vec<Cluster> {
    let size = total(clusters, |cluster| cluster.size) / effective_count(clusters);
    clusters.iter().copied().chain(extremes.map(|value| Cluster { sum: value * size, size })).collect()
}

/// The cluster-robust variance of the mean.
fn variance(clusters: &[Cluster], mean: f64) -> f64 {
    total(clusters, |cluster| (cluster.sum - mean * cluster.size).powi(2))
        / total(clusters, |cluster| cluster.size).powi(2)
}

/// For the mean of values from 0 to 1: Wilson's interval, for as many independent trials as the clusters are worth.
/// With one pass or failure in each cluster, it is Wilson's own.
pub fn share_interval(clusters: &[Cluster], confidence: f64) -> Option<Interval> {
    let share = mean(clusters)?;
    let padded = padded(clusters, [0.0, 1.0]);
    let centre = mean(&padded)?;
    let variance_if_all_or_nothing = centre * (1.0 - centre) / effective_count(&padded);
    let trials = effective_count(clusters) * variance_if_all_or_nothing / variance(&padded, centre);
    Some(stats::wilson_of_share(share, trials, confidence))
}

/// For the mean of differences from -1 to 1. With one pair in each cluster, it is Bonett and Price's interval.
pub fn difference_interval(clusters: &[Cluster], confidence: f64) -> Option<Interval> {
    let difference = mean(clusters)?;
    let padded = padded(clusters, [-1.0, 1.0]);
    let centre = mean(&padded)?;
    let half = stats::z(confidence) * variance(&padded, centre).sqrt();
    Some([(centre - half).clamp(-1.0, difference), (centre + half).clamp(difference, 1.0)])
}

/// The two-sided p-value of the sum of some differences, if each cluster's sum were as likely to have the other sign.
/// With one pair in each cluster, it is McNemar's exact test.
pub fn sign_flip_p(clusters: &[Cluster]) -> f64 {
    let sums: Vec<f64> = clusters.iter().map(|cluster| cluster.sum).filter(|sum| sum.abs() > NOISE).collect();
    if sums.iter().all(|sum| (sum.abs() - sums[0].abs()).abs() < NOISE) {
        let positive = sums.iter().filter(|sum| **sum > 0.0).count();
        return stats::mcnemar(positive, sums.len() - positive);
    }
    if sums.len() > MOST_COUNTED_CLUSTERS {
        let spread = sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt();
        return 2.0 * Normal::standard().cdf(-sums.iter().sum::<f64>().abs() / spread);
    }
    let steps = as_whole_numbers(&sums);
    let [up, down] = [1, -1].map(|sign| steps.iter().map(|step| (step * sign).max(0)).sum::<i64>() as usize);
    // The chance of each total of the steps that point one way, as far as the smaller of the two that were seen.
    let mut chances = vec![0.0; up.min(down) + 1];
    chances[0] = 1.0;
    for step in steps.iter().map(|step| step.unsigned_abs() as usize) {
        for reached in (0..chances.len()).rev() {
            let from_below = reached.checked_sub(step).map_or(0.0, |before| chances[before]);
            chances[reached] = (chances[reached] + from_below) / 2.0;
        }
    }
    (2.0 * chances.iter().sum::<f64>()).min(1.0)
}

/// Multiplies fractions by their common denominator, or rounds them if that is too large. Rounding treats both signs
/// alike, so the test stays valid.
fn as_whole_numbers(fractions: &[f64]) -> Vec<i64> {
    let largest = MOST_SUMS / fractions.iter().map(|fraction| fraction.abs()).sum::<f64>().max(1.0);
    let is_whole = |number: f64| (number - number.round()).abs() < 1e-6;
    let mut scales = (1..=largest as u32).map(f64::from);
    let scale = scales.find(|scale| fractions.iter().all(|fraction| is_whole(fraction * scale))).unwrap_or(largest);
    fractions.iter().map(|fraction| (fraction * scale).round() as i64).collect()
}

/// Holm's correction: the p-values to read when all these tests are looked at together.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let mut corrected = vec![1.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        corrected[index] = highest.min(1.0);
    }
    corrected
}
