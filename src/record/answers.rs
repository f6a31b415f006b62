//! `answers.jsonl`: each exchange with a model, written as it ends. With it a run can be repeated without a key.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::reply::Reply;
use super::{ANSWERS, children, lines, read_lines};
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
    /// The keys that this folder's own file has, or must not get.
    written: HashSet<String>,
}

/// A line that a killed run left unfinished is passed over, and its answer is taken from the cache.
pub fn exchanges(dir: &Path) -> impl Iterator<Item = Exchange> + use<> {
    read_lines(&dir.join(ANSWERS)).into_iter().flatten().flatten()
}

/// Those of a run and of its child runs, each once.
pub fn exchanges_under(dir: &Path) -> impl Iterator<Item = Exchange> + use<> {
    let mut seen = HashSet::new();
    let all = [dir.to_owned()].into_iter().chain(children::under(dir)).flat_map(|dir| exchanges(&dir));
    all.filter(move |exchange| seen.insert(exchange.key.clone()))
}

impl Answers {
    /// `lenders` are other run folders, whose answers may be used too.
    pub fn open<P: AsRef<Path>>(dir: &Path, lenders: impl IntoIterator<Item = P>) -> Answers {
        let lent = lenders.into_iter().flat_map(|lender| exchanges(lender.as_ref()));
        let known = lent.map(|it| (it.key, it.reply)).collect();
        let mut answers = Answers { path: dir.join(ANSWERS), known, written: HashSet::new() };
        for exchange in exchanges(dir) {
            answers.written.insert(exchange.key.clone());
            answers.known.insert(exchange.key, exchange.reply);
        }
        answers
    }

    /// For a shard: another folder's answers are used, and are never written into this one.
    pub fn borrow(&mut self, dir: &Path) {
        for exchange in exchanges(dir) {
            self.written.insert(exchange.key.clone());
            self.known.insert(exchange.key, exchange.reply);
        }
    }

    /// Makes a shard's answers this folder's own, even those that no result needs. The first answer to a question holds.
    pub fn adopt(&mut self, shard: &Path) -> Result<()> {
        for exchange in exchanges_under(shard) {
            self.add(&exchange)?;
            self.known.entry(exchange.key).or_insert(exchange.reply);
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<Reply> {
        self.known.get(key).cloned()
    }

    pub fn add(&mut self, exchange: &Exchange) -> Result<()> {
        if self.written.insert(exchange.key.clone()) {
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
