//! Named ranges for the length of a test's context.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::bad_input;
use crate::source::Table;
use crate::text::suggest;

/// Each bucket, with the fewest functions that a context in it has.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Table<usize>")]
pub struct Buckets(Table<usize>);

/// The lengths that one bucket holds.
#[derive(Clone, Copy)]
pub struct Bucket {
    least: usize,
    next: Option<usize>,
}

impl Bucket {
    pub fn holds(self, length: usize) -> bool {
        length >= self.least && self.next.is_none_or(|next| length < next)
    }
}

impl TryFrom<Table<usize>> for Buckets {
    type Error = &'static str;

    fn try_from(starts: Table<usize>) -> Result<Buckets, Self::Error> {
        let distinct: HashSet<&usize> = starts.values().collect();
        let is_sound = distinct.contains(&0) && distinct.len() == starts.len();
        is_sound.then_some(Buckets(starts)).ok_or("one bucket must start at 0, and no two at the same length")
    }
}

/// Those of the shipped specs, for a spec that gives none.
impl Default for Buckets {
    fn default() -> Buckets {
        static SHIPPED: LazyLock<Buckets> = LazyLock::new(|| {
            let file: toml::Table = include_str!("../../specs/flows/buckets.toml").parse().expect("it is TOML");
            file["params"]["context_buckets"]["default"].clone().try_into().expect("the shipped buckets are sound")
        });
        SHIPPED.clone()
    }
}

impl Buckets {
    pub fn is_default(&self) -> bool {
        *self == Buckets::default()
    }

    pub fn name_of(&self, length: usize) -> &str {
        let started = self.0.iter().filter(|(_, least)| **least <= length);
        started.max_by_key(|(_, least)| **least).expect("one bucket starts at 0").0
    }

    /// With no name, there is no bucket to keep to.
    pub fn named(&self, name: Option<&str>) -> Result<Option<Bucket>> {
        let Some(name) = name else { return Ok(None) };
        let unknown = || bad_input(format!("there is no context bucket `{name}`"), suggest(name, self.0.keys()));
        let least = *self.0.get(name).ok_or_else(unknown)?;
        Ok(Some(Bucket { least, next: self.0.values().copied().filter(|start| *start > least).min() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buckets(text: &str) -> Result<Buckets, toml::de::Error> {
        toml::from_str(text)
    }

    #[test]
    fn the_shipped_buckets_end_at_40_70_120_and_150() {
        let shipped = Buckets::default();
        let names = [40, 41, 70, 71, 120, 121, 150, 151].map(|length| shipped.name_of(length));
        assert_eq!(names, ["short", "mid-short", "mid-short", "mid-long", "mid-long", "long", "long", "very-long"]);
    }

    #[test]
    fn a_bucket_ends_where_the_next_starts_in_whatever_order_they_are_written() {
        let own = buckets("large = 10\ntiny = 0\nsmall = 3").unwrap();
        let small = own.named(Some("small")).unwrap().unwrap();
        assert_eq!([2, 3, 9, 10].map(|length| small.holds(length)), [false, true, true, false]);
        assert_eq!([0, 3, 999].map(|length| own.name_of(length)), ["tiny", "small", "large"]);
        assert!(own.named(Some("smal")).is_err_and(|error| error.to_string().contains("did you mean `small`?")));
        assert!(buckets("a = 1").is_err() && buckets("a = 0\nb = 0").is_err());
    }
}
