//! Fix tasks, trials on them, and runs of their tests.

mod added_tests;
mod bench;
mod census;
mod collection;
mod fit;
mod issue;
mod left_in;
mod predictions;
mod release_images;
mod seal_task;
mod sift;
mod statement;
pub mod stored;
mod task;
mod task_set;
pub mod task_tests;
mod tasks;
mod trials;
mod try_tests;
mod unmet;
mod unseal;
mod write_predictions;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<tasks::Tasks>(),
    primitive::<issue::Issue>(),
    primitive::<task::ReadTask>(),
    primitive::<trials::Trials>(),
    primitive::<predictions::Predictions>(),
    primitive::<census::Census>(),
    primitive::<bench::OpenBench>(),
    primitive::<release_images::ReleaseImages>(),
    primitive::<fit::Fit>(),
    primitive::<task_tests::TaskTests>(),
    primitive::<sift::Sift>(),
    primitive::<unmet::Unmet>(),
    primitive::<seal_task::SealTask>(),
    primitive::<statement::Statement>(),
    primitive::<unseal::Unseal>(),
    primitive::<left_in::LeftIn>(),
    primitive::<write_predictions::WritePredictions>(),
    primitive::<added_tests::AddedTests>(),
    primitive::<try_tests::TryTests>(),
    primitive::<task_set::TaskSet>(),
    primitive::<collection::Collection>(),
];
