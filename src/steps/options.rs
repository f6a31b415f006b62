//! The primitives that put a list before a model, and hold its answer to that list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use heck::ToSnakeCase;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, Step, in_background};
use crate::spec::{Json, plain};

/// How alike a misspelt name and an option must be, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.9;

/// Gives as many items as fit some room, in their order. It keeps those that share the rarest words with a text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shortlist {
    items: Vec<Json>,
    about: String,
    /// In characters. An item that is not text counts as its JSON.
    room: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Shortlisted {
    kept: Vec<Json>,
    left_out: usize,
}

fn words(text: &str) -> HashSet<String> {
    let names = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    let with_parts = |name: &str| -> Vec<String> {
        name.to_snake_case().split('_').map(str::to_owned).chain([name.to_lowercase()]).collect()
    };
    names.flat_map(with_parts).collect()
}

impl Shortlist {
    fn choose(self) -> Shortlisted {
        let texts: Vec<String> = self.items.iter().map(plain).collect();
        let about = words(&self.about);
        let shared: Vec<Vec<String>> =
            texts.iter().map(|it| words(it).intersection(&about).cloned().collect()).collect();
        let mut holders: HashMap<&String, usize> = HashMap::new();
        shared.iter().flatten().for_each(|word| *holders.entry(word).or_default() += 1);
        // Whole numbers, so that the order of a sum cannot change a rank.
        let rarity = |word: &String| ((texts.len() as f64 / holders[word] as f64).ln() * 1000.0) as u64;
        let mut ranked: Vec<usize> = (0..texts.len()).collect();
        ranked.sort_by_cached_key(|at| std::cmp::Reverse(shared[*at].iter().map(rarity).sum::<u64>()));
        let (mut room, mut is_kept) = (self.room, vec![false; texts.len()]);
        for at in ranked {
            if let Some(left) = room.checked_sub(texts[at].chars().count() + 1) {
                (room, is_kept[at]) = (left, true);
            }
        }
        let kept: Vec<Json> = self.items.into_iter().zip(is_kept).filter(|it| it.1).map(|it| it.0).collect();
        Shortlisted { left_out: texts.len() - kept.len(), kept }
    }
}

impl Step for Shortlist {
    const NAME: &str = "shortlist";
    type Output = Shortlisted;

    async fn run(self, _: Arc<Run>) -> Result<Shortlisted> {
        in_background(move || Ok(self.choose())).await
    }
}

/// Holds names to some options. One that differs in its signs, lacks its start, has a wrong start or is slightly misspelt is
/// repaired, if only one option fits. Any other is dropped.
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

    #[test]
    fn the_items_that_a_text_speaks_of_are_kept_in_their_order() {
        let items = ["src/Alpha.java", "src/JsonReader.java", "src/Beta.java", "src/TreeWriter.java"].map(Json::from);
        let about = "The tree writer and JsonReader differ in Java.".into();
        let listed = Shortlist { items: items.to_vec(), about, room: 45 }.choose();
        assert_eq!((listed.kept, listed.left_out), (vec![items[1].clone(), items[3].clone()], 2));
    }
}
