//! Takes the examples that expose a bug out of a tree's documentation.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use crate::sandbox::Bounds;
use crate::store::Tree;
use crate::text::last_lines;
use crate::workshop::environment::Environment;
use crate::workshop::worker::{Worker, Workshop};

struct Failed {
    file: String,
    /// The same on the clean and the buggy tree, though several examples may share it.
    name: String,
    /// None if the toolchain cannot say which lines to take out.
    lines: Option<RangeInclusive<usize>>,
}

impl Environment {
    /// Gives the tree without them, and a note on each file where one had to stay.
    pub(super) async fn without_exposing_doctests(
        &self,
        workshop: &Workshop,
        worker: &mut Worker,
        tree: &Tree,
    ) -> Result<(Tree, BTreeSet<String>)> {
        let mut exposing = self.failed_doctests(worker, tree).await?;
        if !exposing.is_empty() {
            for broken in self.failed_doctests(worker, &self.tree).await? {
                let same = exposing.iter().position(|other| other.file == broken.file && other.name == broken.name);
                same.map(|index| exposing.remove(index));
            }
        }
        let (store, mut tree, mut staying) = (&workshop.store, tree.clone(), BTreeSet::new());
        for Failed { file, lines, .. } in exposing {
            match lines.zip(tree.read_if_present(store, &file)?) {
                Some((lines, bytes)) => tree = tree.with_files(store, [(file, blanked(&bytes, &lines))])?,
                None => drop(staying.insert(format!("{file}, in a doctest that fails with the bug"))),
            }
        }
        Ok((tree, staying))
    }

    async fn failed_doctests(&self, worker: &mut Worker, tree: &Tree) -> Result<Vec<Failed>> {
        let Some((command, failed)) = &self.toolchain.doctests else { return Ok(Vec::new()) };
        worker.reset(tree, &self.toolchain.keep)?;
        let output =
            worker.run(&worker.command_of(command)?, Bounds::seconds(self.machine.limits.setup_seconds)).await?;
        let log = output.log();
        ensure!(output.succeeded(), "the search for doctests {}{}", output.ending, last_lines(&log, 5));
        let read = |found: regex::Captures| {
            let text = |group| found.name(group).map_or("", |it| it.as_str());
            let lines = text("first").parse().ok().zip(text("last").parse().ok()).map(|(first, last)| first..=last);
            Failed { file: text("file").into(), name: text("name").into(), lines }
        };
        Ok(failed.captures_iter(&log).map(read).collect())
    }
}

/// The lines stay as empty ones, so that a case's location holds.
fn blanked(bytes: &[u8], lines: &RangeInclusive<usize>) -> Vec<u8> {
    let numbered = (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n'));
    let kept = numbered
        .flat_map(|(number, line)| line.iter().filter(move |byte| !lines.contains(&number) || b"\r\n".contains(byte)));
    kept.copied().collect()
}
