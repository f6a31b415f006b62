//! Fix tasks, trials on them, and runs of their tests.

mod added_tests;
mod bench;
mod collection;
mod fit;
mod issue;
mod predictions;
mod sift;
mod stored;
mod task;
mod task_set;
pub mod task_tests;
mod tasks;
mod trials;
mod try_tests;
mod unmet;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<tasks::Tasks>(),
    primitive::<issue::Issue>(),
    primitive::<task::ReadTask>(),
    primitive::<trials::Trials>(),
    primitive::<predictions::Predictions>(),
    primitive::<bench::OpenBench>(),
    primitive::<fit::Fit>(),
    primitive::<task_tests::TaskTests>(),
    primitive::<sift::Sift>(),
    primitive::<unmet::Unmet>(),
    primitive::<added_tests::AddedTests>(),
    primitive::<try_tests::TryTests>(),
    primitive::<task_set::TaskSet>(),
    primitive::<collection::Collection>(),
];
