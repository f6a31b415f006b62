//! Decides which items of an `each` to start, so that timing never changes the set that runs.
//!
//! An item under way is assumed to count. So an item starts only when a run of one item at a time would also
//! reach it, and no work is ever started past the quota.

use std::collections::{BTreeSet, VecDeque};

#[derive(Clone)]
pub struct Demand {
    /// How many results.
    pub wanted: usize,
    /// The items of each group, and the most results that it may give.
    pub groups: Vec<(VecDeque<usize>, usize)>,
}

pub struct Quota {
    wanted: usize,
    taken: usize,
    groups: Vec<Group>,
    /// The groups that can give more, as (whether it is barren, slots taken, group).
    open: BTreeSet<(bool, usize, usize)>,
    /// After how many misses and no hit a group is barren.
    patience: usize,
}

struct Group {
    waiting: VecDeque<usize>,
    most: usize,
    taken: usize,
    started: usize,
    misses: usize,
    has_hit: bool,
}

impl Group {
    fn is_open(&self) -> bool {
        !self.waiting.is_empty() && self.taken < self.most
    }
}

impl Quota {
    pub fn new(Demand { wanted, groups }: Demand) -> Quota {
        let group = |(waiting, most)| Group { waiting, most, taken: 0, started: 0, misses: 0, has_hit: false };
        let groups: Vec<Group> = groups.into_iter().map(group).collect();
        let open = (0..groups.len()).filter(|group| groups[*group].is_open()).map(|it| (false, 0, it)).collect();
        Quota { wanted, taken: 0, groups, open, patience: usize::MAX }
    }

    /// With 0, no group is ever barren.
    pub fn with_patience(self, misses: usize) -> Quota {
        Quota { patience: if misses == 0 { usize::MAX } else { misses }, ..self }
    }

    /// The next item and its group. It holds a slot until `release`.
    pub fn take(&mut self) -> Option<(usize, usize)> {
        let &(is_barren, _, index) = self.open.first().filter(|_| self.taken < self.wanted)?;
        let group = &self.groups[index];
        // The items under way will tell whether it is this group's turn.
        if !is_barren && !group.has_hit && group.started >= self.patience {
            return None;
        }
        let item = *group.waiting.front()?;
        self.change(index, |group| {
            group.waiting.pop_front();
            group.started += 1;
            group.taken += 1;
        });
        Some((item, index))
    }

    /// Notes whether an item was a hit. A barren group stays so.
    pub fn finish(&mut self, group: usize, is_hit: bool) {
        let patience = self.patience;
        self.change(group, |group| {
            group.has_hit |= is_hit && group.misses < patience;
            group.misses += usize::from(!is_hit);
        });
    }

    /// Frees the slot of an item that did not count.
    pub fn release(&mut self, group: usize) {
        self.change(group, |group| group.taken -= 1);
    }

    fn change(&mut self, index: usize, change: impl FnOnce(&mut Group)) {
        let (group, patience) = (&mut self.groups[index], self.patience);
        let rank = |group: &Group| (!group.has_hit && group.misses >= patience, group.taken, index);
        self.open.remove(&rank(group));
        self.taken -= group.taken;
        change(group);
        self.taken += group.taken;
        if group.is_open() {
            self.open.insert(rank(group));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The items that run when up to `window` are under way and they finish in the order that `luck` gives.
    fn run(items: &[(usize, bool)], wanted: usize, window: usize, luck: &[usize], patience: usize) -> BTreeSet<usize> {
        let members = |group| ((0..items.len()).filter(|item| items[*item].0 == group).collect(), wanted);
        let mut quota = Quota::new(Demand { wanted, groups: (0..4).map(members).collect() }).with_patience(patience);
        let (mut running, mut finished) = (Vec::new(), BTreeSet::new());
        loop {
            while running.len() < window
                && let Some(next) = quota.take()
            {
                running.push(next);
            }
            if running.is_empty() {
                return finished;
            }
            let (item, group) = running.remove(luck[finished.len() % luck.len()] % running.len());
            quota.finish(group, items[item].1);
            if !items[item].1 {
                quota.release(group);
            }
            finished.insert(item);
        }
    }

    #[test]
    fn a_group_that_runs_out_leaves_its_share_to_the_others() {
        let items = [(0, true), (0, false), (1, false), (1, true), (1, true), (1, true), (1, true)];
        assert_eq!(run(&items, 4, 1, &[0], 0), BTreeSet::from([0, 1, 2, 3, 4, 5]));
    }

    #[test]
    fn a_barren_group_waits_until_the_others_have_run_out() {
        let items = [(0, false), (0, false), (0, false), (0, true), (1, true), (1, true)];
        assert_eq!(run(&items, 2, 1, &[0], 2), BTreeSet::from([0, 1, 4, 5]));
        assert_eq!(run(&items, 3, 1, &[0], 2).len(), 6);
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn timing_never_changes_which_items_run(
            items in prop::collection::vec((0..4usize, any::<bool>()), 0..40),
            wanted in 0..25usize,
            window in 2..9usize,
            patience in 0..4usize,
            luck in prop::collection::vec(0..9usize, 1..40),
        ) {
            let one_by_one = run(&items, wanted, 1, &[0], patience);
            let counted = one_by_one.iter().filter(|item| items[**item].1).count();
            prop_assert_eq!(counted, wanted.min(items.iter().filter(|item| item.1).count()));
            prop_assert_eq!(run(&items, wanted, window, &luck, patience), one_by_one);
        }
    }
}
