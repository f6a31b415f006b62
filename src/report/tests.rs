//! The statistics against plain counting, and against simulated truth. `--nocapture` shows the simulations' figures.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::json;

use super::clustered::{self, Cluster};
use super::paired::{self, Entrant, Groups};
use super::rates::Question;
use super::tally::{Case, Tally};
use super::{rollouts, stats};
use crate::source::Json;

#[track_caller]
fn near(got: f64, expected: f64) {
    assert!((got - expected).abs() < 1e-9, "{got} is not {expected}");
}

fn uniform(random: &mut ChaCha8Rng) -> f64 {
    f64::from(random.next_u32()) / f64::from(u32::MAX)
}

const CASES: usize = 14;
const ROLLOUTS: usize = 5;

/// Two agents on the same cases, in lineages of one to three. One rollout in seven is in error.
fn seeded_rows(seed: u64) -> Vec<Json> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut rows = Vec::new();
    for case in 0..CASES {
        for agent in ["a", "b"] {
            let skill = uniform(&mut random);
            for rollout in 1..=ROLLOUTS {
                let passed = uniform(&mut random) < skill;
                let outcome = (uniform(&mut random) > 1.0 / 7.0).then_some(passed);
                let lineage = lineage_of(case);
                rows.push(
                    json!({ "case": case, "lineage": lineage, "agent": agent, "rollout": rollout, "outcome": outcome }),
                );
            }
        }
    }
    rows
}

fn lineage_of(case: usize) -> usize {
    [0, 0, 0, 1, 1, 2, 3, 4, 4, 5, 6, 6, 7, 8][case]
}

fn verdicts(rows: &[Json], agent: &str, case: usize, errors_fail: bool) -> Vec<bool> {
    let own = rows.iter().filter(|row| row["agent"] == agent && row["case"] == case);
    own.filter_map(|row| row["outcome"].as_bool().or(errors_fail.then_some(false))).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The share of all the ways to choose `k` verdicts in which the number of passes is `wanted`.
fn share_of_choices(verdicts: &[bool], k: usize, wanted: impl Fn(usize) -> bool) -> f64 {
    let choices = (0..1_u32 << verdicts.len()).filter(|choice| choice.count_ones() as usize == k);
    let passes = |choice: u32| (0..verdicts.len()).filter(|at| choice >> at & 1 == 1 && verdicts[*at]).count();
    mean(&Vec::from_iter(choices.map(|choice| f64::from(wanted(passes(choice))))))
}

/// The share of all the ways to give the sums signs whose total is as far from 0.
fn share_of_signs(sums: &[f64]) -> f64 {
    let total = |signs: u32| {
        sums.iter().enumerate().map(|(at, sum)| if signs >> at & 1 == 1 { -sum } else { *sum }).sum::<f64>()
    };
    mean(&Vec::from_iter((0..1 << sums.len()).map(|signs| f64::from(total(signs).abs() >= total(0).abs() - 1e-9))))
}

#[test]
fn pass_at_k_and_pass_all_k_are_what_counting_every_choice_gives() {
    for seed in 0..10 {
        let rows = seeded_rows(seed);
        for score in rollouts::scores(&rows, &["agent".into()], "outcome", 0.95).unwrap() {
            assert_eq!((score.cases, score.rollouts, score.by_k.len()), (CASES, ROLLOUTS, 2 * ROLLOUTS));
            for at in &score.by_k {
                let all = (0..CASES).map(|case| verdicts(&rows, &score.name, case, at.errors_fail));
                let counted: Vec<_> = all.filter(|verdicts| verdicts.len() >= at.k).collect();
                let expected = |wanted: &dyn Fn(usize) -> bool| {
                    mean(&Vec::from_iter(counted.iter().map(|verdicts| share_of_choices(verdicts, at.k, wanted))))
                };
                assert_eq!(at.cases, counted.len());
                near(at.pass_at_k.unwrap(), expected(&|passes| passes > 0));
                near(at.pass_all_k.unwrap(), expected(&|passes| passes == at.k));
            }
        }
    }
}

#[test]
fn the_paired_test_is_what_swapping_every_set_of_lineages_gives() {
    for seed in 0..10 {
        let rows = seeded_rows(seed);
        let (mut sums, mut differences) = ([0.0; 9], Vec::new());
        for case in 0..CASES {
            let [ours, theirs] = ["a", "b"].map(|agent| verdicts(&rows, agent, case, false));
            let rate = |verdicts: &[bool]| mean(&Vec::from_iter(verdicts.iter().map(|passed| f64::from(*passed))));
            let both = ours.len().min(theirs.len());
            sums[lineage_of(case)] += rate(&ours[..both]) - rate(&theirs[..both]);
            differences.push(rate(&ours) - rate(&theirs));
        }
        let agents = Groups { by: &["agent".into()], within: &[], outcome: "outcome", errors_fail: false };
        let pair = &agents.compare(&Vec::from_iter(&rows), 0.95).unwrap()[0];
        near(pair.p.unwrap(), share_of_signs(&sums));
        near(pair.difference.unwrap(), mean(&differences));

        let compare = json!({ "field": "agent", "on": "case" });
        let inputs = json!({ "rows": rows, "case": "case", "cluster": "lineage", "compare": compare, "resamples": 0 });
        let table = serde_json::from_value::<Question>(inputs).unwrap().answer().unwrap();
        near(table[0].comparisons[0].clustered_p, share_of_signs(&sums));
    }
}

fn alone(values: impl IntoIterator<Item = f64>) -> Vec<Cluster> {
    values.into_iter().map(|sum| Cluster { sum, size: 1.0 }).collect()
}

#[test]
fn sums_with_no_common_denominator_or_in_great_number_give_nearly_the_exact_p() {
    let sums: Vec<f64> = (1..=14).map(|number| f64::from(number).sin() + 0.3).collect();
    assert!((clustered::sign_flip_p(&alone(sums.clone())) - share_of_signs(&sums)).abs() < 0.002);
    let many = [vec![1.0; 1050], vec![-1.0; 950], vec![0.5]].concat();
    assert!((clustered::sign_flip_p(&alone(many)) - stats::mcnemar(1050, 950)).abs() < 0.003);
}

#[test]
fn independent_trials_give_the_textbook_figures() {
    for (passes, trials) in [(0, 20), (1, 29), (81, 263), (7, 7)] {
        let interval =
            clustered::share_interval(&alone((0..trials).map(|trial| f64::from(trial < passes))), 0.95).unwrap();
        interval.into_iter().zip(stats::wilson(passes, trials, 0.95).unwrap()).for_each(|(got, own)| near(got, own));
    }
    let differences = alone([vec![1.0; 7], vec![-1.0], vec![0.0; 13]].concat());
    near(clustered::sign_flip_p(&differences), 18.0 / 256.0);
    let (first, second) = (8.0 / 23.0, 2.0 / 23.0_f64);
    let half = stats::z(0.95) * ((first + second - (first - second).powi(2)) / 23.0).sqrt();
    near(clustered::difference_interval(&differences, 0.95).unwrap()[0], first - second - half);
    assert_eq!(clustered::holm(&[0.25, 0.0625, 0.75, 0.078125]), [0.5, 0.25, 0.75, 0.25]);
}

#[test]
fn copies_of_a_rollout_or_of_a_case_add_no_certainty() {
    let table = |copies: usize| {
        let row = |agent: &str, lineage: usize, copy: usize| {
            let case = format!("{lineage}-{}", copy % 2);
            json!({ "agent": agent, "case": case, "lineage": lineage, "outcome": agent == "a" && lineage < 4 })
        };
        let of_agent = |agent| (0..6).flat_map(move |lineage| (0..copies).map(move |copy| row(agent, lineage, copy)));
        let rows: Vec<Json> = ["a", "b"].into_iter().flat_map(of_agent).collect();
        let scores = rollouts::scores(&rows, &["agent".into()], "outcome", 0.95).unwrap();
        let agents = Groups { by: &["agent".into()], within: &[], outcome: "outcome", errors_fail: false };
        let pair = agents.compare(&Vec::from_iter(&rows), 0.95).unwrap().remove(0);
        let intervals = scores.iter().flat_map(|score| score.by_k[0].pass_at_k_interval).chain(pair.interval);
        Vec::from_iter(intervals.flatten().chain(pair.p))
    };
    table(1).into_iter().zip(table(10)).for_each(|(once, copied)| near(copied, once));
}

#[test]
fn sums_leave_out_what_is_unknown_and_no_cost_is_made_up() {
    let score = |last: Json| {
        let rows = [
            json!({ "case": 1, "outcome": "pass", "reward": 1, "tokens": { "input": 5, "output": 2 }, "cost": 0.5, "format_slips": 2 }),
            json!({ "case": 1, "outcome": "fail", "reward": 0.5 }),
            json!({ "case": 2, "outcome": "fail", "reward": 0.25 }),
            last,
        ];
        let score = rollouts::scores(&rows, &[], "outcome", 0.95).unwrap().remove(0);
        json!([score.rate, score.rate_of_all, score.reward, score.tokens, score.cost, score.format_slips])
    };
    assert_eq!(
        score(json!({ "case": 3, "outcome": "error", "reward": null })),
        json!([0.25, 1.0 / 6.0, 0.5, 7, 0.5, 2])
    );
    let unpriced = json!({ "case": 2, "outcome": "error", "tokens": { "input": 1 }, "cost": null });
    assert_eq!(score(unpriced), json!([0.25, 0.25, 0.5, 8, null, 2]));
}

/// A benchmark whose lineages are each easy or hard for an agent, and equally so for all their cases.
struct World {
    lineages: usize,
    /// The numbers of cases of the lineages, in turn.
    sizes: &'static [usize],
    /// Of the first agent and of the second.
    rollouts: [usize; 2],
    /// The share of the lineages that are easy.
    easy: f64,
    /// The chances to pass in an easy lineage, and in a hard one.
    chances: [f64; 2],
}

impl World {
    fn entrant(&self, rollouts: usize, random: &mut ChaCha8Rng) -> Entrant {
        let mut tally = Tally::default();
        for (lineage, size) in (0..self.lineages).zip(self.sizes.iter().cycle()) {
            let chance = self.chances[usize::from(uniform(random) >= self.easy)];
            for case in 0..*size {
                let verdicts = (0..rollouts).map(|_| uniform(random) < chance).collect();
                tally.0.insert(
                    format!("{lineage}-{case}"),
                    Case { cluster: Some(lineage.to_string()), verdicts, errors: 0 },
                );
            }
        }
        Entrant { name: String::new(), tally }
    }

    /// For two equal agents: how often the intervals of pass@1, pass@3, pass^3 and the difference hold the truth, how
    /// often p is below 0.05, and how often the first interval would hold if it took the rows to be independent.
    fn simulate(&self, runs: usize) -> [f64; 6] {
        let truth = |of: fn(f64) -> f64| self.easy * of(self.chances[0]) + (1.0 - self.easy) * of(self.chances[1]);
        let holds =
            |interval: Option<[f64; 2]>, truth: f64| interval.is_some_and(|[low, high]| (low..=high).contains(&truth));
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut counts = [0.0; 6];
        for _ in 0..runs {
            let [first, second] = self.rollouts.map(|rollouts| self.entrant(rollouts, &mut random));
            let [one, three] = [1, 3].map(|k| rollouts::at_k(&first.tally, k, false, 0.95));
            let pair = paired::compare(&first, &second, 0.95);
            let passes = first.tally.0.values().map(Case::passes).sum();
            let events = [
                holds(one.pass_at_k_interval, truth(|chance| chance)),
                holds(three.pass_at_k_interval, truth(|chance| 1.0 - (1.0 - chance).powi(3))),
                holds(three.pass_all_k_interval, truth(|chance| chance.powi(3))),
                holds(pair.interval, 0.0),
                pair.p.unwrap() < 0.05,
                holds(stats::wilson(passes, first.tally.0.len() * self.rollouts[0], 0.95), truth(|chance| chance)),
            ];
            counts.iter_mut().zip(events).for_each(|(count, happened)| *count += f64::from(happened));
        }
        counts.map(|count| count / runs as f64)
    }
}

#[test]
#[ignore = "simulates for ten seconds; run by tests/run --full"]
fn intervals_hold_the_truth_and_equal_agents_are_seldom_told_apart() {
    for world in [
        World { lineages: 10, sizes: &[3], rollouts: [5, 5], easy: 0.5, chances: [0.9, 0.1] },
        World { lineages: 30, sizes: &[1], rollouts: [5, 5], easy: 0.5, chances: [0.6, 0.4] },
        World { lineages: 30, sizes: &[1, 1, 2, 8], rollouts: [5, 5], easy: 0.4, chances: [0.9, 0.1] },
        World { lineages: 30, sizes: &[2], rollouts: [5, 5], easy: 0.1, chances: [0.9, 0.01] },
        World { lineages: 15, sizes: &[1], rollouts: [10, 1], easy: 0.5, chances: [0.15, 0.05] },
        World { lineages: 100, sizes: &[1, 3], rollouts: [3, 3], easy: 0.7, chances: [0.95, 0.2] },
    ] {
        let [coverage @ .., false_positives, if_independent] = world.simulate(2000);
        let World { lineages, sizes, rollouts, .. } = world;
        println!(
            "{lineages} lineages of {sizes:?}, {rollouts:?} rollouts: {coverage:?}, {false_positives}, {if_independent}"
        );
        assert!(coverage.iter().all(|share| *share > 0.92) && false_positives < 0.06);
    }
}
