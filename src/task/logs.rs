//! Reads the results of a task's own command, by the log formats.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::log_reader::{Reader, Status};
use super::{Task, script};
use crate::sandbox::Ending;
use crate::source::{At, Json, Mistakes, Source, plain};
use crate::spec::log_format::LogFormatFile;
use crate::spec::{Kind, Library};
use crate::template::{self, Expr, Scope, Value};
use crate::text::without_colours;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::toolchain::test_files::TestFile;

#[derive(Default)]
pub struct Statuses {
    /// Whether each test passed.
    pub reported: BTreeMap<String, bool>,
    /// Of those that did not, the ones that were not merely skipped.
    pub failed: BTreeSet<String>,
    /// How many tests passed under an id, where several may share it.
    pub namesakes: BTreeMap<String, usize>,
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
            let test = names.join(".");
            if has("failure") || has("error") {
                self.note_failure(&test);
            } else {
                self.note(&test, !has("skipped"));
                *self.namesakes.entry(test.trim().to_owned()).or_default() += usize::from(!has("skipped"));
            }
        }
        Ok(())
    }
}

pub struct LogFormat {
    pub name: String,
    pub digest: String,
    pub file: LogFormatFile,
    /// The name by which a task asked for it.
    alias: String,
    /// Whether it is only tried, since nothing tells which format a task has.
    is_guess: bool,
    command: Option<Regex>,
    reader: Reader,
    finished: Option<Regex>,
    passes: Option<Regex>,
    build_failed: Option<Regex>,
    narrowed: Option<Expr>,
    narrows: Option<Regex>,
    own_ids: Option<Expr>,
    at: At,
}

/// What one format makes of a log.
pub struct Reading {
    pub results: Vec<(String, Status)>,
    /// How many tests passed under an id, where several may share it.
    namesakes: BTreeMap<String, usize>,
    /// Why they cannot be trusted.
    pub doubt: Option<Breakdown>,
}

impl Statuses {
    /// The results of a script, from its output and the JUnit reports that it wrote, and why they cannot be trusted.
    pub fn of_run(
        formats: &[LogFormat],
        log: &str,
        reports: &[Vec<u8>],
        ending: Ending,
    ) -> (Statuses, Option<Breakdown>) {
        let log = without_colours(script::output_of_tests(log)).replace("\r\n", "\n");
        let mut readings: Vec<_> = formats.iter().map(|format| (format, format.read(&log))).collect();
        let is_sound = |reading: &Reading| reading.doubt.is_none() && !reading.results.is_empty();
        if !reports.is_empty() || readings.iter().any(|(_, reading)| is_sound(reading)) {
            // A stray line may look like a result of a runner that never ran.
            readings.retain(|(format, reading)| !format.is_guess || reading.doubt.is_none());
        }

        let mut statuses = Statuses::default();
        let mut doubt = readings.iter().find_map(|(_, reading)| reading.doubt);
        for report in reports {
            doubt = statuses.read_junit(report).err().map(|_| Breakdown::Crash).or(doubt);
        }
        readings.iter().for_each(|(_, reading)| statuses.note_all(reading));
        let may_fail = |(format, reading): &(&LogFormat, Reading)| {
            format.failed_build(&log) || (format.file.ignores_exit_code && !reading.results.is_empty())
        };
        let is_explained = ending == Ending::Exit(0) || !statuses.failed.is_empty() || readings.iter().any(may_fail);
        let contradicts = !is_explained && !statuses.reported.is_empty();
        (statuses, Breakdown::of(ending).or(doubt).or(contradicts.then_some(Breakdown::Contradiction)))
    }

    fn note_all(&mut self, reading: &Reading) {
        for (test, status) in &reading.results {
            match status {
                Status::Failed => self.note_failure(test),
                _ => self.note(test, *status == Status::Passed),
            }
        }
        // The reports, or another format, may have shown the same tests.
        for (test, count) in &reading.namesakes {
            let known = self.namesakes.entry(test.trim().to_owned()).or_default();
            *known = (*known).max(*count);
        }
    }
}

impl LogFormat {
    pub fn compile(source: &Arc<Source>) -> Result<LogFormat, Mistakes> {
        let (file, at): (LogFormatFile, _) = (source.parse()?, source.root());
        let mut found = Mistakes::default();
        let names = ["command", "paths", "classes", "files"];
        let narrowed = file.narrowed.as_ref().map(|it| Expr::closed(it, &at.at("narrowed"), &names, &mut found));
        let names = ["path", "defined", "is_old"];
        let own_ids = file.own_ids.as_ref().map(|it| Expr::closed(it, &at.at("own_ids"), &names, &mut found));
        found.into_result()?;
        let regex = |key: &str, pattern: &Option<String>| pattern.as_ref().map(|it| at.at(key).regex(it)).transpose();
        regex("unread_skips", &file.unread_skips)?;
        Ok(LogFormat {
            narrowed,
            own_ids,
            name: source.stem().to_owned(),
            digest: source.digest(),
            alias: String::new(),
            is_guess: false,
            command: regex("command", &file.command)?,
            reader: Reader::compile(&file, &at)?,
            finished: regex("finished", &file.finished)?,
            passes: regex("passes", &file.passes)?,
            build_failed: regex("build_failed", &file.build_failed)?,
            narrows: regex("narrows", &file.narrows)?,
            file,
            at,
        })
    }

    /// Those that a task names, or that claim its project, or else those whose command it runs. Where nothing tells,
    /// its lists decide among all that have a command.
    pub fn of_task(library: &Library, task: &Task) -> Result<Result<Vec<LogFormat>, String>> {
        let named = &task.environment.log;
        let project = format!("{}:{}", plain(&json!(task.origin.format)), task.repository.to_lowercase());
        let alias = if named.is_empty() { &project } else { named };
        // Compiling every format for each row of a large data set would take minutes.
        let mut formats = Vec::new();
        for name in library.all(Kind::LogFormats) {
            let source = library.get(Kind::LogFormats, &name)?;
            if source.stem() == alias || source.parse::<LogFormatFile>()?.aliases.contains(alias) {
                formats.push(LogFormat { alias: alias.clone(), ..LogFormat::compile(&source)? });
            }
        }
        if formats.is_empty() && named.is_empty() {
            let tests = script::tests_of(&task.environment.script);
            formats = LogFormat::all(library)?;
            if task.fail_to_pass.is_empty() || formats.iter().any(|format| format.knows(tests)) {
                formats.retain(|format| format.knows(tests));
            } else {
                formats.retain(|format| format.command.is_some());
                formats.iter_mut().for_each(|format| format.is_guess = true);
            }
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
        self.command.as_ref().is_some_and(|command| command.is_match(script))
    }

    pub fn is_finished(&self, log: &str) -> bool {
        self.finished.as_ref().is_some_and(|it| it.is_match(log))
    }

    pub fn failed_build(&self, log: &str) -> bool {
        self.build_failed.as_ref().is_some_and(|it| it.is_match(log))
    }

    /// Its keys, for an exported task's verifier.
    pub fn portable(&self) -> Json {
        let mut keys = json!(self.file);
        keys["renames"] =
            self.file.renames.iter().filter(|it| it.applies_to(&self.alias)).map(|it| json!(it)).collect();
        keys["name"] = self.name.clone().into();
        keys["is_guess"] = self.is_guess.into();
        keys
    }

    /// A line of a script, changed to run only the tests of some files. None if it is no line that this format can change.
    pub fn narrowed(&self, line: &str, files: &[TestFile]) -> Result<Option<String>> {
        let narrows = self.narrows.as_ref().filter(|_| !self.is_guess).or(self.command.as_ref());
        let Some(narrowed) = self.narrowed.as_ref().filter(|_| narrows.is_some_and(|it| it.is_match(line))) else {
            return Ok(None);
        };
        let described: Vec<_> = files.iter().map(TestFile::to_run).collect();
        let scope = Scope::default()
            .with("command", line)
            .with("paths", Value::from_iter(files.iter().map(|it| it.path.as_str())))
            .with("classes", Value::from_iter(described.iter().map(|it| it.class.as_str())))
            .with("files", template::value(&described));
        Ok(Some(narrowed.text(&scope)?))
    }

    /// Matches the ids of a file's tests in a narrowed run. None if every id may be one.
    pub fn own_ids(&self, file: &TestFile) -> Result<Option<Regex>> {
        let Some(own_ids) = &self.own_ids else { return Ok(None) };
        let scope = Scope::default().with_all(template::value(&file.to_run())).with("is_old", file.is_old());
        Ok(Some(self.at.at("own_ids").regex(&own_ids.text(&scope)?)?))
    }

    /// `log` has no colours, and LF line ends.
    pub fn read(&self, log: &str) -> Reading {
        self.read_as(&self.alias, log)
    }

    fn read_as(&self, alias: &str, log: &str) -> Reading {
        let found = self.reader.results(&self.file, alias, log);
        let mut passes = vec![BTreeSet::new(); self.file.patterns.len()];
        let (mut places, mut namesakes) = (BTreeSet::new(), BTreeMap::new());
        for result in found.iter().filter(|result| result.status == Status::Passed) {
            passes[result.pattern].insert(&result.id);
            if !self.file.ids_are_unique && places.insert((&result.id, result.start)) {
                *namesakes.entry(result.id.clone()).or_default() += 1;
            }
        }
        let most_passes = passes.iter().map(BTreeSet::len).max().unwrap_or(0);
        let counted = |regex: &Regex| {
            let count = |found: regex::Captures| match found.name("uncounted") {
                Some(_) => Some(usize::MAX),
                None => found.name("count")?.as_str().parse().ok(),
            };
            regex.captures_iter(log).filter_map(count).fold(0, usize::saturating_add)
        };
        let broke_off = !found.is_empty() && self.finished.is_some() && !self.is_finished(log);
        let overcounts = self.passes.as_ref().is_some_and(|regex| most_passes > counted(regex));
        Reading {
            namesakes,
            doubt: broke_off.then_some(Breakdown::Crash).or(overcounts.then_some(Breakdown::Contradiction)),
            results: found.into_iter().map(|result| (result.id, result.status)).collect(),
        }
    }

    pub fn check_examples(&self) -> Mistakes {
        let mut found = Mistakes::default();
        for (index, example) in self.file.examples.iter().enumerate() {
            let (mut statuses, at) = (Statuses::default(), self.at.at("examples").at(index));
            let reading = self.read_as(&example.alias, &without_colours(&example.log).replace("\r\n", "\n"));
            statuses.note_all(&reading);
            if reading.doubt.is_some() {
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
