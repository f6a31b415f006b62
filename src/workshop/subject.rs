//! Turns a folder, a `URL@rev` or a subject's name into a tree, and finds its toolchain.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::downloads::{self, Download};
use super::machine::Machine;
use super::worker::Workshop;
use crate::fault::{bad_input, unfit};
use crate::formats::history;
use crate::hash;
use crate::record::subject::Subject;
use crate::source::{At, Mistakes, Source, Table, items};
use crate::spec::subject::{Fetch, Git, SubjectFile};
use crate::spec::toolchain::ToolchainFile;
use crate::spec::{Kind, Library, library};
use crate::store::tree::{Entry, Manifest, Mode};
use crate::store::{Store, Tree, TreeId, snapshot};
use crate::syntax::Languages;
use crate::template::Expr;
use crate::text::last_lines;
use crate::toolchain::{IN_COMMANDS, Toolchain, overridden, written};

/// The toolchain to start from for a project that none detects.
pub const FALLBACK: &str = "generic";

pub struct Finder<'a> {
    pub workshop: &'a Workshop,
    pub library: &'a Library,
    pub languages: &'a Languages,
}

/// Checks all of a subject file that can be checked without fetching it.
pub fn read(source: &Arc<Source>, library: &Library) -> Result<SubjectFile, Mistakes> {
    let file: SubjectFile = source.parse()?;
    let (at, mut found) = (source.root(), Mistakes::default());
    if [file.folder.is_some(), file.git.is_some(), file.fetch.is_some()].iter().filter(|it| **it).count() != 1 {
        found.push(at.mistake("a subject needs exactly one of `folder`, `git` and `fetch`", "keep one of them"));
    }
    match &file.toolchain {
        Some(name) => {
            let base = written(&library.get_at(Kind::Toolchains, name, &at.at("toolchain"))?, library)?;
            found.take(
                at.at("overrides")
                    .read::<ToolchainFile>(overridden(base, file.overrides.clone().into_iter().collect())),
            );
        }
        None if file.fetch.is_some() || !file.overrides.is_empty() => {
            found.push(at.mistake("`fetch` and `overrides` need a `toolchain`", "add `toolchain = \"...\"`"));
        }
        None => {}
    }
    file.fetch.iter().for_each(|fetch| drop(fetch_command(fetch, &at, &mut found)));
    found.finish(Some(file))
}

fn fetch_command(fetch: &Fetch, at: &At, found: &mut Mistakes) -> Expr {
    Expr::closed(&fetch.command, &at.at("fetch").at("command"), &IN_COMMANDS, found)
}

/// The commit of a clone, if it has exactly the files of a tree.
pub fn checked_out(store: &Store, folder: &Path, tree: &str) -> Result<Option<String>> {
    let Some(head) = history::clean_head(folder)? else { return Ok(None) };
    let tracked = snapshot::project(store, folder, |_| true)?;
    Ok((Tree::from_manifest(store, tracked)?.id.to_string() == tree).then_some(head))
}

fn key_of_commit(tree: &TreeId) -> String {
    hash::of(&("commit of a tree", tree))
}

/// The name that a subject gets from its source: a folder, a `URL@rev` or a subject file's name.
pub fn name_of(source: &str) -> String {
    let path = Path::new(source);
    if let Some(folder) = path.canonicalize().ok().filter(|_| path.is_dir() && !crate::record::is_run_folder(path)) {
        return folder.file_name().map_or("subject".into(), |name| name.to_string_lossy().into_owned());
    }
    let url = source.rsplit_once('@').map(|(url, _)| url).filter(|url| url.contains('/'));
    let whole = url.map_or(source, |url| url.trim_end_matches('/').trim_end_matches(".git"));
    whole.rsplit(['/', ':']).next().unwrap_or(whole).to_owned()
}

impl Finder<'_> {
    /// Also gives a spelling of `given` that works from any folder.
    pub async fn find(&self, given: &str) -> Result<(Subject, String)> {
        let path = Path::new(given);
        let plain = |name: &str, files| {
            let toolchain = self.detect(&files)?;
            let tree = Tree::from_manifest(&self.workshop.store, files)?.id;
            anyhow::Ok(Subject { name: name.to_owned(), tree, toolchain, overrides: Table::new() })
        };
        // `--out` may have given a run folder the name of its subject.
        if path.is_dir() && !crate::record::is_run_folder(path) {
            let path = path.canonicalize()?;
            return Ok((plain(&name_of(given), self.folder(&path)?)?, path.to_string_lossy().into_owned()));
        }
        if let Some(source) = self.library.find(Kind::Subjects, given)? {
            return Ok((self.named(&source).await?, given.to_owned()));
        }
        if let Some((url, rev)) = given.rsplit_once('@').filter(|(url, _)| url.contains('/')) {
            let files = self.git(&Git { url: url.into(), rev: rev.into() }).await?;
            return Ok((plain(&name_of(given), files)?, without_password(given)));
        }
        let problem = format!("the subject `{}` is not a folder, a `URL@rev` or a known name", without_password(given));
        Err(bad_input(problem, self.library.suggest(Kind::Subjects, given)))
    }

    async fn named(&self, source: &Arc<Source>) -> Result<Subject> {
        let (file, at) = (read(source, self.library)?, source.root());
        let mut files = match (&file.folder, &file.git, &file.fetch) {
            (Some(folder), ..) => self.folder_beside(source, folder)?,
            (_, Some(git), _) => self.git(git).await?,
            (.., fetch) => self.fetch(&file, fetch.as_ref().context("a subject has a source")?, &at).await?,
        };
        for (stored, real) in &file.rename {
            crate::store::tree::check_path(real)?;
            let missing = || {
                Mistakes::from(
                    at.at("rename").at(stored).mistake(format!("the subject has no `{stored}`"), "check the path"),
                )
            };
            let entry = files.remove(stored).ok_or_else(missing)?;
            files.insert(real.clone(), entry);
        }
        let toolchain = if file.toolchain.is_some() { file.toolchain } else { self.detect(&files)? };
        let tree = Tree::from_manifest(&self.workshop.store, files)?.id;
        Ok(Subject { name: source.stem().to_owned(), tree, toolchain, overrides: file.overrides })
    }

    fn toolchains(&self) -> Result<Vec<(String, ToolchainFile)>> {
        let mut all = Vec::new();
        for name in self.library.names(Kind::Toolchains) {
            if let Some(source) = self.library.peek(Kind::Toolchains, &name)? {
                all.push((name, source.root().read(written(&source, self.library)?)?));
            }
        }
        Ok(all)
    }

    /// A build file may be there only for docs or chores, so a toolchain whose language the project has comes first.
    pub fn detect(&self, files: &Manifest) -> Result<Option<String>> {
        let read = |path: &str| files.get(path).map(|entry| self.workshop.store.get(&entry.hash)).transpose();
        let detected = self.detect_by(read)?;
        for (name, toolchain, _) in &detected {
            if self.has_language_of(toolchain, files.keys())? {
                return Ok(Some(name.clone()));
            }
        }
        Ok(detected.into_iter().next().map(|(name, ..)| name))
    }

    fn has_language_of<'p>(&self, toolchain: &ToolchainFile, paths: impl Iterator<Item = &'p String>) -> Result<bool> {
        let endings = HashSet::<&str>::from_iter(paths.filter_map(|path| Some(path.rsplit_once('.')?.1)));
        for language in toolchain.other_languages.iter().chain([&toolchain.language]) {
            let Some(file) = self.library.peek(Kind::Languages, language)? else { continue };
            if items(&file.json()?["extensions"]).iter().filter_map(|it| it.as_str()).any(|it| endings.contains(it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For the end of a message: a build file of the project that toolchains would know, if it named their test runner.
    pub fn near_miss(&self, tree: &Tree) -> Result<String> {
        let mut by_file = Table::<Vec<String>>::new();
        for (name, toolchain) in self.toolchains()? {
            if !self.has_language_of(&toolchain, tree.entries().map(|(path, _)| path))? {
                continue;
            }
            for file in toolchain.detect.into_iter().filter(|file| tree.entry(file).is_some()) {
                by_file.entry(file).or_default().push(name.clone());
            }
        }
        let said = |(file, names): (&String, &Vec<String>)| format!(": its {file} is for none of {}", names.join(", "));
        Ok(by_file.first().map(said).unwrap_or_default())
    }

    /// By priority: the name and the file of each toolchain that knows a project, and the text of its build file.
    pub(super) fn detect_by(
        &self,
        read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
    ) -> Result<Vec<(String, ToolchainFile, String)>> {
        let (mut toolchains, mut detected) = (self.toolchains()?, Vec::new());
        toolchains.sort_by_key(|(_, it)| std::cmp::Reverse(it.priority));
        for (name, toolchain) in toolchains {
            let wanted = toolchain.detect_contains.as_deref().map(crate::text::regex).transpose()?;
            let files =
                toolchain.detect.iter().filter_map(|path| read(path).transpose()).collect::<Result<Vec<_>>>()?;
            let mut texts = files.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            let text = texts.find(|text| wanted.as_ref().is_none_or(|it| it.is_match(text)));
            detected.extend(text.map(|text| (name, toolchain, text)));
        }
        Ok(detected)
    }

    pub fn folder(&self, folder: &Path) -> Result<Manifest> {
        let (toolchains, cache) = (self.toolchains()?, self.workshop.store.dir().to_owned());
        let skip = move |path: &Path| {
            let is_output = |it: &ToolchainFile| {
                it.files.outputs.iter().any(|name| path.ends_with(name))
                    && it.detect.iter().any(|file| path.with_file_name(file).exists())
            };
            path == cache || crate::record::is_run_folder(path) || toolchains.iter().any(|(_, it)| is_output(it))
        };
        let mut files = snapshot::project(&self.workshop.store, folder, skip)?;
        // Git may track a benchmark in its own subject. An agent must not find the clean code there.
        let is_in_run_folder =
            |path: &str| folder.join(path).ancestors().nth(2).is_some_and(crate::record::is_run_folder);
        files.retain(|path, _| !(crate::record::trees::is_one(path) && is_in_run_folder(path)));
        Ok(files)
    }

    fn folder_beside(&self, source: &Arc<Source>, folder: &str) -> Result<Manifest> {
        if let Some(path) = source.path.as_ref().map(|path| path.with_file_name(folder)).filter(|it| it.is_dir()) {
            return self.folder(&path.canonicalize()?);
        }
        let missing = || {
            Mistakes::from(
                source
                    .root()
                    .at("folder")
                    .mistake(format!("there is no folder `{folder}`"), "give it relative to this file"),
            )
        };
        let files = library::embedded_files(folder.trim_start_matches("../")).ok_or_else(missing)?;
        files
            .into_iter()
            .map(|(path, bytes)| Ok((path, Entry { hash: self.workshop.store.put(&bytes)?, mode: Mode::File })))
            .collect()
    }

    async fn git(&self, Git { url, rev }: &Git) -> Result<Manifest> {
        // A tag or a branch can move, so only a full commit id is remembered.
        let key = hash::of(&("git", url, rev));
        if let Some(files) = self
            .workshop
            .store
            .recall(&key)?
            .filter(|_| rev.len() >= 40 && rev.bytes().all(|it| it.is_ascii_hexdigit()))
        {
            return Ok(files);
        }
        if rev.is_empty() || rev.starts_with('-') {
            return Err(bad_input(format!("`{rev}` is not a revision"), "give a commit, a tag or a branch"));
        }
        let scratch = self.workshop.scratch.new_folder()?;
        let clone: PathBuf = scratch.path().join("clone");
        let folder = clone.to_string_lossy();
        let commands: [&[&str]; 3] = [
            &["clone", "--quiet", "--no-checkout", "--config", "core.autocrlf=false", "--", url, &folder],
            &["-C", &folder, "checkout", "--quiet", rev, "--"],
            &["-C", &folder, "submodule", "--quiet", "update", "--init", "--recursive"],
        ];
        for arguments in commands {
            let mut git = tokio::process::Command::new("git");
            git.args(arguments).env("GIT_TERMINAL_PROMPT", "0").stdin(std::process::Stdio::null()).kill_on_drop(true);
            let output =
                git.output().await.map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
            if !output.status.success() {
                let problem =
                    format!("cannot get {url} at {rev}{}", last_lines(&String::from_utf8_lossy(&output.stderr), 5));
                return Err(unfit(without_password(&problem), "check the URL, the revision and your access to them"));
            }
        }
        let files = self.folder(&clone)?;
        let (store, commit) = (&self.workshop.store, history::commit(&clone, "HEAD")?.id);
        store.remember(&key_of_commit(&Tree::from_manifest(store, files.clone())?.id), &commit)?;
        store.remember(&key, &files)?;
        Ok(files)
    }

    /// The git commit that has a subject's files, if `find` has just got them from one.
    pub fn commit_of(&self, subject: &Subject, source: &str) -> Result<Option<String>> {
        match Path::new(source).is_absolute() && Path::new(source).is_dir() {
            true => Ok(checked_out(&self.workshop.store, Path::new(source), &subject.tree).ok().flatten()),
            false => self.workshop.store.recall(&key_of_commit(&subject.tree)),
        }
    }

    async fn fetch(&self, file: &SubjectFile, fetch: &Fetch, at: &At) -> Result<Manifest> {
        let (store, key) = (&self.workshop.store, hash::of(&("fetched", &fetch.checksum)));
        if let Some(files) = store.recall(&key)? {
            return Ok(files);
        }
        let source = self.library.get(Kind::Toolchains, file.toolchain.as_deref().unwrap_or_default())?;
        let toolchain = Toolchain::compile(&source, &file.overrides, self.library, self.languages)?;
        let empty = Tree::empty(store)?;
        let machine = Machine::for_toolchain(self.workshop, &toolchain, &empty).await?;
        machine.tool_versions(self.workshop, &toolchain, &empty).await?;
        let (deps, command) = (
            downloads::folder(self.workshop, &machine, &toolchain.name),
            fetch_command(fetch, at, &mut Mistakes::default()),
        );
        let problem = format!("cannot fetch {}", at.source().stem());
        let download = Download { deps: &deps, tree: &empty, command: &command, scratch_file: None };
        let (worker, _) = download.run(self.workshop, &toolchain, &machine, &problem).await?;
        let mut files = snapshot::everything(store, worker.checkout.dir())?;
        // Archive tools differ in the modes that they give.
        files.values_mut().filter(|it| it.mode == Mode::Executable).for_each(|it| it.mode = Mode::File);
        let checksum = Tree::from_manifest(store, files.clone())?.id;
        if *checksum != fetch.checksum {
            let message = format!("the fetched files have the checksum {checksum}");
            return Err(Mistakes::from(
                at.at("fetch").at("checksum").mistake(message, "if you trust them, put it here"),
            )
            .into());
        }
        store.remember(&key, &files)?;
        Ok(files)
    }
}

/// Text with the user and password taken out of any URL in it.
pub fn without_password(text: &str) -> String {
    let credentials = crate::text::regex(r"(https?://)[^/@\s]+@").expect("a valid regex");
    credentials.replace_all(text, "$1").into_owned()
}
