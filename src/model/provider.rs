//! A provider, compiled: it makes a call, and makes it again after a fault that may pass.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use reqwest::header::HeaderName;
use reqwest::{Client, Url};
use tokio::sync::{OnceCell, Semaphore};

use super::errors::{Meaning, Meanings};
use super::transport::{self, Failure};
use super::wire::{Call, Endpoint, Response};
use super::{OutputLimit, Request, anthropic, openai};
use crate::fault::unfit;
use crate::record::reply::{Reply, ReplyStatus, Usage};
use crate::source::{Json, Mistakes, Source, Table};
use crate::spec::provider::{Price, Protocol, ProviderFile, Responses};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// If a server asks for a longer pause, the call ends in an error that a later run can retry.
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// A shorter key is a placeholder such as `none`, which an answer may well hold.
const SHORTEST_SECRET: usize = 12;

pub struct Provider {
    pub name: String,
    url: Url,
    pub places: Arc<Semaphore>,
    pub file: ProviderFile,
    meanings: Meanings,
    client: OnceCell<Client>,
}

/// Why one try gave no answer.
pub struct Setback {
    pub meaning: Meaning,
    pub problem: String,
    /// The pause that the server asked for.
    pause: Option<Duration>,
}

fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

impl Provider {
    pub fn compile(source: &Arc<Source>) -> Result<Provider, Mistakes> {
        let (file, at): (ProviderFile, _) = (source.parse()?, source.root());

        let url = http_url(&file.url);
        let url = url.ok_or_else(|| at.at("url").mistake("this is not an HTTP address", "start it with https://"))?;
        // The file is copied into run folders.
        if url.password().is_some() || !url.username().is_empty() {
            return Err(at.at("url").mistake("the address holds a credential", "use `key_variable`").into());
        }
        for (key, name) in [("key_variable", &file.key_variable), ("host_variable", &file.host_variable)] {
            if name.as_ref().is_some_and(|name| !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            {
                let help = "name the variable, and never what it holds, such as the key itself";
                return Err(at.at(key).mistake("this is not the name of a variable", help).into());
            }
        }
        let headers = file.passes_headers.iter().map(|name| ("passes_headers", name));
        for (key, name) in headers.chain(file.key_header.iter().map(|name| ("key_header", name))) {
            if HeaderName::try_from(name).is_err() {
                return Err(at.at(key).mistake("this is not the name of a header", "write one such as api-key").into());
            }
        }

        let meanings = Meanings::compile(&file.errors, &at.at("errors"))?;
        let places = Arc::new(Semaphore::new(file.concurrency.into()));
        Ok(Provider { name: source.stem().to_owned(), url, places, file, meanings, client: OnceCell::new() })
    }

    /// In tokens, if it is known.
    pub fn context(&self, model: &str) -> Option<u32> {
        self.file.context.get(model).or(self.file.context.get("*")).map(|tokens| tokens.get())
    }

    pub fn prefers_responses(&self) -> bool {
        self.protocol() == Protocol::Openai && self.file.responses == Some(Responses::Preferred)
    }

    /// The limit that was `set`, or else the provider's, or else the `usual` one.
    pub fn limit(&self, set: Option<u32>, usual: u32) -> OutputLimit {
        let tokens = set.or(self.file.max_tokens).unwrap_or(usual);
        OutputLimit { tokens, usual: (set.is_none() && tokens > usual).then_some(usual) }
    }

    pub fn price(&self, model: &str) -> Option<Price> {
        self.file.prices.get(model).or(self.file.prices.get("*")).copied()
    }

    /// None if the price or the usage is unknown.
    pub fn cost(&self, model: &str, usage: Option<Usage>) -> Option<f64> {
        let (price, Usage { input, cached_input, output }) = self.price(model).zip(usage)?;
        let fresh = input.saturating_sub(cached_input) as f64 * price.input;
        let cached = cached_input as f64 * price.cached_input.unwrap_or(price.input);
        Some((fresh + cached + output as f64 * price.output) / 1e6)
    }

    pub fn body(&self, model: &str, request: &Request) -> Json {
        let mut body = match self.file.protocol {
            Protocol::Openai => openai::body(request, self.file.takes_schema),
            Protocol::Anthropic => anthropic::body(request),
        };
        body[&self.file.limit_key] = request.limit.tokens.into();
        self.file.options.iter().chain(&request.options).for_each(|(name, value)| body[name] = value.clone());
        (body["model"], body["stream"]) = (model.into(), true.into());
        body
    }

    pub fn call_for(&self, model: &str, request: &Request) -> Call {
        let body = self.body(model, request);
        // The `options` may have set a limit of their own.
        let usual_limit = request.limit.usual.filter(|_| body[&self.file.limit_key] == request.limit.tokens);
        Call { endpoint: self.endpoint(), body, headers: Vec::new(), usual_limit }
    }

    /// Read only when a call must be made, so that recorded answers need no key.
    pub fn key(&self) -> Result<Option<String>> {
        let Some(variable) = &self.file.key_variable else { return Ok(None) };
        let key = std::env::var(variable).unwrap_or_default().trim().to_owned();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unfit(format!("{variable} holds no key for the provider {}", self.name), "export it"));
        }
        Ok(Some(key))
    }

    /// The endpoint of our own requests.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::usual(self.file.protocol)
    }

    pub fn protocol(&self) -> Protocol {
        self.file.protocol
    }

    /// Further keys for a request to the usual endpoint.
    pub fn options(&self) -> &Table {
        &self.file.options
    }

    /// Leaves `call` as it was last sent.
    pub async fn call(&self, call: &mut Call) -> Result<Response> {
        let (mut backoff, mut retries) = (FIRST_PAUSE, 0..self.file.retries);
        loop {
            let started = Instant::now();
            let tried = self.try_once(call).await?;
            let seconds = started.elapsed().as_secs_f64();
            let Setback { meaning, problem, pause } = match tried {
                Ok((reply, body)) => return Ok(Response { reply, body: Some(body), seconds }),
                Err(setback) => setback,
            };
            let status = match meaning {
                Meaning::TooLong => ReplyStatus::TooLong,
                Meaning::Refused => ReplyStatus::Refused,
                Meaning::Rejected => ReplyStatus::Invalid,
                Meaning::Lasting => {
                    let remedy = "check the provider's address, the model's name, your key and your credit";
                    return Err(unfit(format!("{} answered {problem}", self.name), remedy));
                }
                Meaning::Passing => {
                    let pause = pause.unwrap_or(backoff);
                    if retries.next().is_none() || pause > LONGEST_PAUSE {
                        bail!("{} gave no answer at {}: {problem}", self.name, self.address_of(call.endpoint)?);
                    }
                    tracing::debug!("{}: trying again in {pause:?} after: {problem}", self.name);
                    tokio::time::sleep(pause).await;
                    backoff = LONGEST_BACKOFF.min(backoff * 2);
                    continue;
                }
            };
            let reply = Reply { status, text: problem, usage: Some(Usage::default()), ..Reply::default() };
            return Ok(Response { reply, body: None, seconds });
        }
    }

    /// Gives the reply and its whole body. A request that the provider's own limit on output may have spoilt is sent
    /// again with the usual one.
    pub async fn try_once(&self, call: &mut Call) -> Result<Result<(Reply, String), Setback>> {
        let (key, url) = (self.key()?, self.address_of(call.endpoint)?);
        let silence = Duration::from_secs(self.file.silence_seconds.into());
        let client = self.client.get_or_try_init(|| async { transport::client(&url, silence) }).await?;
        loop {
            let setback = match self.send(client, url.clone(), key.as_deref(), call).await {
                Ok(answer) => return Ok(Ok(answer)),
                Err(failure) => self.setback(failure, key.as_deref()),
            };
            match call.usual_limit.take_if(|_| matches!(setback.meaning, Meaning::Rejected | Meaning::TooLong)) {
                Some(tokens) => call.body[&self.file.limit_key] = tokens.into(),
                None => return Ok(Err(setback)),
            }
        }
    }

    pub fn setback(&self, failure: Failure, key: Option<&str>) -> Setback {
        let (meaning, problem, pause) = match failure {
            Failure::Reported(reported) => (self.meanings.of(&reported), reported.message, reported.pause),
            Failure::Broken(problem) => (Meaning::Passing, problem, None),
            Failure::Oversized => (Meaning::Rejected, "the response is larger than the limit of 256 MiB".into(), None),
        };
        // Some servers quote the key in their messages.
        Setback { meaning, problem: key.map_or(problem.clone(), |key| problem.replace(key, "<key>")), pause }
    }

    /// As the file has it, and as records know it.
    pub fn url_of(&self, endpoint: Endpoint) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{}", self.url.path().trim_end_matches('/'), endpoint.path()));
        url
    }

    /// Where a call goes. Like the key, the host is read only when one must be made.
    pub fn address_of(&self, endpoint: Endpoint) -> Result<Url> {
        let written = self.url_of(endpoint);
        let Some(variable) = &self.file.host_variable else { return Ok(written) };
        let host = http_url(std::env::var(variable).unwrap_or_default().trim());
        let Some(mut url) = host.filter(|url| url.username().is_empty() && url.password().is_none()) else {
            let problem = format!("{variable} holds no address for the provider {}", self.name);
            return Err(unfit(problem, "export it, as https://HOST"));
        };
        url.set_path(written.path());
        url.set_query(written.query());
        Ok(url)
    }

    async fn send(
        &self,
        client: &Client,
        url: Url,
        key: Option<&str>,
        call: &Call,
    ) -> Result<(Reply, String), Failure> {
        let usual_key = key.filter(|_| self.file.key_header.is_none());
        let mut headers: Vec<(&str, String)> = match self.file.protocol {
            Protocol::Openai => openai::headers(usual_key),
            Protocol::Anthropic => anthropic::headers(usual_key),
        };
        headers.extend(self.file.key_header.as_deref().zip(key.map(str::to_owned)));
        headers.extend(call.headers.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let request = client.post(url).json(&call.body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut body = transport::exchange(request).await?;
        if let Some(key) = key.filter(|key| key.len() >= SHORTEST_SECRET) {
            body = body.replace(key, "<key>");
        }
        let mut reply = call.endpoint.reply(&body, call.is_streamed())?;
        if reply.status == ReplyStatus::Ok && reply.text.trim().is_empty() {
            reply.status = ReplyStatus::Empty;
        }
        Ok((reply, body))
    }
}
