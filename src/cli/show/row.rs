//! One row of a run as text, with the files that it names.

use std::path::Path;

use anyhow::Result;

use super::{Length, conversation};
use crate::cli::{columns, quoted};
use crate::record::case::GateRecord;
use crate::record::{self, ATTEMPTS};
use crate::source::{Json, plain, texts};
use crate::text::last_lines;

const LOG_LINES: usize = 15;

pub fn render(dir: &Path, row: &Json, length: Length) -> Result<String> {
    let (mut facts, mut blocks) = (Vec::new(), String::new());
    for (name, value) in row.as_object().into_iter().flatten().flat_map(|(name, value)| facts_of(name, value)) {
        if value.trim_end().contains('\n') {
            blocks += &format!("\n{name}\n{}", length.block(&value, "  "));
        } else if !value.is_empty() {
            facts.push(vec![name, length.line(value.trim_end())]);
        }
    }
    let mut text = columns(&facts, "") + &blocks;
    // A patch that is in the row itself has been shown above.
    let patch = row["patch"].as_str().filter(|patch| !patch.is_empty() && !patch.contains('\n'));
    if let Some(patch) = patch {
        text += &match record::inside(dir, patch).ok().filter(|path| path.is_file()) {
            Some(path) => format!("\n{}", String::from_utf8_lossy(&crate::store::patch::read(&path)?)),
            None => format!("\n{patch} is not in the run folder.\n"),
        };
    }
    let pages = texts(row).into_iter().filter(|name| name.ends_with(".md"));
    for (name, page) in pages.filter_map(|name| Some((name, file(dir, name)?))) {
        text += &format!("\n{name}\n{}", length.block(&page, "  "));
    }
    let beside_patch = patch.and_then(|patch| patch.rsplit_once('/')).map(|(folder, _)| folder);
    text.extend(row["logs"].as_str().or(beside_patch).and_then(|folder| gates(dir, folder)));
    let is_transcript = |name: &&str| name.starts_with(&format!("{ATTEMPTS}/")) && name.ends_with(".log");
    let transcripts: indexmap::IndexSet<&str> = texts(row).into_iter().filter(is_transcript).collect();
    text.extend(transcripts.into_iter().map(|transcript| conversation::render(dir, transcript, length)));
    Ok(text)
}

/// A file of the run folder. No row leads out of it.
pub fn file(dir: &Path, name: &str) -> Option<String> {
    let bytes = crate::store::patch::read(&record::inside(dir, name).ok()?).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Names and texts. What is nested gets names such as `tokens.input`, unless it is a part of a case that reads well in one line.
fn facts_of(name: &str, value: &Json) -> Vec<(String, String)> {
    let joined = |list: &Json, with| {
        list.as_array().into_iter().flatten().map(|item| quoted(&plain(item))).collect::<Vec<_>>().join(with)
    };
    let has = |fields: &[&str]| fields.iter().all(|field| value.get(field).is_some());
    let part = |field: &str| plain(&value[field]);
    let text = match (name, value) {
        (_, Json::Null) => return Vec::new(),
        ("location", _) if has(&["path", "line", "function"]) => {
            format!("{}:{} in {}", part("path"), part("line"), part("function")).trim_end_matches(" in ").to_owned()
        }
        ("witness", _) if has(&["tests", "files"]) => {
            format!("{} ({})", joined(&value["tests"], ", "), joined(&value["files"], ", "))
        }
        ("failure", _) if has(&["kind", "test", "message"]) => {
            format!("{} in {}: {}", part("kind"), part("test"), part("message"))
        }
        ("context", _) if has(&["length", "bucket"]) => format!("{} functions ({})", part("length"), part("bucket")),
        ("replay", Json::Array(_)) => joined(value, " "),
        (_, Json::Object(table)) => {
            return table.iter().flat_map(|(key, inner)| facts_of(&format!("{name}.{key}"), inner)).collect();
        }
        (_, Json::Array(items)) if items.iter().any(Json::is_object) => {
            return items
                .iter()
                .zip(1..)
                .flat_map(|(item, number)| facts_of(&format!("{name}.{number}"), item))
                .collect();
        }
        (_, Json::Array(_)) => joined(value, ", "),
        _ => plain(value),
    };
    vec![(name.to_owned(), text)]
}

fn gates(dir: &Path, folder: &str) -> Option<String> {
    let gates: Vec<GateRecord> = serde_json::from_str(&file(dir, &format!("{folder}/gates.json"))?).ok()?;
    let row = |gate: &GateRecord| {
        let log = gate.log.as_ref().map(|log| dir.join(log).display().to_string()).unwrap_or_default();
        vec![if gate.ok { "passed" } else { "REFUSED" }.to_owned(), gate.name.clone(), log]
    };
    let last_log = gates.iter().rev().find_map(|gate| file(dir, gate.log.as_ref()?)).filter(|log| !log.is_empty());
    let end = last_log.map(|log| format!("\nThe end of the last log{}\n", last_lines(&log, LOG_LINES)));
    Some(format!("\nGates\n{}{}", columns(&Vec::from_iter(gates.iter().map(row)), "  "), end.unwrap_or_default()))
}
