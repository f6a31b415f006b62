//! Twins: a clean and a buggy file, rewritten so that only running them tells them apart.

use std::sync::Arc;

use anyhow::Result;

use super::node::{MarkedFile, piece};
use super::rewrite::{self, Placement, Splice};
use super::rule_scope::{self, Trouble};
use super::{File, Node, Span, covers};
use crate::source::{At, Mistakes};
use crate::spec;
use crate::template::{Expr, Scope, Value};

/// A language's `twin` table, compiled.
pub(super) struct Templates {
    pub(super) statements: Expr,
    either: Expr,
    inherited: Option<Expr>,
    removal: Option<Expr>,
}

impl Templates {
    /// `at_node` are the names that a template of one node sees.
    pub(super) fn compile(written: spec::language::Twin, at_node: &[&str], at: &At, found: &mut Mistakes) -> Templates {
        let mut compile =
            |text: &String, key, more: &[&str]| Expr::closed(text, &at.at(key), &[at_node, more].concat(), found);
        Templates {
            statements: compile(&written.statements, "statements", &[]),
            either: compile(&written.either, "either", &["first", "second", "key", "switch"]),
            inherited: written.inherited.map(|text| compile(&text, "inherited", &[])),
            removal: written.removal.map(|text| compile(&text, "removal", &["key", "switch"])),
        }
    }
}

/// What is drawn for one bug, so that no test can know its twins beforehand.
pub struct Draw {
    /// It has five digits, and so has the next number.
    key: u32,
    bug_is_first: bool,
    blank_lines: usize,
}

impl Draw {
    pub fn new(seed: &impl serde::Serialize) -> Draw {
        let number = u32::from_str_radix(&crate::hash::of(seed)[..8], 16).expect("a hash is hexadecimal");
        Draw {
            key: 10_000 + number % 20_000,
            bug_is_first: number & (1 << 20) == 0,
            blank_lines: 40 + (number >> 27) as usize,
        }
    }

    /// A template's condition holds when `switch` equals `key`.
    fn condition(&self, scope: &Scope, holds: bool) -> Scope {
        scope.with("key", self.key).with("switch", self.key + u32::from(!holds))
    }
}

/// A function that the other version of its file lacks, or has with other code.
struct Changed<'a> {
    node: Node<'a>,
    /// What the templates see of it.
    scope: Scope,
    /// Its code as a template's value.
    whole: Value,
    /// The same for its statements, with their place. None if it has none.
    statements: Option<(Value, Span)>,
    /// The types around it, and its code without those statements.
    head: (String, String),
}

impl Changed<'_> {
    fn statements_value(&self) -> Value {
        self.statements.as_ref().map_or(Value::from(""), |(value, _)| value.clone())
    }
}

/// One version of a file, beside another.
struct Version<'a> {
    file: &'a Arc<File>,
    templates: &'a Templates,
    trouble: Trouble,
    changed: Vec<Changed<'a>>,
}

#[derive(Clone, Copy)]
enum Nesting {
    Innermost,
    Outermost,
}

impl<'a> Version<'a> {
    fn new(file: &'a Arc<File>, other: &File, templates: &'a Templates, nesting: Nesting) -> Result<Version<'a>> {
        let theirs: Vec<_> = other.function_nodes().iter().map(|node| (other.owners(node), other.code(node))).collect();
        let mut nodes = file.function_nodes();
        nodes.retain(|node| !theirs.contains(&(file.owners(node), file.code(node))));
        let spans: Vec<Span> = nodes.iter().map(Node::range).collect();
        nodes.retain(|node| {
            let own = node.range();
            !spans.iter().filter(|span| **span != own).any(|span| match nesting {
                Nesting::Innermost => covers(&own, span),
                Nesting::Outermost => covers(span, &own),
            })
        });

        let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
        let trouble = Trouble::default();
        let callables = rule_scope::callables(&subject, &trouble);
        let mut changed = Vec::new();
        for node in nodes {
            let whole = subject.value(&node);
            let scope = rule_scope::with_lazy(&callables.with("node", &whole), &file.language.facts, &trouble);
            let run = piece(&trouble.check(templates.statements.eval(&scope))?);
            let statements = run.map(|run| (subject.at(run.span.clone()), run.span.clone()));
            let is_statement = |part: &Node| statements.as_ref().is_some_and(|(_, span)| covers(span, &part.range()));
            let head = (file.owners(&node), file.tokens(&node, &node.range(), &is_statement).join(" "));
            changed.push(Changed { node, scope, whole, statements, head });
        }
        Ok(Version { file, templates, trouble, changed })
    }

    /// The code outside the changed functions. Imports are left out, since a bug drops those that it leaves unused.
    fn rest(&self) -> Vec<&str> {
        let (file, root) = (self.file, self.file.root());
        let is_left_out = |node: &Node| {
            self.changed.iter().any(|function| function.node.range() == node.range()) || file.is_import(node)
        };
        file.tokens(&root, &root.range(), &is_left_out)
    }

    fn text(&self, template: &Expr, scope: &Scope) -> Result<String> {
        Ok(self.trouble.check(template.text(scope))?)
    }

    /// Gives a function two bodies, of which `with_bug` picks one. None if it has no statements to replace.
    fn either(&self, function: &Changed, buggy: Value, draw: &Draw, with_bug: bool) -> Result<Option<Splice>> {
        let Some((clean, span)) = function.statements.clone() else { return Ok(None) };
        let [first, second] = if draw.bug_is_first { [buggy, clean] } else { [clean, buggy] };
        let scope = draw.condition(&function.scope, with_bug == draw.bug_is_first);
        let text = self.text(&self.templates.either, &scope.with("first", first).with("second", second))?;
        Ok(Some(Splice::new(self.file, Placement::Replace, span, &text)))
    }

    /// Makes a function act as if it were missing, `with_bug`. None if the language has no way to.
    fn missing(&self, function: &Changed, draw: &Draw, with_bug: bool) -> Result<Option<Splice>> {
        let inherited = self.templates.inherited.as_ref().map(|template| self.text(template, &function.scope));
        if let Some(call) = inherited.transpose()?.filter(|call| !call.is_empty()) {
            return self.either(function, call.into(), draw, with_bug);
        }
        let Some(removal) = &self.templates.removal else { return Ok(None) };
        let text = self.text(removal, &draw.condition(&function.scope, with_bug))?;
        Ok(Some(Splice::new(self.file, Placement::After, function.node.range(), &text)))
    }

    /// The edits that give this clean version the buggy one's functions too.
    fn joining(&self, buggy: &Version, draw: &Draw, with_bug: bool) -> Result<Option<Vec<Splice>>> {
        let mut unpaired: Vec<&Changed> = buggy.changed.iter().collect();
        let mut splices = Vec::new();
        for function in &self.changed {
            splices.push(match unpaired.iter().position(|theirs| theirs.head == function.head) {
                Some(index) => self.either(function, unpaired.remove(index).statements_value(), draw, with_bug)?,
                None => self.missing(function, draw, with_bug)?,
            });
        }
        // A function that only the buggy version has stands in both twins.
        for added in unpaired {
            let sibling = self.changed.iter().find(|function| function.head.0 == added.head.0);
            let after = |sibling: &Changed| {
                Splice::new(self.file, Placement::After, sibling.node.range(), &added.whole.to_string())
            };
            splices.push(sibling.map(after));
        }
        Ok(splices.into_iter().collect())
    }

    /// Also moves every function to other lines.
    fn rewritten(&self, mut splices: Vec<Splice>, draw: &Draw) -> Result<Vec<u8>> {
        let file = self.file;
        splices.extend(
            file.function_nodes()
                .first()
                .map(|node| {
                    let start = file.line_start(node.range().start);
                    Splice { start, end: start, text: file.newline().repeat(draw.blank_lines) }
                })
                .filter(|blank| blank.start > 0),
        );
        file.encode(rewrite::apply(file, &splices, &[])?.text)
    }
}

/// One file that holds the functions of both versions, once with the bug switched on and once with it off. The two
/// differ in a number alone. None if the versions differ outside their functions.
pub fn joined(clean: &Arc<File>, buggy: &Arc<File>, draw: &Draw) -> Result<Option<[Vec<u8>; 2]>> {
    let Some(templates) = &clean.language.twin else { return Ok(None) };
    for nesting in [Nesting::Innermost, Nesting::Outermost] {
        let ours = Version::new(clean, buggy, templates, nesting)?;
        let theirs = Version::new(buggy, clean, templates, nesting)?;
        if ours.rest() != theirs.rest() {
            continue;
        }
        if let (Some(on), Some(off)) = (ours.joining(&theirs, draw, true)?, ours.joining(&theirs, draw, false)?) {
            return Ok(Some([ours.rewritten(on, draw)?, ours.rewritten(off, draw)?]));
        }
    }
    Ok(None)
}

/// A file that does the same with other lines and constants, in the functions where `other` differs.
pub fn reworded(file: &Arc<File>, other: &File, draw: &Draw) -> Result<Option<Vec<u8>>> {
    let Some(templates) = &file.language.twin else { return Ok(None) };
    let version = Version::new(file, other, templates, Nesting::Innermost)?;
    let mut splices = Vec::new();
    for function in &version.changed {
        splices.extend(version.either(function, function.statements_value(), draw, true)?);
    }
    version.rewritten(splices, draw).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Kind, Library};
    use crate::syntax::Language;

    /// Gives the twin with the bug, after checking that the other differs from it in the switch alone.
    fn join(language: &str, clean: &str, buggy: &str) -> Option<String> {
        let library = Library::default();
        let language = Language::compile(&library.get(Kind::Languages, language).unwrap(), &library).unwrap();
        let language = Arc::new(language);
        let [clean, buggy] = [clean, buggy].map(|text| language.parse(text.as_bytes()).unwrap());
        let draw = Draw { key: 11110, bug_is_first: true, blank_lines: 0 };
        let [on, off] = joined(&clean, &buggy, &draw).unwrap()?.map(|bytes| String::from_utf8(bytes).unwrap());
        assert_ne!(on, off);
        assert_eq!(on, off.replace("11111", "11110"));
        assert!(!language.parse(on.as_bytes()).unwrap().is_broken(), "{on}");
        Some(on.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn both_bodies_stand_in_one_function_in_every_language() {
        let cases = [
            ("python", "def f(a):\n    'Doc.'\n    global b\n    return BODY\n", "'Doc.' global b __import__"),
            ("java", "class A { A(int a) { super(); b = BODY; } }", "super(); if ("),
            ("go", "package p\nfunc f(a int) int {\nup:\n\tgoto up\n\treturn BODY\n}\n", "goto upTwin"),
            ("go", "package p\nfunc f(a int) (n int) {\n\treturn BODY\n}\n", "return func() (n int) {"),
            ("javascript", "function f(a) { 'use strict'; return BODY; }", "'use strict'; void"),
            ("typescript", "function f(a: number): number { return BODY; }", "number { void"),
            ("rust", "fn f(a: u8) -> u8 { BODY }", "} else { a + 1 }"),
            ("c", "int f(int a) { goto out; out: return BODY; }", "goto out_twin; out_twin:"),
            ("cpp", "struct A { int f(int a) { return BODY; } };", "volatile"),
        ];
        for (language, code, expected) in cases {
            let twin = join(language, &code.replace("BODY", "a + 1"), &code.replace("BODY", "a - 2")).unwrap();
            assert!(twin.contains(expected), "{language}: {twin}");
            assert!(twin.find("a - 2").unwrap() < twin.find("a + 1").unwrap(), "{language}: {twin}");
        }
    }

    #[test]
    fn a_nested_function_is_joined_where_it_stands() {
        let code = "def outer():\n    def inner():\n        return BODY\n    return inner\n";
        let twin = join("python", &code.replace("BODY", "1"), &code.replace("BODY", "2")).unwrap();
        assert_eq!(twin.matches("def inner").count(), 1, "{twin}");
    }

    #[test]
    fn a_renamed_or_deleted_method_is_in_both_twins() {
        let java = "class A { public boolean NAME(Object o) { return true; } }";
        let twin = join("java", &java.replace("NAME", "equals"), &java.replace("NAME", "equal")).unwrap();
        assert!(twin.contains("return super.equals(o);") && twin.contains("boolean equal(Object o)"), "{twin}");

        let python = "class A:\n    x = 1\n";
        let twin = join("python", &format!("{python}    def __hash__(self):\n        return 1\n"), python).unwrap();
        assert!(twin.ends_with("if 11110 == 11110: del __hash__"), "{twin}");
    }

    #[test]
    fn a_change_outside_the_functions_cannot_be_joined() {
        assert_eq!(join("python", "N = 1\ndef f():\n    return N\n", "N = 2\ndef f():\n    return -N\n"), None);
        assert_eq!(join("rust", "fn f() {}\nfn g() { f() }\n", "fn g() { f() }\n"), None);
    }
}
