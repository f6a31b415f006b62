use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hash;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::suite::Suite;
use crate::suite::baseline::{Baseline, Unit};
use crate::suite::buckets::Buckets;

/// Runs a project's tests on the clean tree, and records which functions each test reaches. It sets aside tests that
/// fail, vary or are too slow. Other primitives take the result as `suite`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasureBaseline {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// Whether a witness is a class of tests or a single test.
    #[serde(default)]
    unit: Unit,
    /// A test or class that takes longer is set aside.
    #[schemars(range(min = 0))]
    max_seconds: f64,
    /// The context buckets, for the steps that take this suite. By default those of `flows/buckets.toml`.
    #[serde(default)]
    buckets: Buckets,
    /// Globs of the only tests to use, by their files or names.
    #[serde(default)]
    tests: Vec<String>,
}

/// A suite. Steps that take an `environment` take this too.
#[derive(Serialize, JsonSchema)]
pub struct Measured {
    id: String,
    subject: String,
    /// The clean tree.
    tree: TreeId,
    language: String,
    /// How many tests are usable.
    tests: usize,
    /// How many test methods those have.
    methods: usize,
    /// How many were set aside; `run.json` lists them.
    set_aside: usize,
    /// Left out if they are the default ones.
    #[serde(skip_serializing_if = "Buckets::is_default")]
    buckets: Buckets,
}

impl Step for MeasureBaseline {
    const NAME: &str = "baseline";
    type Output = Measured;

    async fn run(self, run: Arc<Run>) -> Result<Measured> {
        let environment = run.environment(&self.environment)?;
        let baseline = Baseline::new(run.workshop(), &environment, self.unit, self.max_seconds, self.tests).await?;
        let (pin, key) = (baseline.key(), hash::of(&("with methods", baseline.key(), &environment.id)));
        // Runs that share a cache must come to one measurement.
        let _turn = run.store().turn(&key).await?;
        let known =
            run.lock.pinned(&pin, &environment.id).map_or_else(|| run.store().recall(&key), |it| Ok(Some(it)))?;
        let traces_key = hash::of(&("traced blocks", &key, &environment.toolchain.language.digest));
        let (measurement, traces) = match (known, run.store().recall(&traces_key)?) {
            (Some(measurement), Some(traces)) => (measurement, traces),
            (Some(measurement), None) => {
                let traces = baseline.trace_again(&measurement).await?;
                run.store().remember(&traces_key, &traces)?;
                (measurement, traces)
            }
            (None, _) => {
                let (measurement, traces) = baseline.measure().await?;
                run.store().remember(&traces_key, &traces)?;
                run.store().remember(&key, &measurement)?;
                (measurement, traces)
            }
        };
        run.lock.pin(pin, environment.id.clone(), measurement.clone());
        let measured = Measured {
            id: hash::of(&(&key, &measurement)),
            subject: environment.subject.name.clone(),
            tree: environment.tree.id.clone(),
            language: environment.toolchain.language.name.clone(),
            tests: measurement.tests.len(),
            methods: measurement.tests.iter().map(|test| test.methods.max(1)).sum(),
            set_aside: measurement.set_aside.len(),
            buckets: self.buckets,
        };
        let mut findings = run.folder.findings();
        let summary = findings.subjects.entry(measured.subject.clone()).or_default();
        (summary.tests, summary.set_aside, summary.resident) =
            (measured.tests, measurement.set_aside.clone(), measurement.resident);
        let untraced = measurement.tests.iter().filter(|test| test.reaches.is_empty());
        summary.reach_nothing = untraced.map(|test| test.name.clone()).collect();
        run.suites.put(&measured.id, Suite::new(environment.clone(), baseline.into_functions(), measurement, traces));
        Ok(measured)
    }
}
