//! The primitives, one file each, and the cache in front of them.

mod added_tests;
mod agent;
mod baseline;
mod bench;
mod benchmark;
mod blind;
mod brief;
mod choose;
mod collection;
mod command;
mod compare;
mod design;
mod disguise;
mod evidence;
mod files;
mod findings;
mod graft;
mod inject;
mod inputs;
mod invocation;
mod leads;
mod load;
mod locate;
mod measure;
mod model;
mod offer;
mod options;
mod outline;
mod predictions;
mod prepare;
mod prompt;
mod recorded;
mod replay;
mod scan;
mod seal;
pub mod services;
mod share;
mod sites;
mod slot;
mod strengthen;
mod subject;
mod tables;
mod task_tests;
mod tasks;
mod test;
mod tidy;
mod transform;
mod twins;
mod witness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use services::{Run, Services};

use crate::engine::Primitives;
use crate::fault::ends_the_run;
use crate::hash;
use crate::plan::{MostCalls, Signature};
use crate::record::journal::{Entry, Parts};
use crate::spec::{At, Json, Table};
use crate::template::{self, Value};

const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

/// A primitive is the type of its inputs.
trait Step: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    /// Results are cached under this version. None for a step that always runs.
    const VERSION: Option<u32> = None;
    /// Whether its errors may pass, as those of a sandbox do.
    const RETRIED: bool = false;
    type Output: Serialize + JsonSchema;

    /// A digest of whatever the result depends on beside the inputs.
    fn depends_on(&self, _: &Run) -> impl Future<Output = Result<String>> {
        std::future::ready(Ok(String::new()))
    }

    /// See [`MostCalls`].
    fn most_calls(_: &Table<Option<Json>>) -> Option<usize> {
        Some(0)
    }

    fn run(self, run: Arc<Run>) -> impl Future<Output = Result<Self::Output>>;
}

pub struct Primitive {
    pub name: &'static str,
    pub inputs: fn() -> Schema,
    pub output: fn() -> Schema,
    most_calls: MostCalls,
    call: for<'a> fn(&'a Dispatcher, Json, &'a str, &'a At) -> LocalBoxFuture<'a, Result<Json>>,
}

const fn primitive<S: Step>() -> Primitive {
    Primitive {
        name: S::NAME,
        inputs: || schemars::schema_for!(S),
        output: || schemars::schema_for!(S::Output),
        most_calls: S::most_calls,
        call: |dispatcher, inputs, path, at| dispatcher.call_cached::<S>(inputs, path, at).boxed_local(),
    }
}

pub static PRIMITIVES: &[Primitive] = &[
    primitive::<command::Command>(),
    primitive::<files::Edit>(),
    primitive::<files::Read>(),
    primitive::<files::Log>(),
    primitive::<files::Diff>(),
    primitive::<files::Apply>(),
    primitive::<files::Write>(),
    primitive::<subject::FindSubject>(),
    primitive::<prepare::Prepare>(),
    primitive::<baseline::MeasureBaseline>(),
    primitive::<test::Test>(),
    primitive::<load::Load>(),
    primitive::<sites::Sites>(),
    primitive::<inject::Inject>(),
    primitive::<transform::Transform>(),
    primitive::<compare::Compare>(),
    primitive::<measure::Measure>(),
    primitive::<design::Cells>(),
    primitive::<offer::MakeOffer>(),
    primitive::<share::Share>(),
    primitive::<witness::ChooseWitness>(),
    primitive::<witness::Signalled>(),
    primitive::<benchmark::Benchmark>(),
    primitive::<prompt::Prompt>(),
    primitive::<model::Ask>(),
    primitive::<agent::Work>(),
    primitive::<brief::MakeBrief>(),
    primitive::<locate::Locate>(),
    primitive::<locate::Follow>(),
    primitive::<seal::Seal>(),
    primitive::<graft::Graft>(),
    primitive::<tidy::Tidy>(),
    primitive::<twins::Twins>(),
    primitive::<replay::Replay>(),
    primitive::<replay::Repeat>(),
    primitive::<evidence::Evidence>(),
    primitive::<evidence::GateLogs>(),
    primitive::<scan::RunScan>(),
    primitive::<scan::ReadSarif>(),
    primitive::<scan::BuildChecker>(),
    primitive::<findings::Contrast>(),
    primitive::<findings::Classify>(),
    primitive::<findings::Patched>(),
    primitive::<findings::Signal>(),
    primitive::<disguise::Disguise>(),
    primitive::<slot::FindSlot>(),
    primitive::<inputs::Rows>(),
    primitive::<recorded::Cases>(),
    primitive::<recorded::RecordedSubject>(),
    primitive::<recorded::Unpack>(),
    primitive::<inputs::History>(),
    primitive::<tasks::Tasks>(),
    primitive::<tasks::Issue>(),
    primitive::<tasks::ReadTask>(),
    primitive::<tasks::Trials>(),
    primitive::<predictions::Predictions>(),
    primitive::<bench::OpenBench>(),
    primitive::<task_tests::Fit>(),
    primitive::<task_tests::TaskTests>(),
    primitive::<task_tests::Sift>(),
    primitive::<task_tests::Unmet>(),
    primitive::<task_tests::World>(),
    primitive::<task_tests::Passes>(),
    primitive::<leads::Uncovered>(),
    primitive::<leads::Detect>(),
    primitive::<leads::Mutants>(),
    primitive::<strengthen::Strengthen>(),
    primitive::<strengthen::TaskSet>(),
    primitive::<invocation::Invocation>(),
    primitive::<added_tests::AddedTests>(),
    primitive::<added_tests::TryTests>(),
    primitive::<outline::MakeOutline>(),
    primitive::<outline::LookUp>(),
    primitive::<outline::NewNames>(),
    primitive::<options::Shortlist>(),
    primitive::<options::Among>(),
    primitive::<collection::Collection>(),
    primitive::<choose::Select>(),
    primitive::<choose::Split>(),
    primitive::<blind::Blind>(),
    primitive::<tables::Sample>(),
    primitive::<tables::Match>(),
    primitive::<crate::report::rates::Question>(),
];

pub fn signatures() -> Vec<Signature> {
    PRIMITIVES
        .iter()
        .map(|it| Signature { name: it.name, inputs: (it.inputs)(), output: (it.output)(), most_calls: it.most_calls })
        .collect()
}

pub struct Dispatcher {
    run: Arc<Run>,
}

#[async_trait::async_trait(?Send)]
impl Primitives for Dispatcher {
    async fn call(&self, name: &str, inputs: Value, path: &str, at: &At) -> Result<Value> {
        let primitive =
            PRIMITIVES.iter().find(|it| it.name == name).context("the plan names only primitives that exist")?;
        let inputs = template::to_json(&inputs)
            .map_err(|error| at.at("with").mistake(format!("{error:#}"), "check the template"))?;
        Ok(template::value(&(primitive.call)(self, inputs, path, at).await?))
    }
}

impl Dispatcher {
    pub fn new(run: Arc<Run>) -> Dispatcher {
        Dispatcher { run }
    }

    async fn call_cached<S: Step>(&self, inputs: Json, path: &str, at: &At) -> Result<Json> {
        // The slower reading is the one that says where and why.
        let step = S::deserialize(&inputs).or_else(|_| at.at("with").read(inputs.clone()))?;
        let Some(version) = S::VERSION else { return Ok(serde_json::to_value(step.run(self.run.clone()).await?)?) };
        let short = |value: &Json| hash::of(value)[..16].to_owned();
        let mut parts: Parts =
            inputs.as_object().into_iter().flatten().map(|(name, it)| (name.clone(), short(it))).collect();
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
        self.run.journal.note(&Entry {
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

/// The result of `prepare` or of `baseline`.
#[derive(serde::Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
struct Handle {
    id: String,
}

/// An entry of the result of `load`.
#[derive(serde::Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
struct Named {
    name: String,
}
