//! A project's tree, its environment, its suite, and runs of its tests.

mod baseline;
mod lint;
mod prepare;
mod reformat;
mod subject;
pub mod test;
mod try_settings;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<subject::FindSubject>(),
    primitive::<prepare::Prepare>(),
    primitive::<baseline::MeasureBaseline>(),
    primitive::<test::Test>(),
    primitive::<reformat::Reformat>(),
    primitive::<lint::Lint>(),
    primitive::<try_settings::TrySettings>(),
];
