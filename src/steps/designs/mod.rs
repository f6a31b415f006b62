//! Quotas over subjects, bug types, contexts and depths, and writing the cases that fill them.

pub mod benchmark;
mod cells;
mod offer;
mod share;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<cells::Cells>(),
    primitive::<offer::MakeOffer>(),
    primitive::<share::Share>(),
    primitive::<benchmark::Benchmark>(),
];
