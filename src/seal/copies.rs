//! Searches all that a workspace would show for the code that a bug replaced, and for its witness.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use globset::GlobSet;

use crate::sandbox::{Bounds, Kind};
use crate::store::{Store, Tree};
use crate::syntax::edits::squeezed;
use crate::text::last_lines;
use crate::toolchain::{Role, arguments};
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::Workshop;

const OPENING_LETTERS: usize = 40;

/// Each by its path in its own folder.
#[derive(Default)]
pub(super) struct Copies {
    pub in_tree: BTreeSet<String>,
    pub in_downloads: BTreeSet<String>,
    /// In the image, or among the machine's tools.
    pub elsewhere: BTreeSet<String>,
}

impl Environment {
    /// `tree` is the workspace so far, and `witness` the paths of the witness's files.
    pub(super) async fn copies(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        buggy: &Tree,
        witness: &[String],
    ) -> Result<Copies> {
        let (store, changed) = (&workshop.store, buggy.differences(&self.tree));
        let mut copies = self.copies_as_text(store, tree, &self.secrets(store, buggy, &changed, witness)?)?;
        if self.machine.sandbox.kind() == Kind::Host {
            copies.elsewhere.insert("the host, where the project itself can be read".into());
            return Ok(copies);
        }
        let Some(search) = &self.toolchain.copies else {
            // The archive that a download was unpacked from would stay.
            copies.elsewhere.append(&mut copies.in_downloads);
            return Ok(copies);
        };
        // Nothing else runs in these workers, so a search can trust the notes of an earlier one.
        let machine = Arc::new(Machine { id: format!("{} copies", self.machine.id), ..(*self.machine).clone() });
        let mut worker = workshop.lease(&machine, tree).await?;
        let notes = Path::new(&worker.tree_inside()).with_file_name("notes").to_string_lossy().into_owned();
        worker.reset(tree, &GlobSet::empty())?;
        // The search reads the workspace's own version of a file, to know a copy by.
        let is_in_both = |path: &&String| self.tree.entry(path).is_some() && tree.entry(path).is_some();
        for path in changed.iter().chain(witness).filter(is_in_both) {
            let mut command = worker.command(arguments(search, &worker.scope().with("path", path))?)?;
            command.env.insert("PIPELINE_NOTES".into(), notes.clone());
            let output = worker.run(&command, Bounds::seconds(self.machine.limits.setup_seconds)).await?;
            ensure!(output.succeeded(), "the search for copies {}{}", output.ending, last_lines(&output.log(), 5));
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                let under = |folder: String| line.strip_prefix(&folder)?.strip_prefix('/');
                match (under(worker.tree_inside()), under(worker.shared_folder("deps"))) {
                    (Some(own), _) if own == path => false,
                    (Some(own), _) => copies.in_tree.insert(own.into()),
                    (_, Some(download)) => copies.in_downloads.insert(download.into()),
                    _ => copies.elsewhere.insert(line.into()),
                };
            }
        }
        worker.release();
        Ok(copies)
    }

    /// What was made from the files that sealing or the bug changed: compiled forms, which name their source, and
    /// backups of tests, which are named after theirs.
    pub(super) fn derived_files(&self, store: &Store, buggy: &Tree, sealed: &Tree) -> Result<Vec<String>> {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let mut sources = [sealed.differences(buggy), buggy.differences(&self.tree)].concat();
        sources.retain(|path| self.toolchain.language.reads(path));
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<String> = sources.iter().map(|path| regex::escape(&name(path))).collect();
        let mention = regex::bytes::Regex::new(&names.join("|"))?;
        let tests: Vec<String> =
            sources.iter().filter(|path| self.role(path) == Role::Test).map(|path| name(path)).collect();
        let mut derived = Vec::new();
        for (path, _) in sealed.entries().filter(|(path, _)| !self.toolchain.language.reads(path)) {
            let bytes = sealed.read(store, path)?;
            let is_compiled = bytes.contains(&0) && mention.is_match(&bytes);
            let is_backup = tests.iter().any(|test| name(path).starts_with(test));
            if self.role(path) != Role::Build && (is_compiled || is_backup) {
                derived.push(path.clone());
            }
        }
        Ok(derived)
    }

    /// The clean functions that the bug changed, and the witness's own files, squeezed.
    fn secrets(&self, store: &Store, buggy: &Tree, changed: &[String], witness: &[String]) -> Result<Vec<String>> {
        let text = |tree: &Tree, path| {
            anyhow::Ok(String::from_utf8_lossy(&tree.read_if_present(store, path)?.unwrap_or_default()).into_owned())
        };
        let mut secrets = Vec::new();
        for path in changed {
            if let (Some(clean), now) = (self.source(store, &self.tree, path)?, text(buggy, path)?) {
                secrets.extend(clean.functions_not_in(&now).into_iter().map(|(_, text)| text));
            }
        }
        for path in witness.iter().filter(|path| self.role(path) == Role::Test) {
            secrets.push(squeezed(&text(&self.tree, path)?));
        }
        secrets.retain(|it| !it.is_empty());
        Ok(secrets)
    }

    fn copies_as_text(&self, store: &Store, tree: &Tree, secrets: &[String]) -> Result<Copies> {
        // Squeezing every download would take far longer than looking for how a secret starts.
        let spaced = |secret: &String| {
            let letters =
                secret.chars().take(OPENING_LETTERS).take_while(|letter| *letter != char::REPLACEMENT_CHARACTER);
            letters.map(|letter| regex::escape(&letter.to_string())).collect::<Vec<_>>().join(r"\s*")
        };
        let openings = secrets.iter().map(spaced).collect::<Vec<_>>().join("|");
        let opening = regex::bytes::Regex::new(&openings).ok();
        let holds = |bytes: &[u8]| {
            opening.as_ref().is_none_or(|opening| opening.is_match(bytes)) && {
                let text = squeezed(&String::from_utf8_lossy(bytes));
                secrets.iter().any(|it| text.contains(it))
            }
        };
        let mut copies = Copies::default();
        for (path, _) in tree.entries() {
            copies.in_tree.extend(holds(&tree.read(store, path)?).then(|| path.clone()));
        }
        for deps in self.machine.shared.iter().filter(|it| it.name == "deps").map(|it| &it.host) {
            let is_source = |path: &Path| path.is_file() && self.toolchain.language.reads(&path.to_string_lossy());
            for entry in ignore::WalkBuilder::new(deps).standard_filters(false).build() {
                let path = entry?.into_path();
                if is_source(&path) && holds(&std::fs::read(&path)?) {
                    copies.in_downloads.insert(path.strip_prefix(deps)?.to_string_lossy().into_owned());
                }
            }
        }
        Ok(copies)
    }
}
