//! Reads a peer's output.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Instant;

use regex::Regex;

/// What a command printed.
pub struct Output {
    pub text: String,
    /// From the line that was waited for to the command's end.
    pub seconds: f64,
}

/// `start` is a part of the line at which the peer's set-up is over.
pub fn of(mut command: Command, start: &str) -> Output {
    let (reader, writer) = std::io::pipe().expect("a pipe");
    let mut child =
        command.stdout(writer.try_clone().expect("a pipe")).stderr(writer).spawn().expect("the peer starts");
    // It holds the pipe open.
    drop(command);
    let (mut text, mut started) = (String::new(), None);
    for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        started = started.or_else(|| line.contains(start).then(Instant::now));
        text += &format!("{line}\n");
    }
    child.wait().expect("the peer ends");
    let started = started.unwrap_or_else(|| panic!("the peer did not print `{start}`:\n{text}"));
    Output { text, seconds: started.elapsed().as_secs_f64() }
}

impl Output {
    /// The number in a group of the pattern's last match, or 0 if that group is absent.
    pub fn number(&self, pattern: &str, group: usize) -> f64 {
        let found = Regex::new(pattern).expect("a valid pattern").captures_iter(&self.text).last();
        let found = found.unwrap_or_else(|| panic!("the peer did not print `{pattern}`:\n{}", self.text));
        found.get(group).map_or(0.0, |digits| digits.as_str().parse().expect("a number"))
    }
}
