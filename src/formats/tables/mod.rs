//! Data sets as rows: JSON, JSON lines, CSV and Parquet. They are told apart by content, and read one row at a time.

mod delimited;
mod json;
mod parquet;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;

pub use delimited::{as_text_cell, decoded, from_text_cell};

use crate::fault::bad_input;
use crate::source::{Json, Table};
use crate::store::write_streamed;

/// How much of a file is searched for its header.
const OPENING_BYTES: usize = 64 << 10;
const LONGEST_ROW: u64 = 128 << 20;
const TOO_LONG: &str = "it is longer than the limit of 128 MiB";

/// Gets each row, or what is wrong with it, with its line; in Parquet, with its number.
pub type Visit<'a> = dyn FnMut(usize, Result<Table, String>) -> Result<()> + 'a;

/// A CSV's header is the first line that has one of `known` as a column.
pub fn read(path: &Path, known: &[&str], visit: &mut Visit) -> Result<()> {
    let unreadable = |why: String| bad_input(format!("cannot read {}: {why}", path.display()), "check the file");
    let open = || {
        let (mut file, mut magic) = (File::open(path)?, Vec::new());
        file.by_ref().take(4).read_to_end(&mut magic)?;
        file.rewind().map(|()| (file, magic))
    };
    let (file, magic) = open().map_err(|error| unreadable(error.to_string()))?;
    if magic == b"PAR1" {
        return parquet::read(file, visit)?.map_err(unreadable);
    }
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut opening = Vec::new();
    decoded.by_ref().take(OPENING_BYTES as u64).read_to_end(&mut opening)?;
    let start = String::from_utf8_lossy(&opening).into_owned();
    let text = BufReader::with_capacity(OPENING_BYTES, opening.as_slice().chain(decoded));
    let is_json = |line: &str| line.trim_start().starts_with('{');
    let is_document = crate::text::regex(r"\A\s*(\[\s*[{\]]|\{\s*\n)")?.is_match(&start);
    let mut offset = 0;
    for (index, line) in start.split_inclusive(['\n', '\r']).take_while(|it| !is_document && !is_json(it)).enumerate() {
        if let Some(delimiter) = delimited::delimiter_of(line, known) {
            let (mut text, first_line) = (text, start[..offset].matches('\n').count() + 1);
            (0..index).try_for_each(|_| skip_line(&mut text))?;
            return delimited::read(text, delimiter, first_line, line.ends_with('\r'), visit);
        }
        offset += line.len();
    }
    match () {
        () if is_document => json::read_document(text, visit),
        () if start.lines().any(is_json) => json::read_lines(text, visit),
        () if start.trim().is_empty() => Err(unreadable("it is empty".into())),
        () => Err(unreadable(format!("it is not JSON or Parquet, or CSV with a column among {}", known.join(", ")))),
    }
}

fn skip_line(text: &mut impl BufRead) -> std::io::Result<()> {
    text.bytes().find(|byte| !matches!(byte, Ok(it) if !b"\r\n".contains(it))).transpose().map(drop)
}

#[derive(Clone, Copy, PartialEq)]
pub enum TableFormat {
    Jsonl,
    Csv,
    Parquet,
}

impl TableFormat {
    pub fn extension(self) -> &'static str {
        match self {
            TableFormat::Jsonl => "jsonl",
            TableFormat::Csv => "csv",
            TableFormat::Parquet => "parquet",
        }
    }
}

/// What all of a column's values are. Any other mix is written as JSON text.
#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Empty,
    Text,
    Integer,
    Boolean,
    List,
    Json,
}

pub type Columns = IndexMap<String, Column>;

/// Widens the columns so that they hold a row too.
pub fn note_columns(columns: &mut Columns, row: &Table) {
    for (name, value) in row {
        let own = match value {
            Json::Null => Column::Empty,
            Json::String(_) => Column::Text,
            Json::Bool(_) => Column::Boolean,
            Json::Number(number) if number.is_i64() => Column::Integer,
            Json::Array(items) if items.iter().all(Json::is_string) => Column::List,
            _ => Column::Json,
        };
        let column = columns.entry(name.clone()).or_insert(own);
        *column = match (*column, own) {
            (Column::Empty, other) | (other, Column::Empty) => other,
            (known, _) if known == own => known,
            _ => Column::Json,
        };
    }
}

pub fn write(path: &Path, to: TableFormat, columns: &Columns, rows: impl Iterator<Item = Result<Table>>) -> Result<()> {
    write_streamed(path, |file| match to {
        TableFormat::Jsonl => rows.into_iter().try_for_each(|row| Ok(file.write_all(&crate::record::lines([row?])?)?)),
        TableFormat::Csv => delimited::write(file, columns, rows),
        TableFormat::Parquet => parquet::write(file, columns, rows),
    })
}
