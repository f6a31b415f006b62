//! Estimators. Each is a pure function of its numbers and its seed.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

pub type Interval = [f64; 2];

/// How many standard errors a two-sided interval reaches each way.
pub fn z(confidence: f64) -> f64 {
    Normal::standard().inverse_cdf(0.5 + confidence / 2.0)
}

/// Wilson's score interval. It takes the trials to be independent.
pub fn wilson(passes: usize, trials: usize, confidence: f64) -> Option<Interval> {
    (trials > 0).then(|| wilson_of_share(passes as f64 / trials as f64, trials as f64, confidence))
}

pub fn wilson_of_share(share: f64, trials: f64, confidence: f64) -> Interval {
    let z = z(confidence);
    let centre = share + z * z / (2.0 * trials);
    let scale = 1.0 + z * z / trials;
    let half = z * (share * (1.0 - share) / trials + z * z / (4.0 * trials * trials)).sqrt();
    [((centre - half) / scale).clamp(0.0, share), ((centre + half) / scale).clamp(share, 1.0)]
}

pub struct Bootstrap {
    pub resamples: usize,
    pub confidence: f64,
    pub seed: [u8; 32],
}

impl Bootstrap {
    /// The percentile interval of a statistic, which is given how often each whole cluster was drawn.
    pub fn interval(&self, clusters: usize, statistic: impl Fn(&[u32]) -> Option<f64>) -> Option<Interval> {
        // One cluster would give an interval of no width, which says more than is known.
        if clusters < 2 {
            return None;
        }
        let (mut random, mut weights) = (ChaCha8Rng::from_seed(self.seed), vec![0; clusters]);
        let resample = |_| {
            weights.fill(0);
            for _ in 0..clusters {
                weights[((u128::from(random.next_u64()) * clusters as u128) >> 64) as usize] += 1;
            }
            statistic(&weights)
        };
        let mut values: Vec<f64> = (0..self.resamples).filter_map(resample).collect();
        values.sort_by(f64::total_cmp);
        let tail = (1.0 - self.confidence) / 2.0;
        Some([quantile(&values, tail)?, quantile(&values, 1.0 - tail)?])
    }
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let position = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    Some(below + (above - below) * position.fract())
}

/// The chance that a positive outscores a negative, with ties as half. Each point is a score, whether it is
/// positive, and its weight; they come in order of score.
pub fn auc(points: impl Iterator<Item = (f64, bool, u32)>) -> Option<f64> {
    let (mut wins, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    // The weight of the negatives and the positives at the current score.
    let (mut score, mut tied) = (f64::NAN, [0.0, 0.0]);
    for (next, positive, weight) in points.chain([(f64::NAN, false, 0)]) {
        if next != score {
            wins += tied[1] * (negatives + tied[0] / 2.0);
            (negatives, positives, score, tied) = (negatives + tied[0], positives + tied[1], next, [0.0, 0.0]);
        }
        tied[usize::from(positive)] += f64::from(weight);
    }
    (positives > 0.0 && negatives > 0.0).then(|| wins / (positives * negatives))
}

/// The chance that `k` of the trials, drawn without replacement, hold a pass. None if there are fewer than `k`.
pub fn pass_at(k: usize, passes: usize, trials: usize) -> Option<f64> {
    pass_all(k, trials - passes, trials).map(|all_fail| 1.0 - all_fail)
}

/// The chance that `k` of the trials, drawn without replacement, all pass. None if there are fewer than `k`.
pub fn pass_all(k: usize, passes: usize, trials: usize) -> Option<f64> {
    let next_passes = |drawn: usize| passes.saturating_sub(drawn) as f64 / (trials - drawn) as f64;
    (k <= trials).then(|| (0..k).map(next_passes).product())
}

/// The share of the pairs of trials that agree. None if there is no pair.
pub fn agreement(passes: usize, trials: usize) -> Option<f64> {
    let pairs = |count: usize| (count * count.saturating_sub(1)) as f64;
    (trials > 1).then(|| (pairs(passes) + pairs(trials - passes)) / pairs(trials))
}

/// McNemar's exact two-sided p-value, from the pairs in which only one side passed.
pub fn mcnemar(only_first: usize, only_second: usize) -> f64 {
    let coin = Binomial::new(0.5, (only_first + only_second) as u64).expect("a half is a probability");
    (2.0 * coin.cdf(only_first.min(only_second) as u64)).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn near(got: f64, expected: f64) {
        assert!((got - expected).abs() < 5e-5, "{got} is not {expected}");
    }

    #[test]
    fn wilson_gives_newcombes_worked_examples() {
        for (passes, trials, expected) in
            [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611]), (1, 29, [0.0061, 0.1718])]
        {
            wilson(passes, trials, 0.95).unwrap().into_iter().zip(expected).for_each(|(got, it)| near(got, it));
        }
        assert_eq!(wilson(0, 0, 0.95), None);
    }

    #[test]
    fn counting_estimators_agree_with_counting() {
        near(pass_at(2, 2, 5).unwrap(), 7.0 / 10.0);
        assert_eq!([pass_at(3, 0, 3), pass_at(3, 1, 3), pass_at(4, 1, 3)], [Some(0.0), Some(1.0), None]);
        near(agreement(1, 3).unwrap(), 1.0 / 3.0);
        near(mcnemar(1, 9), 22.0 / 1024.0);
        assert_eq!([mcnemar(0, 0), mcnemar(4, 4)], [1.0, 1.0]);
        let points = [(0.1, false, 1), (0.4, true, 1), (0.4, false, 2), (0.9, true, 1)];
        near(auc(points.into_iter()).unwrap(), 5.0 / 6.0);
        assert_eq!(auc([(0.5, true, 1)].into_iter()), None);
    }
}
