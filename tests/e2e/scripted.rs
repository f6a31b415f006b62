//! A model server on loopback that follows a script, in both wire formats. It tests control flow, and is no model.

pub mod hosted;

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::{self, Message};
use crate::support::Place;

pub const PROTOCOLS: [&str; 2] = ["openai", "anthropic"];
/// Every answer uses 1,000 tokens in, of which 400 were cached, and 100 out. At these prices that is one cent.
pub const PRICES: &str = "prices.m = { input = 10, cached_input = 5, output = 20 }";

pub const KEY: &str = "made-up-key-0123456789";

pub enum Answer {
    Text(String),
    Truncated,
    Refusal,
    /// A status, further header lines, and a message.
    Error(u16, &'static str, String),
    /// The connection closes in the middle of the answer.
    Cut,
    Garbled,
    /// A whole body, as a stream or as JSON.
    Raw(String),
}

pub fn says(text: impl ToString) -> Answer {
    Answer::Text(text.to_string())
}

pub struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<Message>>>,
}

/// The text of a request's last turn.
pub fn prompt_of(request: &Message) -> &str {
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

impl Server {
    /// The script is given a prompt, and how often that prompt has come before.
    pub fn start(script: impl Fn(&str, usize) -> Answer + Send + Sync + 'static) -> Server {
        Server::serve(move |request, earlier| {
            script(prompt_of(request), earlier.iter().filter(|it| prompt_of(it) == prompt_of(request)).count())
        })
    }

    /// The script is given a whole request, and all the earlier ones.
    pub fn serve(script: impl Fn(&Message, &[Message]) -> Answer + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (requests, script) = (server.requests.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || {
                    let request = http::read(&stream)?;
                    let mut all = requests.lock().unwrap();
                    let earlier = all.clone();
                    all.push(request.clone());
                    drop(all);
                    respond(stream, &request, script(&request, &earlier)).ok()
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }

    /// Writes the provider `local` into the library `lib`.
    pub fn provide(&self, place: &Place, protocol: &str, more: &str) {
        provide(place, self.port, protocol, more);
    }
}

pub fn provide(place: &Place, port: u16, protocol: &str, more: &str) {
    let url = format!("http://127.0.0.1:{port}/v1/");
    place
        .write("lib/providers/local.toml", format!("description = ''\nprotocol = '{protocol}'\nurl = '{url}'\n{more}"));
}

fn respond(mut stream: TcpStream, request: &Message, answer: Answer) -> std::io::Result<()> {
    let is_openai = request.path().ends_with("/chat/completions");
    if let Answer::Raw(body) = &answer {
        return write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
    }
    assert!(
        is_openai || request.first_line.starts_with("POST /v1/messages ") || matches!(answer, Answer::Error(..)),
        "{}",
        request.first_line
    );
    let (text, stops) = match &answer {
        Answer::Error(status, headers, message) => {
            let body = json!({ "type": "error", "error": { "type": "error", "message": message } });
            return write!(stream, "HTTP/1.1 {status} Error\r\nConnection: close\r\n{headers}\r\n{body}");
        }
        Answer::Text(text) => (text.as_str(), ["stop", "end_turn"]),
        Answer::Truncated => ("{\"half\":", ["length", "max_tokens"]),
        Answer::Refusal => ("", ["content_filter", "refusal"]),
        Answer::Cut | Answer::Garbled | Answer::Raw(_) => ("never whole", ["stop", "end_turn"]),
    };
    let parts = text.split_inclusive(' ');
    let mut events = if is_openai { openai_events(parts, stops[0]) } else { anthropic_events(parts, stops[1]) };
    match answer {
        Answer::Cut => events.truncate(events.len() - 2),
        Answer::Garbled => events[1] = "data: {\"oops".into(),
        _ => {}
    }
    write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n: a comment\n\n")?;
    events.iter().try_for_each(|event| write!(stream, "{event}\n\n"))
}

fn openai_events<'a>(parts: impl Iterator<Item = &'a str>, stop: &str) -> Vec<String> {
    let choice = |delta: Value, finish: Option<&str>| json!({ "model": "m-1", "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }], "usage": null });
    let usage =
        json!({ "prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 400 } });
    let mut events = vec![choice(json!({ "role": "assistant", "content": null }), None)];
    events.extend(parts.map(|part| choice(json!({ "content": part }), None)));
    events.extend([choice(json!({}), Some(stop)), json!({ "choices": [], "usage": usage })]);
    events.iter().map(|it| format!("data: {it}")).chain(["data: [DONE]".into()]).collect()
}

fn anthropic_events<'a>(parts: impl Iterator<Item = &'a str>, stop: &str) -> Vec<String> {
    let usage = json!({ "input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1 });
    let delta = |delta: Value| json!({ "type": "content_block_delta", "index": 0, "delta": delta });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "model": "m-1", "content": [], "usage": usage } }),
        json!({ "type": "ping" }),
        delta(json!({ "type": "thinking_delta", "thinking": "Hmm." })),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
    ];
    events.extend(parts.map(|part| delta(json!({ "type": "text_delta", "text": part }))));
    events.extend([
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 100 } }),
        json!({ "type": "message_stop" }),
    ]);
    events.iter().map(|it| format!("event: {}\ndata: {it}", it["type"].as_str().unwrap())).collect()
}
