use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::fields;
use crate::plan::fields::{Call, Shape};
use crate::report::tally::verdict;
use crate::report::{field, label};
use crate::source::{Json, Table, plain};
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};

const PERCENT_DIGITS: i32 = 1;
const MEAN_DIGITS: i32 = 3;

/// Sums up results by two groupings at once. It gives flat rows, which the terminal and the report show as a table.
/// A cell that has no results is none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CrossTable {
    rows: Vec<Json>,
    /// The fields whose values make a line of the table. A field of a nested table is written `context.bucket`.
    down: Vec<String>,
    /// The fields whose values make a column, and name it.
    #[serde(default)]
    across: Vec<String>,
    /// The field that holds `pass` or true, `fail` or false, and `error` or none. By default `outcome`.
    outcome: Option<String>,
    #[serde(default)]
    cell: Cell,
    /// Counts a row in error as a failure. Otherwise it is left out.
    #[serde(default)]
    errors_fail: bool,
    /// By field, the values that come first, in their order. Any others follow, sorted.
    #[serde(default)]
    order: Table<Vec<Json>>,
    /// Gives each cell as its difference from the one that has this value instead. That one's column is left out.
    against: Option<Baseline>,
    /// The name of a further column, whose cell is of the whole line.
    overall: Option<String>,
    /// Further columns, by name: how many different values of a field the line has.
    #[serde(default)]
    counts: Table<String>,
    /// Further columns, by name: the line's mean of a field, over the rows that have it.
    #[serde(default)]
    means: Table<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Cell {
    /// The share of the rows that pass, to one decimal.
    #[default]
    Percent,
    /// How many rows pass.
    Passes,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Baseline {
    /// One of `across`.
    field: String,
    value: Json,
}

impl Step for CrossTable {
    const NAME: &str = "cross_table";
    type Output = Vec<Table>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["down", "across", "outcome"]);
        call.result()
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Table>> {
        in_background(move || self.lines()).await
    }
}

/// A row that lacks a field has none there.
fn values_of<'a>(row: &'a Json, names: &[String]) -> Vec<&'a Json> {
    names.iter().map(|name| field(row, name).unwrap_or(&Json::Null)).collect()
}

fn having<'a>(rows: &[&'a Json], names: &[String], values: &[&Json]) -> Vec<&'a Json> {
    rows.iter().copied().filter(|row| values_of(row, names) == values).collect()
}

fn present<'a>(rows: &[&'a Json], name: &str) -> Vec<&'a Json> {
    rows.iter().filter_map(|row| field(row, name).ok()).filter(|value| !value.is_null()).collect()
}

fn rounded(number: f64, digits: i32) -> f64 {
    let scale = 10_f64.powi(digits);
    // Adding zero turns -0 into 0.
    (number * scale).round() / scale + 0.0
}

fn mean(rows: &[&Json], name: &str) -> Result<Option<f64>> {
    let (values, mut sum) = (present(rows, name), 0.0);
    for value in &values {
        let Some(number) = value.as_f64() else { bail!("`{name}` must be a number, but is {value} in a row") };
        sum += number;
    }
    Ok((!values.is_empty()).then(|| rounded(sum / values.len() as f64, MEAN_DIGITS)))
}

impl CrossTable {
    pub fn lines(&self) -> Result<Vec<Table>> {
        self.check()?;
        let (all, columns) = (Vec::from_iter(&self.rows), self.columns()?);
        let mut lines = Vec::new();
        for values in self.combinations(&self.down) {
            let rows = having(&all, &self.down, &values);
            let flat =
                |value: &Json| if value.is_array() || value.is_object() { plain(value).into() } else { value.clone() };
            let mut cells: Vec<(String, Json)> = self.down.iter().cloned().zip(values.into_iter().map(flat)).collect();
            for (name, counted) in &self.counts {
                cells.push((name.clone(), HashSet::<&Json>::from_iter(present(&rows, counted)).len().into()));
            }
            for (column, baseline) in &columns {
                let mut figure = self.figure(&having(&rows, &self.across, column))?;
                if let Some(baseline) = baseline {
                    let base = self.figure(&having(&rows, &self.across, baseline))?;
                    figure = figure.zip(base).map(|(own, base)| own - base);
                }
                cells.push((label(column.iter().copied()), self.shown(figure)));
            }
            if let Some(name) = &self.overall {
                cells.push((name.clone(), self.shown(self.figure(&rows)?)));
            }
            for (name, averaged) in &self.means {
                cells.push((name.clone(), json!(mean(&rows, averaged)?)));
            }
            lines.push(as_line(cells)?);
        }
        Ok(lines)
    }

    fn outcome(&self) -> &str {
        self.outcome.as_deref().unwrap_or("outcome")
    }

    fn check(&self) -> Result<(), WrongInput> {
        fields::check(&self.rows, "down", &self.down)?;
        fields::check(&self.rows, "across", &self.across)?;
        fields::check(&self.rows, "counts", &Vec::from_iter(self.counts.values().cloned()))?;
        fields::check(&self.rows, "means", &Vec::from_iter(self.means.values().cloned()))?;
        if !self.across.is_empty() || self.overall.is_some() {
            fields::check(&self.rows, "outcome", &[self.outcome().to_owned()])?;
        }
        Ok(())
    }

    /// The values of each column, and of the one that it is set against.
    fn columns(&self) -> Result<Vec<Column<'_>>, WrongInput> {
        let all = self.combinations(&self.across).into_iter().filter(|values| !values.is_empty());
        let Some(against) = &self.against else { return Ok(all.map(|values| (values, None)).collect()) };
        let Some(at) = self.across.iter().position(|name| *name == against.field) else {
            let message = format!("`{}` is not among `across`", against.field);
            return Err(WrongInput::new("against", message, "name one of those fields"));
        };
        let mut columns = Vec::new();
        for values in all.filter(|values| *values[at] != against.value) {
            let mut baseline = values.clone();
            baseline[at] = &against.value;
            columns.push((values, Some(baseline)));
        }
        Ok(columns)
    }

    /// The values that some fields have together in the rows, each once and in order.
    fn combinations(&self, names: &[String]) -> Vec<Vec<&Json>> {
        let found: HashSet<Vec<&Json>> = self.rows.iter().map(|row| values_of(row, names)).collect();
        let rank = |(name, value): (&String, &&Json)| {
            let listed = self.order.get(name).and_then(|first| first.iter().position(|other| other == *value));
            (listed.unwrap_or(usize::MAX), value.as_i64(), plain(value), value.is_string())
        };
        let mut sorted = Vec::from_iter(found);
        sorted.sort_by_cached_key(|values| names.iter().zip(values).map(rank).collect::<Vec<_>>());
        sorted
    }

    fn figure(&self, rows: &[&Json]) -> Result<Option<f64>> {
        let mut verdicts = Vec::new();
        for row in rows {
            verdicts.extend(verdict(row, self.outcome())?.or(self.errors_fail.then_some(false)));
        }
        let passes = verdicts.iter().filter(|passed| **passed).count() as f64;
        Ok((!verdicts.is_empty()).then(|| match self.cell {
            Cell::Percent => 100.0 * passes / verdicts.len() as f64,
            Cell::Passes => passes,
        }))
    }

    fn shown(&self, figure: Option<f64>) -> Json {
        match self.cell {
            Cell::Percent => json!(figure.map(|percent| rounded(percent, PERCENT_DIGITS))),
            Cell::Passes => json!(figure.map(|passes| passes as i64)),
        }
    }
}

type Column<'a> = (Vec<&'a Json>, Option<Vec<&'a Json>>);

/// A value may be spelt like another column's name, and must not replace that column in silence.
fn as_line(cells: Vec<(String, Json)>) -> Result<Table, WrongInput> {
    let mut line = Table::new();
    for (name, value) in cells {
        if line.insert(name.clone(), value).is_some() {
            return Err(WrongInput::new("across", format!("two columns are named `{name}`"), "rename one of them"));
        }
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::tables::given;

    /// The table as JSON, or what is wrong with its inputs.
    fn crossed(mut inputs: Json) -> String {
        let rows = [("a", 10, "pass"), ("a", 3, "pass"), ("a", 3, "fail"), ("a", 3, "error"), ("b", 10, "fail")];
        let row = |(agent, depth, outcome)| json!({ "agent": agent, "case": { "depth": depth }, "outcome": outcome });
        inputs["rows"] = rows.map(row).into_iter().collect();
        inputs["down"] = json!(["agent"]);
        given::<CrossTable>(inputs).lines().map_or_else(|error| error.to_string(), |lines| json!(lines).to_string())
    }

    #[test]
    fn cells_are_of_their_own_rows_and_none_where_there_are_none() {
        let across = ["case.depth"];
        for (inputs, expected) in [
            (json!({ "across": across }), r#"[{"agent":"a","3":50.0,"10":100.0},{"agent":"b","3":null,"10":0.0}]"#),
            (
                json!({ "across": across, "errors_fail": true, "overall": "all", "order": { "agent": ["b"] } }),
                r#"[{"agent":"b","3":null,"10":0.0,"all":0.0},{"agent":"a","3":33.3,"10":100.0,"all":50.0}]"#,
            ),
            (
                json!({ "across": across, "cell": "passes" }),
                r#"[{"agent":"a","3":1,"10":1},{"agent":"b","3":null,"10":0}]"#,
            ),
            (
                json!({ "across": across, "against": { "field": "case.depth", "value": 3 } }),
                r#"[{"agent":"a","10":50.0},{"agent":"b","10":null}]"#,
            ),
            (
                json!({ "counts": { "depths": "case.depth" }, "means": { "mean": "case.depth" } }),
                r#"[{"agent":"a","depths":2,"mean":4.75},{"agent":"b","depths":1,"mean":10.0}]"#,
            ),
        ] {
            assert_eq!(crossed(inputs), expected);
        }
    }

    #[test]
    fn a_wrong_input_is_named() {
        for (inputs, expected) in [
            (json!({ "across": ["case.dept"] }), "did you mean `depth`?"),
            (json!({ "across": ["agent"], "overall": "a" }), "two columns are named `a`"),
            (json!({ "against": { "field": "agent", "value": "a" } }), "`agent` is not among `across`"),
            (json!({ "means": { "mean": "outcome" } }), "`outcome` must be a number"),
        ] {
            let said = crossed(inputs);
            assert!(said.contains(expected), "{said}");
        }
    }
}
