//! What a file declares beside a test, and which of a file's names are for its users.

use std::collections::BTreeSet;

use super::nodes::{Lines, is_function_like, lines_of, named, names_in, names_on, title_of, words};
use crate::syntax::{File, Node, Span, covers};

const LONGEST_MEMBER: usize = 30;
/// The fields under which grammars have the name that a declaration declares.
const NAMING: [&str; 4] = ["name", "left", "declarator", "pattern"];

/// A declaration or a statement beside a test.
pub struct Member {
    pub code: String,
    pub declares: Vec<String>,
    /// The names in `code`, but for its own variables.
    pub mentions: BTreeSet<String>,
    /// Those of them that its own file may declare.
    pub needs: BTreeSet<String>,
    /// The first string in it, which names a test that is a call.
    pub title: Option<String>,
    /// Whether it is or holds a function that nothing in its file names, so that only a framework can call it.
    pub is_hook: bool,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    Private,
    /// No part of the interface, though a test can call it.
    Internal,
    Public,
}

impl File {
    /// What stands beside the test at `around`, or without one, all that the file and its types declare. With
    /// `only_test_code`, production code is left out.
    pub fn members(&self, around: Option<&Span>, only_test_code: bool) -> Vec<Member> {
        let (mut members, mut pending) = (Vec::new(), named(&self.root()));
        while let Some(node) = pending.pop() {
            if around.is_some_and(|test| covers(&node.range(), test)) {
                pending.extend(named(&node).into_iter().filter(|_| Some(&node.range()) != around));
            } else if !self.is_comment(&node) && (!only_test_code || self.is_test_code(&node)) {
                let is_open = around.is_none() && node.matches(&self.language.owner);
                pending.extend(node.field("body").filter(|_| is_open).iter().flat_map(named));
                members.push(self.member(&node));
            }
        }
        members.sort_by_key(|member| member.span.start);
        members
    }

    fn member(&self, node: &Node) -> Member {
        let inner = node
            .children()
            .find(|child| self.with_wrapper(child).range() != child.range() && child.field("body").is_some());
        let inner = inner.unwrap_or(node.clone());
        let defined =
            [&self.language.function, &self.language.owner].into_iter().find(|matcher| inner.matches(*matcher));
        let is_import = node.dfs().take(8).any(|part| self.is_import(&part));
        let declares = match defined {
            Some(matcher) => vec![self.describe(&inner, matcher).name],
            // Only a new name needs explaining.
            None if is_import => {
                node.text().split(" as ").skip(1).filter_map(|rest| Some(words(rest).next()?.to_owned())).collect()
            }
            None => declared_by(node, 0),
        };
        let outside = [&self.text()[..node.range().start], &self.text()[node.range().end..]];
        let is_named_elsewhere = |name: &String| outside.iter().any(|text| words(text).any(|word| word == name));
        let is_hook = match defined {
            Some(_) => is_function_like(&inner) && !declares.iter().any(is_named_elsewhere),
            None => declares.is_empty() && node.dfs().any(|part| is_function_like(&part)),
        };
        let (first, last) = lines_of(node).into_inner();
        let lines = self.text().lines().zip(1..).take(last).skip(first - 1);
        let filled = lines.filter(|(text, _)| !text.trim().is_empty());
        let shown: Lines = filled.map(|(_, line)| line).take(LONGEST_MEMBER - 1).chain([last]).collect();
        let mentions = &names_on(node, &shown) - &self.variables_in(node);
        let mut needs = &mentions & &self.unqualified_names(node);
        // A fixture's parameter may name another.
        needs.extend(inner.field("parameters").filter(|_| inner.range() != node.range()).iter().flat_map(names_in));
        Member {
            code: self.render(&shown, &Lines::new()),
            mentions,
            needs,
            title: title_of(node).filter(|_| defined.is_none()),
            span: node.range(),
            declares,
            is_hook,
        }
    }

    /// The name of each function and type.
    pub fn visibilities(&self) -> Vec<(String, Visibility)> {
        let (root, mut all) = (self.root(), Vec::new());
        for matcher in [&self.language.function, &self.language.owner] {
            for node in root.find_all(matcher).map(Node::from).filter(|node| !self.is_test_code(node)) {
                let head = node.range().start..node.field("name").map_or(node.range().start, |name| name.range().start);
                let visibility = match () {
                    () if node.matches(&self.language.public) => Visibility::Public,
                    () if words(&self.text()[head]).any(|word| word == "private") => Visibility::Private,
                    () => Visibility::Internal,
                };
                all.push((self.describe(&node, matcher).name, visibility));
            }
        }
        all
    }
}

/// The names that a statement declares or assigns.
pub(super) fn declared_by(node: &Node, depth: usize) -> Vec<String> {
    match NAMING.iter().find_map(|field| node.field(field)) {
        Some(target) if NAMING.iter().any(|field| target.field(field).is_some()) => declared_by(&target, depth),
        Some(target) => Vec::from_iter(names_in(&target)),
        None if depth < 3 && node.field("arguments").is_none() => {
            named(node).iter().flat_map(|child| declared_by(child, depth + 1)).collect()
        }
        None => Vec::new(),
    }
}
