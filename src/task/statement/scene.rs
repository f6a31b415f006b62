//! Reads a failure of an exposing test as a report of the bug.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::secrets::{without_names, without_places};
use super::{Account, Frame, set_up};
use crate::record::case::Case;
use crate::store::{Store, Tree};
use crate::syntax::File;
use crate::syntax::excerpt::members::Visibility;
use crate::syntax::excerpt::{Excerpt, Failed};
use crate::toolchain::outcome::{Failure, Origin};
use crate::workshop::environment::Environment;

const MOST_MESSAGE_LINES: usize = 24;
const LONGEST_MESSAGE_LINE: usize = 400;
const MOST_FRAMES: usize = 12;

pub struct Names {
    /// The functions that the bug and its transformations wrote.
    suspects: BTreeSet<String>,
    /// Of the functions and types that have one name, the widest.
    visibilities: HashMap<String, Visibility>,
}

/// A case's buggy tree, with its tests.
pub struct Scene<'a> {
    pub store: &'a Store,
    pub environment: &'a Environment,
    pub tree: &'a Tree,
    pub names: &'a Names,
}

/// One test's way to show the bug.
pub struct Sighting<'a> {
    pub failure: &'a Failure,
    /// The files of the test and of its trace.
    pub files: Vec<String>,
    /// With the path of its file.
    pub excerpt: Option<(String, Excerpt)>,
}

impl Names {
    pub fn of(store: &Store, environment: &Environment, [buggy, fixed]: [&Tree; 2], case: &Case) -> Result<Names> {
        let mut suspects: BTreeSet<String> = case.bugs().map(|bug| bug.location.function.clone()).collect();
        let mut visibilities = HashMap::new();
        for (path, entry) in buggy.entries() {
            let Some(file) = environment.source(store, buggy, path)? else { continue };
            for (name, visibility) in file.visibilities() {
                let widest = visibilities.entry(name).or_insert(visibility);
                *widest = visibility.max(*widest);
            }
            if fixed.entry(path) != Some(entry) {
                let clean = fixed.read_if_present(store, path)?.unwrap_or_default();
                let changed = file.functions_not_in(&String::from_utf8_lossy(&clean));
                suspects.extend(changed.into_iter().map(|(function, _)| function.name));
            }
        }
        // The statement of a missing feature names its functions.
        suspects.retain(|_| case.removed.is_none());
        Ok(Names { suspects, visibilities })
    }

    /// A test cannot call a private function, so it means another by that name.
    fn is_internal(&self, name: &str) -> bool {
        self.visibilities.get(name) == Some(&Visibility::Internal)
    }
}

impl Scene<'_> {
    pub fn parse(&self, path: &str) -> Result<Option<Arc<File>>> {
        let language = &self.environment.toolchain.language;
        Ok(self
            .tree
            .read_if_present(self.store, path)?
            .filter(|_| language.reads(path))
            .and_then(|bytes| language.parse(&bytes).ok()))
    }

    fn path_of(&self, frame: &Origin, preferred: &[String]) -> Option<String> {
        let fits = |path: &&String| frame.is_within(path, [1, usize::MAX]);
        preferred.iter().find(fits).or(self.tree.entries().map(|(path, _)| path).find(fits)).cloned()
    }

    pub fn sighting<'f>(&self, failure: &'f Failure) -> Result<Sighting<'f>> {
        let mut files = self.environment.files_of_test(self.store, self.tree, &failure.test)?;
        for frame in failure.frames.iter().rev() {
            let path = self.path_of(frame, &files);
            files.extend(path.filter(|path| self.environment.is_for_tests(path) && !files.contains(path)));
        }
        let mut found = Vec::new();
        for path in &files {
            let own = failure.frames.iter().filter(|frame| frame.is_within(path, [1, usize::MAX]));
            let lines: Vec<usize> = own.map(|frame| frame.line).collect();
            let Some(file) = self.parse(path)? else { continue };
            let excerpt = file.excerpt(&Failed { id: &failure.test, lines: &lines });
            // In a production file, a trace also passes code that is no test.
            let is_test = |excerpt: &Excerpt| self.environment.is_for_tests(path) || file.is_test_at(&excerpt.span);
            found.extend(excerpt.filter(is_test).map(|excerpt| (path.clone(), excerpt)));
        }
        let excerpt = found.into_iter().min_by_key(|(_, excerpt)| (!excerpt.is_named, excerpt.failing_line.is_none()));
        Ok(Sighting { failure, files, excerpt })
    }

    /// The test with the least is shown. The first ones weigh most.
    pub fn drawbacks(&self, sighting: &Sighting) -> ([bool; 6], usize) {
        let Some((_, excerpt)) = &sighting.excerpt else { return ([true; 6], usize::MAX) };
        let mut internals = excerpt.mentions.iter().filter(|name| self.names.is_internal(name));
        let failure = sighting.failure;
        let flags = [
            internals.clone().any(|name| self.names.suspects.contains(name)),
            failure.in_set_up,
            !failure.counts,
            internals.next().is_some(),
            excerpt.failing_line.is_none(),
            failure.text.trim().is_empty(),
        ];
        (flags, excerpt.code.len() + failure.text.len() / 4)
    }

    pub fn account(&self, sighting: &Sighting, all_tests: &[&String]) -> Result<Account> {
        let (failure, excerpt) = (sighting.failure, sighting.excerpt.as_ref().map(|(_, excerpt)| excerpt));
        let (set_up, mut mentions) = set_up::of(self, sighting, all_tests)?;
        mentions.extend(excerpt.iter().flat_map(|excerpt| excerpt.mentions.clone()));
        let is_entry_point = |name: &String| mentions.contains(name) && !self.names.is_internal(name);
        let is_variable = |name: &String| excerpt.is_some_and(|excerpt| excerpt.variables.contains(name));
        let secrets =
            self.names.suspects.iter().filter(|name| !is_entry_point(name) && !is_variable(name)).cloned().collect();
        let safe = |text: &String| without_names(text, &secrets);
        Ok(Account {
            kind: failure.kind.clone(),
            message: safe(&self.message(failure)?)?,
            example: excerpt.map(|excerpt| safe(&excerpt.code)).transpose()?,
            set_up: set_up.iter().map(safe).collect::<Result<_>>()?,
            failing_line: excerpt.and_then(|excerpt| excerpt.failing_line.as_ref()).map(safe).transpose()?,
            trace: self.trace(failure)?,
            ..Account::default()
        })
    }

    fn message(&self, failure: &Failure) -> Result<String> {
        let text = without_places(&failure.text, &self.environment.toolchain.language.extensions)?;
        // An address differs from run to run, and another prompt would make a new attempt.
        let text = crate::text::regex(r"\b0x[0-9A-Fa-f]{11,12}\b")?.replace_all(&text, "<address>").into_owned();
        let lines = text.trim().lines().map(|line| line.trim_end().chars().take(LONGEST_MESSAGE_LINE).collect());
        let mut lines: Vec<String> = lines.take(MOST_MESSAGE_LINES + 1).collect();
        lines.iter_mut().skip(MOST_MESSAGE_LINES).for_each(|line| *line = "...".into());
        Ok(lines.join("\n"))
    }

    fn trace(&self, failure: &Failure) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        for frame in &failure.frames {
            let Some(path) = self.path_of(frame, &[]) else { continue };
            let Some(file) = self.environment.source(self.store, self.tree, &path)? else { continue };
            let function = file.function_of_line(frame.line);
            if frames.len() < MOST_FRAMES
                && function.as_ref().is_none_or(|it| !file.is_test_at(&(it.start..it.start + 1)))
            {
                let code = file.text().lines().nth(frame.line.saturating_sub(1)).unwrap_or_default().trim().to_owned();
                frames.push(Frame { path, line: frame.line, function: function.map(|function| function.name), code });
            }
        }
        Ok(frames)
    }
}
