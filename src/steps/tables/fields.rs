//! A field that no row has is misspelt. Going on without it would give a wrong count in silence.

use indexmap::IndexSet;

use crate::report::field;
use crate::source::{Json, Table};
use crate::steps::wrong_input::WrongInput;
use crate::text::suggest;

/// `key` is the input that gave the `names`. Without rows, nothing tells a wrong name from a right one.
pub fn check(rows: &[Json], key: &'static str, names: &[String]) -> Result<(), WrongInput> {
    let is_missing = |name: &&String| !rows.is_empty() && rows.iter().all(|row| field(row, name).is_err());
    match names.iter().find(is_missing) {
        Some(name) => Err(WrongInput::new(key, format!("no row has a `{name}`"), nearest(rows, name))),
        None => Ok(()),
    }
}

/// The same for rows whose fields are named without dots.
pub fn check_tables(rows: &[Table], key: &'static str, names: &[String]) -> Result<(), WrongInput> {
    let known: IndexSet<&String> = rows.iter().flat_map(Table::keys).collect();
    match names.iter().find(|name| !rows.is_empty() && !known.contains(name)) {
        Some(name) => Err(WrongInput::new(key, format!("no row has a `{name}`"), suggest(name, known))),
        None => Ok(()),
    }
}

/// Help for the first part of a dotted name that has no value in any row.
pub fn nearest(rows: &[Json], name: &str) -> String {
    let mut holders: Vec<&Json> = rows.iter().collect();
    for part in name.split('.') {
        let inner: Vec<&Json> = holders.iter().map(|holder| &holder[part]).filter(|value| !value.is_null()).collect();
        if inner.is_empty() {
            let entries = holders.iter().filter_map(|holder| holder.as_object()).flatten();
            let known: IndexSet<&String> = entries.filter(|(_, value)| !value.is_null()).map(|(key, _)| key).collect();
            return suggest(part, known);
        }
        holders = inner;
    }
    "check its spelling".to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_no_row_has_is_named_with_the_nearest_of_any_row() {
        let rows = [json!({ "id": 1 }), json!({ "id": 2, "context": { "bucket": "long" } })];
        let help = |name: &str| check(&rows, "by", &[name.to_owned()]).err().map(|wrong| wrong.help);
        assert_eq!(help("context.bucket"), None);
        assert_eq!(help("contxt.bucket").unwrap(), "did you mean `context`?");
        assert_eq!(help("context.buckt").unwrap(), "did you mean `bucket`?");
        assert!(check(&[], "by", &["any".to_owned()]).is_ok());
    }
}
