//! A toolchain file, compiled: its commands, the roles of files, and how it reports results. Nothing here runs anything.

pub mod diagnosis;
pub mod failures;
mod foreign;
pub mod outcome;
pub mod outline;
pub mod portable;
pub mod report;
mod roles;
pub mod runtime;
pub mod style;
pub mod test_files;
pub mod vars;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use globset::GlobSet;
use regex::Regex;
use serde::Serialize;

use crate::source::{At, Json, Mistake, Mistakes, Source, Table};
use crate::spec::library::{self, Files};
use crate::spec::toolchain::ToolchainFile;
use crate::spec::{Kind, Library};
use crate::store::{Store, Tree};
use crate::syntax::{Language, Languages};
use crate::template::{self, Expr, Scope, Value};
pub use crate::text::globs;

/// The names that every command's templates have.
pub const IN_COMMANDS: [&str; 2] = ["dirs", "vars"];

/// A toolchain file, compiled.
pub struct Toolchain {
    pub name: String,
    /// Of the file, its overrides and its folder.
    pub digest: String,
    pub file: ToolchainFile,
    pub language: Arc<Language>,
    pub tool_files: Files,
    roles: [(Role, GlobSet); 3],
    pub source_root: Regex,
    pub keep: GlobSet,
    pub generated: GlobSet,
    pub fixtures: GlobSet,
    pub foreign: GlobSet,
    pub foreign_notice: Option<Regex>,
    pub vars: Expr,
    pub env: Expr,
    pub prepare: Expr,
    pub downloads: GlobSet,
    pub build: Option<Expr>,
    pub test_all: Expr,
    pub test_some: Expr,
    pub build_failed: Option<Regex>,
    pub build_error: Option<Regex>,
    pub crashed: Option<Regex>,
    pub out_of_memory: Option<Regex>,
    test_file: Expr,
    test_file_contains: Option<Expr>,
    pub test_other_files: Expr,
    test_of_file: Option<Expr>,
    pub report: report::ResultReader,
    pub failures: failures::FailureReader,
    pub diagnoser: diagnosis::Diagnoser,
    pub versions: Option<runtime::VersionReader>,
    pub resident: Option<ResidentCommands>,
    pub direct: Option<DirectCommands>,
    pub copies: Option<Expr>,
    pub analysis: Option<Expr>,
    pub coverage: Option<(Option<Expr>, Expr)>,
    pub style: style::StyleCommands,
    pub hiding: Option<Expr>,
    pub evades_hiding: Option<Regex>,
    pub needs_hidden: Option<Regex>,
    /// Their command, and the regex for one that failed.
    pub doctests: Option<(Expr, Regex)>,
    pub workspace: WorkspaceSettings,
}

pub struct ResidentCommands {
    pub start: Expr,
    pub check: Expr,
    pub keep: GlobSet,
    pub runs_lists: bool,
}

pub struct DirectCommands {
    pub build: Expr,
    /// Whether `build` makes only the programs of the tests that it is given.
    pub builds_by_test: bool,
    pub test: Expr,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Build,
    Test,
    Production,
    Other,
}

/// A run folder keeps all of a toolchain's scripts in its own folder, so only such a copy has these common ones.
const IN_EVERY_COPY: [&str; 2] = ["fetch-archive.sh", "hide.sh"];

/// What commands find in `dirs.tools`.
pub fn tool_files(source: &Arc<Source>) -> anyhow::Result<Files> {
    let own = library::folder_files(Kind::Toolchains, source, source.stem())?;
    // Files that its base has gained since would not fit the others.
    if IN_EVERY_COPY.iter().all(|name| own.contains_key(*name)) {
        return Ok(own);
    }
    let mut files = library::embedded_files("specs/toolchains/common").unwrap_or_default();
    files.extend(library::companion_files(Kind::Toolchains, source)?);
    Ok(files)
}

impl Toolchain {
    pub fn compile(
        source: &Arc<Source>,
        overrides: &Table,
        library: &Library,
        languages: &Languages,
    ) -> anyhow::Result<Toolchain> {
        let at = source.root();
        let json = overridden(written(source, library)?, overrides.clone().into_iter().collect());
        let file: ToolchainFile = at.read(json.clone())?;
        // A fast runner has commands of its own, and would pass over a subject's changes to these.
        let changes_commands =
            overrides.contains_key("build") || overrides.get("test").is_some_and(|it| it.get("some").is_some());
        let keeps = |runner: &str| !changes_commands || overrides.contains_key(runner);
        let language = languages.get(library, &file.language, &at.at("language"))?;
        let tool_files = tool_files(source)?;
        let digest = crate::hash::of(&(
            json,
            tool_files.iter().map(|(path, it)| (path, crate::hash::of_bytes(it))).collect::<Vec<_>>(),
        ));
        let mut found = Mistakes::default();
        let (files, test) = (at.at("files"), at.at("test"));
        let mut globs = |patterns: &[String], at: At| found.take(glob_set(patterns, &at)).unwrap_or_default();
        let roles = [
            (Role::Build, globs(&file.files.build, files.at("build"))),
            (Role::Test, globs(&file.files.tests, files.at("tests"))),
            (Role::Production, globs(&file.files.production, files.at("production"))),
        ];
        let (keep, downloads) =
            (globs(&file.files.keep, files.at("keep")), globs(&file.prepare.digest, at.at("prepare").at("digest")));
        let resident_keep = globs(file.resident.as_ref().map_or(&[], |it| &it.keep), at.at("resident").at("keep"));
        let generated = globs(&file.files.generated, files.at("generated"));
        let fixtures = globs(&file.files.fixtures, files.at("fixtures"));
        let foreign = globs(&file.files.foreign, files.at("foreign"));
        let notice = Some(&file.files.foreign_notice).filter(|pattern| !pattern.is_empty());
        let foreign_notice = notice.and_then(|pattern| found.take(files.at("foreign_notice").regex(pattern)));
        let doctests = file.doctests.as_ref().and_then(|written| {
            let at = at.at("doctests");
            let command = Expr::closed(&written.command, &at.at("command"), &IN_COMMANDS, &mut found);
            Some((command, found.take(at.at("failed").regex(&written.failed))?))
        });
        let workspace = WorkspaceSettings {
            path: Expr::closed(&file.workspace.path, &at.at("workspace").at("path"), &IN_COMMANDS, &mut found),
            env: Expr::closed(&file.workspace.env, &at.at("workspace").at("env"), &IN_COMMANDS, &mut found),
        };
        file.detect_contains.iter().for_each(|it| drop(found.take(at.at("detect_contains").regex(it))));
        for (patterns, at) in [(&file.detect_whole, at.at("detect_whole")), (&file.files.named, files.at("named"))] {
            patterns.iter().for_each(|(name, it)| drop(found.take(at.at(name).regex(it))));
        }
        file.detect_part.iter().for_each(|it| drop(found.take(at.at("detect_part").regex(it))));
        file.prepare.beside_tree.iter().try_for_each(|it| crate::store::tree::check_path(it))?;
        let mut regex = |pattern: &Option<String>, key| found.take(test.at(key).regex(pattern.as_ref()?));
        let build_failed = regex(&file.test.build_failed, "build_failed");
        let build_error = regex(&file.test.build_error, "build_error");
        let (crashed, out_of_memory) =
            (regex(&file.test.crashed, "crashed"), regex(&file.test.out_of_memory, "out_of_memory"));
        let mut command = |arguments: &Vec<String>, at: At| Expr::closed(arguments, &at, &IN_COMMANDS, &mut found);
        let resident = file.resident.as_ref().filter(|it| it.enabled && keeps("resident")).map(|it| ResidentCommands {
            start: command(&it.command, at.at("resident").at("command")),
            check: command(&it.check, at.at("resident").at("check")),
            keep: resident_keep,
            runs_lists: it.runs_lists,
        });
        let toolchain = Toolchain {
            name: source.stem().to_owned(),
            prepare: command(&file.prepare.command, at.at("prepare").at("command")),
            build: file.build.as_ref().map(|it| command(it, at.at("build"))),
            analysis: file.analysis.as_ref().map(|it| command(it, at.at("analysis"))),
            test_all: command(&file.test.all, test.at("all")),
            test_some: Expr::closed(&file.test.some, &test.at("some"), &["vars", "tests", "replay"], &mut found),
            vars: Expr::closed(&file.vars, &at.at("vars"), &["exists", "read", "within", "memory_mb"], &mut found),
            env: Expr::closed(&file.env, &at.at("env"), &IN_COMMANDS, &mut found),
            test_file: Expr::closed(&file.test.file, &test.at("file"), &["test"], &mut found),
            test_file_contains: file
                .test
                .file_contains
                .as_ref()
                .map(|it| Expr::closed(it, &test.at("file_contains"), &["test"], &mut found)),
            test_other_files: Expr::closed(
                &file.test.other_files,
                &test.at("other_files"),
                &["vars", "test"],
                &mut found,
            ),
            test_of_file: file.test.of_file.as_ref().map(|it| {
                Expr::closed(
                    it,
                    &test.at("of_file"),
                    &["path", "package", "type", "defined", "function", "owner"],
                    &mut found,
                )
            }),
            direct: file.direct.as_ref().filter(|it| it.enabled && keeps("direct")).map(|it| {
                let (at, known) = (at.at("direct"), ["dirs", "vars", "tests", "first", "seconds", "traced"]);
                let build = Expr::closed(&it.build, &at.at("build"), &known[..3], &mut found);
                DirectCommands {
                    builds_by_test: build.references().iter().any(|name| name.root() == "tests"),
                    build,
                    test: Expr::closed(&it.test, &at.at("test"), &known, &mut found),
                }
            }),
            coverage: file.coverage.as_ref().map(|it| {
                let at = at.at("coverage");
                let prepare =
                    it.prepare.as_ref().map(|it| Expr::closed(it, &at.at("prepare"), &IN_COMMANDS, &mut found));
                (prepare, Expr::closed(&it.command, &at.at("command"), &["dirs", "vars", "test", "paths"], &mut found))
            }),
            copies: file
                .copies
                .as_ref()
                .map(|it| Expr::closed(it, &at.at("copies"), &["dirs", "vars", "path"], &mut found)),
            hiding: file
                .hiding
                .as_ref()
                .map(|it| Expr::closed(&it.env, &at.at("hiding").at("env"), &IN_COMMANDS, &mut found)),
            evades_hiding: file
                .hiding
                .as_ref()
                .and_then(|it| found.take(at.at("hiding").at("evaded_by").regex(it.evaded_by.as_ref()?))),
            needs_hidden: file
                .hiding
                .as_ref()
                .and_then(|it| found.take(at.at("hiding").at("needed_by").regex(it.needed_by.as_ref()?))),
            source_root: files.at("root").regex(&file.files.root).map_err(Mistakes::from)?,
            report: report::ResultReader::compile(&file.report, &at.at("report"))?,
            failures: failures::FailureReader::compile(&file.failures, &at.at("failures")).map_err(Mistakes::from)?,
            style: style::StyleCommands::compile(&file.style, &at.at("style"))?,
            diagnoser: diagnosis::Diagnoser::compile(&file, &at)?,
            versions: file
                .runtime
                .as_ref()
                .map(|it| runtime::VersionReader::compile(it, &at.at("runtime")))
                .transpose()?,
            digest,
            language,
            tool_files,
            roles,
            keep,
            downloads,
            generated,
            fixtures,
            foreign,
            foreign_notice,
            doctests,
            workspace,
            build_failed,
            build_error,
            crashed,
            out_of_memory,
            resident,
            file,
        };
        Ok(found.finish(Some(toolchain))?)
    }

    pub fn class_of(&self, test: &str) -> anyhow::Result<String> {
        self.report.class_of(test)
    }

    #[cfg(any(test, fuzzing))]
    pub fn read_any_report(&self, file: &Path, text: &str) {
        let rows = [self.report.read_xml(file), self.report.read_output(text)].into_iter().flatten().flatten();
        rows.filter_map(|it| it.failure).for_each(|it| _ = self.failures.read(it, &[]));
    }

    /// The folders of a tree that hold build output, and git's.
    pub fn output_folders(&self, tree: &Tree) -> anyhow::Result<GlobSet> {
        let is_project = |path: &&Path| self.file.detect.iter().any(|name| path.ends_with(name));
        let projects = tree.entries().map(|(path, _)| Path::new(path)).filter(is_project);
        let outputs = projects.flat_map(|it| self.file.files.outputs.iter().map(|name| it.with_file_name(name)));
        let outputs = outputs.map(|it| globset::escape(&it.to_string_lossy()));
        Ok(globs(&outputs.chain(self.file.files.keep.clone()).chain([".git".into()]).collect::<Vec<_>>())?)
    }

    /// The files that define a test. One among the tests is preferred to one among the production files.
    pub fn files_of_test(&self, store: &Store, tree: &Tree, test: &str) -> anyhow::Result<Vec<String>> {
        let scope = Scope::default().with("test", test);
        let regex = |expr: &Expr| anyhow::Ok(crate::text::regex(&expr.text(&scope)?)?);
        let (named, contains) = (regex(&self.test_file)?, self.test_file_contains.as_ref().map(regex).transpose()?);
        let mut files = Vec::new();
        for role in [Role::Test, Role::Production] {
            for (path, _) in tree.entries().filter(|(path, _)| named.is_match(path) && self.role(path) == role) {
                let text = || anyhow::Ok(format!("{path}\n{}", String::from_utf8_lossy(&tree.read(store, path)?)));
                if contains.as_ref().map_or(Ok(true), |it| text().map(|text| it.is_match(&text)))? {
                    files.push(path.clone());
                }
            }
            if !files.is_empty() || !self.language.has_inline_tests() {
                break;
            }
        }
        files.sort();
        Ok(files)
    }
}

/// A toolchain file with what it extends.
pub fn written(source: &Arc<Source>, library: &Library) -> Result<Json, Mistakes> {
    let own = source.json()?;
    let base = own["extends"]
        .as_str()
        .map(|name| library.get_at(Kind::Toolchains, name, &source.root().at("extends"))?.json());
    Ok(overridden(base.transpose()?.unwrap_or_default(), own))
}

/// The toolchains for the languages of some files, without those that detect no project.
pub fn of_sources(library: &Library, paths: &[String]) -> anyhow::Result<Vec<ToolchainFile>> {
    let mut fitting = Vec::new();
    for name in library.names(Kind::Toolchains) {
        let source = library.get(Kind::Toolchains, &name)?;
        let toolchain: ToolchainFile = source.root().read(written(&source, library)?)?;
        let mut endings = Vec::new();
        for language in toolchain.other_languages.iter().chain([&toolchain.language]) {
            endings.extend_from_slice(crate::source::items(
                &library.get(Kind::Languages, language)?.json()?["extensions"],
            ));
        }
        if !toolchain.detect.is_empty()
            && paths.iter().any(|path| endings.iter().any(|it| path.rsplit('.').next() == it.as_str()))
        {
            fitting.push(toolchain);
        }
    }
    Ok(fitting)
}

/// Tables are merged key by key; any other value is replaced.
pub fn overridden(base: Json, changes: Json) -> Json {
    match (base, changes) {
        (Json::Object(mut base), Json::Object(changes)) => {
            for (key, change) in changes {
                let slot = base.entry(key).or_insert(Json::Null);
                *slot = overridden(slot.take(), change);
            }
            base.into()
        }
        (_, changes) => changes,
    }
}

pub fn glob_set(patterns: &[String], at: &At) -> Result<GlobSet, Mistake> {
    globs(patterns).map_err(|error| at.mistake(error.to_string(), "write a glob like `src/**/*.java`"))
}

pub fn variables(table: &Value) -> impl Iterator<Item = (String, String)> + use<> {
    template::entries(table).into_iter().map(|(name, it)| (name, it.to_string()))
}

/// A written command's arguments. An item that gives a list stands for its items.
pub fn arguments(written: &Expr, scope: &Scope) -> Result<Vec<String>> {
    Ok(template::flatten(written.list(scope)?)?.iter().map(Value::to_string).collect())
}

/// A toolchain's `workspace` table, compiled.
#[derive(Clone)]
pub struct WorkspaceSettings {
    pub path: Expr,
    pub env: Expr,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_folders_copy_of_a_toolchain_gets_no_script_of_a_later_release() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("maven.toml");
        std::fs::write(&path, "extends = 'bases/java'").unwrap();
        std::fs::create_dir(folder.path().join("maven")).unwrap();
        let scripts_with = |name: &str| {
            std::fs::write(folder.path().join("maven").join(name), "").unwrap();
            Vec::from_iter(tool_files(&library::read("maven.toml".into(), &path).unwrap()).unwrap().into_keys())
        };
        assert!(scripts_with("hide.sh").contains(&"java.sh".to_owned()));
        assert_eq!(scripts_with("fetch-archive.sh"), IN_EVERY_COPY);
    }
}
