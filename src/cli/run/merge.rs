//! `pipeline merge`: runs the shards' command again over their stored results.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Parser};

use super::{Executor, Run, amount};
use crate::cli::planning::Planning;
use crate::cli::{Cache, Cli, Command, Exit, Libraries, Machinery};
use crate::fault::bad_input;
use crate::record::shard::{self, Part};
use crate::record::{LIBRARY, children};
use crate::run::Start;
use crate::sandbox::Kind;
use crate::store::is_cache;

#[derive(Args)]
pub struct Merge {
    /// The shards' run folders, or a folder that holds them
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The run folder [default: that of the same run without shards]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Do the work of missing and unfinished shards here
    #[arg(long)]
    partial: bool,
    /// Give a param its new value, if a project's folder has moved
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
    /// The budget in US dollars for the whole run, instead of the one that the parts were given
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    budget: Option<f64>,
    /// Do not copy the project into the benchmark
    #[arg(long)]
    no_trees: bool,
    /// Print run.json on stdout instead of the summary
    #[arg(long)]
    json: bool,
}

impl Merge {
    pub async fn run(mut self) -> Result<Exit> {
        let mut parts = Vec::new();
        for dir in &self.shards {
            parts.extend(Part::all_in(dir)?);
        }
        parts.sort_by_key(|it| it.shard.index);
        let missing: Vec<_> = shard::missing(&parts)?.iter().map(usize::to_string).collect();
        let first = parts.iter().find(|it| !it.is_setup()).expect("`missing` refuses a set-up alone");
        if !missing.is_empty() && !self.partial {
            return Err(bad_input(
                format!("of {} shards, these are missing or unfinished: {}", first.shard.count, missing.join(", ")),
                "run them, or pass --partial to do their work here",
            ));
        }
        let arguments = ["pipeline"].into_iter().chain(first.shard.arguments.iter().map(String::as_str));
        let Ok(Cli { command: Command::Run(recorded) }) = Cli::try_parse_from(arguments) else {
            let problem = format!("the run.json of {} holds no command that this release knows", first.dir.display());
            return Err(bad_input(problem, "merge with the release that ran the shards"));
        };
        let (library, has_moved) = (first.dir.join(LIBRARY), self.go_to(Path::new(&first.shard.folder))?);
        if let Some(setup) = recorded.setup.as_deref().filter(|_| !parts[0].is_setup()) {
            parts.splice(..0, Part::read(setup).ok().filter(Part::is_setup));
        }
        self.machinery.inherited_sandbox = shard::joined_lock(&parts)?.0.and_then(|lock| lock.sandbox());
        let mut run = self.over(recorded);
        // A shard has copies of the data files that this machine may lack.
        let Planning { spec, libraries, .. } = &mut run.planning;
        if let Some(spec) = spec.as_mut().filter(|spec| !Path::new(spec).is_file()) {
            let copy = library.join("specs").join(Path::new(spec).file_name().unwrap_or_default());
            *spec = if copy.is_file() { copy.to_string_lossy().into_owned() } else { spec.clone() };
        }
        libraries.folders.retain(|it| it.is_dir());
        let of_children = parts.iter().flat_map(|part| children::under(&part.dir)).map(|dir| dir.join(LIBRARY));
        libraries.folders.extend([library].into_iter().chain(of_children).filter(|it| it.is_dir()));
        if has_moved && run.out.is_none() {
            run.out = Some(std::path::absolute(run.folder(&run.plan(1)?.spec))?);
        }
        run.execute(Start { parts, ..Start::default() }).await
    }

    /// The shards' paths start from where their command was typed, if this machine has that folder.
    fn go_to(&mut self, folder: &Path) -> Result<bool> {
        if !folder.is_dir() || folder == std::env::current_dir()? {
            return Ok(false);
        }
        for path in self.out.iter_mut().chain(&mut self.machinery.cache.folder).chain(&mut self.libraries.folders) {
            *path = std::path::absolute(&path)?;
        }
        for set in &mut self.sets {
            if let Some((key, path)) = set.split_once('=').filter(|(_, it)| Path::new(it).is_dir()) {
                *set = format!("{key}={}", std::path::absolute(path)?.display());
            }
        }
        std::env::set_current_dir(folder)?;
        Ok(true)
    }

    fn over(self, mut run: Run) -> Run {
        let key = |set: &str| set.split('=').next().map(str::to_owned);
        run.planning.sets.retain(|old| self.sets.iter().all(|new| key(new) != key(old)));
        run.planning.sets.extend(self.sets);
        if !self.libraries.folders.is_empty() {
            run.planning.libraries = self.libraries;
        }
        let machinery = self.machinery.over(run.machinery);
        let (budget, any_environment) = (self.budget.or(run.budget), run.any_environment && run.lock.is_some());
        let (out, json, executor) = (self.out, self.json, Executor::Local);
        let no_trees = self.no_trees || run.no_trees;
        Run {
            machinery,
            budget,
            any_environment,
            out,
            json,
            no_trees,
            executor,
            locked: false,
            shard: None,
            job: None,
            ..run
        }
    }
}

impl Machinery {
    /// What was not typed for the merge is as the shards had it, as far as this machine allows.
    fn over(self, shards: Machinery) -> Machinery {
        let cores = u16::try_from(self.jobs()).unwrap_or(u16::MAX);
        let cache = self.cache.folder.or(shards.cache.folder.filter(|folder| is_cache(folder)));
        Machinery {
            jobs: self.jobs.or(shards.jobs.map(|jobs| jobs.min(cores))),
            // Nobody but this user may choose the host for what a model wrote, so the host is only inherited.
            sandbox: self.sandbox.or(shards.sandbox.filter(|kind| *kind != Kind::Host)),
            inherited_sandbox: self.inherited_sandbox.or(shards.sandbox),
            image: self.image.or(shards.image),
            cache: Cache { folder: cache },
        }
    }
}
