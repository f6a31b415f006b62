//! An analyzer set up for one toolchain: its machine, its downloads and its version.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use globset::GlobSet;

use super::Analyzer;
use crate::fault::bad_input;
use crate::sandbox::Mount;
use crate::store::tree::Mode;
use crate::store::{Tree, checkout, snapshot, write_atomically};
use crate::template::{self, Expr, Scope, Value};
use crate::text::last_lines;
use crate::toolchain::{Toolchain, arguments};
use crate::workshop::downloads::{self, COMPLETE, Download};
use crate::workshop::machine::Machine;
use crate::workshop::worker::{Worker, Workshop};

/// Folders that every command has, in the worker's scratch folder.
const OWN_FOLDERS: [&str; 3] = ["out", "database", "checker"];

pub struct Station {
    pub analyzer: Arc<Analyzer>,
    pub version: String,
    pub(super) machine: Arc<Machine>,
    language: Value,
}

impl Station {
    /// Fails if the analyzer is not installed. Nothing is downloaded yet.
    pub async fn check(
        workshop: &Workshop,
        analyzer: Arc<Analyzer>,
        toolchain: &Toolchain,
        machine: &Machine,
    ) -> Result<Station> {
        let (name, language) = (&analyzer.name, &toolchain.language.name);
        let Some(values) = analyzer.file.languages.get(language) else {
            return Err(bad_input(
                format!("the analyzer {name} does not read {language}"),
                "see `pipeline list analyzers`",
            ));
        };
        let (mut machine, own) = (machine.clone(), workshop.scratch.new_folder()?.keep());
        for (path, bytes) in &analyzer.own_files {
            checkout::write(&own.join(path), bytes, Mode::Executable)?;
        }
        machine.shared.push(Mount { name: "analyzer", host: own, writable: false });
        if !machine.sandbox.kind().has_images() {
            machine.tools.add(&analyzer.file.version[0], None, None).await;
        }
        let mut station =
            Station { machine: Arc::new(machine), version: String::new(), language: template::value(values), analyzer };
        let worker = Worker::open(workshop, Arc::new(station.machine.without_variables())).await?;
        let command = worker.command(arguments(&station.analyzer.version, &station.scope(&worker))?)?;
        let what = format!("the analyzer {}", station.analyzer.name);
        station.version = worker.version(&command, &what, &station.analyzer.file.remedy).await?;
        Ok(station)
    }

    pub async fn with_downloads(mut self, workshop: &Workshop, toolchain: &Toolchain) -> Result<Station> {
        let (mut machine, analyzer) = ((*self.machine).clone(), &self.analyzer);
        machine.id = crate::hash::of(&(&machine.id, &analyzer.digest, &self.version));
        if let Some(prepare) = &analyzer.prepare {
            let folder =
                downloads::folder(workshop, &machine, &("analyzer", &analyzer.file.prepare, &analyzer.own_files));
            let mount = |writable| Mount { name: "downloads", host: folder.clone(), writable };
            if !downloads::are_complete(&folder) {
                let mut fetching = machine.clone();
                fetching.shared.retain(|it| it.name != "deps");
                fetching.shared.push(mount(true));
                let (empty, problem) = (Tree::empty(&workshop.store)?, format!("cannot download {}", analyzer.name));
                let download = Download { deps: &folder, tree: &empty, command: prepare, scratch_file: None };
                let _held = download.run(workshop, toolchain, &fetching, &problem).await?;
                write_atomically(&folder.join(COMPLETE), b"")?;
            }
            machine.shared.push(mount(false));
        }
        self.machine = Arc::new(machine);
        Ok(self)
    }

    pub fn id(&self) -> &str {
        &self.machine.id
    }

    pub(super) fn scope(&self, worker: &Worker) -> Scope {
        let own = OWN_FOLDERS.map(|name| (name, Value::from(worker.scratch_file_inside(name))));
        worker
            .scope()
            .with("dirs", template::merge(worker.dirs(), template::table(own)))
            .with("language", &self.language)
    }

    /// Makes a worker hold a tree, and a checker's files.
    pub(super) fn lay_out(
        &self,
        workshop: &Workshop,
        worker: &mut Worker,
        tree: &Tree,
        keep: &GlobSet,
        checker: Option<&Tree>,
    ) -> Result<()> {
        worker.reset(tree, keep)?;
        OWN_FOLDERS.iter().try_for_each(|name| std::fs::create_dir(worker.scratch_file(name)))?;
        let mut folder = checkout::Checkout::new(worker.scratch_file("checker"))?;
        checker.map_or(Ok(()), |it| folder.sync(&workshop.store, it, &GlobSet::empty()))
    }

    /// Builds the checker under `prefix` of a tree, in a new worker that sees nothing else of it. Also gives the log.
    pub async fn build_checker(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        prefix: &str,
    ) -> Result<(Option<Tree>, String)> {
        let (store, name) = (&workshop.store, &self.analyzer.name);
        let missing =
            || bad_input(format!("the analyzer {name} takes no checker of your own"), "give its file a `checker`");
        let build = self.analyzer.checker.as_ref().ok_or_else(missing)?;
        let (empty, sources) = (Tree::empty(store)?, self.checker_sources(workshop, tree, prefix)?);
        if sources.entries().next().is_none() {
            let wanted = self.analyzer.file.checker.as_ref().map(|it| it.sources.join(", ")).unwrap_or_default();
            return Ok((None, format!("There is no file like {prefix}{wanted}")));
        }
        let mut worker = workshop.lease_new((*self.machine).clone()).await?;
        let scope = self.scope(&worker);
        let added = template::entries(&build.files.eval(&scope)?)
            .into_iter()
            .map(|(path, it)| (path, it.to_string().into_bytes()));
        self.lay_out(workshop, &mut worker, &empty, &GlobSet::empty(), Some(&sources.with_files(store, added)?))?;
        let output = self.run(&worker, &build.command, &scope, Some(worker.scratch_file_inside("checker"))).await?;
        anyhow::ensure!(
            matches!(output.ending, crate::sandbox::Ending::Exit(..126)),
            "building a checker for {name} {}{}",
            output.ending,
            last_lines(&output.log(), 5)
        );
        let built = output
            .succeeded()
            .then(|| Tree::from_manifest(store, snapshot::everything(store, &worker.scratch_file("checker"))?));
        Ok((built.transpose()?, output.log().replace(&worker.scratch_file_inside(""), "")))
    }

    pub fn checker_sources(&self, workshop: &Workshop, tree: &Tree, prefix: &str) -> Result<Tree> {
        let is_source = |path: &str| self.analyzer.checker.as_ref().is_some_and(|it| it.sources.is_match(path));
        let files = tree.entries().filter(|(_, entry)| entry.mode != Mode::Symlink);
        let files = files.filter_map(|(path, _)| Some((path, path.strip_prefix(prefix).filter(|it| is_source(it))?)));
        let files = files.map(|(path, name)| Ok((name.to_owned(), tree.read(&workshop.store, path)?)));
        Tree::empty(&workshop.store)?.with_files(&workshop.store, files.collect::<Result<Vec<_>>>()?)
    }

    pub(super) async fn run(
        &self,
        worker: &Worker,
        written: &Expr,
        scope: &Scope,
        folder: Option<String>,
    ) -> Result<crate::sandbox::Output> {
        let mut command = worker.command(arguments(written, scope)?)?;
        command.folder = folder.unwrap_or(command.folder);
        let bounds = self.machine.bounds(Duration::from_secs(self.analyzer.file.seconds.into()));
        worker.run(&command, bounds).await.with_context(|| format!("running {}", self.analyzer.name))
    }
}
