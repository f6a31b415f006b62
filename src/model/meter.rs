//! The model calls of one attempt of an agent: their keys, their limit, and the time that they are charged.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::task::JoinSet;

use super::echoes::Echoes;
use super::ledger::{Address, Ledger};
use super::recorder::Recorder;
use super::wire::{Call, Response};
use super::{locked, turns};
use crate::hash;
use crate::record::attempt::{Answered, AttemptLimits};
use crate::record::conversation::Conversation;
use crate::source::Json;

/// A limit that an attempt has reached.
#[derive(Clone, Copy)]
pub enum Spent {
    Time,
    Calls(usize),
}

pub struct Meter {
    ledger: Arc<Ledger>,
    /// Its key is that of the attempt. None for an agent without a model.
    pub model: Option<Address>,
    limits: AttemptLimits,
    started: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Time that was not the agent's: faults, pauses and queues. A recalled answer's first duration is taken off.
    credit: f64,
    waiting: usize,
    last_wait: Option<Instant>,
    last_delivered: Option<Instant>,
    /// How many calls there have been, by their place in a conversation.
    places: HashMap<String, usize>,
    /// Calls whose answer the agent has not had yet, by their exact request. If it asks again, it joins in.
    pending: HashMap<String, Pending>,
    /// They keep the calls going that the agent has given up on, which would otherwise hold their places in the pool.
    drivers: JoinSet<()>,
    answered: Vec<Answered>,
    recorder: Recorder,
    echoes: Echoes,
    spent: Option<Spent>,
    fault: Option<anyhow::Error>,
    last_rejection: Option<String>,
}

#[derive(Clone)]
struct Pending {
    key: String,
    since: Instant,
    answer: Shared<BoxFuture<'static, Option<Response>>>,
}

/// Notes the end of a wait, even if the agent gave up on it.
struct Waiting<'a>(&'a Mutex<State>, Instant);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = locked(self.0);
        state.credit += self.1.elapsed().as_secs_f64();
        (state.waiting, state.last_wait) = (state.waiting - 1, Some(Instant::now()));
    }
}

impl Meter {
    pub fn start(ledger: Arc<Ledger>, model: Option<Address>, limits: AttemptLimits) -> Meter {
        Meter { ledger, model, limits, started: Instant::now(), state: Arc::default() }
    }

    /// None if the attempt is over, by a limit or a fault.
    pub async fn call(&self, mut call: Call) -> Option<Response> {
        let (exact, wanted_back) = (hash::of(&call.body), &self.model.as_ref()?.provider.file.wants_back);
        locked(&self.state).echoes.restore(&mut call);
        let (asked, endpoint, is_streamed) = (turns::asked(&call), call.endpoint, call.is_streamed());
        let Pending { key, answer, .. } = self.join(&exact, call)?;
        let waiting = Waiting(&self.state, Instant::now());
        let response = answer.await;
        drop(waiting);
        let (mut state, response) = (locked(&self.state), response?);
        if state.pending.remove(&exact).is_some() {
            state.credit -= response.seconds;
            state.last_delivered = Some(Instant::now());
            state.last_rejection = response.rejection().map(str::to_owned);
            if let Some(body) = &response.body {
                state.answered.push(Answered { key, reply: response.reply.without_text() });
                if !wanted_back.is_empty() {
                    state.echoes.note(wanted_back, is_streamed, body);
                }
                state.recorder.add(asked, turns::said(endpoint, is_streamed, body), &response.reply);
            }
        }
        Some(response)
    }

    fn join(&self, exact: &str, call: Call) -> Option<Pending> {
        let (model, is_over) = (self.model.as_ref()?, !matches!(self.peek(), Ok(None)));
        let mut state = locked(&self.state);
        if is_over {
            return None;
        }
        if !state.pending.contains_key(exact) {
            if state.places.values().sum::<usize>() >= self.limits.calls {
                state.spent = Some(Spent::Calls(self.limits.calls));
                return None;
            }
            let place = place_of(&call);
            let nth = *state.places.entry(place.clone()).and_modify(|it| *it += 1).or_insert(1);
            let key = hash::of(&(&model.key, place, nth));
            let relayed = self.ledger.clone().relay(Address { key: key.clone(), ..model.clone() }, call);
            let shared = Arc::downgrade(&self.state);
            let noted = move |error| shared.upgrade().map(|it| _ = locked(&it).fault.get_or_insert(error));
            let answer = relayed.map(|it| it.map_err(noted).ok()).boxed().shared();
            state.drivers.spawn(answer.clone().map(drop));
            state.pending.insert(exact.to_owned(), Pending { key, since: Instant::now(), answer });
        }
        state.waiting += 1;
        state.pending.get(exact).cloned()
    }

    /// The agent's own time so far.
    pub fn seconds(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() - locked(&self.state).credit).max(0.0)
    }

    pub fn seconds_left(&self) -> f64 {
        (self.limits.seconds - self.seconds()).max(0.0)
    }

    /// While a call is under way, nobody knows yet whose time is passing.
    fn peek(&self) -> Result<Option<Spent>, ()> {
        let (is_late, state) = (self.seconds() >= self.limits.seconds, locked(&self.state));
        let spent = state.spent.or((is_late && state.waiting == 0).then_some(Spent::Time));
        if state.fault.is_some() { Err(()) } else { Ok(spent) }
    }

    /// The limit that has ended the attempt, or the fault that has.
    pub fn check(&self) -> Result<Option<Spent>> {
        self.peek().map_err(|()| {
            let fault = locked(&self.state).fault.replace(anyhow!("the model could not be reached"));
            fault.expect("there is a fault")
        })
    }

    /// When the agent last heard from its model. None while it waits for it.
    pub fn idle_since(&self) -> Option<Instant> {
        let state = locked(&self.state);
        (state.waiting == 0).then(|| state.last_wait.unwrap_or(self.started))
    }

    /// How long ago it made the calls that it has no answer to, if one of them came after its last answer.
    pub fn longest_unanswered(&self) -> Option<Duration> {
        let state = locked(&self.state);
        let open = state.pending.values().filter(|it| state.last_delivered.is_none_or(|last| it.since > last));
        open.map(|it| it.since.elapsed()).max()
    }

    pub fn answered(&self) -> Vec<Answered> {
        locked(&self.state).answered.clone()
    }

    /// Says how the latest reply broke the agent's format.
    pub fn note_slip(&self, slip: String) {
        locked(&self.state).recorder.note_slip(slip);
    }

    /// None for an agent without a model.
    pub fn take_conversation(&self, agent: &str, version: &str) -> Option<Conversation> {
        let model = self.model.as_ref()?.name();
        Some(std::mem::take(&mut locked(&self.state).recorder).finish(agent, version, model))
    }

    /// Why the provider would not take the latest request.
    pub fn last_rejection(&self) -> Option<String> {
        locked(&self.state).last_rejection.clone()
    }
}

/// A resumed attempt repeats its requests, but for the times and ids in what its tools print. So a call is known by how
/// its conversation opened, without the words that hold digits, and by how far it has got.
fn place_of(call: &Call) -> String {
    let turns = ["messages", "input"].iter().map(|key| &call.body[key]).find(|it| !it.is_null()).unwrap_or(&Json::Null);
    let turns = crate::source::items(turns);
    let is_given = |turn: &&Json| turn["role"].as_str().is_some_and(|it| it != "assistant") || turn.is_string();
    let opening: String = turns.iter().take_while(is_given).map(Json::to_string).collect();
    let words =
        opening.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.contains(|it: char| it.is_ascii_digit()));
    let tools = call.body["tools"].as_array().map_or(0, Vec::len);
    hash::of(&(call.endpoint.path(), call.is_streamed(), tools, turns.len(), words.collect::<String>()))
}
