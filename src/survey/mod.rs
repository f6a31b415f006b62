//! Lists a subject's sites without building it. A run considers those of them that its tests reach.

mod files;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde::Serialize;

use crate::fault::bad_input;
use crate::record::subject::Subject;
use crate::services::Services;
use crate::store::{Store, Tree, patch};
use crate::syntax::bug_type::BugType;
use crate::syntax::declined::{Declined, Reason};
use crate::syntax::{Language, instrument, rewrite, sites};

/// Code that nests deeply makes rules recurse as deeply.
const STACK_BYTES: usize = 16 << 20;

#[derive(Default, Serialize)]
pub struct Survey {
    pub subject: String,
    /// None if no toolchain knows the project.
    pub toolchain: Option<String>,
    pub languages: Vec<String>,
    /// How many files were searched.
    pub files: usize,
    pub sites: Vec<ListedSite>,
    pub declined: Vec<DeclinedMatch>,
    pub skipped: Vec<Skipped>,
    /// The bug types that have no rules for its languages.
    pub without_rules: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedSite {
    /// As in a run.
    pub id: String,
    pub bug_type: String,
    pub rule: String,
    pub path: String,
    pub line: usize,
    pub function: String,
    pub diff: String,
}

#[derive(Serialize)]
pub struct DeclinedMatch {
    pub bug_type: String,
    pub rule: String,
    pub path: String,
    pub line: usize,
    pub reason: String,
}

/// A file, or a place in one where a rule matches.
#[derive(Serialize)]
pub struct Skipped {
    pub path: String,
    pub line: Option<usize>,
    pub function: Option<String>,
    pub reason: String,
}

impl Skipped {
    fn file(path: &str, reason: impl Into<String>) -> Skipped {
        Skipped { path: path.to_owned(), line: None, function: None, reason: reason.into() }
    }
}

impl Survey {
    pub fn of(services: &Services, subject: &Subject, mut bug_types: Vec<Arc<BugType>>) -> Result<Survey> {
        let store = &services.workshop.store;
        let tree = Tree::load(store, &subject.tree)?;
        let files::Sorted { languages, searched, skipped } = files::sort(services, subject, &tree)?;
        // A run takes them in this order, which decides who keeps a patch that two of them give.
        bug_types.sort_by(|a, b| a.name.cmp(&b.name));
        let has_rules = |bug_type: &Arc<BugType>| languages.iter().any(|language| bug_type.has_rules_for(language));
        let (with_rules, without_rules): (Vec<_>, Vec<_>) = bug_types.into_iter().partition(has_rules);
        if with_rules.is_empty() {
            let problem = format!("none of the bug types has rules for {}", languages.join(" or "));
            return Err(bad_input(problem, "see `pipeline list bug-types`"));
        }
        let mut survey = Survey {
            subject: subject.name.clone(),
            toolchain: subject.toolchain.clone(),
            without_rules: without_rules.iter().map(|bug_type| bug_type.name.clone()).collect(),
            languages,
            skipped,
            ..Survey::default()
        };
        let search = |(path, language): &(String, Arc<Language>)| of_file(store, &tree, path, language, &with_rules);
        for part in in_parallel(&searched, services.workshop.jobs, search)? {
            survey.files += part.files;
            survey.sites.extend(part.sites);
            survey.declined.extend(part.declined);
            survey.skipped.extend(part.skipped);
        }
        survey.sites.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        survey.declined.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        survey.skipped.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        Ok(survey)
    }
}

fn of_file(
    store: &Store,
    tree: &Tree,
    path: &str,
    language: &Arc<Language>,
    bug_types: &[Arc<BugType>],
) -> Result<Survey> {
    let mut survey = Survey::default();
    if !bug_types.iter().any(|bug_type| bug_type.has_rules_for(&language.name)) {
        survey.skipped.push(Skipped::file(path, format!("none of the bug types has rules for {}", language.name)));
        return Ok(survey);
    }
    let bytes = tree.read(store, path)?;
    let file = match language.parse(&bytes) {
        Ok(file) if file.is_usable() => file,
        unusable => {
            let reason = unusable.map_or_else(|error| error.to_string(), |_| "it does not parse".into());
            survey.skipped.push(Skipped::file(path, reason));
            return Ok(survey);
        }
    };
    survey.files = 1;
    if file.is_broken() {
        survey
            .skipped
            .push(Skipped::file(path, "the parts of a file that do not parse, as where a macro hides the syntax"));
    }

    let functions = instrument::functions(&file)?;
    let is_traced = |start: usize| functions.get(&start).is_some_and(|(_, why_untraced)| why_untraced.is_none());
    let listing = sites::in_file(&file, path, bug_types, &is_traced)?;
    for site in listing.sites {
        let edited = file.encode(rewrite::apply(&file, &site.edits, &[])?.text);
        let line = file.line_of(site.edits[0].start);
        let sites::Site { id, bug_type, rule, .. } = site;
        let path = path.to_owned();
        match edited {
            Ok(edited) => {
                let diff = String::from_utf8_lossy(&patch::of_edit(&path, &bytes, &edited)?).into_owned();
                let function = functions[&site.function].0.name.clone();
                survey.sites.push(ListedSite { id, bug_type, rule, path, line, function, diff });
            }
            Err(error) => survey.declined.push(DeclinedMatch { bug_type, rule, path, line, reason: error.to_string() }),
        }
    }

    let mut noted = HashSet::new();
    for (bug_type, rule, Declined { span, reason }) in listing.declined {
        let path = path.to_owned();
        if let Reason::LeftOut(start) = reason {
            if let Some((function, Some(reason))) = functions.get(&start).filter(|_| noted.insert(start)).cloned() {
                survey.skipped.push(Skipped { path, line: Some(function.line), function: Some(function.name), reason });
            }
            continue;
        }
        survey.declined.push(DeclinedMatch {
            bug_type: bug_type.name.clone(),
            rule: rule.name.clone(),
            path,
            line: file.line_of(span.start),
            reason: rule.objection(&reason),
        });
    }
    Ok(survey)
}

/// The results in the order of the items, or the first error in that order.
fn in_parallel<T: Sync, R: Send>(items: &[T], jobs: usize, work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns);
        let threads = (0..jobs).map(start).collect::<Result<Vec<_>, _>>()?;
        let joined =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        anyhow::Ok(joined.flatten().collect::<Vec<_>>())
    })?;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
