//! Other tools' files.

pub mod compile_commands;
pub mod diff;
pub mod history;
pub mod sarif;
