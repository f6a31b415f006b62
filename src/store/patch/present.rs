//! Finds the changes of a hunk that the file has already. An agent's diff against the base commit holds whatever the
//! task's image had changed before the agent started.

use std::collections::BTreeMap;

use super::hunk::{Hunk, Line, Reading, Sign};
use super::matching::{File, Likeness, Pattern};

/// The hunk, with the changes that the file has turned into context. None if the file has none of them.
pub fn remainder(file: &File, hunk: &Hunk) -> Option<Hunk> {
    let distance = |place: usize| hunk.start.map(|start| place.abs_diff(start.saturating_sub(1)));
    let nearest_unchanged = hunk.readings.iter().flat_map(|reading| old_places(file, reading)).map(distance).min();
    // Without context, new lines that the file has may as well be other lines that look the same.
    for reading in hunk.readings.iter().filter(|reading| !reading.lines.iter().all(Line::is_change)) {
        let runs = runs(&reading.lines);
        // Old lines that are whole win, as with git. Only lines that were added at an end of the file leave them so.
        let wins = |fit: &Fit| match nearest_unchanged {
            None => true,
            Some(other) => other.is_some() && distance(fit.start) <= other && fit.adds_at_an_end(file, &runs),
        };
        let fits = (0..=file.lines.len()).filter_map(|start| Fit::at(file, &runs, start));
        if let Some(fit) = fits.filter(wins).min_by_key(|fit| distance(fit.start)) {
            let lines = runs.iter().zip(fit.made).flat_map(|(run, is_made)| run.left_to_do(is_made)).collect();
            let readings = vec![Reading { lines, ..reading.clone() }];
            return Some(Hunk { readings, header: hunk.header.clone(), heading: hunk.heading.clone(), ..*hunk });
        }
    }
    None
}

/// The lines of the file at which all the old lines of a reading start.
fn old_places(file: &File, reading: &Reading) -> Vec<usize> {
    let pattern = Pattern::of(reading);
    let has_all = |start: &usize| {
        file.has(&pattern, 0..pattern.lines.len(), start + pattern.changed.start, Likeness::ButWhiteSpace)
    };
    (0..=file.lines.len()).filter(has_all).collect()
}

/// Changed lines that stand together, and the context after them. A hunk's leading context is a run without changes.
struct Run<'a>(&'a [Line]);

fn runs(lines: &[Line]) -> Vec<Run<'_>> {
    lines.chunk_by(|line, next| line.is_change() || !next.is_change()).map(Run).collect()
}

impl Run<'_> {
    fn without(&self, sign: Sign) -> impl Iterator<Item = &Line> {
        self.0.iter().filter(move |line| line.sign != sign)
    }

    /// Where its lines of other signs end in the file, if they start at `place`.
    fn end_without(&self, sign: Sign, file: &File, place: usize) -> Option<usize> {
        self.without(sign).try_fold(place, |place, line| {
            (file.lines.get(place)?.trim_ascii_end() == line.text.trim_ascii_end()).then_some(place + 1)
        })
    }

    fn adds_text(&self) -> bool {
        self.0.iter().any(|line| line.sign == Sign::Added && !line.text.trim_ascii().is_empty())
    }

    fn left_to_do(&self, is_made: bool) -> Vec<Line> {
        if !is_made {
            return self.0.to_vec();
        }
        self.without(Sign::Removed).map(|line| Line { sign: Sign::Context, text: line.text.clone() }).collect()
    }
}

/// Lines of the file that hold each run of a hunk, as it was or as it will be, and at least one as it will be.
struct Fit {
    start: usize,
    end: usize,
    /// For each run, whether the file has its changes.
    made: Vec<bool>,
}

impl Fit {
    /// Of several ways to fit, takes the one that explains most lines.
    fn at(file: &File, runs: &[Run], start: usize) -> Option<Fit> {
        let mut ways = BTreeMap::from([(start, Vec::new())]);
        for (index, run) in runs.iter().enumerate() {
            let has_border_above = index > 0 || !run.0[0].is_change() || start == 0;
            let has_context_below = run.0.last().is_some_and(|line| !line.is_change());
            // That lines are gone shows only between two borders, each of them context or an end of the file.
            let shows =
                |end: &usize| run.adds_text() || (has_border_above && (has_context_below || *end == file.lines.len()));
            for (place, made) in std::mem::take(&mut ways) {
                let old_end = run.end_without(Sign::Added, file, place).map(|end| (end, false));
                let new_end = run.end_without(Sign::Removed, file, place).filter(shows).map(|end| (end, true));
                for (end, is_made) in old_end.into_iter().chain(new_end) {
                    ways.entry(end).or_insert_with(|| [&made[..], &[is_made]].concat());
                }
            }
            if ways.is_empty() {
                return None;
            }
        }
        let (end, made) = ways.pop_last()?;
        made.contains(&true).then_some(Fit { start, end, made })
    }

    fn adds_at_an_end(&self, file: &File, runs: &[Run]) -> bool {
        let last = runs.len() - 1;
        let is_at_top = self.start == 0 && self.made[0] && runs[0].0[0].sign == Sign::Added;
        let only_adds = runs[last].0.iter().all(|line| line.sign == Sign::Added);
        is_at_top || (self.end == file.lines.len() && self.made[last] && only_adds)
    }
}
