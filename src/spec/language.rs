//! A language as written: what its syntax means. Toolchains of one language share it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::rule::Matcher;
use crate::source::{Json, Table};

/// What the engine and the rules need to know of a language's syntax.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LanguageFile {
    /// The language, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// The tree-sitter grammar.
    pub grammar: Grammar,
    /// The endings of its source files, without the dot.
    pub extensions: Vec<String>,
    /// Whether a file that parses only in part is used all the same, as where macros confuse the grammar.
    #[serde(default)]
    pub tolerates_errors: bool,
    /// Whether a file's name is tied to its code, so that it can move only to another folder.
    #[serde(default)]
    pub file_names_matter: bool,
    /// Matches a function with a body, and captures its `$NAME`.
    pub function: Matcher,
    /// Matches a type that can hold functions, and captures its `$NAME`.
    #[serde(rename = "type")]
    pub owner: Matcher,
    /// Matches the name in a call that stays within the caller's own type or file.
    pub callee: Option<Matcher>,
    /// Node kinds of comments.
    pub comments: Vec<String>,
    /// Node kinds whose lines must never be indented again.
    #[serde(default)]
    pub verbatim: Vec<String>,
    /// Node kinds that only indentation sets off. Code is compared as if they had braces.
    #[serde(default)]
    pub indented: Vec<String>,
    /// Matches test code inside production files.
    pub test_code: Option<Matcher>,
    /// Node kinds of unparsed text that may name variables, as the body of a macro may.
    #[serde(default)]
    pub macros: Vec<String>,
    /// Node kinds that belong to the node after them, as attributes may.
    #[serde(default)]
    pub attached: Vec<String>,
    /// Finds the files that production code declares to be for tests only.
    pub test_files: Option<TestFiles>,
    /// How a transformation breaks a line that it made too long.
    #[serde(default)]
    pub wrapping: Wrapping,
    pub api: Api,
    pub variables: Variables,
    pub trace: Trace,
    /// Needed to know which tests run an edit, and to find an endless loop without waiting.
    pub blocks: Option<Blocks>,
    /// Needed to build many candidates into one program.
    pub switch: Option<Switch>,
    /// Needed to judge a witness by what it does, and not by its spelling.
    pub twin: Option<Twin>,
    /// Needed to remove features, and to see which tests run a line.
    pub stub: Option<Stub>,
    /// Needed to outline a tree, and to run the tests that a patch adds.
    pub outline: Option<Outline>,
    /// Files of further matchers, facts and helpers, by their path in `languages/` without `.toml`.
    #[serde(default)]
    pub include: Vec<String>,
    /// Matchers that any rule can name with `matches`.
    #[serde(default)]
    pub matchers: Table<Matcher>,
    /// Values that any rule can use, computed from `node` when first used.
    #[serde(default)]
    pub facts: Table,
    /// Functions that any rule can call.
    #[serde(default)]
    pub helpers: Table<Helper>,
}

/// A file that a language includes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    /// What the file holds, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    #[serde(default)]
    pub matchers: Table<Matcher>,
    #[serde(default)]
    pub facts: Table,
    #[serde(default)]
    pub helpers: Table<Helper>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grammar {
    C,
    Cpp,
    Go,
    Java,
    Javascript,
    Python,
    Rust,
    Typescript,
    /// TypeScript with JSX. A file that has an old cast, `<T>x`, is parsed as `typescript`.
    Tsx,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestFiles {
    #[serde(rename = "match")]
    pub matcher: Matcher,
    /// Gives a list of files and folders, from `node` and its file's `path`.
    pub paths: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    /// Matches the name in a file's declaration of its package. Without it, a file's folder names its package.
    pub package: Option<Matcher>,
    /// Matches an import that would mean the same in another file.
    pub import: Matcher,
    /// Matches the name in a call of any function or constructor.
    pub call: Matcher,
    /// Node kinds that wrap a definition and belong to it, as decorators do.
    #[serde(default)]
    pub wrappers: Vec<String>,
    /// A regex for the usual paths of files with tests. Of the files that a patch changes, these are run, and those
    /// with a function whose name starts with `test`. Where there is none of either, all are.
    pub test_file: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wrapping {
    /// The usual limits on a line, narrowest first. A file has the first that it keeps to, or else 120.
    pub widths: Vec<usize>,
    /// Node kinds of lists in parentheses that may be broken.
    pub lists: Vec<String>,
    /// Whether each item then gets a line and a comma. Otherwise the list goes on in a second line.
    pub one_to_a_line: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    /// Matches a declaration that other code may rely on.
    pub public: Matcher,
    /// Matches the parts of it that are not its signature.
    pub omit: Matcher,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    /// Matches the name in a declaration of a local or a parameter.
    pub declared: Matcher,
    /// Node kinds that end the life of the variables declared in them.
    pub scopes: Vec<String>,
    /// Whether a name is one variable in all of its scope. Its first `declared` then declares it, and later ones assign it.
    #[serde(default)]
    pub hoisted: bool,
    /// Matches a name that refers to a variable.
    pub used: Matcher,
    /// Matches such a name where it is assigned.
    pub written: Matcher,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    /// Gives the node after which a function's probe goes, or none to leave it out. `node` is the function.
    pub after: Option<String>,
    /// The same, for the node before which it goes. Used where `after` gives none.
    pub before: Option<String>,
    /// Says why a function gets no probe, and so no bugs, for `pipeline sites`. A template of `node`.
    pub why_not: Option<String>,
    /// Matches nodes of `before` that cannot share a line with the probe. It gets its own, so later lines move.
    pub own_line: Option<Matcher>,
    /// Code on one line that appends `id` to the file named by `PIPELINE_TRACE`, the first time it runs. In a process
    /// without that variable, the file is `usual_file`.
    pub probe: String,
    /// Files that the probes need, for each source root. Keys and values are templates of `root`, `count` and
    /// `usual_file`.
    #[serde(default)]
    pub files: Table<String>,
}

/// How a function divides into blocks, which are runs of statements that each get a probe.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blocks {
    /// Matches a statement before which a probe may stand.
    pub statement: Matcher,
    /// Matches a statement after which a new block starts, since a test may not get past it.
    pub branching: Matcher,
    /// Matches a jump past statements, or its target. A function with one is one block.
    pub jumps: Option<Matcher>,
    /// A regex for code that changes its whole function even if it never runs, as `yield` may.
    pub far_reaching: Option<String>,
    pub loops: Option<Loops>,
}

/// How to count the turns of a loop. Each piece of code has one line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loops {
    /// Matches a loop, which has a `body`.
    #[serde(rename = "match")]
    pub matcher: Matcher,
    /// Stands before the loop, and declares its counter. A template of `id`.
    pub start: String,
    /// Stands first in its body. It counts, and runs the code `then` from turn `most` on. A template of those and `id`.
    pub turn: String,
    /// Fails the test, with `message` in its failure or its output. A template.
    pub halt: String,
    /// After how many turns a loop is endless, unless a test comes within a tenth of that on the clean tree.
    pub most: u64,
}

/// How to give a function many bodies, of which the number in the variable `PIPELINE_SWITCH` picks one. The bodies are the
/// `statements` of `twin`. Each key is a template, and `node` is the function.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    /// Code that runs `statements` if that number is `id`, and otherwise what follows it.
    pub case: String,
    /// The code after the last case, which runs the function's own `statements`.
    pub otherwise: String,
    /// Files that the code needs, for each source root. Keys and values are templates of `root`.
    #[serde(default)]
    pub files: Table<String>,
}

/// How to give a function two bodies, of which a number picks one. Each key is a template, and `node` is the function.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Twin {
    /// Gives its statements, without those that must stay first.
    pub statements: String,
    /// Code that runs the statements `first` if the numbers `switch` and `key` are equal, and else `second`. The
    /// compiler must keep both.
    pub either: String,
    /// A statement that does what would happen if the function were missing. Empty where there is none.
    pub inherited: Option<String>,
    /// Where there is none: code that follows the function, and removes it if `switch` and `key` are equal.
    pub removal: Option<String>,
}

/// Code that fails wherever it runs. A function's statements are those of `twin`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    /// What stands in place of a removed function's statements.
    pub body: String,
    /// A statement on one line that fails the test which runs it, and lets the code after it compile.
    pub tripwire: String,
    /// Matches a statement before which another may stand.
    pub statement: Matcher,
    /// A regex for the start of a comment that documents the function below it. Without one, a string before its statements does.
    pub doc_comment: Option<String>,
    /// Matches a private function that must exist even if nothing names it.
    pub stays: Option<Matcher>,
    /// Whether an import that is no longer used must go.
    #[serde(default)]
    pub drops_imports: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Helper {
    /// What it gives, in a sentence.
    #[serde(default, rename = "description")]
    _description: String,
    pub args: Vec<String>,
    /// A template of the arguments and of other helpers.
    pub value: Json,
    /// `pipeline check` runs them.
    #[serde(default)]
    pub examples: Vec<HelperExample>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelperExample {
    /// A whole source file, in which each `«` and its `»` mark a node.
    #[serde(default)]
    pub code: String,
    /// A template that calls the helper. It sees the `marks`, the first of them as `node`, and the facts. By default the
    /// marks are the arguments.
    pub call: Option<String>,
    /// The result, with each node as its text, and no white space around a text. Without it, the result must be none.
    #[serde(default)]
    pub gives: Json,
}
