//! A rule, compiled: it turns each match into rewrites.

use std::sync::Arc;

use ast_grep_core::NodeMatch;
use ast_grep_core::meta_var::MetaVariable;

use super::captures::{Captured, without_dollars_in_tags};
use super::declined::Reason;
use super::node::{MarkedFile, piece};
use super::rewrite::{Placement, Splice};
use super::rule_scope::{self, FUNCTIONS, Trouble, advised};
use super::{Doc, Language, Matcher};
use crate::source::{At, Json, Mistake, Mistakes, Table};
use crate::spec::rule;
use crate::template::{Expr, Scope, Value};

pub struct Rule {
    pub name: String,
    pub(super) matcher: Matcher,
    lets: Arc<Table<Expr>>,
    pub(super) when: Vec<Expr>,
    pub(super) each: Vec<(String, Expr)>,
    pub(super) keep: Vec<Expr>,
    prefer: Vec<Expr>,
    edits: Vec<CompiledEdit>,
    pub(super) written: rule::Rule,
    /// What may be why an example fails.
    pub(super) doubts: Mistakes,
    pub(super) at: At,
}

/// What a rule makes of one match.
pub(super) enum Outcome {
    Rewrites(Vec<Rewrite>),
    Declined(Reason),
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
        let lets = Arc::new(values(&written.lets, &at.at("let"), &known, found));
        let each = values(&written.each, &at.at("each"), &known, found).into_iter().collect();
        let when = conditions(&written.when, &at.at("when"), &known, found);
        let keep = conditions(&written.keep, &at.at("keep"), &known, found);
        let prefer = conditions(&written.prefer, &at.at("prefer"), &known, found);
        let mut names = Vec::from_iter(matcher.defined_vars());
        names.sort();
        let mut captured = Captured { names, examples: &written.examples, doubts: Mistakes::default() };
        let mut edits = Vec::new();
        if let Some(text) = &written.rewrite {
            let at = at.at("rewrite");
            edits.push(CompiledEdit {
                placement: Placement::Replace,
                target: Expr::closed(&"{{ node }}", &at, &known, found),
                with: Expr::closed(&captured.in_text(text, &at, found), &at, &known, found),
            });
        }
        for (index, edit) in written.edits.iter().enumerate() {
            edits.extend(CompiledEdit::compile(edit, &at.at("edits").at(index), &known, &mut captured, found));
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
        let doubts = captured.doubts;
        Some(Rule { name: written.name.clone(), matcher, lets, when, each, keep, prefer, edits, written, doubts, at })
    }

    /// Each way in which the rule rewrites one match, or why there is none.
    pub(super) fn rewrites(
        &self,
        subject: &Arc<MarkedFile>,
        found: &NodeMatch<Doc>,
        given: Value,
    ) -> Result<Outcome, Mistake> {
        // A matcher made of relations alone also fits brackets and comments.
        if !found.is_named() || subject.file.is_comment(found) {
            return Ok(Outcome::Declined(Reason::NotCode));
        }
        let trouble = Trouble::default();
        let scope = rule_scope::at_node(subject, subject.value(found), &trouble);
        let outer = self.with_captures(scope, subject, found).with_all(given);
        let with_lets = |scope: &Scope| rule_scope::with_lazy(scope, &self.lets, &trouble);
        let scope = with_lets(&outer);
        if let Some(index) = first_false(&self.when, &scope, &trouble)? {
            return Ok(Outcome::Declined(Reason::When(index, scope)));
        }
        let mut objection = None;
        let mut variants = vec![(outer, scope)];
        for (index, (name, list)) in self.each.iter().enumerate() {
            for (outer, scope) in std::mem::take(&mut variants) {
                let items = trouble.check(list.list(&scope).map_err(|mistake| advised(mistake, list, &scope)))?;
                if items.is_empty() {
                    objection = Some(Reason::Each(index, scope));
                }
                let chosen = items.into_iter().map(|item| outer.with(name, item));
                variants.extend(chosen.map(|outer| (outer.clone(), with_lets(&outer))));
            }
        }
        let mut rewrites = Vec::new();
        for (_, scope) in variants {
            if let Some(index) = first_false(&self.keep, &scope, &trouble)? {
                objection = Some(Reason::Keep(index, scope));
                continue;
            }
            let splices = self.edits.iter().map(|edit| trouble.check(edit.splices(subject, &scope)));
            let splices = splices.collect::<Result<Vec<_>, _>>()?.concat();
            let met = self.prefer.iter().map(|preference| holds(preference, &scope, &trouble).map(usize::from));
            rewrites.push(Rewrite { splices, flaws: self.prefer.len() - met.sum::<Result<usize, _>>()? });
        }
        Ok(objection.filter(|_| rewrites.is_empty()).map_or(Outcome::Rewrites(rewrites), Outcome::Declined))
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

fn values(table: &Table, at: &At, known: &[&str], found: &mut Mistakes) -> Table<Expr> {
    let compile = |(name, value): (&String, &Json)| {
        let at = at.at(name);
        let text = value.as_str().map(|text| without_dollars_in_tags(text, &at, found));
        (name.clone(), Expr::closed(&text.map_or_else(|| value.clone(), Json::from), &at, known, found))
    };
    table.iter().map(compile).collect()
}

fn conditions(texts: &[String], at: &At, known: &[&str], found: &mut Mistakes) -> Vec<Expr> {
    let compile = |(index, text): (usize, &String)| {
        let at = at.at(index);
        Expr::closed(&without_dollars_in_tags(text, &at, found), &at, known, found).into_condition(found)
    };
    texts.iter().enumerate().map(compile).collect()
}

fn holds(condition: &Expr, scope: &Scope, trouble: &Trouble) -> Result<bool, Mistake> {
    trouble.check(condition.is_true(scope).map_err(|mistake| advised(mistake, condition, scope)))
}

fn first_false(conditions: &[Expr], scope: &Scope, trouble: &Trouble) -> Result<Option<usize>, Mistake> {
    for (index, condition) in conditions.iter().enumerate() {
        if !holds(condition, scope, trouble)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl CompiledEdit {
    fn compile(
        edit: &rule::Edit,
        at: &At,
        known: &[&str],
        captured: &mut Captured,
        found: &mut Mistakes,
    ) -> Option<CompiledEdit> {
        let targets = [
            ("replace", Placement::Replace, &edit.replace),
            ("delete", Placement::Delete, &edit.delete),
            ("before", Placement::Before, &edit.before),
            ("after", Placement::After, &edit.after),
        ];
        let given: Vec<_> =
            targets.into_iter().filter_map(|(key, placement, it)| Some((key, placement, it.as_ref()?))).collect();
        match given.as_slice() {
            [(key, placement, target)] if edit.with.is_some() != edit.delete.is_some() => {
                let target = captured.in_target(target, &at.at(key), found);
                let with = captured.in_text(edit.with.as_deref().unwrap_or_default(), &at.at("with"), found);
                Some(CompiledEdit {
                    placement: *placement,
                    target: Expr::closed(&target, &at.at(key), known, found),
                    with: Expr::closed(&with, &at.at("with"), &[known, &["target"]].concat(), found),
                })
            }
            _ => {
                let help = "give `delete` alone, or `with` and one of `replace`, `before` and `after`";
                found.push(at.mistake("the edit does not say what to do", help));
                None
            }
        }
    }

    /// A target that is none, or an empty list, gives no edit.
    fn splices(&self, subject: &MarkedFile, scope: &Scope) -> Result<Vec<Splice>, Mistake> {
        let target = self.target.eval(scope).map_err(|mistake| advised(mistake, &self.target, scope))?;
        let targets =
            if target.is_none() { Vec::new() } else { target.try_iter().map_or(vec![target], Iterator::collect) };
        let splice = |target: Value| {
            let span = piece(&target).ok_or_else(|| self.target.wrong_type(&target, "a node"))?.span.clone();
            let scope = scope.with("target", target);
            let text = self.with.text(&scope).map_err(|mistake| advised(mistake, &self.with, &scope))?;
            Ok(Splice::new(&subject.file, self.placement, span, &text))
        };
        targets.into_iter().map(splice).collect()
    }
}
