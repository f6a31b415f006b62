//! Analyzers, and what their findings say of bugs, fixes and failures.

mod build_checker;
mod classify;
mod contrast;
mod disguise;
mod patched;
mod sarif;
mod scan;
pub mod signal;
mod slot;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<scan::RunScan>(),
    primitive::<sarif::ReadSarif>(),
    primitive::<build_checker::BuildChecker>(),
    primitive::<contrast::Contrast>(),
    primitive::<classify::Classify>(),
    primitive::<patched::Patched>(),
    primitive::<signal::Signal>(),
    primitive::<disguise::Disguise>(),
    primitive::<slot::FindSlot>(),
];
