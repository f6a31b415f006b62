//! A bug type, compiled: its rules in each language, and the shape and signal that its bugs must have.

use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

use super::compare::Comparison;
use super::examples::{Detail, ExampleRun};
use super::rule::Rule;
use super::{File, Language, Languages, Matcher, examples, rewrite, sites};
use crate::source::{At, Mistakes, Source, Table};
use crate::spec::Library;
use crate::spec::bug_type::{self, BugTypeFile};

pub struct BugType {
    pub name: String,
    pub digest: String,
    pub file: BugTypeFile,
    pub languages: Table<Injector>,
}

pub struct Injector {
    language: Arc<Language>,
    pub rules: Vec<Rule>,
    shapes: Vec<[Option<Matcher>; 2]>,
    pub api_changes: Option<Regex>,
    pub signal_kind: Option<Regex>,
    pub signal_message: Option<Regex>,
    pub signal_in_function: bool,
    pub is_located: bool,
}

impl BugType {
    pub fn compile(source: &Arc<Source>, library: &Library, languages: &Languages) -> Result<BugType, Mistakes> {
        let mut found = Mistakes::default();
        let compiled = source.parse_leniently(&mut found).map(|file: BugTypeFile| {
            for (name, ids) in &file.analyzers {
                crate::spec::analyzer::check_rule_ids(ids, &source.root().at("analyzers").at(name), &mut found);
            }
            let (written, at) = (file.languages.clone(), source.root().at("languages"));
            let languages = languages.each(library, written, &at, |it| &it.also, &mut found).into_iter();
            let languages = languages
                .map(|(language, it, at)| (language.name.clone(), Injector::compile(it, &at, language, &mut found)));
            BugType { name: source.stem().to_owned(), digest: source.digest(), languages: languages.collect(), file }
        });
        found.finish(compiled)
    }

    pub fn has_rules_for(&self, language: &str) -> bool {
        self.languages.get(language).is_some_and(|injector| !injector.rules.is_empty())
    }

    /// Runs the examples of every rule. What they give must also have the type's shape and keep the API.
    pub fn check_examples(&self, detail: Detail) -> Mistakes {
        let mut found = Mistakes::default();
        for in_language in self.languages.values() {
            for rule in &in_language.rules {
                let rewrite = |example: &crate::spec::rule::Example| {
                    let file = examples::parse(&in_language.language, &example.before)?;
                    let sites::Matches { injections, declined } = sites::matches(rule, &file, "an example", &|_| true)?;
                    let results = injections.iter().map(|one| Ok(rewrite::apply(&file, &one.edits, &[])?.text));
                    Ok(ExampleRun { results: results.collect::<Result<_>>()?, declined })
                };
                let judge = |before: &File, after: &File| {
                    let comparison = Comparison::new(before, after);
                    let [removed, added] = comparison.api();
                    let forbidden = removed.into_iter().chain(added).find(|it| !in_language.may_change(it));
                    let forbidden =
                        forbidden.map(|it| format!("changes the signature `{it}`, which `api_changes` does not allow"));
                    forbidden
                        .or((!in_language.has_shape(&comparison)).then(|| "fits no `shape` of the bug type".to_owned()))
                };
                found.extend(examples::check(rule, &in_language.language, rewrite, judge, detail));
            }
        }
        found
    }
}

impl Injector {
    fn compile(written: bug_type::InLanguage, at: &At, language: Arc<Language>, found: &mut Mistakes) -> Injector {
        let rules = written.rules.into_iter().enumerate();
        let rules = rules
            .filter_map(|(index, rule)| Rule::compile(rule, at.at("rules").at(index), &language, &[], found))
            .collect();
        let shapes = written.shape.iter().enumerate().map(|(index, shape)| {
            [("removes", &shape.removes), ("adds", &shape.adds)]
                .map(|(key, it)| found.take(language.matchers.compile(it.as_ref()?, &at.at("shape").at(index).at(key))))
        });
        let shapes = shapes.collect();
        let mut regex = |pattern: Option<String>, at: At| found.take(at.regex(&pattern?));
        Injector {
            api_changes: regex(written.api_changes, at.at("api_changes")),
            signal_kind: regex(written.signal.kind, at.at("signal").at("kind")),
            signal_message: regex(written.signal.message, at.at("signal").at("message")),
            signal_in_function: written.signal.in_function,
            is_located: written.signal.located.unwrap_or(true),
            language,
            rules,
            shapes,
        }
    }

    pub fn has_shape(&self, edit: &Comparison) -> bool {
        let fits = |shape: &[Option<Matcher>; 2]| {
            shape
                .iter()
                .enumerate()
                .all(|(side, it)| it.as_ref().is_none_or(|it| !edit.code_matching(it)[side].is_empty()))
        };
        self.shapes.is_empty() || self.shapes.iter().any(fits)
    }

    /// Wherever the failure was raised.
    pub fn is_signal(&self, kind: &str, message: &str) -> bool {
        [(&self.signal_kind, kind), (&self.signal_message, message)]
            .iter()
            .all(|(wanted, text)| wanted.as_ref().is_none_or(|it| it.is_match(text)))
    }

    pub fn may_change(&self, signature: &str) -> bool {
        self.api_changes.as_ref().is_some_and(|allowed| allowed.is_match(signature))
    }
}
