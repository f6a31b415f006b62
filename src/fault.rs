//! The kinds of error that end a whole run. Any other error fails only its own item.

use std::io::ErrorKind;
use std::path::PathBuf;

/// An error that carries its own remedy and exit code.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    /// The user's input is wrong: exit code 2.
    #[error("{problem}\n  help: {remedy}")]
    Input { problem: String, remedy: String },
    /// The machine or the subject is not fit to run: exit code 3.
    #[error("{problem}\n  help: {remedy}")]
    Unfit { problem: String, remedy: String },
    /// The run stops, and can be resumed: exit code 1.
    #[error(
        "the answers in this run folder have cost ${spent:.4}, and the budget is ${budget}\n  help: run again with a larger --budget; finished calls are kept"
    )]
    BudgetSpent { spent: f64, budget: f64 },
    /// Exit code 3.
    #[error(
        "the disk of {0} is full\n  help: free some space, as with `pipeline gc`, and run again; finished work is kept"
    )]
    FullDisk(PathBuf),
    /// The command starts again, once.
    #[error("the cache {0} is damaged\n  help: run again to have it rebuilt, or delete it")]
    DamagedCache(PathBuf),
}

/// Whether an error is about the whole run, and so must not be kept as one item's.
pub fn ends_the_run(error: &anyhow::Error) -> bool {
    error.is::<Fault>() || error.is::<crate::source::Mistakes>() || is_out_of_space(error)
}

pub fn is_out_of_space(error: &anyhow::Error) -> bool {
    let mut kinds = error.chain().filter_map(|it| Some(it.downcast_ref::<std::io::Error>()?.kind()));
    kinds.any(|it| matches!(it, ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

pub fn bad_input(problem: impl Into<String>, remedy: impl Into<String>) -> anyhow::Error {
    Fault::Input { problem: problem.into(), remedy: remedy.into() }.into()
}

pub fn unfit(problem: impl Into<String>, remedy: impl Into<String>) -> anyhow::Error {
    Fault::Unfit { problem: problem.into(), remedy: remedy.into() }.into()
}
