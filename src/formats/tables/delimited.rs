//! CSV, as programs write it and as spreadsheets save it.

use std::collections::VecDeque;
use std::io::{Read, Take, Write};

use anyhow::Result;

use super::{Columns, LONGEST_ROW, TOO_LONG, Visit};
use crate::source::{Json, Table, plain};

/// None unless the line is a header with one of the known columns.
pub fn delimiter_of(line: &str, known: &[&str]) -> Option<u8> {
    let is_known = |name: &str| known.contains(&name.trim().trim_matches('"').to_lowercase().as_str());
    let splits =
        |delimiter: &u8| line.contains(char::from(*delimiter)) && line.split(char::from(*delimiter)).any(is_known);
    b",;\t".iter().copied().find(splits)
}

/// UTF-8, or else what Windows saves.
pub fn decoded(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(bytes).0.into_owned(), str::to_owned)
}

/// Notes where lines break in what is read. It ends early at a row that is too long.
struct Breaks<R> {
    text: Take<R>,
    offset: u64,
    ahead: VecDeque<u64>,
    passed: usize,
}

impl<R: Read> Read for Breaks<R> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let count = self.text.read(into)?;
        self.ahead.extend((self.offset..).zip(&into[..count]).filter(|(_, it)| **it == b'\n').map(|(at, _)| at));
        self.offset += count as u64;
        Ok(count)
    }
}

impl<R> Breaks<R> {
    fn breaks_before(&mut self, offset: u64) -> usize {
        self.passed += self.ahead.drain(..self.ahead.partition_point(|at| *at < offset)).count();
        self.passed
    }
}

pub fn read(text: impl Read, delimiter: u8, first_line: usize, has_crlf: bool, visit: &mut Visit) -> Result<()> {
    let text = Breaks { text: text.take(LONGEST_ROW), offset: 0, ahead: VecDeque::new(), passed: 0 };
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text);
    let names: Vec<String> = reader.byte_headers()?.iter().map(|it| decoded(it).trim().to_owned()).collect();
    // Git ends no header of a patch with CR, so one that has it shows that all the line ends were converted.
    let converted = crate::text::regex(r"\A(diff --git|---) [^\n]*\r\n")?;
    let mut record = csv::ByteRecord::new();
    while reader.read_byte_record(&mut record)? {
        // The parser's own count is off after a blank line or a CRLF, so the line is counted back from the row's end.
        let (inner, end) = (record.as_slice().iter().filter(|it| **it == b'\n').count(), reader.position().byte());
        let line = (first_line + reader.get_mut().breaks_before(end - 1)).saturating_sub(inner).max(first_line + 1);
        if reader.get_ref().text.limit() == 0 {
            return visit(line, Err(format!("{TOO_LONG}; the rest is not read")));
        }
        reader.get_mut().text.set_limit(LONGEST_ROW);
        let mut cells: Vec<String> = record.iter().map(decoded).collect();
        if cells.iter().all(|it| it.trim().is_empty()) || cells == names {
            continue;
        }
        if cells.len() < names.len() || cells[names.len()..].iter().any(|it| !it.trim().is_empty()) {
            visit(line, Err(format!("it has {} cells, and the header has {}", cells.len(), names.len())))?;
            continue;
        }
        if has_crlf && cells.iter().any(|it| converted.is_match(it)) {
            cells.iter_mut().for_each(|it| *it = it.replace("\r\n", "\n"));
        }
        let row = names.iter().cloned().zip(cells.into_iter().map(Json::from));
        visit(line, Ok(row.filter(|(name, _)| !name.is_empty()).collect()))?;
    }
    Ok(())
}

fn is_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
pub fn as_text_cell(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) if is_like_formula(text) => format!("'{text}"),
        _ => plain(value),
    }
}

pub fn from_text_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|it| is_like_formula(it)).unwrap_or(cell)
}

pub fn write(file: &mut dyn Write, columns: &Columns, rows: impl Iterator<Item = Result<Table>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(columns.keys().map(|name| as_text_cell(&name.as_str().into())))?;
    for row in rows {
        let row = row?;
        writer.write_record(columns.keys().map(|name| row.get(name).map(as_text_cell).unwrap_or_default()))?;
    }
    Ok(writer.flush()?)
}
