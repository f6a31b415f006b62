use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cells::Cell;
use super::offer::Supply;
use crate::hash;
use crate::source::Table;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// In sharing a cell, a quick site counts this many times more than a slow one.
const QUICK_WEIGHT: usize = 4;

/// Shares each cell's quota among the subjects, in step with the sites that they have. What one subject could
/// not give is asked of the others in the next round.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    /// The result of `cells`.
    cells: Vec<Cell>,
    /// The `supply` of each subject's offer.
    offers: Vec<Table<Supply>>,
    /// This step's last result, or none at first.
    before: Option<Shares>,
    /// What each subject's candidates came to under it.
    outcomes: Vec<Vec<Tried>>,
    /// Whether this is the last round, after which an unfilled cell makes the run fall short.
    #[serde(default)]
    last: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
struct Tried {
    cell: String,
    tree: TreeId,
    verdict: TriedVerdict,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
struct TriedVerdict {
    ok: bool,
    reason: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Shares {
    /// For each subject, how many cases of each cell to ask for.
    quotas: Vec<Table<usize>>,
    /// For each subject, the cells of which it has no more, and how many it gave.
    spent: Vec<Table<usize>>,
    /// Whether another round could add nothing.
    settled: bool,
}

impl Step for Share {
    const NAME: &str = "share";
    type Output = Shares;

    async fn run(self, run: Arc<Run>) -> Result<Shares> {
        Ok(self.share(&mut run.folder.findings().shortfalls))
    }
}

impl Share {
    fn share(&self, shortfalls: &mut Vec<String>) -> Shares {
        let given: Vec<HashMap<&str, usize>> = self.outcomes.iter().map(|tried| cases_by_cell(tried)).collect();
        let gave = |subject: usize, cell: &str| given.get(subject).and_then(|it| it.get(cell)).copied().unwrap_or(0);
        let mut spent = self.before.as_ref().map_or(vec![Table::new(); self.offers.len()], |it| it.spent.clone());
        let asked = self.before.iter().flat_map(|it| &it.quotas);
        for ((subject, asked), spent) in asked.enumerate().zip(&mut spent) {
            let short = asked.iter().filter(|(cell, asked)| gave(subject, cell) < **asked);
            spent.extend(short.map(|(cell, _)| (cell.clone(), gave(subject, cell))));
        }
        let mut quotas = vec![Table::new(); self.offers.len()];
        let mut settled = self.before.is_some();
        for cell @ Cell { id, .. } in &self.cells {
            let sites = |subject: usize| self.offers[subject].get(id).map_or(0, |it| it.sites);
            let subjects = 0..self.offers.len();
            let mut counts: Vec<usize> = subjects.clone().map(|subject| gave(subject, id)).collect();
            let filled: usize = counts.iter().sum();
            for _ in filled..cell.cases {
                let open = subjects
                    .clone()
                    .filter(|it| sites(*it) > 0 && !spent.get(*it).is_some_and(|spent| spent.contains_key(id)));
                let load = |it: &usize| {
                    let own = &self.offers[*it][id];
                    let weight = own.quick_sites.min(cell.cases * 2) * QUICK_WEIGHT + own.sites.min(cell.cases * 2);
                    ((counts[*it] + 1) * 1_000_000 / weight, hash::of(&(id, it)))
                };
                let Some(next) = open.min_by_key(load) else { break };
                (counts[next], settled) = (counts[next] + 1, false);
            }
            for (subject, quota) in quotas.iter_mut().enumerate() {
                // A subject that ran out is asked as before, so that its rejections stay in the record.
                let earlier = self.before.as_ref().and_then(|it| it.quotas.get(subject)?.get(id).copied());
                quota.insert(id.clone(), counts[subject].max(earlier.unwrap_or(0)));
            }
            if self.last && filled < cell.cases {
                let sites: usize = subjects.map(sites).sum();
                shortfalls.push(format!("{id}: {filled} of {}; {}", cell.cases, self.why_short(id, sites)));
            }
        }
        Shares { quotas, spent, settled }
    }

    fn why_short(&self, cell: &str, sites: usize) -> String {
        let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
        for tried in self.outcomes.iter().flatten().filter(|it| it.cell == cell) {
            *reasons.entry(tried.verdict.reason.as_deref().unwrap_or("passed, but may repeat a patch")).or_default() +=
                1;
        }
        let reasons: String = reasons.iter().map(|(reason, count)| format!("; {count} {reason}")).collect();
        format!("{sites} sites fit it{reasons}")
    }
}

fn cases_by_cell(tried: &[Tried]) -> HashMap<&str, usize> {
    let (mut trees, mut counts) = (HashSet::new(), HashMap::new());
    for case in tried.iter().filter(|it| it.verdict.ok && trees.insert(&it.tree)) {
        *counts.entry(case.cell.as_str()).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::source::Json;
    use crate::steps::tables::given;

    /// One round for a cell of six cases. Each subject has some quick and some slow sites, and gave some trees.
    fn round(sites: &[[usize; 2]], before: Option<&Shares>, trees: &[&[&str]]) -> (Shares, Vec<String>) {
        let cell = json!({ "id": "c", "group": "q", "cases": 6, "bug_type": "a", "depth": 0, "sequence": [] });
        let offer = |[quick, slow]: &[usize; 2]| json!({ "c": { "sites": quick + slow, "quick_sites": quick } });
        let tried = |tree: &&str| json!({ "cell": "c", "tree": tree, "verdict": { "ok": true } });
        let outcomes: Vec<Json> = trees.iter().map(|trees| trees.iter().map(tried).collect()).collect();
        let offers: Vec<Json> = sites.iter().map(offer).collect();
        let inputs = json!({ "cells": [cell], "offers": offers, "before": before, "outcomes": outcomes, "last": true });
        let mut shortfalls = Vec::new();
        (given::<Share>(inputs).share(&mut shortfalls), shortfalls)
    }

    fn quotas(shares: &Shares) -> Vec<usize> {
        shares.quotas.iter().map(|quota| quota["c"]).collect()
    }

    #[test]
    fn a_cell_is_shared_in_step_with_sites_and_quick_ones_count_more() {
        assert_eq!(quotas(&round(&[[8, 0], [4, 0], [0, 0]], None, &[]).0), [4, 2, 0]);
        assert_eq!(quotas(&round(&[[6, 0], [0, 6]], None, &[]).0), [5, 1]);
    }

    #[test]
    fn what_one_subject_cannot_give_is_asked_of_the_others_until_all_are_spent() {
        let sites = [[6, 0], [6, 0]];
        let (first, _) = round(&sites, None, &[]);
        assert_eq!(quotas(&first), [3, 3]);
        // A repeated tree counts once.
        let (second, _) = round(&sites, Some(&first), &[&["a", "a"], &["b", "c", "d"]]);
        assert_eq!((quotas(&second), second.settled), (vec![3, 5], false));
        let (filled, shortfalls) = round(&sites, Some(&second), &[&["a"], &["b", "c", "d", "e", "f"]]);
        assert!(filled.settled && shortfalls.is_empty());
        let (spent, shortfalls) = round(&sites, Some(&second), &[&["a"], &["b", "c", "d", "e"]]);
        assert!(spent.settled && shortfalls[0].starts_with("c: 5 of 6; 12 sites fit it"), "{shortfalls:?}");
    }
}
