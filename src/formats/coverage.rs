//! The reports of coverage tools: LCOV, JaCoCo's XML and Go's profiles. They are told apart by content.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub ran: bool,
    pub has_untaken_branch: bool,
}

/// By the report's name for a file, the lines that have code.
pub type Coverage = BTreeMap<String, BTreeMap<usize, Line>>;

const LONGEST_BLOCK: usize = 100_000;

pub fn read(report: &str) -> Result<Coverage> {
    match report.trim_start() {
        it if it.starts_with('<') => super::xml::with_document(it.as_bytes(), jacoco),
        it if it.starts_with("mode:") => go(it),
        it => lcov(it),
    }
}

/// A report names a file from its package, from its module, or from the root.
pub fn of_file<'a>(report: &'a Coverage, path: &str) -> Option<&'a BTreeMap<usize, Line>> {
    let named = report.iter().filter(|(name, _)| Path::new(name).ends_with(path) || Path::new(path).ends_with(name));
    named.min_by_key(|(name, _)| name.len().abs_diff(path.len())).map(|(_, lines)| lines)
}

fn lcov(report: &str) -> Result<Coverage> {
    let (mut files, mut path) = (Coverage::new(), "");
    for (key, value) in report.lines().filter_map(|it| it.split_once(':')) {
        if key == "SF" {
            path = value;
            files.entry(path.to_owned()).or_default();
        } else if key == "DA" || key == "BRDA" {
            let fields: Vec<&str> = value.split(',').collect();
            let number = fields[0].parse().with_context(|| format!("`{value}` starts with no line number"))?;
            let line: &mut Line = files.entry(path.to_owned()).or_default().entry(number).or_default();
            match key {
                "DA" => line.ran |= fields.get(1).is_some_and(|it| *it != "0"),
                _ => line.has_untaken_branch |= matches!(fields.last(), Some(&"0" | &"-")),
            }
        }
    }
    Ok(files)
}

fn jacoco(document: &roxmltree::Document) -> Result<Coverage> {
    let mut files = Coverage::new();
    for file in document.descendants().filter(|it| it.has_tag_name("sourcefile")) {
        let names = [file.parent().and_then(|it| it.attribute("name")), file.attribute("name")];
        let lines = files
            .entry(names.into_iter().flatten().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("/"))
            .or_default();
        for line in file.children().filter(|it| it.has_tag_name("line")) {
            let count = |name| line.attribute(name).and_then(|it| it.parse::<usize>().ok()).unwrap_or(0);
            lines.insert(count("nr"), Line { ran: count("ci") > 0, has_untaken_branch: count("mb") > 0 });
        }
    }
    Ok(files)
}

/// It has blocks and no branches. A line that opens a block which never ran stands for a branch.
fn go(report: &str) -> Result<Coverage> {
    let (mut blocks, mut files) = (BTreeMap::new(), Coverage::new());
    for found in crate::text::regex(r"(?m)^(.+):((\d+)\.\d+,(\d+)\.\d+) \d+ (\d+)$")?.captures_iter(report) {
        let (_, [path, block, first, last, count]) = found.extract();
        // Each package's tests report every block.
        *blocks.entry((path, block, first.parse::<usize>()?, last.parse::<usize>()?)).or_insert(false) |= count != "0";
    }
    for ((path, _, first, last), ran) in blocks {
        for number in (first..=last).take(LONGEST_BLOCK) {
            let line: &mut Line = files.entry(path.to_owned()).or_default().entry(number).or_default();
            line.ran |= ran;
            line.has_untaken_branch |= !ran && number == first;
        }
    }
    Ok(files)
}
