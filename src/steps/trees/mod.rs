//! Text into and out of trees, and into the run folder.

mod apply;
mod command;
mod diff;
mod edit;
pub mod evidence;
mod gate_logs;
mod log;
mod overlay;
mod read;
mod write;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<command::RunCommand>(),
    primitive::<edit::EditTree>(),
    primitive::<overlay::Overlay>(),
    primitive::<read::Read>(),
    primitive::<log::Log>(),
    primitive::<diff::Diff>(),
    primitive::<apply::Apply>(),
    primitive::<write::Write>(),
    primitive::<evidence::Evidence>(),
    primitive::<gate_logs::GateLogs>(),
];
