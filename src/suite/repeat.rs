//! Runs tests again and again, by a quicker way where that gives the same failures.

use std::time::Duration;

use anyhow::Result;

use super::Suite;
use super::direct::DirectRun;
use super::lines::Reach;
use super::runner::Request;
use super::screen::Part;
use crate::store::Tree;
use crate::toolchain::outcome::Outcome;
use crate::workshop::worker::Workshop;

pub enum Shortcut {
    /// Only the methods that run the tree's edit, as one list.
    Parts(Vec<Part>),
    /// The direct runner, told that nobody reads the traces.
    Brief,
}

impl Suite {
    /// A shortcut with its outcome, if it gives just the `known` identities, or else shows that the tests vary.
    pub async fn shortcut(
        &self,
        workshop: &Workshop,
        request: Request<'_>,
        untransformed: &Tree,
        known: &[String],
    ) -> Result<Option<(Shortcut, Outcome)>> {
        if !self.is_fast(request) || request.fresh {
            return Ok(None);
        }
        let shortcut = if self.environment.toolchain.direct.is_some() {
            Shortcut::Brief
        } else if request.tree.id == self.environment.tree.id && self.runs_lists() {
            Shortcut::Parts(Vec::from_iter(request.tests.iter().map(|test| (test.clone(), Reach::WHOLE))))
        } else {
            let Some(parts) = self.parts_to_repeat(workshop, request, untransformed).await? else { return Ok(None) };
            Shortcut::Parts(parts)
        };
        let outcome = self.run_shortcut(workshop, request, &shortcut).await?;
        if outcome.breakdown.is_some() {
            return Ok(None);
        }
        // If the shortcut is what changes the result, it does so each time.
        let stands = outcome.identities() == known || {
            let again = self.run_shortcut(workshop, request, &shortcut).await?;
            again.breakdown.is_none() && again.identities() != outcome.identities()
        };
        Ok(stands.then_some((shortcut, outcome)))
    }

    /// Gives the first of `times` more runs that differs from `first`.
    pub async fn differing_repeat(
        &self,
        workshop: &Workshop,
        request: Request<'_>,
        shortcut: Option<&Shortcut>,
        first: &Outcome,
        times: usize,
    ) -> Result<Option<Outcome>> {
        for _ in 0..times {
            let quick = match shortcut {
                Some(shortcut) => Some(self.run_shortcut(workshop, request, shortcut).await?),
                None => None,
            };
            // Only `run` tells the tree's breakdown from the machine's.
            let outcome = match quick.filter(|outcome| outcome.breakdown.is_none()) {
                Some(outcome) => outcome,
                None => self.run(workshop, request).await?,
            };
            if outcome.breakdown.is_some() || outcome.identities() != first.identities() {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    async fn run_shortcut(&self, workshop: &Workshop, request: Request<'_>, shortcut: &Shortcut) -> Result<Outcome> {
        let (environment, tree) = (&self.environment, request.tree);
        match shortcut {
            Shortcut::Parts(parts) => self.run_parts(workshop, tree, parts, false).await,
            Shortcut::Brief => {
                let run = DirectRun { is_brief: true, ..self.direct_run(request.tests, Duration::ZERO)? };
                environment.run_direct(workshop, tree, tree.id == environment.tree.id, run).await
            }
        }
    }
}
