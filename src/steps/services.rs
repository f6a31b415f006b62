//! What the primitives share during a run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};

use super::Handle;
use crate::agent::Agent;
use crate::analysis::Analyzer;
use crate::analysis::station::Station;
use crate::fault::{bad_input, unfit};
use crate::model::ledger::Ledger;
use crate::model::provider::Provider;
use crate::record::RunFolder;
use crate::record::journal::Journal;
use crate::record::lock::Lock;
use crate::spec::{Kind, Library, Mistakes, Source};
use crate::store::{Store, Tree};
use crate::syntax::Languages;
use crate::syntax::bug_type::BugType;
use crate::syntax::transform::Transform;
use crate::task::bench::Bench;
use crate::template::Expr;
use crate::toolchain::environment::{Environment, Unprepared};
use crate::toolchain::machine::Machine;
use crate::toolchain::subject::{Finder, Subject};
use crate::toolchain::suite::Suite;
use crate::toolchain::worker::Workshop;
use crate::toolchain::{Role, Toolchain};

/// Values that steps name by a string.
pub struct Shelf<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Shelf(Mutex::default())
    }
}

impl<T> Shelf<T> {
    fn get(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().expect("not poisoned").get(name).cloned()
    }

    pub fn put(&self, name: &str, value: T) -> Arc<T> {
        self.0.lock().expect("not poisoned").entry(name.to_owned()).or_insert(Arc::new(value)).clone()
    }
}

/// A provider, and the name of one of its models.
pub type ModelOf = (Arc<Provider>, String);

/// The data files of a library, each compiled once.
pub struct Catalog {
    pub library: Library,
    pub languages: Languages,
    bug_types: Shelf<BugType>,
    transforms: Shelf<Transform>,
    providers: Shelf<Provider>,
    prompts: Shelf<Expr>,
    agents: Shelf<Agent>,
    analyzers: Shelf<Analyzer>,
}

impl Catalog {
    pub fn new(library: Library) -> Catalog {
        let (languages, bug_types, transforms, providers, prompts, agents, analyzers) = Default::default();
        Catalog { library, languages, bug_types, transforms, providers, prompts, agents, analyzers }
    }

    fn compiled<T>(
        &self,
        shelf: &Shelf<T>,
        kind: Kind,
        name: &str,
        compile: impl Fn(&Arc<Source>) -> Result<T>,
    ) -> Result<Arc<T>> {
        shelf.get(name).map_or_else(|| Ok(shelf.put(name, compile(&self.library.get(kind, name)?)?)), Ok)
    }

    pub fn bug_type(&self, name: &str) -> Result<Arc<BugType>> {
        self.compiled(&self.bug_types, Kind::BugTypes, name, |it| {
            Ok(BugType::compile(it, &self.library, &self.languages)?)
        })
    }

    pub fn prompt(&self, name: &str) -> Result<Arc<Expr>> {
        self.compiled(&self.prompts, Kind::Prompts, name, |it| Ok(Expr::file(it).map_err(Mistakes::from)?))
    }

    /// The provider and the model's own name, from `PROVIDER/MODEL`.
    pub fn model<'a>(&self, name: &'a str) -> Result<(Arc<Provider>, &'a str)> {
        let Some((provider, model)) = name.split_once('/').filter(|(_, model)| !model.is_empty()) else {
            let providers = self.library.names(Kind::Providers).join(", ");
            return Err(bad_input(format!("`{name}` is not PROVIDER/MODEL"), format!("the providers are {providers}")));
        };
        Ok((self.compiled(&self.providers, Kind::Providers, provider, |it| Ok(Provider::compile(it)?))?, model))
    }

    pub fn agent_file(&self, name: &str) -> Result<Arc<Agent>> {
        self.compiled(&self.agents, Kind::Agents, name, |it| Ok(Agent::compile(it)?))
    }

    /// The agent, and the provider and name of its model, from `NAME` or `NAME:PROVIDER/MODEL`.
    pub fn agent(&self, given: &str) -> Result<(Arc<Agent>, Option<ModelOf>)> {
        let (name, model) = given.split_once(':').map_or((given, None), |(name, model)| (name, Some(model)));
        let form = || format!("write {}:PROVIDER/MODEL", if name.is_empty() { "NAME" } else { name });
        if name.is_empty() {
            return Err(bad_input("no agent is named", format!("set the param for it: {}", form())));
        }
        let agent = self.agent_file(name)?;
        let model = model.or(agent.file.model.as_deref()).map(|it| self.model(it)).transpose()?;
        let model = model.map(|(provider, model)| (provider, model.to_owned()));
        match (&model, agent.file.protocols.as_slice()) {
            (None, [_, ..]) => Err(bad_input(format!("the agent {name} needs a model"), form())),
            (Some(_), []) => Err(bad_input(format!("the agent {name} takes no model"), format!("write only {name}"))),
            (Some((provider, _)), spoken) if !spoken.contains(&provider.protocol()) => Err(bad_input(
                format!("the agent {name} cannot talk to the provider {}", provider.name),
                format!("name a provider whose protocol is among {}", serde_json::json!(spoken)),
            )),
            _ => Ok((agent, model)),
        }
    }

    pub fn analyzer(&self, name: &str) -> Result<Arc<Analyzer>> {
        if name.is_empty() {
            return Err(bad_input("no analyzer is named", "add --set analyzer=NAME; see `pipeline list analyzers`"));
        }
        self.compiled(&self.analyzers, Kind::Analyzers, name, Analyzer::compile)
    }

    pub fn transform(&self, name: &str) -> Result<Arc<Transform>> {
        self.compiled(&self.transforms, Kind::Transforms, name, |it| {
            Ok(Transform::compile(it, &self.library, &self.languages)?)
        })
    }
}

/// Enough to find and build subjects, with or without a run folder.
pub struct Services {
    pub catalog: Catalog,
    pub workshop: Workshop,
}

impl Services {
    pub fn finder(&self) -> Finder<'_> {
        Finder { workshop: &self.workshop, library: &self.catalog.library, languages: &self.catalog.languages }
    }

    pub async fn unprepared(&self, subject: Subject) -> Result<Unprepared> {
        let Catalog { library, languages, .. } = &self.catalog;
        let Some(name) = &subject.toolchain else {
            let known = library.names(Kind::Toolchains).join(", ");
            return Err(unfit(
                format!("no toolchain knows the project {}", subject.name),
                format!("give the folder that holds its build file; the toolchains are {known}"),
            ));
        };
        let (source, tree) = (library.get(Kind::Toolchains, name)?, Tree::load(&self.workshop.store, &subject.tree)?);
        let mut toolchain = Toolchain::compile(&source, &subject.overrides, library, languages)?;
        let files = |it: &Toolchain| {
            tree.entries().filter(|(path, _)| it.role(path) == Role::Production && it.language.reads(path)).count()
        };
        for language in
            toolchain.file.other_languages.clone().into_iter().filter(|_| !subject.overrides.contains_key("language"))
        {
            let overrides =
                subject.overrides.clone().into_iter().chain([("language".to_owned(), language.into())]).collect();
            let other = Toolchain::compile(&source, &overrides, library, languages)?;
            if files(&other) > files(&toolchain) {
                toolchain = other;
            }
        }
        Unprepared::new(&self.workshop, subject, Arc::new(toolchain)).await
    }
}

pub struct Run {
    pub services: Services,
    pub folder: RunFolder,
    pub lock: Lock,
    pub journal: Journal,
    pub ledger: Arc<Ledger>,
    pub(super) environments: Shelf<Environment>,
    pub(super) suites: Shelf<Suite>,
    pub(super) benches: Shelf<Bench>,
    plain: tokio::sync::OnceCell<Arc<Machine>>,
    agent_versions: Shelf<tokio::sync::OnceCell<String>>,
    stations: Shelf<tokio::sync::OnceCell<Arc<Station>>>,
    under_way: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Run {
    pub fn new(services: Services, folder: RunFolder, lock: Lock, ledger: Arc<Ledger>) -> Result<Run> {
        let (environments, suites, benches, plain, agent_versions, stations, under_way) = Default::default();
        services.workshop.keep_private(&folder.dir);
        lock.lender().inspect(|lender| services.workshop.keep_private(lender));
        services.workshop.store.use_for(&folder.dir)?;
        let journal = Journal::create(&folder.dir)?;
        Ok(Run {
            journal,
            services,
            folder,
            lock,
            ledger,
            environments,
            suites,
            benches,
            plain,
            agent_versions,
            stations,
            under_way,
        })
    }

    /// Two calls with one key must not both run, or they could see different results.
    pub(super) fn turn(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut under_way = self.under_way.lock().expect("not poisoned");
        under_way.retain(|_, turn| turn.strong_count() > 0);
        let turn = under_way.get(key).and_then(Weak::upgrade).unwrap_or_default();
        under_way.insert(key.to_owned(), Arc::downgrade(&turn));
        turn
    }

    /// Set up once in a run, and pinned in its lock.
    pub(super) async fn station(&self, analyzer: &str, handle: &Handle) -> Result<Arc<Station>> {
        let (analyzer, environment) = (self.catalog().analyzer(analyzer)?, self.environment(handle)?);
        let (name, cell) =
            (&analyzer.name, self.stations.put(&format!("{} {}", analyzer.name, environment.id), Default::default()));
        let open = || async {
            let own = analyzer
                .own_files
                .iter()
                .map(|(path, it)| (format!("analyzers/{name}/{path}"), crate::hash::of_bytes(it)));
            self.lock.files(&self.catalog().library, own)?;
            let station =
                Station::check(self.workshop(), analyzer.clone(), &environment.toolchain, &environment.machine).await?;
            self.lock
                .environment(&environment.tree.id, [(format!("analyzer {name}"), station.version.clone())].into())?;
            anyhow::Ok(Arc::new(station.with_downloads(self.workshop(), &environment.toolchain).await?))
        };
        cell.get_or_try_init(open).await.cloned()
    }

    /// Asked once in a run, and pinned in its lock.
    pub(super) async fn agent_version(&self, agent: &Agent, environment: &Environment) -> Result<String> {
        let cell = self.agent_versions.put(&format!("{} {}", agent.name, environment.id), Default::default());
        let version = cell.get_or_try_init(|| agent.version(self.workshop(), environment)).await?;
        self.lock.environment(&environment.tree.id, [(format!("agent {}", agent.name), version.clone())].into())?;
        Ok(version.clone())
    }

    pub fn store(&self) -> &Store {
        &self.services.workshop.store
    }

    pub(super) fn workshop(&self) -> &Workshop {
        &self.services.workshop
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.services.catalog
    }

    pub(super) fn tree(&self, id: &str) -> Result<Tree> {
        Tree::load(self.store(), id)
    }

    pub(super) fn suite(&self, handle: &Handle) -> Result<Arc<Suite>> {
        self.suites.get(&handle.id).context("`suite` must be the result of a `baseline` step")
    }

    pub(super) fn bench(&self, handle: &Handle) -> Result<Arc<Bench>> {
        self.benches.get(&handle.id).context("`bench` must be the result of a `bench` step")
    }

    /// A suite stands for its environment.
    pub(super) fn environment(&self, handle: &Handle) -> Result<Arc<Environment>> {
        let of_suite = || self.suites.get(&handle.id).map(|suite| suite.environment.clone());
        self.environments
            .get(&handle.id)
            .or_else(of_suite)
            .context("`environment` must be the result of a `prepare` step")
    }

    /// What every step that parses code depends on.
    pub(super) fn language_digest(&self, handle: &Handle) -> Result<String> {
        Ok(self.environment(handle)?.toolchain.language.digest.clone())
    }

    /// The machine for commands that have no subject.
    pub(super) async fn plain_machine(&self) -> Result<Arc<Machine>> {
        let open = || async {
            let machine = Machine::plain(self.workshop()).await?;
            self.lock.environment("plain", machine.facts())?;
            anyhow::Ok(Arc::new(machine))
        };
        self.plain.get_or_try_init(open).await.cloned()
    }

    /// Pins the data files read so far, or refuses one that differs from the lock.
    pub fn pin_files(&self) -> Result<()> {
        self.lock.files(&self.catalog().library, [])
    }
}
