//! What a flow or a gate says of itself, as written: its inputs, and examples of what it gives.

use schemars::JsonSchema;
use serde::Deserialize;

use super::params::Type;
use crate::source::{Json, Table};

/// A list of names, or a table that says more of each.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(from = "WrittenInputs")]
pub struct Inputs(pub Table<Input>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum WrittenInputs {
    Names(Vec<String>),
    Table(Table<WrittenInput>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum WrittenInput {
    Description(String),
    Whole(Input),
}

/// An input of a flow or a gate. A string in its place is its description.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What the input means.
    #[serde(default, rename = "description")]
    _description: String,
    /// By default any. None fits every type.
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    /// A value, or a template of `params`. Without one, the input must be given.
    pub default: Option<Json>,
}

impl From<WrittenInputs> for Inputs {
    fn from(written: WrittenInputs) -> Inputs {
        let whole = |input| match input {
            WrittenInput::Description(text) => Input { _description: text, ..Input::default() },
            WrittenInput::Whole(input) => input,
        };
        Inputs(match written {
            WrittenInputs::Names(names) => names.into_iter().map(|name| (name, Input::default())).collect(),
            WrittenInputs::Table(table) => table.into_iter().map(|(name, input)| (name, whole(input))).collect(),
        })
    }
}

impl Inputs {
    /// The callers of a flow that is replaced may rely on its defaults, and may give an optional input that is newer
    /// than the replacement. `is_step` tells the names that the replacement has another use for.
    pub fn keep_defaults_of(&mut self, replaced: &Inputs, is_step: impl Fn(&str) -> bool) {
        for (name, _) in replaced.0.iter().filter(|(name, old)| old.default.is_some() && !is_step(name)) {
            self.0.entry(name.clone()).or_default();
        }
        for (name, input) in self.0.iter_mut().filter(|(_, input)| input.default.is_none()) {
            input.default = replaced.0.get(name).and_then(|old| old.default.clone());
        }
    }
}

/// A call of a flow or a gate, which `check` makes with no sandbox. Write none as `"{{ none }}"`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// The inputs. One that is left out has its default, or else is none.
    #[serde(default)]
    pub with: Table,
    /// Values for params, in place of their defaults.
    #[serde(default)]
    pub params: Table,
    /// The result of each primitive that is called, by the path of its step: `run`, `tries/run` or `tries#1/run`.
    #[serde(default)]
    pub given: Table,
    /// What the flow gives, or the gate's verdict. Of a table, only the keys that are written are compared.
    pub output: Option<Json>,
    /// Instead of `output`: a part of the error that the call ends in.
    pub error: Option<String>,
}
