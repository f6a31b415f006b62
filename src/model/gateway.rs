//! The server that an agent takes for its provider. It adds the real key, and passes on only whole answers, so that
//! an agent never sees a provider's faults.

use std::convert::Infallible;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use super::anthropic;
use super::meter::Meter;
use super::provider::Provider;
use super::screen::screen;
use super::wire::{Call, Endpoint};
use crate::record::reply::ReplyStatus;
use crate::source::{Json, Table};

pub const SOCKET: &str = "socket";
const MAX_REQUEST_BYTES: usize = 64 << 20;

type Answer = hyper::Response<Full<Bytes>>;

pub struct Gateway {
    pub meter: Arc<Meter>,
    /// What the agent sends as its key. It is made up, and good for this attempt only.
    pub token: String,
    /// Keys to set in every request.
    pub options: Table,
}

impl Gateway {
    /// Serves on a socket in `folder` until the result is dropped.
    pub fn serve(self, folder: &Path) -> Result<JoinSet<()>> {
        // A socket's path must be short, and the cache's may not be.
        let opened = std::fs::File::open(folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", opened.as_raw_fd()))
            .with_context(|| format!("creating a socket in {}", folder.display()))?;
        let (gateway, mut server) = (Arc::new(self), JoinSet::new());
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let gateway = gateway.clone();
                let service = hyper::service::service_fn(move |request| {
                    let gateway = gateway.clone();
                    async move { Ok::<_, Infallible>(gateway.answer(request).await.unwrap_or_else(error)) }
                });
                connections
                    .spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(server)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Answer, (StatusCode, &'static str, String)> {
        let invalid = |problem: &str| (StatusCode::BAD_REQUEST, "invalid_request", problem.to_owned());
        let (head, body) = request.into_parts();
        let header = |name: &str| head.headers.get(name).and_then(|it| it.to_str().ok());
        let is_asked = |it: &&Endpoint| head.method == Method::POST && head.uri.path() == format!("/v1/{}", it.path());
        let served = self
            .meter
            .model
            .as_ref()
            .and_then(|it| Some((it, *Endpoint::of(it.provider.protocol()).iter().find(is_asked)?)));
        let Some((model, endpoint)) = served else {
            tracing::debug!("the gateway does not serve {} {}", head.method, head.uri.path());
            return Err((StatusCode::NOT_FOUND, "not_found", "only the model can be reached".into()));
        };
        if !["authorization", "x-api-key"].into_iter().filter_map(header).any(|it| it.ends_with(&self.token)) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "invalid_api_key",
                "this is not the key that was handed out".into(),
            ));
        }
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
        let body = body.map_err(|_| invalid("the request is cut short, or over the limit of 64 MiB"))?.to_bytes();
        let mut body: Json = serde_json::from_slice(&body).unwrap_or_default();
        screen(&mut body).map_err(invalid)?;
        adapt(&mut body, endpoint, &model.provider);
        let usual = model.provider.options().iter().filter(|_| endpoint == model.provider.endpoint());
        usual.chain(&self.options).for_each(|(name, value)| body[name] = value.clone());
        body["model"] = model.model.clone().into();
        if endpoint == Endpoint::ChatCompletions && body["stream"] == true {
            body["stream_options"] = json!({ "include_usage": true });
        }
        let passed = model.provider.file.passes_headers.iter().map(String::as_str).chain([anthropic::FEATURES]);
        let headers = passed.filter_map(|name| Some((name.to_owned(), header(name)?.to_owned()))).collect();
        let call = Call { endpoint, body, headers, usual_limit: None };
        let kind = if call.is_streamed() { "text/event-stream" } else { "application/json" };
        let response = self.meter.call(call).await.ok_or_else(|| invalid("the attempt is over"))?;
        match response.body {
            Some(body) => Ok(with_body(StatusCode::OK, kind, body)),
            None if response.reply.status == ReplyStatus::TooLong => {
                Err((StatusCode::BAD_REQUEST, "context_length_exceeded", response.reply.text))
            }
            None => Err(invalid(&response.reply.text)),
        }
    }
}

/// An agent takes the gateway for some server of its protocol, and cannot know what this one refuses.
fn adapt(body: &mut Json, endpoint: Endpoint, provider: &Provider) {
    let Some(keys) = body.as_object_mut() else { return };
    keys.retain(|key, _| !provider.file.drops.contains(key));
    if endpoint == Endpoint::ChatCompletions
        && let Some(limit) = keys.shift_remove("max_tokens")
    {
        keys.entry(&provider.file.limit_key).or_insert(limit);
    }
}

fn with_body(status: StatusCode, kind: &str, body: String) -> Answer {
    let answer = hyper::Response::builder().status(status).header("content-type", kind);
    answer.body(body.into()).expect("the header is valid")
}

/// In a form that clients of both protocols read.
fn error((status, code, message): (StatusCode, &str, String)) -> Answer {
    let body =
        json!({ "type": "error", "error": { "type": "invalid_request_error", "code": code, "message": message } });
    with_body(status, "application/json", body.to_string())
}
