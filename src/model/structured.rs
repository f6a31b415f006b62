//! Finds the JSON in a model's answer, and checks it against a schema.

use anyhow::{Result, anyhow};
use jsonschema::Validator;

use crate::spec::Json;

const MOST_PROBLEMS: usize = 5;
/// Bounds the work on an answer that is mostly brackets.
const MOST_STARTS: usize = 200;

pub struct Shape(Validator);

impl Shape {
    pub fn new(schema: &Json) -> Result<Shape> {
        jsonschema::validator_for(schema).map(Shape).map_err(|error| anyhow!("`schema` is not a JSON Schema: {error}"))
    }

    /// The last value in the text that fits, or else what is wrong with the last value.
    pub fn read(&self, text: &str) -> Result<Json, Vec<String>> {
        // What a model drafts while it thinks aloud is not its answer.
        let values = values_in(text.rsplit("</think>").next().unwrap_or(text));
        if let Some(fitting) = values.iter().rfind(|it| self.0.is_valid(it)) {
            return Ok(fitting.clone());
        }
        let last = values.last().ok_or_else(|| vec!["it holds no valid JSON".to_owned()])?;
        let problems = self.0.iter_errors(last).take(MOST_PROBLEMS);
        Err(problems.map(|error| format!("at `#{}`: {error}", error.instance_path())).collect())
    }
}

/// The whole text if it is JSON, and otherwise the outermost objects and arrays in it.
fn values_in(text: &str) -> Vec<Json> {
    if let Ok(whole) = serde_json::from_str(text) {
        return vec![whole];
    }
    let (mut values, mut rest) = (Vec::new(), text);
    for _ in 0..MOST_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Json>();
        let value = stream.next().and_then(Result::ok);
        rest = &rest[start + if value.is_some() { stream.byte_offset() } else { 1 }..];
        values.extend(value);
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_answer_is_found_among_prose_and_drafts() {
        let schema = json!({ "type": "object", "required": ["p"], "properties": { "p": { "maximum": 1 } } });
        let read = |text: &str| Shape::new(&schema).unwrap().read(text).map(|it| it["p"].clone());
        assert_eq!(read("Sure {really}:\n```json\n{\"p\": 0.5}\n```\nSee [1]."), Ok(json!(0.5)));
        assert_eq!(read("{\"p\": 0} or rather {\"p\": 1}"), Ok(json!(1)));
        assert!(read("<think>{\"p\": 0}</think> no idea").unwrap_err()[0].contains("no valid JSON"));
        assert!(read("{\"p\": 7}").unwrap_err()[0].starts_with("at `#/p`"));
    }
}
