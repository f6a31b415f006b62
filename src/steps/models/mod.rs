//! Prompts, models and agents.

mod agent;
mod among;
mod model;
mod prompt;
mod shortlist;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<prompt::Prompt>(),
    primitive::<model::Ask>(),
    primitive::<agent::Work>(),
    primitive::<shortlist::Shortlist>(),
    primitive::<among::Among>(),
];
