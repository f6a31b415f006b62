//! Parquet, with columns of text, whole numbers, booleans and lists of text.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::{Column, Columns, Visit};
use crate::spec::{Json, Table, plain};

/// Rows can be large, and a reader holds a batch of every column.
const ROWS_AT_ONCE: usize = 64;
const ROWS_IN_GROUP: usize = 500;

/// The inner error says why the file cannot be read.
pub fn read(file: File, visit: &mut Visit) -> Result<Result<(), String>> {
    let reader = SerializedFileReader::new(file);
    let rows =
        reader.as_ref().map_err(ToString::to_string).and_then(|it| it.get_row_iter(None).map_err(|it| it.to_string()));
    let rows = match rows {
        Ok(rows) => rows.with_batch_size(ROWS_AT_ONCE),
        Err(why) => return Ok(Err(why)),
    };
    for (index, row) in rows.enumerate() {
        match row {
            Ok(row) => {
                let fields = row.get_column_iter().map(|(name, it)| (name.clone(), it.to_json_value()));
                visit(index + 1, Ok(fields.collect()))?;
            }
            Err(error) => return Ok(Err(format!("row {}: {error}", index + 1))),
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
