//! Makes a reported failure the same from run to run and from runner to runner.

use regex::Regex;
use serde::Deserialize;

use super::outcome::{Failure, Origin};
use crate::source::{At, Mistake, Table};
use crate::spec::toolchain::Failures;

const MOST_FRAMES: usize = 64;
const LONGEST_MESSAGE: usize = 500;

#[derive(Default, Deserialize)]
pub struct Reported {
    pub test: String,
    pub kind: String,
    pub message: String,
    pub trace: String,
}

pub struct FailureReader {
    never: Option<Regex>,
    unnamed: Option<Regex>,
    set_up: Option<Regex>,
    test_frame: Option<Regex>,
    frame: Regex,
    library_frame: Option<Regex>,
    scrub: Vec<(Regex, String)>,
    kinds: Vec<(Regex, String)>,
    crashes: Vec<(Regex, String)>,
}

impl FailureReader {
    pub fn compile(written: &Failures, at: &At) -> Result<FailureReader, Mistake> {
        let optional = |pattern: &Option<String>, key| pattern.as_ref().map(|it| at.at(key).regex(it)).transpose();
        let by_regex = |table: &Table<String>, key| -> Result<Vec<_>, Mistake> {
            table.iter().map(|(pattern, text)| Ok((at.at(key).at(pattern).regex(pattern)?, text.clone()))).collect()
        };
        Ok(FailureReader {
            never: optional(&written.never, "never")?,
            unnamed: optional(&written.unnamed, "unnamed")?,
            set_up: optional(&written.set_up, "set_up")?,
            test_frame: optional(&written.test_frame, "test_frame")?,
            library_frame: optional(&written.library_frame, "library_frame")?,
            frame: at.at("frame").regex(&written.frame)?,
            scrub: by_regex(&written.scrub, "scrub")?,
            kinds: by_regex(&written.kinds, "kinds")?,
            crashes: by_regex(&written.crashes, "crashes")?,
        })
    }

    /// Whether an id stands for a whole class, as that of a failed set-up does.
    pub fn is_unnamed(&self, test: &str) -> bool {
        self.unnamed.as_ref().is_some_and(|it| it.is_match(test))
    }

    /// `folders` are the worker's own paths, which must not reach a result.
    pub fn read(&self, reported: Reported, folders: &[String]) -> Failure {
        let matches = |regex: &Option<Regex>, text: &str| regex.as_ref().is_some_and(|it| it.is_match(text));
        let without_folders = |text: String| folders.iter().fold(text, |text, folder| text.replace(folder, "<folder>"));
        let crash = self.crashes.iter().find_map(|(regex, kind)| Some((regex.captures(&reported.trace)?, kind)));
        let reported = match crash {
            Some((found, written)) => {
                let (mut kind, all) = (String::new(), found.get_match());
                found.expand(written, &mut kind);
                let message = found.name("message").unwrap_or(all).as_str().to_owned();
                Reported { test: reported.test.clone(), kind, message, trace: all.as_str().to_owned() }
            }
            None => reported,
        };
        let trace = without_folders(reported.trace);
        let frames = self.frame.captures_iter(&trace).filter(|frame| !matches(&self.library_frame, &frame[0]));
        let frames = frames.filter_map(|it| {
            Some(Origin { file: it.name("file")?.as_str().into(), line: it.name("line")?.as_str().parse().ok()? })
        });
        let frames: Vec<Origin> = frames.take(MOST_FRAMES).collect();
        let known = self.kinds.iter().find(|(regex, _)| regex.is_match(&reported.message));
        let kind = known.map_or(reported.kind, |(_, kind)| kind.clone());
        let message = without_folders(reported.message);
        let text = self.scrub.iter().fold(message, |text, (regex, with)| regex.replace_all(&text, with).into_owned());
        // Some reports lose line breaks, and a message must be the same from every runner.
        let message = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_MESSAGE).collect();
        let kind = kind.split(|it: char| it == ':' || it.is_whitespace()).next().unwrap_or_default().to_owned();
        let counts = !kind.is_empty() && !matches(&self.never, &kind) && !self.is_unnamed(&reported.test);
        let in_set_up = self.is_unnamed(&reported.test)
            || matches(&self.set_up, &format!("{kind}\n{trace}"))
            || (matches(&self.test_frame, &trace)
                && function_in(&reported.test).is_some_and(|name| !trace.contains(name)));
        Failure { test: reported.test, kind, message, text, origin: frames.first().cloned(), frames, counts, in_set_up }
    }
}

/// None for an id that ends in a title.
fn function_in(test: &str) -> Option<&str> {
    let name = test.split(['(', '[', '{']).next()?.rsplit(['#', ':']).next()?;
    name.chars().all(|letter| letter.is_alphanumeric() || letter == '_').then_some(name)
}
