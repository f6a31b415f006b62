//! Which tests a trial must pass, from runs before and after the reference fix.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Some runs of one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub runs: usize,
    /// For each test that was seen, how many of them it passed.
    pub passes: BTreeMap<String, usize>,
    /// For an id that several tests share, how many of them passed in the worst run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namesakes: BTreeMap<String, usize>,
    /// That of the last run, where a task's own verifier gives less than 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
}

impl Tally {
    pub fn add_run(&mut self, passed: &BTreeMap<String, bool>, namesakes: &BTreeMap<String, usize>) {
        if self.runs == 0 {
            self.namesakes.clone_from(namesakes);
        }
        self.namesakes.retain(|id, fewest| {
            *fewest = (*fewest).min(namesakes.get(id).copied().unwrap_or(1));
            *fewest > 1
        });
        self.runs += 1;
        for (test, passed) in passed {
            *self.passes.entry(test.clone()).or_default() += usize::from(*passed);
        }
    }

    /// Whether a test that shares its id with others is missing here, by the counts of the reference.
    fn lacks_namesake(&self, id: &str, reference: &BTreeMap<String, usize>) -> bool {
        reference.get(id).is_some_and(|count| self.namesakes.get(id).unwrap_or(&1) < count)
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    /// As the task spells them.
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// The whole ids of both, as the tests report them.
    pub required: BTreeSet<String>,
    /// For an id that several tests share, how many of them must pass.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namesakes: BTreeMap<String, usize>,
    /// Set aside, since they pass in only some runs of a tree.
    pub flaky: Vec<String>,
    /// Listed as fail-to-pass, and failing with the reference.
    pub unfixed: Vec<String>,
    /// Listed as fail-to-pass, and not reported with the reference.
    pub unseen: Vec<String>,
    /// Listed as fail-to-pass, and passing without the fix. They count as pass-to-pass.
    pub passing_unfixed: Vec<String>,
    /// Listed as pass-to-pass, and failing or not reported with the reference.
    pub set_aside: Vec<String>,
    /// How many more would be pass-to-pass without a cap.
    #[serde(default)]
    pub left_out: usize,
}

/// An id with one spelling for what stands between its parts.
fn plain(id: &str) -> String {
    id.trim()
        .trim_end_matches("()")
        .replace(" > ", ".")
        .replace("::", ".")
        .replace(['#', '$'], ".")
        .replace(['\n', '\r'], " ")
}

/// Finds the reported ids that a listed one stands for. That is settled once, on the reference, so that no other
/// test can stand in for one that a trial leaves out.
struct Reported<'a> {
    ids: &'a BTreeMap<String, usize>,
    by_plain: HashMap<String, Vec<&'a String>>,
}

impl<'a> Reported<'a> {
    fn new(ids: &'a BTreeMap<String, usize>) -> Reported<'a> {
        let mut by_plain: HashMap<_, Vec<_>> = HashMap::new();
        ids.keys().for_each(|id| by_plain.entry(plain(id)).or_default().push(id));
        Reported { ids, by_plain }
    }

    fn meant_by(&self, listed: &str) -> Vec<&'a String> {
        let (listed, name) = (listed.trim(), plain(listed));
        if let Some((id, _)) = self.ids.get_key_value(listed) {
            return vec![id];
        } else if let Some(ids) = self.by_plain.get(&name) {
            return ids.clone();
        } else if listed.contains('[') {
            // Some data sets cut an id at its first space.
            let is_cut = listed.matches('[').count() > listed.matches(']').count();
            let longer = self.ids.range(listed.to_owned()..).map(|(id, _)| id).take_while(|id| id.starts_with(listed));
            return longer.filter(|id| is_cut || id[listed.len()..].starts_with(' ')).collect();
        }
        let ending = |id: &str| id.strip_suffix(&name).is_some_and(|it| it.ends_with(['.', '/', ' ']));
        let of_class = |id: &str| id.rsplit_once('.').is_some_and(|(class, _)| class == name || ending(class));
        let with_parameters = |id: &str| id.strip_prefix(&name).is_some_and(|rest| rest.starts_with('['));
        // A list may name a test without its package or its parameters, name only its class, or name one set of its parameters.
        let whole = name.split(['(', '{']).next().unwrap_or_default();
        let fitting =
            self.by_plain.iter().filter(|(id, _)| ending(id) || of_class(id) || with_parameters(id) || *id == whole);
        fitting.flat_map(|(_, ids)| ids.clone()).collect()
    }
}

impl Contract {
    /// A task without a fail-to-pass list gets both lists from the runs.
    pub fn new([fail_to_pass, pass_to_pass]: [&[String]; 2], before: &Tally, after: &Tally) -> Contract {
        let passes = |tally: &Tally, id: &String| tally.passes.get(id).copied().unwrap_or(0);
        let is_flaky = |id: &&String| [before, after].iter().any(|it| ![0, it.runs].contains(&passes(it, id)));
        let (reported, mut contract) = (Reported::new(&after.passes), Contract::default());
        let measured =
            after.passes.iter().filter(|(_, count)| fail_to_pass.is_empty() && **count > 0).map(|(id, _)| (id, None));
        let listed =
            fail_to_pass.iter().map(|it| (it, Some(true))).chain(pass_to_pass.iter().map(|it| (it, Some(false))));
        for (name, must_fail) in listed.filter(|_| !fail_to_pass.is_empty()).chain(measured) {
            let mut ids = reported.meant_by(name);
            // A class counts by those of its tests that pass; others may be skipped.
            if ids.iter().any(|id| passes(after, id) > 0) && !name.contains('[') {
                ids.retain(|id| passes(after, id) > 0);
            }
            let passed_before =
                ids.iter().all(|id| passes(before, id) > 0 && !before.lacks_namesake(id, &after.namesakes));
            let holds = !ids.is_empty() && ids.iter().all(|id| passes(after, id) == after.runs);
            let list = match must_fail {
                _ if ids.iter().any(is_flaky) => &mut contract.flaky,
                Some(true) if ids.is_empty() => &mut contract.unseen,
                Some(true) if !holds => &mut contract.unfixed,
                _ if !holds => &mut contract.set_aside,
                Some(true) | None if !passed_before => &mut contract.fail_to_pass,
                _ => &mut contract.pass_to_pass,
            };
            list.push(name.clone());
            if holds && !ids.iter().any(is_flaky) {
                contract.required.extend(ids.into_iter().cloned());
                contract.passing_unfixed.extend((must_fail == Some(true) && passed_before).then(|| name.clone()));
            }
        }
        contract.namesakes.clone_from(&after.namesakes);
        contract.namesakes.retain(|id, _| contract.required.contains(id));
        contract
    }

    /// The required ids that failed or were skipped, and those with a test that was not reported.
    pub fn unmet(&self, tally: &Tally) -> (Vec<String>, Vec<String>) {
        let (mut failed, mut unseen) = (Vec::new(), Vec::new());
        for id in &self.required {
            match tally.passes.get(id) {
                Some(passes) if *passes != tally.runs => failed.push(id.clone()),
                Some(_) if !tally.lacks_namesake(id, &self.namesakes) => {}
                _ => unseen.push(id.clone()),
            }
        }
        (failed, unseen)
    }

    /// The share of the fail-to-pass tests that pass, times that of the pass-to-pass tests. It is rounded to four
    /// places, but is 1 only if all pass, and 0 only if none of a list does.
    pub fn reward(&self, unmet: &BTreeSet<String>) -> f64 {
        if unmet.is_empty() {
            return 1.0;
        }
        let required = self.required.iter().map(|id| (id.clone(), 1)).collect();
        let reported = Reported::new(&required);
        let share = |names: &[String]| {
            let passing = names.iter().filter(|name| reported.meant_by(name).iter().all(|id| !unmet.contains(*id)));
            if names.is_empty() { 1.0 } else { passing.count() as f64 / names.len() as f64 }
        };
        let product = share(&self.fail_to_pass) * share(&self.pass_to_pass);
        if product == 0.0 { 0.0 } else { (product * 10_000.0).round().clamp(1.0, 9_999.0) / 10_000.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reward_is_the_product_of_both_shares() {
        let tally = |ids: &[String]| Tally {
            runs: 1,
            passes: ids.iter().map(|id| (id.clone(), 1)).collect(),
            ..Tally::default()
        };
        let reward = |exposing: usize, others: usize, unmet: &[&str]| {
            let named = |prefix, count| (0..count).map(|index| format!("{prefix}{index}")).collect::<Vec<_>>();
            let (exposing, others) = (named("f", exposing), named("p", others));
            let contract = Contract::new([&[], &[]], &tally(&others), &tally(&[exposing, others.clone()].concat()));
            contract.reward(&unmet.iter().map(|id| id.to_string()).collect())
        };
        assert_eq!([reward(2, 4, &[]), reward(2, 4, &["f0"]), reward(2, 4, &["f0", "p3"])], [1.0, 0.5, 0.375]);
        assert_eq!([reward(2, 4, &["f0", "f1"]), reward(3, 0, &["f0"]), reward(1, 1, &["p0"])], [0.0, 0.6667, 0.0]);
        assert_eq!(reward(1, 30_000, &["p0"]), 0.9999);

        let ids = ["t.py::a[x y]", "t.py::a[x z]", "t.py::b"].map(String::from);
        let listed = ["t.py::a[x", "t.py::b"].map(String::from);
        let contract = Contract::new([&listed, &[]], &tally(&[]), &tally(&ids));
        assert_eq!(contract.reward(&[ids[1].clone()].into()), 0.5);
    }

    #[test]
    fn listed_ids_find_the_reported_ones() {
        let ids =
            ["t.py::a[x y]", "t.py::a[x z]", "t.py::a[xx]", "t.py::b[0] c]", "p.Cart#adds", "p.Cart#pays", "m/p.TestA"];
        let ids = ids.map(|it| (it.to_owned(), 1)).into();
        let reported = Reported::new(&ids);
        let found = |listed| {
            let mut found = reported.meant_by(listed);
            found.sort();
            found.into_iter().cloned().collect::<Vec<_>>().join("|")
        };
        assert_eq!(found("t.py::a[x y] "), "t.py::a[x y]");
        assert_eq!(found("t.py::a[x"), "t.py::a[x y]|t.py::a[x z]|t.py::a[xx]");
        assert_eq!(["t.py::b[0]", "t.py::b"].map(found), ["t.py::b[0] c]"; 2]);
        assert_eq!(["p.Cart.adds", "p.Cart > adds()", "TestA"].map(found), ["p.Cart#adds", "p.Cart#adds", "m/p.TestA"]);
        assert_eq!(["Cart", "art", "t.py::a[x]"].map(found), ["p.Cart#adds|p.Cart#pays", "", ""]);
    }
}
