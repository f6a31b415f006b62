//! Other tools' files.

pub mod diff;
pub mod history;
