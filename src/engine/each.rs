//! Runs a step for each item of its lists, in parallel, and gives rows in the order of the lists.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use futures::stream::{FuturesUnordered, StreamExt};

use super::quota::Quota;
use super::{Engine, Observer, is_fatal};
use crate::plan::{Each, Step};
use crate::spec::{Mistakes, Table};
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

    fn groups(&self, each: &Each, scope: &Scope) -> Result<Vec<VecDeque<usize>>> {
        let Some(spread) = each.until.as_ref().and_then(|until| until.spread.as_ref()) else {
            return Ok(vec![(0..self.size).collect()]);
        };
        let mut groups: Table<VecDeque<usize>> = Table::new();
        for index in 0..self.size {
            groups.entry(spread.text(&scope.with_all(self.item(index).1))?).or_default().push_back(index);
        }
        Ok(groups.into_values().collect())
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
        let wanted = each.until.as_ref().map_or(Ok(matrix.size), |until| until.count.count(scope))?;
        let mut quota = Quota::new(wanted, matrix.groups(each, scope)?);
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
            let (row, counts) = row?;
            rows.insert(index, row);
            match counts {
                Some(true) => counted += 1,
                Some(false) => quota.release(group),
                // An item in error holds its slot, so that a rerun ends with the same rows as an unbroken run.
                None => {}
            }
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

    /// One item's row, and whether it counts towards the quota; none if it ended in error.
    async fn row(
        &self,
        step: &Step,
        each: &Each,
        scope: &Scope,
        path: &str,
        key: String,
        item: Value,
    ) -> Result<(Value, Option<bool>)> {
        let (path, scope) = (format!("{path}[{key}]"), scope.with_all(item.clone()));
        let when = each.until.as_ref().and_then(|until| until.when.as_ref());
        let outcome = self.item(step, &scope, &path).await.and_then(|result| {
            Ok((when.map_or(Ok(true), |when| when.is_true(&scope.with("result", &result)))?, result))
        });
        let (status, result, error, counts) = match outcome {
            Ok((counts, result)) => ("ok", result, None, Some(counts)),
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!("{path}: {error}");
                self.shortfalls.lock().expect("not poisoned").errors.push((path, error.clone()));
                ("error", Value::from(()), Some(error), None)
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
