//! What an edit did to a file's code, to the tests inside it, and to its public signatures.

use std::collections::HashMap;

use super::{File, Matcher, Node, Span};
use crate::store::tree::differing_ranges;

/// Only the code that touches the changed part of a file is looked at.
pub struct Comparison<'a> {
    sides: [(&'a File, Span); 2],
}

impl<'a> Comparison<'a> {
    pub fn new(before: &'a File, after: &'a File) -> Self {
        let (old, new) = differing_ranges(before.text().as_bytes(), after.text().as_bytes());
        Comparison { sides: [(before, old), (after, new)] }
    }

    /// Whether the production code differs by more than white space and comments.
    pub fn changes_code(&self) -> bool {
        let [before, after] = self.sides.each_ref().map(|(file, span)| {
            let is_test = |node: &Node| file.language.test_code.as_ref().is_some_and(|it| node.matches(it));
            file.tokens(&file.root(), span, &is_test)
        });
        before != after
    }

    pub fn changes_tests(&self) -> bool {
        let test_code = self.sides[0].0.language.test_code.as_ref();
        test_code.is_some_and(|matcher| self.code_matching(matcher).iter().any(|side| !side.is_empty()))
    }

    /// The public signatures that were removed, and those that were added.
    pub fn api(&self) -> [Vec<String>; 2] {
        let nearby = self.nearby_api();
        if nearby.iter().all(Vec::is_empty) {
            return nearby;
        }
        // Where a block ends with no closing token, a deletion there touches other declarations on each side.
        Comparison { sides: self.sides.each_ref().map(|(file, _)| (*file, 0..file.text().len())) }.nearby_api()
    }

    fn nearby_api(&self) -> [Vec<String>; 2] {
        self.differences(&self.sides[0].0.language.public, |file, node| {
            let signature = file.tokens(node, &node.range(), &|part| part.matches(&file.language.not_signature));
            format!("{}: {}", file.owners(node), signature.join(" "))
        })
    }

    /// The matching code that was removed, and that which was added.
    pub(super) fn code_matching(&self, matcher: &Matcher) -> [Vec<String>; 2] {
        self.differences(matcher, File::code)
    }

    fn differences(&self, matcher: &Matcher, describe: impl Fn(&'a File, &Node<'a>) -> String) -> [Vec<String>; 2] {
        let mut balance: HashMap<String, i32> = HashMap::new();
        for ((file, span), weight) in self.sides.iter().zip([-1, 1]) {
            for node in file.matches_touching(matcher, span) {
                *balance.entry(describe(file, &node)).or_default() += weight;
            }
        }
        [-1, 1].map(|sign| {
            let mut side: Vec<String> =
                balance.iter().filter(|(_, it)| it.signum() == sign).map(|(it, _)| it.clone()).collect();
            side.sort();
            side
        })
    }
}
