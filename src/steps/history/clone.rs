//! Finds the git repository of a subject.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::fault::bad_input;
use crate::formats::history::{self, Commit};
use crate::steps::Run;
use crate::store::Area;

/// The folder of a clone, and the commit that the subject is at. `given` is a clone that the user has named.
pub fn of(run: &Run, subject: &str, given: Option<&Path>) -> Result<(PathBuf, Commit)> {
    let found = run.folder.findings().subjects.get(subject).cloned().unwrap_or_default();
    if let Some(folder) = given.or(Some(Path::new(&found.source)).filter(|path| path.is_absolute() && path.is_dir())) {
        // A repeat has the subject as it was, though the clone may have newer commits.
        let own = found.commit.and_then(|id| history::commit(folder, &id).ok());
        return Ok((folder.to_owned(), own.map_or_else(|| history::commit(folder, "HEAD"), Ok)?));
    }
    let Some(((url, _), commit)) = found.source.rsplit_once('@').zip(found.commit) else {
        return Err(bad_input(
            format!("{subject} has no git history"),
            "give a clone of it with --set subject=FOLDER, or beside it with --set history=FOLDER",
        ));
    };
    let folder = run.store().folder(Area::Repositories, &url);
    history::mirror(url, &folder, &commit)?;
    let head = history::commit(&folder, &commit)?;
    Ok((folder, head))
}
