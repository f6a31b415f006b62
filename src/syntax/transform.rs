//! A transformation operator, compiled: it rewrites the function around a bug, and follows the bug through.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::compare::Comparison;
use super::declined::{Declined, Reason};
use super::examples::{Detail, ExampleRun};
use super::mark::Clean;
use super::node::MarkedFile;
use super::original::Originals;
use super::rewrite::{self, Rewritten};
use super::rule::{Outcome, Rewrite, Rule};
use super::{File, Language, Languages, Node, Span, covers, examples, layout};
use crate::source::{Mistakes, Source, Table};
use crate::spec::Library;
use crate::spec::rule::Example;
use crate::spec::transform::TransformFile;
use crate::template::table;

/// The names that a transform's rules have beside a bug type's.
const GIVEN: [&str; 5] = ["bug", "clean", "lost", "changed", "original"];

pub struct Transform {
    pub digest: String,
    /// Its `languages` are moved into the field below.
    pub file: TransformFile,
    pub languages: Table<(Arc<Language>, Vec<Rule>)>,
}

/// What an operator is to work on in one file.
pub struct Aim<'a> {
    /// What rules see as `bug`. The function around it is rewritten.
    pub focus: Span,
    /// What the focus replaced, if it is a bug as it was injected.
    pub clean: Option<&'a Clean>,
    /// Code that no rewrite may lose, such as the bug. If the focus is among it, it comes first.
    pub followed: Vec<Span>,
}

/// One result of an operator.
pub struct Variant {
    pub rule: String,
    pub text: String,
    /// Where the followed code is now.
    pub followed: Vec<Span>,
    /// Where the file was edited, before the edits.
    pub edited: Vec<Span>,
    /// The preferences of its rule that it misses, one more if a line is too long, and one if a comment is lost.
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

    /// Every rewrite of the function around the focus.
    pub fn variants(&self, file: &Arc<File>, aim: &Aim) -> Result<Vec<Variant>> {
        let rules = self.languages.get(&file.language.name).map(|(_, rules)| rules.as_slice()).unwrap_or_default();
        let by_rule: Result<Vec<_>> = rules.iter().map(|rule| variants_of(rule, file, aim, &mut drop)).collect();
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
    let aim = Aim { focus: span.clone(), clean: clean.as_ref(), followed: vec![span] };
    let show = |Variant { mut text, followed, .. }| {
        text.insert(followed[0].end, close);
        text.insert(followed[0].start, open);
        text
    };
    let mut declined = Vec::new();
    let variants = variants_of(rule, &file, &aim, &mut |one| declined.push(one))?;
    Ok(ExampleRun { results: variants.into_iter().map(show).collect(), declined })
}

fn variants_of(
    rule: &Rule,
    file: &Arc<File>,
    aim: &Aim,
    on_declined: &mut dyn FnMut(Declined),
) -> Result<Vec<Variant>> {
    let Aim { focus, followed, .. } = aim;
    let Some(function) = File::closest(&file.covering(focus), &file.language.function) else { return Ok(Vec::new()) };
    let own_mark = (followed.first() != Some(focus)).then_some(focus);
    let marks = own_mark.into_iter().chain(followed).cloned().collect();
    let subject = Arc::new(MarkedFile { file: file.clone(), marks });
    let lost = |code: &str, above: bool| table([("code", layout::movable_text(code).into()), ("above", above.into())]);
    let (clean, lost) = match aim.clean {
        Some(Clean::Replaced(code)) => (Some(layout::movable_text(code)), None),
        Some(Clean::DeletedAbove(code)) => (None, Some(lost(code, true))),
        Some(Clean::DeletedBelow(code)) => (None, Some(lost(code, false))),
        None => (None, None),
    };
    let originals = match aim.clean {
        Some(Clean::Replaced(code)) => Originals::of(file, focus, code)?,
        _ => Originals::default(),
    };
    let given = |node: &Span| {
        table([
            ("bug", subject.at(focus.clone())),
            ("clean", clean.clone().into()),
            ("lost", lost.clone().into()),
            ("changed", originals.innermost().map(|span| subject.at(span)).into()),
            ("original", originals.at(node).into()),
        ])
    };
    let is_own =
        |node: &Node| File::closest(node, &file.language.function).is_some_and(|it| it.range() == function.range());
    let mut variants = Vec::new();
    for found in function.find_all(&rule.matcher).filter(|found| is_own(found)) {
        let mut decline = |reason| on_declined(Declined { span: found.range(), reason });
        let rewrites = match rule.rewrites(&subject, &found, given(&found.range()))? {
            Outcome::Rewrites(rewrites) => rewrites,
            Outcome::Declined(reason) => {
                decline(reason);
                continue;
            }
        };
        for Rewrite { splices: edits, flaws } in rewrites {
            let Ok(rewritten) = rewrite::apply(file, &edits, &subject.marks) else {
                decline(Reason::Overlap);
                continue;
            };
            let (Rewritten { text, marks }, fits) = file.wrapped(rewritten)?;
            let Some(followed) = marks.into_iter().skip(usize::from(own_mark.is_some())).collect() else {
                decline(Reason::LosesBug);
                continue;
            };
            let edited: Vec<Span> = edits.iter().map(|edit| edit.start..edit.end).collect();
            let flaws = flaws + usize::from(!fits) + usize::from(loses_comment(file, &edited, &text));
            variants.push(Variant { rule: rule.name.clone(), text, followed, edited, flaws });
        }
    }
    Ok(variants)
}

/// A comment may come back in another form, such as a docstring, so only the words of its first line are looked for.
fn loses_comment(file: &File, edited: &[Span], text: &str) -> bool {
    let is_lost = |comment: Node| {
        let whole = comment.text();
        let mut lines = whole.lines().map(|line| line.trim_matches(|it: char| !it.is_alphanumeric()));
        let words = lines.find(|line| !line.is_empty());
        words.is_some_and(|words| text.matches(words).count() < file.text().matches(words).count())
    };
    edited.iter().filter(|span| !span.is_empty()).any(|span| {
        let around = file.covering(span);
        around.dfs().filter(|node| file.is_comment(node) && covers(span, &node.range())).any(is_lost)
    })
}
