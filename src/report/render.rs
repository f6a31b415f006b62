//! Writes a report's files. In each of them, users' text stays text.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde_json::json;

use super::content::{Chart, Rows, check_own};
use super::figures::Figures;
use super::{output, page, wording};
use crate::formats::tables::as_text_cell;
use crate::record;
use crate::record::summary::{Summary, dollars};
use crate::source::{Json, Table, plain};
use crate::store::write_atomically;
use crate::template;

const HTML: &str = "report.html";
const MARKDOWN: &str = "report.md";
const MOST_LISTED: usize = 50;

/// Gives the files that it wrote.
pub fn write(dir: &Path, summary: &Summary, out: &Path) -> Result<Vec<PathBuf>> {
    check_own(dir, record::SUMMARY)?;
    let rows = Rows::read(dir)?;
    let figures = Figures::of(summary, &rows)?;
    let context = template::value(&json!({
        "run": summary, "graded": rows.graded, "rows": rows.rows.len(), "charts": figures.charts,
        "funnel": figures.funnel, "transforms": figures.transforms,
        "pairings": figures.pairings, "scores": figures.scores, "exposed": figures.exposure_warning(),
        "not_passed": not_passed(&rows),
        "sections": output::sections(&summary.output),
        "output": Some(&summary.output).filter(|it| !it.is_null()).map(|it| format!("{it:#}")),
    }));
    let list = if rows.graded { "results.csv" } else { "cases.csv" };
    let files = [
        (HTML, page::html(dir, summary, &rows, &figures, out)?.into_bytes()),
        (MARKDOWN, templates()?.get_template(MARKDOWN)?.render(&context)?.into_bytes()),
        (list, csv(&rows.rows)?),
        ("charts.csv", csv(&chart_rows(&figures.charts))?),
    ];
    let written = files.into_iter().filter(|(_, bytes)| !bytes.is_empty());
    written.map(|(name, bytes)| write_atomically(&out.join(name), &bytes).map(|()| out.join(name))).collect()
}

fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_syntax(template::syntax());
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.add_filter("percent", wording::percent);
    templates.add_filter("points", wording::points);
    templates.add_filter("p_value", wording::p_value);
    templates.add_filter("dollars", dollars);
    templates.add_filter("md", |value: Value| markdown(&value.to_string()));
    templates.add_template(MARKDOWN, include_str!("report.md.j2"))?;
    Ok(templates)
}

/// The first of the results that failed or are in error.
fn not_passed(rows: &Rows) -> Vec<Json> {
    let listed = rows.rows.iter().filter(|row| rows.graded && row["outcome"] != "pass").take(MOST_LISTED);
    let brief =
        |row: &Json| Json::from_iter(["case", "agent", "outcome", "reason"].map(|name| (name, row[name].clone())));
    listed.map(brief).collect()
}

/// Text for one line or table cell.
fn markdown(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' | '\r' => " ".to_owned(),
        '<' | '>' | '&' => format!("&#{};", u32::from(character)),
        _ if "\\`*_[]|~$#".contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

fn chart_rows(charts: &[Chart]) -> Vec<Json> {
    let mut rows = Vec::new();
    for (chart, bar) in charts.iter().flat_map(|chart| chart.bars.iter().map(move |bar| (chart, bar))) {
        let mut row = json!({ "chart": chart.title, "label": bar.label, "count": bar.count });
        if let Some(rate) = &bar.rate {
            let ends = |interval: Option<[f64; 2]>| json!({ "low": interval.map(|it| it[0]), "high": interval.map(|it| it[1]) });
            (row["passes"], row["errors"], row["rate"]) = (rate.passes.into(), rate.errors.into(), rate.rate.into());
            (row["wilson"], row["bootstrap"]) = (ends(rate.wilson), ends(rate.bootstrap));
            row["interval"] = ends(rate.interval);
        }
        rows.push(row);
    }
    rows
}

/// Each value in a row, under a name such as `failure.kind`.
fn flattened(row: &Json, prefix: &str) -> Vec<(String, Json)> {
    let inner = |(name, value): (&String, &Json)| match value {
        Json::Object(_) => flattened(value, &format!("{prefix}{name}.")),
        Json::Array(items) => {
            vec![(format!("{prefix}{name}"), items.iter().map(plain).collect::<Vec<_>>().join(" ").into())]
        }
        _ => vec![(format!("{prefix}{name}"), value.clone())],
    };
    row.as_object().into_iter().flatten().flat_map(inner).collect()
}

/// Nothing if there is no column.
fn csv(rows: &[Json]) -> Result<Vec<u8>> {
    let rows: Vec<Table> = rows.iter().map(|row| flattened(row, "").into_iter().collect()).collect();
    let columns: IndexSet<&String> = rows.iter().flat_map(Table::keys).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    if !columns.is_empty() {
        writer.write_record(columns.iter().map(|name| as_text_cell(&json!(name))))?;
        for row in &rows {
            writer.write_record(columns.iter().map(|name| row.get(*name).map(as_text_cell).unwrap_or_default()))?;
        }
    }
    Ok(writer.into_inner()?)
}
