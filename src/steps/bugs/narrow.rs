use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use globset::GlobSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::sites::Site;
use crate::steps::handles::SuiteHandle;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::Tree;
use crate::text::globs;

/// Filters a list of sites by their files, lines or ids, and keeps their order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Narrow {
    /// The result of `baseline`.
    suite: SuiteHandle,
    sites: Vec<Site>,
    /// Globs of files, or folders. A bug may change only those. By default any.
    #[serde(default)]
    paths: Vec<String>,
    /// The same for files that it may not change.
    #[serde(default)]
    exclude: Vec<String>,
    /// The result of `changed_lines`. A site's line must be among them.
    lines: Option<BTreeMap<String, BTreeSet<usize>>>,
    /// The ids of sites to leave out.
    #[serde(default)]
    skip: BTreeSet<String>,
    /// The most sites to keep in one function, or 0 for all.
    #[serde(default)]
    per_function: usize,
}

impl Step for Narrow {
    const NAME: &str = "narrow";
    type Output = Vec<Site>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Site>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let clean = &suite.environment.tree;
            let (wanted, unwanted) =
                (files_in(clean, "paths", &self.paths)?, files_in(clean, "exclude", &self.exclude)?);
            let is_allowed = |path: &String| (wanted.is_empty() || wanted.is_match(path)) && !unwanted.is_match(path);
            let mut kept = Vec::new();
            for site in self.sites.into_iter().filter(|site| !self.skip.contains(&site.id)) {
                let changed = site.tree.as_ref().map(|id| run.tree(id)).transpose()?;
                let changed = changed.map_or(vec![site.path.clone()], |tree| tree.differences(clean));
                let has_line = |lines: &BTreeMap<String, BTreeSet<usize>>| {
                    lines.get(&site.path).is_some_and(|it| it.contains(&site.line))
                };
                if changed.iter().all(is_allowed) && self.lines.as_ref().is_none_or(has_line) {
                    kept.push(site);
                }
            }
            Ok(if self.per_function == 0 { kept } else { capped(kept, self.per_function) })
        })
        .await
    }
}

/// A glob that fits no file is a slip, and would leave the run empty or unfiltered with no word.
fn files_in(tree: &Tree, key: &'static str, patterns: &[String]) -> Result<GlobSet, WrongInput> {
    let compile = |patterns: &[String]| {
        globs(&crate::text::with_folders(patterns))
            .map_err(|error| WrongInput::new(key, error.to_string(), "correct the glob".to_owned()))
    };
    for pattern in patterns {
        let one = compile(std::slice::from_ref(pattern))?;
        if !tree.entries().any(|(path, _)| one.is_match(path)) {
            let help = "give it from the project's root, as in `src/parser/**`".to_owned();
            return Err(WrongInput::new(key, format!("no file of the subject fits `{pattern}`"), help));
        }
    }
    compile(patterns)
}

/// The types take turns in a function, so that the first type does not fill it.
fn capped(sites: Vec<Site>, most: usize) -> Vec<Site> {
    let mut order: Vec<usize> = (0..sites.len()).collect();
    let mut turns: HashMap<&String, usize> = HashMap::new();
    let turn: Vec<usize> =
        sites.iter().map(|site| *turns.entry(&site.bug_type).and_modify(|it| *it += 1).or_default()).collect();
    order.sort_by_key(|index| turn[*index]);
    let mut taken: HashMap<usize, usize> = HashMap::new();
    order.retain(|index| *taken.entry(sites[*index].function).and_modify(|it| *it += 1).or_insert(1) <= most);
    let kept = BTreeSet::from_iter(order);
    sites.into_iter().enumerate().filter(|(index, _)| kept.contains(index)).map(|(_, site)| site).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_leaves_each_type_its_turn() {
        let sites = [("a", 1), ("a", 2), ("a", 2), ("b", 2), ("b", 1)];
        let sites = sites.map(|(bug_type, function)| Site { bug_type: bug_type.into(), function, ..Site::default() });
        let kept: Vec<_> = capped(sites.into(), 1).into_iter().map(|site| (site.bug_type, site.function)).collect();
        assert_eq!(kept, [("a".to_owned(), 1), ("b".to_owned(), 2)]);
    }
}
