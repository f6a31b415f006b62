//! Finds the results in a log, by one format's regexes. `export/verify.pl` does the same in Perl.

use std::borrow::Cow;

use regex::{Captures, Regex};

use crate::source::{At, Json, Mistake, plain};
use crate::spec::log_format::{JsonLines, LogFormatFile};

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

pub struct Found {
    pub id: String,
    pub status: Status,
    /// The index of the pattern that matched.
    pub pattern: usize,
    /// Where the match starts. Several patterns may read one result.
    pub start: usize,
}

pub struct Reader {
    section: Option<Regex>,
    json: Vec<(Regex, JsonLines)>,
    patterns: Vec<Regex>,
    headings: Vec<Regex>,
    renames: Vec<Regex>,
}

/// A result or a heading.
struct Line<'a> {
    start: usize,
    end: usize,
    name: &'a str,
    indent: Option<usize>,
    /// With the index of its pattern. None for a heading.
    result: Option<(Status, usize)>,
}

impl<'a> Line<'a> {
    fn of(found: &Captures<'a>, pattern: Option<usize>) -> Option<Line<'a>> {
        let status = match () {
            () if found.name("failed").is_some() => Status::Failed,
            () if found.name("passed").is_some() => Status::Passed,
            () => Status::Skipped,
        };
        Some(Line {
            start: found.get(0)?.start(),
            end: found.get(0)?.end(),
            name: found.name("name")?.as_str().trim(),
            indent: found.name("indent").map(|indent| indent.len()),
            result: pattern.map(|pattern| (status, pattern)),
        })
    }
}

impl Reader {
    pub fn compile(file: &LogFormatFile, at: &At) -> Result<Reader, Mistake> {
        let all = |key: &str, patterns: &[String]| -> Result<Vec<Regex>, Mistake> {
            patterns.iter().enumerate().map(|(index, pattern)| at.at(key).at(index).regex(pattern)).collect()
        };
        let mut json = Vec::new();
        for (index, lines) in file.json.iter().enumerate() {
            json.push((at.at("json").at(index).at("start").regex(&lines.start)?, lines.clone()));
        }
        let mut renames = Vec::new();
        for (index, rename) in file.renames.iter().enumerate() {
            renames.push(at.at("renames").at(index).at("from").regex(&rename.from)?);
        }
        Ok(Reader {
            section: file.section.as_ref().map(|section| at.at("section").regex(section)).transpose()?,
            json,
            patterns: all("patterns", &file.patterns)?,
            headings: all("headings", &file.headings)?,
            renames,
        })
    }

    /// `alias` is the name by which the task asked for the format.
    pub fn results(&self, file: &LogFormatFile, alias: &str, log: &str) -> Vec<Found> {
        let text = self.text_of_results(log);
        let mut lines = Vec::new();
        for (index, pattern) in self.patterns.iter().enumerate() {
            lines.extend(pattern.captures_iter(&text).filter_map(|found| Line::of(&found, Some(index))));
        }
        for heading in &self.headings {
            lines.extend(heading.captures_iter(&text).filter_map(|found| Line::of(&found, None)));
        }
        // A line that is both is a result first.
        lines.sort_by_key(|line| (line.end, line.result.is_none()));

        let mut open: Vec<(usize, &str)> = Vec::new();
        let mut results = Vec::new();
        for line in lines {
            let Some((status, pattern)) = line.result else {
                let depth = line.indent.unwrap_or(0);
                open.retain(|(other, _)| *other < depth || (*other == depth && file.first_heading_stays));
                if open.last().is_none_or(|(other, _)| *other < depth) {
                    open.push((depth, line.name));
                }
                continue;
            };
            open.retain(|(depth, _)| line.indent.is_none_or(|indent| *depth < indent));
            let names: Vec<&str> = open.iter().map(|(_, name)| *name).chain([line.name]).collect();
            let id = self.renamed(file, alias, names.join(&file.separator));
            results.push(Found { id, status, pattern, start: line.start });
        }
        results
    }

    fn text_of_results<'a>(&self, log: &'a str) -> Cow<'a, str> {
        let text: Cow<str> = match &self.section {
            Some(section) => section.find_iter(log).flat_map(|found| [found.as_str(), "\n"]).collect(),
            None => log.into(),
        };
        if self.json.is_empty() {
            return text;
        }
        let mut lines = String::new();
        for (start, written) in &self.json {
            let mut read_to = 0;
            for found in start.find_iter(&text) {
                // A test's title or error may quote the start of a document.
                if found.start() < read_to {
                    continue;
                }
                let mut values = serde_json::Deserializer::from_str(&text[found.start()..]).into_iter::<Json>();
                if let Some(Ok(document)) = values.next() {
                    add_lines(&mut lines, &written.line, &written.tests, &[&document]);
                    read_to = found.start() + values.byte_offset();
                }
            }
        }
        lines.into()
    }

    fn renamed(&self, file: &LogFormatFile, alias: &str, mut id: String) -> String {
        for (from, rename) in self.renames.iter().zip(&file.renames) {
            if rename.applies_to(alias) {
                id = from.replace_all(&id, &rename.to).into_owned();
            }
        }
        if file.lower_case { id.to_lowercase() } else { id }
    }
}

/// `around` has the objects from the document down to the present one.
fn add_lines(lines: &mut String, line: &str, keys: &[String], around: &[&Json]) {
    let Some((key, further)) = keys.split_first() else {
        let field = |found: &Captures| {
            let values = found[1].split('|').flat_map(|key| around.iter().rev().map(move |object| &object[key]));
            let mut values = values.filter(|value| !value.is_null());
            values.next().map(plain).unwrap_or_default().replace(['\n', '\r'], " ")
        };
        *lines += &crate::text::regex(r"\{([\w|]+)\}").expect("a valid regex").replace_all(line, field);
        return lines.push('\n');
    };
    let inner = around.last().map_or(&Json::Null, |object| &object[key]);
    let items = inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice);
    for item in items.iter().filter(|item| item.is_object()) {
        add_lines(lines, line, further, &[around, &[item]].concat());
    }
}
