//! What a tree holds: files, imports, types, functions and calls.

mod failing_test;
mod look_up;
mod new_names;
mod outline;
mod project;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<outline::MakeOutline>(),
    primitive::<look_up::LookUp>(),
    primitive::<new_names::NewNames>(),
    primitive::<failing_test::FailingTest>(),
];
