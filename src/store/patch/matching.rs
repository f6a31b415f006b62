//! Compares the old lines of a hunk with those of a file.

use std::collections::HashMap;
use std::ops::Range;

use super::hunk::{Line, Reading, Sign};
use crate::store::tree::differing_ranges;

/// How many lines of context on each side are weighed, when not all of them match.
const WEIGHED_LINES: usize = 8;
/// Each line of context weighs this much of the one that is nearer to the change.
const FADING: f64 = 0.75;
/// The most lines that a hunk is taken to have skipped beside a change.
pub const MOST_SKIPPED: usize = 2;
const USUAL_CONTEXT: usize = 3;

/// How alike two lines must be, the strictest first.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Bytes,
    ButLineEnds,
    ButWhiteSpace,
}

pub struct File<'a> {
    pub lines: Vec<&'a [u8]>,
    pub squeezed: Vec<Vec<u8>>,
    /// How often it has each squeezed line.
    occurrences: HashMap<Vec<u8>, usize>,
}

/// A reading's old lines.
pub struct Pattern<'a> {
    pub lines: Vec<&'a Line>,
    squeezed: Vec<Vec<u8>>,
    /// Those from the first change to the last.
    pub changed: Range<usize>,
}

pub fn squeezed(line: &[u8]) -> Vec<u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

pub fn without_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl<'a> Pattern<'a> {
    pub fn of(reading: &'a Reading) -> Pattern<'a> {
        let lines: Vec<&Line> = reading.lines.iter().filter(|line| line.sign != Sign::Added).collect();
        let leading = reading.lines.iter().take_while(|line| !line.is_change()).count();
        let trailing = reading.lines[leading..].iter().rev().take_while(|line| !line.is_change()).count();
        let squeezed = lines.iter().map(|line| squeezed(&line.text)).collect();
        Pattern { changed: leading..lines.len() - trailing, squeezed, lines }
    }

    /// The context before the changes, and that after them.
    pub fn sides(&self) -> (Range<usize>, Range<usize>) {
        (0..self.changed.start, self.changed.end..self.lines.len())
    }

    fn is_telling(&self, side: &Range<usize>) -> bool {
        side.len() >= USUAL_CONTEXT && self.squeezed[side.clone()].iter().any(|line| !line.is_empty())
    }

    pub fn is_whole(&self, side: &Range<usize>) -> bool {
        let (leading, trailing) = self.sides();
        side.len() >= USUAL_CONTEXT.max(leading.len()).max(trailing.len())
    }
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8]) -> File<'a> {
        let lines = super::lines(bytes);
        let squeezed: Vec<Vec<u8>> = lines.iter().map(|line| squeezed(line)).collect();
        let mut occurrences = HashMap::new();
        for line in &squeezed {
            *occurrences.entry(line.clone()).or_default() += 1;
        }
        File { lines, squeezed, occurrences }
    }

    /// Whether it has some lines of a pattern, if the pattern's changes start at `place`.
    pub fn has(
        &self,
        pattern: &Pattern,
        mut some: impl Iterator<Item = usize>,
        place: usize,
        likeness: Likeness,
    ) -> bool {
        some.all(|index| {
            let own = (place + index).checked_sub(pattern.changed.start).filter(|own| *own < self.lines.len());
            own.is_some_and(|own| match likeness {
                Likeness::Bytes => self.lines[own] == pattern.lines[index].text,
                Likeness::ButLineEnds => without_end(self.lines[own]) == without_end(&pattern.lines[index].text),
                Likeness::ButWhiteSpace => self.squeezed[own] == pattern.squeezed[index],
            })
        })
    }

    /// Whether the changed lines differ here in white space and stand nearby as they are, as closing brackets may.
    pub fn has_closer_match(&self, pattern: &Pattern, place: usize) -> bool {
        let has_exactly = |place: usize| self.has(pattern, pattern.changed.clone(), place, Likeness::ButLineEnds);
        !has_exactly(place) && (place.saturating_sub(MOST_SKIPPED)..=place + MOST_SKIPPED).any(has_exactly)
    }

    /// How much the context speaks for a place. A rare line says more than a common one, and a line that is misquoted
    /// or a little out of place says less.
    pub fn weight(&self, pattern: &Pattern, place: usize) -> f64 {
        let before = self.squeezed[..place].iter().rev().take(WEIGHED_LINES + 2).collect();
        let after = self.squeezed[place + pattern.changed.len()..].iter().take(WEIGHED_LINES + 2).collect();
        self.weight_of_side(pattern.squeezed[..pattern.changed.start].iter().rev(), before)
            + self.weight_of_side(pattern.squeezed[pattern.changed.end..].iter(), after)
    }

    /// Both go outwards from the change.
    fn weight_of_side<'b>(&self, context: impl Iterator<Item = &'b Vec<u8>>, own: Vec<&Vec<u8>>) -> f64 {
        let rarity = |line: &Vec<u8>| if line.is_empty() { 0.05 } else { 1.0 / self.occurrences[line] as f64 };
        let weigh = |(index, line): (usize, &Vec<u8>)| {
            if own.get(index) == Some(&line) {
                return rarity(line);
            } else if own.iter().take(index + 3).skip(index.saturating_sub(2)).any(|near| *near == line) {
                return rarity(line) / 2.0;
            }
            let is_misquoted = |theirs: &&&Vec<u8>| !self.occurrences.contains_key(line) && resembles(line, theirs);
            own.get(index).filter(is_misquoted).map_or(0.0, |theirs| rarity(theirs) / 2.0)
        };
        let weights: Vec<f64> = context.take(WEIGHED_LINES).enumerate().map(weigh).collect();
        weights.iter().rev().fold(0.0, |further, weight| weight + further * FADING)
    }

    /// Where added lines go if the file has more lines between their two sides of context. The side that has not lost
    /// a line is as long as context usually is, or reaches an end of the file. If it has only one side, they go beside that.
    pub fn beside_whole_side(&self, pattern: &Pattern, place: usize) -> Option<usize> {
        let (leading, trailing) = pattern.sides();
        let near = |side: &Range<usize>| {
            let mut places: Vec<usize> = (place.saturating_sub(MOST_SKIPPED)..=place + MOST_SKIPPED).collect();
            places.sort_by_key(|other| other.abs_diff(place));
            places.into_iter().find(|other| self.has(pattern, side.clone(), *other, Likeness::ButWhiteSpace))
        };
        let (first, last) = match (near(&leading), near(&trailing)) {
            (Some(first), Some(last)) if first < last => (first, last),
            (Some(only), None) => return pattern.is_telling(&leading).then_some(only),
            (None, Some(only)) => return pattern.is_telling(&trailing).then_some(only),
            _ => return None,
        };
        let is_leading_whole = (pattern.is_whole(&leading), first == leading.len());
        let is_trailing_whole = (pattern.is_whole(&trailing), last + trailing.len() == self.lines.len());
        Some(if is_trailing_whole > is_leading_whole { last } else { first })
    }
}

/// Whether most of the shorter line is a start or an end that both have.
fn resembles(one: &[u8], other: &[u8]) -> bool {
    let shared = one.len() - differing_ranges(one, other).0.len();
    shared > 0 && shared * 4 >= one.len().min(other.len()) * 3
}
