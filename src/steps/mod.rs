//! The primitives, and the cache in front of them. Each is in a file of its name, in the folder of its domain.

mod analysis;
mod audits;
mod bugs;
mod designs;
mod fixes;
mod grading;
mod handles;
mod history;
mod models;
mod outlines;
mod projects;
mod realism;
mod shared;
mod tables;
mod trees;
mod wrong_input;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use shared::{Run, Turns};
#[cfg(test)]
pub use tables::cross_table::CrossTable;
pub use tables::result_run::ResultRun;

use crate::engine::Primitives;
use crate::fault::ends_the_run;
use crate::hash;
use crate::plan::fields::{Call, Shape, ShapeOfCall};
use crate::plan::{MostCalls, Signature};
use crate::record::journal::{Parts, StepLine};
use crate::source::{At, Json, Table};
use crate::template::{self, Value};

const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

/// A primitive is the type of its inputs.
trait Step: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    /// Results are cached under this version. None for a step that always runs.
    const VERSION: Option<u32> = None;
    /// Whether its errors may pass, as those of a sandbox do.
    const RETRIED: bool = false;
    /// The input that names files or folders outside the run. A repeat may find those elsewhere.
    const PATHS: Option<&str> = None;
    /// Inputs that change only how quickly the result comes, and so are no part of its key.
    const HINTS: &[&str] = &[];
    type Output: Serialize + JsonSchema;

    /// A digest of whatever the result depends on beside the inputs.
    fn depends_on(&self, _: &Run) -> impl Future<Output = Result<String>> {
        std::future::ready(Ok(String::new()))
    }

    /// See [`MostCalls`].
    fn most_calls(_: &Table<Option<Json>>) -> Option<usize> {
        Some(0)
    }

    /// For `check`: the shape of the result, where the inputs tell more of it than its schema does.
    fn shape(call: &mut Call) -> Shape {
        call.result()
    }

    fn run(self, run: Arc<Run>) -> impl Future<Output = Result<Self::Output>>;
}

pub struct Primitive {
    pub name: &'static str,
    pub inputs: fn() -> Schema,
    pub output: fn() -> Schema,
    most_calls: MostCalls,
    shape: ShapeOfCall,
    call: for<'a> fn(&'a Dispatcher, Value, &'a str, &'a At) -> LocalBoxFuture<'a, Result<Json>>,
}

const fn primitive<S: Step>() -> Primitive {
    Primitive {
        name: S::NAME,
        inputs: || schemars::schema_for!(S),
        output: || schemars::schema_for!(S::Output),
        most_calls: S::most_calls,
        shape: S::shape,
        call: |dispatcher, inputs, path, at| dispatcher.call_cached::<S>(inputs, path, at).boxed_local(),
    }
}

pub fn primitives() -> impl Iterator<Item = &'static Primitive> {
    let domains = [
        trees::PRIMITIVES,
        projects::PRIMITIVES,
        bugs::PRIMITIVES,
        history::PRIMITIVES,
        designs::PRIMITIVES,
        models::PRIMITIVES,
        grading::PRIMITIVES,
        analysis::PRIMITIVES,
        fixes::PRIMITIVES,
        audits::PRIMITIVES,
        outlines::PRIMITIVES,
        tables::PRIMITIVES,
        realism::PRIMITIVES,
    ];
    domains.into_iter().flatten()
}

pub fn signatures() -> Vec<Signature> {
    primitives()
        .map(|it| Signature {
            name: it.name,
            inputs: (it.inputs)(),
            output: (it.output)(),
            most_calls: it.most_calls,
            shape: it.shape,
        })
        .collect()
}

pub struct Dispatcher {
    run: Arc<Run>,
}

#[async_trait::async_trait(?Send)]
impl Primitives for Dispatcher {
    async fn call(&self, name: &str, inputs: Value, path: &str, at: &At) -> Result<Value> {
        let primitive = primitives().find(|it| it.name == name).context("the plan names only primitives that exist")?;
        let result = (primitive.call)(self, inputs, path, at).await;
        Ok(template::from_json(result.map_err(|error| wrong_input::placed(error, at))?))
    }
}

impl Dispatcher {
    pub fn new(run: Arc<Run>) -> Dispatcher {
        Dispatcher { run }
    }

    async fn call_cached<S: Step>(&self, inputs: Value, path: &str, at: &At) -> Result<Json> {
        // A step with no key needs no JSON of its inputs, which may be all the candidates of a run.
        if S::VERSION.is_none()
            && S::PATHS.is_none()
            && template::is_whole(&inputs)
            && let Ok(step) = S::deserialize(inputs.clone())
        {
            return Ok(serde_json::to_value(step.run(self.run.clone()).await?)?);
        }
        let mut inputs = template::to_json(&inputs)
            .map_err(|error| at.at("with").mistake(format!("{error:#}"), "check the template"))?;
        if let Some((key, kept)) = S::PATHS.zip(self.run.catalog().library.kept()) {
            inputs.get_mut(key).into_iter().for_each(|paths| kept.follow_moves(paths));
        }
        // The slower reading is the one that says where and why.
        let step = S::deserialize(&inputs).or_else(|_| at.at("with").read(inputs.clone()))?;
        let Some(version) = S::VERSION else { return Ok(serde_json::to_value(step.run(self.run.clone()).await?)?) };
        let short = |value: &Json| hash::of(value)[..16].to_owned();
        let keyed = inputs.as_object().into_iter().flatten().filter(|(name, _)| !S::HINTS.contains(&name.as_str()));
        let mut parts: Parts = keyed.map(|(name, it)| (name.clone(), short(it))).collect();
        parts.insert(
            "the primitive or its data files".into(),
            short(&(S::NAME, version, step.depends_on(&self.run).await?).serialize(serde_json::value::Serializer)?),
        );
        let key = hash::of(&parts);
        let turn = self.run.turn(&key);
        let _turn = turn.lock().await;
        let (store, started) = (self.run.store(), Instant::now());
        let (result, why) = match store.recall(&key)? {
            Some(result) => (result, None),
            None => {
                let result = self.with_retries(step, &inputs, path).await?;
                store.remember(&key, &result)?;
                (result, Some(self.run.journal.explain(store, path, &parts)?))
            }
        };
        let seconds = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
        self.run.journal.note(&StepLine {
            step: path.to_owned(),
            uses: S::NAME.into(),
            cached: why.is_none(),
            why,
            seconds,
        })?;
        Ok(result)
    }

    async fn with_retries<S: Step>(&self, mut step: S, inputs: &Json, path: &str) -> Result<Json> {
        let mut pauses = RETRY_AFTER.iter().filter(|_| S::RETRIED);
        loop {
            let error = match step.run(self.run.clone()).await {
                Ok(output) => return Ok(serde_json::to_value(output)?),
                Err(error) => error,
            };
            let Some(pause) = pauses.next().filter(|_| !ends_the_run(&error)) else { return Err(error) };
            tracing::debug!("{path}: trying again after: {error:#}");
            tokio::time::sleep(*pause).await;
            step = S::deserialize(inputs)?;
        }
    }
}

/// Keeps parsing and diffing off the thread that drives the run.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
