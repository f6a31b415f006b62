//! Checks bug types, transforms and languages.

use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::source::Source;
use crate::spec::Kind;
use crate::syntax::bug_type::BugType;
use crate::syntax::transform::Transform;
use crate::syntax::{Detail, Language};

pub fn check(kind: Kind, source: &Arc<Source>, catalog: &Catalog, detail: Detail) -> Result<()> {
    let Catalog { library, languages, .. } = catalog;
    match kind {
        Kind::BugTypes => BugType::compile(source, library, languages)?.check_examples(detail).into_result()?,
        Kind::Transforms => Transform::compile(source, library, languages)?.check_examples(detail).into_result()?,
        _ => Arc::new(Language::compile(source, library)?).check_examples(detail).into_result()?,
    }
    Ok(())
}
