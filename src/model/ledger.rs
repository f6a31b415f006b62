//! Every model call of a run goes through here, so that none is paid for twice and a budget holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use tokio::sync::{OnceCell, RwLock};

use super::provider::Provider;
use super::{Reply, Request, Status};
use crate::fault::{Fault, bad_input, unfit};
use crate::hash;
use crate::record::answers::{Answers, Exchange};
use crate::record::summary::ModelUse;
use crate::spec::{Json, Table};
use crate::store::Store;

/// Which new calls may be made.
#[derive(Clone, Copy)]
pub enum Allowance {
    Any,
    /// In US dollars, for all the answers in the run folder.
    Budget(f64),
    Offline,
}

pub struct Ledger {
    allowance: Allowance,
    store: Arc<Store>,
    answers: Mutex<Answers>,
    /// By key. Those who ask the same share one answer.
    asked: Mutex<HashMap<String, Arc<OnceCell<Reply>>>>,
    /// Read while a call is under way, so that writing waits for all of them.
    under_way: Arc<RwLock<()>>,
    by_model: Mutex<Table<ModelUse>>,
}

struct Call {
    provider: Arc<Provider>,
    model: String,
    key: String,
    body: Json,
}

impl Call {
    fn name(&self) -> String {
        format!("{}/{}", self.provider.name, self.model)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("not poisoned")
}

impl Ledger {
    pub fn new(store: Arc<Store>, answers: Answers, allowance: Allowance) -> Arc<Ledger> {
        let (asked, under_way, by_model) = Default::default();
        Arc::new(Ledger { allowance, store, answers: Mutex::new(answers), asked, under_way, by_model })
    }

    /// What the answers that this run used have cost, whenever they were paid for.
    pub fn uses(&self) -> Table<ModelUse> {
        let mut uses = locked(&self.by_model).clone();
        uses.sort_keys();
        uses
    }

    /// Waits for the calls that are being paid for, even if the run has ended without them.
    pub async fn settle(&self) {
        drop(self.under_way.write().await);
    }

    /// A new `round` asks the same again.
    pub async fn ask(
        self: &Arc<Self>,
        provider: &Arc<Provider>,
        model: &str,
        request: &Request,
        round: &Json,
    ) -> Result<Reply> {
        let body = provider.body(model, request);
        let key = hash::of(&("answer", provider.url.as_str(), &body, round));
        let cell = locked(&self.asked).entry(key.clone()).or_default().clone();
        let call = Call { provider: provider.clone(), model: model.to_owned(), key, body };
        cell.get_or_try_init(|| self.clone().obtain(call)).await.cloned()
    }

    async fn obtain(self: Arc<Self>, call: Call) -> Result<Reply> {
        let recorded = locked(&self.answers).get(&call.key);
        if let Some(reply) = recorded.map_or_else(|| self.store.recall(&call.key), |it| Ok(Some(it)))? {
            return self.record(call, reply, false);
        }
        let held = (call.provider.places.clone().acquire_owned().await?, self.under_way.clone().read_owned().await);
        self.check_allowance(&call)?;
        // As a task of its own, it outlives the step that asked.
        let paid = tokio::spawn(async move {
            let _held = held;
            let reply = call.provider.call(&call.body).await?;
            // This one is free to ask again, and a server with a larger context would answer.
            if reply.status != Status::TooLong {
                self.store.remember(&call.key, &reply)?;
            }
            self.record(call, reply, true)
        });
        paid.await?
    }

    fn check_allowance(&self, call: &Call) -> Result<()> {
        let (name, Call { provider, model, .. }) = (call.name(), call);
        let budget = match self.allowance {
            Allowance::Any => return Ok(()),
            Allowance::Offline => anyhow::bail!("no answer of {name} to this is on record, and the run is --offline"),
            Allowance::Budget(budget) => budget,
        };
        if provider.price(model).is_none() {
            let remedy = format!("add `prices.\"{model}\"` to your copy of providers/{}.toml", provider.name);
            return Err(bad_input(format!("--budget cannot hold, as {name} has no price"), remedy));
        }
        if locked(&self.by_model).get(&name).is_some_and(|it| it.cost.is_none()) {
            return Err(unfit(format!("--budget cannot hold, as {name} does not report its usage"), "leave it out"));
        }
        let spent = locked(&self.answers).cost(&name, |usage| provider.cost(model, Some(usage)));
        if spent >= budget { Err(Fault::BudgetSpent { spent, budget }.into()) } else { Ok(()) }
    }

    fn record(&self, call: Call, reply: Reply, is_new: bool) -> Result<Reply> {
        let (name, cost) = (call.name(), call.provider.cost(&call.model, reply.usage));
        let (mut by_model, usage) = (locked(&self.by_model), reply.usage.unwrap_or_default());
        let total = by_model.entry(name.clone()).or_insert_with(|| ModelUse { cost: Some(0.0), ..ModelUse::default() });
        total.calls += 1;
        total.new_calls += usize::from(is_new);
        total.tokens.add(usage.input, usage.output);
        total.cost = total.cost.zip(cost).map(|(sum, more)| sum + more);
        if !reply.served_by.is_empty() && total.served_by.insert(reply.served_by.clone()) && total.served_by.len() == 2
        {
            tracing::warn!("the answers of {name} come from more than one model; run.json names them");
        }
        let exchange = Exchange { key: call.key, model: name, request: call.body, reply, cost };
        locked(&self.answers).add(&exchange).map(|()| exchange.reply)
    }
}
