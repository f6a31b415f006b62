//! Filters for the rows that specs make, and for what goes into them.

use minijinja::value::Rest;
use minijinja::{Environment, Error, State, Value};

use super::{entries, invalid};
use crate::text::suggest;

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter("total", total);
    environment.add_filter("percent_of", percent_of);
    environment.add_filter("first_error", first_error);
    environment.add_filter("pick", pick);
    environment.add_filter("diff_files", diff_files);
}

/// A sum that is unknown if any of its parts is, as a cost is without a price.
fn total(state: &mut State, parts: Vec<Value>, digits: Option<i32>) -> Result<Value, Error> {
    if parts.iter().any(Value::is_undefined) {
        return Err(Error::from(minijinja::ErrorKind::UndefinedError));
    }
    if parts.iter().any(Value::is_none) {
        return Ok(Value::from(()));
    }
    let sum = state.apply_filter("sum", &[parts.into()])?;
    match digits {
        Some(digits) => state.apply_filter("round", &[sum, digits.into()]),
        None => Ok(sum),
    }
}

/// To one decimal. There is no percentage of nothing.
fn percent_of(state: &mut State, part: f64, whole: f64) -> Result<Value, Error> {
    if whole == 0.0 {
        return Ok(Value::from(()));
    }
    state.apply_filter("round", &[(100.0 * part / whole).into(), 1.into()])
}

fn first_error(rows: Vec<Value>) -> Result<Value, Error> {
    let errors = rows.iter().map(|row| row.get_attr("error")).collect::<Result<Vec<_>, _>>()?;
    Ok(errors.into_iter().find(Value::is_true).unwrap_or(Value::from(())))
}

/// A table with only the named fields, in their order.
fn pick(table: Value, names: Rest<String>) -> Result<Value, Error> {
    let field = |name: &String| match table.get_attr(name)? {
        value if value.is_undefined() => {
            let known = entries(&table).into_iter().map(|(name, _)| name);
            Err(invalid(format!("there is no `{name}` to pick; {}", suggest(name, known))))
        }
        value => Ok((name.clone(), value)),
    };
    names.iter().map(field).collect::<Result<Vec<_>, _>>().map(Value::from_pairs)
}

/// The part of a git diff for each file, from the file's names on.
fn diff_files(diff: &str) -> Vec<String> {
    let text = format!("\n{diff}");
    let parts = text.split("\ndiff --git ").filter(|part| !part.trim_matches('\n').is_empty());
    parts.map(str::to_owned).collect()
}
