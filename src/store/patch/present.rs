//! Finds the changes of a hunk that the file has already. An agent's diff against the base commit holds whatever the
//! task's image had changed before the agent started.

use super::hunk::{Hunk, Line, Reading, Sign};
use super::matching::{File, without_end};

/// The hunk, with the changes that the file has turned into context. None if the file has none of them.
pub fn remainder(file: &File, hunk: &Hunk) -> Option<Hunk> {
    for reading in &hunk.readings {
        // Without context, new lines that the file has may as well be other lines that look the same.
        if reading.lines.iter().all(Line::is_change) {
            return None;
        }
        let runs = runs(&reading.lines);
        let fitting = (0..=file.lines.len()).filter_map(|place| Some((place, made_at(file, &runs, place)?)));
        let (made, unmade): (Vec<_>, Vec<_>) = fitting.partition(|(_, made)| made.contains(&true));
        // Lines that were put at the top of a file leave the old lines whole, further down.
        let is_at_top = reading.lines[0].is_change() && made.first().is_some_and(|(place, _)| *place == 0);
        if !unmade.is_empty() && !is_at_top {
            return None;
        }
        let stated = hunk.start.unwrap_or(0);
        if let Some((_, made)) = made.into_iter().min_by_key(|(place, _)| place.abs_diff(stated)) {
            let lines = runs.iter().zip(made).flat_map(|(run, is_made)| run.left_to_do(is_made)).collect();
            let readings = vec![Reading { lines, ..reading.clone() }];
            return Some(Hunk { readings, header: hunk.header.clone(), heading: hunk.heading.clone(), ..*hunk });
        }
    }
    None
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
            (without_end(file.lines.get(place)?) == without_end(&line.text)).then_some(place + 1)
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

/// For each run, whether the file has its changes. None unless it has each run, as it was or as it will be.
fn made_at(file: &File, runs: &[Run], start: usize) -> Option<Vec<bool>> {
    let (mut made, mut place) = (Vec::new(), start);
    for (index, run) in runs.iter().enumerate() {
        let old_end = run.end_without(Sign::Added, file, place);
        let new_end = run.end_without(Sign::Removed, file, place);
        let is_open_above = index == 0 && run.0[0].is_change();
        let is_open_below = run.0.last().is_some_and(Line::is_change);
        let ends_the_file = is_open_below && new_end == Some(file.lines.len());
        // That lines are gone shows only between two borders, each of them context or an end of the file.
        let is_enclosed = (!is_open_above || start == 0) && (!is_open_below || ends_the_file);
        let (is_made, end) = match (old_end, new_end) {
            (Some(old), Some(new)) if ends_the_file && old < new => (true, new),
            (Some(old), _) => (false, old),
            (None, Some(new)) if is_enclosed || run.adds_text() => (true, new),
            (None, _) => return None,
        };
        made.push(is_made);
        place = end;
    }
    Some(made)
}
