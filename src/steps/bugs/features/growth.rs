//! Grows a feature from one public function, by what calls what and by which tests need it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::hash;
use crate::source::Json;
use crate::syntax::stubs::Removable;
use crate::text::words;

/// A function with fewer lines of statements is little to write, so it is taken last.
const FEWEST_LINES: usize = 3;

pub struct Routine {
    /// In the suite.
    pub id: usize,
    pub path: String,
    pub syntax: Removable,
    /// The tests that reach it, by their place in the baseline.
    tests: HashSet<usize>,
    /// How often its code has each word.
    words: HashMap<String, usize>,
}

impl Routine {
    pub fn new(id: usize, path: String, syntax: Removable, tests: HashSet<usize>) -> Routine {
        let mut counts = HashMap::new();
        words(&syntax.code).for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        Routine { id, path, syntax, tests, words: counts }
    }

    fn name(&self) -> &String {
        &self.syntax.function.name
    }

    fn lines(&self) -> usize {
        self.syntax.statements.lines().count()
    }

    fn names(&self, other: &Routine) -> bool {
        self.words.contains_key(other.name())
    }
}

pub struct Feature<'a> {
    /// The one that it grew from is first.
    pub public: Vec<&'a Routine>,
    pub helpers: Vec<&'a Routine>,
}

pub struct Project {
    routines: Vec<Routine>,
    /// How many methods each test has.
    weights: Vec<usize>,
    /// How often each word stands in the code and the tests.
    words: HashMap<String, usize>,
}

impl Project {
    pub fn new(routines: Vec<Routine>, weights: Vec<usize>, words: HashMap<String, usize>) -> Project {
        Project { routines, weights, words }
    }

    fn methods<'a>(&self, tests: impl IntoIterator<Item = &'a usize>) -> usize {
        tests.into_iter().map(|test| self.weights[*test]).sum()
    }

    pub fn features(&self, size: usize, max_share: f64, count: usize, seed: &Json) -> Vec<Feature<'_>> {
        let most = (self.weights.iter().sum::<usize>() as f64 * max_share) as usize;
        // Without docs, nothing would say what the tests expect of a function.
        let is_target = |it: &&Routine| it.syntax.is_public && it.syntax.is_documented && !it.tests.is_empty();
        let mut targets: Vec<&Routine> = self.routines.iter().filter(is_target).collect();
        hash::shuffle(&mut targets, seed, |it| (it.path.clone(), it.syntax.function.line));
        targets.sort_by_key(|it| (self.methods(&it.tests) > most, it.lines() < FEWEST_LINES));

        let (mut seen, mut used, mut features) = (HashSet::new(), HashSet::new(), Vec::new());
        for may_overlap in [false, true] {
            for first in &targets {
                if features.len() == count || used.contains(&first.id) != may_overlap {
                    continue;
                }
                let Some(public) = self.grown(first, &targets, &used, size, most) else { continue };
                let ids: BTreeSet<usize> = public.iter().map(|it| it.id).collect();
                used.extend(ids.iter().copied());
                if seen.insert(ids) {
                    features.push(Feature { helpers: self.helpers_of(&public), public });
                }
            }
        }
        features
    }

    /// None if too few functions belong with it.
    fn grown<'a>(
        &self,
        first: &'a Routine,
        targets: &[&'a Routine],
        used: &HashSet<usize>,
        size: usize,
        most: usize,
    ) -> Option<Vec<&'a Routine>> {
        let (mut public, mut tests) = (vec![first], first.tests.clone());
        while public.len() < size {
            let room = most.saturating_sub(self.methods(&tests));
            let rank = |next: &'a Routine| {
                let more = self.methods(next.tests.difference(&tests));
                let is_linked = public.iter().any(|own| own.names(next) || next.names(own));
                let is_beside = public.iter().any(|own| own.path == next.path);
                let belongs = is_linked || !next.tests.is_disjoint(&tests);
                let is_small = next.lines() < FEWEST_LINES;
                let drawbacks = [used.contains(&next.id), !is_linked && !is_beside, is_small, more > 0, !is_linked];
                (belongs && more <= room).then_some(((drawbacks, Reverse(next.lines())), next))
            };
            let others = targets.iter().copied().filter(|next| public.iter().all(|own| own.id != next.id));
            let (_, next) = others.filter_map(rank).min_by_key(|(rank, _)| *rank)?;
            tests.extend(&next.tests);
            public.push(next);
        }
        Some(public)
    }

    /// The private functions that nothing else names.
    fn helpers_of<'a>(&'a self, public: &[&'a Routine]) -> Vec<&'a Routine> {
        let mut gone = public.to_vec();
        loop {
            let is_only_theirs = |helper: &&Routine| {
                let mentions = |it: &Routine| it.words.get(helper.name()).copied().unwrap_or(0);
                let theirs: usize = gone.iter().map(|it| mentions(it)).sum();
                let is_new = gone.iter().all(|it| it.id != helper.id);
                is_new && theirs > 0 && self.words.get(helper.name()) == Some(&(theirs + mentions(helper)))
            };
            match self.routines.iter().filter(|it| it.syntax.deletion.is_some()).find(is_only_theirs) {
                Some(helper) => gone.push(helper),
                None => return gone.split_off(public.len()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::spec::{Kind, Library};
    use crate::syntax::Language;

    #[test]
    fn a_feature_has_what_only_its_tests_need_and_the_helpers_that_only_it_names() {
        let code = "def export():\n 'Does a thing.'\n a = quote(_rows())\n b = core()\n return _shared()\n\
            def quote():\n 'Does a thing.'\n return 1\ndef core():\n 'Does a thing.'\n return _shared()\ndef bare():\n return 1\n\
            def _rows():\n return _cells()\ndef _cells():\n return 1\ndef _shared():\n return 1\n";
        let reach: [&[usize]; 7] = [&[0], &[0], &[0, 1, 2, 3], &[0], &[0], &[0], &[0, 1, 2, 3]];
        let library = Library::default();
        let python = Language::compile(&library.get(Kind::Languages, "python").unwrap(), &library).unwrap();
        let removables = Arc::new(python).parse(code.as_bytes()).unwrap().removables().unwrap();
        let routines = removables.into_iter().enumerate();
        let routines =
            routines.map(|(id, it)| Routine::new(id, "a.py".into(), it, reach[id].iter().copied().collect()));
        let mut counts = HashMap::new();
        words(code).for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        let project = Project::new(routines.collect(), vec![1; 4], counts);

        let features = project.features(2, 0.5, 1, &Json::Null);
        let names = |routines: &[&Routine]| Vec::from_iter(routines.iter().map(|it| it.name().clone()));
        assert_eq!(names(&features[0].public), ["export", "quote"]);
        assert_eq!(names(&features[0].helpers), ["_rows", "_cells"]);
        assert!(project.features(4, 0.5, 9, &Json::Null).is_empty());
    }
}
