//! Screening candidates beside a language's mutation tool, on the same project with two jobs:
//! `cargo bench --bench peers -- PEER --set subject=SUBJECT [other flags of pipeline run]`.
//! The peer runs outside any sandbox, with this machine's tools, which download it.

#[path = "../support/candidates.rs"]
mod candidates;
mod cargo_mutants;
mod gremlins;
mod mutmut;
mod output;
mod pit;
#[path = "../support/rounds.rs"]
mod rounds;
mod stryker;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

/// What one side took, without its set-up and without the edits that it knows no test to run.
pub struct Screened {
    count: usize,
    seconds: f64,
}

impl Screened {
    fn milliseconds_each(&self) -> f64 {
        self.seconds * 1000.0 / self.count as f64
    }
}

/// From a copy of the project, and a folder to install the peer in.
type Peer = fn(&Path, &Path) -> Screened;

const PEERS: [(&str, Peer); 5] = [
    ("cargo-mutants", cargo_mutants::run),
    ("gremlins", gremlins::run),
    ("mutmut", mutmut::run),
    ("pit", pit::run),
    ("stryker", stryker::run),
];

fn ours(out: &Path, flags: &[String]) -> Screened {
    let summary = candidates::screen(out, flags);
    let verdicts = summary["output"]["screened"].as_array().expect("a list of verdicts");
    let count = verdicts.iter().filter(|verdict| verdict["is_run"] == true).count();
    Screened { count, seconds: summary["timings"]["steps"]["first_failure"].as_f64().expect("a time") }
}

fn main() {
    let flags = support::flags();
    let named = PEERS.iter().find(|(name, _)| flags.first().is_some_and(|first| first == name));
    let (name, peer) = named.unwrap_or_else(|| panic!("name a peer first: {:?}", PEERS.map(|(name, _)| name)));
    let (out, installed) = (support::folder(name), support::folder(&format!("{name}-installed")));
    let round = |_| {
        let ours = ours(&out, &flags[1..]);
        let project = tempfile::tempdir().expect("a scratch folder");
        let patch = out.join("for-peer/subject.patch");
        support::measure(Command::new("git").args(["apply", "--whitespace=nowarn"]).arg(patch).current_dir(&project));
        let theirs = peer(project.path(), &installed);
        let each = (ours.milliseconds_each(), theirs.milliseconds_each());
        println!("{} candidates, {:.0} ms each; {} mutants, {:.0} ms each", ours.count, each.0, theirs.count, each.1);
        each
    };
    let times = Vec::from_iter((0..rounds::count()).map(round));
    let (ours, theirs) = (rounds::median(times.iter().map(|it| it.0)), rounds::median(times.iter().map(|it| it.1)));
    println!("median of {}: {ours:.0} ms against {name}'s {theirs:.0} ms, or {:.2}", times.len(), ours / theirs);
}
