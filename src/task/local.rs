//! Tasks of the user's own: a plain folder, a fix commit, or an issue.

use std::path::Path;

use anyhow::{Context, Result};

use super::import::{task_in, text_in};
use super::{Format, Task};
use crate::fault::bad_input;
use crate::formats::history;
use crate::spec::Library;
use crate::toolchain;

/// The code to fix, inside a plain folder.
pub const CODE: &str = "repo";
const FIX: [&str; 2] = ["fix.patch", "fix.diff"];
/// Beside what the toolchains take for tests.
const FOR_TESTS: [&str; 2] = ["{test,tests}/**", "**/conftest.py"];

pub fn is_task(folder: &Path) -> bool {
    folder.join(CODE).is_dir() || FIX.iter().any(|it| folder.join(it).is_file())
}

pub fn folder(folder: &Path) -> Result<Task> {
    anyhow::ensure!(folder.join(CODE).is_dir(), "it has no folder `{CODE}` with the code to fix");
    let tests = |name| -> Result<Vec<String>> {
        let text = text_in(folder, &[name])?.unwrap_or_default();
        Ok(text.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect())
    };
    let statement = text_in(folder, &["statement.md", "statement.txt"])?.context("it has no statement.md")?;
    let named = task_in(folder, Format::Folder)?;
    Ok(Task {
        statement: statement.replace("\r\n", "\n"),
        repository: named.id.clone(),
        patch: text_in(folder, &FIX)?.context("it has no fix.patch")?,
        test_patch: text_in(folder, &["test.patch", "test.diff"])?.unwrap_or_default(),
        fail_to_pass: tests("fail_to_pass.txt")?,
        pass_to_pass: tests("pass_to_pass.txt")?,
        ..named
    })
}

/// The message is the statement, and the changes to tests are the test patch.
pub fn commit(library: &Library, repository: &Path, revision: &str) -> Result<Task> {
    let fix = history::commit(repository, revision)?;
    let base = history::commit(repository, &format!("{}^", fix.id))?;
    let repository = repository.canonicalize()?;
    let patches = fix.patches_since(&repository, &base)?;
    let toolchains = toolchain::of_sources(library, &patches.iter().map(|it| it.0.clone()).collect::<Vec<_>>())?;
    let tests = toolchains.into_iter().flat_map(|it| it.files.tests).chain(FOR_TESTS.map(String::from));
    let is_test = toolchain::globs(&tests.collect::<Vec<_>>())?;
    let mut task = Task {
        id: format!("{}-{}", repository.file_name().unwrap_or_default().display(), &fix.id[..10]),
        repository: repository.to_string_lossy().into_owned(),
        ..Task::default()
    };
    for (path, patch) in patches {
        let not_text = |_| bad_input(format!("{revision} changes {path}, which is not UTF-8"), "choose another commit");
        *if is_test.is_match(&path) { &mut task.test_patch } else { &mut task.patch } +=
            &String::from_utf8(patch).map_err(not_text)?;
    }
    (task.statement, task.base, task.origin.format) = (fix.message, base.id, Format::Commit);
    Ok(task)
}

/// Its repository is the subject, as `Finder` takes it.
pub fn issue(subject: String, file: &Path) -> Result<Task> {
    let refuse =
        |problem: String| bad_input(format!("the issue {} {problem}", file.display()), "give a text file in UTF-8");
    let bytes = std::fs::read(file).map_err(|error| refuse(format!("cannot be read: {error}")))?;
    let (text, _, is_broken) = encoding_rs::UTF_8.decode(&bytes);
    if is_broken || text.contains('\0') || text.trim().is_empty() {
        return Err(refuse(if text.trim().is_empty() { "is empty" } else { "is not text" }.into()));
    }
    let mut task = Task {
        id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        statement: text.replace("\r\n", "\n").replace('\r', "\n").trim().to_owned(),
        repository: subject,
        ..Task::default()
    };
    (task.lineage, task.origin.format) = (task.id.clone(), Format::Issue);
    Ok(task)
}
