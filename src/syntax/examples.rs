//! Runs a rule's examples, and says whether the rule missed, matched too much or rewrote wrongly.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::rule::Rule;
use super::{File, Language};
use crate::source::{Mistake, Mistakes};
use crate::spec::rule::Example;

/// The ends of the bug in an example of a transform.
pub const MARKS: [char; 2] = ['«', '»'];

pub fn parse(language: &Arc<Language>, text: &str) -> Result<Arc<File>> {
    let file = language.parse(text.replace(MARKS, "").as_bytes())?;
    ensure!(!file.is_broken(), "it is not valid {}; write a whole file, with its class or function", language.name);
    Ok(file)
}

/// `rewrite` gives the rule's results for an example; `judge` says what is wrong with an expected one.
pub fn check(
    rule: &Rule,
    language: &Arc<Language>,
    rewrite: impl Fn(&Example) -> Result<Vec<String>>,
    judge: impl Fn(&File, &File) -> Option<String>,
) -> Mistakes {
    let mut found = Mistakes::default();
    for (index, example) in rule.examples.iter().enumerate() {
        let at = rule.at.at("examples").at(index);
        let say = |problem: &str, help: String| at.mistake(format!("the rule `{}` {problem}", rule.name), help);
        let verdict = rewrite(example).and_then(|results| {
            let gave = || format!("it gave:\n{}", results.iter().take(3).cloned().collect::<Vec<_>>().join("\nor:\n"));
            if let Some(broken) = results.iter().find(|it| parse(language, it).is_err()) {
                return Ok(Some(say("also gives code that does not parse", format!("it gave:\n{broken}"))));
            }
            Ok(match &example.after {
                None => (!results.is_empty()).then(|| say("matches an example that it should leave alone", gave())),
                Some(_) if results.is_empty() => Some(say("misses this example", "check `match`, then `when`".into())),
                Some(after) if results.iter().all(|it| it.trim() != after.trim()) => {
                    Some(say("rewrites this example wrongly", gave()))
                }
                Some(after) => judge(&*parse(language, &example.before)?, &*parse(language, after)?)
                    .map(|problem| say(&problem, "change the rule, or what the file declares".into())),
            })
        });
        let broken = |error: anyhow::Error| {
            error.downcast::<Mistake>().unwrap_or_else(|error| say("cannot run on this example", format!("{error:#}")))
        };
        verdict.unwrap_or_else(|error| Some(broken(error))).into_iter().for_each(|mistake| found.push(mistake));
    }
    found
}
