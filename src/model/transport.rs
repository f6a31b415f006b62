//! One HTTP exchange with a model server, and what its failure means.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Url};

use super::errors::Reported;
use crate::source::{Json, items};

const MAX_RESPONSE_BYTES: usize = 256 << 20;

pub enum Failure {
    Reported(Reported),
    /// The connection or the answer broke, which is worth another try.
    Broken(String),
    Oversized,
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
    let broken = |error: reqwest::Error| Failure::Broken(format!("{:#}", anyhow::Error::new(error.without_url())));
    let mut response = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    // If the connection breaks, the events say whether the answer had arrived whole.
    while let Ok(Some(chunk)) = response.chunk().await {
        body.extend(chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(Failure::Oversized);
        }
    }
    let body = String::from_utf8_lossy(&body);
    match response.status().as_u16() {
        200 => Ok(body.into_owned()),
        status => Err(Failure::Reported(Reported::new(status, &body, pause(response.headers())))),
    }
}

/// Servers put one JSON value on each `data:` line.
pub fn events(body: &str) -> Result<Stream, Failure> {
    let mut stream = Stream { events: Vec::new(), closed: false };
    if let Some(error) = body.lines().find_map(|line| line.strip_prefix("error:")) {
        return Err(Failure::Reported(Reported::new(200, error, None)));
    }
    // An error that comes before the stream has begun may be plain JSON.
    if let Ok(json) = serde_json::from_str(body) {
        check(&json)?;
    }
    for data in body.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim) {
        match serde_json::from_str::<Json>(data) {
            Ok(event) => {
                check(&event)?;
                stream.events.push(event);
            }
            Err(_) if data == "[DONE]" => stream.closed = true,
            Err(_) if data.is_empty() => {}
            Err(error) => return Err(Failure::Broken(format!("the stream holds invalid JSON: {error}"))),
        }
    }
    Ok(stream)
}

/// An answer that was not streamed.
pub fn whole(body: &str) -> Result<Json, Failure> {
    let json =
        serde_json::from_str(body).map_err(|error| Failure::Broken(format!("the answer is invalid JSON: {error}")))?;
    check(&json).map(|()| json)
}

/// For an answer that is known to be sound. A whole one is its only event.
pub fn events_or_whole(body: &str, is_streamed: bool) -> Vec<Json> {
    let found =
        if is_streamed { events(body).map(|stream| stream.events) } else { whole(body).map(|whole| vec![whole]) };
    found.unwrap_or_default()
}

/// Finds an error that came with the status 200.
fn check(json: &Json) -> Result<(), Failure> {
    let Some(event) = items(json).first() else { return Ok(()) };
    let holder = [event, &event["response"], &event["choices"][0]].into_iter().find(|part| !part["error"].is_null());
    let is_error = event["type"] == "error" || event["type"] == "response.failed";
    match holder.or(is_error.then_some(event)) {
        Some(holder) => Err(Failure::Reported(Reported::new(200, &holder.to_string(), None))),
        None => Ok(()),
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
