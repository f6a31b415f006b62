//! Runs a plan. It knows steps only through [`Primitives`], and nothing of sandboxes, languages or the store.

mod each;
pub mod examples;
mod gates;
mod quota;
mod slice;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};
use petgraph::{Incoming, Outgoing};
use tokio::sync::Semaphore;

pub use slice::{LeftToMerge, Slice};

use crate::fault::ends_the_run;
use crate::plan::{Action, Flow, Loop, Plan, Step};
use crate::source::{At, Mistake};
use crate::template::{self, Scope, Value};

#[async_trait::async_trait(?Send)]
pub trait Primitives: Send + Sync {
    /// `path` says which call this is, as in `cases[a1]/verdict/builds/run`; `at` is where the step was written.
    async fn call(&self, name: &str, inputs: Value, path: &str, at: &At) -> Result<Value>;

    /// Runs the spec of a `spec` step, with `params`. With a `slice`, only that part of it.
    async fn run_spec(&self, step: &Step, _params: Value, _path: &str, _slice: Option<Slice>) -> Result<Value> {
        Err(step.at.at("spec").mistake("a spec cannot run here", "run it with `pipeline run`").into())
    }

    /// Is told each item's result as it comes, long before a later step is given them all.
    fn item_finished(&self, _result: &Value) {}
}

/// Told of the spec's own steps, and of those inside flows that have a description.
pub trait Observer: Send + Sync {
    fn started(&self, step: &Step);
    fn advanced(&self, step: &Step, done: usize, wanted: usize, tried: usize);
    fn finished(&self, step: &Step);
}

/// Why a run that finished fell short.
#[derive(Default, Clone)]
pub struct Shortfalls {
    /// The path of each item in error, and its error.
    pub errors: Vec<(String, String)>,
    /// Each quota and each `expect` that was not met.
    pub quotas: Vec<String>,
}

pub struct Engine {
    primitives: Arc<dyn Primitives>,
    observer: Arc<dyn Observer>,
    pools: HashMap<String, Semaphore>,
    /// How many items of one `each` are under way at once.
    window: usize,
    /// With one, only that part of each sharded step runs, and nothing that needs such a step.
    slice: Option<Slice>,
    shortfalls: Mutex<Shortfalls>,
}

impl Engine {
    pub fn new(
        plan: &Plan,
        jobs: usize,
        slice: Option<Slice>,
        primitives: Arc<dyn Primitives>,
        observer: Arc<dyn Observer>,
    ) -> Engine {
        let size = |size: usize| size.min(each::MAX_ITEMS);
        Engine {
            primitives,
            observer,
            pools: plan.pools.iter().map(|(name, places)| (name.clone(), Semaphore::new(size(*places)))).collect(),
            window: plan.pools.values().copied().fold(jobs * 2, usize::max),
            slice,
            shortfalls: Mutex::default(),
        }
    }

    /// Dropping the future stops the run; nothing is left running behind it.
    pub async fn run(&self, plan: &Plan) -> Result<Value> {
        self.flow(&plan.main, template::table([]), "").await
    }

    pub fn shortfalls(&self) -> Shortfalls {
        let mut shortfalls = self.shortfalls.lock().expect("not poisoned").clone();
        shortfalls.errors.sort();
        shortfalls.quotas.sort();
        shortfalls
    }

    async fn flow(&self, flow: &Flow, inputs: Value, path: &str) -> Result<Value> {
        let scope = self.steps(flow, inputs, path).await?;
        Ok(flow.output.as_ref().map(|output| output.eval(&scope)).transpose()?.unwrap_or(Value::from(())))
    }

    /// Starts each step as soon as those it needs are done, and gives the scope that holds all results.
    async fn steps(&self, flow: &Flow, inputs: Value, path: &str) -> Result<Scope> {
        let graph = &flow.steps;
        let mut scope = opening_scope(flow, inputs)?;
        let mut waiting: Vec<usize> =
            graph.node_indices().map(|it| graph.neighbors_directed(it, Incoming).count()).collect();
        let start = |node, scope: Scope| async move { (node, self.step(&graph[node], scope, path).await) };
        let mut running: FuturesUnordered<_> =
            graph.externals(Incoming).map(|node| start(node, scope.clone())).collect();
        let mut is_cut_short = false;
        while let Some((node, result)) = running.next().await {
            if LeftToMerge::is(&result) {
                is_cut_short = true;
                continue;
            }
            scope = scope.with(&graph[node].name, result?);
            for next in graph.neighbors_directed(node, Outgoing) {
                waiting[next.index()] -= 1;
                if waiting[next.index()] == 0 {
                    running.push(start(next, scope.clone()));
                }
            }
        }
        if is_cut_short { Err(LeftToMerge.into()) } else { Ok(scope) }
    }

    fn step<'a>(&'a self, step: &'a Step, scope: Scope, parent: &'a str) -> LocalBoxFuture<'a, Result<Value>> {
        async move {
            if !step.condition.as_ref().map_or(Ok(true), |condition| condition.is_true(&scope))? {
                return Ok(Value::from(()));
            }
            let observer = (parent.is_empty() || step.description.is_some()).then_some(&*self.observer);
            let path = if parent.is_empty() { step.name.clone() } else { format!("{parent}/{}", step.name) };
            observer.inspect(|it| it.started(step));
            let result = match &step.each {
                Some(each) => self.each(step, each, &scope, &path, observer).await,
                None if step.catches => self.caught(step, &scope, &path).await,
                None => self.item(step, &scope, &path).await,
            };
            if let Ok(result) = &result {
                self.note_unmet(step, result, &scope, &path)?;
            }
            observer.filter(|_| result.is_ok() || LeftToMerge::is(&result)).inspect(|it| it.finished(step));
            result
        }
        .boxed_local()
    }

    fn note_unmet(&self, step: &Step, result: &Value, scope: &Scope, path: &str) -> Result<()> {
        for claim in &step.expects {
            let scope = scope.with("result", result);
            if !claim.that.is_true(&scope)? {
                let shortfall = format!("{path}: {}", claim.otherwise.text(&scope)?);
                self.shortfalls.lock().expect("not poisoned").quotas.push(shortfall);
            }
        }
        Ok(())
    }

    async fn caught(&self, step: &Step, scope: &Scope, path: &str) -> Result<Value> {
        let outcome = self.contain(self.item(step, scope, path).await, path)?;
        Ok(Value::from_pairs(row_fields(outcome)))
    }

    /// Makes an error that is only one item's into its message, and has the run fall short for it.
    fn contain<T>(&self, outcome: Result<T>, path: &str) -> Result<Result<T, String>> {
        match outcome {
            Ok(result) => Ok(Ok(result)),
            Err(error) if ends_the_run(&error) || error.is::<LeftToMerge>() => Err(error),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!("{path}: {error}");
                self.shortfalls.lock().expect("not poisoned").errors.push((path.to_owned(), error.clone()));
                Ok(Err(error))
            }
        }
    }

    async fn item(&self, step: &Step, scope: &Scope, path: &str) -> Result<Value> {
        let _place = match &step.pool {
            Some(pool) => Some(self.pools[pool].acquire().await?),
            None => None,
        };
        match &step.rounds {
            Some(rounds) => self.rounds(step, rounds, scope, path).await,
            None => self.call(step, scope, path).await,
        }
    }

    async fn rounds(&self, step: &Step, rounds: &Loop, scope: &Scope, path: &str) -> Result<Value> {
        let mut state = rounds.state.eval(scope)?;
        let mut result = Value::from(());
        let mut results = Vec::new();
        let mut done = 0;
        for round in 0..rounds.max.count(scope)? {
            let mut scope = scope.with("state", &state).with("round", round);
            if rounds.until.is_some() {
                scope = scope.with("earlier", results.clone());
            }
            if !rounds.condition.as_ref().map_or(Ok(true), |condition| condition.is_true(&scope))? {
                break;
            }
            result = self.call(step, &scope, &format!("{path}#{round}")).await?;
            scope = scope.with("result", &result);
            state = template::merge(state, rounds.next.eval(&scope)?);
            done += 1;
            if let Some(until) = &rounds.until {
                results.push(result.clone());
                if until.is_true(&scope.with("state", &state))? {
                    break;
                }
            }
        }
        let fields = [("state", state), ("result", result), ("rounds", Value::from(done))];
        let results = rounds.until.as_ref().map(|_| ("results", Value::from(results)));
        Ok(Value::from_pairs(fields.into_iter().chain(results)))
    }

    async fn call(&self, step: &Step, scope: &Scope, path: &str) -> Result<Value> {
        for claim in &step.asserts {
            if !claim.that.is_true(scope)? {
                return Err(claim.that.at().mistake(claim.otherwise.text(scope)?, "the step asserts this").into());
            }
        }
        let inputs = step.with.eval(scope)?;
        match &step.action {
            Action::Value(value) => Ok(value.eval(scope)?),
            Action::Primitive(name) => self.primitives.call(name, inputs, path, &step.at).await,
            Action::Flow(_, flow) => self.flow(flow, inputs, path).await,
            Action::Gates(gates) => self.gates(gates, inputs, path).await,
            Action::Spec(_) => self.primitives.run_spec(step, inputs, path, self.slice_of_child(step)).await,
        }
    }
}

/// What a flow's first steps see: the params, and its inputs with their defaults.
fn opening_scope(flow: &Flow, inputs: Value) -> Result<Scope, Mistake> {
    let mut scope = flow.constants.with_all(inputs);
    for input in flow.inputs.iter().filter(|input| input.kind.is_some() || input.default.is_some()) {
        match (scope.get(&input.name), &input.default) {
            (Some(value), _) => input.accept(&value)?,
            (None, Some(default)) => scope = scope.with(&input.name, default.eval(&flow.constants)?),
            (None, None) => {}
        }
    }
    Ok(scope)
}

fn row_fields(outcome: Result<Value, String>) -> [(&'static str, Value); 3] {
    let none = Value::from(());
    match outcome {
        Ok(result) => [("status", "ok".into()), ("result", result), ("error", none)],
        Err(error) => [("status", "error".into()), ("result", none), ("error", error.into())],
    }
}
