mod growth;
mod reliance;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::growth::{Feature, Project, Routine};
use self::reliance::Texts;
use super::sites::Site;
use crate::fault::bad_input;
use crate::record::case::Removed;
use crate::source::Json;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::Store;
use crate::suite::Suite;
use crate::syntax::rewrite::Splice;

/// Finds features to remove: groups of documented public functions that some tests need and the other tests do not. It
/// gives a site for each group. The site's tree keeps the functions' signatures and docs, and lacks their bodies and
/// private helpers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Features {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The name that the sites get as their type.
    bug_type: String,
    /// How many public functions a feature has.
    #[schemars(range(min = 1))]
    size: usize,
    /// A feature does not grow past this share of the suite's test methods.
    max_share: f64,
    /// The most sites to give. Those that share no function come first.
    count: usize,
    seed: Json,
}

impl Step for Features {
    const NAME: &str = "features";
    const VERSION: Option<u32> = Some(2);
    type Output = Vec<Site>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite.environment())
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Site>> {
        let suite = run.suite(&self.suite)?;
        let language = &suite.environment.toolchain.language;
        if !language.has_stubs() {
            return Err(bad_input(format!("the language {} has no `stub` or no `twin`", language.name), "add them"));
        }
        in_background(move || {
            let texts = Texts::of(run.store(), &suite.environment)?;
            let weights = suite.measurement.tests.iter().map(|test| test.methods.max(1)).collect();
            let project = Project::new(routines(run.store(), &suite)?, weights, texts.word_counts());
            let (mut sites, mut lineages) = (Vec::new(), HashMap::new());
            for feature in project.features(self.size, self.max_share, self.count, &self.seed) {
                let Some(mut site) = self.site(run.store(), &suite, &texts, &feature)? else { continue };
                site.facts.insert("lineage".into(), lineage(&feature, &site.id, &mut lineages).into());
                sites.push(site);
            }
            Ok(sites)
        })
        .await
    }
}

/// A feature that takes most of its functions from an earlier one is no independent task. `known` is by function.
fn lineage(feature: &Feature, id: &str, known: &mut HashMap<usize, String>) -> String {
    let earlier: Vec<&String> = feature.public.iter().filter_map(|routine| known.get(&routine.id)).collect();
    let has_most = |one: &&&String| earlier.iter().filter(|other| other == one).count() * 2 > feature.public.len();
    let lineage = earlier.iter().find(has_most).map_or(id, |it| it.as_str()).to_owned();
    for routine in &feature.public {
        known.entry(routine.id).or_insert(lineage.clone());
    }
    lineage
}

fn routines(store: &Store, suite: &Suite) -> Result<Vec<Routine>> {
    let environment = &suite.environment;
    let places: HashMap<&String, usize> = suite.measurement.tests.iter().map(|test| &test.name).zip(0..).collect();
    let mut ids: BTreeMap<&String, HashMap<usize, usize>> = BTreeMap::new();
    for (id, traced) in suite.functions.iter().enumerate() {
        ids.entry(&traced.path).or_default().insert(traced.function.start, id);
    }
    let mut routines = Vec::new();
    for (path, by_start) in ids {
        let Some(file) = environment.source(store, &environment.tree, path)? else { continue };
        if environment.is_foreign(store, path)? {
            continue;
        }
        for syntax in file.removables()? {
            let Some(id) = by_start.get(&syntax.function.start).copied() else { continue };
            let tests: HashSet<usize> = suite.reaching(id).iter().map(|name| places[name]).collect();
            routines.push(Routine::new(id, path.clone(), syntax, tests));
        }
    }
    Ok(routines)
}

impl Features {
    /// None if a copy of the feature would stay.
    fn site(&self, store: &Store, suite: &Suite, texts: &Texts, feature: &Feature) -> Result<Option<Site>> {
        let (environment, mut edits) = (&suite.environment, BTreeMap::<&String, Vec<Splice>>::new());
        for routine in &feature.public {
            edits.entry(&routine.path).or_default().extend(routine.syntax.stubbing.clone());
        }
        for routine in &feature.helpers {
            edits.entry(&routine.path).or_default().extend(routine.syntax.deletion.clone());
        }
        let mut files = Vec::new();
        for (path, edits) in edits {
            let file = environment.toolchain.language.parse(&environment.tree.read(store, path)?)?;
            files.push((path.clone(), file.without(edits)?));
        }
        let gone: Vec<_> = feature.public.iter().chain(&feature.helpers).map(|routine| &routine.syntax).collect();
        let remaining = texts.code_with(&files);
        if reliance::has_copy(&gone, &remaining) {
            return Ok(None);
        }
        let mut public = feature.public.clone();
        public.sort_by_key(|routine| routine.id);
        let full_name = |routine: &&Routine| {
            let function = &routine.syntax.function;
            let name = [function.owner.as_str(), &function.name].join(".");
            (routine.path.clone(), name.trim_start_matches('.').to_owned())
        };
        let mut functions: BTreeMap<String, Vec<String>> = BTreeMap::new();
        public.iter().map(full_name).for_each(|(path, name)| functions.entry(path).or_default().push(name));
        let removed = Removed {
            functions,
            helpers: feature.helpers.len(),
            texts: texts.expected_by_tests(&gone),
            names: texts.private_names_in_tests(&gone, &remaining),
        };
        let tree = environment.tree.with_files(store, files)?.id;
        let site = Site::at_function(suite, feature.public[0].id, &self.bug_type, &tree);
        Ok(Some(Site { tree: Some(tree), facts: [("removed".to_owned(), json!(removed))].into(), ..site }))
    }
}
