//! A design: quotas over subject, bug type, context bucket and depth, and their sharing among subjects.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sites::Site;
use super::{Handle, Run, Step, in_background};
use crate::hash;
use crate::spec::{Json, Table};
use crate::toolchain::suite::{Bucket, Suite};

/// A cell is offered at most this many items for each case that it wants.
const ITEMS_PER_CASE: usize = 12;
/// In sharing a cell, a quick site counts this many times more than a slow one.
const QUICK_WEIGHT: usize = 4;

/// Lists what one subject can offer to each cell of a design. Cells get different sites while there are any, and
/// only then further variants of the same ones.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cells {
    /// The result of `baseline`.
    suite: Handle,
    /// The result of `sites`.
    sites: Vec<Site>,
    design: Vec<Quota>,
    /// The most variants of one injection in one cell.
    variants: usize,
    /// Sites whose reaching tests take longer than this are offered after the others.
    quick_seconds: f64,
    /// Cuts the design down to this many cases, drawn by `seed`. With 0 it stays whole.
    sample: usize,
    seed: Json,
}

/// Stands for a cell for each combination of its lists.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Quota {
    /// Each of its cases has it as `group`.
    name: String,
    /// For each cell.
    cases: usize,
    bug_types: Vec<String>,
    depths: Vec<usize>,
    /// By default any bucket will do.
    #[serde(default)]
    buckets: Vec<Bucket>,
    /// By default any subject will do.
    #[serde(default)]
    subjects: Vec<String>,
    /// A fixed sequence of operators for each depth. By default they are drawn by seed.
    #[serde(default)]
    sequences: Table<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    id: String,
    group: String,
    cases: usize,
    bug_type: String,
    depth: usize,
    bucket: Option<Bucket>,
    subject: Option<String>,
    sequence: Vec<String>,
    /// How many of the subject's sites could go into it.
    sites: usize,
    /// How many of those are quick.
    quick_sites: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Offer {
    cells: Table<Cell>,
    items: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    id: String,
    cell: String,
    /// An index into `sites`.
    site: usize,
}

impl Quota {
    fn cells(&self) -> Vec<Cell> {
        fn or_any<T: Clone>(listed: &[T]) -> Vec<Option<T>> {
            if listed.is_empty() { vec![None] } else { listed.iter().cloned().map(Some).collect() }
        }
        let mut cells = Vec::new();
        for bug_type in &self.bug_types {
            for depth in &self.depths {
                for bucket in or_any(&self.buckets) {
                    for subject in or_any(&self.subjects) {
                        let parts = [
                            Some(bug_type.clone()),
                            Some(format!("depth {depth}")),
                            bucket.map(|it| it.to_string()),
                            subject.clone(),
                        ];
                        let id =
                            format!("{}: {}", self.name, parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
                        let sequence = self.sequences.get(&depth.to_string()).cloned().unwrap_or_default();
                        let (group, bug_type) = (self.name.clone(), bug_type.clone());
                        cells.push(Cell {
                            id,
                            group,
                            cases: self.cases,
                            bug_type,
                            depth: *depth,
                            bucket,
                            subject,
                            sequence,
                            sites: 0,
                            quick_sites: 0,
                        });
                    }
                }
            }
        }
        cells
    }
}

impl Step for Cells {
    const NAME: &str = "cells";
    type Output = Offer;

    async fn run(self, run: Arc<Run>) -> Result<Offer> {
        let suite = run.suite(&self.suite)?;
        for quota in &self.design {
            quota.bug_types.iter().try_for_each(|name| run.catalog().bug_type(name).map(drop))?;
            quota.sequences.values().flatten().try_for_each(|name| run.catalog().transform(name).map(drop))?;
        }
        in_background(move || Ok(self.offer(&suite))).await
    }
}

impl Cells {
    fn cells(&self) -> Vec<Cell> {
        let mut cells: Vec<Cell> = self.design.iter().flat_map(Quota::cells).collect();
        if self.sample > 0 {
            let slots = cells
                .iter_mut()
                .enumerate()
                .flat_map(|(index, cell)| (0..std::mem::take(&mut cell.cases)).map(move |slot| (index, slot)));
            let mut slots: Vec<(usize, usize)> = slots.collect();
            hash::shuffle(&mut slots, &self.seed, |slot| *slot);
            slots.iter().take(self.sample).for_each(|(index, _)| cells[*index].cases += 1);
        }
        cells.retain(|cell| cell.cases > 0);
        cells
    }

    fn offer(&self, suite: &Suite) -> Offer {
        let mut cells = self.cells();
        // For each cell, the sites that are its own, and those that it may borrow.
        let mut lists: Vec<[Vec<usize>; 2]> = vec![Default::default(); cells.len()];
        for (index, site) in self.sites.iter().enumerate() {
            let buckets = suite.buckets_reaching(site.function);
            let fits = |cell: &Cell| {
                cell.bug_type == site.bug_type
                    && cell.bucket.is_none_or(|it| buckets.contains(&it))
                    && cell.subject.as_ref().is_none_or(|it| *it == site.subject)
            };
            let fitting: Vec<usize> = (0..cells.len()).filter(|cell| fits(&cells[*cell])).collect();
            let neediest = fitting.iter().copied().min_by_key(|cell| lists[*cell][0].len() * 1000 / cells[*cell].cases);
            fitting.into_iter().for_each(|cell| lists[cell][usize::from(Some(cell) != neediest)].push(index));
        }
        let mut items = Vec::new();
        for (cell, [own, mut borrowed]) in cells.iter_mut().zip(lists) {
            // Other cells use their own sites from the front.
            borrowed.reverse();
            let is_quick = |site: &usize| suite.seconds_reaching(self.sites[*site].function) <= self.quick_seconds;
            let (quick, slow): (Vec<usize>, Vec<usize>) = own.into_iter().chain(borrowed).partition(is_quick);
            (cell.sites, cell.quick_sites) = (quick.len() + slow.len(), quick.len());
            let sites = [quick, slow].concat();
            let variants = if cell.depth == 0 { 1 } else { self.variants };
            let offered = (0..variants).flat_map(|variant| sites.iter().map(move |site| (variant, *site)));
            items.extend(offered.take(cell.cases.max(25) * ITEMS_PER_CASE).map(|(variant, site)| Item {
                id: format!("{}-{}", self.sites[site].id, &hash::of(&(&cell.id, variant))[..6]),
                cell: cell.id.clone(),
                site,
            }));
        }
        Offer { cells: cells.into_iter().map(|cell| (cell.id.clone(), cell)).collect(), items }
    }
}

/// Shares each cell's quota among the subjects, in step with the sites that they have. What one subject could
/// not give is asked of the others in the next round.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    /// The `cells` of each subject's offer.
    offers: Vec<Table<Cell>>,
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
    tree: String,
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
        for (id, cell) in self.offers.iter().take(1).flatten() {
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
                run.folder.findings().shortfalls.push(format!(
                    "{id}: {filled} of {}; {}",
                    cell.cases,
                    self.why_short(id, sites)
                ));
            }
        }
        Ok(Shares { quotas, spent, settled })
    }
}

fn cases_by_cell(tried: &[Tried]) -> HashMap<&str, usize> {
    let (mut trees, mut counts) = (HashSet::new(), HashMap::new());
    for case in tried.iter().filter(|it| it.verdict.ok && trees.insert(&it.tree)) {
        *counts.entry(case.cell.as_str()).or_default() += 1;
    }
    counts
}

impl Share {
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
