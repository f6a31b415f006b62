//! What stood in the clean file where a bug's nodes stand, so that a rule can rewrite only what differs.

use std::sync::Arc;

use anyhow::Result;

use super::node::MarkedFile;
use super::rewrite::{self, Placement, Splice};
use super::{File, Node, Span, layout};
use crate::template::Value;

/// Each node that holds all of the difference, outermost first, with its counterpart in the clean file.
#[derive(Default)]
pub(super) struct Originals(Vec<(Span, Value)>);

impl Originals {
    /// `clean` is the code that `bug` replaced.
    pub fn of(file: &File, bug: &Span, clean: &str) -> Result<Originals> {
        let undo = Splice::new(file, Placement::Replace, bug.clone(), &layout::movable_text(clean));
        let clean = file.language.parse(&file.encode(rewrite::apply(file, &[undo], &[])?.text)?)?;
        let subject = Arc::new(MarkedFile { file: clean.clone(), marks: Vec::new() });
        let pairs = std::iter::successors(Some((file.root(), clean.root())), |(ours, theirs)| {
            let is_literal = file.language.verbatim.iter().any(|kind| *kind == ours.kind());
            only_difference(ours, theirs).filter(|_| !is_literal)
        });
        Ok(Originals(pairs.map(|(ours, theirs)| (ours.range(), subject.value(&theirs))).collect()))
    }

    pub fn innermost(&self) -> Option<Span> {
        self.0.last().map(|(span, _)| span.clone())
    }

    pub fn at(&self, span: &Span) -> Option<Value> {
        self.0.iter().rfind(|(ours, _)| ours == span).map(|(_, theirs)| theirs.clone())
    }
}

/// The children in which two nodes differ, if they are otherwise the same.
fn only_difference<'a, 'b>(ours: &Node<'a>, theirs: &Node<'b>) -> Option<(Node<'a>, Node<'b>)> {
    if ours.kind() != theirs.kind() || ours.children().len() != theirs.children().len() {
        return None;
    }
    let mut differing = ours.children().zip(theirs.children()).filter(|(ours, theirs)| ours.text() != theirs.text());
    let (ours, theirs) = differing.next()?;
    (differing.next().is_none() && ours.is_named() && theirs.is_named()).then_some((ours, theirs))
}
