//! The figures of a report, whatever its format.

use anyhow::Result;
use serde::Serialize;

use super::content::{Bar, Chart, Rows};
use super::paired::Paired;
use super::rollouts::Score;
use super::wording::counted;
use crate::record::summary::Summary;

#[derive(Serialize)]
pub struct Figures {
    pub leaderboard: Vec<Bar>,
    pub scores: Vec<Score>,
    pub pairings: Vec<Pairing>,
    pub charts: Vec<Chart>,
    pub funnel: Chart,
    pub transforms: Chart,
}

/// The values of one field, compared two at a time for each value of another.
#[derive(Serialize)]
pub struct Pairing {
    pub compared: &'static str,
    pub within: &'static str,
    pub pairs: Vec<(String, Paired)>,
}

impl Figures {
    pub fn of(summary: &Summary, rows: &Rows) -> Result<Figures> {
        let charts = rows.charts()?;
        let pairing =
            |compared, within| anyhow::Ok(Pairing { compared, within, pairs: rows.comparisons(compared, within)? });
        Ok(Figures {
            leaderboard: rows.leaderboard(),
            scores: rows.scores()?,
            pairings: vec![pairing("agent", "setting")?, pairing("setting", "agent")?],
            charts,
            funnel: Chart::of_counts("Funnel", None, summary.funnel.clone().into_iter()),
            transforms: Chart::of_counts("Steps by operator", None, summary.transforms.clone().into_iter()),
        })
    }

    pub fn exposure_warning(&self) -> Option<String> {
        let exposed: usize = self.leaderboard.iter().map(|bar| bar.exposed).sum();
        let results = counted(exposed, "result");
        (exposed > 0).then(|| {
            format!(
                "For {results}, a copy of the correct code stayed in the agent's workspace (`reference_exposed`). \
                 The agent could have read the answer there, so rates that include such results may be too high."
            )
        })
    }
}
