//! One scan of a tree. It ends in findings, in none, or in a failure, which is never taken for none.

use std::path::Path;

use anyhow::Result;
use globset::GlobSet;

use super::finding::{self, Finding};
use super::station::Station;
use crate::formats::compile_commands::{self, Unit};
use crate::formats::sarif::{self, Alert};
use crate::sandbox::{Ending, Output};
use crate::spec::analyzer::Stage;
use crate::store::tree::Mode;
use crate::store::{Area, Tree, checkout, inventory, scratch, snapshot};
use crate::template::{self, Expr, Scope, quoted};
use crate::text::last_lines;
use crate::toolchain::Role;
use crate::workshop::environment::Environment;
use crate::workshop::worker::{Worker, Workshop};

/// The analyzer ran, and did not get through.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failed(pub String);

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub workshop: &'a Workshop,
    pub environment: &'a Environment,
    pub tree: &'a Tree,
    /// The only source files that matter.
    pub only: Option<&'a [String]>,
    /// As it was built.
    pub checker: Option<&'a Tree>,
}

impl Station {
    pub async fn scan(&self, scan: Scan<'_>) -> Result<Vec<Finding>> {
        let Scan { workshop, environment, tree, checker, .. } = scan;
        // A checker is code that nobody has vouched for.
        let is_reused = self.analyzer.file.per_file && checker.is_none();
        let (mut worker, keep) = match is_reused {
            true => (workshop.lease(&self.machine, tree).await?, self.machine.keep.clone()),
            false => (workshop.lease_new((*self.machine).clone()).await?, GlobSet::empty()),
        };
        self.lay_out(workshop, &mut worker, tree, &keep, checker)?;
        let build = environment.toolchain.analysis.as_ref().map(|it| worker.command_of(it)).transpose()?;
        let build = build.map_or(vec!["true".into()], |it| it.arguments.iter().map(|it| quoted(it)).collect());
        checkout::write(&worker.scratch_file("build.sh"), build.join(" ").as_bytes(), Mode::Executable)?;
        let scope = self
            .scope(&worker)
            .with("checker", checker.is_some())
            .with("build", worker.scratch_file_inside("build.sh"));
        let mut least = 1;
        for (index, (stage, command)) in self.analyzer.file.stages.iter().zip(&self.analyzer.stages).enumerate() {
            if stage.each_unit {
                let units = self.units(&worker, scan)?;
                least = units.len();
                for (index, Unit { folder, file, flags }) in units.into_iter().enumerate() {
                    let unit = template::value(&serde_json::json!({ "index": index, "file": file, "flags": flags }));
                    self.judge(
                        &worker,
                        stage,
                        self.run(&worker, command, &scope.with("unit", unit), Some(folder)).await?,
                    )?;
                }
            } else if stage.cached {
                let kept = workshop.store.folder(Area::Databases, &(self.id(), &tree.id, index));
                self.cached(&worker, stage, command, &scope, &kept).await?;
            } else {
                self.judge(&worker, stage, self.run(&worker, command, &scope, None).await?)?;
            }
        }
        let (alerts, root) = (self.alerts(&worker.scratch_file("out"), least)?, format!("{}/", worker.tree_inside()));
        if is_reused {
            worker.release();
        }
        finding::place(&workshop.store, environment, tree, &root, alerts)
    }

    fn failed(&self, problem: impl std::fmt::Display) -> anyhow::Error {
        Failed(format!("the scan with {} failed: {problem}", self.analyzer.name)).into()
    }

    fn judge(&self, worker: &Worker, stage: &Stage, output: Output) -> Result<()> {
        let log = worker.with_relative_paths(&output.log());
        let code = if let Ending::Exit(code) = output.ending { Some(code) } else { None };
        let complaint = self.analyzer.failed.as_ref().and_then(|it| it.find(&log)).map(|it| it.as_str());
        if code.is_some_and(|it| stage.exit_codes.contains(&it)) && complaint.is_none() {
            return Ok(());
        }
        let meaning = code.and_then(|it| stage.errors.get(&it.to_string())).map(String::as_str).or(complaint);
        let meaning = meaning.map(|it| format!(" ({it})")).unwrap_or_default();
        Err(self.failed(format!("its stage `{}` {}{meaning}{}", stage.name, output.ending, last_lines(&log, 25))))
    }

    async fn cached(&self, worker: &Worker, stage: &Stage, command: &Expr, scope: &Scope, kept: &Path) -> Result<()> {
        let own = worker.scratch_file("database");
        if kept.is_dir() {
            if inventory::is_good(kept) {
                return Ok(scratch::copy_all(kept, &own)?);
            }
            scratch::remove_all(kept)?;
        }
        self.judge(worker, stage, self.run(worker, command, scope, None).await?)?;
        let copy = worker.private_folder().join("database");
        scratch::copy_all(&own, &copy)?;
        inventory::take(&copy)?;
        std::fs::create_dir_all(kept.parent().unwrap_or(kept))?;
        // Another scan of this tree may have got there first.
        Ok(std::fs::rename(&copy, kept)
            .or_else(|error| if kept.is_dir() { scratch::remove_all(&copy) } else { Err(error) })?)
    }

    fn units(&self, worker: &Worker, scan: Scan<'_>) -> Result<Vec<Unit>> {
        let listed = snapshot::read(&worker.checkout.dir().join("compile_commands.json"));
        let units = listed.and_then(|(bytes, _)| compile_commands::read(&bytes));
        let mut units =
            units.map_err(|error| self.failed(format!("the build left no usable compile_commands.json: {error:#}")))?;
        let root = format!("{}/", worker.tree_inside());
        let path = |it: &Unit| it.file.strip_prefix(&root).unwrap_or_default().to_owned();
        units.retain(|it| scan.tree.entry(&path(it)).is_some() && scan.environment.role(&path(it)) == Role::Production);
        units.sort_by_key(path);
        units.dedup_by_key(|it| path(it));
        for file in scan.only.into_iter().flatten().filter(|file| units.iter().all(|it| path(it) != **file)) {
            if scan.environment.source(&scan.workshop.store, scan.tree, file)?.is_some() && !is_included(scan, file)? {
                return Err(self.failed(format!("the build does not compile {file}")));
            }
        }
        // A file that is not compiled by itself, such as a header, may matter to any unit.
        if let Some(only) = scan.only.filter(|only| only.iter().all(|file| units.iter().any(|it| path(it) == *file))) {
            units.retain(|it| only.contains(&path(it)));
        }
        if units.is_empty() { Err(self.failed("the build compiles no production file")) } else { Ok(units) }
    }

    fn alerts(&self, folder: &Path, least: usize) -> Result<Vec<Alert>> {
        let listed = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
        let mut files: Vec<_> =
            listed.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "sarif")).collect();
        files.sort();
        if files.len() < least {
            return Err(self.failed(format!("it wrote {} SARIF files, and not {least}", files.len())));
        }
        let mut alerts = Vec::new();
        for file in files {
            let report =
                sarif::read_file(&file).map_err(|error| self.failed(format!("its SARIF cannot be used: {error:#}")))?;
            let is_gap = |id: &str| self.analyzer.incomplete.as_ref().is_some_and(|it| it.is_match(id));
            if let Some((id, text)) = report.notifications.iter().find(|(id, _)| is_gap(id)) {
                return Err(self.failed(format!("some code was not analysed: {id} {text}")));
            }
            alerts.extend(report.alerts);
        }
        Ok(alerts)
    }
}

fn is_included(scan: Scan<'_>, file: &str) -> Result<bool> {
    let name = regex::escape(file.rsplit('/').next().unwrap_or(file));
    let mention = regex::bytes::Regex::new(&format!(r#"["</]{name}[">]"#))?;
    let mut sources =
        scan.tree.entries().map(|(path, _)| path).filter(|it| scan.environment.role(it) == Role::Production);
    sources.try_fold(false, |found, path| Ok(found || mention.is_match(&scan.tree.read(&scan.workshop.store, path)?)))
}
