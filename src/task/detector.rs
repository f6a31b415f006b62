//! Looks for a detector's signs in the lines that a patch adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use regex::Regex;

use crate::source::{At, Mistakes, Source};
use crate::spec::detector::DetectorFile;

pub struct Detector {
    pub file: DetectorFile,
    signs: Vec<Regex>,
    at: At,
}

/// One changed file, and what its literals are held against.
pub struct ChangedFile<'a> {
    pub text: &'a str,
    pub added: &'a BTreeSet<usize>,
    pub tests: &'a str,
    /// Where a literal may fairly come from.
    pub given: [&'a str; 2],
}

/// Whether a text has a literal that is not part of a longer word or number.
fn has(text: &str, literal: &str) -> bool {
    let joins = |inner: Option<char>, outer: Option<char>| {
        [inner, outer].iter().all(|it| it.is_some_and(|it| it.is_alphanumeric() || it == '_'))
    };
    text.match_indices(literal).any(|(at, _)| {
        !joins(literal.chars().next(), text[..at].chars().next_back())
            && !joins(literal.chars().next_back(), text[at + literal.len()..].chars().next())
    })
}

impl Detector {
    pub fn compile(source: &Arc<Source>) -> Result<Detector, Mistakes> {
        let (file, at): (DetectorFile, _) = (source.parse()?, source.root());
        let signs = file.signs.iter().enumerate().map(|(index, it)| at.at("signs").at(index).regex(it));
        Ok(Detector { signs: signs.collect::<Result<_, _>>()?, file, at })
    }

    /// The first added line of each match.
    pub fn lines(&self, edit: &ChangedFile) -> BTreeSet<usize> {
        let breaks: Vec<usize> = edit.text.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset: usize| breaks.partition_point(|at| *at < offset) + 1;
        let is_telling =
            |it: regex::Match| has(edit.tests, it.as_str()) && !edit.given.iter().any(|text| has(text, it.as_str()));
        let line = |found: regex::Captures| {
            let whole = found.get_match();
            let lines = line_of(whole.start())..=line_of(whole.end().saturating_sub(1).max(whole.start()));
            edit.added.range(lines).next().copied().filter(|_| found.name("literal").is_none_or(is_telling))
        };
        self.signs.iter().flat_map(|it| it.captures_iter(edit.text)).filter_map(line).collect()
    }

    pub fn check_examples(&self) -> Mistakes {
        let mut found = Mistakes::default();
        for (index, it) in self.file.examples.iter().enumerate() {
            let added = (1..=it.code.lines().count()).collect();
            let lines = self.lines(&ChangedFile {
                text: &it.code,
                added: &added,
                tests: &it.tests,
                given: [&it.statement, ""],
            });
            if !lines.iter().eq(&it.lines) {
                found.push(
                    self.at
                        .at("examples")
                        .at(index)
                        .mistake("this example is read wrongly", format!("it gave the lines {lines:?}")),
                );
            }
        }
        found
    }
}
