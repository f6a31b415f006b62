//! `pipeline show`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, columns, quoted, say, summary};
use crate::fault::bad_input;
use crate::record::case::GateRecord;
use crate::record::journal::StepLine;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::{Json, plain};
use crate::store::tree::check_path;
use crate::text::{last_lines, suggest};

#[derive(Args)]
pub struct Show {
    /// A run folder
    dir: PathBuf,
    /// A case or a rejection; any part of its id that no other has will do
    id: Option<String>,
}

impl Show {
    pub fn run(self) -> Result<Exit> {
        let summary = Summary::read(&self.dir)?;
        let Some(id) = &self.id else {
            let set_aside = summary
                .subjects
                .values()
                .flat_map(|it| &it.set_aside)
                .map(|it| vec![it.test.clone(), it.reason.clone()]);
            let set_aside = columns(&set_aside.collect::<Vec<_>>(), "  ");
            let heading = if set_aside.is_empty() { String::new() } else { format!("Tests set aside\n{set_aside}\n") };
            say(&(heading + &summary::render(&summary)));
            if let Some(later) = Summary::later(&self.dir) {
                say(&format!("\nA later run has not replaced this one.\n\n{}", summary::render(&later)));
            }
            return Ok(Exit::Done);
        };
        let (dir, row) = self.find(id, &summary)?;
        if dir != self.dir {
            say(&format!("In {}\n", dir.display()));
        }
        Show { dir, id: None }.show_row(&row)
    }

    fn show_row(&self, row: &Json) -> Result<Exit> {
        let inside = |name: &str| row[name].as_str().map(|it| check_path(it).map(|()| self.dir.join(it))).transpose();
        let (patch, logs) = (inside("patch")?, inside("logs")?);
        let diff = patch.as_deref().map(crate::store::patch::read).transpose()?.unwrap_or_default();
        say(&format!("{}\n{}", columns(&facts(row), ""), String::from_utf8_lossy(&diff)));
        if let Some(folder) = logs.or(patch.map(|it| it.with_file_name(""))) {
            say(&self.gates(&folder.join("gates.json"))?);
        }
        say(&self.steps(row)?);
        Ok(Exit::Done)
    }

    /// Also looks in child runs, and gives the folder. Of those that have the whole id, the first is taken.
    fn find(&self, wanted: &str, summary: &Summary) -> Result<(PathBuf, Json)> {
        let (mut ids, mut fitting) = (Vec::new(), Vec::new());
        let children = summary.children.keys().filter(|folder| check_path(folder).is_ok());
        for dir in [self.dir.clone()].into_iter().chain(children.map(|folder| self.dir.join(folder))) {
            for list in [record::CASES, record::REJECTED].map(|name| dir.join(name)).iter().filter(|it| it.exists()) {
                for row in read_lines::<Json>(list)? {
                    let row = row?;
                    let id = row["id"].as_str().unwrap_or_default().to_owned();
                    if id == wanted {
                        return Ok((dir, row));
                    }
                    fitting.extend(id.contains(wanted).then(|| (dir.clone(), row)));
                    ids.push(id);
                }
            }
        }
        if fitting.len() == 1 {
            return Ok(fitting.remove(0));
        }
        let problem =
            format!("{} cases and rejections of {} have `{wanted}` in their id", fitting.len(), self.dir.display());
        ids.sort_by(|a, b| strsim::jaro_winkler(wanted, b).total_cmp(&strsim::jaro_winkler(wanted, a)));
        Err(bad_input(problem, suggest(wanted, ids.iter().take(5))))
    }

    fn gates(&self, file: &Path) -> Result<String> {
        let gates: Vec<GateRecord> = serde_json::from_slice(&std::fs::read(file)?)?;
        let log_of =
            |gate: &GateRecord| gate.log.as_ref().filter(|it| check_path(it).is_ok()).map(|it| self.dir.join(it));
        let rows = gates.iter().map(|gate| {
            let log = log_of(gate).map(|it| it.display().to_string()).unwrap_or_default();
            vec![if gate.ok { "passed" } else { "REFUSED" }.to_owned(), gate.name.clone(), log]
        });
        let last_log = gates.iter().rev().find_map(log_of).and_then(|path| std::fs::read(path).ok());
        let last_log = last_log
            .filter(|it| !it.is_empty())
            .map(|it| format!("\nThe end of the last log{}", last_lines(&String::from_utf8_lossy(&it), 15)));
        Ok(format!("\nGates\n{}{}", columns(&rows.collect::<Vec<_>>(), "  "), last_log.unwrap_or_default()))
    }

    fn steps(&self, row: &Json) -> Result<String> {
        let keys = ["id", "lineage"].map(|name| format!("[{}]/", row[name].as_str().unwrap_or_default()));
        let mut rows = Vec::new();
        // A killed run can leave its last line unfinished.
        for entry in read_lines::<StepLine>(&self.dir.join(record::STEPS)).into_iter().flatten().flatten() {
            if let Some((_, step)) = keys.iter().find_map(|key| entry.step.split_once(key)) {
                let what = entry
                    .why
                    .map_or("from the cache".to_owned(), |why| format!("ran for {:.2} s; {why}", entry.seconds));
                rows.push(vec![step.to_owned(), what]);
            }
        }
        Ok(format!("\nSteps in the latest run\n{}", columns(&rows, "  ")))
    }
}

fn facts(row: &Json) -> Vec<Vec<String>> {
    let joined = |value: &Json, with| {
        value.as_array().into_iter().flatten().map(|it| quoted(&plain(it))).collect::<Vec<_>>().join(with)
    };
    let fact = |(name, value): (&String, &Json)| {
        let shown = match name.as_str() {
            "location" => format!("{}:{} in {}", plain(&value["path"]), value["line"], plain(&value["function"])),
            "witness" => format!("{} ({})", joined(&value["tests"], ", "), joined(&value["files"], ", ")),
            "failure" => {
                format!("{} in {}: {}", plain(&value["kind"]), plain(&value["test"]), plain(&value["message"]))
            }
            "context" => format!("{} functions ({})", value["length"], plain(&value["bucket"])),
            "replay" => joined(value, " "),
            _ if value.is_array() => joined(value, ", "),
            _ => plain(value),
        };
        (!value.is_null() && !shown.is_empty()).then(|| vec![name.clone(), shown])
    };
    row.as_object().into_iter().flatten().filter_map(fact).collect()
}
