//! The conversations of a run: a trajectory for each attempt that its results list, and an index of them.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::atif;
use crate::fault::bad_input;
use crate::record::conversation::Conversation;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::{Json, items, plain};
use crate::store::write_atomically;
use crate::task::import::BadRow;
use crate::task::slug;

const INDEX: &str = "index.jsonl";

#[derive(Default)]
pub struct Written {
    pub count: usize,
    /// The attempts that asked no model, or that an earlier release made.
    pub silent: usize,
    pub refused: Vec<BadRow>,
}

pub fn write(run: &Path, folder: &Path) -> Result<Written> {
    let results = results_of(run)?;
    let (mut written, mut index) = (Written::default(), Vec::new());
    for (place, row) in read_lines::<Json>(&results)?.enumerate() {
        let row = row?;
        let transcripts = items(&row["transcripts"]);
        for (attempt, transcript) in (1..).zip(transcripts) {
            let case = if row["case"].is_null() { "result".to_owned() } else { slug(&plain(&row["case"])) };
            let id = format!("{case}-{}-{attempt}", place + 1);
            match trajectory(run, transcript, &id) {
                Ok(Some(mut trajectory)) => {
                    let mut labels = labels(&row, attempt, transcripts.len());
                    trajectory["extra"] = labels.clone();
                    trajectory["extra"]["result"] = row.clone();
                    // A row has the cost of all its attempts together.
                    if transcripts.len() == 1 && row["cost"].is_number() {
                        trajectory["final_metrics"]["total_cost_usd"] = row["cost"].clone();
                    }
                    let file = format!("{id}.json");
                    write_atomically(&folder.join(&file), &record::lines([trajectory])?)?;
                    labels["file"] = file.into();
                    index.push(labels);
                }
                Ok(None) => written.silent += 1,
                Err(error) => written.refused.push(BadRow::at(&results, Some(place + 1), &error)),
            }
        }
    }
    written.count = index.len();
    write_atomically(&folder.join(INDEX), &record::lines(index)?)?;
    Ok(written)
}

fn results_of(run: &Path) -> Result<std::path::PathBuf> {
    let usual = "give the folder of a finished run of `solve` or `evaluate`";
    if !record::is_run_folder(run) {
        return Err(bad_input(format!("{} is not a run folder", run.display()), usual));
    }
    let (summary, results) = (Summary::read(run)?, run.join(record::RESULTS));
    if !summary.status.is_finished() {
        return Err(bad_input(format!("the run in {} did not finish", run.display()), "run its command again"));
    } else if !results.is_file() {
        let child = summary.children.iter().find(|(_, child)| child.results > 0);
        let remedy =
            child.map(|(name, _)| format!("give the folder of a child run, such as {}", run.join(name).display()));
        return Err(bad_input(format!("{} has no results", run.display()), remedy.unwrap_or(usual.to_owned())));
    }
    Ok(results)
}

fn trajectory(run: &Path, transcript: &Json, id: &str) -> Result<Option<Json>> {
    let transcript = transcript.as_str().context("its `transcripts` are not names of files")?;
    Ok(Conversation::read(run, transcript)?.and_then(|conversation| atif::trajectory(&conversation, id)))
}

/// A row's verdict is that of its last attempt, so an earlier one has none.
fn labels(row: &Json, attempt: usize, attempts: usize) -> Json {
    let is_last = attempt == attempts;
    let by_outcome = match row["outcome"].as_str() {
        Some("pass") => json!(1.0),
        Some("fail") => json!(0.0),
        _ => Json::Null,
    };
    json!({
        "case": row["case"],
        "agent": row["agent"],
        "rollout": row.get("rollout").unwrap_or(&json!(1)),
        "attempt": attempt,
        "attempts": attempts,
        "outcome": is_last.then(|| &row["outcome"]),
        "reward": is_last.then(|| row.get("reward").unwrap_or(&by_outcome)),
    })
}
