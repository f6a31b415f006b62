//! Runs a spec in a folder.

pub mod planning;
