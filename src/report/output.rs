//! A spec's output as tables and texts, where it has such a shape.

use serde::Serialize;

use super::wording::heading;
use crate::source::{Json, plain};

#[derive(Serialize)]
pub struct Section {
    pub title: String,
    /// The first is the header. Empty for a text.
    pub rows: Vec<Vec<String>>,
    pub text: String,
}

pub(super) fn cell(value: &Json) -> String {
    match value.as_f64() {
        // The last digits of a computed fraction are noise.
        Some(number) if value.is_f64() => plain(&format!("{number:.11e}").parse().unwrap_or(number).into()),
        _ if value.is_null() => "-".to_owned(),
        _ => plain(value),
    }
}

/// A list of tables that have the same keys and nothing nested.
pub(super) fn rows(output: &Json) -> Option<Vec<Vec<String>>> {
    let rows = output.as_array()?.iter().map(Json::as_object).collect::<Option<Vec<_>>>()?;
    let names: Vec<String> = rows.first()?.keys().cloned().collect();
    let is_flat = rows.iter().all(|it| it.keys().eq(&names) && it.values().all(|it| !it.is_object() && !it.is_array()));
    let cells = rows.iter().map(|row| row.values().map(cell).collect());
    is_flat.then(|| [names].into_iter().chain(cells).collect())
}

/// For one such list, or for a table of such lists and of texts. What is empty is left out.
pub fn sections(output: &Json) -> Option<Vec<Section>> {
    let section = |name: &str, it: &Json| {
        let (title, text) = (heading(name), it.as_str().unwrap_or_default());
        Some(Section { title, rows: if it.is_string() { Vec::new() } else { rows(it)? }, text: text.to_owned() })
    };
    let is_empty = |it: &Json| it.is_null() || it == "" || it.as_array().is_some_and(Vec::is_empty);
    match output {
        Json::Array(_) => Some(vec![section("output", output)?]),
        _ => output.as_object()?.iter().filter(|(_, it)| !is_empty(it)).map(|(name, it)| section(name, it)).collect(),
    }
}
