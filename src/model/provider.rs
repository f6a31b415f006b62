//! A provider, compiled: it makes a call, and makes it again after a fault that may pass.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use reqwest::{Client, Url};
use tokio::sync::{OnceCell, Semaphore};

use super::transport::{self, Failure};
use super::wire::{Call, Endpoint, Response};
use super::{Request, anthropic, openai};
use crate::fault::unfit;
use crate::record::reply::{Reply, ReplyStatus, Usage};
use crate::source::{Json, Mistakes, Source, Table};
use crate::spec::provider::{Price, Protocol, ProviderFile};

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
    file: ProviderFile,
    client: OnceCell<Client>,
}

impl Provider {
    pub fn compile(source: &Arc<Source>) -> Result<Provider, Mistakes> {
        let (file, at): (ProviderFile, _) = (source.parse()?, source.root());

        let url = Url::parse(&file.url).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
        let url = url.ok_or_else(|| at.at("url").mistake("this is not an HTTP address", "start it with https://"))?;
        // The file is copied into run folders.
        if url.password().is_some() || !url.username().is_empty() {
            return Err(at.at("url").mistake("the address holds a credential", "use `key_variable`").into());
        }
        if file.key_variable.as_ref().is_some_and(|it| !it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')) {
            let help = "name the variable that holds the key, and never the key itself";
            return Err(at.at("key_variable").mistake("this is not the name of a variable", help).into());
        }

        let places = Arc::new(Semaphore::new(file.concurrency.into()));
        Ok(Provider { name: source.stem().to_owned(), url, places, file, client: OnceCell::new() })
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
        body[&self.file.limit_key] = request.max_tokens.into();
        self.file.options.iter().chain(&request.options).for_each(|(name, value)| body[name] = value.clone());
        (body["model"], body["stream"]) = (model.into(), true.into());
        body
    }

    /// Read only when a call must be made, so that recorded answers need no key.
    fn key(&self) -> Result<Option<String>> {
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

    pub async fn call(&self, call: &Call) -> Result<Response> {
        let key = self.key()?;
        // Some servers quote the key in their messages.
        let hidden = |text: String| key.as_ref().map_or(text.clone(), |key| text.replace(key, "<key>"));
        let silence = Duration::from_secs(self.file.silence_seconds.into());
        let client = self.client.get_or_try_init(|| async { transport::client(&self.url, silence) }).await?;
        let (mut backoff, mut retries) = (FIRST_PAUSE, 0..self.file.retries);
        loop {
            let started = Instant::now();
            let refused = |status, problem| {
                let reply = Reply { status, text: hidden(problem), usage: Some(Usage::default()), ..Reply::default() };
                Ok(Response { reply, body: None, seconds: started.elapsed().as_secs_f64() })
            };
            let (problem, asked) = match self.once(client, key.as_deref(), call).await {
                Ok((reply, body)) => {
                    return Ok(Response { reply, body: Some(body), seconds: started.elapsed().as_secs_f64() });
                }
                Err(Failure::Passing(problem, asked)) => (hidden(problem), asked),
                Err(Failure::TooLong(problem)) => return refused(ReplyStatus::TooLong, problem),
                Err(Failure::Rejected(problem)) => return refused(ReplyStatus::Invalid, problem),
                Err(Failure::Lasting(problem)) => {
                    let remedy = "check the provider's address, the model's name, your key and your credit";
                    return Err(unfit(format!("{} answered {}", self.name, hidden(problem)), remedy));
                }
            };
            let pause = asked.unwrap_or(backoff);
            if retries.next().is_none() || pause > LONGEST_PAUSE {
                bail!("{} gave no answer at {}: {problem}", self.name, self.url_of(call.endpoint));
            }
            tracing::debug!("{}: trying again in {pause:?} after: {problem}", self.name);
            tokio::time::sleep(pause).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    pub fn url_of(&self, endpoint: Endpoint) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{}", self.url.path().trim_end_matches('/'), endpoint.path()));
        url
    }

    async fn once(&self, client: &Client, key: Option<&str>, call: &Call) -> Result<(Reply, String), Failure> {
        let is_openai = self.file.protocol == Protocol::Openai;
        let mut headers = if is_openai { openai::headers(key) } else { anthropic::headers(key) };
        headers.extend(call.features.clone().map(|it| (anthropic::FEATURES, it)));
        let request = client.post(self.url_of(call.endpoint)).json(&call.body);
        let mut body =
            transport::exchange(headers.into_iter().fold(request, |it, (name, value)| it.header(name, value))).await?;
        if let Some(key) = key.filter(|it| it.len() >= SHORTEST_SECRET) {
            body = body.replace(key, "<key>");
        }
        let mut reply = call.endpoint.reply(&body, call.is_streamed())?;
        if reply.status == ReplyStatus::Ok && reply.text.trim().is_empty() {
            reply.status = ReplyStatus::Empty;
        }
        Ok((reply, body))
    }
}
