//! Tests on bodies as servers send them, with no server.

mod conversations;
mod errors;

use crate::source::Json;

fn stream(events: &[Json]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}
