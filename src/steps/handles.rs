//! The results of steps that later steps take as inputs.

use schemars::JsonSchema;

/// The result of `prepare` or of `baseline`.
#[derive(serde::Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct Handle {
    pub id: String,
}

/// An entry of the result of `load`.
#[derive(serde::Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct Named {
    pub name: String,
}
