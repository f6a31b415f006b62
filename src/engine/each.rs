//! Runs a step for each item of its lists, in parallel, and gives rows in the order of the lists.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::Result;
use futures::stream::{FuturesUnordered, StreamExt};
use serde::Deserialize;

use super::quota::{Demand, Quota};
use super::{Engine, LeftToMerge, Observer, Slice};
use crate::fault::ends_the_run;
use crate::plan::{Each, Step, Until};
use crate::source::{Mistakes, Table};
use crate::template::{Scope, Value, table};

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
        let (mut demand, slice) = (matrix.demand(each.until.as_ref(), scope)?, self.slice.filter(|_| step.is_sharded));
        if let Some(slice) = slice.filter(|slice| !(step.runs_a_spec() && *slice == Slice::SETUP)) {
            demand = slice.part_of(demand, matrix.stride(), path);
        }
        let (wanted, mut quota, mut is_cut_short) = (demand.wanted, Quota::new(demand), slice.is_some());
        let mut firsts: HashMap<String, (usize, usize)> = HashMap::new();
        let (mut running, mut rows, mut counted) = (FuturesUnordered::new(), BTreeMap::new(), 0);
        loop {
            while running.len() < self.window
                && let Some((index, group)) = quota.take()
            {
                let (key, item) = matrix.item(index);
                running.push(async move { (index, group, self.row(step, each, scope, path, key, item).await) });
            }
            observer.inspect(|it| it.advanced(step, counted, wanted, rows.len()));
            let Some((index, group, row)) = running.next().await else { break };
            if LeftToMerge::is(&row) {
                is_cut_short = true;
                continue;
            }
            let (row, counts) = row?;
            rows.insert(index, row);
            match counts {
                Standing::Counts(None) => counted += 1,
                Standing::Counts(Some(value)) => match firsts.get_mut(&value) {
                    // The later in the list gives way, whichever finished first.
                    Some(first) => {
                        quota.release(std::mem::replace(first, (*first).min((index, group))).max((index, group)).1)
                    }
                    None => {
                        firsts.insert(value, (index, group));
                        counted += 1;
                    }
                },
                Standing::DoesNotCount => quota.release(group),
                Standing::InError => {}
            }
        }
        if is_cut_short {
            return Err(LeftToMerge.into());
        }
        if counted < wanted && each.until.as_ref().is_some_and(|until| until.required) {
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
        let (path, scope) = (format!("{path}[{key}]"), scope.with_all(item.clone()));
        let outcome = self.item(step, &scope, &path).await;
        let outcome =
            outcome.and_then(|result| Ok((standing(each.until.as_ref(), &scope.with("result", &result))?, result)));
        let (status, result, error, counts) = match outcome {
            Ok((counts, result)) => {
                self.primitives.item_finished(&result);
                ("ok", result, None, counts)
            }
            Err(error) if ends_the_run(&error) || error.is::<LeftToMerge>() => return Err(error),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!("{path}: {error}");
                self.shortfalls.lock().expect("not poisoned").errors.push((path, error.clone()));
                ("error", Value::from(()), Some(error), Standing::InError)
            }
        };
        let row = [
            ("key", key.into()),
            ("item", item),
            ("status", status.into()),
            ("result", result),
            ("error", error.into()),
        ];
        Ok((table(row), counts))
    }
}
