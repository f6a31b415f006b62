//! A language file, compiled.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use ast_grep_language::SupportLang;

use super::blocks::Dividing;
use super::helper::Helper;
use super::matchers::Matchers;
use super::node::MarkedFile;
use super::outline::Outliner;
use super::rule_scope::FUNCTIONS;
use super::stubs::Stubs;
use super::{File, Matcher, switch, twin};
use crate::source::{At, Json, Mistakes, Source, Table};
use crate::spec::file::placed;
use crate::spec::language::{Grammar, LanguageFile, Vocabulary, Wrapping};
use crate::spec::{Kind, Library};
use crate::template::{Expr, Scope};

/// A candidate's gates look at the same few files one after another.
const PARSED_FILES_KEPT: usize = 12;

pub struct Language {
    pub name: String,
    pub digest: String,
    pub extensions: Vec<String>,
    pub(super) tolerates_errors: bool,
    pub file_names_matter: bool,
    pub(super) matchers: Matchers,
    pub(super) function: Matcher,
    pub(super) owner: Matcher,
    pub(super) callee: Option<Matcher>,
    pub(super) comments: Vec<String>,
    pub(super) verbatim: Vec<String>,
    pub(super) indented: Vec<String>,
    pub(super) attached: Vec<String>,
    pub(super) macros: Vec<String>,
    pub(super) wrapping: Wrapping,
    pub(super) test_code: Option<Matcher>,
    pub(super) test_files: Option<(Matcher, Expr)>,
    pub(super) public: Matcher,
    pub(super) not_signature: Matcher,
    pub(super) declared: Matcher,
    pub(super) scopes: Vec<String>,
    pub(super) hoisted: bool,
    pub(super) used: Matcher,
    pub(super) written: Matcher,
    pub(super) probe_after: Option<Expr>,
    pub(super) probe_before: Option<Expr>,
    pub(super) why_untraced: Option<Expr>,
    pub(super) probe_own_line: Option<Matcher>,
    pub(super) probe: Expr,
    pub(super) probe_files: Vec<(Expr, Expr)>,
    pub(super) blocks: Option<Dividing>,
    pub(super) switch: Option<switch::Templates>,
    pub(super) twin: Option<twin::Templates>,
    pub(super) stubs: Option<Stubs>,
    pub(super) outliner: Option<Outliner>,
    pub(super) facts: Arc<Table<Expr>>,
    pub(super) helpers: Table<Helper>,
    parsed: Mutex<VecDeque<(String, Arc<File>)>>,
}

impl Language {
    pub fn compile(source: &Arc<Source>, library: &Library) -> Result<Language, Mistakes> {
        let file: LanguageFile = source.parse()?;
        let at = source.root();
        let grammar = match file.grammar {
            Grammar::C => SupportLang::C,
            Grammar::Cpp => SupportLang::Cpp,
            Grammar::Go => SupportLang::Go,
            Grammar::Java => SupportLang::Java,
            Grammar::Javascript => SupportLang::JavaScript,
            Grammar::Python => SupportLang::Python,
            Grammar::Rust => SupportLang::Rust,
            Grammar::Typescript => SupportLang::TypeScript,
            Grammar::Tsx => SupportLang::Tsx,
        };
        let mut shared = placed(file.matchers, &at.at("matchers"));
        let (mut facts, mut helpers) = (placed(file.facts, &at.at("facts")), placed(file.helpers, &at.at("helpers")));
        let mut digests = vec![source.digest()];
        for name in &file.include {
            let included = library.get_at(Kind::Languages, name, &at.at("include"))?;
            let (more, at): (Vocabulary, _) = (included.parse()?, included.root());
            shared.extend(placed(more.matchers, &at.at("matchers")));
            facts.extend(placed(more.facts, &at.at("facts")));
            helpers.extend(placed(more.helpers, &at.at("helpers")));
            digests.push(included.digest());
        }
        let rules = shared.iter().map(|(name, (rule, _))| (name.clone(), rule.0.clone())).collect();
        let matchers = Matchers::new(grammar, rules);
        let mut mistakes = Mistakes::default();
        for (rule, at) in shared.values() {
            mistakes.take(matchers.compile(rule, at));
        }
        let callable: Vec<&str> = helpers.keys().map(String::as_str).chain(FUNCTIONS).collect();
        let at_node: Vec<&str> = facts.keys().map(String::as_str).chain(["node"]).chain(callable.clone()).collect();
        let mut closed = |json: Json, at: At, known: &[&str]| Expr::closed(&json, &at, known, &mut mistakes);
        let facts = facts.iter().map(|(name, (it, at))| (name.clone(), closed(it.clone(), at.clone(), &at_node)));
        let facts = Arc::new(facts.collect());
        let helpers = helpers.iter().map(|(name, (helper, at))| {
            let known: Vec<&str> = helper.args.iter().map(String::as_str).chain(callable.clone()).collect();
            let body = closed(helper.value.clone(), at.at("value"), &known);
            (
                name.clone(),
                Helper { args: helper.args.clone(), body, examples: helper.examples.clone(), at: at.clone() },
            )
        });
        let helpers = helpers.collect();
        let trace = at.at("trace");
        let probe_after = file.trace.after.map(|it| closed(it.into(), trace.at("after"), &at_node));
        let probe_before = file.trace.before.map(|it| closed(it.into(), trace.at("before"), &at_node));
        let why_untraced = file.trace.why_not.map(|text| closed(text.into(), trace.at("why_not"), &at_node));
        let probe = closed(file.trace.probe.into(), trace.at("probe"), &["id", "root", "usual_file"]);
        let probe_files = file.trace.files.into_iter().map(|(path, text)| {
            let at = trace.at("files").at(&path);
            let known = ["root", "count", "usual_file"];
            (closed(path.into(), at.clone(), &known), closed(text.into(), at, &known))
        });
        let probe_files = probe_files.collect();
        let test_files = file.test_files.map(|it| {
            let at = at.at("test_files");
            let paths = closed(it.paths.into(), at.at("paths"), &["node", "path"]);
            matchers.compile(&it.matcher, &at.at("match")).map(|matcher| (matcher, paths))
        });
        let twin = file.twin.map(|it| twin::Templates::compile(it, &at_node, &at.at("twin"), &mut mistakes));
        let switch = file.switch.map(|it| switch::Templates::compile(it, &at_node, &at.at("switch"), &mut mistakes));
        if probe_after.is_none() && probe_before.is_none() {
            mistakes.push(trace.mistake("nothing says where a probe goes", "give `after` or `before`"));
        }
        mistakes.into_result()?;
        Ok(Language {
            name: source.stem().to_owned(),
            digest: crate::hash::of(&digests),
            function: matchers.compile(&file.function, &at.at("function"))?,
            owner: matchers.compile(&file.owner, &at.at("type"))?,
            callee: file.callee.map(|rule| matchers.compile(&rule, &at.at("callee"))).transpose()?,
            test_code: file.test_code.map(|rule| matchers.compile(&rule, &at.at("test_code"))).transpose()?,
            probe_own_line: file.trace.own_line.map(|it| matchers.compile(&it, &trace.at("own_line"))).transpose()?,
            public: matchers.compile(&file.api.public, &at.at("api").at("public"))?,
            not_signature: matchers.compile(&file.api.omit, &at.at("api").at("omit"))?,
            declared: matchers.compile(&file.variables.declared, &at.at("variables").at("declared"))?,
            used: matchers.compile(&file.variables.used, &at.at("variables").at("used"))?,
            written: matchers.compile(&file.variables.written, &at.at("variables").at("written"))?,
            test_files: test_files.transpose()?,
            outliner: file.outline.map(|it| Outliner::compile(it, &matchers, &at.at("outline"))).transpose()?,
            blocks: file.blocks.map(|it| Dividing::compile(it, &matchers, &at.at("blocks"))).transpose()?,
            stubs: file.stub.map(|it| Stubs::compile(it, &matchers, &at.at("stub"))).transpose()?,
            extensions: file.extensions,
            tolerates_errors: file.tolerates_errors,
            file_names_matter: file.file_names_matter,
            comments: file.comments,
            verbatim: file.verbatim,
            attached: file.attached,
            macros: file.macros,
            wrapping: file.wrapping,
            scopes: file.variables.scopes,
            parsed: Mutex::default(),
            matchers,
            probe_after,
            probe_before,
            why_untraced,
            hoisted: file.variables.hoisted,
            indented: file.indented,
            probe,
            probe_files,
            switch,
            twin,
            facts,
            helpers,
        })
    }

    pub fn reads(&self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, extension)| self.extensions.iter().any(|it| it == extension))
    }

    pub fn has_inline_tests(&self) -> bool {
        self.test_code.is_some()
    }

    pub fn names_test_files(&self) -> bool {
        self.test_files.is_some()
    }

    /// The files and folders that one file declares to be for tests only.
    pub fn test_files_in(&self, path: &str, file: Arc<File>) -> anyhow::Result<Vec<String>> {
        let Some((matcher, paths)) = &self.test_files else { return Ok(Vec::new()) };
        let (subject, mut found) = (Arc::new(MarkedFile { file, marks: Vec::new() }), Vec::new());
        for node in subject.file.root().find_all(matcher) {
            let scope = Scope::default().with("node", subject.value(&node)).with("path", path);
            found.extend(paths.list(&scope)?.iter().map(ToString::to_string));
        }
        Ok(found)
    }

    pub fn parse(self: &Arc<Self>, bytes: &[u8]) -> anyhow::Result<Arc<File>> {
        let hash = crate::hash::of_bytes(bytes);
        let mut parsed = self.parsed.lock().expect("not poisoned");
        let known = parsed.iter().position(|(key, _)| *key == hash).and_then(|index| parsed.remove(index));
        let file = match known {
            Some((_, file)) => file,
            None => {
                let similar = parsed.iter().map(|(_, file)| file.clone()).collect();
                drop(parsed);
                let file = Arc::new(File::parse(self.clone(), bytes, similar)?);
                parsed = self.parsed.lock().expect("not poisoned");
                file
            }
        };
        parsed.push_front((hash, file.clone()));
        parsed.truncate(PARSED_FILES_KEPT);
        Ok(file)
    }
}

/// Each language of a library, compiled once.
#[derive(Default)]
pub struct Languages(Mutex<HashMap<String, Arc<Language>>>);

impl Languages {
    /// What a file says for each language, also under those that `also` gives.
    pub(super) fn each<T: Clone>(
        &self,
        library: &Library,
        written: Table<T>,
        at: &At,
        also: fn(&T) -> &[String],
        found: &mut Mistakes,
    ) -> Vec<(Arc<Language>, T, At)> {
        let named = written
            .iter()
            .flat_map(|(key, it)| [key].into_iter().chain(also(it)).map(move |name| (name, it, at.at(key))));
        named.filter_map(|(name, it, at)| Some((found.take(self.get(library, name, &at))?, it.clone(), at))).collect()
    }

    pub fn get(&self, library: &Library, name: &str, named_at: &At) -> Result<Arc<Language>, Mistakes> {
        let mut compiled = self.0.lock().expect("not poisoned");
        if !compiled.contains_key(name) {
            let language = Language::compile(&library.get_at(Kind::Languages, name, named_at)?, library)?;
            compiled.insert(name.to_owned(), Arc::new(language));
        }
        Ok(compiled[name].clone())
    }
}
