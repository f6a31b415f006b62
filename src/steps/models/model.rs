use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::prompt::render;
use crate::fault::bad_input;
use crate::model::{Message, Request, Role, USUAL_MAX_TOKENS, structured};
use crate::plan::fields::{Call, Shape};
use crate::record::reply::ReplyStatus;
use crate::source::{Json, Table};
use crate::steps::{Run, Step};

const DEFAULT_REPAIRS: usize = 2;

/// Asks a chat model. If the answer does not fit the given `schema`, the model is told what is wrong and asked again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// `PROVIDER/MODEL`.
    model: String,
    system: Option<String>,
    /// The turns before `prompt`.
    #[serde(default)]
    history: Vec<Message>,
    prompt: String,
    /// Goes before `prompt`, but an answer is recalled whatever it says. For logs, which differ from run to run.
    preface: Option<String>,
    /// A JSON Schema for the answer.
    schema: Option<Table>,
    /// How often an answer may go back. 2 by default.
    repairs: Option<usize>,
    /// The limit on output, with any reasoning. By default, or if it is 0, the provider's `max_tokens`.
    max_tokens: Option<u32>,
    /// The limit if the provider has none either. 4096 by default.
    #[schemars(range(min = 1))]
    default_max_tokens: Option<u32>,
    /// Further keys of the request, such as `temperature`.
    #[serde(default)]
    options: Table,
    /// Any value. A new one asks the same again instead of recalling the answer.
    #[serde(default)]
    round: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    ok: bool,
    status: ReplyStatus,
    /// Of the last answer.
    text: String,
    /// What fits the schema, or none.
    value: Json,
    /// Why the last answer does not fit.
    problems: Vec<String>,
    /// How many calls it took.
    calls: usize,
    /// In US dollars, whenever they were paid for. None if that is unknown.
    cost: Option<f64>,
}

impl Step for Ask {
    const NAME: &str = "model";
    type Output = Answer;

    fn shape(call: &mut Call) -> Shape {
        let schema = call.input("schema");
        call.result().with("value", if schema.is_void() { Shape::none() } else { schema.read_as_schema().or_none() })
    }

    fn most_calls(known: &Table<Option<Json>>) -> Option<usize> {
        let repairs = match known.get("repairs").filter(|it| **it != Some(Json::Null)) {
            _ if !known.contains_key("schema") => 0,
            Some(written) => written.as_ref()?.as_u64()? as usize,
            None => DEFAULT_REPAIRS,
        };
        Some(repairs.saturating_add(1))
    }

    async fn run(self, run: Arc<Run>) -> Result<Answer> {
        let (provider, model) = run.catalog().model(&self.model)?;
        let schema = self.schema.map(|it| json!(it));
        let shape = schema.as_ref().map(structured::AnswerSchema::new).transpose();
        let shape = shape.map_err(|error| bad_input(error.to_string(), "correct the `model` step"))?;
        let content = match &schema {
            Some(schema) => render(&run, "with-schema", &json!({ "prompt": self.prompt, "schema": schema }))?,
            None => self.prompt,
        };
        run.pin_files()?;
        let messages = self.history.into_iter().chain([Message { role: Role::User, content }]).collect();
        let limit = provider
            .limit(self.max_tokens.filter(|most| *most > 0), self.default_max_tokens.unwrap_or(USUAL_MAX_TOKENS));
        let mut request = Request { system: self.system, messages, limit, schema, options: self.options };
        let (mut calls, mut cost, asking) = (0, Some(0.0), request.messages.len() - 1);
        loop {
            let mut sent = request.clone();
            self.preface.iter().for_each(|it| sent.messages[asking].content.insert_str(0, &format!("{it}\n\n")));
            let reply = run.ledger.ask(&provider, model, &sent, &request, &self.round).await?;
            let price =
                if reply.status == ReplyStatus::TooLong { Some(0.0) } else { provider.cost(model, reply.usage) };
            (calls, cost) = (calls + 1, cost.zip(price).map(|(sum, more)| sum + more));
            let read = shape.as_ref().filter(|_| reply.status == ReplyStatus::Ok).map(|it| it.read(&reply.text));
            let (status, value, problems) = match read {
                Some(Err(problems)) => (ReplyStatus::Invalid, Json::Null, problems),
                read => (reply.status, read.and_then(Result::ok).unwrap_or_default(), Vec::new()),
            };
            if status != ReplyStatus::Invalid || calls > self.repairs.unwrap_or(DEFAULT_REPAIRS) {
                return Ok(Answer {
                    ok: status == ReplyStatus::Ok,
                    status,
                    text: reply.text,
                    value,
                    problems,
                    calls,
                    cost,
                });
            }
            let feedback = render(&run, "repair", &json!({ "problems": problems }))?;
            let turns = [(Role::Assistant, reply.text), (Role::User, feedback)];
            request.messages.extend(turns.map(|(role, content)| Message { role, content }));
        }
    }
}
