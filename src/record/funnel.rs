//! How many candidates got how far, and why the others were refused.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::case::GateRecord;
use super::summary::Rejections;
use crate::source::Table;
use crate::store::TreeId;

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct Verdict {
    pub ok: bool,
    pub gate: Option<String>,
    pub reason: Option<String>,
    pub feedback: Option<String>,
    pub gates: Vec<GateRecord>,
}

/// Of the accepted candidates with one tree, the first stays, as it does for `until.distinct`.
pub fn refuse_duplicates<'a>(candidates: impl Iterator<Item = (&'a TreeId, &'a mut Verdict)>) {
    let mut trees = HashSet::new();
    for (tree, verdict) in candidates {
        if verdict.ok && !trees.insert(tree) {
            verdict.ok = false;
            verdict.gate = Some("distinct".into());
            verdict.reason = Some("has the same patch as another case".into());
        }
    }
}

pub fn stages(sites: usize, verdicts: &[&Verdict]) -> Table<usize> {
    let mut funnel = Table::from([("sites".to_owned(), sites), ("tried".to_owned(), verdicts.len())]);
    for gate in verdicts.iter().flat_map(|verdict| &verdict.gates) {
        if let Some(stage) = &gate.stage {
            *funnel.entry(stage.clone()).or_default() += usize::from(gate.ok);
        }
    }
    funnel.insert("accepted".into(), verdicts.iter().filter(|verdict| verdict.ok).count());
    funnel
}

/// In the order of the gates.
pub fn rejections(verdicts: &[&Verdict]) -> Vec<Rejections> {
    let mut counts = BTreeMap::new();
    for Verdict { gate, reason, gates, .. } in verdicts.iter().filter(|verdict| !verdict.ok) {
        let key = (gates.len(), gate.clone().unwrap_or_default(), reason.clone().unwrap_or_default());
        *counts.entry(key).or_default() += 1;
    }
    counts.into_iter().map(|((_, gate, reason), count)| Rejections { gate, reason, count }).collect()
}
