//! The fields by which rows are told apart, each with its values in the order in which people expect them.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::wording;
use crate::source::{Json, plain};

/// The value of a row that lacks the field.
pub const NONE: &str = "(none)";

/// A title and a field.
const FIELDS: [(&str, &str); 13] = [
    ("Outcome", "outcome"),
    ("Verdict", "verdict"),
    ("Agent", "agent"),
    ("Setting", "setting"),
    ("Refused by", "gate"),
    ("Class", "class"),
    ("Subject", "subject"),
    ("Bug type", "bug_type"),
    ("File", "location.path"),
    ("Context", "context.bucket"),
    ("Depth", "depth"),
    ("Group", "group"),
    ("Reference exposed", "reference_exposed"),
];
/// A measure with more different numbers than this is cut into bands.
const MOST_NUMBERS: usize = 6;
const BANDS: usize = 4;

#[derive(Serialize)]
pub struct Facet {
    pub title: String,
    pub field: String,
    pub values: Vec<String>,
    /// For each row, the place of its value.
    pub places: Vec<usize>,
}

impl Facet {
    /// Values are in order of the lowest rank that a row gives them, and then of their text. None if no row has one.
    fn new(title: &str, name: &str, ranked: Vec<(String, f64)>) -> Option<Facet> {
        let mut ranks: IndexMap<&str, f64> = IndexMap::new();
        for (value, rank) in &ranked {
            let lowest = ranks.entry(value).or_insert(f64::INFINITY);
            *lowest = if value == NONE { *lowest } else { lowest.min(*rank) };
        }
        ranks.sort_by(|a, a_rank, b, b_rank| a_rank.total_cmp(b_rank).then(a.cmp(b)));
        ranks.keys().any(|value| *value != NONE).then(|| Facet {
            title: title.to_owned(),
            field: name.to_owned(),
            values: ranks.keys().map(|value| (*value).to_owned()).collect(),
            places: ranked.iter().filter_map(|(value, _)| ranks.get_index_of(value.as_str())).collect(),
        })
    }

    pub fn counts(&self) -> impl Iterator<Item = (String, usize)> {
        let mut counts = vec![0; self.values.len()];
        self.places.iter().for_each(|place| counts[*place] += 1);
        self.values.iter().cloned().zip(counts)
    }
}

fn value_of<'a>(row: &'a Json, name: &str) -> &'a Json {
    name.split('.').fold(row, |holder, part| &holder[part])
}

fn text_of(row: &Json, name: &str) -> String {
    match value_of(row, name) {
        Json::Null | Json::Array(_) | Json::Object(_) => NONE.to_owned(),
        value => plain(value),
    }
}

fn by_value(rows: &[Json], title: &str, name: &str) -> Option<Facet> {
    let ranking = if name == "context.bucket" { "context.length" } else { name };
    let ranked = |row| (text_of(row, name), value_of(row, ranking).as_f64().unwrap_or_default());
    Facet::new(title, name, rows.iter().map(ranked).collect())
}

/// Bands hold about as many rows each, and are named after their lowest and highest numbers.
fn by_band(rows: &[Json], name: &str) -> Option<Facet> {
    let title = wording::heading(name.trim_start_matches("difficulty."));
    let number = |row| value_of(row, name).as_f64();
    let mut numbers: Vec<f64> = rows.iter().filter_map(number).collect();
    numbers.sort_by(f64::total_cmp);
    if numbers.chunk_by(|a, b| a == b).count() <= MOST_NUMBERS {
        return by_value(rows, &title, name);
    }
    let starts: Vec<f64> = (0..BANDS).map(|band| numbers[band * numbers.len() / BANDS]).collect();
    let band = |value: f64| {
        let next = starts.partition_point(|start| *start <= value);
        let end = starts.get(next).map_or(numbers.len(), |start| numbers.partition_point(|other| other < start));
        let (low, high) = (starts[next - 1], numbers[end - 1]);
        (if low == high { low.to_string() } else { format!("{low} to {high}") }, low)
    };
    Facet::new(&title, name, rows.iter().map(|row| number(row).map_or((NONE.to_owned(), 0.0), band)).collect())
}

/// No row says which rung is the higher one, so those with more passes come first.
fn by_rung(rows: &[Json]) -> Option<Facet> {
    let mut tallies: BTreeMap<String, (f64, f64)> = BTreeMap::new();
    for row in rows {
        let (failures, verdicts) = tallies.entry(text_of(row, "rung")).or_default();
        *failures += f64::from(row["outcome"] == "fail");
        *verdicts += f64::from(row["outcome"] == "fail" || row["outcome"] == "pass");
    }
    let ranked = |row| {
        let rung = text_of(row, "rung");
        let (failures, verdicts) = tallies[&rung];
        (rung, failures / verdicts.max(1.0))
    };
    Facet::new("Rung", "rung", rows.iter().map(ranked).collect())
}

/// The rung, and each measure in `difficulty`.
pub fn of_difficulty(rows: &[Json]) -> Vec<Facet> {
    let tables = rows.iter().filter_map(|row| row["difficulty"].as_object());
    let measures: IndexSet<&String> = tables.flat_map(|table| table.keys()).collect();
    let measured = measures.into_iter().filter_map(|name| by_band(rows, &format!("difficulty.{name}")));
    by_rung(rows).into_iter().chain(measured).collect()
}

pub fn of(rows: &[Json]) -> Vec<Facet> {
    FIELDS.iter().filter_map(|(title, name)| by_value(rows, title, name)).chain(of_difficulty(rows)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn counts(facet: &Facet) -> Json {
        json!(Vec::from_iter(facet.counts()))
    }

    #[test]
    fn a_measure_with_many_numbers_is_cut_into_bands_that_hold_every_row() {
        let row = |lines| json!({ "difficulty": { "fix_lines": lines, "distance": 12 - lines / 10 * 10 } });
        let mut rows = Vec::from_iter([1, 1, 1, 1, 1, 1, 2, 3, 5, 8, 13, 19].map(row));
        rows.push(json!({ "difficulty": null }));
        let facets = of_difficulty(&rows);
        assert_eq!(counts(&facets[0]), json!([["1", 6], ["2 to 5", 3], ["8 to 19", 3], [NONE, 1]]));
        assert_eq!(counts(&facets[1]), json!([["2", 2], ["12", 10], [NONE, 1]]));
    }

    #[test]
    fn rungs_go_from_the_most_passes_to_the_fewest() {
        let results = [("a", "fail"), ("b", "pass"), ("b", "error"), ("c", "pass"), ("c", "fail")];
        let rows = results.map(|(rung, outcome)| json!({ "rung": rung, "outcome": outcome }));
        assert_eq!(of_difficulty(&rows)[0].values, ["b", "c", "a"]);
    }
}
