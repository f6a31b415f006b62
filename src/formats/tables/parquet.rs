//! Parquet, with columns of text, whole numbers, booleans and lists of text.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::panic;
use std::sync::{Arc, Once};

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::SerializedFileReader;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::record::Row;
use parquet::schema::types::Type;

use super::{Column, Columns, Visit};
use crate::source::{Json, Table, plain};

/// Rows can be large, and a reader holds a batch of every column.
const ROWS_AT_ONCE: usize = 64;
const ROWS_IN_GROUP: usize = 500;

thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });

/// The decoder panics on some damaged files, and that is bad input like any other.
fn decoding<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |it| _ = (!IS_DECODING.get()).then(|| usual(it))));
    });
    IS_DECODING.set(true);
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    IS_DECODING.set(false);
    result.map_err(|_| "it is damaged".to_owned())?.map_err(|error| error.to_string())
}

/// The inner error says why the file cannot be read.
pub fn read(file: File, visit: &mut Visit) -> Result<Result<(), String>> {
    let mut rows = match decoding(|| SerializedFileReader::new(file).map(IntoIterator::into_iter)) {
        Ok(rows) => rows.with_batch_size(ROWS_AT_ONCE),
        Err(why) => return Ok(Err(why)),
    };
    let fields = |row: Row| row.get_column_iter().map(|(name, it)| (name.clone(), it.to_json_value())).collect();
    for number in 1.. {
        match decoding(|| Ok(rows.next().transpose()?.map(fields))) {
            Ok(Some(row)) => visit(number, Ok(row))?,
            Ok(None) => break,
            Err(why) => return Ok(Err(format!("row {number}: {why}"))),
        }
    }
    Ok(Ok(()))
}

fn type_of(name: &str, column: Column) -> parquet::errors::Result<Arc<Type>> {
    let plain = |name, physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    Ok(Arc::new(match column {
        Column::Integer => plain(name, Physical::INT64).build()?,
        Column::Boolean => plain(name, Physical::BOOLEAN).build()?,
        Column::List => {
            let items = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let items = Arc::new(items.with_fields(vec![type_of("element", Column::Text)?]).build()?);
            let list = Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
            list.with_logical_type(Some(LogicalType::List)).with_fields(vec![items]).build()?
        }
        _ => plain(name, Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)).build()?,
    }))
}

fn write_column(writer: &mut SerializedColumnWriter, column: Column, cells: Vec<&Json>) -> Result<usize> {
    let mut levels: Vec<i16> = cells.iter().map(|it| i16::from(!it.is_null())).collect();
    let (values, text) = (cells.iter().filter(|it| !it.is_null()), |it: &Json| ByteArray::from(plain(it).into_bytes()));
    Ok(match column {
        Column::Integer => {
            let values: Vec<_> = values.filter_map(|it| it.as_i64()).collect();
            writer.typed::<Int64Type>().write_batch(&values, Some(&levels), None)?
        }
        Column::Boolean => {
            let values: Vec<_> = values.filter_map(|it| it.as_bool()).collect();
            writer.typed::<BoolType>().write_batch(&values, Some(&levels), None)?
        }
        Column::List => {
            let mut repeats = Vec::new();
            levels.clear();
            for cell in &cells {
                let count = cell.as_array().map_or(0, Vec::len);
                // How deep a value is defined: no list, an empty one, or an item.
                levels.extend(vec![if count > 0 { 3 } else { i16::from(cell.is_array()) }; count.max(1)]);
                repeats.extend((0..count.max(1)).map(|index| i16::from(index > 0)));
            }
            let values: Vec<_> = values.filter_map(|it| it.as_array()).flatten().map(text).collect();
            writer.typed::<ByteArrayType>().write_batch(&values, Some(&levels), Some(&repeats))?
        }
        _ => {
            let values: Vec<_> = values.map(|it| text(it)).collect();
            writer.typed::<ByteArrayType>().write_batch(&values, Some(&levels), None)?
        }
    })
}

pub fn write(
    file: &mut (dyn Write + Send),
    columns: &Columns,
    mut rows: impl Iterator<Item = Result<Table>>,
) -> Result<()> {
    let fields = columns.iter().map(|(name, column)| type_of(name, *column)).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    loop {
        let rows: Vec<Table> = rows.by_ref().take(ROWS_IN_GROUP).collect::<Result<_>>()?;
        if rows.is_empty() {
            return Ok(writer.close().map(drop)?);
        }
        let mut group = writer.next_row_group()?;
        for (name, column) in columns {
            let mut next = group.next_column()?.context("the schema has every column")?;
            write_column(&mut next, *column, rows.iter().map(|row| row.get(name).unwrap_or(&Json::Null)).collect())?;
            next.close()?;
        }
        group.close()?;
    }
}
