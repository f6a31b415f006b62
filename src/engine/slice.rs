//! Which items of an `each` belong to one shard. It depends only on the lists and the quota.

use std::collections::VecDeque;

use super::Engine;
use super::quota::{Demand, Quota};
use crate::plan::Step;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    /// From 1. The set-up, which has no items, is 0.
    pub index: usize,
    pub count: usize,
}

/// Stands for the result of a step that needs all the shards.
#[derive(Debug, thiserror::Error)]
#[error("this is left to `pipeline merge`")]
pub struct LeftToMerge;

impl LeftToMerge {
    pub fn is<T>(result: &anyhow::Result<T>) -> bool {
        result.as_ref().is_err_and(|it| it.is::<LeftToMerge>())
    }
}

impl Engine {
    /// Shards divide a single child run inside, and many by giving each shard whole ones. A set-up prepares them all.
    pub(super) fn slice_of_child(&self, step: &Step) -> Option<Slice> {
        self.slice.filter(|slice| step.is_sharded && (step.each.is_none() || *slice == Slice::SETUP))
    }
}

impl Slice {
    pub const SETUP: Slice = Slice { index: 0, count: 0 };

    /// Each group is given the share that it has if every item counts. A shard owns whole groups. With fewer groups
    /// than shards, a group's items are dealt out in runs of `stride`, which have work in common.
    pub(super) fn part_of(self, demand: Demand, stride: usize, path: &str) -> Demand {
        let (mut quota, mut shares) = (Quota::new(demand.clone()), vec![0_usize; demand.groups.len()]);
        std::iter::from_fn(|| quota.take()).for_each(|(_, group)| shares[group] += 1);
        let groups: Vec<_> = demand.groups.into_iter().map(|it| it.0).zip(shares).filter(|it| it.1 > 0).collect();
        let lanes = if groups.is_empty() || self.index == 0 { 0 } else { groups.len().max(self.count) };
        // Many small steps must not all start with the first shard.
        let first = usize::from_str_radix(&crate::hash::of(path)[..6], 16).unwrap_or(0);
        let part = |lane: usize| {
            let (items, share) = &groups[lane % groups.len()];
            let ways = (lanes - lane % groups.len()).div_ceil(groups.len());
            let stride = if share / stride >= ways { stride } else { 1 };
            let is_own = |position: &usize| position / stride % ways == lane / groups.len();
            let own: VecDeque<usize> = (0..items.len()).filter(is_own).map(|it| items[it]).collect();
            (own, (0..*share).filter(is_own).count())
        };
        let groups: Vec<_> =
            (0..lanes).filter(|lane| (first + lane) % self.count + 1 == self.index).map(part).collect();
        Demand { wanted: groups.iter().map(|it| it.1).sum(), groups }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The items that run, when those with a true flag count.
    fn run(demand: Demand, items: &[(usize, bool)]) -> Vec<usize> {
        let (mut quota, mut ran) = (Quota::new(demand), Vec::new());
        while let Some((item, group)) = quota.take() {
            ran.push(item);
            if !items[item].1 {
                quota.release(group);
            }
        }
        ran.sort();
        ran
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn shards_share_the_work_and_do_none_twice(
            items in prop::collection::vec((0..4usize, prop::bool::weighted(0.8)), 0..40),
            wanted in 0..45usize,
            count in 1..7usize,
            stride in 1..4usize,
        ) {
            let members = |group| ((0..items.len()).filter(|item| items[*item].0 == group).collect(), wanted);
            let demand = Demand { wanted, groups: (0..4).map(members).collect() };
            let together = |items: &[(usize, bool)]| {
                let part = |index| run(Slice { index, count }.part_of(demand.clone(), stride, "step"), items);
                let mut all: Vec<usize> = (0..=count).flat_map(part).collect();
                all.sort();
                all
            };
            prop_assert!(together(&items).windows(2).all(|it| it[0] != it[1]));
            if count == 1 {
                let alone = run(demand.clone(), &items);
                prop_assert!(together(&items).iter().all(|it| alone.contains(it)));
            }
            let all_count: Vec<_> = items.iter().map(|it| (it.0, true)).collect();
            prop_assert_eq!(together(&all_count), run(demand.clone(), &all_count));
        }
    }
}
