//! From a spec's file to its checked plan.

use std::sync::Arc;

use anyhow::Result;

use super::preview;
use crate::catalog::Catalog;
use crate::fault::{Fault, bad_input};
use crate::plan::{self, Plan};
use crate::source::{At, Json, Mistakes, Source, Table};
use crate::spec::file::Spec;
use crate::spec::{Kind, params};
use crate::steps::signatures;

pub struct Planned {
    pub source: Arc<Source>,
    pub spec: Spec,
    pub plan: Plan,
    pub catalog: Catalog,
}

/// What a spec is planned with.
#[derive(Default)]
pub struct Planner<'a> {
    /// Params from a lock or from a parent's step. One that is none keeps its default.
    pub given: Table,
    /// Params that the parent's step gives, but whose values are not known yet.
    pub unknown: Vec<String>,
    /// The parent's step.
    pub step: Option<&'a At>,
    /// Each `--set`. They win over `given`.
    pub sets: &'a [String],
    /// The specs above this one, outermost first.
    pub parents: &'a [Arc<Source>],
    pub jobs: usize,
    /// Whether every param must have a value.
    pub is_complete: bool,
}

/// For a spec that no other has as a step.
pub fn compile(
    source: &Arc<Source>,
    sets: &[String],
    jobs: usize,
    is_complete: bool,
    catalog: &Catalog,
) -> Result<(Spec, Plan)> {
    Planner { sets, jobs, is_complete, ..Planner::default() }.compile(source, catalog)
}

impl Planner<'_> {
    pub fn plan(&self, source: Arc<Source>, catalog: Catalog) -> Result<Planned> {
        let (spec, plan) = self.compile(&source, &catalog)?;
        Ok(Planned { source, spec, plan, catalog })
    }

    /// Also compiles the data files that the params name, so that their mistakes show before anything runs.
    pub(super) fn compile(&self, source: &Arc<Source>, catalog: &Catalog) -> Result<(Spec, Plan)> {
        let (library, mut found) = (&catalog.library, Mistakes::default());
        let Some(spec) = Spec::load(source, library, &mut found) else { return Err(found.into()) };
        let mut values = params::resolve(&spec, self.sets, library, &mut found)?;
        self.compile_named(&spec, &values, |name| !self.is_given(name), catalog, &mut found)?;
        values.extend(self.accept_given(&spec, catalog, &mut found)?);
        values.sort_keys();
        match self.step {
            Some(step) => self.check_complete(&spec, &values, step, &mut found),
            None if self.is_complete => found.extend(params::unset(&spec, &values)),
            None => {}
        }
        let mut plan = plan::compile(&spec, values, self.jobs, library, &signatures(), &mut found);
        plan.hidden = library.hidden();
        let parents = [self.parents, std::slice::from_ref(source)].concat();
        let hidden_from_children = preview::children(&plan, &parents, library, &mut found)?;
        plan.hidden.extend(hidden_from_children);
        Ok(found.finish(Some((spec, plan)))?)
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.sets.iter().any(|set| set.split('=').next().map(str::trim) == Some(name))
    }

    fn is_given(&self, name: &str) -> bool {
        !self.is_set(name) && self.given.get(name).is_some_and(|value| !value.is_null())
    }

    pub(super) fn accept_given(&self, spec: &Spec, catalog: &Catalog, found: &mut Mistakes) -> Result<Table> {
        let mut accepted = Table::new();
        let is_foreign = |name: &&String| !spec.params.contains_key(*name);
        let foreign = self.given.keys().chain(&self.unknown).filter(is_foreign).map(|name| (name, &Json::Null));
        for (name, value) in self.given.iter().filter(|(name, _)| self.is_given(name)).chain(foreign) {
            match (params::accept_given(spec, name, value.clone(), &catalog.library), self.step) {
                (Ok(value), _) => drop(accepted.insert(name.clone(), value)),
                (Err((problem, remedy)), Some(step)) => found.push(step.at("with").at(name).mistake(problem, remedy)),
                (Err((problem, remedy)), None) => return Err(bad_input(format!("in the lock, {problem}"), remedy)),
            }
        }
        self.compile_named(spec, &accepted, |_| true, catalog, found)?;
        Ok(accepted)
    }

    fn compile_named(
        &self,
        spec: &Spec,
        values: &Table,
        is_wanted: impl Fn(&str) -> bool,
        catalog: &Catalog,
        found: &mut Mistakes,
    ) -> Result<()> {
        for (name, value) in values.iter().filter(|(name, _)| is_wanted(name)) {
            let (param, _) = &spec.params[name];
            for named in crate::source::items(value).iter().filter_map(Json::as_str) {
                let compiled = match param.names {
                    _ if named.is_empty() || (named == "none" && param.default.as_ref() == Some(value)) => Ok(()),
                    Some(Kind::Analyzers) => catalog.analyzer(named).map(drop),
                    Some(Kind::BugTypes) => catalog.bug_type(named).map(drop),
                    Some(Kind::Transforms) => catalog.transform(named).map(drop),
                    Some(Kind::Providers) => catalog.model(named).map(drop),
                    Some(Kind::Agents) => catalog.agent(named).map(drop),
                    _ => Ok(()),
                };
                match (compiled.map_err(|error| error.downcast::<Mistakes>()), self.step) {
                    (Ok(()), _) => {}
                    (Err(Ok(mistakes)), _) => found.extend(mistakes),
                    (Err(Err(error)), None) => return Err(error),
                    (Err(Err(error)), Some(step)) => match error.downcast()? {
                        Fault::Input { problem, remedy } => {
                            found.push(step.at("with").at(name).mistake(problem, remedy))
                        }
                        other => return Err(other.into()),
                    },
                }
            }
        }
        Ok(())
    }

    fn check_complete(&self, spec: &Spec, values: &Table, step: &At, found: &mut Mistakes) {
        for (name, (param, _)) in &spec.params {
            if !(values.contains_key(name) || self.is_given(name) || self.unknown.contains(name)) {
                let help = format!("add it to `with`. {}", param.description);
                found.push(step.at("spec").mistake(format!("the spec `{}` needs the param `{name}`", spec.name), help));
            }
        }
    }
}
