//! What can be counted in a patch that `blind` has made plain.

use std::collections::HashSet;

use anyhow::Result;

use crate::text::{regex, words};

/// Each is counted in the added lines, and in the deleted ones.
const PATTERNS: [(&str, &str); 13] = [
    ("lines", r"(?m)^.*\S"),
    ("blank lines", r"(?m)^[ \t]*\n"),
    ("comments", r"(?m)(^|\s)(//|/\*|# |\* )"),
    ("conditions", r"\b(if|elif|else|match|switch|case)\b"),
    ("loops", r"\b(for|while|loop)\b"),
    ("jumps", r"\b(return|break|continue)\b"),
    ("error handling", r"\b(try|catch|except|throw|raise|err|Err)\b"),
    ("definitions", r"\b(def|fn|func|function|class|struct|private|static)\b"),
    ("nulls", r"\b(null|None|nil|NULL|undefined)\b"),
    ("logical operators", r"&&|\|\||\b(and|or|not)\b"),
    ("comparisons", r"[=!<>]=| [<>] "),
    ("calls", r"\w\("),
    ("literals", r#"\b\d+\b|"[^"\n]*"|'[^'\n]*'"#),
];

pub fn of(patch: &str) -> Result<Vec<(String, f64)>> {
    let (headers, body): (Vec<&str>, Vec<&str>) =
        patch.lines().partition(|line| line.starts_with("--- ") || *line == "@@");
    let side = |sign: char| {
        body.iter().filter_map(|line| line.strip_prefix(sign)).map(|line| format!("{line}\n")).collect::<String>()
    };
    let (added, deleted, context) = (side('+'), side('-'), side(' '));
    let mut counts = Vec::new();
    for (name, pattern) in PATTERNS {
        let pattern = regex(pattern)?;
        counts.push((format!("added {name}"), pattern.find_iter(&added).count()));
        counts.push((format!("deleted {name}"), pattern.find_iter(&deleted).count()));
    }
    let [new, old, around] = [&added, &deleted, &context].map(|text| words(text).collect::<HashSet<_>>());
    let hunks = headers.iter().filter(|line| **line == "@@").count();
    let others = [
        ("hunks", hunks),
        ("files", headers.len() - hunks),
        (
            "words that only the new code has",
            new.iter().filter(|word| !old.contains(*word) && !around.contains(*word)).count(),
        ),
        (
            "words that only the old code has",
            old.iter().filter(|word| !new.contains(*word) && !around.contains(*word)).count(),
        ),
        ("words that stay", new.intersection(&old).count()),
        ("longest added line", added.lines().map(str::len).max().unwrap_or(0)),
    ];
    counts.extend(others.map(|(name, count)| (name.to_owned(), count)));
    Ok(counts.into_iter().map(|(name, count)| (name, (count as f64).ln_1p())).collect())
}
