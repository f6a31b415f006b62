//! End-to-end tests through the binary. `tests/run` provides the Docker engine and the image that some need.

mod agent_edits;
mod agents;
mod browser;
mod cheats;
mod construct;
mod engine;
mod evaluate;
mod http;
mod locks;
mod maven;
mod mistakes;
mod models;
mod real_agents;
mod real_model;
mod real_projects;
mod realism;
mod report;
mod rules;
mod sandboxes;
mod scripted;
mod support;
mod tool_calls;
mod transforms;
