use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step, in_background};

/// How alike a misspelt name and an option must be, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.9;

/// Matches names, such as those in a model's answer, to a list of allowed options. A name is repaired if only one
/// option fits it apart from case, punctuation, a missing or wrong prefix, or a slight misspelling. Any other name is
/// dropped.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Among {
    names: Vec<String>,
    options: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Held {
    /// Options, each once.
    chosen: Vec<String>,
    /// The names as they were given.
    repaired: Vec<String>,
    dropped: Vec<String>,
}

fn parts(name: &str) -> Vec<String> {
    let parts = name.split(|it: char| !it.is_alphanumeric() && !"_*".contains(it));
    parts.filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

/// The position of the one option that is meant.
fn meant(name: &str, options: &[Vec<String>]) -> Option<usize> {
    let only = |fits: &dyn Fn(&Vec<String>) -> bool| {
        let mut fitting = options.iter().enumerate().filter(|(_, it)| fits(it));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(at, _)| at)
    };
    let (whole, bare) = (parts(name), parts(name.split('(').next().unwrap_or_default()));
    let end = &bare[bare.len().saturating_sub(2)..];
    let is_like = |it: &Vec<String>| {
        let likeness = |(ours, theirs): (&String, &String)| strsim::normalized_damerau_levenshtein(ours, theirs);
        it.len() == bare.len() && bare.iter().zip(it).all(|pair| likeness(pair) >= LEAST_LIKENESS)
    };
    let found = only(&|it| *it == whole).or_else(|| only(&|it| it.ends_with(&bare)));
    found.or_else(|| only(&|it| it.ends_with(end))).or_else(|| only(&is_like)).filter(|_| !bare.is_empty())
}

impl Among {
    fn hold(self) -> Held {
        let (mut held, split): (_, Vec<_>) = (Held::default(), self.options.iter().map(|it| parts(it)).collect());
        for name in self.names {
            let exact = self.options.iter().position(|it| *it == name);
            let Some(option) = exact.or_else(|| meant(&name, &split)).map(|at| &self.options[at]) else {
                held.dropped.push(name);
                continue;
            };
            held.repaired.extend(exact.is_none().then_some(name));
            if !held.chosen.contains(option) {
                held.chosen.push(option.clone());
            }
        }
        held
    }
}

impl Step for Among {
    const NAME: &str = "among";
    type Output = Held;

    async fn run(self, _: Arc<Run>) -> Result<Held> {
        in_background(move || Ok(self.hold())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(all: &[&str]) -> Vec<String> {
        all.iter().map(|it| (*it).to_owned()).collect()
    }

    #[test]
    fn a_name_is_repaired_only_where_one_option_fits() {
        let options =
            texts(&["a/Cart.java", "a/Util.java", "b/Util.java", "a/Cart.java::Cart.add", "a/WarehouseShelf.java"]);
        let names = texts(&[
            "./a/Cart.java",
            "Util.java",
            "x/Cart.java",
            "Cart#add(int)",
            "a/WarehousShelf.java",
            "a/Card.java",
            "",
        ]);
        let held = Among { names, options: options.clone() }.hold();
        assert_eq!(held.chosen, [0, 3, 4].map(|at| options[at].clone()));
        assert_eq!(held.dropped, ["Util.java", "a/Card.java", ""]);
    }
}
