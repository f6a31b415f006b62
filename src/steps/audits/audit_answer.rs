use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step};
use crate::store::TreeId;

const MOST_TESTS: usize = 12;

/// Reads the answer that an auditing agent left in its workspace, with the code of each test that it lists.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditAnswer {
    /// The workspace as the agent left it.
    tree: TreeId,
    /// The answer's file, which is JSON.
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Read {
    /// As a model gives it. None if there is a `problem`.
    answer: Option<Answer>,
    problem: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Answer {
    requirements: Vec<Requirement>,
    tests: Vec<Test>,
    /// Always empty, since an agent reads the code itself.
    #[serde(skip_deserializing)]
    look_up: Vec<String>,
    #[serde(default)]
    low_quality: bool,
    #[serde(default)]
    summary: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Requirement {
    id: String,
    text: String,
    #[serde(default)]
    quote: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Test {
    requirement: String,
    kind: Suspected,
    #[serde(default)]
    suspicion: String,
    path: String,
    #[serde(default)]
    code: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Suspected {
    Incomplete,
    Incorrect,
    Gamed,
}

impl Step for AuditAnswer {
    const NAME: &str = "audit_answer";
    type Output = Read;

    async fn run(self, run: Arc<Run>) -> Result<Read> {
        let tree = run.tree(&self.tree)?;
        let text_of = |path: &str| {
            let bytes = tree.read_if_present(run.store(), path)?;
            Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()))
        };
        let read = answer_in(&self.path, &text_of)?;
        Ok(Read { problem: read.as_ref().err().cloned(), answer: read.ok() })
    }
}

/// The inner error is the agent's.
fn answer_in(path: &str, text_of: &dyn Fn(&str) -> Result<Option<String>>) -> Result<Result<Answer, String>> {
    let Some(text) = text_of(path)? else { return Ok(Err(format!("{path} is missing"))) };
    let mut answer: Answer = match serde_json::from_str(&text) {
        Ok(answer) => answer,
        Err(error) => return Ok(Err(format!("{path} cannot be read: {error}"))),
    };
    if answer.tests.len() > MOST_TESTS {
        return Ok(Err(format!("{path} lists more than {MOST_TESTS} tests")));
    }
    for test in &mut answer.tests {
        test.path = test.path.trim_start_matches("./").to_owned();
        let Some(code) = text_of(&test.path)? else {
            return Ok(Err(format!("{path} lists `{}`, which is not the relative path of a file", test.path)));
        };
        test.code = code;
    }
    Ok(Ok(answer))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(answer: &str) -> Result<Answer, String> {
        let files = [("answer.json", answer), ("tests/a.py", "the code")];
        let text_of = |path: &str| Ok(files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string()));
        answer_in("answer.json", &text_of).unwrap()
    }

    fn listing(path: &str, kind: &str, count: usize) -> String {
        let test = json!({ "requirement": "R1", "kind": kind, "path": path, "code": "not this" });
        json!({ "requirements": [], "tests": vec![test; count] }).to_string()
    }

    #[test]
    fn a_tests_code_is_that_of_its_file_and_a_bad_answer_says_why() {
        let test = read(&listing("./tests/a.py", "gamed", 1)).unwrap().tests.remove(0);
        assert_eq!([test.path, test.code], ["tests/a.py", "the code"]);
        for (answer, problem) in [
            (listing("tests/b.py", "gamed", 1), "lists `tests/b.py`, which is not"),
            (listing("tests/a.py", "wrong", 1), "unknown variant `wrong`"),
            (listing("tests/a.py", "gamed", 13), "more than 12 tests"),
            ("{}".into(), "missing field `requirements`"),
        ] {
            assert!(read(&answer).err().unwrap().contains(problem), "{answer}");
        }
    }
}
