//! Other tools' files.

pub mod compile_commands;
pub mod diff;
pub mod history;
pub mod lists;
pub mod sarif;
pub mod tables;
pub mod tar;
