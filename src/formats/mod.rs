//! Other tools' files.

pub mod compile_commands;
pub mod coverage;
pub mod diff;
pub mod history;
pub mod ids;
pub mod lists;
pub mod sarif;
pub mod tables;
pub mod tar;
pub mod xml;
