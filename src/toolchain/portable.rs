//! A toolchain's commands and rules in plain values, for an image in which `pipeline` itself does not run.

use anyhow::Result;
use serde::Serialize;

use super::Toolchain;
use crate::source::Json;

/// Regexes for paths, and for results.
#[derive(Clone, Default, Serialize)]
pub struct Reading {
    pub build_files: Vec<String>,
    pub test_files: Vec<String>,
    pub fixture_files: Vec<String>,
    pub production_files: Vec<String>,
    /// For JUnit XML files.
    pub reports: Vec<String>,
    pub patterns: Vec<String>,
    /// The keys of log formats, for a task with its own command.
    pub formats: Vec<Json>,
    /// Output that matches one of these shows a run that broke off.
    pub crashed: Vec<String>,
}

/// With `within_folder`, `*` matches no slash.
pub fn glob_regexes(patterns: &[String], within_folder: bool) -> Result<Vec<String>> {
    let regex = |it: &String| {
        let glob = globset::GlobBuilder::new(it).literal_separator(within_folder).build()?;
        Ok(glob.regex().trim_start_matches("(?-u)").to_owned())
    };
    patterns.iter().map(regex).collect()
}

impl Toolchain {
    /// Our id of a test, from the name of its report's file and the class and name in there.
    pub fn id_of(&self, file: &str, class: &str, name: &str) -> Result<String> {
        self.report.id(file, class, name)
    }

    pub fn reading(&self) -> Result<Reading> {
        Ok(Reading {
            build_files: glob_regexes(&self.file.files.build, true)?,
            test_files: glob_regexes(&self.file.files.tests, true)?,
            fixture_files: glob_regexes(&self.file.files.fixtures, true)?,
            production_files: glob_regexes(&self.file.files.production, true)?,
            reports: glob_regexes(&self.file.report.junit_xml, true)?,
            patterns: self.file.report.line.iter().cloned().collect(),
            crashed: self.file.test.crashed.iter().cloned().collect(),
            ..Reading::default()
        })
    }
}
