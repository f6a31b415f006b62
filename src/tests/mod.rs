//! Tests that need several modules, and no sandbox.

mod engine;
mod layout;
