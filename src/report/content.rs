//! A run's main list of rows, and the counts and rates that it gives.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::facets::{self, Facet};
use super::paired::{self, Groups, Paired};
use super::rates::{Question, Rate};
use super::rollouts::{self, Score};
use super::{CONFIDENCE, field, groups, label};
use crate::fault::bad_input;
use crate::record::{self, read_lines};
use crate::source::{Json, plain};

/// What rows are charted by, where a row has it: a title and a field.
const FACETS: [(&str, &str); 8] = [
    ("Agent", "agent"),
    ("Setting", "setting"),
    ("Subject", "subject"),
    ("Bug type", "bug_type"),
    ("Context", "context.bucket"),
    ("Depth", "depth"),
    ("Outcome", "outcome"),
    ("Group", "group"),
];

const EXPOSED: &str = "reference_exposed";

/// The lines of `results.jsonl` if the run graded anything, and otherwise of `cases.jsonl`.
pub struct Rows {
    pub graded: bool,
    pub rows: Vec<Json>,
}

#[derive(Serialize)]
pub struct Chart {
    pub title: String,
    /// The field of the rows that its bars stand for, if they stand for rows.
    pub field: Option<String>,
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    pub label: String,
    /// The part of the label that is a value of the chart's field.
    pub value: String,
    pub count: usize,
    pub rate: Option<Rate>,
    /// How many of its results are `reference_exposed`.
    pub exposed: usize,
}

impl Chart {
    pub fn of_counts(title: &str, field: Option<&str>, counts: impl Iterator<Item = (String, usize)>) -> Chart {
        let bar = |(label, count): (String, usize)| Bar { value: label.clone(), label, count, rate: None, exposed: 0 };
        Chart { title: title.to_owned(), field: field.map(str::to_owned), bars: counts.map(bar).collect() }
    }
}

/// A bar for each group of a question. Its value is that of the last field.
fn rate_bars(question: &Question) -> Result<Vec<Bar>> {
    let rates = question.answer().map_err(unreadable)?;
    let members = groups(question.rows.iter(), &question.by, |row| *row)?;
    let bar = |(rate, (values, rows)): (Rate, (Vec<Json>, Vec<&Json>))| Bar {
        label: label(rate.group.values()),
        value: values.last().map(plain).unwrap_or_default(),
        count: rate.trials,
        exposed: rows.iter().filter(|row| row[EXPOSED] == true).count(),
        rate: Some(rate),
    };
    Ok(rates.into_iter().zip(members).map(bar).collect())
}

/// A list of a run folder. A report is passed around, so a link must not bring another file into it.
pub fn read_list(dir: &Path, name: &str) -> Result<Vec<Json>> {
    if dir.join(name).is_file() {
        check_own(dir, name)?;
        return read_lines(&dir.join(name))?.collect();
    }
    Ok(Vec::new())
}

pub fn check_own(dir: &Path, name: &str) -> Result<()> {
    let problem = || format!("{} is a link that leads out of the run folder", dir.join(name).display());
    record::inside(dir, name).map(drop).map_err(|_| bad_input(problem(), "put a copy of the file in its place"))
}

fn fill(holder: &mut Json, name: &str) {
    match name.split_once('.') {
        _ if !(holder.is_object() || holder.is_null()) => {}
        Some((outer, inner)) => fill(&mut holder[outer], inner),
        None if holder[name].is_null() => holder[name] = facets::NONE.into(),
        None => {}
    }
}

fn unreadable(error: anyhow::Error) -> anyhow::Error {
    bad_input(format!("{}: {error}", record::RESULTS), "correct the file")
}

impl Rows {
    pub fn read(dir: &Path) -> Result<Rows> {
        let graded = dir.join(record::RESULTS).is_file();
        Ok(Rows::new(graded, read_list(dir, Rows::file(graded))?))
    }

    pub fn file(graded: bool) -> &'static str {
        if graded { record::RESULTS } else { record::CASES }
    }

    pub fn new(graded: bool, mut rows: Vec<Json>) -> Rows {
        for row in rows.iter_mut().filter_map(Json::as_object_mut) {
            if let Some(depth) = row.get("transforms").and_then(Json::as_array).map(Vec::len) {
                row.entry("depth").or_insert(depth.into());
            }
        }
        // Otherwise one row without an agent would pool all the agents.
        for (_, name) in FACETS.iter().filter(|(_, name)| *name != "outcome") {
            if rows.iter().any(|row| field(row, name).is_ok_and(|it| !it.is_null())) {
                rows.iter_mut().for_each(|row| fill(row, name));
            }
        }
        Rows { graded, rows }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.rows.is_empty() && self.rows.iter().all(|row| field(row, name).is_ok_and(|it| !it.is_null()))
    }

    /// Buckets go from short to long, and other values keep their order.
    fn position(&self, name: &str, value: &Json) -> Option<u64> {
        let row =
            (name == "context.bucket").then(|| self.rows.iter().find(|row| row["context"]["bucket"] == *value))??;
        row["context"]["length"].as_u64()
    }

    /// The different values of a field, each with its number of rows.
    fn counts(&self, name: &str) -> Result<Vec<(Json, usize)>> {
        let groups = groups(self.rows.iter(), &[name.to_owned()], |row| *row)?;
        let mut counts: Vec<_> = groups.into_iter().map(|(mut values, rows)| (values.remove(0), rows.len())).collect();
        counts.sort_by_cached_key(|(value, _)| self.position(name, value));
        Ok(counts)
    }

    fn present(&self, names: &[&str]) -> Vec<String> {
        names.iter().filter(|name| self.has(name)).map(|name| (*name).to_owned()).collect()
    }

    fn has_rollouts(&self) -> bool {
        self.graded && self.has("case") && self.rows.iter().any(|row| !row["rollout"].is_null())
    }

    fn question(&self, by: &[&str]) -> Question {
        let cluster = ["lineage", "case"].into_iter().find(|it| self.has(it)).map(str::to_owned);
        let needed = |row: &Json| {
            let names =
                FACETS.iter().filter_map(|(_, name)| name.split('.').next()).chain(["lineage", "case", EXPOSED]);
            names.filter_map(|name| Some((name, row.get(name)?.clone()))).collect()
        };
        Question {
            rows: self.rows.iter().map(needed).collect(),
            by: self.present(by),
            cluster,
            case: self.has_rollouts().then(|| "case".to_owned()),
            resamples: Some(2000),
            ..Question::default()
        }
    }

    /// Each agent has bars of its own, since a rate over several agents describes none.
    fn rate_chart(&self, title: &str, name: &str) -> Result<Chart> {
        let mut bars = rate_bars(&self.question(&["agent", name]))?;
        let place = |rate: &Rate| {
            (rate.group.get("agent").map(plain), rate.group.get(name).and_then(|value| self.position(name, value)))
        };
        bars.sort_by_cached_key(|bar| bar.rate.as_ref().map(place));
        Ok(Chart { title: format!("Pass rate by {}", title.to_lowercase()), field: Some(name.to_owned()), bars })
    }

    fn chart(&self, title: &str, name: &str) -> Result<Chart> {
        if self.graded {
            return self.rate_chart(title, name);
        }
        let counts = self.counts(name)?.into_iter().map(|(value, count)| (plain(&value), count));
        Ok(Chart::of_counts(&format!("Cases by {}", title.to_lowercase()), Some(name), counts))
    }

    /// For a field whose values the facet has put in order, or into bands.
    fn facet_chart(&self, facet: &Facet) -> Result<Chart> {
        let by = facet.title.to_lowercase();
        if !self.graded {
            return Ok(Chart::of_counts(&format!("Cases by {by}"), Some(&facet.field), facet.counts()));
        }
        let mut question = self.question(&["agent"]);
        question.by.push("place".to_owned());
        question.rows.iter_mut().zip(&facet.places).for_each(|(row, place)| row["place"] = (*place).into());
        let mut bars = rate_bars(&question)?;
        for bar in &mut bars {
            bar.value = facet.values[bar.value.parse::<usize>()?].clone();
            let agent = bar.rate.as_ref().and_then(|rate| rate.group.get("agent"));
            bar.label = label(agent.into_iter().chain([&bar.value.as_str().into()]));
        }
        Ok(Chart { title: format!("Pass rate by {by}"), field: Some(facet.field.clone()), bars })
    }

    pub fn charts(&self) -> Result<Vec<Chart>> {
        let charted = FACETS.iter().filter(|(_, name)| *name != "outcome" && self.has(name));
        let charts = charted.map(|(title, name)| self.chart(title, name));
        charts.chain(facets::of_difficulty(&self.rows).iter().map(|facet| self.facet_chart(facet))).collect()
    }

    /// The rate of each agent in each setting, from the highest down. Rows without an outcome have none.
    pub fn leaderboard(&self) -> Vec<Bar> {
        let question = Question { resamples: Some(0), ..self.question(&["agent", "setting"]) };
        let mut bars = if self.graded { rate_bars(&question).unwrap_or_default() } else { Vec::new() };
        let share = |bar: &Bar| bar.rate.as_ref().and_then(|rate| rate.rate).unwrap_or(-1.0);
        bars.sort_by(|a, b| share(b).total_cmp(&share(a)));
        bars
    }

    /// Those of each agent in each setting, if the rows are rollouts.
    pub fn scores(&self) -> Result<Vec<Score>> {
        if !self.has_rollouts() {
            return Ok(Vec::new());
        }
        rollouts::scores(&self.rows, &self.present(&["agent", "setting"]), "outcome", CONFIDENCE).map_err(unreadable)
    }

    /// For each value of `within`, the values of `compared` on the same cases.
    pub fn comparisons(&self, compared: &str, within: &str) -> Result<Vec<(String, Paired)>> {
        if !(self.graded && self.has("case") && self.has(compared)) {
            return Ok(Vec::new());
        }
        let sides = Groups { by: &[compared.to_owned()], within: &[], outcome: "outcome", errors_fail: false };
        let (mut names, mut pairs) = (Vec::new(), Vec::new());
        for (values, rows) in groups(self.rows.iter(), &self.present(&[within]), |row| *row)? {
            pairs.extend(sides.compare(&rows, CONFIDENCE).map_err(unreadable)?);
            names.resize(pairs.len(), label(&values));
        }
        // The page lists no cases, and many agents have many pairs.
        pairs.iter_mut().for_each(|pair| pair.differing = Vec::new());
        Ok(names.into_iter().zip(paired::corrected(pairs)).collect())
    }
}
