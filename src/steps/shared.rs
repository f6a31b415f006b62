//! What the primitives share during a run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};

use super::handles::{BenchHandle, EnvironmentHandle, SuiteHandle};
use crate::agent::Agent;
use crate::agent::room::Site;
use crate::analysis::station::Station;
use crate::catalog::{Catalog, Shelf};
use crate::model::ledger::Ledger;
use crate::record::RunFolder;
use crate::record::journal::Journal;
use crate::record::lock::Lock;
use crate::services::Services;
use crate::store::{Store, Tree, TreeId};
use crate::suite::Suite;
use crate::task::bench::Bench;
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::Workshop;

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
    pub turns: Arc<Turns>,
}

/// The cacheable calls under way in a run and its child runs, by key.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Run {
    pub fn new(
        services: Services,
        folder: RunFolder,
        lock: Lock,
        ledger: Arc<Ledger>,
        turns: Arc<Turns>,
    ) -> Result<Run> {
        let (environments, suites, benches, plain, agent_versions, stations) = Default::default();
        services.workshop.keep_private(&folder.dir);
        lock.lender().inspect(|lender| services.workshop.keep_private(lender));
        lock.obeyed().inspect(|obeyed| services.install_as_in(obeyed));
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
            turns,
        })
    }

    /// Two calls with one key must not both run, or they could see different results.
    pub(super) fn turn(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut under_way = self.turns.0.lock().expect("not poisoned");
        under_way.retain(|_, turn| turn.strong_count() > 0);
        let turn = under_way.get(key).and_then(Weak::upgrade).unwrap_or_default();
        under_way.insert(key.to_owned(), Arc::downgrade(&turn));
        turn
    }

    /// Set up once in a run, and pinned in its lock.
    pub(super) async fn station(&self, analyzer: &str, handle: &EnvironmentHandle) -> Result<Arc<Station>> {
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
    pub(super) async fn agent_version(&self, agent: &Agent, site: Site<'_>) -> Result<String> {
        let cell = self.agent_versions.put(&format!("{} {}", agent.name, site.id()), Default::default());
        let version = cell.get_or_try_init(|| agent.version(self.workshop(), site)).await?;
        self.lock.environment(&site.name_in_lock(), [(format!("agent {}", agent.name), version.clone())].into())?;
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

    pub(super) fn tree(&self, id: &TreeId) -> Result<Tree> {
        Tree::load(self.store(), id)
    }

    pub(super) fn suite(&self, handle: &SuiteHandle) -> Result<Arc<Suite>> {
        self.suites.get(&handle.id).context("`suite` must be the result of a `baseline` step")
    }

    pub(super) fn bench(&self, handle: &BenchHandle) -> Result<Arc<Bench>> {
        self.benches.get(&handle.id).context("`bench` must be the result of a `bench` step")
    }

    /// A suite stands for its environment.
    pub(super) fn environment(&self, handle: &EnvironmentHandle) -> Result<Arc<Environment>> {
        let of_suite = || self.suites.get(&handle.id).map(|suite| suite.environment.clone());
        self.environments
            .get(&handle.id)
            .or_else(of_suite)
            .context("`environment` must be the result of a `prepare` step")
    }

    /// What every step that parses code depends on.
    pub(super) fn language_digest(&self, handle: &EnvironmentHandle) -> Result<String> {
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
