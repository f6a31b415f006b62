//! Finds where in a file each hunk belongs.

use std::ops::Range;

use super::Liberty;
use super::hunk::{Hunk, Line, Reading, Sign};
use super::matching::{File, Likeness, MOST_SKIPPED, Pattern, squeezed};

/// Two places whose weights differ by less are equally good. A line that the file has once weighs 1.
const CLOSE_WEIGHT: f64 = 0.2;

pub struct Placed {
    pub reading: Reading,
    /// The file's lines from the first change to the last.
    pub changed: Range<usize>,
    /// How far that is from where the header says.
    pub offset: isize,
    pub liberties: Vec<Liberty>,
}

/// What is known when a hunk's turn comes.
pub struct Search<'a> {
    pub file: &'a File<'a>,
    pub earlier: &'a [Placed],
}

impl Search<'_> {
    /// The first reading whose old lines are all in the file wins. Failing that, the context may be wrong, but never
    /// the lines between the first change and the last.
    pub fn place(&self, hunk: &Hunk) -> Result<Placed, &'static str> {
        let ways = [
            (Likeness::Bytes, None),
            (Likeness::ButLineEnds, Some(Liberty::LineEnds)),
            (Likeness::ButWhiteSpace, Some(Liberty::WhiteSpace)),
        ];
        for reading in &hunk.readings {
            let pattern = Pattern::of(reading);
            for (likeness, liberty) in ways.clone() {
                let mut places = self.free_places(&pattern);
                places.retain(|place| self.file.has(&pattern, 0..pattern.lines.len(), *place, likeness));
                places.retain(|place| !self.file.has_closer_match(&pattern, *place));
                if !places.is_empty() {
                    return self.choose(hunk, reading, &pattern, places, liberty);
                }
            }
        }
        for reading in &hunk.readings {
            let pattern = Pattern::of(reading);
            let places = self.likeliest_places(&pattern);
            if !places.is_empty() {
                let mut placed = self.choose(hunk, reading, &pattern, places, Some(Liberty::LessContext))?;
                self.close_gaps(&pattern, &mut placed);
                return Ok(placed);
            }
        }
        Err("changes lines that the file does not have")
    }

    /// If the context on one side is whole and stands a little apart, the hunk has skipped lines on the other side of
    /// its outermost added lines. Those then go beside that context.
    fn close_gaps(&self, pattern: &Pattern, placed: &mut Placed) {
        let (leading, trailing) = pattern.sides();
        let Range { start, end } = placed.changed;
        let has =
            |side: &Range<usize>, place: usize| self.file.has(pattern, side.clone(), place, Likeness::ButLineEnds);
        let is_free = |gap: Range<usize>| {
            self.earlier.iter().all(|other| other.changed.end < gap.start || other.changed.start > gap.end)
        };
        if pattern.changed.is_empty() {
            let place = self.file.beside_whole_side(pattern, start).filter(|place| is_free(*place..*place));
            placed.changed = place.map_or(start..end, |place| place..place);
            return;
        }
        let as_context = |gap: Range<usize>| {
            self.file.lines[gap].iter().map(|text| Line { sign: Sign::Context, text: text.to_vec() })
        };
        let is_added = |line: &&Line| line.sign == Sign::Added;
        let lines = &mut placed.reading.lines;
        let after = (0..=MOST_SKIPPED).find(|gap| pattern.is_whole(&trailing) && has(&trailing, start + gap));
        let before = (0..=MOST_SKIPPED.min(start)).find(|gap| pattern.is_whole(&leading) && has(&leading, start - gap));
        let changes = &lines[leading.len()..lines.len() - trailing.len()];
        match (before, after) {
            (_, Some(gap @ 1..)) if is_free(end..end + gap) => {
                let first = lines.len() - trailing.len() - changes.iter().rev().take_while(is_added).count();
                if !lines[first - 1].is_change() {
                    lines.splice(first..first, as_context(end..end + gap));
                    placed.changed.end += gap;
                }
            }
            (Some(gap @ 1..), _) if is_free(start - gap..start) => {
                let next = leading.len() + changes.iter().take_while(is_added).count();
                if !lines[next].is_change() {
                    lines.splice(next..next, as_context(start - gap..start));
                    placed.changed.start -= gap;
                }
            }
            _ => {}
        }
    }

    /// Those where its changes would touch no earlier hunk's.
    fn free_places(&self, pattern: &Pattern) -> Vec<usize> {
        let length = pattern.changed.len();
        let mut is_free = vec![true; (self.file.lines.len() + 1).saturating_sub(length)];
        for taken in self.earlier.iter().map(|placed| &placed.changed) {
            let first = (taken.start + 1).saturating_sub(length);
            is_free.iter_mut().take(taken.end).skip(first).for_each(|free| *free = false);
        }
        (0..is_free.len()).filter(|place| is_free[*place]).collect()
    }

    fn likeliest_places(&self, pattern: &Pattern) -> Vec<usize> {
        let is_needed = |index: &usize| pattern.changed.contains(index) || pattern.lines[*index].sign == Sign::Unmarked;
        let needed: Vec<usize> = (0..pattern.lines.len()).filter(is_needed).collect();
        let mut places = self.free_places(pattern);
        places.retain(|place| self.file.has(pattern, needed.iter().copied(), *place, Likeness::ButWhiteSpace));
        places.retain(|place| !self.file.has_closer_match(pattern, *place));
        let weights: Vec<f64> = places.iter().map(|place| self.file.weight(pattern, *place)).collect();
        let best = weights.iter().copied().fold(0.0, f64::max);
        let close = if best < CLOSE_WEIGHT { CLOSE_WEIGHT } else { CLOSE_WEIGHT * best.min(1.0) };
        places.into_iter().zip(weights).filter(|(_, weight)| *weight >= best - close).map(|(place, _)| place).collect()
    }

    /// Among equally good places the header decides: by its numbers, as with git and patch, or else by its heading.
    fn choose(
        &self,
        hunk: &Hunk,
        reading: &Reading,
        pattern: &Pattern,
        places: Vec<usize>,
        liberty: Option<Liberty>,
    ) -> Result<Placed, &'static str> {
        let first_line =
            |start: usize| if hunk.is_insertion && pattern.lines.is_empty() { start } else { start.saturating_sub(1) };
        let stated = hunk.start.map(|start| first_line(start) + pattern.changed.start);
        let place = match (stated, places.as_slice()) {
            (_, [only]) => *only,
            (Some(stated), _) => self.nearest(stated, pattern, &places)?,
            (None, _) => {
                self.below_heading(hunk, pattern, &places).ok_or("fits in several places, and has no line numbers")?
            }
        };
        let offset = stated.map_or(0, |stated| place as isize - stated as isize);
        let fits_anywhere =
            pattern.changed.is_empty() && places.len() > self.file.lines.len() && !self.file.lines.is_empty();
        let liberties = [
            liberty,
            (offset != 0).then_some(Liberty::OtherLines),
            stated.is_none().then_some(Liberty::NoNumbers),
            (reading.is_recounted && stated.is_some()).then_some(Liberty::Recounted),
            fits_anywhere.then_some(Liberty::NumbersAlone),
        ];
        let liberties = liberties.into_iter().flatten().collect();
        Ok(Placed { reading: reading.clone(), changed: place..place + pattern.changed.len(), offset, liberties })
    }

    fn nearest(&self, stated: usize, pattern: &Pattern, places: &[usize]) -> Result<usize, &'static str> {
        let shifted = stated.saturating_add_signed(self.earlier.last().map_or(0, |placed| placed.offset));
        // A hunk with less context on one side than on the other was cut short by an end of the file.
        let (leading, trailing) = (pattern.changed.start, pattern.lines.len() - pattern.changed.end);
        let at_start = (leading < trailing).then_some(leading);
        let at_end = self.file.lines.len().checked_sub(pattern.lines.len() - leading).filter(|_| trailing < leading);
        let is_anywhere = places.len() > self.file.lines.len();
        let favourites = [Some(shifted), Some(stated), at_start, at_end];
        match favourites.into_iter().flatten().find(|place| places.contains(place)) {
            Some(place) => Ok(place),
            None if is_anywhere && !pattern.lines.is_empty() => Err("has no context that the file has"),
            None => {
                let distance = |place: &usize| (place.abs_diff(shifted), *place < shifted);
                places.iter().copied().min_by_key(distance).ok_or("has no place")
            }
        }
    }

    fn below_heading(&self, hunk: &Hunk, pattern: &Pattern, places: &[usize]) -> Option<usize> {
        let heading = squeezed(hunk.heading.as_bytes());
        let mut lines = (0..self.file.lines.len()).filter(|index| self.file.squeezed[*index].starts_with(&heading));
        let line = lines.next().filter(|_| !heading.is_empty() && lines.next().is_none())?;
        places
            .iter()
            .copied()
            .find(|place| *place >= line && !pattern.lines.is_empty() && places.len() <= self.file.lines.len())
    }
}
