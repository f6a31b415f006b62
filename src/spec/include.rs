//! Merges a spec with the files that it includes. Each file is merged once, so a second route to it undoes no override.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::file::{Flow, Spec, SpecFile, placed};
use super::library::{built_in, is_as_shipped};
use super::{Kind, Library};
use crate::source::{At, MAX_DEPTH, Mistake, Mistakes, Source, Table};
use crate::text::suggest;

impl Spec {
    /// None when a file is too broken for further checks to mean anything.
    pub fn load(source: &Arc<Source>, library: &Library, mistakes: &mut Mistakes) -> Option<Spec> {
        let mut merger = Merger::new(library, mistakes);
        merger.merge(source)?;
        Some(Spec { name: source.stem().to_owned(), ..merger.finish() })
    }

    /// Only what another kind of file includes.
    pub fn included(names: &[String], root: &At, library: &Library, mistakes: &mut Mistakes) -> Option<Spec> {
        let mut merger = Merger::new(library, mistakes);
        merger.include(names, root)?;
        Some(merger.finish())
    }
}

/// Files, each by its [`identity`].
type Files = HashSet<String>;

struct Merger<'a> {
    library: &'a Library,
    mistakes: &'a mut Mistakes,
    spec: Spec,
    /// The files being merged, outermost first.
    open: Vec<Arc<Source>>,
    /// Each file that is merged, with all that it includes.
    merged: HashMap<String, Files>,
    clashes: Vec<Clash>,
}

/// Two definitions of one name, by files of which neither includes the other.
struct Clash {
    noun: &'static str,
    name: String,
    loser: At,
    winner: At,
}

impl<'a> Merger<'a> {
    fn new(library: &'a Library, mistakes: &'a mut Mistakes) -> Self {
        Merger {
            library,
            mistakes,
            spec: Spec::default(),
            open: Vec::new(),
            merged: HashMap::new(),
            clashes: Vec::new(),
        }
    }

    fn finish(self) -> Spec {
        Spec { clashes: self.clashes.iter().map(Clash::warning).collect(), ..self.spec }
    }

    /// Gives the named files, and all that they include.
    fn include(&mut self, names: &[String], root: &At) -> Option<Files> {
        let mut reached = Files::new();
        for (index, name) in names.iter().enumerate() {
            let found = self.find(name, &root.at("include").at(index));
            let source = self.mistakes.take(found)?;
            let id = identity(&source);
            if !self.merged.contains_key(&id) {
                self.merge(&source)?;
            }
            reached.extend(self.merged[&id].iter().cloned());
            reached.insert(id);
        }
        Some(reached)
    }

    fn merge(&mut self, source: &Arc<Source>) -> Option<()> {
        let mut file: SpecFile = source.parse_leniently(self.mistakes)?;
        let root = source.root();
        if let Some(folders) = &file.library {
            self.mistakes.take(self.library.add_named(folders, &root.at("library")))?;
        }
        self.open.push(source.clone());
        let included = self.include(&file.include, &root)?;
        self.open.pop();

        let spec = &mut self.spec;
        let built_in = flows_replaced_by(source);
        for (name, flow) in &mut file.flows {
            if let Some(replaced) = spec.flows.get(name).map(|(flow, _)| flow).or(built_in.get(name)) {
                flow.inputs.keep_defaults_of(&replaced.inputs, |name| flow.steps.contains_key(name));
            }
        }
        let mut definer = Definer { root: &root, included: &included, clashes: &mut self.clashes };
        definer.define("param", file.params, &mut spec.params);
        definer.define("pool", file.pools, &mut spec.pools);
        definer.define("flow", file.flows, &mut spec.flows);
        definer.define("step", file.steps, &mut spec.steps);
        spec.description = file.description;
        spec.slurm = file.slurm.over(&spec.slurm);
        spec.set.extend(placed(file.set, &root.at("set")));
        if let Some(output) = file.output {
            spec.output = Some((output, root.at("output")));
        }
        self.merged.insert(identity(source), included);
        Some(())
    }

    fn find(&self, name: &str, at: &At) -> Result<Arc<Source>, Mistakes> {
        let Some(found) = self.library.spec(name, Some(at.source()))? else {
            let flows = self.library.names(Kind::Flows).into_iter().map(|flow| format!("flows/{flow}.toml"));
            let specs = self.library.names(Kind::Specs).into_iter().map(|spec| format!("{spec}.toml"));
            return Err(at
                .mistake(format!("cannot find `{name}` to include"), suggest(name, flows.chain(specs)))
                .into());
        };
        let id = identity(&found);
        if self.open.iter().any(|open| identity(open) == id) {
            let chain: Vec<String> = self.open.iter().chain([&found]).map(|source| source.shown()).collect();
            let cycle = format!("includes form a cycle: {}", chain.join(" -> "));
            return Err(at.mistake(cycle, "move what they share into a file of its own").into());
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(at
                .mistake(format!("includes nest deeper than the limit of {MAX_DEPTH}"), "flatten them")
                .into());
        }
        Ok(found)
    }
}

/// Adds the names that one file defines.
struct Definer<'a> {
    root: &'a At,
    included: &'a Files,
    clashes: &'a mut Vec<Clash>,
}

impl Definer<'_> {
    fn define<T>(&mut self, noun: &'static str, own: Table<T>, all: &mut Table<(T, At)>) {
        let is_included = |at: &At| self.included.contains(&identity(at.source()));
        for (name, (value, at)) in placed(own, &self.root.at(format!("{noun}s"))) {
            // A file that includes both sides of a clash settles it.
            let is_settled = |clash: &Clash| is_included(&clash.loser) && is_included(&clash.winner);
            self.clashes.retain(|clash| !(clash.noun == noun && clash.name == name && is_settled(clash)));
            if let Some((_, loser)) = all.get(&name).filter(|(_, earlier)| !is_included(earlier)) {
                self.clashes.push(Clash { noun, name: name.clone(), loser: loser.clone(), winner: at.clone() });
            }
            all.insert(name, (value, at));
        }
    }
}

impl Clash {
    fn warning(&self) -> Mistake {
        let Clash { noun, name, loser, winner } = self;
        winner.mistake(
            format!(
                "two includes define the {noun} `{name}`, and this one replaces that of {}",
                loser.source().shown()
            ),
            "rename one, or define it in the file that includes both",
        )
    }
}

/// The same for every path that leads to a file.
fn identity(source: &Source) -> String {
    let real = source.path.as_ref().and_then(|path| path.canonicalize().ok());
    real.map_or_else(|| source.shown(), |path| path.display().to_string())
}

/// Those of the built-in file of which this is the user's version.
fn flows_replaced_by(source: &Source) -> Table<Flow> {
    let name = Kind::of_pinned(&source.name).filter(|(kind, _)| *kind == Kind::Flows && !is_as_shipped(source));
    let shipped = name.and_then(|(kind, name)| built_in(kind, name));
    shipped.and_then(|source| source.parse::<SpecFile>().ok()).map(|file| file.flows).unwrap_or_default()
}
