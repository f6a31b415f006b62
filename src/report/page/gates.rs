//! The gates that an entry met, as `gates.json` has them, with the telling parts of their logs.

use std::collections::HashSet;

use super::block::{Block, Content, Gate};
use super::files::RunFiles;
use super::log::{self, Shows, Sought};
use crate::record::case::GateRecord;

#[derive(Default)]
pub struct Trail {
    pub gates: Vec<Gate>,
    /// The log of the gate that refused, or else the one that best shows the sought failure.
    pub failure: Option<Block>,
}

pub fn read(files: &RunFiles, folder: &str, sought: Option<Sought>, most_lines: usize) -> Trail {
    let records: Vec<GateRecord> = files.json(&format!("{folder}/gates.json")).unwrap_or_default();
    let refusing_log = records.iter().find(|gate| !gate.ok).and_then(|gate| gate.log.clone());
    let (mut trail, mut seen, mut best) = (Trail::default(), HashSet::new(), Shows::Nothing);
    for GateRecord { name, ok, log, .. } in records {
        // Gates that share a run share its log, which is shown with the first of them.
        let log = log.filter(|file| seen.insert(file.clone()));
        let read = log.as_ref().and_then(|file| log_block(files, file, sought.unwrap_or_default(), most_lines));
        if let Some((block, shows)) = &read {
            let is_better = refusing_log.is_none() && sought.is_some() && *shows > best;
            if is_better || log == refusing_log {
                (trail.failure, best) = (Some(block.clone()), *shows);
            }
        }
        trail.gates.push(Gate(name, ok, read.map(|(block, _)| block.titled("The log of its run").folded(true))));
    }
    trail
}

fn log_block(files: &RunFiles, file: &str, sought: Sought, most_lines: usize) -> Option<(Block, Shows)> {
    let excerpt = log::excerpt(&files.text(file)?, sought, most_lines);
    let title = match excerpt.shows {
        _ if excerpt.lines.is_empty() => return None,
        _ if excerpt.lines.len() == excerpt.total => "The log",
        Shows::Nothing => "The end of the log",
        _ => "The part of the log that shows the failure",
    };
    let note =
        (excerpt.lines.len() < excerpt.total).then(|| format!("{} of {} lines", excerpt.lines.len(), excerpt.total));
    Some((Block::new(title, Content::Excerpt(excerpt.lines)).noted(note).kept_in(file), excerpt.shows))
}
