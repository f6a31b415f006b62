//! `pipeline show`.

mod conversation;
mod finding;
mod length;
mod row;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indexmap::{IndexMap, IndexSet};

use self::finding::Found;
use self::length::Length;
use super::{Exit, columns, printable, say, summary};
use crate::fault::bad_input;
use crate::record::journal::StepLine;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::{Json, plain};

/// These keep a table of rows within a wide terminal.
const MOST_COLUMNS: usize = 7;
const WIDEST_CELL: usize = 48;

#[derive(Args)]
pub struct Show {
    /// A run folder
    dir: PathBuf,
    /// The id of a case, a task, a rejected candidate or an attempt. A unique part of the id is enough
    id: Option<String>,
    /// If the id has several results, show the one with this number
    #[arg(long, value_name = "N", requires = "id", conflicts_with = "all")]
    row: Option<usize>,
    /// If the id has several results, show them all
    #[arg(long, requires = "id")]
    all: bool,
    /// Print long texts in full
    #[arg(long, requires = "id")]
    full: bool,
}

impl Show {
    pub fn run(self) -> Result<Exit> {
        match &self.id {
            Some(wanted) => self.show_id(&finding::whole_id(&self.dir, wanted)?)?,
            None => self.show_run()?,
        }
        Ok(Exit::Done)
    }

    fn show_run(&self) -> Result<()> {
        let summary = Summary::read(&self.dir)?;
        let set_aside = summary.subjects.values().flat_map(|subject| &subject.set_aside);
        let set_aside: Vec<_> = set_aside.map(|test| vec![test.test.clone(), test.reason.clone()]).collect();
        let sections = [("Tests set aside", set_aside), ("Rows to show by their ids", self.lists(&summary))];
        let filled = sections.iter().filter(|(_, rows)| !rows.is_empty());
        let headings: String = filled.map(|(title, rows)| format!("{title}\n{}\n", columns(rows, "  "))).collect();
        say(&(printable(&headings) + &summary::render(&summary)));
        if let Some(later) = Summary::later(&self.dir) {
            say(&format!("\nA later run has not replaced this one.\n\n{}", summary::render(&later)));
        }
        Ok(())
    }

    fn lists(&self, summary: &Summary) -> Vec<Vec<String>> {
        let mut lists = IndexMap::<String, (usize, String)>::new();
        // A damaged list must not hide the summary.
        let _ = finding::each_row(&self.dir, summary, &mut |list, row| {
            if let Some(id) = crate::record::lists::ids_of(&row).next() {
                lists.entry(list.to_owned()).or_insert((0, id)).0 += 1;
            }
        });
        lists
            .into_iter()
            .map(|(list, (count, id))| vec![format!("{count:>6}"), list, format!("such as {id}")])
            .collect()
    }

    fn show_id(&self, id: &str) -> Result<()> {
        let found = finding::rows_about(&self.dir, id)?;
        let count: usize = found.iter().map(|list| list.rows.len()).sum();
        if self.row.is_some_and(|number| !(1..=count).contains(&number)) {
            return Err(bad_input(format!("the rows of `{id}` go from 1 to {count}"), "leave --row out to list them"));
        }
        let length = if self.full { Length::Full } else { Length::Short };
        let mut gap = "";
        let mut show = |text: &str| say(&format!("{}{}", std::mem::replace(&mut gap, "\n"), printable(text)));
        let (mut first_number, mut has_table) = (1, false);
        for Found { dir, list, rows } in &found {
            let place = if *dir == self.dir { list.clone() } else { format!("{}, {list}", dir.display()) };
            let numbered = (first_number..).zip(rows);
            if rows.len() > 1 && self.row.is_none() && !self.all {
                show(&format!("In {place}\n{}", columns(&table(rows, first_number), "  ")));
                has_table = true;
            } else {
                for (number, row) in numbered.filter(|(number, _)| self.row.is_none_or(|wanted| wanted == *number)) {
                    let position = if count > 1 { format!(" (row {number} of {count})") } else { String::new() };
                    show(&format!("In {place}{position}\n\n{}", row::render(dir, row, length)?));
                }
            }
            first_number += rows.len();
        }
        if has_table {
            show("Add --row N to see one of those rows with its files and conversations, or --all to see each.");
        } else if self.row.is_none() {
            let first = &found[0];
            if let Some(steps) = steps(&first.dir, id, first.rows[0]["lineage"].as_str()) {
                show(&steps);
            }
        }
        Ok(())
    }
}

/// The rows by number, with their outcomes and the first of the plain fields in which they differ.
fn table(rows: &[Json], first_number: usize) -> Vec<Vec<String>> {
    let names: IndexSet<&String> = rows.iter().filter_map(Json::as_object).flat_map(|row| row.keys()).collect();
    let is_plain = |name: &str| rows.iter().all(|row| !row[name].is_object() && !row[name].is_array());
    let tells_apart = |name: &str| name == "outcome" || rows.iter().any(|row| row[name] != rows[0][name]);
    let names: Vec<&String> =
        names.into_iter().filter(|name| is_plain(name) && tells_apart(name)).take(MOST_COLUMNS).collect();
    let cell = |value: &Json| {
        let text = if value.is_null() { "-".to_owned() } else { plain(value) };
        let start: String = text.lines().next().unwrap_or_default().chars().take(WIDEST_CELL).collect();
        if start.len() < text.trim_end().len() { start + "..." } else { start }
    };
    let line = |(number, row): (usize, &Json)| {
        [number.to_string()].into_iter().chain(names.iter().map(|name| cell(&row[name]))).collect()
    };
    let header = ["row".to_owned()].into_iter().chain(names.iter().map(|name| (*name).clone())).collect();
    [header].into_iter().chain((first_number..).zip(rows).map(line)).collect()
}

/// Why each step for an id ran. None if no step has the id in its path.
fn steps(dir: &Path, id: &str, lineage: Option<&str>) -> Option<String> {
    let keys: Vec<String> = [id].into_iter().chain(lineage).map(|key| format!("[{key}]/")).collect();
    // An `each` over several lists has all their keys in one pair of brackets.
    let among_others = format!("[{id},");
    let mut rows = Vec::new();
    // A killed run can leave its last line unfinished.
    for entry in read_lines::<StepLine>(&dir.join(record::STEPS)).into_iter().flatten().flatten() {
        let alone = keys.iter().find_map(|key| entry.step.split_once(key));
        let shared = || entry.step.split_once(&among_others)?.1.split_once("]/");
        if let Some((_, step)) = alone.or_else(shared) {
            let ran = |why| format!("ran for {:.2} s; {why}", entry.seconds);
            rows.push(vec![step.to_owned(), entry.why.as_ref().map_or("from the cache".to_owned(), ran)]);
        }
    }
    (!rows.is_empty()).then(|| format!("Steps in the latest run\n{}", columns(&rows, "  ")))
}
