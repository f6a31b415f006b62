//! `pipeline check`.

mod rules;
mod specs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, note, say};
use crate::agent::Agent;
use crate::analysis::Analyzer;
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::model::provider::Provider;
use crate::source::{Mistakes, Source, Table};
use crate::spec::{Kind, Library, library};
use crate::syntax::Detail;
use crate::template::Expr;
use crate::toolchain::{Toolchain, vars};
use crate::workshop::subject;

#[derive(Args)]
pub struct Check {
    /// Data files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the syntax tree of each example that fails
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    libraries: Libraries,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let files = self.paths.iter().map(|path| data_files(path)).collect::<Result<Vec<_>>>()?.concat();
        let mut found = Mistakes::default();
        for file in files.iter().map(|file| checked_with(file)).collect::<indexmap::IndexSet<_>>() {
            if let Err(error) = self.check(&file) {
                found.extend(error.downcast()?);
            }
        }
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        if found.is_empty() {
            say(&format!("No mistakes in {}.", count(files.len(), "file")));
            return Ok(Exit::Done);
        }
        note(&format!("error: {found}\n\nFound {} in {}.", count(found.len(), "mistake"), count(files.len(), "file")));
        Ok(Exit::BadInput)
    }

    fn check(&self, path: &Path) -> Result<()> {
        let catalog = Catalog::new(Library::new(Some(path), &self.libraries.folders)?);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let source = if path.is_file() { library::read(name, path)? } else { embedded(&catalog.library, path)? };
        match kind_by_folder(path).or_else(|| library::guess_kind(&source)).unwrap_or(Kind::Specs) {
            // What others extend is checked with them.
            Kind::Toolchains if path.with_file_name("").ends_with("toolchains/bases") => Ok(source.json().map(drop)?),
            kind @ (Kind::BugTypes | Kind::Transforms | Kind::Languages) if self.tree => {
                rules::check(kind, &source, &catalog, Detail::WithTree)
            }
            kind => check_source(kind, &source, &catalog),
        }
    }
}

pub fn check_source(kind: Kind, source: &Arc<Source>, catalog: &Catalog) -> Result<()> {
    let Catalog { library, languages, .. } = catalog;
    match kind {
        Kind::Specs | Kind::Flows | Kind::Gates => specs::check(kind, source, catalog)?,
        Kind::BugTypes | Kind::Transforms | Kind::Languages => rules::check(kind, source, catalog, Detail::Brief)?,
        Kind::Toolchains => {
            Toolchain::compile(source, &Table::new(), library, languages)?;
            vars::check_toolchain(source, library)?;
        }
        Kind::Subjects => {
            subject::read(source, library)?;
            vars::check_subject(source, library)?;
        }
        Kind::Providers => drop(Provider::compile(source)?),
        Kind::Agents => drop(Agent::compile(source)?),
        Kind::Analyzers => drop(Analyzer::compile(source)?),
        Kind::LogFormats => crate::task::logs::LogFormat::compile(source)?.check_examples().into_result()?,
        Kind::Detectors => crate::task::detector::Detector::compile(source)?.check_examples().into_result()?,
        Kind::Prompts => drop(Expr::file(source).map_err(Mistakes::from)?),
    }
    Ok(())
}

/// What a language includes has no meaning without it. Any other file is checked alone.
fn checked_with(file: &Path) -> PathBuf {
    let language = file.parent().map(|folder| folder.with_extension("toml"));
    language.filter(|language| kind_by_folder(language) == Some(Kind::Languages)).unwrap_or_else(|| file.to_owned())
}

fn is_prompt(file: &Path) -> bool {
    file.to_string_lossy().ends_with(Kind::Prompts.extension())
}

fn kind_by_folder(file: &Path) -> Option<Kind> {
    if is_prompt(file) {
        return Some(Kind::Prompts);
    }
    Kind::ALL.into_iter().find(|kind| file.parent().is_some_and(|folder| folder.ends_with(kind.folder())))
}

/// A shipped file, named as in a checkout.
fn embedded(library: &Library, path: &Path) -> Result<Arc<Source>> {
    let missing = || bad_input(format!("there is no file or folder {}", path.display()), "check the path");
    let (kind, name) = kind_by_folder(path).zip(path.file_stem().and_then(|it| it.to_str())).ok_or_else(missing)?;
    library.peek(kind, name)?.ok_or_else(missing)
}

/// In a folder, other projects' TOML files and the copies in run folders are passed over.
fn data_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_ours = |file: &PathBuf| {
        let by_keys = || {
            library::read(String::new(), file)
                .map_or(true, |it| it.json().is_err() || library::guess_kind(&it).is_some())
        };
        let is_toml = file.extension().is_some_and(|it| it == "toml");
        (is_toml && (kind_by_folder(file).is_some() || by_keys()))
            || (is_prompt(file) && file.with_file_name("").ends_with(Kind::Prompts.folder()))
    };
    let is_source = |entry: &ignore::DirEntry| !crate::record::is_run_folder(entry.path());
    let walk = ignore::WalkBuilder::new(path).filter_entry(is_source).sort_by_file_path(Path::cmp).build();
    let files: Vec<PathBuf> = walk.flatten().map(ignore::DirEntry::into_path).filter(is_ours).collect();
    if files.is_empty() {
        return Err(bad_input(format!("{} holds no data file", path.display()), "give a file, or a library folder"));
    }
    Ok(files)
}
