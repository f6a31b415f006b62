//! `answers.jsonl`: each exchange with a model, written as it ends. With it a run can be repeated without a key.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::reply::{Reply, Usage};
use super::{ANSWERS, lines, read_lines};
use crate::source::Json;

#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub key: String,
    pub model: String,
    pub request: Json,
    pub reply: Reply,
    /// In US dollars; none if it is unknown.
    pub cost: Option<f64>,
}

pub struct Answers {
    path: PathBuf,
    known: HashMap<String, Reply>,
    /// The keys in this folder's own file.
    written: HashSet<String>,
    borrowed: HashSet<String>,
    cost: f64,
    /// By model, the usage of the answers that had no price when they were written.
    unpriced: HashMap<String, Vec<Usage>>,
}

/// A line that a killed run left unfinished is passed over, and its answer is taken from the cache.
fn exchanges(dir: &Path) -> impl Iterator<Item = Exchange> + use<> {
    read_lines(&dir.join(ANSWERS)).into_iter().flatten().flatten()
}

impl Answers {
    /// `lender` is another run folder, whose answers may be used too.
    pub fn open(dir: &Path, lender: Option<&Path>) -> Answers {
        let known = lender.into_iter().flat_map(exchanges).map(|it| (it.key, it.reply)).collect();
        let (written, borrowed, cost, unpriced) = Default::default();
        let mut answers = Answers { path: dir.join(ANSWERS), known, written, borrowed, cost, unpriced };
        for exchange in exchanges(dir) {
            answers.is_new(&exchange);
            answers.known.insert(exchange.key, exchange.reply);
        }
        answers
    }

    /// For a shard: another folder's answers are used, and never count as this one's. Gives what they cost.
    pub fn borrow(&mut self, dir: &Path) -> f64 {
        let mut cost = 0.0;
        for exchange in exchanges(dir) {
            if self.borrowed.insert(exchange.key.clone()) {
                cost += exchange.cost.unwrap_or(0.0);
            }
            self.known.insert(exchange.key, exchange.reply);
        }
        (self.written, self.cost, self.unpriced) = Default::default();
        exchanges(self.path.parent().unwrap_or(dir)).for_each(|it| _ = self.is_new(&it));
        cost
    }

    /// Makes shards' answers this folder's own, even those that no result needs. Where several asked the same, the
    /// first answer holds and each counts as paid for.
    pub fn adopt<P: AsRef<Path>>(&mut self, dirs: impl IntoIterator<Item = P>) -> Result<()> {
        let mut seen = HashSet::new();
        for exchange in dirs.into_iter().flat_map(|it| exchanges(it.as_ref())) {
            self.add(&exchange)?;
            if !seen.insert(exchange.key.clone()) {
                self.cost += exchange.cost.unwrap_or(0.0);
            }
            self.known.entry(exchange.key).or_insert(exchange.reply);
        }
        Ok(())
    }

    /// Counts an exchange, unless it was counted before.
    fn is_new(&mut self, exchange: &Exchange) -> bool {
        let is_new = !self.borrowed.contains(&exchange.key) && self.written.insert(exchange.key.clone());
        match exchange.cost {
            _ if !is_new => {}
            Some(cost) => self.cost += cost,
            None => self.unpriced.entry(exchange.model.clone()).or_default().extend(exchange.reply.usage),
        }
        is_new
    }

    pub fn get(&self, key: &str) -> Option<Reply> {
        self.known.get(key).cloned()
    }

    /// Of the answers in the folder. Those of `model` that had no price get `price`.
    pub fn cost(&self, model: &str, price: impl Fn(Usage) -> Option<f64>) -> f64 {
        self.cost + self.unpriced.get(model).into_iter().flatten().filter_map(|it| price(*it)).sum::<f64>()
    }

    pub fn add(&mut self, exchange: &Exchange) -> Result<()> {
        if self.is_new(exchange) {
            self.append(&lines([exchange])?).with_context(|| format!("writing {}", self.path.display()))?;
        }
        Ok(())
    }

    fn append(&self, line: &[u8]) -> std::io::Result<()> {
        let mut file = File::options().create(true).read(true).append(true).open(&self.path)?;
        let mut last = [b'\n'];
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        file.write_all(&[if last == [b'\n'] { &b""[..] } else { b"\n" }, line].concat())
    }
}
