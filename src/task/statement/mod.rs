//! What a bug report of a case would say, taken from one of the tests that expose its bug.

mod narrowing;
mod observer;
mod scene;
pub(super) mod secrets;
mod set_up;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use observer::Observer;
use scene::Names;

use super::bench::{Bench, Venue, patched};
use super::cases;
use super::contract::Contract;
use super::runs::Which;
use crate::record;
use crate::record::case::{Case, Removed};
use crate::spec::Library;
use crate::store::patch;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Of the way in which accounts are made. They are cached under it.
const VERSION: u32 = 3;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// The case's own `statement_detail`, or else `example`.
    Usual,
    /// Only how many bugs there are.
    Count,
    /// How a test fails.
    Symptom,
    /// That, and the files that the fix changes.
    Files,
    /// How a test fails, and its code up to that point.
    Example,
    /// Also the lines of production code on the failure's trace.
    Trace,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// The bug type's, in the case's language.
    symptom: Option<String>,
    /// Of the failure, such as an exception's class. Empty if no failure is told.
    kind: String,
    message: String,
    /// The test up to its failure, or none.
    example: Option<String>,
    /// The fixtures, helpers and fields that it uses.
    set_up: Vec<String>,
    failing_line: Option<String>,
    /// Innermost first.
    trace: Vec<Frame>,
    /// The id of the test that all this is from. It is for our records, and not for the agent.
    pub shown_test: String,
    /// How many other tests expose the bug with inputs that the account does not show.
    pub hidden_tests: usize,
    /// How many bugs there are.
    bugs: usize,
    /// With several, what the others show. Each is an account like this one.
    #[schemars(with = "Vec<crate::source::Table>")]
    others: Vec<Account>,
    /// For a missing feature, what is to be written.
    removed: Option<Removed>,
    /// The files that the fix changes, if they are told.
    #[serde(default)]
    files: Vec<String>,
}

impl Account {
    fn with_detail(mut self, detail: Detail, case: &Case) -> Result<Account> {
        self.others = self.others.into_iter().map(|other| other.with_detail(detail, case)).collect::<Result<_>>()?;
        Ok(match detail {
            Detail::Trace => self,
            Detail::Count => {
                let hidden_tests = case.exposing.as_ref().map_or(self.hidden_tests + 1, Vec::len);
                Account { bugs: self.bugs, removed: self.removed, hidden_tests, ..Account::default() }
            }
            Detail::Usual | Detail::Example => Account { trace: Vec::new(), ..self },
            Detail::Symptom | Detail::Files => Account {
                message: cases::without_place(&self.message, case)?,
                example: None,
                set_up: Vec::new(),
                failing_line: None,
                trace: Vec::new(),
                ..self
            },
        })
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Frame {
    path: String,
    line: usize,
    function: Option<String>,
    code: String,
}

impl Bench {
    pub async fn account(
        &self,
        workshop: &Workshop,
        library: &Library,
        lists: &Contract,
        detail: Detail,
    ) -> Result<Account> {
        let (Venue::Toolchain(environment, _), Some(_)) = (&self.place, &self.case) else {
            anyhow::bail!("{} is no case of a benchmark", self.task.id);
        };
        let (store, case) = (&*workshop.store, Case::deserialize(json!(self.task.extra))?);
        let key = crate::hash::of(&(
            "account of a case",
            VERSION,
            &environment.id,
            &self.trees.start.id,
            self.data_digest(),
            lists,
        ));
        let _turn = store.turn(&key).await?;
        let whole: Account = match store.recall(&key)? {
            Some(known) => known,
            None => self.observe(workshop, environment, &case, lists).await?,
        };
        store.remember(&key, &whole)?;
        let (symptom, bugs) = (cases::symptom_of(library, &case)?, case.parts.len().max(1));
        let detail = match self.task.extra.get("statement_detail").filter(|_| detail == Detail::Usual) {
            Some(own) => Detail::deserialize(own).context("the case's `statement_detail` is wrong")?,
            None => detail,
        };
        let files = if detail == Detail::Files { self.trees.fixed.differences(&self.trees.start) } else { Vec::new() };
        Account { symptom, bugs, removed: case.removed.clone(), files, ..whole }.with_detail(detail, &case)
    }

    async fn observe(
        &self,
        workshop: &Workshop,
        environment: &Environment,
        case: &Case,
        lists: &Contract,
    ) -> Result<Account> {
        let (store, time) = (&*workshop.store, Duration::from_secs(self.limits.seconds));
        let tree = self.with_tests(workshop, &self.trees.start)?;
        let names = Names::of(store, environment, [&tree, &self.trees.fixed], case)?;
        let is_fast = self.case.as_ref().is_some_and(|tests| tests.is_fast);
        let observer = Observer { workshop, environment, names: &names, fixed: &self.trees.whole, time, is_fast };
        if case.parts.is_empty() {
            let tests = self.names_of(Which::Exposing)?;
            return observer.account(&observer.watch(&tree, tests.as_deref(), case, &lists.fail_to_pass).await?);
        }
        let folder = self.task.environment.folder.as_ref().context("a case has a benchmark")?;
        let mut accounts: Vec<Account> = Vec::new();
        for part in &case.parts {
            let bug = patch::read(&record::inside(folder, &part.patch)?)?;
            let alone = self.with_tests(workshop, &patched(workshop, &environment.tree, &bug)?.tree)?;
            let exposing = part.exposing.as_deref().unwrap_or_default();
            let shown = observer.watch(&alone, Some(&part.witness.tests), part, exposing).await?;
            if let Some(together) = observer.among_others(shown, &alone, &tree).await? {
                accounts.push(observer.account(&together)?);
            }
        }
        let hidden_tests = accounts.iter().map(|account| account.hidden_tests).min().unwrap_or_default();
        let mut seen = HashSet::new();
        accounts.retain(|account| seen.insert((account.example.clone(), account.message.clone())));
        // The order of the parts must not tell which bug comes first on the path.
        accounts.sort_by_key(|account| crate::hash::of(&account.shown_test));
        let first = accounts.pop().context("no test exposes its bugs any more")?;
        Ok(Account { hidden_tests, others: accounts, ..first })
    }
}
