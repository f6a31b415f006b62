//! What `run` tells its user: the plan of a dry run, and what to do next.

use std::path::Path;

use super::Run;
use crate::cli::{quoted, say};
use crate::plan::calls::Counter;
use crate::plan::graph;
use crate::record;
use crate::record::summary::Summary;
use crate::run::planning::Planned;
use crate::run::shown_params;
use crate::source::Json;
use crate::steps;
use crate::template::{self, Scope};

impl Run {
    pub(super) fn print_plan(&self, Planned { spec, plan, .. }: &Planned, out: &Path) {
        let (params, outline) = (shown_params(&plan.params), graph::outline(&plan.main, 1));
        let constants = Scope::default().with("params", template::value(&plan.params));
        let calls = Counter { primitives: &steps::signatures() }.flow(&plan.main, constants);
        if self.json {
            let steps: Vec<&str> = outline.lines().map(|line| &line[2..]).collect();
            return say(&format!(
                "{:#}",
                serde_json::json!({ "spec": spec.name, "params": params, "steps": steps, "most_model_calls": calls.number(), "out": out.to_string_lossy() })
            ));
        }
        let described = |(name, value): (&String, &Json)| {
            format!("  {name} = {value}\n      {}\n", spec.params[name].0.description)
        };
        let params = String::from_iter(params.iter().map(described));
        say(&format!(
            "{}\n\nParams, each of which --set NAME=VALUE changes\n{params}\nSteps\n{outline}\nModel calls, without retries after a fault: at most {calls}.\nNothing was run. A run would write to {}.",
            spec.description,
            out.display()
        ));
    }

    pub(super) fn next_steps(&self, summary: &Summary, out: &Path) -> String {
        let dir = quoted(&out.to_string_lossy());
        match &summary.shard {
            Some(shard) if shard.index == 0 => return format!("Start each shard with --setup {dir}."),
            Some(shard) => {
                return format!("Shard {} of {} is in {dir}. `pipeline merge` joins them.", shard.index, shard.count);
            }
            None => {}
        }
        let first = record::read_lines::<Json>(&out.join(record::CASES)).ok().and_then(|mut rows| rows.next()?.ok());
        let Some(id) = first.as_ref().and_then(|case| case["id"].as_str()).filter(|_| summary.counts.cases > 0) else {
            return format!("The run is in {dir}.");
        };
        let cache = self
            .machinery
            .cache
            .folder
            .as_ref()
            .filter(|_| self.job.is_none())
            .map(|it| format!(" --cache {}", quoted(&it.to_string_lossy())));
        let program = quoted(&std::env::args().next().unwrap_or_default());
        let next = [
            (format!("{program} show {dir} {id}"), "read a case"),
            (
                format!("{program} verify {dir} --sample 5{}", cache.unwrap_or_default()),
                "replay cases with the project's own build tool",
            ),
            (format!("{program} run construct --set subject=DIR"), "build a benchmark from your own project"),
        ];
        let next: String = next.iter().map(|(command, purpose)| format!("  # {purpose}\n  {command}\n")).collect();
        format!("The cases are in {}. Next:\n{next}", out.join(record::CASES).display())
    }
}
