//! Cuts a test's table of inputs down to one row that fails, which only running the test can tell.

use std::time::Duration;

use anyhow::Result;

use super::scene::{Scene, Sighting};
use crate::store::Tree;
use crate::syntax::File;
use crate::syntax::excerpt::tables::Table;
use crate::toolchain::outcome::{Failure, Outcome};
use crate::workshop::worker::Workshop;

/// Each list that turns out to be one value costs a run.
const MOST_TABLES: usize = 2;

/// Runs of one test function.
pub struct Trials<'a> {
    pub workshop: &'a Workshop,
    pub scene: &'a Scene<'a>,
    /// With the tests.
    pub fixed: &'a Tree,
    pub function: &'a str,
    pub time: Duration,
    pub is_fast: bool,
}

pub struct Narrowed {
    /// The buggy tree, in which the table has one row.
    pub tree: Tree,
    pub failure: Failure,
    /// False if nobody asked.
    pub other_rows_fail: bool,
}

/// A table, and where it is.
struct Placed<'a> {
    path: &'a str,
    file: &'a File,
    table: &'a Table,
}

impl Trials<'_> {
    /// None if the test has no table of which one row passes with the fix, and fails without it.
    pub async fn narrow(&self, sighting: &Sighting<'_>, tries_other_rows: bool) -> Result<Option<Narrowed>> {
        let Some((path, excerpt)) = &sighting.excerpt else { return Ok(None) };
        let Some(file) = self.scene.parse(path)? else { return Ok(None) };
        let mut members = file.members(Some(&excerpt.span), !self.scene.environment.is_for_tests(path));
        members.retain(|member| member.declares.iter().any(|name| excerpt.needs.contains(name)));
        let spans: Vec<_> = members.into_iter().map(|member| member.span).chain([excerpt.span.clone()]).collect();
        let clues = format!("{}\n{}", sighting.failure.test, sighting.failure.text);
        for table in file.tables(&spans, &clues).iter().take(MOST_TABLES) {
            let placed = Placed { path, file: &file, table };
            let Some((row, tree, failure)) = self.failing_row(&placed).await? else { continue };
            let others: Vec<usize> = (0..table.rows()).filter(|other| *other != row).collect();
            let other_rows_fail = tries_other_rows && self.fails_with(&placed, &others).await?;
            return Ok(Some(Narrowed { tree, failure, other_rows_fail }));
        }
        Ok(None)
    }

    /// Tries the likeliest row, and then halves the rest.
    async fn failing_row(&self, placed: &Placed<'_>) -> Result<Option<(usize, Tree, Failure)>> {
        if !self.passes_with_fix(placed, 0).await? {
            return Ok(None);
        }
        if self.may_fail_with(placed, &[0]).await?
            && let Some((tree, failure)) = self.failure_with(placed, &[0]).await?
        {
            return Ok(Some((0, tree, failure)));
        }
        let all: Vec<usize> = (1..placed.table.rows()).collect();
        let mut rows = all.as_slice();
        while rows.len() > 1 {
            let (first, second) = rows.split_at(rows.len() / 2);
            rows = if self.fails_with(placed, first).await? { first } else { second };
        }
        match self.failure_with(placed, rows).await? {
            Some((tree, failure)) if self.passes_with_fix(placed, rows[0]).await? => Ok(Some((rows[0], tree, failure))),
            _ => Ok(None),
        }
    }

    fn with_rows(&self, Placed { path, file, table }: &Placed<'_>, rows: &[usize]) -> Result<Tree> {
        self.scene.tree.with_files(self.scene.store, [(path.to_string(), file.with_rows(table, rows)?)])
    }

    async fn run(&self, tree: &Tree) -> Result<Outcome> {
        self.scene.environment.run_alone(self.workshop, tree, Some(&[self.function.to_owned()]), self.time).await
    }

    /// None where the build tool must tell.
    async fn run_quickly(&self, tree: &Tree) -> Option<Outcome> {
        let environment = self.is_fast.then_some(self.scene.environment)?;
        let outcome = environment.run_trusted(self.workshop, tree, &[self.function.to_owned()], self.time).await?;
        outcome.breakdown.is_none().then_some(outcome)
    }

    async fn may_fail_with(&self, placed: &Placed<'_>, rows: &[usize]) -> Result<bool> {
        Ok(self.run_quickly(&self.with_rows(placed, rows)?).await.is_none_or(|outcome| !outcome.is_pass()))
    }

    /// The failure that is shown is always the build tool's, so the search for it need not be.
    async fn fails_with(&self, placed: &Placed<'_>, rows: &[usize]) -> Result<bool> {
        match self.run_quickly(&self.with_rows(placed, rows)?).await {
            Some(outcome) => Ok(outcome.failures().any(|failure| failure.counts)),
            None => Ok(self.failure_with(placed, rows).await?.is_some()),
        }
    }

    async fn passes_with_fix(&self, placed: &Placed<'_>, row: usize) -> Result<bool> {
        let Scene { store, environment, .. } = self.scene;
        let fixed =
            environment.grafted_with_helpers(store, &self.with_rows(placed, &[row])?, self.fixed, self.scene.tree)?;
        let outcome = match self.run_quickly(&fixed).await.filter(Outcome::is_pass) {
            Some(outcome) => outcome,
            None => self.run(&fixed).await?,
        };
        Ok(outcome.is_pass() && !outcome.results.is_empty())
    }

    async fn failure_with(&self, placed: &Placed<'_>, rows: &[usize]) -> Result<Option<(Tree, Failure)>> {
        let tree = self.with_rows(placed, rows)?;
        let outcome = self.run(&tree).await?;
        let failure = outcome.failures().find(|failure| failure.counts).filter(|_| outcome.breakdown.is_none());
        Ok(failure.cloned().map(|failure| (tree, failure)))
    }
}
