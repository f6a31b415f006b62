//! A project's tree, its environment, its suite, and runs of its tests.

mod baseline;
mod prepare;
mod subject;
pub mod test;
mod try_settings;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<subject::FindSubject>(),
    primitive::<prepare::Prepare>(),
    primitive::<baseline::MeasureBaseline>(),
    primitive::<test::Test>(),
    primitive::<try_settings::TrySettings>(),
];
