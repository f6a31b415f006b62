//! From a spec's file to its checked plan.

use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::plan::{self, Plan};
use crate::source::{Json, Mistakes, Source};
use crate::spec::file::Spec;
use crate::spec::{Kind, params};
use crate::steps::signatures;

/// Also compiles the data files that the params name, so that their mistakes show before anything runs.
pub fn compile(
    source: &Arc<Source>,
    sets: &[String],
    jobs: usize,
    complete: bool,
    catalog: &Catalog,
) -> Result<(Spec, Plan)> {
    let (library, mut found) = (&catalog.library, Mistakes::default());
    let Some(spec) = Spec::load(source, library, &mut found) else { return Err(found.into()) };
    let values = params::resolve(&spec, sets, library, &mut found)?;
    if complete {
        found.extend(params::unset(&spec, &values));
    }
    for (name, value) in &values {
        for named in crate::source::items(value).iter().filter_map(Json::as_str) {
            let compiled = match spec.params[name].0.names {
                _ if named.is_empty() || (named == "none" && spec.params[name].0.default.as_ref() == Some(value)) => {
                    Ok(())
                }
                Some(Kind::Analyzers) => catalog.analyzer(named).map(drop),
                Some(Kind::BugTypes) => catalog.bug_type(named).map(drop),
                Some(Kind::Transforms) => catalog.transform(named).map(drop),
                Some(Kind::Providers) => catalog.model(named).map(drop),
                Some(Kind::Agents) => catalog.agent(named).map(drop),
                _ => Ok(()),
            };
            if let Err(error) = compiled {
                found.extend(error.downcast()?);
            }
        }
    }
    let plan = plan::compile(&spec, values, jobs, library, &signatures(), &mut found);
    Ok(found.finish(Some((spec, plan)))?)
}
