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
    /// The groups that can give more, as (slots taken, group).
    open: BTreeSet<(usize, usize)>,
}

struct Group {
    waiting: VecDeque<usize>,
    most: usize,
    taken: usize,
}

impl Group {
    fn is_open(&self) -> bool {
        !self.waiting.is_empty() && self.taken < self.most
    }
}

impl Quota {
    pub fn new(Demand { wanted, groups }: Demand) -> Quota {
        let groups: Vec<Group> = groups.into_iter().map(|(waiting, most)| Group { waiting, most, taken: 0 }).collect();
        let open = (0..groups.len()).filter(|group| groups[*group].is_open()).map(|it| (0, it)).collect();
        Quota { wanted, taken: 0, groups, open }
    }

    /// The next item and its group. It holds a slot until `release`.
    pub fn take(&mut self) -> Option<(usize, usize)> {
        let &(_, group) = self.open.first().filter(|_| self.taken < self.wanted)?;
        let item = self.groups[group].waiting.pop_front()?;
        self.set_taken(group, self.groups[group].taken + 1);
        Some((item, group))
    }

    /// Frees the slot of an item that did not count.
    pub fn release(&mut self, group: usize) {
        self.set_taken(group, self.groups[group].taken - 1);
    }

    fn set_taken(&mut self, index: usize, taken: usize) {
        let group = &mut self.groups[index];
        self.open.remove(&(group.taken, index));
        self.taken = self.taken + taken - group.taken;
        group.taken = taken;
        if group.is_open() {
            self.open.insert((taken, index));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The items that run when up to `window` are under way and they finish in the order that `luck` gives.
    fn run(items: &[(usize, bool)], wanted: usize, window: usize, luck: &[usize]) -> BTreeSet<usize> {
        let members = |group| ((0..items.len()).filter(|item| items[*item].0 == group).collect(), wanted);
        let mut quota = Quota::new(Demand { wanted, groups: (0..4).map(members).collect() });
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
            if !items[item].1 {
                quota.release(group);
            }
            finished.insert(item);
        }
    }

    #[test]
    fn a_group_that_runs_out_leaves_its_share_to_the_others() {
        let items = [(0, true), (0, false), (1, false), (1, true), (1, true), (1, true), (1, true)];
        assert_eq!(run(&items, 4, 1, &[0]), BTreeSet::from([0, 1, 2, 3, 4, 5]));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn timing_never_changes_which_items_run(
            items in prop::collection::vec((0..4usize, any::<bool>()), 0..40),
            wanted in 0..25usize,
            window in 2..9usize,
            luck in prop::collection::vec(0..9usize, 1..40),
        ) {
            let one_by_one = run(&items, wanted, 1, &[0]);
            let counted = one_by_one.iter().filter(|item| items[**item].1).count();
            prop_assert_eq!(counted, wanted.min(items.iter().filter(|item| item.1).count()));
            prop_assert_eq!(run(&items, wanted, window, &luck), one_by_one);
        }
    }
}
