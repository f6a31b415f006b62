//! The trees of an audit, its evidence, and adding tests to tasks for good.

mod added_lines;
mod audit_answer;
mod auditor;
mod detect;
mod fix_coverage;
mod invocation;
mod mutants;
mod passes;
mod strengthen;
mod uncovered;
mod world;

use super::{Primitive, primitive};

pub const PRIMITIVES: &[Primitive] = &[
    primitive::<world::World>(),
    primitive::<passes::Passes>(),
    primitive::<uncovered::Uncovered>(),
    primitive::<fix_coverage::FixCoverage>(),
    primitive::<detect::Detect>(),
    primitive::<mutants::Mutants>(),
    primitive::<auditor::Auditor>(),
    primitive::<audit_answer::AuditAnswer>(),
    primitive::<strengthen::Strengthen>(),
    primitive::<invocation::Invocation>(),
];
