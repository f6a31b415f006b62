//! Reads the actions in a chat model's reply.

use serde::Deserialize;

use crate::model::pieces::pieces;
use crate::source::items;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Read { path: String, line: Option<usize> },
    Edit { path: String, old: Option<String>, new: String },
    Run { command: String },
    Done,
}

/// The actions in order, up to the first that cannot be read, and what is wrong with that one. Those after it are
/// left out, since they may rest on it.
pub fn actions_in(reply: &str) -> (Vec<Action>, Option<String>) {
    let names_an_action = crate::text::regex(r#"\baction["'”]?\s*:"#).expect("a valid regex");
    let mut actions = Vec::new();
    // Other JSON, such as a file that the model quotes, is only talk.
    for piece in pieces(reply).into_iter().filter(|piece| names_an_action.is_match(piece.text) || piece.is_cut_off()) {
        let value = match piece.value {
            Ok(value) => value,
            Err(problem) => return (actions, Some(problem)),
        };
        let listed = value.get("actions").unwrap_or(&value);
        for written in items(listed).iter().filter(|written| written.get("action").is_some()) {
            match Action::deserialize(written) {
                Ok(action) => actions.push(action),
                Err(error) => return (actions, Some(error.to_string())),
            }
        }
    }
    (actions, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: &str = r#"{"action": "run", "command": "ls {}"}"#;
    const DONE: &str = r#"{"action": "done"}"#;

    fn run() -> Action {
        Action::Run { command: "ls {}".into() }
    }

    #[test]
    fn every_action_is_read_in_order_however_it_is_wrapped() {
        for reply in [
            format!("First [1]:\n```json\n{RUN}\n```\nIt prints {{\"a\": 1}} or {{a: 1}}. Then:\n{DONE}"),
            format!("[{RUN}, {DONE}]"),
            format!("{{\"actions\": [{RUN}, {DONE}]}}"),
            format!("<think>{DONE}</think>{RUN}{DONE}"),
        ] {
            assert_eq!(actions_in(&reply), (vec![run(), Action::Done], None), "{reply}");
        }
        assert_eq!(actions_in(&RUN.repeat(300)).0.len(), 300);
    }

    #[test]
    fn an_action_that_cannot_be_read_stops_the_list_and_is_explained() {
        for (bad, expected) in [
            ("{\"action\": \"edit\", \"path\": \"a\", \"new\": \"one\ntwo\"}", "control character"),
            (r#"{"action": "run", "command": "grep \d"}"#, "invalid escape"),
            (r#"{"action": "run", "command": "ls""#, "expected `,` or `}`"),
            (r#"{"command": "echo "a", "action": "run"}"#, "expected `,` or `}`"),
            (r#"{"action": "edit", "path": "a"}"#, "missing field `new`"),
            (r#"{"action": "write"}"#, "unknown variant `write`"),
        ] {
            let (actions, problem) = actions_in(&format!("{RUN}\n{bad}\n{DONE}"));
            assert_eq!(actions, [run()], "{bad}");
            assert!(problem.as_ref().is_some_and(|problem| problem.contains(expected)), "{bad}: {problem:?}");
        }
    }
}
