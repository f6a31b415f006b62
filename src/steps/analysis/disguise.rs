use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::finding::Region;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::{Store, Tree, TreeId};
use crate::toolchain::Role;
use crate::workshop::environment::Environment;

/// Renames the variables of some functions, shifts their lines or moves their files, without changing what they do.
/// This shows whether a checker depends on such details.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disguise {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    tree: TreeId,
    at: Vec<Region>,
    /// Gives their locals and parameters new names.
    #[serde(default)]
    rename: bool,
    /// How many blank lines to put at the top of their files.
    #[serde(default)]
    #[schemars(range(max = 10000))]
    shift: u16,
    /// Gives their files another name or, where the language ties that to the code, another folder.
    #[serde(default, rename = "move")]
    moves: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Disguised {
    tree: TreeId,
    /// Where the functions are now.
    at: Vec<Region>,
}

impl Step for Disguise {
    const NAME: &str = "disguise";
    type Output = Disguised;

    async fn run(mut self, run: Arc<Run>) -> Result<Disguised> {
        let (environment, mut tree) = (run.environment(&self.environment)?, run.tree(&self.tree)?);
        in_background(move || {
            for path in self.at.iter().map(|it| it.path.clone()).collect::<BTreeSet<_>>() {
                let Some(file) = environment.source(run.store(), &tree, &path)? else { continue };
                let is_wanted = |it: &crate::syntax::Function| {
                    self.rename
                        && self.at.iter().any(|at| {
                            at.path == path
                                && at.owner == it.owner
                                && at.function.as_ref().is_none_or(|name| *name == it.name)
                        })
                };
                tree = tree.with_files(
                    run.store(),
                    [(path.clone(), file.encode(file.disguised(is_wanted, self.shift.into()))?)],
                )?;
                if self.moves {
                    let moved;
                    (tree, moved) = moved_file(run.store(), &environment, &tree, &path)?;
                    self.at.iter_mut().filter(|it| it.path == path).for_each(|it| it.path.clone_from(&moved));
                }
            }
            Ok(Disguised { tree: tree.id, at: self.at })
        })
        .await
    }
}

/// Build files and includes that spell out the old name get the new one.
fn moved_file(store: &Store, environment: &Environment, tree: &Tree, path: &str) -> Result<(Tree, String)> {
    let (old, language) = (Path::new(path), &environment.toolchain.language);
    let [name, stem, ending] =
        [old.file_name(), old.file_stem(), old.extension()].map(|it| it.unwrap_or_default().to_string_lossy());
    let fresh = format!("part{}", &crate::hash::of(&path)[..6]);
    let new = old.with_file_name(if language.file_names_matter {
        format!("{fresh}/{name}")
    } else {
        format!("{fresh}.{ending}")
    });
    let new = new.to_string_lossy().into_owned();
    let content =
        tree.entry(path).map(|it| it.mode).map(|mode| anyhow::Ok((tree.read(store, path)?, mode))).transpose()?;
    let tree = tree.with(store, [(path.to_owned(), None), (new.clone(), content)])?;
    let mention = format!(
        r#"(?m)(^|[\s"'</(=])({})\.({}|o|lo|obj)($|[\s"'>):;\\])"#,
        regex::escape(&stem),
        regex::escape(&ending)
    );
    let (mention, mut edits) = (regex::bytes::Regex::new(&mention)?, Vec::new());
    let may_mention =
        |it: &&String| !language.file_names_matter && (environment.role(it) == Role::Build || language.reads(it));
    for path in tree.entries().map(|(path, _)| path).filter(may_mention) {
        let replace =
            |bytes: &[u8]| mention.replace_all(bytes, format!("${{1}}{fresh}.${{3}}${{4}}").as_bytes()).into_owned();
        // Two mentions may share the space between them.
        edits.push((path.clone(), replace(&replace(&tree.read(store, path)?))));
    }
    Ok((tree.with_files(store, edits)?, new))
}
