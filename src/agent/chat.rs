//! An agent that is only a chat model. Its answers hold actions, in JSON, so it needs no tool calling.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::actions::{Action, actions_in};
use super::history::History;
use super::workspace::Workspace;
use super::{Agent, Assignment};
use crate::model::meter::Meter;
use crate::model::{Request, Role, USUAL_MAX_TOKENS};
use crate::record::attempt::Ending;
use crate::record::reply::ReplyStatus;
use crate::sandbox::{Captured, Output};
use crate::spec::agent::Chat;
use crate::store::checkout;
use crate::store::tree::Mode;

/// Of a result that the model is shown.
const SHOWN_AT_EACH_END: usize = 8 << 10;
const LINES_READ: usize = 300;
/// After this many answers in a row that hold no action, the model is taken to have given up.
const MOST_MISSES: usize = 3;

impl Agent {
    pub(super) async fn converse(
        &self,
        chat: &Chat,
        workspace: &Workspace<'_>,
        meter: &Meter,
        task: Assignment<'_>,
        transcript: &mut Captured,
    ) -> Result<Ending> {
        let model = meter.model.as_ref().context("a chat agent has a model")?;
        let limit = model.provider.limit(chat.max_tokens, USUAL_MAX_TOKENS);
        // The answer needs room in the context too.
        let room = model.provider.context(&model.model).map(|tokens| tokens - limit.tokens.min(tokens / 2));
        let mut history = History::new(task.prompt, task.system.as_deref());
        let options = self.file.options.clone();
        let mut request = Request { system: task.system, messages: Vec::new(), limit, schema: None, options };
        let mut note = |role: Role, content: &str| {
            transcript.push(format!("{}\n", serde_json::json!({ "role": role, "content": content })).as_bytes());
        };
        note(Role::User, task.prompt);
        let mut misses = 0;
        loop {
            room.into_iter().for_each(|tokens| history.fit(tokens));
            request.messages = history.messages();
            let response = meter.call(model.provider.call_for(&model.model, &request)).await;
            if let Some(spent) = meter.check()? {
                return Ok(spent.into());
            }
            let reply = match response {
                Some(response) if response.body.is_some() => response.reply,
                Some(response) if response.reply.status == ReplyStatus::TooLong && history.halve() => continue,
                _ => break,
            };
            history.counted_as(reply.usage.map_or(0, |usage| usage.input));
            let (actions, problem) =
                if reply.status == ReplyStatus::Ok { actions_in(&reply.text) } else { (Vec::new(), None) };
            let has_no_action = actions.is_empty() && matches!(reply.status, ReplyStatus::Ok | ReplyStatus::Empty);
            if let Some(slip) = problem.clone().or(has_no_action.then(|| "it holds no action".into())) {
                meter.note_slip(slip);
            }
            // Servers refuse a turn without text.
            let said = if reply.text.trim().is_empty() { "...".into() } else { reply.text };
            note(Role::Assistant, &said);
            misses = if actions.is_empty() { misses + 1 } else { 0 };
            let is_done = actions.contains(&Action::Done) && problem.is_none();
            let mut results = Vec::new();
            for action in actions.into_iter().filter(|action| *action != Action::Done) {
                let time = Duration::from_secs_f64(f64::from(chat.command_seconds).min(meter.seconds_left()));
                results.push(action.perform(workspace, time).await?);
                if let Some(spent) = meter.check()? {
                    return Ok(spent.into());
                }
            }
            if is_done {
                return Ok(Ending::Exited(0));
            }
            if misses == MOST_MISSES {
                break;
            }
            let shown = match reply.status {
                ReplyStatus::Truncated => "That was cut off, so nothing was done. Send less at once.".into(),
                _ => answer(results, problem),
            };
            note(Role::User, &shown);
            history.add(said, shown);
        }
        Ok(Ending::Exited(1))
    }
}

impl Action {
    /// Files too are read and written inside the sandbox, where a link can lead nowhere else.
    async fn perform(self, workspace: &Workspace<'_>, time: Duration) -> Result<String> {
        let room = &workspace.room;
        let run = async |arguments: &[&str]| {
            let command = room.command(arguments.iter().map(|it| it.replace('\0', "")).collect())?;
            room.run(&command, time).await
        };
        let hand_in = |bytes: &[u8]| {
            checkout::write(&workspace.gateway.join("text"), bytes, Mode::File)?;
            anyhow::Ok(format!("{}/text", room.shared_folder("gateway")))
        };
        Ok(match self {
            Action::Run { command } => told(&run(&["sh", &hand_in(command.as_bytes())?]).await?),
            Action::Read { path, line } => match run(&["cat", "--", &path]).await? {
                output if output.succeeded() => numbered(&String::from_utf8_lossy(&output.stdout), line.unwrap_or(1)),
                output => told(&output),
            },
            Action::Edit { path, old, new } => {
                let edited = match old.filter(|it| !it.is_empty()) {
                    Some(old) => replaced(&run(&["cat", "--", &path]).await?, &old, &new),
                    None => Ok(new.into_bytes()),
                };
                let write = r#"mkdir -p -- "$(dirname -- "$2")" && cat "$1" >"$2""#;
                match edited {
                    Ok(bytes) => told(&run(&["sh", "-c", write, "sh", &hand_in(&bytes)?, &path]).await?),
                    Err(problem) => format!("Nothing was changed: {problem}"),
                }
            }
            Action::Done => String::new(),
        })
    }
}

/// What the model is told of its actions' results, and of the action that could not be read.
fn answer(mut results: Vec<String>, problem: Option<String>) -> String {
    results.extend(
        problem.map(|problem| {
            format!("That action cannot be read: {problem}\nNeither it nor any after it was carried out.")
        }),
    );
    match results.as_slice() {
        [] => "That was not one of the actions. Send one, as a JSON object.".into(),
        [only] => only.clone(),
        _ => {
            let numbered = results.iter().zip(1..).map(|(result, number)| format!("Action {number}:\n{result}"));
            numbered.collect::<Vec<_>>().join("\n\n")
        }
    }
}

fn shortened(text: &str) -> String {
    let mut shown = Captured::keeping(SHOWN_AT_EACH_END);
    shown.push(text.as_bytes());
    String::from_utf8_lossy(&shown.into_bytes()).into_owned()
}

fn told(output: &Output) -> String {
    format!("{}\n[{}]", shortened(&output.log()), output.ending)
}

fn numbered(text: &str, first: usize) -> String {
    let lines = text.lines().zip(1..).skip(first.saturating_sub(1)).take(LINES_READ);
    let shown: String = lines.map(|(line, number): (_, usize)| format!("{number}\t{line}\n")).collect();
    format!("{}[the file has {} lines]", shortened(&shown), text.lines().count())
}

/// Keeps the file's other bytes and its line ends.
fn replaced(file: &Output, old: &str, new: &str) -> Result<Vec<u8>> {
    let bytes = &file.stdout;
    ensure!(file.succeeded(), "{}", file.log());
    ensure!(bytes.len() < 8 << 20, "the file is too large");
    let has_crlf = bytes.windows(2).any(|it| it == b"\r\n");
    let [old, new] =
        [old, new].map(|it| if has_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.into() });
    let found: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())).collect();
    ensure!(found.len() == 1, "`old` must be in the file once, and is there {} times", found.len());
    Ok([&bytes[..found[0]], new.as_bytes(), &bytes[found[0] + old.len()..]].concat())
}
