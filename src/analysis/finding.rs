//! An analyzer's alerts as findings in a tree: by file, line and enclosing function.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::compile_commands::normalized;
use crate::formats::sarif::{Alert, Spot};
use crate::store::{Store, Tree};
use crate::toolchain::Role;
use crate::workshop::environment::Environment;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The same for the same finding in the same tree.
    pub id: String,
    pub rule: String,
    pub message: String,
    pub level: String,
    /// Whether the project has told the analyzer to pass it over.
    pub suppressed: bool,
    #[serde(flatten)]
    pub at: Position,
    /// The other places that it names, as on the path to it.
    pub steps: Vec<Position>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    /// In the tree or, if it is not there, as the analyzer gave it.
    pub path: String,
    pub in_production: bool,
    pub line: Option<usize>,
    pub function: Option<String>,
    /// The enclosing types, joined by dots.
    #[serde(rename = "type")]
    pub owner: String,
}

/// A function or, without one, a whole type.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Region {
    pub path: String,
    #[serde(rename = "type")]
    pub owner: String,
    pub function: Option<String>,
}

impl Region {
    fn holds(&self, at: &Position) -> bool {
        // A finding with no line is about its whole file.
        let in_type = at.owner == self.owner || (at.line.is_none() && self.function.is_none());
        at.path == self.path && in_type && (self.function.is_none() || at.function == self.function)
    }
}

impl Finding {
    pub fn touches(&self, regions: &[Region]) -> bool {
        [&self.at].into_iter().chain(&self.steps).any(|at| regions.iter().any(|it| it.holds(at)))
    }

    /// A rule is written `ID`, or `ID: REGEX` for those of its findings whose message matches.
    pub fn is_of(&self, rule: &str) -> bool {
        let (id, message) = rule.split_once(": ").unwrap_or((rule, ""));
        id == self.rule && crate::text::regex(message).is_ok_and(|it| it.is_match(&self.message))
    }
}

/// The findings of which `after` has more than `before`, both in their function and in their file. Lines move, and so
/// may the code of a function.
pub fn added<'a>(before: &[Finding], after: &'a [Finding]) -> Vec<&'a Finding> {
    let keys = |it: &Finding| {
        // One rule may stand for several kinds of bug. Later words of a message are often names.
        let opening: Vec<&str> =
            it.message.split(' ').take(2).filter(|it| it.chars().all(char::is_alphabetic)).collect();
        let in_file = format!("{}\n{opening:?}\n{}", it.rule, it.at.path);
        [format!("{in_file}\n{}\n{:?}", it.at.owner, it.at.function), in_file]
    };
    let mut growth: HashMap<String, i64> = HashMap::new();
    for (finding, weight) in before.iter().map(|it| (it, -1)).chain(after.iter().map(|it| (it, 1))) {
        keys(finding).into_iter().for_each(|key| *growth.entry(key).or_default() += weight);
    }
    after.iter().filter(|it| keys(it).iter().all(|key| growth[key] > 0)).collect()
}

/// `root` is the folder that the tree was in, if that is known.
pub fn place(
    store: &Store,
    environment: &Environment,
    tree: &Tree,
    root: &str,
    alerts: Vec<Alert>,
) -> Result<Vec<Finding>> {
    let mut paths: HashMap<String, Option<String>> = HashMap::new();
    let mut position = |Spot { path, line }: Spot| {
        let known = paths.entry(path.clone()).or_insert_with(|| in_tree(environment, tree, root, &path)).clone();
        let Some(path) = known else {
            return anyhow::Ok(Position { path: path.replace(root, ""), line, ..Position::default() });
        };
        let source = environment.source(store, tree, &path)?;
        let (function, owner) = source.zip(line).map(|(file, line)| file.holders_of_line(line)).unwrap_or_default();
        Ok(Position { in_production: environment.role(&path) == Role::Production, path, line, function, owner })
    };
    let mut findings = Vec::new();
    for Alert { rule, message, level, suppressed, at, steps } in alerts {
        let at = at.map(&mut position).transpose()?.unwrap_or_default();
        let mut steps = steps.into_iter().map(&mut position).collect::<Result<Vec<_>>>()?;
        steps.dedup();
        let id = crate::hash::of(&(&rule, &message, &at))[..10].to_owned();
        findings.push(Finding { id, rule, message, level, suppressed, at, steps });
    }
    // A header's findings come again with each file that includes it.
    findings.sort_by_cached_key(|it| (it.at.path.clone(), it.at.line, it.id.clone()));
    findings.dedup_by(|a, b| a.id == b.id);
    Ok(findings)
}

/// A path may be from another machine's checkout, or from a source root within the tree.
fn in_tree(environment: &Environment, tree: &Tree, root: &str, given: &str) -> Option<String> {
    let given = normalized(Path::new(given));
    if !root.is_empty() && given.starts_with('/') {
        return given.strip_prefix(root).filter(|it| tree.entry(it).is_some()).map(str::to_owned);
    }
    let mut endings = [given.as_str()].into_iter().chain(given.match_indices('/').map(|(at, _)| &given[at + 1..]));
    let mut longer: Vec<&String> =
        tree.entries().map(|(path, _)| path).filter(|it| Path::new(it).ends_with(&given)).collect();
    if longer.len() > 1 {
        longer.retain(|path| {
            **path == given || (tree.entry(&given).is_none() && environment.role(path) == Role::Production)
        });
    }
    match longer.as_slice() {
        [only] => Some((*only).clone()),
        [] => endings.find(|it| tree.entry(it).is_some()).map(str::to_owned),
        _ => None,
    }
}
