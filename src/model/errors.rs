//! What a server's error means for the call, the item and the run.

use std::time::Duration;

use regex::Regex;

use super::text;
use crate::source::{At, Json, Mistakes, items};
use crate::spec::provider::ErrorTexts;
use crate::text::regex;

/// The texts of servers that stand behind many providers, including those of users' own files.
const TOO_LONG: &str = "(?i)context[_ ](length|window|size|limit)|(prompt|input) is too long|maximum model length\
    |request_too_large|input token count.{0,30} exceeds";
const NO_CREDIT: &str = "(?i)insufficient_quota|credit.balance|API usage limits|billing_not_active";
const FILTERED: &str = r#""(content_filter|content_policy_violation|invalid_prompt|bio_policy|cyber_policy)""#;

/// Whether one request is over a whole minute's allowance, so that waiting cannot help.
pub fn is_over_a_minutes_tokens(error: &str) -> bool {
    error.contains("Request too large for") && error.contains("tokens per min")
}

/// An error as a server gave it.
pub struct Reported {
    status: u16,
    /// In JSON, if it was.
    error: String,
    /// For the user.
    pub message: String,
    /// The pause that the server asked for.
    pub pause: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// Worth another try.
    Passing,
    TooLong,
    /// A filter declined the prompt.
    Refused,
    /// This request is at fault, and others may not be.
    Rejected,
    /// Every request would fail: a wrong key, address or model, or no credit.
    Lasting,
}

impl Reported {
    pub fn new(status: u16, body: &str, pause: Option<Duration>) -> Reported {
        let json: Json = serde_json::from_str(body).unwrap_or_default();
        let whole = items(&json).first().unwrap_or(&Json::Null);
        // A failed response repeats the request's instructions, whose words must not be taken for the error's.
        let error = if whole["error"].is_object() { &whole["error"] } else { whole };
        // Once a stream has begun, the status can only be in the error.
        let own_status = error["code"].as_u64().filter(|code| status == 200 && (400..600).contains(code));
        let status = own_status.map_or(status, |code| code as u16);
        let said = [text(&error["message"]), text(&error["error"]), body].into_iter().find(|said| !said.is_empty());
        let words: Vec<&str> = said.unwrap_or_default().split_whitespace().take(80).collect();
        let error = if error.is_null() { body.to_owned() } else { error.to_string() };
        Reported { status, error, message: format!("HTTP {status}: {}", words.join(" ")), pause }
    }

    fn usual_meaning(&self) -> Meaning {
        let says = |pattern: &str| regex(pattern).is_ok_and(|pattern| pattern.is_match(&self.error));
        match self.status {
            413 => Meaning::TooLong,
            // A busy server may also run out of context, which is no fault of the prompt.
            200 | 400 | 422 if says(TOO_LONG) && !says("server_error") => Meaning::TooLong,
            200 | 429 if is_over_a_minutes_tokens(&self.error) => Meaning::TooLong,
            200 | 400 | 429 if says(NO_CREDIT) => Meaning::Lasting,
            200 | 400 | 403 if says(FILTERED) => Meaning::Refused,
            200 | 408 | 409 | 429 | 500.. => Meaning::Passing,
            400 | 422 => Meaning::Rejected,
            _ => Meaning::Lasting,
        }
    }
}

/// The `errors` of a provider file, compiled.
pub struct Meanings(Vec<(Regex, Meaning)>);

impl Meanings {
    pub fn compile(texts: &ErrorTexts, at: &At) -> Result<Meanings, Mistakes> {
        let kinds = [
            ("too_long", &texts.too_long, Meaning::TooLong),
            ("refused", &texts.refused, Meaning::Refused),
            ("lasting", &texts.lasting, Meaning::Lasting),
            ("passing", &texts.passing, Meaning::Passing),
        ];
        let mut meanings = Vec::new();
        for (key, pattern, meaning) in kinds {
            if let Some(pattern) = pattern {
                meanings.push((at.at(key).regex(pattern)?, meaning));
            }
        }
        Ok(Meanings(meanings))
    }

    pub fn of(&self, reported: &Reported) -> Meaning {
        let own = self.0.iter().find(|(pattern, _)| pattern.is_match(&reported.error));
        own.map_or_else(|| reported.usual_meaning(), |(_, meaning)| *meaning)
    }
}
