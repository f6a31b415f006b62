//! Checks specs, flows and gates.

use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::cli::note;
use crate::run::checking;
use crate::source::Source;
use crate::spec::Kind;

pub fn check(kind: Kind, source: &Arc<Source>, catalog: &Catalog) -> Result<()> {
    let checked = match kind {
        Kind::Gates => checking::gate(source, catalog)?,
        _ => checking::spec(source, catalog)?,
    };
    checked.warnings.iter().for_each(|warning| note(&format!("warning: {warning}\n")));
    Ok(checked.mistakes.into_result()?)
}
