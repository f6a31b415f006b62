//! What someone else's edit changed, found by comparing two files.

use similar::{Algorithm, DiffTag};

use super::compare::Comparison;
use super::rewrite::Splice;
use super::{File, Function, Span};

/// A text without its white space, so that layout does not count.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The edits that turn one file into the other, in order.
pub fn between(before: &File, after: &File) -> Vec<Splice> {
    let [old, new] = [before, after].map(|file| file.text().split_inclusive('\n').collect::<Vec<_>>());
    let ops = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    let splice = |op: &similar::DiffOp| {
        let start: usize = old[..op.old_range().start].iter().map(|it| it.len()).sum();
        narrowed(start, &old[op.old_range()].concat(), &new[op.new_range()].concat())
    };
    ops.iter().filter(|op| op.tag() != DiffTag::Equal).map(splice).collect()
}

/// Leaves out the words that both sides start and end with, but keeps one on each side that had any.
fn narrowed(start: usize, old: &str, new: &str) -> Splice {
    let words = |text| str::split_inclusive(text, |it: char| !it.is_alphanumeric() && it != '_').collect::<Vec<_>>();
    let (ours, theirs) = (words(old), words(new));
    let spare = ours.len().min(theirs.len()).saturating_sub(1);
    let same = |(a, b): &(&&str, &&str)| a == b;
    let lead: Vec<_> = ours.iter().zip(&theirs).take(spare).take_while(same).collect();
    let tail = ours.iter().rev().zip(theirs.iter().rev()).take(spare - lead.len()).take_while(same);
    let (lead, tail): (usize, usize) = (lead.iter().map(|it| it.0.len()).sum(), tail.map(|it| it.0.len()).sum());
    Splice { start: start + lead, end: start + old.len() - tail, text: new[lead..new.len() - tail].to_owned() }
}

impl File {
    /// Whether one edit alone changes more than white space and comments.
    pub fn is_changed_by(&self, edit: &Splice) -> bool {
        let text = [&self.text()[..edit.start], &edit.text, &self.text()[edit.end..]].concat();
        let edited = self.encode(text).and_then(|bytes| self.language.parse(&bytes));
        edited.map_or(true, |edited| Comparison::new(self, &edited).changes_code())
    }

    /// The innermost function around a span, or else those that it overlaps.
    pub fn functions_touching(&self, span: &Span) -> Vec<Function> {
        let overlapped =
            self.function_nodes().into_iter().filter(|it| it.range().start < span.end && span.start < it.range().end);
        match self.function_at(span) {
            Some(function) => vec![function],
            None => overlapped.map(|node| self.describe(&node, &self.language.function)).collect(),
        }
    }

    /// The functions whose text `other` lacks, each with that text squeezed.
    pub fn functions_not_in(&self, other: &str) -> Vec<(Function, String)> {
        let (other, nodes) = (squeezed(other), self.function_nodes());
        let all = nodes.iter().map(|node| (self.describe(node, &self.language.function), squeezed(&node.text())));
        all.filter(|(_, text)| !other.contains(text)).collect()
    }
}
