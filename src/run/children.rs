//! The runs of a spec's `spec` steps. Each is an ordinary run, in a folder inside its parent's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail};

use super::execution::{Descent, Ended, Execution};
use super::planning::{Planned, Planner};
use super::reservation::Reservation;
use super::{Family, Watcher, preview, shown_params};
use crate::catalog::Catalog;
use crate::engine::{LeftToMerge, Shortfalls, Slice};
use crate::plan::{Action, ChildResult, Step};
use crate::record::lock_file::LockFile;
use crate::record::summary::{ChildRun, Status, Summary};
use crate::record::{self, RunFolder, children};
use crate::source::{Mistakes, Source, Table};
use crate::steps;
use crate::template::{self, Value};

pub struct Children {
    pub parent: Arc<steps::Run>,
    pub family: Arc<Family>,
    /// The parent's.
    pub watcher: Arc<dyn Watcher>,
    /// The parent's spec, after those above it.
    specs: Vec<Arc<Source>>,
    are_provisional: bool,
    by_folder: Mutex<BTreeMap<String, Child>>,
}

struct Child {
    params: Table,
    results: usize,
    state: State,
}

enum State {
    UnderWay(Arc<Execution>),
    Ended(Box<Ended>),
}

impl Children {
    pub fn new(
        parent: Arc<steps::Run>,
        family: Arc<Family>,
        watcher: Arc<dyn Watcher>,
        specs: Vec<Arc<Source>>,
        are_provisional: bool,
    ) -> Children {
        Children { parent, family, watcher, specs, are_provisional, by_folder: Mutex::default() }
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Child>> {
        self.by_folder.lock().expect("not poisoned")
    }

    pub async fn run(&self, step: &Step, params: Value, path: &str, slice: Option<Slice>) -> Result<Value> {
        let folder = children::folder_of(path);
        if self.all().contains_key(&folder) {
            let problem = format!("two child runs would have the folder {folder}");
            return Err(Mistakes::from(step.at.mistake(problem, "give each item an `id` of its own")).into());
        }
        let params = template::to_json(&params)
            .map_err(|error| step.at.at("with").mistake(format!("{error:#}"), "check the template"))?;
        let (params, dir): (Table, _) = (serde_json::from_value(params)?, self.parent.folder.dir.join(&folder));
        let lock = self.parent.lock.for_child(&folder, &dir)?;
        let planned = self.plan(step, params.clone(), &folder)?;
        let is_divisible = planned.plan.main.has(&|step| step.is_sharded);
        if slice.is_some() && step.each.is_some() && !is_divisible {
            // The set-up has nothing to prepare here, and the run itself is some shard's.
            return Err(LeftToMerge.into());
        }
        let reservation = Reservation::for_child(planned, &dir, slice.filter(|_| is_divisible), lock);
        let in_child = || format!("in {}", dir.display());
        let execution = Arc::new(self.start(reservation.with_context(in_child)?, &folder)?);
        let child = |results, state| Child { params: shown_params(&params), results, state };
        self.all().insert(folder.clone(), child(0, State::UnderWay(execution.clone())));

        let output = execution.work().await.map(Some);
        let ended = execution.end(&output)?;
        let result = output.and_then(|_| result_of(&execution.run().folder, &ended));
        let results = result.as_ref().map_or(0, |result| result.results.len());
        self.all().insert(folder, child(results, State::Ended(Box::new(ended))));
        Ok(template::value(&result.with_context(in_child)?))
    }

    fn plan(&self, step: &Step, given: Table, folder: &str) -> Result<Planned> {
        let (library, jobs) = (&self.parent.services.catalog.library, self.family.workshop.jobs);
        let planner = Planner { given, step: Some(&step.at), parents: &self.specs, jobs, ..Planner::default() };
        let Action::Spec(child) = &step.action else { bail!("the step {} names no spec", step.name) };
        let source = preview::find(step, child, &self.specs, library)?;
        planner.plan(source.clone(), Catalog::new(library.for_child(&source, folder)?))
    }

    fn start(&self, reservation: Reservation, folder: &str) -> Result<Execution> {
        let ledger = self.parent.ledger.for_child(self.family.answers_of_child(&reservation)?);
        let (specs, turns) = (self.specs.clone(), self.parent.turns.clone());
        let descent = Descent { specs, turns, is_provisional: self.are_provisional };
        Execution::under(descent, reservation, self.family.clone(), ledger, self.watcher.for_child(folder))
    }

    /// Whether their parent has none.
    pub fn are_outermost(&self) -> bool {
        self.specs.len() == 1
    }

    pub fn under_way(&self) -> Vec<Arc<Execution>> {
        let execution = |child: &Child| match &child.state {
            State::UnderWay(execution) => Some(execution.clone()),
            State::Ended(_) => None,
        };
        self.all().values().filter_map(execution).collect()
    }

    /// Ends those that were still at work when the parent stopped.
    pub fn interrupt(&self) -> Result<()> {
        for child in self.all().values_mut() {
            if let State::UnderWay(execution) = &child.state {
                child.state = State::Ended(Box::new(execution.end(&Ok(None))?));
            }
        }
        Ok(())
    }

    fn each_ended(&self, mut visit: impl FnMut(&String, &Ended)) {
        for (folder, child) in self.all().iter() {
            if let State::Ended(ended) = &child.state {
                visit(folder, ended);
            }
        }
    }

    /// A parent falls short when a child does. A child that failed is the error of its step.
    pub fn add_shortfalls(&self, shortfalls: &mut Shortfalls) {
        self.each_ended(|folder, Ended { summary, .. }| {
            shortfalls.quotas.extend(summary.shortfalls.iter().map(|shortfall| format!("{folder}: {shortfall}")));
            let of_items = summary.errors.iter().filter(|error| !error.item.is_empty());
            shortfalls.errors.extend(of_items.map(|it| (format!("{folder}: {}", it.item), it.error.clone())));
        });
    }

    pub fn locks(&self) -> BTreeMap<String, LockFile> {
        let mut locks = BTreeMap::new();
        self.each_ended(|folder, ended| drop(locks.insert(folder.clone(), ended.lock.clone())));
        locks
    }

    pub fn unsettled(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        self.each_ended(|_, ended| folders.extend(ended.unsettled.iter().cloned()));
        folders
    }

    /// Lists them in the parent's summary, with their own children, and counts their steps there.
    pub fn add_to(&self, parent: &mut Summary) -> Result<()> {
        for (folder, Child { params, results, state }) in self.all().iter() {
            let summary = match state {
                State::UnderWay(execution) => &execution.progress()?,
                State::Ended(ended) => &ended.summary,
            };
            parent.counts.steps_run += summary.counts.steps_run;
            parent.counts.steps_cached += summary.counts.steps_cached;
            parent.under_way.extend(summary.under_way.iter().cloned());
            let (spec, status, cases) = (summary.spec.clone(), summary.status, summary.counts.cases);
            parent
                .children
                .insert(folder.clone(), ChildRun { spec, status, params: params.clone(), cases, results: *results });
            parent
                .children
                .extend(summary.children.iter().map(|(inner, run)| (format!("{folder}/{inner}"), run.clone())));
        }
        Ok(())
    }
}

fn result_of(folder: &RunFolder, Ended { summary, is_kept, .. }: &Ended) -> Result<ChildResult> {
    if !is_kept {
        bail!("the folder still holds an earlier run, whose cases are not this step's");
    }
    Ok(ChildResult {
        folder: folder.dir.to_string_lossy().into_owned(),
        fell_short: summary.status == Status::Short,
        output: summary.output.clone(),
        cases: folder.own_rows(record::CASES)?,
        results: folder.own_rows(record::RESULTS)?,
        cost: summary.cost,
    })
}
