//! One run, from its start to its saved records.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::children::Children;
use super::planning::Planned;
use super::reservation::{Earlier, Reservation};
use super::tally::FunnelSoFar;
use super::{Family, Watcher, keeping, outcome, seconds};
use crate::engine::{Engine, LeftToMerge, Primitives, Shortfalls, Slice};
use crate::fault::Fault;
use crate::model::ledger::Ledger;
use crate::plan::{Plan, Step};
use crate::record;
use crate::record::lock_file::LockFile;
use crate::record::shard::Shard;
use crate::record::summary::{ItemError, SpecOrigin, Status, Summary, Timings};
use crate::services::Services;
use crate::source::{At, Json, Source};
use crate::steps::{self, Dispatcher, Turns};
use crate::store::write_atomically;
use crate::template::{self, Value};

/// How often `run.json` is brought up to date while a run is under way.
const SUMMARY_EVERY: Duration = Duration::from_secs(5);

pub struct Execution {
    name: String,
    plan: Plan,
    origin: SpecOrigin,
    earlier: Option<Earlier>,
    shard: Option<Shard>,
    engine: Engine,
    steps: Arc<Steps>,
    started: Instant,
}

/// What a run has from those above it.
#[derive(Default)]
pub(super) struct Descent {
    /// Their specs, outermost first.
    pub specs: Vec<Arc<Source>>,
    pub turns: Arc<Turns>,
    /// Whether one of them is replacing a finished run, and so may have to undo this one too.
    pub is_provisional: bool,
}

pub struct Ended {
    pub summary: Summary,
    /// Whether the run has become the folder's own.
    pub is_kept: bool,
    pub(super) lock: LockFile,
    /// The folders whose changes the parent must keep or undo with its own.
    pub(super) unsettled: Vec<PathBuf>,
}

/// What the engine calls.
struct Steps {
    primitives: Dispatcher,
    tally: FunnelSoFar,
    children: Children,
    is_provisional: bool,
}

#[async_trait::async_trait(?Send)]
impl Primitives for Steps {
    async fn call(&self, name: &str, inputs: Value, path: &str, at: &At) -> Result<Value> {
        let result = self.primitives.call(name, inputs, path, at).await?;
        self.tally.step_finished(name, path, &result);
        Ok(result)
    }

    async fn run_spec(&self, step: &Step, params: Value, path: &str, slice: Option<Slice>) -> Result<Value> {
        self.children.run(step, params, path, slice).await
    }

    fn item_finished(&self, result: &Value) {
        self.tally.item_finished(result);
    }
}

impl Execution {
    /// For the outermost run.
    pub fn start(
        reservation: Reservation,
        family: Family,
        ledger: Arc<Ledger>,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Execution> {
        family.workshop.store.use_for(&reservation.folder.dir)?;
        Execution::under(Descent::default(), reservation, Arc::new(family), ledger, watcher)
    }

    pub(super) fn under(
        above: Descent,
        reservation: Reservation,
        family: Arc<Family>,
        ledger: Arc<Ledger>,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Execution> {
        let Reservation { planned: Planned { source, spec, plan, catalog }, folder, lock, slice, origin, earlier } =
            reservation;
        let services = Services::new(catalog, family.workshop.clone());
        let run = Arc::new(steps::Run::new(services, folder, lock, ledger, above.turns)?);
        let (shard, jobs) = (slice.and(family.shard.clone()), family.workshop.jobs);
        let specs = [above.specs, vec![source]].concat();
        let children =
            Children::new(run.clone(), family, watcher.clone(), specs, above.is_provisional || earlier.is_some());
        let is_provisional = above.is_provisional;
        let steps = Arc::new(Steps {
            primitives: Dispatcher::new(run),
            tally: FunnelSoFar::default(),
            children,
            is_provisional,
        });
        let engine = Engine::new(&plan, jobs, slice, steps.clone(), watcher);
        let execution =
            Execution { name: spec.name, plan, origin, earlier, shard, engine, steps, started: Instant::now() };
        execution.post_progress()?;
        Ok(execution)
    }

    pub(super) fn run(&self) -> &steps::Run {
        &self.steps.children.parent
    }

    /// Gives the spec's output, or for a shard `LeftToMerge`. Dropping it stops the run; `end` must still follow.
    pub async fn work(&self) -> Result<Json> {
        let mut work = std::pin::pin!(self.engine.run(&self.plan));
        let output = loop {
            match tokio::time::timeout(SUMMARY_EVERY, &mut work).await {
                Ok(output) => break output,
                // The work goes on even if its summary cannot be written.
                Err(_) => drop(self.post_progress()),
            }
        };
        for ledger in self.ledgers() {
            ledger.settle().await;
        }
        self.run().store().space.check()?;
        let output = template::to_json(&output?)?;
        if self.steps.children.are_outermost() {
            self.run().lock.check_moves_were_read(self.steps.children.locks())?;
        }
        Ok(output)
    }

    /// Its own, and those of the child runs that have not ended.
    fn ledgers(&self) -> Vec<Arc<Ledger>> {
        let of_children = self.steps.children.under_way().into_iter().flat_map(|child| child.ledgers());
        of_children.chain([self.run().ledger.clone()]).collect()
    }

    pub(super) fn progress(&self) -> Result<Summary> {
        self.summarize(Status::Running, self.engine.shortfalls())
    }

    fn post_progress(&self) -> Result<()> {
        self.post(&self.progress()?)
    }

    /// A run that has not finished must not spoil the record of a finished one in its folder.
    fn post(&self, summary: &Summary) -> Result<()> {
        let name = if self.earlier.is_some() { record::LATER_SUMMARY } else { record::SUMMARY };
        write_atomically(&self.run().folder.dir.join(name), &record::pretty(summary)?)
    }

    fn summarize(&self, status: Status, shortfalls: Shortfalls) -> Result<Summary> {
        let mut summary = outcome::summarize(&self.name, &self.plan, self.run(), status, shortfalls)?;
        (summary.spec_origin, summary.shard) = (Some(self.origin.clone()), self.shard.clone());
        if !status.is_finished() {
            self.steps.tally.fill_in(&mut summary);
            summary.under_way = self.steps.children.watcher.under_way();
        }
        self.steps.children.add_to(&mut summary)?;
        Ok(summary)
    }

    /// `result` is that of `work`, or none if that was interrupted.
    pub fn end(&self, result: &Result<Option<Json>>) -> Result<Ended> {
        let result = if LeftToMerge::is(result) { &Ok(Some(Json::Null)) } else { result };
        let (run, children) = (self.run(), &self.steps.children);
        children.interrupt()?;
        let (steps, mut shortfalls) = (children.watcher.finish(), self.engine.shortfalls());
        shortfalls.quotas.append(&mut run.folder.findings().shortfalls);
        children.add_shortfalls(&mut shortfalls);
        let (cases, earlier) = (run.folder.findings().cases, self.earlier.as_ref());
        let objection =
            earlier.filter(|_| matches!(result, Ok(Some(_)))).and_then(|it| it.objection(cases, &run.folder.dir));
        shortfalls.quotas.extend(objection.clone());
        let mut summary = self.summarize(status_of(result, &shortfalls), shortfalls)?;
        summary.timings = Timings { total: seconds(self.started.elapsed()), steps };
        match result {
            Ok(output) => summary.output = output.clone().unwrap_or_default(),
            Err(error) => {
                tracing::debug!("the run failed: {error:#}");
                summary.errors.push(ItemError { item: String::new(), error: format!("{error:#}") });
            }
        }
        // What a shard's part of the budget did not pay for, the merge may.
        let is_enough = summary.status.is_finished() || (summary.status == Status::Stopped && self.shard.is_some());
        if is_enough && objection.is_none() {
            return self.keep(summary).or_else(|error| self.roll_back().and(Err(error)));
        }
        self.roll_back()?;
        self.post(&summary)?;
        // A file that differs from the lock may be why the run has failed.
        let _ = run.pin_files();
        keeping::note_own_files(run);
        let mut lock = run.lock.unfinished();
        children.locks().into_iter().for_each(|(folder, child)| lock.add_child(folder, child));
        Ok(Ended { summary, is_kept: false, lock, unsettled: Vec::new() })
    }

    fn keep(&self, summary: Summary) -> Result<Ended> {
        let (run, children) = (self.run(), &self.steps.children);
        if self.steps.is_provisional && self.earlier.is_some() {
            // This is what stays beside the earlier run, if that comes back.
            self.post(&summary)?;
        }
        let lock = outcome::save(run, &self.plan, &summary, children.locks(), children.family.keeps_trees)?;
        let mut unsettled = children.unsettled();
        if self.steps.is_provisional {
            unsettled.push(run.folder.dir.clone());
        } else {
            run.folder.commit()?;
            unsettled.drain(..).try_for_each(|dir| record::settle(&dir, true))?;
        }
        Ok(Ended { summary, is_kept: true, lock, unsettled })
    }

    fn roll_back(&self) -> Result<()> {
        self.run().folder.roll_back()?;
        self.steps.children.unsettled().iter().try_for_each(|dir| record::settle(dir, false))
    }
}

fn status_of(result: &Result<Option<Json>>, shortfalls: &Shortfalls) -> Status {
    match result {
        Ok(None) => Status::Interrupted,
        Ok(_) if shortfalls.errors.is_empty() && shortfalls.quotas.is_empty() => Status::Done,
        Ok(_) => Status::Short,
        Err(error) if matches!(error.downcast_ref(), Some(Fault::BudgetSpent { .. })) => Status::Stopped,
        Err(_) => Status::Failed,
    }
}
