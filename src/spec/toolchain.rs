//! A toolchain as written. Commands are argument lists whose items are templates; an item may give a list.

use schemars::JsonSchema;
use serde::Deserialize;

use super::runtime::Runtime;
use crate::source::Table;

/// How to build and test one kind of project. Files in the folder of the same name are at `dirs.tools`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolchainFile {
    /// The kind of project, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// A file whose keys it starts from, by its path in `toolchains/` without `.toml`. That one cannot extend another.
    /// The files in its folder are at `dirs.tools` too.
    #[serde(default, rename = "extends")]
    _extends: String,
    pub language: String,
    /// A project gets one of these instead if more of its production files are in it.
    #[serde(default)]
    pub other_languages: Vec<String>,
    /// A project has one of these files at its root.
    pub detect: Vec<String>,
    /// A regex that the text of that file must match, where several toolchains share it.
    pub detect_contains: Option<String>,
    /// A regex for the text of that file in a folder that builds only as a part of the project around it.
    pub detect_part: Option<String>,
    /// Files that mark the root of a workspace, each with a regex for its text. A project below it is a part of it.
    #[serde(default)]
    pub detect_whole: Table<String>,
    /// Files that only a project of its own has, such as a lock.
    #[serde(default)]
    pub detect_alone: Vec<String>,
    /// Of the toolchains that detect a project, the highest gets it.
    #[serde(default)]
    pub priority: i32,
    /// The Docker image, unless `--image` names another.
    pub image: String,
    /// Images that no registry has, each with its Dockerfile in `dirs.tools`. One is built when it is first needed.
    #[serde(default)]
    pub built_images: Table<String>,
    /// The path in the project of a Dockerfile or a `devcontainer.json`, whose image replaces `image`.
    pub container: Option<String>,
    pub runtime: Option<Runtime>,
    pub files: Files,
    /// Programs that must be installed.
    pub tools: Vec<Tool>,
    /// Values for the commands. Templates, which can call `exists(path)` and `read(path)`, and see `files.within` as
    /// `within` and `limits.memory_mb` as `memory_mb`. One that nothing reads is a mistake.
    #[serde(default)]
    pub vars: Table,
    /// What else to try when a project does not build, or has no test that passes.
    pub advice: Option<String>,
    /// A regex for a line of such a failure's log that tells of an error. The first is quoted.
    #[serde(default = "usual_errors")]
    pub first_error: String,
    /// The usual causes of such a failure, by any names. The first that fits its log is given.
    #[serde(default)]
    pub causes: Table<Cause>,
    /// The environment of every command. Templates.
    #[serde(default)]
    pub env: Table<String>,
    pub prepare: Prepare,
    /// Builds the code and its tests. Leave it out when the test command does so and `test.build_failed` tells.
    pub build: Option<Vec<String>>,
    pub test: Test,
    pub report: Report,
    pub failures: Failures,
    pub resident: Option<Resident>,
    pub direct: Option<Direct>,
    /// Prints the files in the sandbox that hold a built or packed copy of the source file `path`, one on a line.
    /// It may keep notes for its next call in the folder `PIPELINE_NOTES`.
    pub copies: Option<Vec<String>>,
    pub hiding: Option<Hiding>,
    pub doctests: Option<Doctests>,
    #[serde(default)]
    pub workspace: Workspace,
    /// Builds the production code for an analyzer. In C and C++ it must leave `compile_commands.json` at the root.
    pub analysis: Option<Vec<String>>,
    pub coverage: Option<Coverage>,
    #[serde(default)]
    pub style: Style,
    #[serde(default)]
    pub limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    /// A regex for the log. The next two keys may name its groups, as `${name}`.
    pub when: String,
    /// What went wrong.
    pub cause: String,
    /// What mends it.
    pub remedy: String,
}

/// How to run the examples in a project's documentation, so that sealing finds those that expose a bug.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Doctests {
    /// Runs them, and exits with 0 whether or not they pass.
    pub command: Vec<String>,
    /// A regex for one that failed, with the groups `file` and `name`. The lines from the group `first` to the group
    /// `last` are emptied; without those, the result is marked.
    pub failed: String,
}

/// What an agent's commands get beside `env`, so that plain commands run the project's own code. Templates.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Workspace {
    /// Folders to put first on the `PATH`.
    pub path: Vec<String>,
    pub env: Table<String>,
}

/// The project's formatter and linter, which keep an edit from standing out. An empty command is not run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Style {
    /// Prints the file `path` as the formatter would write it. If it exits with 1, the file stays as it is.
    pub format: Vec<String>,
    /// Prints the warnings of the compiler or a linter, for at least the files `paths`. It may exit with any code below 126.
    pub lint: Vec<String>,
    /// A regex for one warning in that output. Warnings are compared by its group `message`. By default, it takes
    /// lines such as `FILE:LINE:COLUMN: MESSAGE`.
    pub warning: Option<String>,
}

/// How to see which lines some tests run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    /// Downloads the tool into `coverage` in `dirs.deps`, with the network. It runs once, when it is first needed.
    pub prepare: Option<Vec<String>>,
    /// Runs the command `test`, and writes a report on at least the files `paths` to `coverage` in `dirs.scratch`: LCOV,
    /// JaCoCo's XML or a Go profile.
    pub command: Vec<String>,
}

/// Globs. A file is a build file first, then a test, then production code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    pub production: Vec<String>,
    /// Where build files name more production code: globs for them, each with a regex. Each string in double quotes in
    /// its group `paths` is a file or a folder, from the build file's own folder.
    #[serde(default)]
    pub named: Table<String>,
    pub tests: Vec<String>,
    pub build: Vec<String>,
    /// The build files that hold fixtures, which a witness may add or change.
    #[serde(default)]
    pub fixtures: Vec<String>,
    /// Generated and vendored code, which takes no bugs. A project's `.gitattributes` overrules this and the next.
    #[serde(default)]
    pub foreign: Vec<String>,
    /// A regex for the notice at the top of a generated file. The default knows the usual ones in any language.
    #[serde(default = "usual_notices")]
    pub foreign_notice: String,
    /// The folder of the project that takes the bugs. By default all of it does.
    #[serde(default)]
    pub within: String,
    /// A regex for the start of a production file's path that is its source root.
    pub root: String,
    /// Names of output folders. One beside a `detect` file is not part of the subject.
    #[serde(default)]
    pub outputs: Vec<String>,
    /// Output that may stay from one command to the next.
    #[serde(default)]
    pub keep: Vec<String>,
    /// Files that the build tool writes where a project lacks them.
    #[serde(default)]
    pub generated: Vec<String>,
    /// Whether other files may name a test file, so that one is emptied instead of deleted.
    #[serde(default)]
    pub stay_empty: bool,
    /// What an emptied test file holds instead, if the project does not build otherwise.
    pub placeholder: Option<String>,
}

/// How to run tests so that they cannot read the source files listed in `PIPELINE_HIDE`, one on a line, or what is
/// built from them. Whatever hides them must then create the file `PIPELINE_HIDDEN`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hiding {
    /// Added to the test command's environment. Templates.
    pub env: Table<String>,
    /// A regex for test code that would get at them all the same. A match that starts in a comment or a literal does
    /// not count.
    pub evaded_by: Option<String>,
    /// A regex for test code that starts a program which may need them. Its matches count in the same way.
    pub needed_by: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// A command whose first line of output is the tool's version.
    pub version: Vec<String>,
    /// How to install it.
    pub remedy: String,
    /// A file of the project that makes the tool needless.
    pub unless: Option<String>,
    /// Outside Docker: a variable that may name the tool's home, the folder above its `bin`.
    pub home_variable: Option<String>,
    /// Outside Docker: a command that prints its home.
    pub home_command: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prepare {
    /// Downloads into `dirs.deps` all that builds and tests need, and builds once. The only command with the network.
    /// It may list the versions in `dirs.deps/versions.txt`; a repeat gives it those lines in `dirs.scratch/pinned.txt`.
    /// Each line that it leaves in `dirs.deps/warnings.txt` is shown as a warning. A JSON table that it leaves in
    /// `dirs.scratch/vars.json` replaces those vars in every later command.
    pub command: Vec<String>,
    /// The user's variables that it may see, beside the usual proxy settings.
    #[serde(default)]
    pub host_env: Vec<String>,
    /// The user's files that it may see in `dirs.scratch`: for each name, the first path that exists.
    #[serde(default)]
    pub host_files: Table<Vec<String>>,
    /// Globs for the files in `dirs.deps` that identify what was downloaded.
    pub digest: Vec<String>,
    /// Folders in `dirs.deps`, for tools that look for downloads in the folders above a project. Before each command,
    /// a writable folder of the same name is made beside the tree, with a link to each of their entries.
    #[serde(default)]
    pub beside_tree: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// Runs the whole suite, past any failure.
    pub all: Vec<String>,
    /// Runs `tests`. With `replay` it is a case's own command, and must exit with 0 only if they pass.
    pub some: Vec<String>,
    /// A regex for output that means the code did not build.
    pub build_failed: Option<String>,
    /// A regex for one of the compiler's errors, with the group `file`, and for a language with a `switch` also `line`.
    pub build_error: Option<String>,
    /// A regex for output that means the test process died.
    pub crashed: Option<String>,
    /// A regex for output that means it ran out of memory.
    pub out_of_memory: Option<String>,
    /// A regex for the path of the file that defines `test`. A template.
    pub file: String,
    /// A regex for that file's text, with its path as a first line. A template.
    pub file_contains: Option<String>,
    /// The files that define `test`, if those regexes find none. Only test files among them count. Templates, which
    /// also see `vars`.
    #[serde(default)]
    pub other_files: Vec<String>,
    /// The names that run all the tests of one file, from its `path`, its `package`, its main `type` and the functions
    /// `defined` outside any type. Where one test is enough, `function` and its `owner` are not empty. Templates.
    pub of_file: Option<Vec<String>>,
    /// A line for a shell that runs the tests in an image which we did not prepare. A log format must be able to narrow it.
    pub plain: Option<String>,
}

/// Results come from `junit_xml` or from `line`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// Globs for JUnit XML files.
    #[serde(default)]
    pub junit_xml: Vec<String>,
    /// A regex for a result in the output, with the group `name` and one of `passed`, `failed` and `skipped`.
    /// It may have `seconds`.
    pub line: Option<String>,
    /// For each kind of failure, a regex for its details in the output, with the groups `name`, `message` and
    /// `trace`. The first that fits a test counts.
    #[serde(default)]
    pub details: Table<String>,
    /// A test's id, from `file`, `class` and `name`. A template.
    pub test: String,
    /// The id of its class, from `test`. A template.
    pub class: String,
    /// The id without its parameters, from `test`, where a parametrized test has an id for each. A template.
    pub function: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failures {
    /// For kinds that a report misnames: a regex for the message, and the real kind.
    #[serde(default)]
    pub kinds: Table<String>,
    /// Reports in a test's output that say how it failed, as a sanitizer's do: a regex for the report and its frames,
    /// and the kind, which may name the regex's groups. The first that fits counts, with its group `message`.
    #[serde(default)]
    pub crashes: Table<String>,
    /// A regex for kinds of failure that never expose a bug.
    pub never: Option<String>,
    /// A regex for ids that stand for a whole class and not for one test in it.
    pub unnamed: Option<String>,
    /// A regex for a failure that came while code was loaded or tests were set up. It sees the kind, and then the
    /// trace on the next lines.
    pub set_up: Option<String>,
    /// A regex for a frame in a test file. A trace that has one, and lacks the test's own name, is of a set-up too.
    pub test_frame: Option<String>,
    /// A regex for a frame of a stack trace, with the groups `file` and `line`.
    pub frame: String,
    /// A regex for frames of the standard library.
    pub library_frame: Option<String>,
    /// Regexes for the parts of a message that differ from run to run, and what to put instead.
    #[serde(default)]
    pub scrub: Table<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resident {
    /// Starts the runner in the tree as `prepare` left it.
    pub command: Vec<String>,
    /// Runs once after `prepare`. If it fails, its last line says why the project needs the build tool.
    pub check: Vec<String>,
    /// Output that the runner looks after itself.
    #[serde(default)]
    pub keep: Vec<String>,
    /// Whether it takes the request `some`.
    #[serde(default)]
    pub runs_lists: bool,
    #[serde(default = "yes")]
    pub enabled: bool,
}

/// The fast runner of a compiled language: how to build the test programs, and start them without the build tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Direct {
    /// Does what `build` does, and builds the programs of `tests`, into folders that `files.keep` matches.
    pub build: Vec<String>,
    /// Runs `tests` in their order, and reports as `test.some` does. With `first`, it may stop after one has failed. It
    /// exits with 124 if one takes over `seconds`. With `traced`, each has a process of its own, and a line `@ID` in the
    /// trace before it. Under the variable `PIPELINE_BRIEF`, nobody reads the failures' traces.
    pub test: Vec<String>,
    #[serde(default = "yes")]
    pub enabled: bool,
}

fn usual_errors() -> String {
    r"(?i)^(\S*\s*(fatal )?error\b|.*: (fatal )?error\b|.*: (command )?not found$)".into()
}

fn usual_notices() -> String {
    let notices = [
        r"(?-i:.*\bDO NOT (EDIT|MODIFY))|.*@generated\b|(.*\. +)?do not (edit|modify)( (this (file|module|class|code|source)|it|by hand|manually|directly)\b|[.!]|\s*$)",
        r"(warning: )?(code |file )?(auto-?|automatically |machine-)?generated (by|from|with|using|code|file|automatically)\b",
        r"(\w+: )?auto-?generated[.!,]?\s*$",
        r"(\w+: )?this (\w+ ){1,2}(is|was|has been) (auto-?|automatically |machine-)?generated\b",
        r"a \w+ (parser|scanner),? (made|generated) by|a lexical scanner generated by",
    ];
    format!(r#"(?mi)^\s*(@([\w.]+\.)?Generated\b|(//[/!]?|#+|/?\*+|("""|'{{3}})\s*)[ \t]*({}))"#, notices.join("|"))
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub memory_mb: u64,
    /// Processes and threads.
    pub processes: u64,
    /// A candidate's tests are stopped once they have printed this much.
    pub output_mb: u64,
    /// For `prepare`, and for the whole clean suite.
    pub setup_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { memory_mb: 4096, processes: 4096, output_mb: 64, setup_seconds: 3600 }
    }
}
