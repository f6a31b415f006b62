use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cells::Cell;
use crate::hash;
use crate::source::Table;
use crate::steps::bugs::sites::Site;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};
use crate::suite::buckets::Bucket;

/// A cell is offered at most this many items for each case that it wants.
const ITEMS_PER_CASE: usize = 12;
/// A small cell is offered as many as one of this size.
const LEAST_CASES: usize = 25;

/// Lists what one subject can offer to each cell of a design. Cells get different sites while there are any, and
/// only then further variants of the same ones.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MakeOffer {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `sites`.
    sites: Vec<Site>,
    /// The result of `cells`.
    cells: Vec<Cell>,
    /// The most variants of one injection in one cell.
    variants: usize,
    /// Sites whose reaching tests take longer than this are offered after the others.
    quick_seconds: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Offer {
    /// By cell.
    supply: Table<Supply>,
    items: Vec<Item>,
}

/// How many of a subject's sites could go into a cell.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Supply {
    pub sites: usize,
    pub quick_sites: usize,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    id: String,
    /// An index into `cells`.
    cell: usize,
    /// An index into `sites`.
    site: usize,
    /// Counts the uses of that site in the cell, from 0.
    variant: usize,
}

impl Step for MakeOffer {
    const NAME: &str = "offer";
    type Output = Offer;

    async fn run(self, run: Arc<Run>) -> Result<Offer> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let reach = |site: &Site| Reach {
                lengths: suite.lengths_reaching(site.function),
                seconds: suite.seconds_reaching(site.function),
            };
            self.offer(&self.sites.iter().map(reach).collect::<Vec<_>>())
        })
        .await
    }
}

/// Of the tests that reach a site: the lengths of their contexts, and their time in all.
struct Reach {
    lengths: HashSet<usize>,
    seconds: f64,
}

impl MakeOffer {
    /// For each cell, the sites that are its own, and those that it may borrow.
    fn deal(&self, reaches: &[Reach], buckets: &[Option<Bucket>]) -> Vec<[Vec<usize>; 2]> {
        let cells = &self.cells;
        let mut lists: Vec<[Vec<usize>; 2]> = vec![Default::default(); cells.len()];
        for (index, site) in self.sites.iter().enumerate() {
            let lengths = &reaches[index].lengths;
            let fits = |cell: &Cell, bucket: Option<Bucket>| {
                cell.bug_type == site.bug_type
                    && bucket.is_none_or(|bucket| lengths.iter().any(|length| bucket.holds(*length)))
                    && cell.subject.as_ref().is_none_or(|it| *it == site.subject)
            };
            let fitting: Vec<usize> = (0..cells.len()).filter(|cell| fits(&cells[*cell], buckets[*cell])).collect();
            let neediest =
                fitting.iter().copied().min_by_key(|cell| lists[*cell][0].len() * 1000 / cells[*cell].cases.max(1));
            fitting.into_iter().for_each(|cell| lists[cell][usize::from(Some(cell) != neediest)].push(index));
        }
        lists
    }

    /// `reaches` are those of the sites.
    fn offer(&self, reaches: &[Reach]) -> Result<Offer> {
        let buckets = self.cells.iter().map(|cell| self.suite.buckets.named(cell.bucket.as_deref()));
        let buckets: Vec<Option<Bucket>> = buckets.collect::<Result<_>>()?;
        let (mut supply, mut items) = (Table::new(), Vec::new());
        let is_quick = |site: &usize| reaches[*site].seconds <= self.quick_seconds;
        for ((index, cell), [own, borrowed]) in self.cells.iter().enumerate().zip(self.deal(reaches, &buckets)) {
            // Other cells use their own sites from the front.
            let (quick, slow): (Vec<usize>, Vec<usize>) =
                own.into_iter().chain(borrowed.into_iter().rev()).partition(is_quick);
            supply.insert(cell.id.clone(), Supply { sites: quick.len() + slow.len(), quick_sites: quick.len() });
            let sites = [quick, slow].concat();
            let variants = if cell.depth == 0 || sites.is_empty() { 1 } else { self.variants };
            let offered = (0..variants).flat_map(|variant| sites.iter().map(move |site| (variant, *site)));
            items.extend(offered.take(cell.cases.max(LEAST_CASES).saturating_mul(ITEMS_PER_CASE)).map(
                |(variant, site)| {
                    let Site { id, subject, .. } = &self.sites[site];
                    Item {
                        id: format!("{id}-{}", &hash::of(&(&cell.id, subject, variant))[..6]),
                        cell: index,
                        site,
                        variant,
                    }
                },
            ));
        }
        Ok(Offer { supply, items })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::source::Json;
    use crate::steps::tables::given;

    /// For each cell, its items as a site and a variant. Of four sites, the first is slow and the last has a long context.
    fn offered(mut cells: Vec<Json>) -> Vec<Vec<(usize, usize)>> {
        for (index, cell) in cells.iter_mut().enumerate() {
            let usual = json!({ "id": index.to_string(), "group": "q", "cases": 1, "bug_type": "a", "depth": 0, "sequence": [] });
            *cell = crate::toolchain::overridden(usual, cell.take());
        }
        let site = |index: usize| {
            json!({
                "id": index.to_string(), "subject": "s", "bug_type": "a", "rule": "r", "path": "f", "line": 1,
                "function": index, "edits": [],
            })
        };
        let sites: Vec<Json> = (0..4).map(site).collect();
        let inputs =
            json!({ "suite": { "id": "" }, "sites": sites, "cells": cells, "variants": 2, "quick_seconds": 1 });
        let reaches = [(5, 9.0), (5, 0.1), (5, 0.1), (130, 0.1)]
            .map(|(length, seconds)| Reach { lengths: [length].into(), seconds });
        let offer = given::<MakeOffer>(inputs).offer(&reaches).unwrap();
        assert_eq!(offer.items.iter().map(|item| &item.id).collect::<HashSet<_>>().len(), offer.items.len());
        let of_cell =
            |cell| offer.items.iter().filter(|item| item.cell == cell).map(|item| (item.site, item.variant)).collect();
        (0..cells.len()).map(of_cell).collect()
    }

    #[test]
    fn cells_start_with_different_quick_sites_and_then_borrow_from_the_far_end() {
        let offered = offered(vec![json!({}), json!({})]);
        assert_eq!(offered[0], [(2, 0), (3, 0), (1, 0), (0, 0)]);
        assert_eq!(offered[1], [(1, 0), (3, 0), (2, 0), (0, 0)]);
    }

    #[test]
    fn a_cell_gets_only_the_sites_that_fit_it_and_variants_only_with_a_depth() {
        let cells =
            vec![json!({ "bucket": "long", "depth": 1 }), json!({ "subject": "other" }), json!({ "bug_type": "b" })];
        assert_eq!(offered(cells), [vec![(3, 0), (3, 1)], vec![], vec![]]);
    }
}
