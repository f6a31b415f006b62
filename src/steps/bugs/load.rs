use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::plan::fields::{Call, Shape};
use crate::source::{Json, Table};
use crate::spec::bug_type::{BugTypeFile, Wording};
use crate::spec::transform::TransformFile;
use crate::steps::handles::{EnvironmentHandle, Named};
use crate::steps::{Run, Step};

/// Reads bug types, transforms or analyzers, and gives their descriptions and other properties by name. If a bug type
/// is described differently for some languages, those texts are in `wordings`, and the flow `worded` picks among them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    kind: Loadable,
    names: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Loadable {
    BugTypes,
    Transforms,
    Analyzers,
}

impl Step for Load {
    const NAME: &str = "load";
    type Output = Table;

    fn shape(call: &mut Call) -> Shape {
        let of_kind = |kind: &String| match kind.as_str() {
            "bug-types" => Shape::of::<BugTypeFile>().with("wordings", Shape::map(Shape::of::<Wording>())),
            "transforms" => Shape::of::<TransformFile>(),
            _ => Shape::table([("checker_guide", Shape::text().or_none())]),
        };
        let Some(kinds) = call.input("kind").exact_texts() else { return call.result() };
        let described = Shape::any_of(kinds.iter().map(of_kind)).with("languages", Shape::list(Shape::text()));
        Shape::map(described.with("name", Shape::text()).with("digest", Shape::text()))
    }

    async fn run(self, run: Arc<Run>) -> Result<Table> {
        let describe = |name: &String| -> Result<Json> {
            let (digest, languages, mut described) = match self.kind {
                Loadable::BugTypes => {
                    let it = run.catalog().bug_type(name)?;
                    let with_rules = it.languages.iter().filter(|(_, it)| !it.rules.is_empty()).map(|(name, _)| name);
                    let mut described = json!(it.file);
                    // Left out when empty, since cached steps have the whole of this in their keys.
                    if let Some(wordings) = Some(it.file.own_wordings()).filter(|wordings| !wordings.is_empty()) {
                        described["wordings"] = json!(wordings);
                    }
                    (it.digest.clone(), json!(with_rules.collect::<Vec<_>>()), described)
                }
                Loadable::Analyzers => {
                    let it = run.catalog().analyzer(name)?;
                    let guide = it.file.checker.as_ref().map(|it| &it.guide);
                    (
                        it.digest.clone(),
                        json!(it.file.languages.keys().collect::<Vec<_>>()),
                        json!({ "checker_guide": guide }),
                    )
                }
                Loadable::Transforms => {
                    let it = run.catalog().transform(name)?;
                    (it.digest.clone(), json!(it.languages.keys().collect::<Vec<_>>()), json!(it.file))
                }
            };
            (described["name"], described["digest"], described["languages"]) = (json!(name), json!(digest), languages);
            Ok(described)
        };
        let loaded = self.names.iter().map(|name| Ok((name.clone(), describe(name)?))).collect();
        run.pin_files()?;
        loaded
    }
}

/// What a step that applies some bug types depends on. A spec may name one without the digest that `load` gives.
pub fn rules_digest<'a>(
    run: &Run,
    environment: &EnvironmentHandle,
    bug_types: impl IntoIterator<Item = &'a Named>,
) -> Result<String> {
    let mut digest = run.language_digest(environment)?;
    for bug_type in bug_types {
        digest += &run.catalog().bug_type(&bug_type.name)?.digest;
    }
    Ok(digest)
}
