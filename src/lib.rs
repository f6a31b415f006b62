//! Builds, runs and audits bug benchmarks for coding agents. An experiment is one TOML file.
//!
//! The stable interface is the command line, the data files and the run folder; see `docs/`.

mod agent;
mod analysis;
mod catalog;
mod cli;
mod cluster;
mod engine;
mod export;
mod fault;
mod formats;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod hash;
mod model;
mod plan;
mod record;
mod report;
mod run;
mod sandbox;
mod seal;
mod services;
mod source;
mod spec;
mod steps;
mod store;
mod suite;
mod survey;
mod syntax;
mod task;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod toolchain;
mod workshop;

/// Property tests try the same inputs on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Runs the `pipeline` command line on the arguments of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
