//! The values that data files hold.

/// Any TOML value. Strings inside it are templates where the key's description says so.
pub type Json = serde_json::Value;

/// A TOML table, in the order it was written.
pub type Table<T = Json> = indexmap::IndexMap<String, T>;

/// A string as it is, and any other value as JSON.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Every text in a value, at any depth.
pub fn texts(value: &Json) -> Vec<&str> {
    match value {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        Json::Object(table) => table.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// A list's items, or any other value alone.
pub fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The deepest that tables, includes and flows may nest.
pub const MAX_DEPTH: usize = 32;

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}
