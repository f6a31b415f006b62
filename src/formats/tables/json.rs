//! Rows as JSON lines, as an array, or as an object keyed by id.

use std::io::{BufRead, Read};

use anyhow::Result;
use serde::Deserialize;

use super::{LONGEST_ROW, TOO_LONG, Visit};
use crate::source::Json;

fn visit_value(line: usize, value: Json, visit: &mut Visit) -> Result<()> {
    let Json::Object(row) = value else { return visit(line, Err("it is not a JSON object".into())) };
    if row.is_empty() || !row.values().all(Json::is_object) {
        return visit(line, Ok(row.into_iter().collect()));
    }
    row.into_iter().try_for_each(|(id, mut inner)| {
        if inner["instance_id"].is_null() && inner["case"].is_null() {
            inner["instance_id"] = id.into();
        }
        visit_value(line, inner, visit)
    })
}

/// The parser's own position would be that within the row.
fn broken(error: &serde_json::Error) -> String {
    format!("broken JSON: {}", error.to_string().split(" at line ").next().unwrap_or_default())
}

pub fn read_lines(mut text: impl BufRead, visit: &mut Visit) -> Result<()> {
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        match text.by_ref().take(LONGEST_ROW).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            LONGEST_ROW => {
                text.skip_until(b'\n')?;
                visit(line, Err(TOO_LONG.into()))?;
            }
            // Files that were joined have a BOM each, and old ones end their lines with CR alone.
            _ => {
                let row = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
                for value in serde_json::Deserializer::from_slice(row).into_iter() {
                    match value {
                        Ok(value) => visit_value(line, value, visit)?,
                        Err(error) => {
                            visit(line, Err(broken(&error)))?;
                            break;
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

struct Counting<R> {
    text: R,
    line: usize,
}

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let count = self.text.read(into)?;
        self.line += into[..count].iter().filter(|it| **it == b'\n').count();
        Ok(count)
    }
}

/// Nothing after a broken row can be read, since where it ends is not known.
pub fn read_document(text: impl BufRead, visit: &mut Visit) -> Result<()> {
    let (mut text, mut open) = (Counting { text, line: 1 }, false);
    while let Some(next) = text.text.fill_buf()?.first().copied() {
        if b"[], \t\r\n".contains(&next) {
            open = next == b'[' || (open && next != b']');
            text.read_exact(&mut [0])?;
            continue;
        }
        let line = text.line;
        let mut row = text.by_ref().take(LONGEST_ROW);
        match Json::deserialize(&mut serde_json::Deserializer::from_reader(&mut row)) {
            Ok(value) => visit_value(line, value, visit)?,
            Err(_) if row.limit() == 0 => return visit(line, Err(format!("{TOO_LONG}; the rest is not read"))),
            Err(error) => return visit(text.line, Err(format!("{}; the rest is not read", broken(&error)))),
        }
    }
    if open { visit(text.line, Err("the array is not closed, so the file may be cut short".into())) } else { Ok(()) }
}
