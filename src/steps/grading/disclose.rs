use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use heck::ToSnakeCase;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::case::{Location, Witness};
use crate::steps::bugs::ranking::{Focus, capped};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::{Store, Tree, TreeId};
use crate::suite::Place;
use crate::workshop::environment::Environment;

/// Gives what a prompt may say of a bug's place, and a context that says no more than that.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disclose {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// The buggy tree.
    tree: TreeId,
    location: Location,
    witness: Witness,
    /// The `context` of an `unpack`, or none.
    context: Option<Vec<Place>>,
    /// How much of the place is told.
    level: Level,
    /// Whether the bug's type is.
    tells_type: bool,
    /// The most functions in the context, or 0 for all.
    max_context: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Level {
    Line,
    Function,
    Files,
    None,
}

#[derive(Serialize, JsonSchema)]
pub struct Disclosed {
    /// None unless the function is told.
    location: Option<ToldLocation>,
    /// The files that the bug changes, if only those are told.
    files: Vec<String>,
    context: Option<Vec<Place>>,
    /// How many of its functions did not fit.
    left_out: usize,
    /// Whether the witness's name or file, which must be told, spells a function, type or file that is withheld.
    test_names_place: bool,
}

#[derive(Serialize, JsonSchema)]
struct ToldLocation {
    path: String,
    function: String,
    #[serde(rename = "type")]
    owner: String,
    /// Missing unless it is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl Step for Disclose {
    const NAME: &str = "disclose";
    type Output = Disclosed;

    async fn run(self, run: Arc<Run>) -> Result<Disclosed> {
        let (environment, buggy) = (run.environment(&self.environment)?, run.tree(&self.tree)?);
        in_background(move || self.disclose(run.store(), &environment, &buggy)).await
    }
}

impl Disclose {
    fn disclose(mut self, store: &Store, environment: &Environment, buggy: &Tree) -> Result<Disclosed> {
        let changed = buggy.differences(&environment.tree);
        let withholds = self.level != Level::Line || !self.tells_type;
        // The context is from the clean tree. A function in it that the agent cannot find would be the bug.
        if let Some(context) = self.context.as_mut().filter(|_| withholds) {
            for path in &changed {
                let gone = functions_gone(store, environment, buggy, path)?;
                context
                    .retain(|place| place.path != *path || !gone.contains(&(place.owner.clone(), place.name.clone())));
            }
        }
        let files = if self.level == Level::Files { changed } else { Vec::new() };
        let (context, left_out) = self.context.take().map(|context| self.ranked(context, &files)).unzip();
        let test_names_place = self.test_names_place();
        let Location { path, line, function, owner } = self.location;
        let location = ToldLocation { path, function, owner, line: (self.level == Level::Line).then_some(line) };
        Ok(Disclosed {
            location: matches!(self.level, Level::Line | Level::Function).then_some(location),
            files,
            context,
            left_out: left_out.unwrap_or_default(),
            test_names_place,
        })
    }

    fn ranked(&self, context: Vec<Place>, told_files: &[String]) -> (Vec<Place>, usize) {
        let location = &self.location;
        let is_told = |place: &Place| place.path == location.path && place.name == location.function;
        let focus = match self.level {
            Level::Line | Level::Function => Focus {
                functions: (0..context.len()).filter(|position| is_told(&context[*position])).collect(),
                files: vec![&location.path],
            },
            Level::Files => Focus { functions: Vec::new(), files: told_files.iter().map(String::as_str).collect() },
            Level::None => Focus::default(),
        };
        capped(context, &focus, self.max_context)
    }

    fn test_names_place(&self) -> bool {
        let Location { path, function, owner, .. } = &self.location;
        let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        let withheld: &[&str] = match self.level {
            Level::Line | Level::Function => &[],
            Level::Files => &[function],
            Level::None => &[function, owner, &stem],
        };
        let mut told = self.witness.tests.iter().chain(&self.witness.files);
        told.any(|text| withheld.iter().any(|name| spells(text, name)))
    }
}

/// The owner and name of each function that a file has only in the clean tree.
fn functions_gone(store: &Store, environment: &Environment, buggy: &Tree, path: &str) -> Result<Vec<(String, String)>> {
    let names_in = |tree: &Tree| -> Result<Vec<(String, String)>> {
        let functions = environment.source(store, tree, path)?.map(|file| file.functions()).unwrap_or_default();
        Ok(functions.into_iter().map(|function| (function.owner, function.name)).collect())
    };
    let remaining = names_in(buggy)?;
    Ok(names_in(&environment.tree)?.into_iter().filter(|name| !remaining.contains(name)).collect())
}

/// Whether the words of a name stand together in a text, in any style of case.
fn spells(text: &str, name: &str) -> bool {
    !name.is_empty() && format!("_{}_", text.to_snake_case()).contains(&format!("_{}_", name.to_snake_case()))
}

#[cfg(test)]
mod tests {
    use super::spells;

    #[test]
    fn a_name_is_spelt_by_whole_words() {
        assert!(spells("example.shop.PriceListTest#adds", "price_list") && spells("tests/test_shelf.py", "Shelf"));
        assert!(!spells("tests/test_bookshelf.py", "Shelf") && !spells("tests/test_shelf.py", ""));
    }
}
