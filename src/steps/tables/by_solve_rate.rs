use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pinning::pinned;
use super::result_run::ResultRun;
use super::select::Selected;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::report::field;
use crate::report::tally::verdict;
use crate::source::{Json, plain};
use crate::steps::{Run, Step, in_background};
use crate::text::suggest;

/// Keeps the tasks that an agent solved at a rate within some bounds, in earlier runs. Errors count neither way.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BySolveRate {
    /// Items of the result of `tasks`.
    rows: Vec<Json>,
    /// Run folders with results. A task's rollouts in all of them are pooled.
    runs: Vec<PathBuf>,
    /// As the results name it. It may be left out if they have only one.
    agent: Option<String>,
    /// The lowest rate that is kept, from 0 to 1.
    min: Option<f64>,
    /// The highest.
    max: Option<f64>,
    /// Keeps the tasks that the agent has no verdict for.
    #[serde(default)]
    keep_unmeasured: bool,
}

/// One agent's rollouts of one case in one run.
#[derive(Default, Serialize)]
struct Measure {
    passes: usize,
    verdicts: usize,
    /// That of the task that was run, if it can be told. A repeat may be unable to tell, so it is not pinned.
    #[serde(skip)]
    fingerprint: Option<String>,
}

/// By case.
type Measures = BTreeMap<String, Vec<Measure>>;

impl Step for BySolveRate {
    const NAME: &str = "by_solve_rate";
    const PATHS: Option<&str> = Some("runs");
    type Output = Selected;

    fn shape(call: &mut Call) -> Shape {
        Selected::shape(call)
    }

    async fn run(self, run: Arc<Run>) -> Result<Selected> {
        in_background(move || {
            let measures = pinned(&run, "solve rates", &self.runs, self.measures()?)?;
            self.select(&measures)
        })
        .await
    }
}

impl BySolveRate {
    fn measures(&self) -> Result<Measures> {
        let (mut measures, mut agents) = (Measures::new(), BTreeSet::new());
        for run in ResultRun::open_all(&self.runs)? {
            let mut of_run = BTreeMap::<String, Measure>::new();
            run.each_row(|row| {
                let agent = plain(field(row, "agent")?);
                if self.agent.as_ref().is_none_or(|wanted| *wanted == agent) {
                    let passed = verdict(row, "outcome")?;
                    let measure = of_run.entry(plain(field(row, "case")?)).or_default();
                    measure.passes += usize::from(passed == Some(true));
                    measure.verdicts += usize::from(passed.is_some());
                    measure.fingerprint = row["fingerprint"].as_str().map(str::to_owned);
                }
                agents.insert(agent);
                Ok(())
            })?;
            let mut fingerprints = run.fingerprints();
            for (case, mut measure) in of_run {
                measure.fingerprint = fingerprints.remove(&case).or(measure.fingerprint);
                measures.entry(case).or_default().push(measure);
            }
        }
        self.check_agent(&agents).map(|()| measures)
    }

    fn check_agent(&self, agents: &BTreeSet<String>) -> Result<()> {
        let known = Vec::from_iter(agents.iter().map(String::as_str)).join(", ");
        match &self.agent {
            _ if agents.is_empty() => {
                Err(bad_input("the measured runs have no results", "give runs that graded something"))
            }
            Some(agent) if !agents.contains(agent) => Err(bad_input(
                format!("the measured runs have no agent `{agent}`, only: {known}"),
                suggest(agent, agents),
            )),
            None if agents.len() > 1 => {
                Err(bad_input(format!("the measured runs have several agents: {known}"), "name one as `agent`"))
            }
            _ => Ok(()),
        }
    }

    fn select(self, measures: &Measures) -> Result<Selected> {
        let (min, max) = (self.min.unwrap_or(0.0), self.max.unwrap_or(1.0));
        if !(0.0 <= min && min <= max && max <= 1.0) {
            let problem = format!("the bounds of the solve rate are {min} and {max}");
            return Err(bad_input(problem, "give shares from 0 to 1, with the minimum at most the maximum"));
        }
        let mut selected = Selected::default();
        for task in self.rows {
            let named = measures.get(&plain(&task["id"])).map_or(&[][..], Vec::as_slice);
            let is_own = |measure: &&Measure| {
                measure.fingerprint.as_deref().zip(task["fingerprint"].as_str()).is_none_or(|(ran, own)| ran == own)
            };
            let own: Vec<&Measure> = named.iter().filter(is_own).collect();
            let passes: usize = own.iter().map(|measure| measure.passes).sum();
            let verdicts: usize = own.iter().map(|measure| measure.verdicts).sum();
            let rate = passes as f64 / verdicts as f64;
            let counts = Some(format!("{passes} of {verdicts} rollouts passed"));
            match verdicts {
                0 if self.keep_unmeasured => selected.kept.push(task),
                0 if named.is_empty() => selected.drop(&task, "unmeasured", "the agent has no result for it", None),
                0 if own.is_empty() => selected.drop(&task, "unmeasured", "another task of its id was measured", None),
                0 => selected.drop(&task, "unmeasured", "the agent has only errors for it", None),
                _ if rate < min => selected.drop(&task, "solve-rate", "is solved too seldom", counts),
                _ if rate > max => selected.drop(&task, "solve-rate", "is solved too often", counts),
                _ => selected.kept.push(task),
            }
        }
        Ok(selected)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    /// The ids that are kept, or the mistake.
    fn kept(mut inputs: Json) -> String {
        let dir = tempfile::tempdir().unwrap();
        let row = |agent: &str, case: &str, outcome: &str| json!({ "agent": agent, "case": case, "outcome": outcome });
        let first = vec![
            row("x", "never", "fail"),
            row("x", "half", "fail"),
            row("x", "always", "pass"),
            row("x", "always", "error"),
            row("x", "broken", "error"),
            row("y", "never", "pass"),
            row("y", "untried", "fail"),
            json!({ "agent": "x", "case": "changed", "outcome": "fail", "fingerprint": "old" }),
        ];
        let files = [("first", first), ("second", vec![row("x", "half", "pass")])].map(|(name, rows)| {
            std::fs::write(dir.path().join(name), crate::record::lines(rows).unwrap()).unwrap();
            dir.path().join(name)
        });
        let ids = ["never", "half", "always", "broken", "untried", "changed"];
        inputs["rows"] = json!(ids.map(|id| json!({ "id": id, "fingerprint": "new" })));
        inputs["runs"] = json!(files);
        let step = given::<BySolveRate>(inputs);
        match step.measures().and_then(|measures| step.select(&measures)) {
            Ok(selected) => Vec::from_iter(selected.kept.iter().map(|task| plain(&task["id"]))).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn only_the_agents_own_verdicts_on_the_same_task_make_a_rate() {
        assert_eq!(kept(json!({ "agent": "x", "max": 0 })), "never");
        assert_eq!(kept(json!({ "agent": "x", "min": 0.5, "max": 0.5 })), "half");
        assert_eq!(kept(json!({ "agent": "x", "min": 1 })), "always");
        assert_eq!(kept(json!({ "agent": "x", "max": 0, "keep_unmeasured": true })), "never broken untried changed");
    }

    #[test]
    fn an_unknown_agent_or_a_percentage_is_a_mistake() {
        assert!(kept(json!({ "agent": "z" })).contains("no agent `z`, only: x, y"));
        assert!(kept(json!({})).contains("several agents: x, y"));
        assert!(kept(json!({ "agent": "x", "max": 50 })).contains("are 0 and 50"));
    }
}
