//! Builds the candidates that are about to be tried into one program, a batch at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use indexmap::IndexSet;
use tokio::sync::OnceCell;

use super::Suite;
use super::lines::Lines;
use super::trace::root_at;
use crate::hash;
use crate::store::{Store, Tree};
use crate::syntax::File;
use crate::syntax::rewrite::{self, Splice};
use crate::syntax::switch::{self, Case, Placed};
use crate::text::last_lines;
use crate::toolchain::Role;
use crate::toolchain::outcome::Origin;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// A small run builds little in vain, since each batch is twice the last, up to a limit.
const FIRST_BATCH: usize = 64;
const LARGEST_BATCH: usize = 512;
/// A compiler may tell of one kind of error only once another is gone.
const MOST_BUILDS: usize = 6;

/// A file, and edits to it.
pub type Edit = (String, Vec<Splice>);

/// By the path and the digest of an edited file, its batch and its place in that.
#[derive(Default)]
pub struct Switchboard(Mutex<HashMap<(String, String), Slot>>);

type Slot = (Arc<Batch>, usize);

struct Batch {
    edits: Vec<Edit>,
    built: OnceCell<Option<Built>>,
}

struct Built {
    tree: Tree,
    cases: HashSet<usize>,
}

/// By file.
type Cases = BTreeMap<String, Vec<Case>>;

impl Suite {
    /// Notes candidates in the order in which they will be tried. Nothing is built until one is.
    pub fn expect(&self, store: &Store, mut edits: Vec<Edit>) -> Result<()> {
        let toolchain = &self.environment.toolchain;
        if toolchain.direct.is_none() || !self.measurement.resident || !toolchain.language.can_switch() {
            return Ok(());
        }
        let (mut size, mut slots) = (FIRST_BATCH, Vec::new());
        while !edits.is_empty() {
            let rest = edits.split_off(size.min(edits.len()));
            let batch = Arc::new(Batch { edits, built: OnceCell::new() });
            slots.extend((0..batch.edits.len()).map(|index| (batch.clone(), index)));
            (edits, size) = (rest, LARGEST_BATCH.min(size * 2));
        }
        let path_of = |(batch, index): &Slot| batch.edits[*index].0.clone();
        slots.sort_by_cached_key(path_of);
        for slots in slots.chunk_by(|a, b| path_of(a) == path_of(b)) {
            let path = path_of(&slots[0]);
            let clean = toolchain.language.parse(&self.environment.tree.read(store, &path)?)?;
            for (batch, index) in slots {
                let key = (path.clone(), hash::of_bytes(&edited(&clean, &batch.edits[*index].1)?));
                self.switchboard.0.lock().expect("not poisoned").entry(key).or_insert((batch.clone(), *index));
            }
        }
        Ok(())
    }

    /// A tree that builds, and the number that makes it act as this one.
    pub(super) async fn switched(&self, workshop: &Workshop, tree: &Tree) -> Result<Option<(Tree, usize)>> {
        let [path] = &tree.differences(&self.environment.tree)[..] else { return Ok(None) };
        let Some(entry) = tree.entry(path) else { return Ok(None) };
        let slot = self.switchboard.0.lock().expect("not poisoned").get(&(path.clone(), entry.hash.clone())).cloned();
        let Some((batch, id)) = slot else { return Ok(None) };
        let built = batch.built.get_or_try_init(|| self.build_batch(workshop, batch.clone())).await?;
        Ok(built.as_ref().filter(|built| built.cases.contains(&id)).map(|built| (built.tree.clone(), id)))
    }

    async fn build_batch(&self, workshop: &Workshop, batch: Arc<Batch>) -> Result<Option<Built>> {
        let (environment, store, lines) = (self.environment.clone(), workshop.store.clone(), self.lines.clone());
        let prepare =
            move || anyhow::Ok((cases_of(&store, &environment, &lines, &batch)?, halting(&store, &environment)?));
        let (mut cases, base) = tokio::task::spawn_blocking(prepare).await??;
        let environment = &self.environment;
        // One worker makes every try, so each builds only what changed.
        let mut worker = workshop.lease(&Arc::new(environment.machine.only_for(&base)), &base).await?;
        for _ in 0..MOST_BUILDS {
            let ids: HashSet<usize> = cases.values().flatten().map(|case| case.id).collect();
            if ids.is_empty() {
                break;
            }
            let (tree, placed) = joined(&workshop.store, environment, &base, &cases)?;
            let Some(failed) = environment.build_direct(&mut worker, &tree, &[]).await? else {
                worker.machine = Arc::new(environment.machine.only_for(&tree));
                workshop.keep_spare(&worker).await?;
                worker.release();
                return Ok(Some(Built { tree, cases: ids }));
            };
            let blamed = blamed(environment, &failed.log, &placed);
            tracing::debug!(
                "{} of {} candidates do not build together{}",
                blamed.len(),
                ids.len(),
                last_lines(&failed.log, 30)
            );
            if blamed.is_empty() {
                tracing::info!(
                    "{}: a batch of candidates does not build together, so each is built alone",
                    environment.subject.name
                );
                break;
            }
            cases.values_mut().for_each(|cases| cases.retain(|case| !blamed.contains(&case.id)));
        }
        Ok(None)
    }
}

fn edited(clean: &File, splices: &[Splice]) -> Result<Vec<u8>> {
    clean.encode(rewrite::apply(clean, splices, &[])?.text)
}

/// Those that can be switched, and that a test runs.
fn cases_of(store: &Store, environment: &Environment, lines: &Lines, batch: &Batch) -> Result<Cases> {
    let (language, mut cases) = (&environment.toolchain.language, Cases::new());
    let mut edits = Vec::from_iter(batch.edits.iter().enumerate());
    edits.sort_by_key(|(_, (path, _))| path);
    for (id, (path, splices)) in edits {
        let clean = language.parse(&environment.tree.read(store, path)?)?;
        let buggy = language.parse(&edited(&clean, splices)?)?;
        if lines.probes_in(path, &clean, &buggy).is_some_and(|probes| !lines.reach(&probes.ids).is_empty()) {
            cases.entry(path.clone()).or_default().extend(switch::case(&clean, &buggy, id)?);
        }
    }
    Ok(cases)
}

/// The clean tree with every loop counted, since an edit may make one in another file endless.
fn halting(store: &Store, environment: &Environment) -> Result<Tree> {
    let (mut files, mut roots) = (Vec::new(), IndexSet::new());
    for (path, _) in environment.tree.entries().filter(|(path, _)| environment.role(path) == Role::Production) {
        let Some(file) = environment.source(store, &environment.tree, path)? else { continue };
        roots.insert(environment.toolchain.source_root(path));
        files.extend(file.with_halting_loops()?.map(|bytes| (path.clone(), bytes)));
    }
    roots.sort();
    for (index, root) in roots.into_iter().enumerate() {
        files.extend(environment.toolchain.language.switch_files(&root_at(root, index))?);
    }
    environment.tree.with_files(store, files)
}

fn joined<'a>(
    store: &Store,
    environment: &Environment,
    base: &Tree,
    cases: &'a Cases,
) -> Result<(Tree, Vec<(&'a str, Placed)>)> {
    let (language, mut files, mut placed) = (&environment.toolchain.language, Vec::new(), Vec::new());
    for (path, cases) in cases {
        let clean = language.parse(&environment.tree.read(store, path)?)?;
        let (bytes, places) = switch::join(&clean, cases.iter())?;
        files.push((path.clone(), language.parse(&bytes)?.with_halting_loops()?.unwrap_or(bytes)));
        placed.extend(places.into_iter().map(|place| (path.as_str(), place)));
    }
    Ok((base.with_files(store, files)?, placed))
}

/// The cases that a compiler's errors lie in. Failing that, those of the functions or the files that they lie in.
fn blamed(environment: &Environment, log: &str, placed: &[(&str, Placed)]) -> HashSet<usize> {
    let found = environment.toolchain.build_error.iter().flat_map(|pattern| pattern.captures_iter(log));
    let errors = found.filter_map(|error| {
        let line = error.name("line").and_then(|line| line.as_str().parse().ok()).unwrap_or(0);
        Some(Origin { file: error.name("file")?.as_str().to_owned(), line })
    });
    let errors = Vec::from_iter(errors);
    let spans: [fn(&Placed) -> [usize; 2]; 3] = [
        |case| [*case.lines.start(), *case.lines.end()],
        |case| [*case.function_lines.start(), *case.function_lines.end()],
        |_| [0, usize::MAX],
    ];
    let within = |span: fn(&Placed) -> [usize; 2]| -> HashSet<usize> {
        let has_error = |(path, case): &&(&str, Placed)| errors.iter().any(|error| error.is_within(path, span(case)));
        placed.iter().filter(has_error).map(|(_, case)| case.id).collect()
    };
    spans.into_iter().map(within).find(|ids| !ids.is_empty()).unwrap_or_default()
}
