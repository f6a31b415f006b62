//! The results of steps that later steps take as inputs. Little but their `id` or `name` is read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::suite::buckets::Buckets;

/// The result of `prepare` or of `baseline`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct EnvironmentHandle {
    pub id: String,
}

/// The result of `baseline`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct SuiteHandle {
    pub id: String,
    #[serde(default)]
    pub buckets: Buckets,
}

/// The result of `bench`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct BenchHandle {
    pub id: String,
}

/// The result of `prepare`, of `baseline` or of `bench`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct ProjectHandle {
    pub id: String,
}

/// The result of `sift`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct ListsHandle {
    pub id: String,
}

/// The result of `outline`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct OutlineHandle {
    pub id: String,
}

/// An entry of the result of `load`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct Named {
    pub name: String,
}

impl SuiteHandle {
    /// A suite stands for its environment.
    pub fn environment(&self) -> EnvironmentHandle {
        EnvironmentHandle { id: self.id.clone() }
    }
}
