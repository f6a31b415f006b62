use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use heck::ToSnakeCase;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::fields::{Call, Shape};
use crate::source::{Json, plain};
use crate::steps::{Run, Step, in_background};

/// Shortens a list to fit a number of characters, such as the room in a prompt. It keeps the items that share the
/// rarest words with the text `about`, in their original order.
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

    fn shape(call: &mut Call) -> Shape {
        call.result().with("kept", Shape::list(call.row("items")))
    }

    async fn run(self, _: Arc<Run>) -> Result<Shortlisted> {
        in_background(move || Ok(self.choose())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_items_that_a_text_speaks_of_are_kept_in_their_order() {
        let items = ["src/Alpha.java", "src/JsonReader.java", "src/Beta.java", "src/TreeWriter.java"].map(Json::from);
        let about = "The tree writer and JsonReader differ in Java.".into();
        let listed = Shortlist { items: items.to_vec(), about, room: 45 }.choose();
        assert_eq!((listed.kept, listed.left_out), (vec![items[1].clone(), items[3].clone()], 2));
    }
}
