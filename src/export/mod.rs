//! Tasks and cases in other tools' formats.

pub mod cases;
pub mod harbor;
pub mod imported;
pub mod lists;
pub mod package;
pub mod swe_bench;
pub mod tables;
mod verifier;
mod witness;
