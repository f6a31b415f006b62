//! A baseline, as a lock keeps it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the baseline measured. The lock pins it, since timing and chance have a part in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    /// Sorted by name.
    pub tests: Vec<MeasuredTest>,
    pub set_aside: Vec<SetAside>,
    /// What the build tool takes apart from the tests, rounded up to a power of two.
    pub overhead_ms: u64,
    /// Whether the fast runner agrees with the build tool.
    pub resident: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MeasuredTest {
    pub name: String,
    /// Rounded up to a power of two.
    pub ms: u64,
    /// How many test methods it has. 0 in a lock that does not say.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub methods: usize,
    /// Function ids in order of first entry, as one string so that a lock file stays short.
    pub reaches: String,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetAside {
    pub test: String,
    pub reason: String,
    /// Its methods that pass, where only others made it fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passing: Vec<String>,
}
