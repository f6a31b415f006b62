//! Just enough HTTP for the servers that tests start, with every byte in the test's hands.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;

use serde_json::Value;

#[derive(Clone)]
pub struct Message {
    pub first_line: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Message {
    /// Of a request.
    pub fn path(&self) -> &str {
        self.first_line.split(' ').nth(1).unwrap()
    }
}

/// Reads a request or a response whose body is JSON. None if the other side has gone.
pub fn read(stream: &TcpStream) -> Option<Message> {
    let mut reader = BufReader::new(stream);
    let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first_line = head.next()?;
    let header = |line: String| line.split_once(':').map(|(name, it)| (name.to_lowercase(), it.trim().to_owned()));
    let headers: HashMap<String, String> = head.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Message { first_line, headers, body: serde_json::from_slice(&body).ok()? })
}
