//! The command line, one file per command. Nothing else prints.

mod check;
mod compare;
mod detected;
mod doctor;
mod export;
mod gc;
mod import;
mod list;
mod new;
mod planning;
mod printable;
mod progress;
mod pulse;
mod report;
mod run;
mod show;
mod sites;
mod summary;
mod verify;
mod workspace;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use self::printable::printable;
use crate::fault::{Fault, bad_input, is_out_of_space};
use crate::sandbox;
use crate::source::{Mistake, Mistakes};
use crate::store::Store;
use crate::template::quoted;
use crate::workshop::worker::Workshop;

#[cfg(any(test, fuzzing))]
pub use check::check_source;

/// Builds, runs and audits bug benchmarks for coding agents.
///
/// An experiment is a TOML file, called a spec. `pipeline run quickstart` builds a first benchmark, and
/// `pipeline list specs` shows the other specs that ship with the program.
#[derive(Parser)]
#[command(name = "pipeline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a spec, which is an experiment in a TOML file. Type the same command again to resume it
    Run(run::Run),
    /// Join the parts of a run that --shard divided
    Merge(run::Merge),
    /// Write a working spec, bug type or other data file for you to edit
    New(new::New),
    /// Find the mistakes in specs and other data files, and run their examples
    Check(check::Check),
    /// List the places in a project where a bug could be injected, without building the project
    Sites(sites::Sites),
    /// Draw a spec's steps, and the order in which they depend on each other
    Graph(planning::Graph),
    /// List the specs, bug types, agents or other files that can be used by name
    List(list::List),
    /// Print the keys of a kind of data file, as a JSON Schema
    Schema(list::Schema),
    /// Check that each case's test fails with its bug and passes without it, using the project's own build tool
    Verify(verify::Verify),
    /// Show a run's summary, or all that it recorded about one case
    Show(show::Show),
    /// Put one case into a folder for a person or an outside agent to work on, or grade their work
    Workspace(workspace::Workspace),
    /// Write a run's report as HTML, Markdown and CSV
    Report(report::Report),
    /// Compare agents or runs on the cases that they share
    Compare(compare::Compare),
    /// Convert tasks from SWE-bench, Harbor and other formats into one file
    Import(import::Import),
    /// Write cases or tasks in another tool's format
    Export(export::Export),
    /// Say which sandboxes, toolchains and analyzers work on this machine
    Doctor(doctor::Doctor),
    /// Free disk space by removing from the cache what no run folder uses
    Gc(gc::Gc),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Short = 1,
    BadInput = 2,
    Unfit = 3,
    Interrupted = 130,
}

impl Exit {
    fn of(error: &anyhow::Error) -> Exit {
        match error.downcast_ref() {
            Some(Fault::Unfit { .. } | Fault::FullDisk(_) | Fault::DamagedCache(_)) => Exit::Unfit,
            None if is_out_of_space(error) => Exit::Unfit,
            Some(Fault::Input { .. }) => Exit::BadInput,
            None if error.is::<Mistakes>() || error.is::<Mistake>() => Exit::BadInput,
            Some(Fault::BudgetSpent { .. }) | None => Exit::Short,
        }
    }
}

#[derive(Args)]
struct Libraries {
    /// A folder of your own data files, in subfolders such as agents/ and bug-types/
    #[arg(long = "library", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

/// Where and how commands run.
#[derive(Args)]
struct Machinery {
    /// How many builds and tests run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// What isolates builds, tests and agents from your machine [default: the best one that works]
    #[arg(long)]
    sandbox: Option<sandbox::Kind>,
    #[arg(skip)]
    inherited_sandbox: Option<sandbox::Kind>,
    /// The container image to build and test in, instead of the usual one for the project's language
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    #[command(flatten)]
    cache: Cache,
}

impl Machinery {
    fn jobs(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }

    fn workshop(&self) -> Result<Workshop> {
        let mut workshop = Workshop::new(Arc::new(self.cache.open()?), self.sandbox, self.image.clone(), self.jobs())?;
        workshop.sandboxes.inherited = self.inherited_sandbox;
        Ok(workshop)
    }
}

#[derive(Args, Clone)]
struct Cache {
    /// The folder that keeps downloads and finished work between runs [default: ~/.cache/pipeline, or under $XDG_CACHE_HOME]
    #[arg(long = "cache", id = "cache", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Cache {
    fn open(&self) -> Result<Store> {
        let usual = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let usual = usual.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|it| it.join("pipeline"));
        let missing = || bad_input("there is no home folder for the cache", "pass --cache DIR");
        Store::open(&self.folder.clone().or(usual).ok_or_else(missing)?)
    }
}

pub fn main() -> ExitCode {
    let (command, typed_in) = (Cli::parse().command, std::env::current_dir());
    let exit =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(|runtime| {
            let exit = runtime.block_on(dispatch(command));
            runtime.shutdown_background();
            exit
        });
    let exit = exit.unwrap_or_else(|error| {
        if let (Some(Fault::DamagedCache(_)), Ok(folder)) = (error.downcast_ref(), typed_in) {
            start_again(&folder);
        }
        note(&printable(&format!("error: {error:#}")));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

/// Replaces this process with a new one, which rebuilds the cache as it opens it. Returns if that was tried already.
fn start_again(folder: &Path) {
    const TRIED: &str = "PIPELINE_STARTED_AGAIN";
    if let (None, Ok(program)) = (std::env::var_os(TRIED), std::env::current_exe()) {
        let mut again = std::process::Command::new(program);
        let _ = again.args(std::env::args_os().skip(1)).env(TRIED, "1").current_dir(folder).exec();
    }
}

async fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(command) => command.run().await,
        Command::Merge(command) => command.run().await,
        Command::New(command) => command.run().await,
        Command::Gc(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pipeline", &mut script);
            say(&String::from_utf8_lossy(&script));
            Ok(Exit::Done)
        }
        Command::Check(command) => command.run(),
        Command::Sites(command) => command.run().await,
        Command::Graph(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Verify(command) => command.run().await,
        Command::Show(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Workspace(command) => command.run().await,
        Command::Import(command) => command.run().await,
        Command::Export(command) => command.run().await,
        Command::Doctor(command) => command.run().await,
    }
}

/// Does the work until it ends or a signal comes, and then stops every worker. None means interrupted.
async fn interruptible<T>(workshop: &Workshop, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    raise_on_signal(&workshop.scratch.is_ending)?;
    let result = tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(None),
        _ = terminate.recv() => Ok(None),
        result = work => result.map(Some),
    };
    workshop.scratch.is_ending.store(true, Ordering::Relaxed);
    raise_on_signal(&workshop.scratch.is_abandoned)?;
    tokio::select! {
        () = workshop.shut_down() => {}
        _ = interrupt.recv() => {}
    }
    result
}

/// Unlike a future, a flag also reaches code that keeps the thread busy.
fn raise_on_signal(flag: &Arc<AtomicBool>) -> Result<()> {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(())
}

/// Unlike `println!`, these do not panic when the reader has gone, as with `| head`.
fn say(text: &str) {
    pulse::spoke();
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n'));
}

fn note(text: &str) {
    pulse::spoke();
    let _ = writeln!(std::io::stderr(), "{}", text.trim_end_matches('\n'));
}

/// Rows with each column but the last padded to one width.
fn columns(rows: &[Vec<String>], indent: &str) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count()));
        row.iter().zip(&widths).map(pad).collect::<String>()
    };
    rows.iter().map(|row| format!("{indent}{}\n", line(row).trim_end())).collect()
}
