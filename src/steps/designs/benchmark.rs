use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::record::case::Case;
use crate::record::funnel::{self, Verdict};
use crate::record::summary::Variety;
use crate::record::{self, CASES, REJECTED};
use crate::source::{Json, Table, plain};
use crate::steps::handles::SuiteHandle;
use crate::steps::trees::evidence::write_gates;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch;

const PATCH: &str = "bug.patch";

/// Writes the accepted candidates as cases and the others as rejections, and counts the funnel. A run may call it once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    /// How many sites there were to choose from.
    sites: usize,
    candidates: Vec<Candidate>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Candidate {
    id: String,
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The buggy tree.
    tree: TreeId,
    /// The result of a list of gates.
    verdict: Verdict,
    /// For `share`.
    #[serde(default, rename = "cell")]
    _cell: Json,
    /// Written for a case and for a rejection alike.
    fields: Table,
    /// Written for a case only.
    case: Option<Table>,
    /// Further trees to keep with a case as patches, by field name.
    #[serde(default)]
    patches: Table<TreeId>,
    /// The bugs that a case is made of. Each is written as a case inside it.
    #[serde(default)]
    #[schemars(with = "Vec<Table>")]
    parts: Vec<Candidate>,
    /// For `combine`.
    #[serde(default, rename = "bug")]
    _bug: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    cases: usize,
    rejected: usize,
}

impl Step for Benchmark {
    const NAME: &str = "benchmark";
    type Output = Written;

    async fn run(mut self, run: Arc<Run>) -> Result<Written> {
        claim_cases(&run)?;
        in_background(move || {
            funnel::refuse_duplicates(self.candidates.iter_mut().map(|it| (&it.tree, &mut it.verdict)));
            self.candidates.sort_by(|a, b| a.id.cmp(&b.id));
            if let Some(pair) = self.candidates.windows(2).find(|pair| pair[0].id == pair[1].id) {
                anyhow::bail!("two candidates have the id `{}`", pair[0].id);
            }
            let (cases, rejected): (Vec<_>, Vec<_>) = self.candidates.iter().partition(|it| it.verdict.ok);
            write_all(&run, "cases", CASES, &cases)?;
            write_all(&run, "rejected", REJECTED, &rejected)?;
            let mut findings = run.folder.findings();
            (findings.cases, findings.rejected) = (cases.len(), rejected.len());
            let verdicts: Vec<_> = self.candidates.iter().map(|candidate| &candidate.verdict).collect();
            findings.funnel = funnel::stages(self.sites, &verdicts);
            findings.rejections = funnel::rejections(&verdicts);
            findings.bug_types = tally(&cases);
            for name in cases.iter().filter_map(|it| it.case.as_ref()?.get("transforms")?.as_array()).flatten() {
                *findings.transforms.entry(name.as_str().unwrap_or_default().to_owned()).or_default() += 1;
            }
            Ok(Written { cases: cases.len(), rejected: rejected.len() })
        })
        .await
    }
}

/// A run folder has one list of cases, so a second writer would replace what the first wrote.
pub fn claim_cases(run: &Run) -> Result<(), WrongInput> {
    if !std::mem::replace(&mut run.folder.findings().has_case_writer, true) {
        return Ok(());
    }
    Err(WrongInput {
        key: None,
        message: "a run folder holds one benchmark, and this call would overwrite the one that the run has written"
            .into(),
        help: "call a spec as a step, as with `spec = \"construct\"`, which gives each call a folder of its own".into(),
    })
}

fn tally(cases: &[&Candidate]) -> BTreeMap<String, Variety> {
    let field = |case: &Candidate, name: &str| case.fields.get(name).map(plain);
    let mut by_type: BTreeMap<String, Vec<&Candidate>> = BTreeMap::new();
    for case in cases {
        by_type.entry(field(case, "bug_type").unwrap_or_default()).or_default().push(case);
    }
    let distinct = |cases: &[&Candidate], name| {
        cases.iter().map(|it| field(it, name).unwrap_or(it.id.clone())).collect::<HashSet<_>>().len()
    };
    let variety = |cases: &[&Candidate]| Variety {
        cases: cases.len(),
        lineages: distinct(cases, "lineage"),
        sites: distinct(cases, "site"),
    };
    by_type.into_iter().map(|(name, cases)| (name, variety(&cases))).collect()
}

/// Writes a folder for each candidate, then the list, then removes the folders that an earlier run listed.
fn write_all(run: &Run, folder: &str, list: &str, candidates: &[&Candidate]) -> Result<()> {
    let rows =
        candidates.iter().map(|it| it.write(run, folder).with_context(|| format!("writing the candidate {}", it.id)));
    let lines = rows.map(|row| record::lines([row?])).collect::<Result<Vec<_>>>()?;
    run.folder.write(list, &lines.concat())?;
    let current: HashSet<&str> = candidates.iter().map(|it| it.id.as_str()).collect();
    for entry in run.folder.dir.join(folder).read_dir().into_iter().flatten().flatten() {
        if !current.contains(&*entry.file_name().to_string_lossy()) && entry.path().join(PATCH).exists() {
            run.folder.remove(&format!("{folder}/{}", entry.file_name().display()))?;
        }
    }
    Ok(())
}

impl Candidate {
    /// Gives its line of the list.
    fn write(&self, run: &Run, parent: &str) -> Result<Json> {
        ensure!(!self.id.contains('/'), "an id cannot hold a slash");
        let (folder, suite) = (format!("{parent}/{}", self.id), run.suite(&self.suite)?);
        let write = |name: &str, bytes: &[u8]| {
            run.folder.write(&format!("{folder}/{name}"), bytes).map(|()| format!("{folder}/{name}"))
        };
        let write_patch = |name: &str, tree: &TreeId| {
            write(name, &patch::between(run.store(), &suite.environment.tree, &run.tree(tree)?)?)
        };
        let mut row: Table = [("id".to_owned(), json!(self.id))].into_iter().chain(self.fields.clone()).collect();
        row.insert("patch".into(), json!(write_patch(PATCH, &self.tree)?));

        write_gates(run, &folder, self.verdict.gates.clone())?;

        if !self.verdict.ok {
            let Verdict { gate, reason, feedback, .. } = &self.verdict;
            row.extend(
                [("gate", gate), ("reason", reason), ("feedback", feedback)]
                    .map(|(name, it)| (name.to_owned(), json!(it))),
            );
            return Ok(json!(row));
        }
        for (field, tree) in &self.patches {
            row.insert(
                field.clone(),
                json!(write_patch(&format!("{}.patch", field.trim_end_matches("_patch")), tree)?),
            );
        }
        row.extend(self.case.clone().unwrap_or_default());
        if !self.parts.is_empty() {
            let parts = self.parts.iter().map(|part| part.write(run, &format!("{folder}/parts")));
            row.insert("parts".into(), parts.collect::<Result<_>>()?);
        }
        let row = json!(row);
        let case = Case::deserialize(&row).context("it lacks what every case must have")?;
        let mut context = indexmap::IndexSet::<usize>::new();
        for test in &case.witness.tests {
            context.extend(suite.context(test)?);
        }
        write("context.jsonl", &record::lines(context.into_iter().map(|id| suite.functions[id].place()))?)?;
        Ok(row)
    }
}
