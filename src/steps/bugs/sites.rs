use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load::rules_digest;
use crate::fault::{bad_input, unfit};
use crate::hash;
use crate::report::wording::counted;
use crate::source::{Json, Table, as_fatal};
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::suite::{Suite, Traced};
use crate::syntax::bug_type::BugType;
use crate::syntax::rewrite::Splice;
use crate::syntax::sites;

const NEARBY_SITES: usize = 4;

/// Finds every way to inject the bug types into functions that tests reach, outside generated and vendored code. Each
/// type's sites come in a seeded order that is spread over files and functions, and no two sites give the same patch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sites {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `load`.
    bug_types: Table<Named>,
    seed: Json,
    /// For an agent: a site is a function, and has no edits. It is one where a rule of the type fits or, for a type
    /// without rules, any.
    #[serde(default)]
    by_function: bool,
    /// Whether it is an error that no test could be a witness, since none has a known file.
    #[serde(default)]
    needs_witness: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The same for the same patch of the same type, in any run.
    pub id: String,
    pub subject: String,
    pub bug_type: String,
    pub rule: String,
    pub path: String,
    /// Of the first edit, in the clean file.
    pub line: usize,
    /// The id of the function in the suite.
    pub function: usize,
    pub edits: Vec<Splice>,
    /// With `by_function`, the functions of the next few sites in the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearby: Vec<usize>,
    /// The buggy tree, for a bug that is more than edits to one file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<TreeId>,
    /// Further fields of its case.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    pub facts: Table,
    /// The patch that is to be undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Site {
    /// A whole function, with no edit yet. `identity` makes its id.
    pub fn at_function(suite: &Suite, id: usize, bug_type: &str, identity: &impl Serialize) -> Site {
        let Traced { path, function } = &suite.functions[id];
        Site {
            id: format!("{bug_type}-{}", &hash::of(identity)[..10]),
            subject: suite.environment.subject.name.clone(),
            bug_type: bug_type.to_owned(),
            path: path.clone(),
            line: function.line,
            function: id,
            ..Site::default()
        }
    }
}

impl Step for Sites {
    const NAME: &str = "sites";
    const VERSION: Option<u32> = Some(2);
    type Output = Vec<Site>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.suite.environment(), self.bug_types.values())
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Site>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            if self.needs_witness {
                check_some_test_has_a_file(&run, &suite)?;
            }
            // A broken rule would break at every run, so it ends this one.
            let found = self.find(&run, &suite).map_err(as_fatal)?;
            if found.is_empty() {
                warn_of_no_sites(&suite);
            }
            let mut types: Vec<Vec<Site>> = found.into_values().map(|sites| spread(sites, &self.seed)).collect();
            hash::shuffle(&mut types, &self.seed, |sites| sites[0].bug_type.clone());
            Ok(types.into_iter().flatten().collect())
        })
        .await
    }
}

impl Sites {
    fn find(&self, run: &Run, suite: &Suite) -> Result<BTreeMap<String, Vec<Site>>> {
        let environment = &suite.environment;
        let language = &environment.toolchain.language;
        let mut reached: BTreeMap<&str, HashMap<usize, usize>> = BTreeMap::new();
        for (id, traced) in suite.functions.iter().enumerate().filter(|(id, _)| suite.is_reached(*id)) {
            reached.entry(&traced.path).or_default().insert(traced.function.start, id);
        }
        for path in Vec::from_iter(reached.keys().copied()) {
            if environment.is_foreign(run.store(), path)? {
                tracing::info!("{path} takes no bugs, since it is generated or vendored");
                reached.remove(path);
            }
        }
        let any_function: BTreeSet<usize> = reached.values().flat_map(HashMap::values).copied().collect();
        let mut bug_types =
            self.bug_types.values().map(|it| run.catalog().bug_type(&it.name)).collect::<Result<Vec<_>>>()?;
        bug_types.retain(|bug_type| bug_type.file.made_by.is_none());
        bug_types.sort_by(|a, b| a.name.cmp(&b.name));
        let has_rules = |bug_type: &BugType| bug_type.has_rules_for(&language.name);
        if !self.by_function && !bug_types.iter().any(|it| has_rules(it)) {
            return Err(bad_input(
                format!("none of the bug types has rules for {}", language.name),
                "see `pipeline list bug-types`, or let an agent inject them",
            ));
        }
        let mut found: BTreeMap<String, Vec<Site>> = BTreeMap::new();
        for (path, functions) in reached {
            let file = language.parse(&environment.tree.read(run.store(), path)?)?;
            let listing = sites::in_file(&file, path, &bug_types, &|start| functions.contains_key(&start))?;
            for site in listing.sites {
                found.entry(site.bug_type.clone()).or_default().push(Site {
                    id: site.id,
                    subject: environment.subject.name.clone(),
                    bug_type: site.bug_type,
                    rule: site.rule,
                    path: path.to_owned(),
                    line: file.line_of(site.edits[0].start),
                    function: functions[&site.function],
                    edits: site.edits,
                    ..Site::default()
                });
            }
        }
        // A type that is written for other languages may mean nothing in this one.
        let applies = |it: &&Arc<BugType>| it.languages.is_empty() || it.languages.contains_key(&language.name);
        for bug_type in bug_types.iter().filter(applies).filter(|_| self.by_function) {
            let ruled = found.remove(&bug_type.name).unwrap_or_default();
            let functions: BTreeSet<usize> = match has_rules(bug_type) {
                true => ruled.iter().map(|site| site.function).collect(),
                false => any_function.clone(),
            };
            if !functions.is_empty() {
                found.insert(bug_type.name.clone(), whole_functions(suite, &bug_type.name, &functions));
            }
        }
        Ok(found)
    }
}

/// A witness must have a file, which is what is hidden from an agent.
fn check_some_test_has_a_file(run: &Run, suite: &Suite) -> Result<()> {
    let environment = &suite.environment;
    let reaching = Vec::from_iter(suite.measurement.tests.iter().filter(|test| !test.reaches.is_empty()));
    for test in &reaching {
        if !environment.files_of_test(run.store(), &environment.tree, &test.name)?.is_empty() {
            return Ok(());
        }
    }
    let Some(example) = reaching.first() else { return Ok(()) };
    let problem = format!(
        "no test of {} can be a witness: no source file is known for `{}` or any other, as when tests are scripts",
        environment.subject.name, example.name
    );
    Err(unfit(problem, "name a test's files in `overrides.test.other_files`, and check `overrides.files.tests`"))
}

fn warn_of_no_sites(suite: &Suite) {
    let reached = counted((0..suite.functions.len()).filter(|id| suite.is_reached(*id)).count(), "function");
    let set_aside = suite.measurement.set_aside.first();
    let set_aside = set_aside.map_or(String::new(), |it| format!("; `{}` is set aside ({})", it.test, it.reason));
    let subject = &suite.environment.subject.name;
    tracing::warn!("{subject}: no bug type fits the {reached} that its usable tests reach{set_aside}");
}

fn whole_functions(suite: &Suite, bug_type: &str, functions: &BTreeSet<usize>) -> Vec<Site> {
    let site = |id: &usize| {
        let Traced { path, function } = &suite.functions[*id];
        let later = functions.range(id + 1..).take_while(|it| suite.functions[**it].path == *path);
        Site {
            nearby: later.take(NEARBY_SITES).copied().collect(),
            ..Site::at_function(suite, *id, bug_type, &(path, function))
        }
    };
    functions.iter().map(site).collect()
}

/// One site of each file before a second of any; within a file, one of each function before a second of any.
fn spread(mut sites: Vec<Site>, seed: &Json) -> Vec<Site> {
    fn take_turns<K: std::hash::Hash + Eq>(sites: &mut [Site], group: impl Fn(&Site) -> K) {
        let mut turns: HashMap<K, usize> = HashMap::new();
        let mut turn = |site: &Site| *turns.entry(group(site)).and_modify(|turn| *turn += 1).or_default();
        let turn_of: HashMap<String, usize> = sites.iter().map(|site| (site.id.clone(), turn(site))).collect();
        sites.sort_by_key(|site| turn_of[&site.id]);
    }
    hash::shuffle(&mut sites, seed, |site| site.id.clone());
    take_turns(&mut sites, |site| site.function);
    take_turns(&mut sites, |site| site.path.clone());
    sites
}
