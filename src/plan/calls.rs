//! The most model calls that a plan can make, from what is known before it runs.

use std::collections::BTreeMap;

use super::{Action, Flow, Signature, Step};
use crate::template::{self, Expr, Scope};

/// A sum of products: for each list of quantities known only at run time, the number that multiplies them.
#[derive(Default)]
pub struct Calls(BTreeMap<Vec<String>, usize>);

impl Calls {
    fn times(self, factor: Result<usize, String>) -> Calls {
        let scale = |(mut unknown, count): (Vec<String>, usize)| match &factor {
            Ok(factor) => (unknown, count.saturating_mul(*factor)),
            Err(name) => {
                unknown.push(name.clone());
                (unknown, count)
            }
        };
        Calls(self.0.into_iter().map(scale).filter(|(_, count)| *count > 0).collect())
    }

    fn add(&mut self, more: Calls) {
        for (unknown, count) in more.0 {
            let sum = self.0.entry(unknown).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    /// None if it depends on what the run finds.
    pub fn number(&self) -> Option<usize> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }
}

impl std::fmt::Display for Calls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let term = |(unknown, count): (&Vec<String>, &usize)| {
            unknown.iter().fold(count.to_string(), |text, name| format!("{text} for each {name}"))
        };
        let terms: Vec<String> = self.0.iter().map(term).collect();
        f.write_str(&if terms.is_empty() { "0".to_owned() } else { terms.join(", plus ") })
    }
}

pub struct Counter<'a> {
    pub primitives: &'a [Signature],
}

impl Counter<'_> {
    /// `scope` holds the names whose values are known.
    pub fn flow(&self, flow: &Flow, mut scope: Scope) -> Calls {
        let mut calls = Calls::default();
        for step in flow.in_order().into_iter().map(|node| &flow.steps[node]) {
            let runs = step.condition.as_ref().map_or(Some(true), |it| it.if_known(&scope).map(|it| it.is_true()));
            if runs != Some(false) {
                calls.add(self.step(step, &scope));
            }
            if let (Action::Value(value), Some(true), None, None) = (&step.action, runs, &step.each, &step.rounds) {
                scope = value.if_known(&scope).map_or(scope.clone(), |it| scope.with(&step.name, it));
            }
        }
        calls
    }

    fn step(&self, step: &Step, scope: &Scope) -> Calls {
        // An item or a loop's state hides an outer name.
        let items = step.each.iter().flat_map(|each| &each.lists).map(|(name, _)| name.as_str());
        let earlier = step.rounds.iter().flat_map(|rounds| &rounds.until).map(|_| "earlier");
        let own = items.chain(step.rounds.iter().flat_map(|_| ["state", "round"])).chain(earlier);
        let inside = own.fold(scope.clone(), |scope, name| scope.with(name, template::Value::UNDEFINED));
        let number = |expr: &Expr, scope| expr.if_known(scope).and_then(|it| it.as_usize());
        let mut calls = self.call(step, &inside);
        if let Some(rounds) = &step.rounds {
            calls = calls.times(number(&rounds.max, &inside).ok_or(format!("round of `{}`", step.name)));
        }
        let Some(each) = &step.each else { return calls };
        let length = |list: &Expr| Some(list.if_known(scope)?.try_iter().ok()?.count());
        let listed = each.lists.iter().try_fold(1, |size: usize, (_, list)| Some(size.saturating_mul(length(list)?)));
        let limit = each.until.as_ref().filter(|it| it.when.is_none() && it.distinct.is_none());
        let most = listed.into_iter().chain(limit.and_then(|it| number(&it.count, scope))).min();
        calls.times(most.ok_or(format!("item of `{}`", step.name)))
    }

    fn call(&self, step: &Step, scope: &Scope) -> Calls {
        let given = step.with.entries_if_known(scope);
        if let Action::Spec(child) = &step.action {
            let Some(plan) = child.preview.get() else {
                return Calls([(Vec::new(), 1)].into()).times(Err(format!("call in `{}`", step.name)));
            };
            return self.flow(&plan.main, Scope::default().with("params", template::value(&plan.params)));
        }
        if let Action::Primitive(name) = step.action {
            let known =
                given.into_iter().map(|(key, it)| (key, it.and_then(|it| template::to_json(&it).ok()))).collect();
            let most = self.primitives.iter().find(|it| it.name == name).and_then(|it| (it.most_calls)(&known));
            return Calls([(Vec::new(), 1)].into()).times(most.ok_or(format!("call of `{}`", step.name)));
        }
        let mut calls = Calls::default();
        for flow in step.inner_flows() {
            let left_out = flow.inputs.iter().filter(|input| given.iter().all(|(name, _)| *name != input.name));
            let defaults =
                left_out.filter_map(|input| Some((&input.name, input.default.as_ref()?.if_known(&flow.constants)?)));
            let known = given.iter().filter_map(|(name, value)| Some((name, value.clone()?))).chain(defaults);
            calls.add(
                self.flow(flow, known.fold(flow.constants.clone(), |scope, (name, value)| scope.with(name, value))),
            );
        }
        calls
    }
}
