//! End-to-end tests through the binary. `tests/run` provides the Docker engine and the image that some need.

mod browser;
mod construct;
mod engine;
mod http;
mod locks;
mod maven;
mod mistakes;
mod models;
mod real_projects;
mod realism;
mod report;
mod rules;
mod sandboxes;
mod scripted;
mod support;
mod transforms;
