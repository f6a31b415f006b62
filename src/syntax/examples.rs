//! Runs a rule's examples, and says whether the rule missed, matched too much or rewrote wrongly.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::declined::Declined;
use super::rule::Rule;
use super::tree_view::{self, quote};
use super::{File, Language, near_miss};
use crate::source::{Mistake, Mistakes};
use crate::spec::rule::Example;
use crate::store::tree::differing_ranges;

/// The ends of the bug in an example of a transform, and of a node in one of a helper.
pub const MARKS: [char; 2] = ['«', '»'];
const RESULTS_SHOWN: usize = 3;
const DECLINED_SHOWN: usize = 8;

/// How much is said of an example that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    WithTree,
}

impl Detail {
    /// Adds the syntax tree of the example's code, if it is wanted.
    pub(super) fn add_to(self, mistake: Mistake, language: &Arc<Language>, code: &str) -> Mistake {
        match language.parse(code.replace(MARKS, "").as_bytes()) {
            Ok(file) if self == Detail::WithTree => {
                let tree = tree_view::render(&file).replace('\n', "\n    ");
                Mistake { help: format!("{}\n  tree:\n    {tree}", mistake.help), ..mistake }
            }
            _ => mistake,
        }
    }
}

/// What a rule made of an example.
pub struct ExampleRun {
    pub results: Vec<String>,
    pub declined: Vec<Declined>,
}

pub fn parse(language: &Arc<Language>, text: &str) -> Result<Arc<File>> {
    let file = language.parse(text.replace(MARKS, "").as_bytes())?;
    ensure!(!file.is_broken(), "it is not valid {}; write a whole file, with its class or function", language.name);
    Ok(file)
}

/// `rewrite` tries the rule on an example; `judge` says what is wrong with an expected result.
pub fn check(
    rule: &Rule,
    language: &Arc<Language>,
    rewrite: impl Fn(&Example) -> Result<ExampleRun>,
    judge: impl Fn(&File, &File) -> Option<String>,
    detail: Detail,
) -> Mistakes {
    let mut found = Mistakes::default();
    for (index, example) in rule.written.examples.iter().enumerate() {
        let at = rule.at.at("examples").at(index);
        let say = |problem: &str, help: String| at.mistake(format!("the rule `{}` {problem}", rule.name), help);
        let verdict = rewrite(example).and_then(|ExampleRun { results, declined }| {
            let gave = || format!("it gave:\n{}", results[..results.len().min(RESULTS_SHOWN)].join("\nor:\n"));
            if let Some(broken) = results.iter().find(|result| parse(language, result).is_err()) {
                return Ok(Some(say("also gives code that does not parse", format!("it gave:\n{broken}"))));
            }
            let Some(after) = &example.after else {
                return Ok((!results.is_empty()).then(|| say("matches an example that it should leave alone", gave())));
            };
            let before = parse(language, &example.before)?;
            if results.is_empty() {
                let mut lines = why_missed(rule, &before, after, &declined);
                lines
                    .extend((detail == Detail::Brief).then(|| "`pipeline check --tree` prints its syntax tree".into()));
                return Ok(Some(say("misses this example", lines.join("\n  help: "))));
            }
            if results.iter().all(|result| result.trim() != after.trim()) {
                let lines = [vec![gave()], objections(rule, &before, &declined)].concat();
                return Ok(Some(say("rewrites this example wrongly", lines.join("\n  help: "))));
            }
            let problem = judge(&before, &*parse(language, after)?);
            Ok(problem.map(|problem| say(&problem, "change the rule, or what the file declares".into())))
        });
        let broken = |error: anyhow::Error| {
            error.downcast::<Mistake>().unwrap_or_else(|error| say("cannot run on this example", format!("{error:#}")))
        };
        if let Some(mistake) = verdict.unwrap_or_else(|error| Some(broken(error))) {
            found.extend(rule.doubts.clone());
            found.push(detail.add_to(mistake, language, &example.before));
        }
    }
    found
}

fn why_missed(rule: &Rule, before: &File, after: &str, declined: &[Declined]) -> Vec<String> {
    if !declined.is_empty() {
        return objections(rule, before, declined);
    }
    let (changed, _) = differing_ranges(before.text().as_bytes(), after.replace(MARKS, "").as_bytes());
    let near_miss = near_miss::explain(&rule.written.matcher.0, before, &changed);
    vec![near_miss.unwrap_or_else(|| "`match` fits no code of the function that holds the bug".into())]
}

fn objections(rule: &Rule, file: &File, declined: &[Declined]) -> Vec<String> {
    let explain = |Declined { span, reason }: &Declined| {
        format!("line {}, {}: {}", file.line_of(span.start), quote(&file.text()[span.clone()]), rule.objection(reason))
    };
    let mut lines: Vec<String> = declined.iter().take(DECLINED_SHOWN).map(explain).collect();
    if declined.len() > DECLINED_SHOWN {
        lines.push(format!("{} more matches were declined", declined.len() - DECLINED_SHOWN));
    }
    lines
}
