//! A benchmark's cases again, and grading the tests that are written for them.

mod disclose;
mod graft;
mod recorded_subject;
mod rehearse;
mod repeat;
mod replay;
mod seal;
mod tidy;
mod twins;
mod unpack;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<recorded_subject::RecordedSubject>(),
    primitive::<unpack::Unpack>(),
    primitive::<seal::Seal>(),
    primitive::<disclose::Disclose>(),
    primitive::<graft::Graft>(),
    primitive::<tidy::Tidy>(),
    primitive::<twins::Twins>(),
    primitive::<replay::Replay>(),
    primitive::<repeat::Repeat>(),
    primitive::<rehearse::Rehearse>(),
];
