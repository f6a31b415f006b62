//! Values of any shape as blocks, for the fields that the page has no view of.

use super::block::{Block, Content, shortened};
use super::finding::HEADLINE;
use crate::report::output;
use crate::report::wording::heading;
use crate::source::{Json, plain};

pub fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.trim().is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(table) => table.values().all(is_empty),
        _ => false,
    }
}

/// Each value that is not empty, under a name such as `tokens.input`. A list has a line for each item.
pub fn facts(name: &str, value: &Json, most_bytes: usize) -> Vec<(String, String)> {
    let inner = |key: &str, part| facts(format!("{name}.{key}").trim_start_matches('.'), part, most_bytes);
    let text = match value {
        _ if is_empty(value) => return Vec::new(),
        Json::Object(table) => return table.iter().flat_map(|(key, part)| inner(key, part)).collect(),
        Json::Array(items) if items.iter().any(Json::is_object) => {
            return items
                .iter()
                .zip(1..)
                .flat_map(|(item, number): (_, usize)| inner(&number.to_string(), item))
                .collect();
        }
        Json::Array(items) => Vec::from_iter(items.iter().map(plain)).join("\n"),
        _ => output::cell(value),
    };
    vec![(name.to_owned(), shortened(&text, most_bytes))]
}

/// None for a value that is empty.
pub fn block(name: &str, value: &Json, most_bytes: usize) -> Option<Block> {
    let content = match (value, output::rows(value)) {
        _ if is_empty(value) => return None,
        (_, Some(rows)) => Content::Table(rows),
        (Json::Object(table), _) if table.values().any(|part| output::rows(part).is_some()) => {
            Content::Group(table.iter().filter_map(|(name, part)| block(name, part, most_bytes)).collect())
        }
        (Json::Object(_), _) => Content::Facts(facts("", value, most_bytes)),
        (Json::Array(items), _) if items.iter().any(Json::is_object) => Content::Facts(facts("", value, most_bytes)),
        _ => Content::Prose(facts("", value, most_bytes).pop()?.1),
    };
    Some(Block::new(heading(name), content))
}

/// A run's output, less its headline. Its plain numbers share one block.
pub fn of_output(output: &Json, most_bytes: usize) -> Vec<Block> {
    let Some(table) = output.as_object() else { return Vec::from_iter(block("output", output, most_bytes)) };
    let fields = table.iter().filter(|(name, value)| *name != HEADLINE || !value.is_string());
    let (numbers, others): (Vec<_>, Vec<_>) = fields.partition(|(_, value)| value.is_number());
    let numbers = Vec::from_iter(numbers.into_iter().map(|(name, value)| (heading(name), output::cell(value))));
    let figures = (!numbers.is_empty()).then(|| Block::new("Figures", Content::Facts(numbers)));
    figures.into_iter().chain(others.into_iter().filter_map(|(name, value)| block(name, value, most_bytes))).collect()
}
