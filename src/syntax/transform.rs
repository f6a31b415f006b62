//! A transformation operator, compiled: it rewrites the function around a bug, and follows the bug through.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::compare::Comparison;
use super::declined::{Declined, Reason};
use super::examples::{Detail, ExampleRun};
use super::mark::{Clean, Mark};
use super::node::MarkedFile;
use super::rewrite::{self, Rewritten};
use super::rule::{Outcome, Rewrite, Rule};
use super::{File, Language, Languages, Node, Span, examples, layout};
use crate::source::{Mistakes, Source, Table};
use crate::spec::Library;
use crate::spec::rule::Example;
use crate::spec::transform::TransformFile;
use crate::template::table;

/// The names that a transform's rules have beside a bug type's.
const GIVEN: [&str; 3] = ["bug", "clean", "lost"];
/// The widest of the usual style guides' limits.
const LONGEST_LINE: usize = 120;

pub struct Transform {
    pub digest: String,
    /// Its `languages` are moved into the field below.
    pub file: TransformFile,
    pub languages: Table<(Arc<Language>, Vec<Rule>)>,
}

/// One result of an operator.
pub struct Variant {
    pub rule: String,
    pub text: String,
    pub bug: Span,
    /// Where the file was edited, before the edits.
    pub edited: Vec<Span>,
    /// The preferences of its rule that it misses, and one more if it makes a line too long.
    pub flaws: usize,
}

impl Transform {
    pub fn compile(source: &Arc<Source>, library: &Library, languages: &Languages) -> Result<Transform, Mistakes> {
        let mut found = Mistakes::default();
        let compiled = source.parse_leniently(&mut found).map(|mut file: TransformFile| {
            let (written, at) = (std::mem::take(&mut file.languages), source.root().at("languages"));
            let languages = languages.each(library, written, &at, |it| &it.also, &mut found).into_iter();
            let languages = languages.map(|(language, written, at)| {
                let compile =
                    |(index, rule)| Rule::compile(rule, at.at("rules").at(index), &language, &GIVEN, &mut found);
                let rules = written.rules.into_iter().enumerate().filter_map(compile).collect();
                (language.name.clone(), (language, rules))
            });
            Transform { digest: source.digest(), languages: languages.collect(), file }
        });
        found.finish(compiled)
    }

    /// Every rewrite of the function around `focus`, which is the bug unless that is in no function that runs.
    pub fn variants(&self, file: &Arc<File>, bug: &Mark, focus: &Span) -> Result<Vec<Variant>> {
        let rules = self.languages.get(&file.language.name).map(|(_, rules)| rules.as_slice()).unwrap_or_default();
        let by_rule: Result<Vec<_>> = rules.iter().map(|rule| variants_of(rule, file, bug, focus, &mut drop)).collect();
        Ok(by_rule?.into_iter().flatten().collect())
    }

    pub fn check_examples(&self, detail: Detail) -> Mistakes {
        let mut found = Mistakes::default();
        for (language, rules) in self.languages.values() {
            for rule in rules {
                let keeps_api = |before: &File, after: &File| {
                    Comparison::new(before, after)
                        .api()
                        .concat()
                        .first()
                        .map(|it| format!("changes the public signature `{it}`"))
                };
                found.extend(examples::check(
                    rule,
                    language,
                    |example| run_example(rule, language, example),
                    keeps_api,
                    detail,
                ));
            }
        }
        found
    }
}

fn run_example(rule: &Rule, language: &Arc<Language>, example: &Example) -> Result<ExampleRun> {
    let [open, close] = examples::MARKS;
    let ends = example.before.find(open).zip(example.before.find(close)).filter(|(start, end)| start < end);
    let span = ends.map(|(start, end)| start..end - open.len_utf8()).context("mark the bug with « and »")?;
    let file = examples::parse(language, &example.before)?;
    let clean = example.clean.clone().map(Clean::Replaced).or(example.lost.clone().map(Clean::DeletedAbove));
    let bug = Mark { span: span.clone(), clean, needs: Vec::new() };
    let show = |Variant { mut text, bug, .. }| {
        text.insert(bug.end, close);
        text.insert(bug.start, open);
        text
    };
    let mut declined = Vec::new();
    let variants = variants_of(rule, &file, &bug, &span, &mut |one| declined.push(one))?;
    Ok(ExampleRun { results: variants.into_iter().map(show).collect(), declined })
}

fn variants_of(
    rule: &Rule,
    file: &Arc<File>,
    bug: &Mark,
    focus: &Span,
    on_declined: &mut dyn FnMut(Declined),
) -> Result<Vec<Variant>> {
    let Some(function) = File::closest(&file.covering(focus), &file.language.function) else { return Ok(Vec::new()) };
    let marks = if *focus == bug.span { vec![focus.clone()] } else { vec![focus.clone(), bug.span.clone()] };
    let subject = Arc::new(MarkedFile { file: file.clone(), marks });
    let lost = |code: &str, above: bool| table([("code", layout::movable_text(code).into()), ("above", above.into())]);
    let (clean, lost) = match bug.clean.as_ref().filter(|_| *focus == bug.span) {
        Some(Clean::Replaced(code)) => (Some(layout::movable_text(code)), None),
        Some(Clean::DeletedAbove(code)) => (None, Some(lost(code, true))),
        Some(Clean::DeletedBelow(code)) => (None, Some(lost(code, false))),
        None => (None, None),
    };
    let given = table([("bug", subject.at(focus.clone())), ("clean", clean.into()), ("lost", lost.into())]);
    let is_own =
        |node: &Node| File::closest(node, &file.language.function).is_some_and(|it| it.range() == function.range());
    let mut variants = Vec::new();
    for found in function.find_all(&rule.matcher).filter(|found| is_own(found)) {
        let mut decline = |reason| on_declined(Declined { span: found.range(), reason });
        let rewrites = match rule.rewrites(&subject, &found, given.clone())? {
            Outcome::Rewrites(rewrites) => rewrites,
            Outcome::Declined(reason) => {
                decline(reason);
                continue;
            }
        };
        for Rewrite { splices: edits, flaws } in rewrites {
            let Ok(Rewritten { text, mut marks }) = rewrite::apply(file, &edits, &subject.marks) else {
                decline(Reason::Overlap);
                continue;
            };
            let Some(bug) = marks.pop().flatten() else {
                decline(Reason::LosesBug);
                continue;
            };
            let edited = edits.iter().map(|edit| edit.start..edit.end).collect();
            let flaws = flaws + usize::from(long_lines(&text) > long_lines(file.text()));
            variants.push(Variant { rule: rule.name.clone(), text, bug, edited, flaws });
        }
    }
    Ok(variants)
}

fn long_lines(text: &str) -> usize {
    text.lines().filter(|line| line.len() > LONGEST_LINE).count()
}
