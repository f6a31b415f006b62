//! One HTTP exchange with a model server, and what its failure means.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Url};

use super::text;
use crate::source::Json;
use crate::text::regex;

const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// How OpenAI, Anthropic, vLLM and llama.cpp say that a prompt does not fit.
const TOO_LONG: &str =
    r"(?i)context[_ ](length|window|size|limit)|prompt is too long|maximum model length|request_too_large";

pub enum Failure {
    /// Worth another try, perhaps after the pause that the server asked for.
    Passing(String, Option<Duration>),
    TooLong(String),
    /// This request is at fault, and others may not be.
    Rejected(String),
    /// Every request would fail: a wrong key, address or model, or no credit.
    Lasting(String),
}

pub struct Stream {
    pub events: Vec<Json>,
    /// Whether it had the closing line of the `openai` protocol.
    pub closed: bool,
}

pub fn client(url: &Url, silence: Duration) -> Result<Client> {
    // It fails only if an earlier client has installed the same.
    #[expect(deprecated, reason = "the other provider adds minutes of C to every install")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would carry the key to a host that nobody named.
    let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // So that a machine without certificates can still use a local server.
        builder = builder.tls_certs_only([]);
    }
    Ok(builder.connect_timeout(Duration::from_secs(30)).read_timeout(silence).build()?)
}

/// The body of a response that is not an error.
pub async fn exchange(request: RequestBuilder) -> Result<String, Failure> {
    let broken =
        |error: reqwest::Error| Failure::Passing(format!("{:#}", anyhow::Error::new(error.without_url())), None);
    let mut response = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    // If the connection breaks, the events say whether the answer had arrived whole.
    while let Ok(Some(chunk)) = response.chunk().await {
        body.extend(chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(Failure::Rejected("the response is larger than the limit of 256 MiB".into()));
        }
    }
    let body = String::from_utf8_lossy(&body);
    match response.status().as_u16() {
        200 => Ok(body.into_owned()),
        status => Err(failure(status, &body, pause(response.headers()))),
    }
}

/// Servers put one JSON value on each `data:` line.
pub fn events(body: &str) -> Result<Stream, Failure> {
    let mut stream = Stream { events: Vec::new(), closed: false };
    if let Some(error) = body.lines().find_map(|line| line.strip_prefix("error:")) {
        return Err(failure(200, error, None));
    }
    for data in body.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim) {
        match serde_json::from_str::<Json>(data) {
            Ok(event) if !event["error"].is_null() => return Err(failure(200, data, None)),
            Ok(event) if event["type"] == "response.failed" => {
                return Err(failure(200, &event["response"].to_string(), None));
            }
            Ok(event) => stream.events.push(event),
            Err(_) if data == "[DONE]" => stream.closed = true,
            Err(_) if data.is_empty() => {}
            Err(error) => return Err(Failure::Passing(format!("the stream holds invalid JSON: {error}"), None)),
        }
    }
    Ok(stream)
}

/// An answer that was not streamed.
pub fn whole(body: &str) -> Result<Json, Failure> {
    match serde_json::from_str::<Json>(body) {
        Ok(json) if json["error"].is_null() => Ok(json),
        Ok(_) => Err(failure(200, body, None)),
        Err(error) => Err(Failure::Passing(format!("the answer is invalid JSON: {error}"), None)),
    }
}

fn failure(status: u16, body: &str, pause: Option<Duration>) -> Failure {
    let json: Json = serde_json::from_str(body).unwrap_or_default();
    let said = [text(&json["error"]["message"]), text(&json["error"]), text(&json["message"]), body];
    let said = said.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
    let message = format!("HTTP {status}: {}", said.split_whitespace().take(80).collect::<Vec<_>>().join(" "));
    let says = |pattern: &str| regex(pattern).is_ok_and(|it| it.is_match(body));
    match status {
        413 => Failure::TooLong(message),
        // A busy server may also run out of context, which is no fault of the prompt.
        200 | 400 | 422 if says(TOO_LONG) && !says("server_error") => Failure::TooLong(message),
        400 | 429 if says("insufficient_quota|credit balance") => Failure::Lasting(message),
        200 | 408 | 409 | 429 | 500.. => Failure::Passing(message, pause),
        400 | 422 => Failure::Rejected(message),
        _ => Failure::Lasting(message),
    }
}

/// `Retry-After` holds seconds or a date.
fn pause(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok();
    let until = || date().map(|it| it.duration_since(SystemTime::now()).unwrap_or_default());
    span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        let read = |name: &'static str, value: &str| {
            pause(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())])).map(|it| it.as_millis())
        };
        assert_eq!(read("retry-after", "7"), Some(7000));
        assert_eq!(read("retry-after-ms", "250"), Some(250));
        assert_eq!(read("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0));
        assert!(read("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT") > Some(1_000_000));
        assert_eq!([read("retry-after", "-1"), read("retry-after", "soon")], [None, None]);
    }
}
