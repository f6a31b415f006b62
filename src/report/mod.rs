//! Statistics, and a run folder as Markdown, CSV and HTML.

mod clustered;
mod content;
mod facets;
mod figures;
pub mod output;
mod page;
pub mod paired;
pub mod rates;
mod render;
pub mod rollouts;
mod stats;
pub mod tally;
#[cfg(test)]
mod tests;
pub mod wording;

use std::collections::HashMap;

use anyhow::{Result, anyhow};

pub use render::write;

use crate::source::{Json, plain};
use crate::text::suggest;

/// That of an interval, unless another is asked for.
pub const CONFIDENCE: f64 = 0.95;

/// A group's name, from the values of its fields.
pub fn label<'a>(values: impl IntoIterator<Item = &'a Json>) -> String {
    values.into_iter().map(plain).collect::<Vec<_>>().join(" · ")
}

/// A row's field, by a name such as `context.bucket`.
pub fn field<'a>(row: &'a Json, name: &str) -> Result<&'a Json> {
    name.split('.').try_fold(row, |holder, part| {
        let known = || holder.as_object().into_iter().flat_map(|it| it.keys());
        holder.get(part).ok_or_else(|| anyhow!("a row has no `{name}`; {}", suggest(part, known())))
    })
}

/// The items by their rows' values of some fields, in order of those values.
pub fn groups<'a, T>(
    items: impl Iterator<Item = T>,
    by: &[String],
    row: impl Fn(&T) -> &'a Json,
) -> Result<Vec<(Vec<Json>, Vec<T>)>> {
    let mut found: HashMap<Vec<Json>, Vec<T>> = HashMap::new();
    for item in items {
        let values = by.iter().map(|name| field(row(&item), name).cloned()).collect::<Result<_>>()?;
        found.entry(values).or_default().push(item);
    }
    let mut groups = Vec::from_iter(found);
    let order = |value: &Json| (value.as_i64(), plain(value), value.is_string());
    groups.sort_by_cached_key(|(values, _)| values.iter().map(order).collect::<Vec<_>>());
    Ok(groups)
}
