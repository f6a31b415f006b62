use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load::rules_digest;
use crate::steps::handles::{EnvironmentHandle, Named};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::syntax::compare::Comparison;
use crate::toolchain::Role;

/// Describes an edit from its syntax alone: which kinds of file changed, whether public signatures changed, and whether
/// the edit looks like a given bug type.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compare {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// A tree.
    from: TreeId,
    /// A tree.
    to: TreeId,
    /// An entry of the result of `load`, for `has_shape` and `api_undeclared`.
    bug_type: Option<Named>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Compared {
    /// Every changed file.
    files: Vec<String>,
    /// Those of them that are production files.
    production: Vec<String>,
    /// Those that are build files.
    build: Vec<String>,
    /// Those that are generated or vendored.
    foreign: Vec<String>,
    /// The changed files that are not production code, or whose inline tests changed.
    outside_production: Vec<String>,
    /// The changed files that are not tests, or that changed outside their inline tests. A link is never a test.
    outside_tests: Vec<String>,
    /// Whether production code differs by more than white space and comments.
    changes_code: bool,
    api_removed: Vec<String>,
    api_added: Vec<String>,
    /// The removed and added signatures that the bug type does not allow.
    api_undeclared: Vec<String>,
    /// Whether the edit fits one of the bug type's shapes.
    has_shape: bool,
}

impl Step for Compare {
    const NAME: &str = "compare";
    const VERSION: Option<u32> = Some(3);
    type Output = Compared;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.environment, &self.bug_type)
    }

    async fn run(self, run: Arc<Run>) -> Result<Compared> {
        let environment = run.environment(&self.environment)?;
        let bug_type = self.bug_type.map(|it| run.catalog().bug_type(&it.name)).transpose()?;
        in_background(move || {
            let (from, to, language) = (run.tree(&self.from)?, run.tree(&self.to)?, &environment.toolchain.language);
            let declared = bug_type.as_ref().and_then(|it| it.languages.get(&language.name));
            let files = to.differences(&from);
            let [production, build] = [Role::Production, Role::Build]
                .map(|role| files.iter().filter(|it| environment.role(it) == role).cloned().collect());
            let mut compared = Compared { files, production, build, ..Compared::default() };
            for path in &compared.files {
                if environment.is_foreign(run.store(), path)? {
                    compared.foreign.push(path.clone());
                }
                if !environment.changes_only_tests(run.store(), &from, &to, path)? {
                    compared.outside_tests.push(path.clone());
                }
                if environment.role(path) != Role::Production || !language.reads(path) {
                    compared.outside_production.push(path.clone());
                    continue;
                }
                let parse = |tree: &crate::store::Tree| {
                    anyhow::Ok(language.parse(&tree.read_if_present(run.store(), path)?.unwrap_or_default()))
                };
                let (Ok(before), Ok(after)) = (parse(&from)?, parse(&to)?) else {
                    compared.outside_production.push(path.clone());
                    continue;
                };
                let edit = Comparison::new(&before, &after);
                let [removed, added] = edit.api();
                compared.outside_production.extend(edit.changes_tests().then(|| path.clone()));
                compared.changes_code |= edit.changes_code();
                compared.has_shape |= declared.is_none_or(|it| it.has_shape(&edit));
                compared.api_removed.extend(removed);
                compared.api_added.extend(added);
            }
            let changed = compared.api_removed.iter().chain(&compared.api_added);
            compared.api_undeclared =
                changed.filter(|signature| !declared.is_some_and(|it| it.may_change(signature))).cloned().collect();
            Ok(compared)
        })
        .await
    }
}
