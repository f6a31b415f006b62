//! Runs a step for each item of its lists, in parallel, and gives rows in the order of the lists.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::Result;
use futures::stream::{FuturesUnordered, StreamExt};
use serde::Deserialize;

use super::quota::{Demand, Quota};
use super::{Engine, LeftToMerge, Observer, Slice, row_fields};
use crate::plan::{Each, Step, Until};
use crate::source::{Mistakes, Table};
use crate::template::{Scope, Value};

pub const MAX_ITEMS: usize = 1_000_000;

/// Every combination of the lists' items, with the last list changing fastest.
struct Matrix<'a> {
    lists: Vec<(&'a str, Vec<Value>)>,
    size: usize,
}

impl<'a> Matrix<'a> {
    fn new(step: &Step, each: &'a Each, scope: &Scope) -> Result<Matrix<'a>> {
        let lists = each.lists.iter().map(|(name, list)| Ok((name.as_str(), list.list(scope)?)));
        let lists: Vec<_> = lists.collect::<Result<_>>()?;
        let size = lists.iter().fold(1, |size: usize, (_, items)| size.saturating_mul(items.len()));
        if size > MAX_ITEMS {
            let message = format!("`each` has {size} items, more than the limit of {MAX_ITEMS}");
            return Err(Mistakes::from(step.at.at("each").mistake(message, "shorten its lists")).into());
        }
        Ok(Matrix { lists, size })
    }

    /// An item's key, and its value from each list. A value's `id` names it; otherwise its position does.
    fn item(&self, index: usize) -> (String, Value) {
        let mut stride = self.size;
        let (keys, values): (Vec<String>, Vec<_>) = self
            .lists
            .iter()
            .map(|(name, items)| {
                stride /= items.len();
                let position = index / stride % items.len();
                let id = items[position].get_attr("id").ok().filter(|id| !id.is_undefined());
                (id.map_or(position.to_string(), |id| id.to_string()), (*name, items[position].clone()))
            })
            .unzip();
        (keys.join(","), Value::from_pairs(values))
    }

    /// How many items in a row share their value of the first list.
    fn stride(&self) -> usize {
        self.lists.iter().skip(1).fold(1, |stride: usize, (_, items)| stride.saturating_mul(items.len())).max(1)
    }

    fn demand(&self, until: Option<&Until>, scope: &Scope) -> Result<Demand> {
        let Some(until) = until else {
            return Ok(Demand { wanted: self.size, groups: vec![((0..self.size).collect(), self.size)] });
        };
        let count = until.count.eval(scope)?;
        let by_group = Table::<usize>::deserialize(count.clone()).ok().filter(|_| until.spread.is_some());
        let wanted = by_group.as_ref().map_or_else(|| until.count.count(scope), |it| Ok(it.values().sum()))?;
        let mut groups: Table<VecDeque<usize>> = Table::new();
        for index in 0..self.size {
            let name = until.spread.as_ref().map(|it| it.text(&scope.with_all(self.item(index).1))).transpose()?;
            groups.entry(name.unwrap_or_default()).or_default().push_back(index);
        }
        let most = |name: &str| by_group.as_ref().map_or(wanted, |it| it.get(name).copied().unwrap_or(0));
        Ok(Demand { wanted, groups: groups.into_iter().map(|(name, items)| (items, most(&name))).collect() })
    }
}

/// What a finished item means for the quota.
enum Standing {
    /// With its `distinct` value, if the quota has one.
    Counts(Option<String>),
    DoesNotCount,
    /// It holds its slot, so that a rerun ends with the same rows as an unbroken run.
    InError,
}

fn standing(until: Option<&Until>, scope: &Scope) -> Result<Standing> {
    let Some(until) = until else { return Ok(Standing::Counts(None)) };
    Ok(match until.when.as_ref().map_or(Ok(true), |when| when.is_true(scope))? {
        true => Standing::Counts(until.distinct.as_ref().map(|it| it.text(scope)).transpose()?),
        false => Standing::DoesNotCount,
    })
}

/// An item's index in the matrix, and its group in the quota.
type Slot = (usize, usize);

/// The results that count so far.
#[derive(Default)]
struct Count {
    counted: usize,
    /// For each `distinct` value, the item that is first in the list among those that have it.
    firsts: HashMap<String, Slot>,
}

impl Count {
    /// Gives the group whose place in the quota is free again, if there is one.
    fn add(&mut self, slot: Slot, standing: Standing) -> Option<usize> {
        match standing {
            Standing::InError => return None,
            Standing::DoesNotCount => return Some(slot.1),
            Standing::Counts(None) => {}
            Standing::Counts(Some(value)) => {
                if let Some(first) = self.firsts.get_mut(&value) {
                    // The later in the list gives way, whichever finished first.
                    let (_, group_of_later) = slot.max(*first);
                    *first = slot.min(*first);
                    return Some(group_of_later);
                }
                self.firsts.insert(value, slot);
            }
        }
        self.counted += 1;
        None
    }
}

impl Engine {
    pub(super) async fn each(
        &self,
        step: &Step,
        each: &Each,
        scope: &Scope,
        path: &str,
        observer: Option<&dyn Observer>,
    ) -> Result<Value> {
        let matrix = Matrix::new(step, each, scope)?;
        let mut demand = matrix.demand(each.until.as_ref(), scope)?;
        let slice = self.slice.filter(|_| step.is_sharded);
        if let Some(slice) = slice.filter(|slice| !(step.runs_a_spec() && *slice == Slice::SETUP)) {
            demand = slice.part_of(demand, matrix.stride(), path);
        }
        let wanted = demand.wanted;
        let patience = each.until.as_ref().and_then(|until| until.patience.as_ref());
        let mut quota = Quota::new(demand).with_patience(patience.map_or(Ok(0), |it| it.count(scope))?);
        let mut count = Count::default();
        let mut running = FuturesUnordered::new();
        let mut rows = BTreeMap::new();
        let mut is_cut_short = slice.is_some();
        loop {
            while running.len() < self.window
                && let Some((index, group)) = quota.take()
            {
                let (key, item) = matrix.item(index);
                running.push(async move { (index, group, self.row(step, each, scope, path, key, item).await) });
            }
            observer.inspect(|it| it.advanced(step, count.counted, wanted, rows.len()));
            let Some((index, group, row)) = running.next().await else { break };
            if LeftToMerge::is(&row) {
                is_cut_short = true;
                quota.finish(group, true);
                continue;
            }
            let (row, standing) = row?;
            rows.insert(index, row);
            quota.finish(group, !matches!(standing, Standing::DoesNotCount));
            if let Some(freed) = count.add((index, group), standing) {
                quota.release(freed);
            }
        }
        if is_cut_short {
            return Err(LeftToMerge.into());
        }
        let counted = count.counted;
        let is_required = |until: &Until| until.required.as_ref().map_or(Ok(true), |required| required.is_true(scope));
        if counted < wanted && each.until.as_ref().map_or(Ok(false), is_required)? {
            let shortfall = format!(
                "{path}: {counted} of the {wanted} wanted, after trying {} of {} items",
                rows.len(),
                matrix.size
            );
            self.shortfalls.lock().expect("not poisoned").quotas.push(shortfall);
        }
        Ok(rows.into_values().collect())
    }

    async fn row(
        &self,
        step: &Step,
        each: &Each,
        scope: &Scope,
        path: &str,
        key: String,
        item: Value,
    ) -> Result<(Value, Standing)> {
        let path = format!("{path}[{key}]");
        let scope = scope.with_all(item.clone());
        let judged = |result: Value| Ok((standing(each.until.as_ref(), &scope.with("result", &result))?, result));
        let outcome = self.item(step, &scope, &path).await.and_then(judged);
        let (standing, outcome) = match self.contain(outcome, &path)? {
            Ok((standing, result)) => {
                self.primitives.item_finished(&result);
                (standing, Ok(result))
            }
            Err(error) => (Standing::InError, Err(error)),
        };
        let fields = [("key", key.into()), ("item", item)].into_iter().chain(row_fields(outcome));
        Ok((Value::from_pairs(fields), standing))
    }
}
