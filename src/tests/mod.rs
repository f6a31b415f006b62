//! Tests that need several modules, and no sandbox.

mod child_specs;
mod engine;
mod layout;
