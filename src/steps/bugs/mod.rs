//! Finding sites, making and transforming bugs, and choosing their witnesses.

mod adopt;
mod brief;
mod combine;
mod compare;
mod decoys;
mod difficulty;
mod features;
mod follow;
mod hunks;
mod inject;
mod load;
mod locate;
mod measure;
mod narrow;
mod places;
pub mod ranking;
mod rewriter;
mod signalled;
pub mod sites;
mod transform;
mod unwanted;
mod upcoming;
mod witness;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<load::Load>(),
    primitive::<sites::Sites>(),
    primitive::<features::Features>(),
    primitive::<narrow::Narrow>(),
    primitive::<upcoming::Upcoming>(),
    primitive::<inject::Inject>(),
    primitive::<combine::Combine>(),
    primitive::<difficulty::MeasureDifficulty>(),
    primitive::<unwanted::Unwanted>(),
    primitive::<transform::Transform>(),
    primitive::<decoys::Decoys>(),
    primitive::<compare::Compare>(),
    primitive::<measure::Measure>(),
    primitive::<witness::ChooseWitness>(),
    primitive::<signalled::Signalled>(),
    primitive::<locate::Locate>(),
    primitive::<adopt::Adopt>(),
    primitive::<follow::Follow>(),
    primitive::<brief::MakeBrief>(),
];
