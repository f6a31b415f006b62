//! Reads the results of a task's own command, by the log formats.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

use super::Task;
use crate::source::{At, Mistakes, Source};
use crate::spec::log_format::LogFormatFile;
use crate::spec::{Kind, Library};
use crate::template::{Expr, Scope, Value};
use crate::text::without_colours;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::toolchain::test_files::TestFile;

#[derive(Default)]
pub struct Statuses {
    /// Whether each test passed.
    pub reported: BTreeMap<String, bool>,
    /// Of those that did not, the ones that were not merely skipped.
    pub failed: BTreeSet<String>,
    /// Where a task's own verifier gives one.
    pub reward: Option<f64>,
}

impl Statuses {
    pub fn of(outcome: &Outcome) -> Statuses {
        let mut statuses = Statuses::default();
        outcome.results.values().flat_map(|it| &it.passed).for_each(|test| statuses.note(test, true));
        outcome.failures().for_each(|it| statuses.note_failure(&it.test));
        statuses
    }

    /// Where one id has several results, the worst wins.
    pub fn note(&mut self, test: &str, passed: bool) {
        *self.reported.entry(test.trim().to_owned()).or_insert(true) &= passed;
    }

    pub fn note_failure(&mut self, test: &str) {
        self.note(test, false);
        self.failed.insert(test.trim().to_owned());
    }

    pub fn read_junit(&mut self, report: &[u8]) -> Result<()> {
        crate::formats::xml::with_document(report, |document| self.note_cases(document))
    }

    fn note_cases(&mut self, document: &roxmltree::Document) -> Result<()> {
        for case in document.descendants().filter(|it| it.has_tag_name("testcase")) {
            let names: Vec<&str> = ["classname", "name"].iter().filter_map(|it| case.attribute(*it)).collect();
            let has = |tag: &str| case.children().any(|it| it.has_tag_name(tag));
            match has("failure") || has("error") {
                true => self.note_failure(&names.join(".")),
                false => self.note(&names.join("."), !has("skipped")),
            }
        }
        Ok(())
    }
}

pub struct LogFormat {
    pub name: String,
    pub digest: String,
    pub file: LogFormatFile,
    command: Regex,
    patterns: Vec<Regex>,
    finished: Option<Regex>,
    passes: Option<Regex>,
    narrowed: Option<Expr>,
    at: At,
}

impl LogFormat {
    pub fn compile(source: &Arc<Source>) -> Result<LogFormat, Mistakes> {
        let (file, at): (LogFormatFile, _) = (source.parse()?, source.root());
        let patterns = file.patterns.iter().enumerate().map(|(index, it)| at.at("patterns").at(index).regex(it));
        let mut found = Mistakes::default();
        let narrowed = file
            .narrowed
            .as_ref()
            .map(|it| Expr::closed(it, &at.at("narrowed"), &["command", "paths", "classes"], &mut found));
        found.into_result()?;
        Ok(LogFormat {
            narrowed,
            name: source.stem().to_owned(),
            digest: source.digest(),
            command: at.at("command").regex(&file.command)?,
            patterns: patterns.collect::<Result<_, _>>()?,
            finished: file.finished.as_ref().map(|it| at.at("finished").regex(it)).transpose()?,
            passes: file.passes.as_ref().map(|it| at.at("passes").regex(it)).transpose()?,
            file,
            at,
        })
    }

    /// The one that a task names, or else those whose command it runs. Where nothing tells, its lists decide among all.
    pub fn of_task(library: &Library, task: &Task) -> Result<Result<Vec<LogFormat>, String>> {
        let mut formats = LogFormat::all(library)?;
        let (named, script) = (&task.environment.log, &task.environment.script);
        if !named.is_empty() {
            formats.retain(|it| it.name == *named || it.file.aliases.contains(named));
        } else if task.fail_to_pass.is_empty() || formats.iter().any(|it| it.command.is_match(script)) {
            formats.retain(|it| it.command.is_match(script));
        }
        Ok(match formats.is_empty() {
            true if named.is_empty() => Err("no log format reads the output of its command".into()),
            true => Err(format!("no log format reads `{named}`")),
            false => Ok(formats),
        })
    }

    pub fn all(library: &Library) -> Result<Vec<LogFormat>> {
        let sources = library.all(Kind::LogFormats).into_iter().map(|name| library.get(Kind::LogFormats, &name));
        sources.map(|it| Ok(LogFormat::compile(&it?)?)).collect()
    }

    /// Whether a script has a command that prints it.
    pub fn knows(&self, script: &str) -> bool {
        self.command.is_match(script)
    }

    pub fn is_finished(&self, log: &str) -> bool {
        self.finished.as_ref().is_some_and(|it| it.is_match(log))
    }

    /// A line of a script, changed to run only the tests of some files. None if it is no line that this format can change.
    pub fn narrowed(&self, line: &str, files: &[TestFile]) -> Result<Option<String>> {
        let Some(narrowed) = self.narrowed.as_ref().filter(|_| self.command.is_match(line)) else { return Ok(None) };
        let class = |it: &TestFile| format!("{}.{}", it.package, it.main_type).trim_start_matches('.').to_owned();
        let scope = Scope::default()
            .with("command", line)
            .with("paths", Value::from_iter(files.iter().map(|it| it.path.as_str())))
            .with("classes", Value::from_iter(files.iter().map(class)));
        Ok(Some(narrowed.text(&scope)?))
    }

    /// Gives why the log cannot be trusted, and whether it shows a failure.
    pub fn read(&self, log: &str, statuses: &mut Statuses) -> (Option<Breakdown>, bool) {
        let (log, mut any, mut failed, mut most_passes) = (without_colours(log).replace("\r\n", "\n"), false, false, 0);
        for pattern in &self.patterns {
            let mut passes = BTreeSet::new();
            for (name, found) in pattern.captures_iter(&log).filter_map(|it| Some((it.name("name")?.as_str(), it))) {
                match found.name("failed") {
                    Some(_) => statuses.note_failure(name),
                    None => statuses.note(name, found.name("passed").is_some()),
                }
                passes.extend(found.name("passed").map(|_| name));
                (any, failed) = (true, failed || found.name("failed").is_some());
            }
            most_passes = most_passes.max(passes.len());
        }
        let counted = |it: &Regex| {
            let counts = it.captures_iter(&log).filter_map(|it| it.name("count")?.as_str().parse().ok());
            counts.fold(0, usize::saturating_add)
        };
        let broke_off = any && self.finished.as_ref().is_some_and(|it| !it.is_match(&log));
        let overcounts = self.passes.as_ref().is_some_and(|it| most_passes > counted(it));
        (broke_off.then_some(Breakdown::Crash).or(overcounts.then_some(Breakdown::Contradiction)), failed)
    }

    pub fn check_examples(&self) -> Mistakes {
        let mut found = Mistakes::default();
        for (index, example) in self.file.examples.iter().enumerate() {
            let (mut statuses, at) = (Statuses::default(), self.at.at("examples").at(index));
            if self.read(&example.log, &mut statuses).0.is_some() {
                found.push(at.mistake("`finished` or `passes` does not fit this example", "check the regex"));
            }
            let [passed, others] = [true, false]
                .map(|wanted| statuses.reported.iter().filter(|it| *it.1 == wanted).map(|it| it.0).collect::<Vec<_>>());
            if !passed.iter().copied().eq(&example.passed) || !others.iter().copied().eq(&example.others) {
                found.push(at.mistake("this example is read wrongly", format!("it gave {passed:?}, and {others:?}")));
            }
        }
        found
    }
}
