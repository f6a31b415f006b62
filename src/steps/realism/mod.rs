//! Checks of how real a benchmark's bugs look, with no model.

mod classifier;
mod features;
mod most_rewritten;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] =
    &[primitive::<classifier::Classifier>(), primitive::<most_rewritten::MostRewritten>()];
