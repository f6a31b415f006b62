//! What a spec asks of Slurm.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::bad_input;
use crate::source::{Json, Source};

pub const MOST_SHARDS: usize = 10_000;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slurm {
    /// How many tasks the job array has. 4 by default.
    #[schemars(range(min = 1, max = MOST_SHARDS))]
    pub shards: Option<usize>,
    /// By default the cluster's.
    pub partition: Option<String>,
    /// The account to charge.
    pub account: Option<String>,
    /// The limit on each job, as `sbatch` takes it, such as `2:00:00`.
    pub time: Option<String>,
    /// For each job, such as `8G`.
    pub memory: Option<String>,
    /// The cores of each job, and so its default for `--jobs`.
    #[schemars(range(min = 1))]
    pub cpus: Option<u16>,
    /// How often a job is submitted before the run gives up. 3 by default.
    #[schemars(range(min = 1))]
    pub attempts: Option<usize>,
    /// Further flags of `sbatch`, such as `--qos=long`.
    pub options: Option<Vec<String>>,
}

impl Slurm {
    /// With the keys that it lacks taken from `other`.
    pub fn over(self, other: &Slurm) -> Slurm {
        let other = other.clone();
        Slurm {
            shards: self.shards.or(other.shards),
            partition: self.partition.or(other.partition),
            account: self.account.or(other.account),
            time: self.time.or(other.time),
            memory: self.memory.or(other.memory),
            cpus: self.cpus.or(other.cpus),
            attempts: self.attempts.or(other.attempts),
            options: self.options.or(other.options),
        }
    }

    /// From flags of the form `KEY=VALUE`.
    pub fn from_flags(flags: &[String]) -> Result<Slurm> {
        let mut table = serde_json::Map::new();
        for flag in flags {
            let malformed = || bad_input(format!("`--slurm {flag}` has no value"), "write --slurm KEY=VALUE");
            let (key, value) = flag.split_once('=').ok_or_else(malformed)?;
            let value = match key {
                "shards" | "cpus" | "attempts" => value.parse::<i64>().map_or(value.into(), Json::from),
                "options" => shlex::split(value).ok_or_else(malformed)?.into(),
                _ => value.into(),
            };
            table.insert(key.to_owned(), value);
        }
        let source = Source::new("--slurm".into(), None, toml::to_string(&table)?.as_bytes())?;
        Ok(source.parse()?)
    }
}
