//! Reading, choosing, pairing and summing up rows.

mod blind;
mod by_solve_rate;
pub mod cases;
pub mod cross_table;
mod exclude;
mod fields;
mod history;
mod matching;
mod one;
mod paired;
pub mod pinning;
pub mod result_run;
mod rollout_rates;
mod row_folders;
mod rows;
mod sample;
pub mod select;
mod split;
mod table;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<rows::Rows>(),
    primitive::<row_folders::RowFolders>(),
    primitive::<cases::Cases>(),
    primitive::<history::History>(),
    primitive::<select::Select>(),
    primitive::<exclude::Exclude>(),
    primitive::<by_solve_rate::BySolveRate>(),
    primitive::<split::Split>(),
    primitive::<sample::Sample>(),
    primitive::<matching::Match>(),
    primitive::<blind::Blind>(),
    primitive::<crate::report::rates::Question>(),
    primitive::<rollout_rates::RolloutRates>(),
    primitive::<cross_table::CrossTable>(),
    primitive::<one::One>(),
    primitive::<paired::PairedGroups>(),
];

/// A primitive with the inputs that a spec would give it.
#[cfg(test)]
pub fn given<S: super::Step>(inputs: crate::source::Json) -> S {
    serde_json::from_value(inputs).unwrap()
}
