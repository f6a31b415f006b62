//! A transformation operator, compiled: it rewrites the function around a bug, and follows the bug through.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::bug_type::Mark;
use super::compare::Comparison;
use super::node::Subject;
use super::rule::Rule;
use super::{File, Language, Languages, Span, examples, layout, rewrite};
use crate::spec::rule::Example;
use crate::spec::transform::TransformFile;
use crate::spec::{Library, Mistakes, Source, Table};
use crate::template::{Value, table};

/// The names that a transform's rules have beside a bug type's.
const GIVEN: [&str; 3] = ["bug", "clean", "seed"];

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
    pub focus: Span,
}

impl Transform {
    pub fn compile(source: &Arc<Source>, library: &Library, languages: &Languages) -> Result<Transform, Mistakes> {
        let mut found = Mistakes::default();
        let compiled = source.parse_leniently(&mut found).map(|mut file: TransformFile| {
            let languages = std::mem::take(&mut file.languages).into_iter().filter_map(|(name, written)| {
                let at = source.root().at("languages").at(&name);
                let language = found.take(languages.get(library, &name, &at))?;
                let compile =
                    |(index, rule)| Rule::compile(rule, at.at("rules").at(index), &language, &GIVEN, &mut found);
                let rules = written.rules.into_iter().enumerate().filter_map(compile).collect();
                Some((name, (language, rules)))
            });
            Transform { digest: source.digest(), languages: languages.collect(), file }
        });
        found.finish(compiled)
    }

    /// Every rewrite of the function around `focus`, which is the bug unless that is in no function that runs.
    pub fn variants(&self, file: &Arc<File>, bug: &Mark, focus: &Span, seed: &str) -> Result<Vec<Variant>> {
        let rules = self.languages.get(&file.language.name).map(|(_, rules)| rules.as_slice()).unwrap_or_default();
        let by_rule: Result<Vec<_>> = rules.iter().map(|rule| variants_of(rule, file, bug, focus, seed)).collect();
        Ok(by_rule?.into_iter().flatten().collect())
    }

    pub fn check_examples(&self) -> Mistakes {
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
                ));
            }
        }
        found
    }
}

fn run_example(rule: &Rule, language: &Arc<Language>, example: &Example) -> Result<Vec<String>> {
    let [open, close] = examples::MARKS;
    let ends = example.before.find(open).zip(example.before.find(close)).filter(|(start, end)| start < end);
    let span = ends.map(|(start, end)| start..end - open.len_utf8()).context("mark the bug with « and »")?;
    let file = examples::parse(language, &example.before)?;
    let (code, indent) = (Mark::code_at(&file, &span), file.indent_at(span.start).to_owned());
    let bug = Mark { span: span.clone(), code, clean: example.clean.clone(), indent };
    let show = |Variant { mut text, bug, .. }| {
        text.insert(bug.end, close);
        text.insert(bug.start, open);
        text
    };
    Ok(variants_of(rule, &file, &bug, &span, "")?.into_iter().map(show).collect())
}

fn variants_of(rule: &Rule, file: &Arc<File>, bug: &Mark, focus: &Span, seed: &str) -> Result<Vec<Variant>> {
    let Some(function) = File::closest(&file.covering(focus), &file.language.function) else { return Ok(Vec::new()) };
    let marks = if *focus == bug.span { vec![focus.clone()] } else { vec![focus.clone(), bug.span.clone()] };
    let subject = Arc::new(Subject { file: file.clone(), marks });
    // Once a step has rewritten the bug's own code, the clean code may name what is no longer there.
    let as_injected = *focus == bug.span && Mark::code_at(file, focus) == bug.code;
    let clean = bug.clean.as_ref().filter(|_| as_injected).map(|text| layout::movable_text(text, &bug.indent));
    let given = table([("bug", subject.at(focus.clone())), ("clean", clean.into()), ("seed", Value::from(seed))]);
    let mut variants = Vec::new();
    for found in function.find_all(&rule.matcher) {
        for edits in rule.rewrites(&subject, &found, given.clone())? {
            // A rewrite whose edits overlap, or that loses the bug, declines the site.
            let Ok(rewritten) = rewrite::apply(file, &edits, &subject.marks) else { continue };
            let (Some(Some(focus)), Some(Some(bug))) = (rewritten.marks.first(), rewritten.marks.last()) else {
                continue;
            };
            variants.push(Variant {
                rule: rule.name.clone(),
                bug: bug.clone(),
                focus: focus.clone(),
                text: rewritten.text,
            });
        }
    }
    Ok(variants)
}
