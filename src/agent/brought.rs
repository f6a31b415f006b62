//! The scripts and folders that an agent file brings along.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Agent;
use crate::sandbox::Mount;
use crate::source::{At, Mistakes};
use crate::spec::Kind;
use crate::spec::library::Files;
use crate::store::checkout;
use crate::store::tree::Mode;

/// In a run folder's library, `NAME.toml` has what it brought in a folder `NAME.brought`.
const ENDING: &str = "brought";
const MOST_BYTES: u64 = 256 << 20;
/// These change by themselves, which would make every attempt a new one.
const LEFT_OUT: [&str; 2] = [".git", "__pycache__"];

pub(super) fn read(paths: &[String], at: &At, found: &mut Mistakes) -> Files {
    let mut files = Files::new();
    for (index, path) in paths.iter().enumerate() {
        if let Err(error) = add(at.source().path.as_deref(), path, &mut files) {
            let help = "name a file or a folder beside this file, or a link there that leads to it";
            found.push(at.at(index).mistake(format!("cannot bring `{path}`: {error:#}"), help));
        }
    }
    files
}

fn add(agent_file: Option<&Path>, path: &str, files: &mut Files) -> Result<()> {
    let agent_file = std::path::absolute(agent_file.context("the agent has no folder")?)?;
    let copy = agent_file.with_extension(ENDING);
    let folder = if copy.is_dir() { copy } else { agent_file.with_file_name("") };
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    ensure!(!path.is_empty(), "the path is empty");
    ensure!(parts.clone().all(|part| matches!(part, Component::Normal(_))), "it is outside the agent file's folder");
    let start = folder.join(parts.collect::<PathBuf>());
    ensure!(start.exists(), "there is no such file or folder");

    let mut walk = ignore::WalkBuilder::new(start);
    walk.standard_filters(false).follow_links(true).filter_entry(|entry| {
        // A run folder or a cache holds the answers.
        let is_private = crate::record::is_run_folder(entry.path()) || crate::store::is_cache(entry.path());
        !is_private && LEFT_OUT.iter().all(|name| entry.file_name() != *name)
    });
    let mut size: u64 = files.values().map(|bytes| bytes.len() as u64).sum();
    let mut is_empty = true;
    for entry in walk.build() {
        let file = entry?.into_path();
        if file.is_file() {
            size += file.metadata()?.len();
            ensure!(size <= MOST_BYTES, "an agent may bring 256 MiB in all; install a larger one in the image");
            let name = file.strip_prefix(&folder)?.to_str().with_context(|| format!("{file:?} is not UTF-8"))?;
            files.insert(name.to_owned(), std::fs::read(&file).with_context(|| format!("reading {}", file.display()))?);
            is_empty = false;
        }
    }
    ensure!(!is_empty, "it holds no file");
    Ok(())
}

impl Agent {
    /// The name of what it brings, in a lock and in a run folder's library.
    pub fn brought_name(&self) -> String {
        format!("{}/{}.{ENDING}", Kind::Agents.folder(), self.name)
    }

    /// Writes what it brings into `folder`. Every file can be run, since modes get lost when a library is passed on.
    pub(super) fn mount(&self, folder: PathBuf) -> Result<Option<Mount>> {
        for (path, bytes) in &self.brought {
            checkout::write(&folder.join(path), bytes, Mode::Executable)?;
        }
        Ok((!self.brought.is_empty()).then_some(Mount { name: "agent", host: folder, writable: false }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::library;

    fn compile(folder: &Path, brings: &str) -> Result<Agent, String> {
        let file = folder.join("ours.toml");
        std::fs::write(&file, format!("description = ''\ncommand = ['true']\nbrings = {brings}")).unwrap();
        Agent::compile(&library::read("agents/ours.toml".into(), &file).unwrap()).map_err(|found| found.to_string())
    }

    #[test]
    fn files_keep_their_paths_and_only_their_content_names_the_agent() {
        let dir = tempfile::tempdir().unwrap();
        let write =
            |path: &str, text: &str| checkout::write(&dir.path().join(path), text.as_bytes(), Mode::File).unwrap();
        for path in ["run.py", "tools/deep/a.py", "tools/__pycache__/a.pyc", "other.py"] {
            write(path, "one");
        }
        let agent = || compile(dir.path(), "['./run.py', 'tools/']").unwrap();
        let first = agent();
        assert_eq!(Vec::from_iter(first.brought.keys()), ["run.py", "tools/deep/a.py"]);
        write("other.py", "two");
        assert_eq!(agent().digest, first.digest);
        write("tools/deep/a.py", "two");
        assert_ne!(agent().digest, first.digest);
    }

    #[test]
    fn a_path_that_cannot_be_brought_is_named_with_its_line() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("bare")).unwrap();
        let outside = format!("['{}']", dir.path().display());
        for (brings, expected) in [
            ("['absent.py']", "no such file"),
            ("['../a']", "outside"),
            (&outside, "outside"),
            ("['']", "is empty"),
            ("['bare']", "holds no file"),
        ] {
            let problem = compile(dir.path(), brings).err().unwrap();
            assert!(problem.contains(expected) && problem.contains("ours.toml:3"), "{problem}");
        }
    }
}
