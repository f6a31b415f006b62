//! Puts many edits of a file into one text, in which a number picks the edit that runs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use super::instrument::{Root, about};
use super::node::{MarkedFile, piece};
use super::rule_scope::{self, Trouble};
use super::{File, Language, Node, Span, covers, layout};
use crate::source::{At, Mistakes};
use crate::spec;
use crate::template::{Expr, Value};

/// A language's `switch` table, compiled.
pub(super) struct Templates {
    case: Expr,
    otherwise: Expr,
    files: Vec<(Expr, Expr)>,
}

impl Templates {
    /// `at_node` are the names that a template of one node sees.
    pub(super) fn compile(
        written: spec::language::Switch,
        at_node: &[&str],
        at: &At,
        found: &mut Mistakes,
    ) -> Templates {
        let mut compile = |text: &String, at: At, known: &[&str]| Expr::closed(text, &at, known, found);
        let case = compile(&written.case, at.at("case"), &[at_node, &["id", "statements"]].concat());
        let otherwise = compile(&written.otherwise, at.at("otherwise"), &[at_node, &["statements"]].concat());
        let file = |(path, text): (&String, &String)| {
            let at = at.at("files").at(path);
            (compile(path, at.clone(), &["root"]), compile(text, at, &["root"]))
        };
        Templates { case, otherwise, files: written.files.iter().map(file).collect() }
    }
}

/// One edit, as a further body of its function.
pub struct Case {
    pub id: usize,
    /// The function's statements in the clean file.
    replaces: Span,
    code: String,
    /// What follows that function's last case.
    otherwise: String,
}

/// Where a case stands in a switched file.
pub struct Placed {
    pub id: usize,
    pub lines: RangeInclusive<usize>,
    /// Those of all the bodies of its function, and of a line on each side.
    pub function_lines: RangeInclusive<usize>,
}

impl Language {
    pub fn can_switch(&self) -> bool {
        self.switch.is_some() && self.twin.is_some()
    }

    /// The files that the switched code under one root needs.
    pub fn switch_files(&self, root: &Root) -> Result<Vec<(String, Vec<u8>)>> {
        let (files, scope) = (self.switch.iter().flat_map(|switch| &switch.files), root.scope());
        files.map(|(path, text)| Ok((path.text(&scope)?, text.text(&scope)?.into_bytes()))).collect()
    }
}

/// A function with its statements, as templates see them.
struct Body {
    subject: Arc<MarkedFile>,
    function: Value,
    span: Span,
}

impl Body {
    fn of(file: &Arc<File>, function: &Node) -> Result<Option<Body>> {
        let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
        let statements = about(&subject, function, file.language.twin.as_ref().map(|twin| &twin.statements))?;
        let span = statements.as_ref().and_then(piece).map(|run| run.span.clone());
        Ok(span.map(|span| Body { function: subject.value(function), subject, span }))
    }

    fn text(&self, template: &Expr, id: usize) -> Result<String> {
        let trouble = Trouble::default();
        let scope = rule_scope::at_node(&self.subject, self.function.clone(), &trouble);
        let scope = scope.with("id", id).with("statements", self.subject.at(self.span.clone()));
        Ok(layout::lay_out(&self.subject.file, &trouble.check(template.text(&scope))?, "")
            .replace(layout::is_marker, ""))
    }
}

/// None unless the edit changes only the statements of one function.
pub fn case(clean: &Arc<File>, edited: &Arc<File>, id: usize) -> Result<Option<Case>> {
    let Some(templates) = &clean.language.switch else { return Ok(None) };
    let (changes, before, after) = (clean.changes(edited), outermost_functions(clean), outermost_functions(edited));
    let holds_all = |function: &Node| changes.iter().all(|change| covers(&function.range(), &change.node.range()));
    let is_comparable = !changes.is_empty() && before.len() == after.len();
    let Some(index) = before.iter().position(holds_all).filter(|_| is_comparable) else { return Ok(None) };
    let (Some(old), Some(new)) = (Body::of(clean, &before[index])?, Body::of(edited, &after[index])?) else {
        return Ok(None);
    };
    if head(clean, &before[index], &old) != head(edited, &after[index], &new) {
        return Ok(None);
    }
    let (code, otherwise) = (new.text(&templates.case, id)?, old.text(&templates.otherwise, id)?);
    Ok(Some(Case { id, replaces: old.span, code, otherwise }))
}

/// A function's code without its statements.
fn head<'a>(file: &'a File, function: &Node<'a>, body: &Body) -> Vec<&'a str> {
    file.tokens(function, &function.range(), &|part| covers(&body.span, &part.range()))
}

fn outermost_functions(file: &File) -> Vec<Node<'_>> {
    let mut functions = file.function_nodes();
    functions.dedup_by(|later, earlier| covers(&earlier.range(), &later.range()));
    functions
}

/// The file with all the cases in it. Each has lines of its own, so that a compiler's error names one.
pub fn join<'a>(clean: &File, cases: impl Iterator<Item = &'a Case>) -> Result<(Vec<u8>, Vec<Placed>)> {
    let mut by_function: BTreeMap<usize, Vec<&Case>> = BTreeMap::new();
    cases.for_each(|case| by_function.entry(case.replaces.start).or_default().push(case));
    let (mut text, mut line, mut offset, mut placed) = (String::new(), 1, 0, Vec::new());
    let mut push = |code: &str| {
        let first = line;
        line += code.matches('\n').count();
        text += code;
        first..=line
    };
    for cases in by_function.into_values() {
        let first_line = *push(&clean.text()[offset..cases[0].replaces.start]).end();
        let lines = Vec::from_iter(cases.iter().map(|case| (push("\n"), push(&case.code)).1));
        push("\n");
        let last_line = *push(&format!("{}\n", cases[0].otherwise)).end();
        let function_lines = first_line.saturating_sub(1)..=last_line + 1;
        let place = |(case, lines): (&&Case, _)| Placed { id: case.id, lines, function_lines: function_lines.clone() };
        placed.extend(cases.iter().zip(lines).map(place));
        offset = cases[0].replaces.end;
    }
    push(&clean.text()[offset..]);
    Ok((clean.encode(text)?, placed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tests::parse;

    #[test]
    fn each_edit_gets_lines_of_its_own_in_one_file_that_parses() {
        for (language, code) in [
            ("go", "package p\nfunc f(a int) int {\n\treturn a + 1\n}\n"),
            ("rust", "fn f(a: u8) -> u8 { a + 1 }"),
            ("c", "int f(int a) { return a + 1; }"),
            ("cpp", "struct A { int f(int a) { return a + 1; } };"),
        ] {
            let (clean, edits) = (parse(language, code), ["a - 7", "a * 8"]);
            let edited = |id: usize| parse(language, &code.replace("a + 1", edits[id]));
            let cases = [0, 1].map(|id| case(&clean, &edited(id), id).unwrap().unwrap());
            let (bytes, placed) = join(&clean, cases.iter()).unwrap();
            let text = String::from_utf8(bytes).unwrap();
            assert!(!parse(language, &text).is_broken() && text.contains("a + 1"), "{text}");
            for (id, edit) in edits.iter().enumerate() {
                let line = text.lines().position(|line| line.contains(edit)).unwrap() + 1;
                let holders = placed.iter().filter(|case| case.lines.contains(&line)).map(|case| case.id);
                assert_eq!(Vec::from_iter(holders), [id], "{text}");
            }
            let renamed = parse(language, &code.replace(" f(", " g("));
            assert!(case(&clean, &renamed, 2).unwrap().is_none(), "{language}");
        }
    }
}
