//! Checks specs, flows and gates.

use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::run::planning;
use crate::source::Source;
use crate::spec::Kind;

pub fn check(kind: Kind, source: &Arc<Source>, catalog: &Catalog) -> Result<()> {
    match kind {
        Kind::Gates => crate::plan::check_gate(source, &catalog.library, &crate::steps::signatures()).into_result()?,
        _ => drop(planning::compile(source, &[], 1, false, catalog)?),
    }
    Ok(())
}
