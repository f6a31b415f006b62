//! `report.html`. It holds a run and its child runs as compressed data, and the script in `web/` that shows them.
//! No text of a run is ever part of the markup, so none can become markup.

mod alerts;
mod attempt;
mod block;
mod dag;
mod entry;
mod files;
mod finding;
mod gates;
mod list;
mod log;
mod pack;
mod run;
mod test_source;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::content::Rows;
use super::figures::Figures;
use crate::record::summary::Summary;
use pack::Pack;

const STYLE: &str = include_str!("web/style.css");
/// The files share one scope. `main.js` starts the page, so it is the last.
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("web/data.js"),
    include_str!("web/elements.js"),
    include_str!("web/address.js"),
    include_str!("web/tables.js"),
    include_str!("web/plots.js"),
    include_str!("web/code.js"),
    include_str!("web/blocks.js"),
    include_str!("web/scores.js"),
    include_str!("web/breakdowns.js"),
    include_str!("web/overview.js"),
    include_str!("web/filters.js"),
    include_str!("web/list.js"),
    include_str!("web/entry.js"),
    include_str!("web/files.js"),
    include_str!("web/plan.js"),
    include_str!("web/main.js"),
);

/// `out` is the folder that the page will be in.
pub fn html(dir: &Path, summary: &Summary, rows: &Rows, figures: &Figures, out: &Path) -> Result<String> {
    let mut pack = Pack::default();
    let runs = run::with_children(dir, summary, rows, figures, out, &mut pack)?;
    let terms: BTreeMap<String, String> = toml::from_str(include_str!("terms.toml"))?;
    let head = pack::element("head", &json!({ "runs": runs, "terms": Vec::from_iter(terms) }))?;
    let (style, script) = (source_hash(STYLE), source_hash(SCRIPT));
    // The script comes before the lists, so the first screen does not wait for a large file to be read.
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src {style}; script-src {script}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<title>A pipeline report</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript. The file report.md beside it has the same figures.</noscript>
<header></header>
<main aria-busy="true"></main>
{head}<script>{SCRIPT}</script>
{}</body>
</html>
"#,
        pack.into_elements()
    ))
}

/// With it the page's policy allows this one script or style, and no other.
fn source_hash(source: &str) -> String {
    // A browser hashes the text with its line ends made into `\n`, and a checkout may have others.
    let digest = ring::digest::digest(&ring::digest::SHA256, source.replace("\r\n", "\n").as_bytes());
    format!("'sha256-{}'", BASE64_STANDARD.encode(digest))
}
