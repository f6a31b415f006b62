//! A subject's git history: the fixes that can be undone, and the lines that have changed.

mod changed_lines;
mod clone;
mod likeness;
mod past_fixes;
mod placing;
mod telling;
mod undo;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<past_fixes::PastFixes>(),
    primitive::<likeness::Likeness>(),
    primitive::<changed_lines::ChangedLines>(),
];
