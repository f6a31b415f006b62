//! What a run and its child runs may spend together, and what their answers have cost.

use std::collections::{HashMap, HashSet};

use crate::record::answers::Exchange;
use crate::record::reply::Usage;

/// In US dollars.
#[derive(Default)]
pub struct Budget {
    pub limit: f64,
    counted: HashSet<String>,
    cost: f64,
    /// By model, the usage of the answers that had no price when they were written.
    unpriced: HashMap<String, Vec<Usage>>,
}

impl Budget {
    pub fn new(limit: f64) -> Budget {
        Budget { limit, ..Budget::default() }
    }

    /// An answer counts once, however many folders hold it.
    pub fn count(&mut self, exchange: &Exchange) {
        if self.counted.insert(exchange.key.clone()) {
            match exchange.cost {
                Some(cost) => self.cost += cost,
                None => self.unpriced.entry(exchange.model.clone()).or_default().extend(exchange.reply.usage),
            }
        }
    }

    /// Shards do not know of each other, so each that asked a question has paid for it.
    pub fn count_shards(&mut self, exchanges: impl Iterator<Item = Exchange>) {
        let mut seen = HashSet::new();
        for exchange in exchanges {
            self.count(&exchange);
            if !seen.insert(exchange.key) {
                self.cost += exchange.cost.unwrap_or(0.0);
            }
        }
    }

    /// For one of `shards`: an even part of what the answers so far have left. Those answers are free to it.
    pub fn share(self, shards: usize) -> Budget {
        let limit = (self.limit - self.cost).max(0.0) / shards.max(1) as f64;
        Budget { limit, counted: self.counted, ..Budget::default() }
    }

    /// The answers of `model` that had no price get `price`.
    pub fn spent(&self, model: &str, price: impl Fn(Usage) -> Option<f64>) -> f64 {
        self.cost + self.unpriced.get(model).into_iter().flatten().filter_map(|it| price(*it)).sum::<f64>()
    }
}
