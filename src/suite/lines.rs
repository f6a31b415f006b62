//! Which test methods run each block, and so which of them can notice an edit.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::{Store, Tree};
use crate::syntax::File;
use crate::syntax::blocks::{Entries, Entry};
use crate::workshop::environment::Environment;

/// The probes that each method of a test or class ran. The empty name stands for all its methods.
pub type Trace = Vec<(String, Vec<u32>)>;

/// What tracing found. The cache keeps it, and a lock does not, since it is large and decides no verdict.
#[derive(Default, Serialize, Deserialize)]
pub struct Traces {
    pub by_test: BTreeMap<String, Trace>,
    /// For each file, the place and id of each probe.
    pub entries: BTreeMap<String, Vec<(Entry, u32)>>,
}

pub struct Lines {
    tests: Vec<String>,
    methods: Vec<String>,
    probes: HashMap<String, HashMap<Entry, u32>>,
    /// For each probe, the tests and the methods that run it.
    runners: HashMap<u32, Vec<(u32, u32)>>,
}

/// The part of one test or class that runs an edit.
#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    /// In the order in which they ran.
    pub methods: Vec<String>,
    /// Whether the edit runs outside them, as in a set-up, or the runner does not tell methods apart.
    pub is_whole: bool,
}

impl Reach {
    pub const WHOLE: Reach = Reach { methods: Vec::new(), is_whole: true };
}

pub struct Probes {
    pub ids: Vec<u32>,
    /// Whether a test that runs one has come to the edit's own block.
    pub are_nearest: bool,
}

impl Lines {
    pub fn new(traces: Traces) -> Lines {
        let (mut tests, mut methods, mut runners) = (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for (test, trace) in traces.by_test {
            for (method, probes) in trace {
                let runner = (tests.len() as u32, methods.len() as u32);
                probes.into_iter().for_each(|probe| runners.entry(probe).or_default().push(runner));
                methods.push(method);
            }
            tests.push(test);
        }
        let probes = traces.entries.into_iter().map(|(path, entries)| (path, HashMap::from_iter(entries))).collect();
        Lines { tests, methods, probes, runners }
    }

    /// The probes of which one must run before a tree acts unlike the clean one. None if that cannot be told.
    pub fn probes_before(&self, store: &Store, environment: &Environment, tree: &Tree) -> Result<Option<Probes>> {
        let mut probes = Probes { ids: Vec::new(), are_nearest: true };
        for path in tree.differences(&environment.tree) {
            let sources =
                (environment.source(store, &environment.tree, &path)?, environment.source(store, tree, &path)?);
            let (Some(clean), Some(edited)) = sources else { return Ok(None) };
            let Some(found) = self.probes_in(&path, &clean, &edited) else { return Ok(None) };
            probes.ids.extend(found.ids);
            probes.are_nearest &= found.are_nearest;
        }
        Ok(Some(probes).filter(|probes| !probes.ids.is_empty()))
    }

    /// The same for one file.
    pub fn probes_in(&self, path: &str, clean: &File, edited: &File) -> Option<Probes> {
        let (Entries { places, are_nearest }, known) = (clean.entries_to(edited)?, self.probes.get(path)?);
        Some(Probes { ids: places.iter().map(|place| known.get(place).copied()).collect::<Option<_>>()?, are_nearest })
    }

    /// By test or class. One that was not traced is missing, like one that runs none of the probes.
    pub fn reach(&self, probes: &[u32]) -> HashMap<&str, Reach> {
        let runners: BTreeSet<_> = probes.iter().filter_map(|probe| self.runners.get(probe)).flatten().collect();
        let mut reach: HashMap<&str, Reach> = HashMap::new();
        for (test, method) in runners {
            let part = reach.entry(&self.tests[*test as usize]).or_default();
            match &self.methods[*method as usize] {
                method if method.is_empty() => part.is_whole = true,
                method => part.methods.push(method.clone()),
            }
        }
        reach
    }

    pub fn has_traced(&self, test: &str) -> bool {
        self.tests.binary_search_by(|name| name.as_str().cmp(test)).is_ok()
    }

    /// Whether the loops that some tests run in some files are known to stay far from the limit on the clean tree.
    pub fn loops_are_short(&self, tests: &[String], is_counted: impl Fn(&String) -> bool) -> bool {
        let files = self.probes.iter().filter(|(path, _)| is_counted(path));
        let probes: Option<Vec<u32>> = files.map(|(_, probes)| probes.get(&Entry::LongLoop).copied()).collect();
        probes.is_some_and(|probes| {
            let long = self.reach(&probes);
            tests.iter().all(|test| !long.contains_key(test.as_str()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_run_by_some_methods_of_a_class_or_by_all_of_it() {
        let trace =
            |parts: &[(&str, &[u32])]| parts.iter().map(|(name, ids)| ((*name).to_owned(), ids.to_vec())).collect();
        let by_test = [("A", trace(&[("", &[1]), ("A#z", &[2]), ("A#a", &[2, 9])])), ("B", trace(&[("B#b", &[3])]))];
        let by_test = by_test.map(|(name, trace): (&str, Trace)| (name.to_owned(), trace)).into();
        let lines = Lines::new(Traces { by_test, entries: [("a.py".into(), vec![(Entry::LongLoop, 9)])].into() });
        assert_eq!(
            lines.reach(&[2]),
            [("A", Reach { methods: vec!["A#z".into(), "A#a".into()], is_whole: false })].into()
        );
        assert!(lines.reach(&[1])["A"].is_whole && lines.reach(&[4]).is_empty());
        let are_short = |test: &str, file: &str| lines.loops_are_short(&[test.to_owned()], |path| path == file);
        assert_eq!([are_short("A", "a.py"), are_short("A", "b.py"), are_short("B", "a.py")], [false, true, true]);
    }
}
