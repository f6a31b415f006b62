//! Reading, choosing, pairing and summing up rows.

mod blind;
pub mod cases;
mod history;
mod matching;
pub mod pinning;
mod rows;
mod sample;
mod select;
mod split;
mod table;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<rows::Rows>(),
    primitive::<cases::Cases>(),
    primitive::<history::History>(),
    primitive::<select::Select>(),
    primitive::<split::Split>(),
    primitive::<sample::Sample>(),
    primitive::<matching::Match>(),
    primitive::<blind::Blind>(),
    primitive::<crate::report::rates::Question>(),
];
