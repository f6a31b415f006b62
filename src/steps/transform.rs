use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use super::{Handle, Named, Run, Step, in_background};
use crate::hash;
use crate::spec::Json;
use crate::syntax::bug_type::Mark;

/// Rewrites the code around a bug with one operator. Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transform {
    /// The result of `prepare`.
    environment: Handle,
    /// The result of `inject`, or the `bug` of an earlier `transform`.
    bug: Bug,
    /// An entry of the result of `load`.
    operator: Named,
    /// Picks among the operator's rewrites.
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Transformed {
    /// None if the operator declines the site.
    bug: Option<Bug>,
    rule: Option<String>,
}

impl Step for Transform {
    const NAME: &str = "transform";
    const VERSION: Option<u32> = Some(1);
    type Output = Transformed;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Transformed> {
        let language = run.environment(&self.environment)?.toolchain.language.clone();
        let (operator, bug) = (run.catalog().transform(&self.operator.name)?, self.bug);
        in_background(move || {
            let (tree, path) = (run.tree(&bug.tree)?, &bug.location.path);
            let file = language.parse(&tree.read(run.store(), path)?)?;
            let variants = operator.variants(
                &file,
                &bug.mark,
                bug.focus.as_ref().unwrap_or(&bug.mark.span),
                &hash::of(&self.seed),
            )?;
            let chosen = variants.into_iter().enumerate().min_by_key(|(index, _)| hash::of(&(&self.seed, index)));
            let Some((_, variant)) = chosen else { return Ok(Transformed { bug: None, rule: None }) };
            let bytes = file.encode(variant.text)?;
            let mark = Mark { span: variant.bug, ..bug.mark };
            let (location, lines) = Bug::locate(&*language.parse(&bytes)?, path, &mark, bug.extent);
            let tree = tree.with_files(run.store(), [(path.clone(), bytes)])?.id;
            let bug = Bug { tree, location, lines, mark, focus: bug.focus.map(|_| variant.focus), ..bug };
            Ok(Transformed { bug: Some(bug), rule: Some(variant.rule) })
        })
        .await
    }
}
