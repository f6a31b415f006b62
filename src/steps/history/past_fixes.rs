use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::clone;
use super::placing::Level;
use super::telling::Pages;
use super::undo::Today;
use crate::formats::diff::{self, FileDiff};
use crate::formats::history::{self, Logged};
use crate::hash;
use crate::source::{Json, Table};
use crate::steps::bugs::sites::Site;
use crate::steps::handles::SuiteHandle;
use crate::steps::tables::pinning::pinned;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::Store;
use crate::suite::Suite;
use crate::text::regex;
use crate::toolchain::Role;

/// Of the way in which fixes are undone. Their sites are cached under it.
const VERSION: u32 = 1;

/// Undoes a project's past fixes on today's code, and gives a site for each. The site's `rule` says how closely the fix
/// matched today's code. Fixes that came with tests are listed first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PastFixes {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The name that the sites get as their type.
    bug_type: String,
    /// A git clone. By default the subject's own.
    repository: Option<PathBuf>,
    /// A regex that a commit's message must match.
    matching: String,
    /// The first day whose commits count, as `YYYY-MM-DD`. Empty for any.
    since: String,
    /// How many of the newest commits to read.
    commits: usize,
    /// A fix that changes more lines of code is left out.
    max_lines: usize,
    /// Also gives the fixes that were not found again, without a tree.
    by_agent: bool,
    seed: Json,
}

impl Step for PastFixes {
    const NAME: &str = "past_fixes";
    const PATHS: Option<&str> = Some("repository");
    type Output = Vec<Site>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Site>> {
        let suite = run.suite(&self.suite)?;
        let matching = regex(&self.matching)
            .map_err(|error| WrongInput::new("matching", format!("broken regex: {error}"), "escape signs with `\\`"))?;
        if !regex(r"^(\d{4}(-(0[1-9]|1[0-2])(-[0-3]\d)?)?)?$")?.is_match(&self.since) {
            return Err(
                WrongInput::new("since", format!("`{}` is no date", self.since), "write it as 2026-01-31").into()
            );
        }
        in_background(move || {
            let (store, environment) = (run.store(), &suite.environment);
            let (folder, head) = clone::of(&run, &environment.subject.name, self.repository.as_deref())?;
            let asked =
                (&self.bug_type, &self.matching, &self.since, self.commits, self.max_lines, self.by_agent, &self.seed);
            let key = hash::of(&(
                Self::NAME,
                VERSION,
                &self.suite.id,
                &environment.toolchain.language.digest,
                &head.id,
                asked,
            ));
            let sites = match store.recall(&key)? {
                Some(known) => known,
                None => {
                    let mut log = history::log(&folder, &head, self.commits)?;
                    log.retain(|entry| entry.date >= self.since && matching.is_match(&entry.commit.message));
                    self.sites(store, &suite, log)?
                }
            };
            store.remember(&key, &sites)?;
            pinned(&run, "past fixes", self.repository.as_slice(), sites)
        })
        .await
    }
}

impl PastFixes {
    fn sites(&self, store: &Store, suite: &Suite, log: Vec<Logged>) -> Result<Vec<Site>> {
        let environment = &suite.environment;
        let (today, pages) = (Today::read(store, environment)?, Pages::read(store, environment)?);
        let is_code =
            |path: &str| environment.role(path) == Role::Production && environment.toolchain.language.reads(path);
        let (mut sites, mut ids) = (Vec::new(), HashSet::new());
        for Logged { commit, date, patch } in log {
            let Ok(files) = diff::parse(&patch) else { continue };
            let (code, others): (Vec<FileDiff>, Vec<FileDiff>) =
                files.into_iter().partition(|file| is_code(&file.path));
            if !(1..=self.max_lines).contains(&code.iter().map(FileDiff::changed_lines).sum()) {
                continue;
            }
            let (level, tree, (path, line)) = match today.undo(&code)? {
                Some(undone) => {
                    (undone.level, Some(environment.tree.with_files(store, undone.files)?.id), undone.place)
                }
                None if self.by_agent => (Level::Agent, None, (code[0].path.clone(), 1)),
                None => continue,
            };
            let nearest = suite
                .functions_in(&path)
                .min_by_key(|(_, it)| (!(it.line..=it.last_line).contains(&line), it.line.abs_diff(line)));
            let identity = tree.as_ref().map_or(commit.id.clone(), ToString::to_string);
            let mut site = Site::at_function(suite, nearest.map_or(0, |(id, _)| id), &self.bug_type, &identity);
            if tree.is_some() {
                (site.path, site.line) = (path, line);
            }
            let (tests, docs): (Vec<_>, Vec<_>) = others.iter().partition(|file| environment.is_for_tests(&file.path));
            let written: Vec<&str> = docs.iter().flat_map(|file| file.lines('+')).collect();
            let history = json!({ "commit": commit.id, "date": date, "match": level });
            let facts = Table::from([
                ("history".into(), history),
                ("telling".into(), json!(pages.telling_of(&commit, &written)?)),
            ]);
            let fix = format!(
                "{}\n\n{}",
                commit.message.lines().next().unwrap_or_default(),
                code.iter().map(FileDiff::unified).collect::<String>()
            );
            let has_tests = !tests.is_empty() || environment.toolchain.language.has_inline_tests();
            if ids.insert(site.id.clone()) {
                let rule = crate::source::plain(&json!(level));
                sites.push(((level == Level::Agent, !has_tests), Site { rule, tree, facts, fix: Some(fix), ..site }));
            }
        }
        hash::shuffle(&mut sites, &self.seed, |(_, site)| site.id.clone());
        sites.sort_by_key(|(rank, _)| *rank);
        Ok(sites.into_iter().map(|(_, site)| site).collect())
    }
}
