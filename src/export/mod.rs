//! Tasks and cases in other tools' formats.

mod atif;
pub mod cases;
pub mod commits;
pub mod harbor;
pub mod images;
pub mod imported;
pub mod lists;
pub mod package;
pub mod swe_bench;
pub mod tables;
pub mod trajectories;
mod verifier;
mod witness;
