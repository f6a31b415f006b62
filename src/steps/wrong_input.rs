//! An input that its author cannot have meant. A primitive does not know where it was called, so the place is added later.

use crate::source::{At, Mistakes};

#[derive(Debug, thiserror::Error)]
#[error("{message}\n  help: {help}")]
pub struct WrongInput {
    /// The entry of `with`; none if the step as a whole is wrong.
    pub key: Option<&'static str>,
    pub message: String,
    pub help: String,
}

impl WrongInput {
    pub fn new(key: &'static str, message: impl Into<String>, help: impl Into<String>) -> WrongInput {
        WrongInput { key: Some(key), message: message.into(), help: help.into() }
    }
}

/// Makes a wrong input a mistake at its step, which ends the run. Any other error stays as it is.
pub fn placed(error: anyhow::Error, step: &At) -> anyhow::Error {
    match error.downcast::<WrongInput>() {
        Ok(WrongInput { key, message, help }) => {
            let at = key.map_or_else(|| step.clone(), |key| step.at("with").at(key));
            Mistakes::from(at.mistake(message, help)).into()
        }
        Err(other) => other,
    }
}
