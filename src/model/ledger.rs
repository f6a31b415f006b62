//! Every model call of a run goes through here, so that none is paid for twice and a budget holds.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::sync::{OnceCell, RwLock, Semaphore};

use super::budget::Budget;
use super::provider::Provider;
use super::wire::{Call, Response};
use super::{OutputLimit, Request, locked};
use crate::fault::{Fault, bad_input, unfit};
use crate::hash;
use crate::record::answers::{Answers, Exchange};
use crate::record::reply::{Reply, ReplyStatus};
use crate::record::summary::ModelUse;
use crate::source::{Json, Table};
use crate::store::Store;

/// Which new calls may be made.
pub enum Allowance {
    Any,
    Budget(Mutex<Budget>),
    Offline,
}

/// What a run shares with its child runs.
struct Account {
    allowance: Allowance,
    store: Arc<Store>,
    /// By key. Those who ask the same share one answer.
    asked: Mutex<HashMap<String, Arc<OnceCell<Reply>>>>,
    /// By provider, the places for calls under way.
    places: Mutex<HashMap<String, Arc<Semaphore>>>,
}

pub struct Ledger {
    account: Arc<Account>,
    /// Its totals include those of this one.
    parent: Option<Arc<Ledger>>,
    answers: Mutex<Answers>,
    /// Read while a call is under way, so that writing waits for all of them.
    under_way: Arc<RwLock<()>>,
    by_model: Mutex<Table<ModelUse>>,
    /// The keys of the answers in `by_model`.
    counted: Mutex<HashSet<String>>,
}

/// Whom a call goes to, and the key that its answer is kept under.
#[derive(Clone)]
pub struct Address {
    pub provider: Arc<Provider>,
    pub model: String,
    pub key: String,
}

impl Address {
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider.name, self.model)
    }
}

impl Ledger {
    pub fn new(store: Arc<Store>, answers: Answers, allowance: Allowance) -> Arc<Ledger> {
        let (asked, places) = Default::default();
        Ledger::on(Arc::new(Account { allowance, store, asked, places }), None, answers)
    }

    pub fn for_child(self: &Arc<Self>, answers: Answers) -> Arc<Ledger> {
        Ledger::on(self.account.clone(), Some(self.clone()), answers)
    }

    fn on(account: Arc<Account>, parent: Option<Arc<Ledger>>, answers: Answers) -> Arc<Ledger> {
        let (under_way, by_model, counted) = Default::default();
        Arc::new(Ledger { account, parent, answers: Mutex::new(answers), under_way, by_model, counted })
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

    pub fn is_offline(&self) -> bool {
        matches!(self.account.allowance, Allowance::Offline)
    }

    /// The answer is kept under `known_as`. A new `round` asks the same again.
    pub async fn ask(
        self: &Arc<Self>,
        provider: &Arc<Provider>,
        model: &str,
        request: &Request,
        known_as: &Request,
        round: &Json,
    ) -> Result<Reply> {
        let call = provider.call_for(model, request);
        let entry_for = |tokens: u32| {
            let known_as = Request { limit: OutputLimit { tokens, usual: None }, ..known_as.clone() };
            let key =
                hash::of(&("answer", provider.url_of(call.endpoint).as_str(), provider.body(model, &known_as), round));
            Address { provider: provider.clone(), model: model.to_owned(), key }
        };
        let entry = entry_for(request.limit.tokens);
        let recorded = self.recorded(&entry.key);
        if recorded.is_none()
            && let Some(earlier) = call.usual_limit.map(entry_for)
            && let Some(reply) = self.standing_under_a_lower_limit(&earlier.key)?
        {
            let mut body = call.body;
            body[&provider.file.limit_key] = call.usual_limit.into();
            return self.record(&earlier, body, reply, false);
        }
        let body = call.body.clone();
        let reply = match recorded {
            Some(reply) => reply,
            None => {
                let cell = locked(&self.account.asked).entry(entry.key.clone()).or_default().clone();
                cell.get_or_try_init(|| self.clone().obtain(entry.clone(), call)).await?.clone()
            }
        };
        // Another child run may have obtained it, and this folder must have it too.
        self.record(&entry, body, reply, false)
    }

    fn recorded(&self, key: &str) -> Option<Reply> {
        let mut ledgers = std::iter::successors(Some(self), |ledger| ledger.parent.as_deref());
        ledgers.find_map(|ledger| locked(&ledger.answers).get(key))
    }

    /// An answer from before the provider had a limit of its own. One that the lower limit cut off is only replayed.
    fn standing_under_a_lower_limit(&self, key: &str) -> Result<Option<Reply>> {
        let reply = self.recorded(key).map_or_else(|| self.account.store.recall(key), |reply| Ok(Some(reply)))?;
        Ok(reply.filter(|reply| reply.status != ReplyStatus::Truncated || self.is_offline()))
    }

    async fn obtain(self: Arc<Self>, entry: Address, call: Call) -> Result<Reply> {
        if let Some(reply) = self.account.store.recall(&entry.key)? {
            return Ok(reply);
        }
        self.pay(entry, call, |ledger, entry, call, response| {
            if response.reply.status == ReplyStatus::Invalid {
                anyhow::bail!("{} rejected the request: {}", entry.provider.name, response.reply.text);
            }
            // This one is free to ask again, and a server with a larger context would answer.
            if response.reply.status != ReplyStatus::TooLong {
                ledger.account.store.remember_from_elsewhere(&entry.key, &response.reply)?;
            }
            ledger.record(entry, call.body, response.reply, true)
        })
        .await
    }

    /// An agent's call. Each repeats the whole conversation, so only the cache keeps the answer's text.
    pub async fn relay(self: Arc<Self>, entry: Address, call: Call) -> Result<Response> {
        if let Some(response) = self.account.store.recall::<Response>(&entry.key)? {
            return self.count(&entry, &response.reply, false).map(|()| response);
        }
        self.pay(entry, call, |ledger, entry, _, response| {
            if response.body.is_some() {
                ledger.account.store.remember_from_elsewhere(&entry.key, &response)?;
                ledger.count(entry, &response.reply, true)?;
            }
            Ok(response)
        })
        .await
    }

    pub fn count(&self, entry: &Address, reply: &Reply, is_new: bool) -> Result<()> {
        self.record(entry, Json::Null, reply.without_text(), is_new).map(drop)
    }

    async fn pay<T: Send + 'static>(
        self: Arc<Self>,
        entry: Address,
        mut call: Call,
        keep: fn(&Ledger, &Address, Call, Response) -> Result<T>,
    ) -> Result<T> {
        let own_places = entry.provider.places.clone();
        let places = locked(&self.account.places).entry(entry.provider.name.clone()).or_insert(own_places).clone();
        let held = (places.acquire_owned().await?, self.under_way.clone().read_owned().await);
        self.check_allowance(&entry)?;
        // As a task of its own, it outlives the step that asked.
        let paid = tokio::spawn(async move {
            let _held = held;
            let response = entry.provider.call(&mut call).await?;
            keep(&self, &entry, call, response)
        });
        paid.await?
    }

    fn check_allowance(&self, call: &Address) -> Result<()> {
        let (name, Address { provider, model, .. }) = (call.name(), call);
        let budget = match &self.account.allowance {
            Allowance::Any => return Ok(()),
            Allowance::Offline => anyhow::bail!("no answer of {name} to this is on record, and the run is --offline"),
            Allowance::Budget(budget) => locked(budget),
        };
        if provider.price(model).is_none() {
            let remedy = format!("add `prices.\"{model}\"` to your copy of providers/{}.toml", provider.name);
            return Err(bad_input(format!("--budget cannot hold, as {name} has no price"), remedy));
        }
        if locked(&self.by_model).get(&name).is_some_and(|it| it.cost.is_none()) {
            return Err(unfit(format!("--budget cannot hold, as {name} does not report its usage"), "leave it out"));
        }
        let spent = budget.spent(&name, |usage| provider.cost(model, Some(usage)));
        if spent >= budget.limit { Err(Fault::BudgetSpent { spent, budget: budget.limit }.into()) } else { Ok(()) }
    }

    fn record(&self, call: &Address, request: Json, reply: Reply, is_new: bool) -> Result<Reply> {
        let cost = call.provider.cost(&call.model, reply.usage);
        let exchange = Exchange { key: call.key.clone(), model: call.name(), request, reply, cost };
        self.add_to_totals(&exchange, is_new);
        if let Allowance::Budget(budget) = &self.account.allowance {
            locked(budget).count(&exchange);
        }
        locked(&self.answers).add(&exchange).map(|()| exchange.reply)
    }

    fn add_to_totals(&self, exchange: &Exchange, is_new: bool) {
        let Exchange { key, model, reply, cost, .. } = exchange;
        if !locked(&self.counted).insert(key.clone()) {
            return;
        }
        let (mut by_model, usage) = (locked(&self.by_model), reply.usage.unwrap_or_default());
        let total =
            by_model.entry(model.clone()).or_insert_with(|| ModelUse { cost: Some(0.0), ..ModelUse::default() });
        total.calls += 1;
        total.new_calls += usize::from(is_new);
        total.tokens.add(usage.input, usage.output);
        total.cost = total.cost.zip(*cost).map(|(sum, more)| sum + more);
        let is_another_model = !reply.served_by.is_empty() && total.served_by.insert(reply.served_by.clone());
        match &self.parent {
            Some(parent) => parent.add_to_totals(exchange, is_new),
            None if is_another_model && total.served_by.len() == 2 => {
                tracing::warn!("the answers of {model} come from more than one model; run.json names them");
            }
            None => {}
        }
    }
}
