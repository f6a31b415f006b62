//! A rule, compiled: it turns each match into rewrites.

use std::sync::Arc;

use ast_grep_core::NodeMatch;
use ast_grep_core::meta_var::MetaVariable;

use super::node::{MarkedFile, piece};
use super::rewrite::{Placement, Splice};
use super::rule_scope::{self, FUNCTIONS, Trouble};
use super::{Doc, Language, Matcher};
use crate::source::{At, Mistake, Mistakes, Table};
use crate::spec::rule;
use crate::template::{Expr, Scope, Value};

pub struct Rule {
    pub name: String,
    pub(super) matcher: Matcher,
    lets: Arc<Table<Expr>>,
    when: Vec<Expr>,
    each: Vec<(String, Expr)>,
    keep: Vec<Expr>,
    prefer: Vec<Expr>,
    edits: Vec<CompiledEdit>,
    pub(super) examples: Vec<rule::Example>,
    pub(super) at: At,
}

pub(super) struct Rewrite {
    pub splices: Vec<Splice>,
    /// How many of the rule's preferences it misses.
    pub flaws: usize,
}

struct CompiledEdit {
    placement: Placement,
    target: Expr,
    with: Expr,
}

impl Rule {
    /// `given` are further names that the caller of `rewrites` supplies.
    pub fn compile(
        written: rule::Rule,
        at: At,
        language: &Language,
        given: &[&str],
        found: &mut Mistakes,
    ) -> Option<Rule> {
        let matcher = found.take(language.matchers.compile(&written.matcher, &at.at("match")))?;
        let tables =
            written.lets.keys().chain(written.each.keys()).chain(language.facts.keys()).chain(language.helpers.keys());
        let mut known: Vec<&str> = tables.map(String::as_str).chain(FUNCTIONS).chain(given.iter().copied()).collect();
        known.extend(["node"].into_iter().chain(matcher.defined_vars()));
        known.sort();
        let mut table = |table: &Table, key: &str| -> Table<Expr> {
            table
                .iter()
                .map(|(name, it)| (name.clone(), Expr::closed(it, &at.at(key).at(name), &known, found)))
                .collect()
        };
        let (lets, each) = (Arc::new(table(&written.lets, "let")), table(&written.each, "each").into_iter().collect());
        let mut conditions = |all: &[String], key: &str| -> Vec<Expr> {
            let compile = |(index, it)| Expr::closed(it, &at.at(key).at(index), &known, found).into_condition(found);
            all.iter().enumerate().map(compile).collect()
        };
        let (when, keep) = (conditions(&written.when, "when"), conditions(&written.keep, "keep"));
        let prefer = conditions(&written.prefer, "prefer");
        let mut edits = Vec::new();
        if let Some(text) = &written.rewrite {
            let mut compile = |text: &str| Expr::closed(&text, &at.at("rewrite"), &known, found);
            edits.push(CompiledEdit {
                placement: Placement::Replace,
                target: compile("{{ node }}"),
                with: compile(text),
            });
        }
        for (index, edit) in written.edits.iter().enumerate() {
            edits.extend(CompiledEdit::compile(edit, &at.at("edits").at(index), &known, found));
        }
        if written.rewrite.is_none() && written.edits.is_empty() {
            found.push(at.mistake(format!("the rule `{}` changes nothing", written.name), "add `rewrite` or `edits`"));
        }
        if written.examples.iter().all(|example| example.after.is_none()) {
            let help = "add an example with `before` and `after`; a matcher can be wrong without any error";
            found.push(
                at.at("examples").mistake(format!("the rule `{}` has no example of a rewrite", written.name), help),
            );
        }
        Some(Rule {
            name: written.name,
            matcher,
            lets,
            when,
            each,
            keep,
            prefer,
            edits,
            examples: written.examples,
            at,
        })
    }

    /// Each way in which the rule rewrites one match.
    pub(super) fn rewrites(
        &self,
        subject: &Arc<MarkedFile>,
        found: &NodeMatch<Doc>,
        given: Value,
    ) -> Result<Vec<Rewrite>, Mistake> {
        // A matcher made of relations alone also fits brackets and comments.
        if !found.is_named() || subject.file.is_comment(found) {
            return Ok(Vec::new());
        }
        let trouble = Trouble::default();
        let scope = rule_scope::callables(subject, &trouble).with("node", subject.value(found));
        let scope = rule_scope::with_lazy(&scope, &subject.file.language.facts, &trouble);
        let outer = self.with_captures(scope, subject, found).with_all(given);
        let with_lets = |scope: &Scope| rule_scope::with_lazy(scope, &self.lets, &trouble);
        let holds = |conditions: &[Expr], scope: &Scope| {
            conditions.iter().map(|it| trouble.check(it.is_true(scope))).find(|it| *it != Ok(true)).unwrap_or(Ok(true))
        };
        let scope = with_lets(&outer);
        if !holds(&self.when, &scope)? {
            return Ok(Vec::new());
        }
        let mut variants = vec![(outer, scope)];
        for (name, list) in &self.each {
            for (outer, scope) in std::mem::take(&mut variants) {
                let chosen = trouble.check(list.list(&scope))?.into_iter().map(|item| outer.with(name, item));
                variants.extend(chosen.map(|outer| (outer.clone(), with_lets(&outer))));
            }
        }
        let mut rewrites = Vec::new();
        for (_, scope) in variants {
            if holds(&self.keep, &scope)? {
                let splices = self.edits.iter().map(|edit| trouble.check(edit.splices(subject, &scope)));
                let splices = splices.collect::<Result<Vec<_>, _>>()?.concat();
                let met = self.prefer.iter().map(|it| trouble.check(it.is_true(&scope)).map(usize::from));
                rewrites.push(Rewrite { splices, flaws: self.prefer.len() - met.sum::<Result<usize, _>>()? });
            }
        }
        Ok(rewrites)
    }

    /// A capture of an alternative that did not match is none.
    fn with_captures(&self, scope: Scope, subject: &Arc<MarkedFile>, found: &NodeMatch<Doc>) -> Scope {
        let scope = self.matcher.defined_vars().into_iter().fold(scope, |scope, name| scope.with(name, ()));
        let env = found.get_env();
        env.get_matched_variables().fold(scope, |scope, variable| match variable {
            MetaVariable::Capture(name, _) => scope.with(&name, env.get_match(&name).map(|node| subject.value(node))),
            MetaVariable::MultiCapture(name) if self.matcher.defined_vars().contains(name.as_str()) => {
                let nodes = env.get_multiple_matches(&name);
                let code = nodes.iter().filter(|node| node.is_named() && !subject.file.is_comment(node));
                scope.with(&name, code.map(|node| subject.value(node)).collect::<Value>())
            }
            _ => scope,
        })
    }
}

impl CompiledEdit {
    fn compile(edit: &rule::Edit, at: &At, known: &[&str], found: &mut Mistakes) -> Option<CompiledEdit> {
        let targets = [
            ("replace", Placement::Replace, &edit.replace),
            ("delete", Placement::Delete, &edit.delete),
            ("before", Placement::Before, &edit.before),
            ("after", Placement::After, &edit.after),
        ];
        let given: Vec<_> =
            targets.into_iter().filter_map(|(key, placement, it)| Some((key, placement, it.as_ref()?))).collect();
        match given.as_slice() {
            [(key, placement, target)] if edit.with.is_some() != edit.delete.is_some() => Some(CompiledEdit {
                placement: *placement,
                target: Expr::closed(target, &at.at(key), known, found),
                with: Expr::closed(
                    &edit.with.as_deref().unwrap_or_default(),
                    &at.at("with"),
                    &[known, &["target"]].concat(),
                    found,
                ),
            }),
            _ => {
                let help = "give `delete` alone, or `with` and one of `replace`, `before` and `after`";
                found.push(at.mistake("the edit does not say what to do", help));
                None
            }
        }
    }

    /// A target that is none, or an empty list, gives no edit.
    fn splices(&self, subject: &MarkedFile, scope: &Scope) -> Result<Vec<Splice>, Mistake> {
        let target = self.target.eval(scope)?;
        let targets =
            if target.is_none() { Vec::new() } else { target.try_iter().map_or(vec![target], Iterator::collect) };
        let splice = |target: Value| {
            let span = piece(&target).ok_or_else(|| self.target.wrong_type(&target, "a node"))?.span.clone();
            Ok(Splice::new(&subject.file, self.placement, span, &self.with.text(&scope.with("target", target))?))
        };
        targets.into_iter().map(splice).collect()
    }
}
