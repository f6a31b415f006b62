//! Reads test results from JUnit XML, or from a command's output by the toolchain's patterns.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use globset::GlobSet;
use regex::Regex;

use super::failures::Reported;
use super::glob_set;
use crate::formats::xml;
use crate::source::{At, Mistakes};
use crate::spec::toolchain::Report;
use crate::template::{Expr, Scope};

pub struct ResultReader {
    pub xml_files: GlobSet,
    line: Option<Regex>,
    details: Vec<(String, Regex)>,
    test: Expr,
    class: Expr,
    function: Option<Expr>,
}

/// A test that ran. Skipped ones are left out.
pub struct Row {
    pub test: String,
    pub seconds: f64,
    pub failure: Option<Reported>,
}

impl ResultReader {
    pub fn compile(written: &Report, at: &At) -> Result<ResultReader, Mistakes> {
        let mut found = Mistakes::default();
        if written.junit_xml.is_empty() == written.line.is_none() {
            found.push(at.mistake("a report needs exactly one of `junit_xml` and `line`", "keep one of them"));
        }
        let detail = |(kind, pattern): (&String, &String)| {
            Some((kind.clone(), found.take(at.at("details").at(kind).regex(pattern))?))
        };
        let details = written.details.iter().filter_map(detail).collect();
        let reader = ResultReader {
            line: written.line.as_ref().and_then(|it| found.take(at.at("line").regex(it))),
            details,
            xml_files: glob_set(&written.junit_xml, &at.at("junit_xml"))?,
            test: Expr::closed(&written.test, &at.at("test"), &["file", "class", "name"], &mut found),
            class: Expr::closed(&written.class, &at.at("class"), &["test"], &mut found),
            function: written.function.as_ref().map(|it| Expr::closed(it, &at.at("function"), &["test"], &mut found)),
        };
        found.finish(Some(reader))
    }

    pub fn class_of(&self, test: &str) -> Result<String> {
        Ok(self.class.text(&Scope::default().with("test", test))?)
    }

    /// A test's id without its parameters.
    pub fn function_of(&self, test: &str) -> Result<String> {
        let Some(function) = &self.function else { return Ok(test.to_owned()) };
        Ok(function.text(&Scope::default().with("test", test))?)
    }

    pub(super) fn id(&self, file: &str, class: &str, name: &str) -> Result<String> {
        Ok(self.test.text(&Scope::default().with("file", file).with("class", class).with("name", name))?)
    }

    pub fn read_xml(&self, path: &Path) -> Result<Vec<Row>> {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let rows = xml::read_report(path).and_then(|bytes| xml::with_document(&bytes, |it| self.rows_of(&file, it)));
        rows.with_context(|| format!("reading the report {file}"))
    }

    fn rows_of(&self, file: &str, document: &roxmltree::Document) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let child = |names: &[&str]| case.children().find(|it| names.contains(&it.tag_name().name()));
            let text = |node: roxmltree::Node, name| node.attribute(name).unwrap_or_default().to_owned();
            let test = self.id(file, &text(case, "classname"), &text(case, "name"))?;
            let failure = child(&["failure", "error", "flakyFailure", "flakyError"]).map(|node| Reported {
                test: test.clone(),
                kind: text(node, "type"),
                message: text(node, "message"),
                // Some reports have only what the test printed.
                trace: [Some(node), child(&["system-out"])]
                    .into_iter()
                    .flatten()
                    .map(all_text)
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            });
            if failure.is_some() || child(&["skipped"]).is_none() {
                rows.push(Row { test, seconds: text(case, "time").replace(',', "").parse().unwrap_or(0.0), failure });
            }
        }
        Ok(rows)
    }

    pub fn read_output(&self, output: &str) -> Result<Vec<Row>> {
        let group = |found: &regex::Captures, name| found.name(name).map_or(String::new(), |it| it.as_str().to_owned());
        let details =
            self.details.iter().rev().flat_map(|(kind, regex)| regex.captures_iter(output).map(move |it| (kind, it)));
        let details: HashMap<String, _> = details.map(|(kind, found)| (group(&found, "name"), (kind, found))).collect();
        let mut rows = Vec::new();
        for found in
            self.line.iter().flat_map(|regex| regex.captures_iter(output)).filter(|it| it.name("skipped").is_none())
        {
            let name = group(&found, "name");
            let test = self.id("", "", &name)?;
            let detail = |key| details.get(&name).map(|(_, it)| group(it, key)).unwrap_or_default();
            let failure = found.name("passed").is_none().then(|| Reported {
                test: test.clone(),
                kind: details.get(&name).map(|(kind, _)| (*kind).clone()).unwrap_or_default(),
                message: detail("message"),
                trace: detail("trace"),
            });
            rows.push(Row { test, seconds: group(&found, "seconds").parse().unwrap_or(0.0), failure });
        }
        Ok(rows)
    }
}

fn all_text(node: roxmltree::Node) -> String {
    node.descendants().filter(|it| it.is_text()).filter_map(|it| it.text()).collect()
}

#[cfg(test)]
mod tests {
    use crate::source::Table;
    use crate::spec::{Kind, Library};
    use crate::toolchain::Toolchain;

    #[test]
    fn what_a_child_process_prints_inside_a_line_of_cargos_loses_no_result() {
        let library = Library::default();
        let source = library.get(Kind::Toolchains, "cargo").unwrap();
        let cargo = Toolchain::compile(&source, &Table::new(), &library, &Default::default()).unwrap();
        let (passed, failed) = (Some(true), Some(false));
        for (printed, expected) in [
            ("noise\nok\n", passed),
            ("noiseok\n", passed),
            ("oknoise\n\n", passed),
            ("ok\nFAILED\n", passed),
            ("Wrote a.txt.\nit took 1.5 s\nFAILED\n", failed),
            ("FAILEDnoise\n\n", failed),
            ("ok 1 - child\nFAILED\n", failed),
            ("hello\nok\nFAILED\n", failed),
            ("noiseFAILED\n\nfailures:\n\n---- a stdout ----\nok\n", failed),
            ("noise\nignored\n", None),
            ("mismatch\n\nok\n", None),
        ] {
            let log = format!("test a - should panic ... {printed}noisetest book ... ok\n\ntest result: FAILED\n");
            let rows = cargo.report.read_output(&log).unwrap();
            let has_passed = |test: &str| rows.iter().find(|row| row.test == test).map(|row| row.failure.is_none());
            assert_eq!([has_passed("a"), has_passed("book")], [expected, passed], "{log}");
        }
    }
}
