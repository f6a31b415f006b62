//! Checks the specs that are steps before anything runs, with those of their params that are known by then.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::planning::Planner;
use crate::catalog::Catalog;
use crate::plan::{Action, ChildSpec, Plan, Step};
use crate::record::children::RESERVED;
use crate::source::{MAX_DEPTH, Mistakes, Source};
use crate::spec::{Kind, Library};
use crate::template::{self, Scope};

/// Of a sweep's items, this many are checked ahead. The others are checked when they run.
const MOST_ITEMS: usize = 200;

/// `parents` ends with the spec of `plan`. Gives the `hidden` of the children's plans.
pub fn children(
    plan: &Plan,
    parents: &[Arc<Source>],
    library: &Library,
    found: &mut Mistakes,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    for step in parent_steps(plan).into_iter().filter(|step| RESERVED.contains(&step.name.as_str())) {
        let problem = format!("a child run cannot have the folder `{}`, which every run keeps for itself", step.name);
        found.push(step.at.mistake(problem, "rename the step"));
    }
    let constants = Scope::default().with("params", template::value(&plan.params));
    let mut hidden = Vec::new();
    for step in plan.main.all_steps() {
        let Action::Spec(child) = &step.action else { continue };
        let Some(source) = found.take(find(step, child, parents, library)) else { continue };
        // In a repeat, another child's files may stand in here, so a mistake shows only when the child starts.
        if let Err(error) = preview(step, child, &source, &constants, parents, library)
            && library.kept().is_none()
        {
            found.extend(error.downcast()?);
        }
        hidden.extend(child.preview.get().into_iter().flat_map(|plan| plan.hidden.clone()));
    }
    Ok(hidden)
}

/// The spec's own steps that have child runs, at any depth.
pub fn parent_steps(plan: &Plan) -> Vec<&Step> {
    let has_children =
        |step: &&Step| step.runs_a_spec() || step.inner_flows().iter().any(|it| it.has(&Step::runs_a_spec));
    plan.main.steps.node_weights().filter(has_children).collect()
}

pub fn find(
    step: &Step,
    child: &ChildSpec,
    parents: &[Arc<Source>],
    library: &Library,
) -> Result<Arc<Source>, Mistakes> {
    let (at, given) = (step.at.at("spec"), &child.given);
    if crate::source::is_template(given) {
        return Err(at.mistake("`spec` cannot be a template", "write a step for each spec, with an `if`").into());
    }
    let unknown = || at.mistake(format!("there is no spec `{given}`"), library.suggest(Kind::Specs, given));
    let source = library.spec(given, Some(at.source()))?.ok_or_else(unknown)?;
    if parents.iter().any(|parent| parent.text == source.text) {
        let names: Vec<String> = parents.iter().chain([&source]).map(|spec| spec.shown()).collect();
        let problem = format!("specs run each other in a cycle: {}", names.join(" -> "));
        let help = "use `loop` to repeat a step; or if a shipped spec is meant, give your file another name";
        return Err(at.mistake(problem, help).into());
    }
    if parents.len() >= MAX_DEPTH {
        return Err(at.mistake(format!("specs nest deeper than the limit of {MAX_DEPTH}"), "flatten them").into());
    }
    Ok(source)
}

fn preview(
    step: &Step,
    child: &ChildSpec,
    source: &Arc<Source>,
    constants: &Scope,
    parents: &[Arc<Source>],
    library: &Library,
) -> Result<()> {
    // A step that is switched off may have params that make no sense.
    let is_off = step.condition.as_ref().and_then(|it| it.if_known(constants)).is_some_and(|it| !it.is_true());
    let known = if is_off { &Scope::default() } else { constants };
    let catalog = Catalog::new(library.for_child(source, &step.name)?);
    let for_all = Planner { parents, ..planner(step, known) };
    let (spec, mut plan) = for_all.compile(source, &catalog)?;
    let mut found = Mistakes::default();
    for scope in items(step, known) {
        planner(step, &scope).accept_given(&spec, &catalog, &mut found)?;
    }
    plan.params.retain(|name, _| !for_all.unknown.contains(name));
    child.preview.get_or_init(|| plan);
    Ok(found.into_result()?)
}

fn planner<'a>(step: &'a Step, scope: &Scope) -> Planner<'a> {
    let mut planner = Planner { step: Some(&step.at), jobs: 1, ..Planner::default() };
    for (name, value) in step.with.entries_if_known(scope) {
        match value.and_then(|value| template::to_json(&value).ok()) {
            Some(value) => drop(planner.given.insert(name, value)),
            None => planner.unknown.push(name),
        }
    }
    planner
}

/// A scope for each item of the step's `each`, as far as its lists are known.
fn items(step: &Step, constants: &Scope) -> Vec<Scope> {
    let mut scopes = vec![constants.clone()];
    for (name, list) in step.each.iter().flat_map(|each| &each.lists) {
        let Some(values) = list.if_known(constants).and_then(|list| list.try_iter().ok()) else { continue };
        let with_value = |value| scopes.iter().map(|scope| scope.with(name, &value)).collect::<Vec<_>>();
        scopes = values.flat_map(with_value).take(MOST_ITEMS).collect();
    }
    scopes
}
