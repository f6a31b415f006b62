//! Counts the funnel while a run is under way, so that one that ends early can show it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Deserialize;

use crate::record::funnel::{self, Verdict};
use crate::record::summary::Summary;
use crate::store::TreeId;
use crate::template::Value;

/// What is on its way to `benchmark`.
#[derive(Default)]
pub struct FunnelSoFar {
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// By the step that found them.
    sites: BTreeMap<String, usize>,
    /// By id, since a later round may give a candidate again.
    candidates: BTreeMap<String, Candidate>,
}

#[derive(Clone, Deserialize)]
struct Candidate {
    id: String,
    tree: TreeId,
    verdict: Verdict,
}

impl FunnelSoFar {
    /// Gives a summary the funnel so far, unless a step has counted the whole.
    pub fn fill_in(&self, summary: &mut Summary) {
        let seen = self.seen.lock().expect("not poisoned");
        if !summary.funnel.is_empty() || seen.sites.is_empty() {
            return;
        }
        let mut candidates: Vec<Candidate> = seen.candidates.values().cloned().collect();
        funnel::refuse_duplicates(candidates.iter_mut().map(|candidate| (&candidate.tree, &mut candidate.verdict)));
        let verdicts: Vec<_> = candidates.iter().map(|candidate| &candidate.verdict).collect();
        summary.funnel = funnel::stages(seen.sites.values().sum(), &verdicts);
        summary.rejections = funnel::rejections(&verdicts);
    }

    pub fn step_finished(&self, primitive: &str, path: &str, result: &Value) {
        if primitive == "sites" {
            self.seen.lock().expect("not poisoned").sites.insert(path.to_owned(), result.len().unwrap_or(0));
        }
    }

    pub fn item_finished(&self, result: &Value) {
        let has_verdict = result.get_attr("verdict").is_ok_and(|verdict| !verdict.is_undefined());
        if has_verdict && let Ok(mut candidate) = Candidate::deserialize(result.clone()) {
            candidate.verdict.feedback = None;
            self.seen.lock().expect("not poisoned").candidates.insert(candidate.id.clone(), candidate);
        }
    }
}
