//! What a file declares, imports and calls.

use indexmap::IndexSet;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::matchers::Matchers;
use super::{File, Language, Matcher, Node};
use crate::source::{At, Mistake};
use crate::spec;

pub(super) struct Outliner {
    package: Option<Matcher>,
    import: Matcher,
    call: Matcher,
    pub(super) wrappers: Vec<String>,
    test_file: Option<Regex>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// None in a language that declares none.
    pub package: Option<String>,
    pub imports: Vec<String>,
    /// In the file's order.
    pub definitions: Vec<Definition>,
}

/// A type, or a function with a body.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The enclosing types, outermost first, joined by dots.
    pub owner: String,
    pub is_type: bool,
    pub is_public: bool,
    /// All that comes before its body, on one line.
    pub signature: String,
    /// The first and the last.
    pub lines: [usize; 2],
    /// The names that a function calls.
    pub calls: Vec<String>,
}

impl Definition {
    pub fn full_name(&self) -> String {
        if self.owner.is_empty() { self.name.clone() } else { format!("{}.{}", self.owner, self.name) }
    }

    pub fn code(&self, text: &str) -> String {
        let [first, last] = self.lines;
        text.lines().take(last).skip(first - 1).collect::<Vec<_>>().join("\n")
    }
}

impl Outliner {
    pub(super) fn compile(written: spec::language::Outline, matchers: &Matchers, at: &At) -> Result<Outliner, Mistake> {
        Ok(Outliner {
            package: written.package.map(|it| matchers.compile(&it, &at.at("package"))).transpose()?,
            import: matchers.compile(&written.import, &at.at("import"))?,
            call: matchers.compile(&written.call, &at.at("call"))?,
            test_file: written.test_file.map(|it| at.at("test_file").regex(&it)).transpose()?,
            wrappers: written.wrappers,
        })
    }
}

impl Language {
    pub fn has_outline(&self) -> bool {
        self.outliner.is_some()
    }

    pub fn is_usual_test_file(&self, path: &str) -> bool {
        self.outliner.as_ref().and_then(|it| it.test_file.as_ref()).is_none_or(|it| it.is_match(path))
    }
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl File {
    /// Empty in a language that has no `outline`. A broken file gives what could be parsed.
    pub fn outline(&self) -> Outline {
        let (language, root) = (&self.language, self.root());
        let Some(outliner) = &language.outliner else { return Outline::default() };
        let package = |matcher| root.find(matcher).map(|it| it.text().into_owned()).unwrap_or_default();
        let kinds = [(&language.owner, true), (&language.function, false)];
        let mut definitions: Vec<Definition> = kinds
            .iter()
            .flat_map(|(matcher, is_type)| root.find_all(*matcher).map(|it| self.define(outliner, &it, *is_type)))
            .collect();
        definitions.sort_by_key(|it| it.lines[0]);
        let imports = root.find_all(&outliner.import).map(|it| self.tokens(&it, &it.range(), &|_| false).join(" "));
        Outline { package: outliner.package.as_ref().map(package), imports: imports.map(tidied).collect(), definitions }
    }

    fn define(&self, outliner: &Outliner, node: &Node, is_type: bool) -> Definition {
        let language = &self.language;
        let found = self.describe(node, if is_type { &language.owner } else { &language.function });
        let wrapper = node.parent().filter(|it| outliner.wrappers.iter().any(|kind| *kind == it.kind()));
        let body = node.field("body").map_or(node.range().end, |it| it.range().start);
        let head = node.children().take_while(|it| it.range().end <= body).filter(|it| !self.is_comment(it)).last();
        let calls = (!is_type).then(|| node.find_all(&outliner.call).map(|it| it.text().into_owned()));
        Definition {
            name: found.name,
            owner: found.owner,
            is_type,
            is_public: node.matches(&language.public),
            signature: on_one_line(&self.text()[found.start..head.map_or(body, |it| it.range().end)]),
            lines: [wrapper.as_ref().unwrap_or(node).start_pos().line() + 1, found.last_line],
            calls: calls.into_iter().flatten().collect::<IndexSet<_>>().into_iter().collect(),
        }
    }
}

/// Tokens joined by spaces, as people would write them.
fn tidied(tokens: String) -> String {
    [(" . ", "."), (" ,", ","), (" ;", ";"), ("( ", "("), (" )", ")")]
        .iter()
        .fold(tokens, |it, (from, to)| it.replace(from, to))
}

impl File {
    pub(super) fn is_import(&self, node: &Node) -> bool {
        self.language.outliner.as_ref().is_some_and(|outliner| node.matches(&outliner.import))
    }
}
