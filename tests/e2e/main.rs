//! End-to-end tests through the binary. `tests/run` provides the Docker engine and the image that some need.

mod construct;
mod engine;
mod locks;
mod maven;
mod mistakes;
mod real_projects;
mod rules;
mod sandboxes;
mod support;
mod transforms;
