use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::case::Location;
use crate::steps::analysis::signal::Stacked;
use crate::steps::handles::OutlineHandle;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::syntax::outline::Definition;
use crate::text::words;
use crate::toolchain::outcome::Origin;
use crate::toolchain::outline::Index;

/// Gives a failing test's code, the line at which it fails, the fixtures and helpers that it depends on, and the public
/// names that it uses.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailingTest {
    /// The result of `outline`, for `tree`.
    outline: OutlineHandle,
    /// A tree that has the test.
    tree: TreeId,
    /// The test's id.
    test: String,
    /// The files that may define it.
    files: Vec<String>,
    /// Those of a `replay` of it.
    failures: Vec<Stacked>,
    /// The bug's.
    location: Location,
    /// A regex for the head of a function that a framework runs before tests, although no test names it.
    set_up: String,
    /// The most characters of fixtures.
    room: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Failing {
    /// The test function; or its whole file, if it is no named function.
    code: String,
    /// The text of the test's own line on the failure's stack, or none if the stack shows none.
    line: Option<String>,
    /// The test's file without its functions, and then the set-up code and helpers, the nearest first.
    fixtures: Vec<Fixture>,
    /// How many more did not fit.
    left_out: usize,
    /// Those names of the bug's function, types and module that are public, and that this code uses.
    public: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Fixture {
    code: String,
}

/// A file of test code.
struct TestCode<'a> {
    path: &'a str,
    text: String,
    definitions: &'a [Definition],
}

impl Step for FailingTest {
    const NAME: &str = "failing_test";
    type Output = Failing;

    async fn run(self, run: Arc<Run>) -> Result<Failing> {
        in_background(move || {
            let (index, tree): (Index, _) = (run.store().get_json(&self.outline.id)?, run.tree(&self.tree)?);
            let mut files = Vec::new();
            for (path, file) in index.files.iter().filter(|(_, file)| file.is_test) {
                let text = String::from_utf8_lossy(&tree.read(run.store(), path)?).into_owned();
                files.push(TestCode { path, text, definitions: &file.outline.definitions });
            }
            self.describe(&index, &files)
        })
        .await
    }
}

fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

impl TestCode<'_> {
    fn functions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| !definition.is_type)
    }

    /// Its imports, fields and constants.
    fn outside_functions(&self) -> String {
        let is_inside =
            |line: usize| self.functions().any(|function| (function.lines[0]..=function.lines[1]).contains(&line));
        let outside = (1..).zip(self.text.lines()).filter(|(line, text)| !is_inside(*line) && !text.trim().is_empty());
        outside.map(|(_, text)| text).collect::<Vec<_>>().join("\n")
    }
}

impl FailingTest {
    fn describe(&self, index: &Index, files: &[TestCode]) -> Result<Failing> {
        let failure = self.failures.iter().find(|stacked| stacked.failure.test == self.test);
        let frames = failure.map_or(&[][..], |stacked| &stacked.frames);
        let (file, test) = self.find(files, frames).context("no file of the test is test code")?;
        let code = test.map_or_else(|| file.text.clone(), |test| test.code(&file.text));
        let lines = test.map_or([1, usize::MAX], |test| test.lines);
        let frame = frames.iter().find(|frame| frame.is_within(file.path, lines));
        let line = frame.and_then(|frame| file.text.lines().nth(frame.line - 1)).map(|text| text.trim().to_owned());

        let all = self.fixtures(files, file, test, &code)?;
        let public = self.public_names(index, &[&code, &all.join("\n")].map(String::as_str).join("\n"));
        let (mut room, mut fixtures) = (self.room, Vec::new());
        for code in &all {
            if let Some(left) = room.checked_sub(code.chars().count()) {
                room = left;
                fixtures.push(Fixture { code: code.clone() });
            }
        }
        Ok(Failing { code, line, left_out: all.len() - fixtures.len(), fixtures, public })
    }

    /// Of the functions whose name is in the test's id, the one on the stack, or else the one that the id fits best.
    fn find<'a>(
        &self,
        files: &'a [TestCode<'a>],
        frames: &[Origin],
    ) -> Option<(&'a TestCode<'a>, Option<&'a Definition>)> {
        let id = self.test.split(['[', '(']).next().unwrap_or_default();
        // An id with spaces ends in a title, whose words name no function.
        let named: Vec<&str> = words(id).filter(|_| !id.contains(' ')).collect();
        let is_on_stack = |file: &TestCode, lines| frames.iter().any(|frame| frame.is_within(file.path, lines));
        let own = || files.iter().filter(|file| self.files.iter().any(|path| path == file.path));
        let functions = own().flat_map(|file| file.functions().map(move |function| (file, function)));
        let fit = |(file, function): &(&TestCode, &Definition)| {
            let has_owner = words(&function.owner).all(|owner| named.contains(&owner));
            (named.last() == Some(&function.name.as_str()), is_on_stack(file, function.lines), has_owner)
        };
        let best = functions.filter(|(_, function)| named.contains(&function.name.as_str())).max_by_key(fit);
        let whole_file = || own().find(|file| is_on_stack(file, [1, usize::MAX])).or(own().next());
        best.map(|(file, function)| (file, Some(function))).or_else(|| Some((whole_file()?, None)))
    }

    /// By name alone. A helper may be in the test's own file, in one that this names, or in its folder or one above.
    fn fixtures(
        &self,
        files: &[TestCode],
        own: &TestCode,
        test: Option<&Definition>,
        code: &str,
    ) -> Result<Vec<String>> {
        let set_up = crate::text::regex(&self.set_up)
            .map_err(|error| WrongInput::new("set_up", format!("`set_up` is no regex: {error}"), "mend it"))?;
        let is_own = |file: &TestCode| file.path == own.path;
        let named: HashSet<&str> = words(&own.text).collect();
        let is_named = |file: &TestCode| named.contains(stem(file.path));
        let is_above =
            |file: &TestCode| Path::new(file.path).parent().is_some_and(|dir| Path::new(own.path).starts_with(dir));
        let mut near: Vec<&TestCode> =
            files.iter().filter(|file| is_own(file) || is_named(file) || is_above(file)).collect();
        near.retain(|file| test.is_some() || !is_own(file));
        near.sort_by_key(|file| (!is_own(file), !is_named(file), std::cmp::Reverse(file.path.matches('/').count())));

        // A nearer function hides the others of its name, as do the members of the test's own type.
        let owner = test.map_or("", |test| &test.owner);
        let is_member = |file: &TestCode, function: &Definition| is_own(file) && owner.starts_with(&function.owner);
        let mut unused: Vec<(&TestCode, &Definition)> =
            near.iter().flat_map(|file| file.functions().map(move |function| (*file, function))).collect();
        unused.sort_by_key(|(file, function)| !is_member(file, function));

        let mut found: Vec<String> = test.iter().map(|_| own.outside_functions()).collect();
        let mut seen: HashSet<String> = test.iter().map(|test| test.name.clone()).collect();
        for (file, function) in &unused {
            let code = function.code(&file.text);
            let head = code.split_inclusive(&function.name).next().unwrap_or_default();
            let is_inherited = !is_own(file) && is_named(file);
            let is_shared =
                function.owner.is_empty() && !crate::text::regex(r"(?i)test[^/]*$|spec[^/]*$")?.is_match(file.path);
            if set_up.is_match(head) && (is_member(file, function) || is_inherited || is_shared) {
                seen.insert(function.name.clone());
                found.push(code);
            }
        }
        let mut pending: std::collections::VecDeque<String> =
            [code.to_owned()].into_iter().chain(found.clone()).collect();
        while let Some(text) = pending.pop_front() {
            for word in words(&text).filter(|word| seen.insert((*word).to_owned())) {
                let is_visible = |file: &TestCode, function: &Definition| {
                    is_own(file) || is_named(file) || function.owner.is_empty()
                };
                let helper = unused.iter().find(|(file, function)| function.name == word && is_visible(file, function));
                let code = helper.map(|(file, function)| function.code(&file.text));
                found.extend(code.clone());
                pending.extend(code);
            }
        }
        found.retain(|code| !code.is_empty());
        Ok(found)
    }

    fn public_names(&self, index: &Index, test_code: &str) -> Vec<String> {
        let Location { path, function, owner, .. } = &self.location;
        let used: HashSet<&str> = words(test_code).collect();
        let definitions = index.files.get(path).map_or(&[][..], |file| &file.outline.definitions);
        let is_public = |name: &str, is_type: bool| {
            let is_meant = |found: &&Definition| found.name == name && found.is_type == is_type;
            let mut meant = definitions.iter().filter(is_meant).filter(|found| is_type || found.owner == *owner);
            meant.any(|found| found.is_public)
        };
        let mut public: Vec<&str> =
            owner.split('.').chain([function.as_str()]).filter(|name| is_public(name, true)).collect();
        let is_private =
            stem(path).starts_with('_') || definitions.iter().any(|it| it.name == stem(path) && !it.is_public);
        public.extend((!is_private).then(|| stem(path)));
        public.retain(|name| used.contains(name));

        // Where another function has the name, the test must also name this one's type or module.
        let production = index.files.iter().filter(|(_, file)| !file.is_test);
        let mut all =
            production.flat_map(|(other, file)| file.outline.definitions.iter().map(move |found| (other, found)));
        let has_rival = all.any(|(other, found)| found.name == *function && (other != path || found.owner != *owner));
        let is_called = crate::text::regex(&format!(r"\.{0}\b|\b{0}\s*\(", regex::escape(function)))
            .is_ok_and(|call| call.is_match(test_code));
        if is_public(function, false) && is_called && (!has_rival || !public.is_empty()) {
            public.push(function);
        }
        let public: indexmap::IndexSet<&str> = public.into_iter().collect();
        public.into_iter().map(str::to_owned).collect()
    }
}
