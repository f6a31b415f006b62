//! A run as the page has it, and likewise each of the runs below it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::json;

use super::block::shortened;
use super::entry::{Entries, ISSUE_FIELDS, text};
use super::files::RunFiles;
use super::list::{self, MOST_ENTRIES};
use super::pack::Pack;
use super::test_source::TestFiles;
use super::{dag, finding, values};
use crate::record::lists::{FIRST_LISTS, ids_of, lists, verdicts};
use crate::record::summary::{Summary, dollars};
use crate::record::{self, PlannedStep};
use crate::report::content::{Rows, read_list};
use crate::report::facets;
use crate::report::figures::Figures;
use crate::source::{Json, items};
use crate::spec::Kind;

/// What the entries of a page share, before it is compressed.
const PAGE_BYTES: usize = 160_000_000;
const LEAST_SHARE: usize = 4000;
const MOST_SHARE: usize = 2_000_000;
const OUTPUT_BYTES: usize = 100_000;
const ERROR_BYTES: usize = 2000;
const MOST_NAMED_SUBJECTS: usize = 3;
/// It only repeats the patches of the results.
const PREDICTIONS: &str = "predictions.jsonl";

/// A list's name, and its rows.
type Named = (String, Vec<Json>);

struct Page<'a> {
    out: &'a Path,
    pack: &'a mut Pack,
    share: usize,
    runs: Vec<Json>,
}

/// Each run comes before its children.
pub fn with_children(
    dir: &Path,
    summary: &Summary,
    rows: &Rows,
    figures: &Figures,
    out: &Path,
    pack: &mut Pack,
) -> Result<Vec<Json>> {
    let below: usize =
        summary.children.values().map(|child| child.cases.saturating_add(child.results).min(MOST_ENTRIES)).sum();
    let entries = rows.rows.len().min(MOST_ENTRIES) + summary.counts.rejected.min(MOST_ENTRIES) + below;
    let share = (PAGE_BYTES / entries.max(1)).clamp(LEAST_SHARE, MOST_SHARE);
    let mut page = Page { out, pack, share, runs: Vec::new() };
    page.add(&dir.canonicalize()?, "", summary, rows, figures)?;
    Ok(page.runs)
}

impl Page<'_> {
    /// `folder` is the run's path from the first one.
    fn add(&mut self, dir: &Path, folder: &str, summary: &Summary, rows: &Rows, figures: &Figures) -> Result<()> {
        let files = RunFiles::new(dir);
        let others = other_lists(dir, Rows::file(rows.graded))?;
        let own = (Rows::file(rows.graded).trim_end_matches(".jsonl"), &rows.rows);
        let all = Vec::from_iter([own].into_iter().chain(others.iter().map(|(name, rows)| (name.as_str(), rows))));
        let issues = issues(all.iter().flat_map(|(_, rows)| rows.iter()));
        let (mut gates, mut packed) = (BTreeSet::new(), Vec::new());
        for (name, rows) in all.iter().filter(|(_, rows)| !rows.is_empty()) {
            let tests = TestFiles::read(&files, rows);
            // The summary does not count the rows of every list.
            let share = self.share.min(PAGE_BYTES / rows.len()).max(LEAST_SHARE);
            let mut entries = Entries { files: &files, tests, issues: &issues, share, gates: &mut gates };
            packed.push(list::pack(name, rows, &mut entries, self.pack)?);
        }
        gates.extend(summary.rejections.iter().map(|rejection| rejection.gate.clone()));
        let bug_types = all.iter().flat_map(|(_, rows)| rows.iter()).filter_map(|row| text(row, "bug_type"));
        let bug_types = BTreeSet::from_iter(bug_types).into_iter().map(str::to_owned).collect();
        let described = |kind, names: BTreeSet<String>| {
            Vec::from_iter(names.into_iter().filter_map(|name| files.description(kind, &name).map(|text| (name, text))))
        };
        let mut drawings = Vec::new();
        files
            .json::<Vec<PlannedStep>>(record::PLAN)
            .iter()
            .for_each(|steps| dag::drawings(&summary.spec, steps, &mut drawings));
        let errors = summary.errors.iter().map(|error| (&error.item, shortened(&error.error, ERROR_BYTES)));
        let place = self.runs.len();
        self.runs.push(json!({
            "folder": folder, "title": title(dir, folder, summary, rows), "way": record::way_from(self.out, dir)?,
            "finding": finding::sentences(summary, rows, figures), "warning": figures.exposure_warning(),
            "totals": totals(summary), "figures": figures, "lists": packed,
            "rejections": summary.rejections, "shortfalls": summary.shortfalls, "errors": Vec::from_iter(errors),
            "output": values::of_output(&summary.output, OUTPUT_BYTES), "models": models(summary),
            "params": values::facts("", &json!(summary.params), OUTPUT_BYTES), "drawings": drawings,
            "gates": described(Kind::Gates, gates), "bug_types": described(Kind::BugTypes, bug_types),
        }));
        let children = Vec::from_iter(summary.children.keys().map(|name| self.child(dir, folder, name)));
        self.runs[place]["children"] = json!(children);
        if rows.rows.is_empty() && summary.status.is_finished() {
            self.lead_with_scores(place);
        }
        Ok(())
    }

    /// If only one of the runs below an experiment scores anything, what it found is what the experiment found.
    fn lead_with_scores(&mut self, place: usize) {
        let scored = self.runs[place + 1..].iter().filter(|run| run["figures"]["leaderboard"][0].is_object());
        if let [only] = Vec::from_iter(scored)[..] {
            let finding = [items(&only["finding"]), items(&self.runs[place]["finding"])].concat();
            self.runs[place]["finding"] = finding.into();
        }
    }

    /// Gives its folder, and why the page lacks it if it does. The other runs are still worth a page.
    fn child(&mut self, parent: &Path, parent_folder: &str, name: &str) -> (String, Option<&'static str>) {
        let folder = format!("{parent_folder}/{name}").trim_start_matches('/').to_owned();
        let dir = parent.join(name).canonicalize().ok().filter(|dir| dir.starts_with(parent) && dir != parent);
        let Some(dir) = dir.filter(|dir| record::inside(dir, record::SUMMARY).is_ok()) else {
            return (folder, Some("It is not in the run folder."));
        };
        let mut add = || {
            let (summary, rows) = (Summary::read(&dir)?, Rows::read(&dir)?);
            self.add(&dir, &folder, &summary, &rows, &Figures::of(&summary, &rows)?)
        };
        let problem = add().err().map(|error| {
            tracing::warn!("the page lacks the child run {folder}: {error:#}");
            "Its files cannot be read. Give its folder to `pipeline report` to see why."
        });
        (folder, problem)
    }
}

/// The other files of rows that have ids.
fn other_lists(dir: &Path, main: &str) -> Result<Vec<Named>> {
    let mut found = Vec::new();
    for file in lists(dir).iter().filter(|file| ![main, PREDICTIONS].contains(&file.as_str())) {
        // Any file may have been put beside the run's own.
        let rows = read_list(dir, file);
        let rows = if FIRST_LISTS.contains(&file.as_str()) { rows? } else { rows.unwrap_or_default() };
        if rows.iter().all(|row| ids_of(row).next().is_some()) {
            found.push((file.trim_end_matches(".jsonl").to_owned(), Rows::new(false, rows).rows));
        }
    }
    if found.iter().all(|(name, _)| name != "verdicts") {
        found.push(("verdicts".to_owned(), verdicts(dir)));
    }
    Ok(found)
}

fn issues<'a>(rows: impl Iterator<Item = &'a Json>) -> HashMap<String, String> {
    let issue = |row: &Json| ISSUE_FIELDS.iter().find_map(|name| text(row, name)).map(str::to_owned);
    rows.filter_map(|row| issue(row).and_then(|issue| Some((ids_of(row).next()?, issue)))).collect()
}

/// Such as `mine: construct on sqlparse`.
fn title(dir: &Path, folder: &str, summary: &Summary, rows: &Rows) -> String {
    let mut subjects: IndexSet<&str> = rows.rows.iter().filter_map(|row| text(row, "subject")).collect();
    subjects.retain(|name| *name != facets::NONE);
    if subjects.is_empty() {
        subjects.extend(summary.subjects.keys().map(String::as_str));
    }
    let named = Vec::from_iter(subjects.iter().copied()).join(", ");
    let what = match subjects.len() {
        0 => summary.spec.clone(),
        1..=MOST_NAMED_SUBJECTS => format!("{} on {named}", summary.spec),
        count => format!("{} on {count} subjects", summary.spec),
    };
    let name = if folder.is_empty() { dir.file_name().unwrap_or_default().to_string_lossy() } else { folder.into() };
    if name == summary.spec || name == named { what } else { format!("{name}: {what}") }
}

fn totals(summary: &Summary) -> Vec<(&'static str, String)> {
    let seconds = summary.timings.total;
    let time = if seconds > 180.0 { format!("{:.0} min", seconds / 60.0) } else { format!("{seconds:.0} s") };
    let mut totals =
        vec![("Status", summary.status.in_words().to_owned()), ("Time", time), ("Cost", dollars(summary.cost))];
    let (input, output) = (summary.tokens.input, summary.tokens.output);
    totals.extend((input > 0 || output > 0).then(|| ("Tokens", format!("{input} in, {output} out"))));
    totals
}

fn models(summary: &Summary) -> Vec<[String; 5]> {
    let row = |(name, used): (&String, &record::summary::ModelUse)| {
        [
            name.clone(),
            used.calls.to_string(),
            used.tokens.input.to_string(),
            used.tokens.output.to_string(),
            dollars(used.cost),
        ]
    };
    summary.models.iter().map(row).collect()
}
