//! The names of what the store holds. In a spec and in a record, each is a plain string.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TreeId(pub(super) String);

// The output of a command.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct LogId(pub(super) String);

impl Deref for TreeId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl super::Store {
    pub fn put_log(&self, log: &[u8]) -> anyhow::Result<LogId> {
        self.put(log).map(LogId)
    }

    pub fn log(&self, id: &LogId) -> anyhow::Result<Vec<u8>> {
        self.get(&id.0)
    }
}
