//! Tests that need several modules, and no sandbox.

mod child_specs;
mod engine;
mod examples;
mod fields;
mod folder;
mod includes;
mod layout;
mod papers;
mod pools;
mod published;
mod shipped;
mod steps;
