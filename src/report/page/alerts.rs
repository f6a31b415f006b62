//! What an analyzer reported: the findings that a row holds, or the row itself if it is one.

use super::block::{Block, Content, shortened};
use super::entry::{place_of, text};
use crate::source::{Json, items};

const MOST_SHOWN: usize = 20;
const MESSAGE_BYTES: usize = 2000;

pub fn blocks(row: &Json) -> Vec<Block> {
    let held = [row, &row["finding"]].into_iter().chain(items(&row["findings"]));
    let all = Vec::from_iter(held.filter_map(facts));
    let count = all.len();
    let block = |(facts, number): (Content, usize)| {
        let title = if count == 1 { "The finding".to_owned() } else { format!("Finding {number} of {count}") };
        Block::new(title, facts)
    };
    all.into_iter().zip(1..=MOST_SHOWN).map(block).collect()
}

fn facts(finding: &Json) -> Option<Content> {
    let (rule, message) = (text(finding, "rule")?, text(finding, "message")?);
    let steps = Vec::from_iter(items(&finding["steps"]).iter().filter_map(place_of)).join("\n");
    let facts = [
        ("Message", message.to_owned()),
        ("Rule", rule.to_owned()),
        ("Place", place_of(finding).unwrap_or_default()),
        ("The path to it", steps),
    ];
    let known = facts.into_iter().filter(|(_, said)| !said.is_empty());
    Some(Content::Facts(known.map(|(name, said)| (name.to_owned(), shortened(&said, MESSAGE_BYTES))).collect()))
}
