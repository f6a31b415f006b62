use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use crate::hash;
use crate::record::case::Location;
use crate::source::Json;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::{Store, Tree, TreeId};
use crate::suite::Suite;
use crate::syntax::rewrite::{self, Splice};
use crate::syntax::{File, edits};

/// Puts single bugs together into groups, with each bug in at most one group. A group's bugs are in different
/// functions. It prefers bugs that are in different files, and bugs that one test exposes. Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Combine {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The start of each group's id.
    name: String,
    bugs: Vec<Single>,
    /// How many bugs a group has.
    #[schemars(range(min = 1))]
    size: usize,
    seed: Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Single {
    id: String,
    /// The result of `inject`, or the `bug` of a `transform`.
    bug: Bug,
    /// The bug before any transformation.
    untransformed: TreeId,
    witness: String,
    /// The test methods that fail with it.
    exposing: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Group {
    id: String,
    /// It is at the first member's location, and the members' witnesses are `eligible`.
    bug: Bug,
    untransformed: TreeId,
    members: Vec<Member>,
    /// The project's own command for those witnesses.
    replay: Vec<String>,
    /// Whether every member shares an exposing test with another.
    on_one_path: bool,
}

#[derive(Serialize, JsonSchema)]
struct Member {
    /// In `bugs`.
    index: usize,
    /// In the group's tree.
    location: Location,
}

impl Step for Combine {
    const NAME: &str = "combine";
    const VERSION: Option<u32> = Some(1);
    type Output = Vec<Group>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite.environment())
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Group>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let merger = Merger { store: run.store(), suite: &suite };
            let mut unused: Vec<usize> = (0..self.bugs.len()).collect();
            hash::shuffle(&mut unused, &self.seed, |index| self.bugs[*index].id.clone());
            let mut groups = Vec::new();
            while let Some(first) = unused.pop() {
                let mut members = vec![first];
                while members.len() < self.size
                    && let Some(next) = self.best_beside(&merger, &members, &unused)?
                {
                    members.push(next);
                }
                if members.len() == self.size {
                    unused.retain(|index| !members.contains(index));
                    groups.extend(self.group(&merger, &members)?);
                }
            }
            groups.sort_by_key(|group| !group.on_one_path);
            Ok(groups)
        })
        .await
    }
}

impl Combine {
    fn best_beside(&self, merger: &Merger, members: &[usize], unused: &[usize]) -> Result<Option<usize>> {
        let own: Vec<&Single> = members.iter().map(|index| &self.bugs[*index]).collect();
        let mut ranked: Vec<_> = unused
            .iter()
            .filter(|index| !members.contains(index))
            .filter_map(|index| Some((drawbacks(&self.bugs[*index], &own)?, *index)))
            .collect();
        ranked.sort_by_key(|(drawbacks, _)| *drawbacks);
        for (_, index) in ranked {
            if merger.merged(own.iter().chain([&&self.bugs[index]]).map(|single| &single.bug.tree))?.is_some() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn group(&self, merger: &Merger, indices: &[usize]) -> Result<Option<Group>> {
        let own: Vec<&Single> = indices.iter().map(|index| &self.bugs[*index]).collect();
        let tree = merger.merged(own.iter().map(|single| &single.bug.tree))?;
        let Some((tree, untransformed)) = tree.zip(merger.merged(own.iter().map(|single| &single.untransformed))?)
        else {
            return Ok(None);
        };
        let moved: Vec<Bug> = own.iter().map(|single| merger.moved(&single.bug, &tree)).collect::<Result<_>>()?;
        let eligible = Vec::from_iter(IndexSet::<String>::from_iter(own.iter().map(|single| single.witness.clone())));
        let reaching: IndexSet<String> =
            eligible.iter().chain(moved.iter().flat_map(|bug| &bug.reaching)).cloned().collect();
        let is_linked = |one: &&Single| own.iter().any(|other| other.id != one.id && share_a_test(one, other));
        Ok(Some(Group {
            id: format!("{}-{}", self.name, &hash::of(&tree.id)[..10]),
            members: indices
                .iter()
                .zip(&moved)
                .map(|(index, bug)| Member { index: *index, location: bug.location.clone() })
                .collect(),
            replay: merger.suite.environment.test_command(&eligible, true)?,
            on_one_path: own.iter().all(is_linked),
            untransformed: untransformed.id,
            bug: Bug { eligible, reaching: Vec::from_iter(reaching), ..moved[0].clone() },
        }))
    }
}

fn share_a_test(one: &Single, other: &Single) -> bool {
    let tests: HashSet<&String> = one.exposing.iter().collect();
    other.exposing.iter().any(|test| tests.contains(test))
}

/// The first weighs most. None if it is in a member's function.
fn drawbacks(next: &Single, members: &[&Single]) -> Option<[bool; 2]> {
    let place = &next.bug.location;
    let in_file: Vec<&Location> =
        members.iter().map(|it| &it.bug.location).filter(|it| it.path == place.path).collect();
    let is_apart = in_file.iter().all(|it| (&it.owner, &it.function) != (&place.owner, &place.function));
    is_apart.then(|| [!in_file.is_empty(), !members.iter().any(|member| share_a_test(next, member))])
}

struct Merger<'a> {
    store: &'a Store,
    suite: &'a Suite,
}

impl Merger<'_> {
    fn parse(&self, tree: &Tree, path: &str) -> Result<Arc<File>> {
        self.suite.environment.toolchain.language.parse(&tree.read(self.store, path)?)
    }

    /// The clean tree with the edits of all. None if two of them change one function, or overlap.
    fn merged<'a>(&self, ids: impl Iterator<Item = &'a TreeId>) -> Result<Option<Tree>> {
        let (mut merged, clean) = (self.suite.environment.tree.clone(), &self.suite.environment.tree);
        let mut versions: BTreeMap<String, Vec<Tree>> = BTreeMap::new();
        for id in ids {
            let tree = Tree::load(self.store, id)?;
            tree.differences(clean).into_iter().for_each(|path| versions.entry(path).or_default().push(tree.clone()));
        }
        for (path, trees) in versions {
            let bytes = match &trees[..] {
                [only] => Some(only.read(self.store, &path)?),
                several => self.merged_file(&path, several)?,
            };
            let Some(bytes) = bytes else { return Ok(None) };
            merged = merged.with_files(self.store, [(path, bytes)])?;
        }
        Ok(Some(merged))
    }

    fn merged_file(&self, path: &str, trees: &[Tree]) -> Result<Option<Vec<u8>>> {
        let clean = self.parse(&self.suite.environment.tree, path)?;
        let (mut all, mut changed): (Vec<Splice>, HashSet<usize>) = Default::default();
        for tree in trees {
            let edits = edits::between(&clean, &*self.parse(tree, path)?);
            let functions = edits.iter().filter_map(|edit| clean.function_at(&(edit.start..edit.end)));
            let starts: HashSet<usize> = functions.map(|function| function.start).collect();
            if !starts.is_disjoint(&changed) {
                return Ok(None);
            }
            changed.extend(starts);
            all.extend(edits);
        }
        rewrite::apply(&clean, &all, &[]).ok().map(|merged| clean.encode(merged.text)).transpose()
    }

    fn moved(&self, bug: &Bug, tree: &Tree) -> Result<Bug> {
        let path = &bug.location.path;
        let (alone, together) = (self.parse(&Tree::load(self.store, &bug.tree)?, path)?, self.parse(tree, path)?);
        let mark = bug.mark.followed(&alone, &together);
        let (location, lines) = Bug::locate(&together, path, &mark, bug.extent);
        Ok(Bug { tree: tree.id.clone(), location, lines, mark, ..bug.clone() })
    }
}
