//! Writes a report's files. In each of them, users' text stays text.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde_json::json;

use super::content::{Chart, Rows};
use super::{dag, entries, output, wording};
use crate::formats::tables::as_text_cell;
use crate::record::summary::{Summary, dollars};
use crate::record::{self, PlannedStep};
use crate::source::{Json, Table};
use crate::store::write_atomically;
use crate::template;

const HTML: &str = "report.html";
const MARKDOWN: &str = "report.md";

/// Gives the files that it wrote.
pub fn write(dir: &Path, summary: &Summary, out: &Path) -> Result<Vec<PathBuf>> {
    let rows = Rows::read(dir)?;
    let charts = rows.charts()?;
    let (filters, entries) = entries::list(dir, &rows)?;
    let plan: Option<Vec<PlannedStep>> =
        std::fs::read(dir.join(record::PLAN)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut drawings = Vec::new();
    plan.iter().for_each(|steps| dag::drawings(&summary.spec, steps, &mut drawings));
    let counts = |title, counts: Vec<(&String, &usize)>| {
        Chart::of_counts(title, counts.into_iter().map(|(name, count)| (name.clone(), *count)))
    };
    let mut pairings = Vec::new();
    for (compared, within) in [("agent", "setting"), ("setting", "agent")] {
        pairings.push(json!({ "compared": compared, "within": within, "pairs": rows.comparisons(compared, within)? }));
    }
    let context = template::value(&json!({
        "run": summary, "graded": rows.graded, "rows": rows.rows.len(), "charts": charts, "drawings": drawings,
        "funnel": counts("Funnel", summary.funnel.iter().collect()),
        "transforms": counts("Steps by operator", summary.transforms.iter().collect()),
        "pairings": pairings, "scores": rows.scores()?, "filters": filters, "entries": entries,
        "sections": output::sections(&summary.output),
        "output": Some(&summary.output).filter(|it| !it.is_null()).map(|it| format!("{it:#}")),
    }));
    let pages = pages()?;
    let page = |name| anyhow::Ok(pages.get_template(name)?.render(&context)?.into_bytes());
    let list = if rows.graded { "results.csv" } else { "cases.csv" };
    let files = [
        (HTML, page(HTML)?),
        (MARKDOWN, page(MARKDOWN)?),
        (list, csv(&rows.rows)?),
        ("charts.csv", csv(&chart_rows(&charts))?),
    ];
    let written = files.into_iter().filter(|(_, bytes)| !bytes.is_empty());
    written.map(|(name, bytes)| write_atomically(&out.join(name), &bytes).map(|()| out.join(name))).collect()
}

fn pages() -> Result<Environment<'static>> {
    let mut pages = Environment::new();
    pages.set_undefined_behavior(UndefinedBehavior::Strict);
    pages.set_syntax(template::syntax());
    pages.set_auto_escape_callback(|name| if name == HTML { AutoEscape::Html } else { AutoEscape::None });
    pages.add_filter("percent", wording::percent);
    pages.add_filter("points", wording::points);
    pages.add_filter("p_value", wording::p_value);
    pages.add_filter("dollars", dollars);
    pages.add_filter("md", |value: Value| markdown(&value.to_string()));
    pages.add_template(HTML, include_str!("report.html.j2"))?;
    pages.add_template(MARKDOWN, include_str!("report.md.j2"))?;
    Ok(pages)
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

/// Nothing if there is no column.
fn csv(rows: &[Json]) -> Result<Vec<u8>> {
    let rows: Vec<Table> = rows.iter().map(|row| entries::flattened(row, "").into_iter().collect()).collect();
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
