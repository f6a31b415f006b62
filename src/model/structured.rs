//! Finds the JSON in a model's answer, and checks it against a schema.

use anyhow::{Result, anyhow};
use jsonschema::Validator;

use super::pieces::{Piece, pieces};
use crate::source::Json;

const MOST_PROBLEMS: usize = 5;

pub struct AnswerSchema(Validator);

impl AnswerSchema {
    pub fn new(schema: &Json) -> Result<AnswerSchema> {
        jsonschema::validator_for(schema)
            .map(AnswerSchema)
            .map_err(|error| anyhow!("`schema` is not a JSON Schema: {error}"))
    }

    /// The last value in the text that fits, or else what is wrong with the longest.
    pub fn read(&self, text: &str) -> Result<Json, Vec<String>> {
        let pieces = pieces(text);
        let mut later: Vec<&Piece> = Vec::new();
        for piece in pieces.iter().rev() {
            if let Some(value) = piece.value.as_ref().ok().filter(|value| self.0.is_valid(value)) {
                // A draft must not stand in for a broken correction of it.
                let correction = later.iter().filter(|later| shares_a_key(value, later.text));
                return match correction.filter_map(|later| later.value.as_ref().err()).next() {
                    Some(problem) => Err(vec![problem.clone()]),
                    None => Ok(value.clone()),
                };
            }
            later.push(piece);
        }
        match pieces.iter().max_by_key(|piece| piece.text.len()).map(|piece| &piece.value) {
            Some(Ok(value)) => {
                let problems = self.0.iter_errors(value).take(MOST_PROBLEMS);
                Err(problems.map(|error| format!("at `#{}`: {error}", error.instance_path())).collect())
            }
            Some(Err(problem)) => Err(vec![problem.clone()]),
            None => Err(vec!["it holds no valid JSON".to_owned()]),
        }
    }
}

fn shares_a_key(value: &Json, text: &str) -> bool {
    value.as_object().is_some_and(|object| object.keys().any(|key| text.contains(&format!("\"{key}\""))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_answer_is_found_among_prose_and_drafts() {
        let schema = json!({ "type": "object", "required": ["p"], "properties": { "p": { "maximum": 1 } } });
        let read = |text: &str| AnswerSchema::new(&schema).unwrap().read(text).map(|it| it["p"].clone());
        assert_eq!(read("Sure {really}:\n```json\n{\"p\": 0.5}\n```\nSee [1]."), Ok(json!(0.5)));
        assert_eq!(read("{\"p\": 0} or rather {\"p\": 1}"), Ok(json!(1)));
        assert!(read("<think>{\"p\": 0}</think> no idea").unwrap_err()[0].contains("no valid JSON"));
        assert!(read("{\"p\": 7}").unwrap_err()[0].starts_with("at `#/p`"));
        assert_eq!(read("{\"p\": 1}, as the code has {'a': [1,]}"), Ok(json!(1)));
    }

    #[test]
    fn broken_json_gets_its_parse_error_and_no_part_of_it_is_taken() {
        let shape = AnswerSchema::new(&json!({ "type": "object", "required": ["p"] })).unwrap();
        for (text, expected) in [
            ("See [1]:\n```json\n{\"p\": 1,}\n```", "trailing comma at line 1 column 9, near `{\"p\": 1,}"),
            ("{\"p\": \"é\nè\"}", "control character"),
            ("{\"p\": \"a \"quoté\" b\"}", "expected `,` or `}`"),
            ("{'p': 1}", "key must be a string"),
            ("{\"q\": {\"p\": 1}", "EOF while parsing an object"),
            ("{\"q\": oops, \"r\": {\"p\": 1}}", "expected value"),
            ("{\"p\": 0} or rather {\"p\": 1,}", "trailing comma"),
        ] {
            let problems = shape.read(text).unwrap_err();
            assert!(problems[0].starts_with("the JSON is broken: ") && problems[0].contains(expected), "{problems:?}");
        }
    }
}
