//! Steps' results as values. A run holds its lists of sites and items to the end, so their rows share their keys.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use crate::source::Json;

/// A row's keys are searched in order.
const MOST_KEYS: usize = 32;

#[derive(Debug)]
struct Row {
    keys: Arc<[Value]>,
    values: Box<[Value]>,
}

impl Object for Row {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        Some(self.values[self.keys.iter().position(|it| it.as_str() == Some(key))?].clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys.to_vec())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.keys.len())
    }
}

pub fn from_json(json: Json) -> Value {
    convert(json, &mut Vec::new())
}

/// `known` holds the lists of keys that were met last.
fn convert(json: Json, known: &mut Vec<Arc<[Value]>>) -> Value {
    match json {
        Json::Array(items) => items.into_iter().map(|item| convert(item, known)).collect(),
        Json::Object(table) if table.len() > MOST_KEYS => {
            Value::from_pairs(table.into_iter().map(|(key, it)| (key, convert(it, known))))
        }
        Json::Object(table) => {
            let keys = shared(table.keys().map(Value::from).collect(), known);
            Value::from_object(Row { keys, values: table.into_values().map(|it| convert(it, known)).collect() })
        }
        scalar => super::value(&scalar),
    }
}

fn shared(keys: Arc<[Value]>, known: &mut Vec<Arc<[Value]>>) -> Arc<[Value]> {
    const MOST_KNOWN: usize = 16;
    known.iter().find(|it| **it == keys).cloned().unwrap_or_else(|| {
        known.insert(0, keys.clone());
        known.truncate(MOST_KNOWN);
        keys
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::template::{ENVIRONMENT, table, value};

    #[test]
    fn templates_cannot_tell_rows_that_share_their_keys_from_plain_tables() {
        let wide: Json = (0..=MOST_KEYS).map(|index| (format!("k{index}"), json!(index))).collect();
        let rows = json!([{ "b": 2, "a": [{ "c": null }] }, { "b": 1, "a": 0.5 }, { "a": "x", "b": 3 }, {}, wide]);
        let template = "{{ rows }} {{ rows | tojson }} {{ rows == plain }} {{ plain[0] in rows }} {{ rows[:3] | sort(attribute='b') }}
            {{ (rows + plain) | unique | list | length }}
            {% for row in rows %}{{ row | items | list }} {{ row | length }} {{ 'a' in row }} {{ row.z is defined }} {{ not row }}
            {{ row[0] is defined }} {{ row | merge({'z': 1}) }} {{ dict(row, z=1) }} {{ row | dictsort }} {{ row is mapping }}{% endfor %}";
        let shown =
            |given| ENVIRONMENT.render_str(template, table([("rows", given), ("plain", value(&rows))])).unwrap();
        assert_eq!(shown(from_json(rows.clone())), shown(value(&rows)));
    }
}
