//! Takes functions out of a file, and puts in code that fails.

use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

use super::excerpt::nodes::statement_around;
use super::instrument::about;
use super::matchers::Matchers;
use super::node::{MarkedFile, piece};
use super::rewrite::{self, Placement, Splice};
use super::{File, Function, Language, Matcher, Node, Span, covers};
use crate::source::{At, Mistake};
use crate::spec;
use crate::text::words;

/// Fewer words, as in `{@inheritDoc}`, say nothing of what a function does.
const FEWEST_WORDS_OF_DOCS: usize = 3;

/// A language's `stub` table, compiled.
pub(super) struct Stubs {
    body: String,
    tripwire: String,
    statement: Matcher,
    stays: Option<Matcher>,
    doc_comment: Option<Regex>,
    drops_imports: bool,
}

impl Stubs {
    pub(super) fn compile(written: spec::language::Stub, matchers: &Matchers, at: &At) -> Result<Stubs, Mistake> {
        Ok(Stubs {
            statement: matchers.compile(&written.statement, &at.at("statement"))?,
            stays: written.stays.map(|rule| matchers.compile(&rule, &at.at("stays"))).transpose()?,
            doc_comment: written.doc_comment.map(|pattern| at.at("doc_comment").regex(&pattern)).transpose()?,
            body: written.body,
            tripwire: written.tripwire,
            drops_imports: written.drops_imports,
        })
    }
}

impl Language {
    pub fn has_stubs(&self) -> bool {
        self.stubs.is_some() && self.twin.is_some()
    }
}

/// A function that stands in no other, and has statements.
pub struct Removable {
    pub function: Function,
    pub is_public: bool,
    pub is_documented: bool,
    /// Its text, without the comments above it.
    pub code: String,
    pub statements: String,
    /// The strings in its statements, as written.
    pub literals: Vec<String>,
    /// They leave its signature and its docs.
    pub stubbing: Vec<Splice>,
    /// None if it cannot go altogether.
    pub deletion: Option<Splice>,
}

impl File {
    pub fn removables(self: &Arc<Self>) -> Result<Vec<Removable>> {
        let (Some(stubs), Some(twin)) = (&self.language.stubs, &self.language.twin) else { return Ok(Vec::new()) };
        let (subject, mut all) = (Arc::new(MarkedFile { file: self.clone(), marks: Vec::new() }), Vec::new());
        for node in self.function_nodes() {
            if node.ancestors().any(|outer| outer.matches(&self.language.function)) {
                continue;
            }
            if let Some(statements) = about(&subject, &node, Some(&twin.statements))?.as_ref().and_then(piece) {
                let Span { start, end } = statements.span;
                all.push(self.removable(stubs, &node, start..start + self.text()[start..end].trim_end().len()));
            }
        }
        Ok(all)
    }

    fn removable(&self, stubs: &Stubs, node: &Node, statements: Span) -> Removable {
        let language = &self.language;
        let outer = statement_around(node);
        // What holds more than the function, as an object of methods does, must stay.
        let is_alone = self.text()[node.range().end..outer.range().end].trim_matches([';', ' ']).is_empty()
            && outer.start_pos().line() == node.start_pos().line();
        let is_wrapped = language.outliner.iter().flat_map(|it| &it.wrappers).any(|kind| *kind == outer.kind());
        let whole = if is_alone || is_wrapped { outer } else { node.clone() };
        let above = self.attached_above(&whole);
        let is_string = |part: &Node| language.verbatim.iter().any(|kind| *kind == part.kind());
        let strings: Vec<Node> = node.field("body").iter().flat_map(Node::dfs).filter(is_string).collect();
        let docstring =
            strings.first().filter(|first| first.range().end <= statements.start && stubs.doc_comment.is_none());
        let comments = above.iter().rev().filter(|part| self.is_comment(part));
        let docs =
            comments.skip_while(|part| !stubs.doc_comment.as_ref().is_some_and(|start| start.is_match(&part.text())));
        let words_of_docs: usize = docs.chain(docstring).map(|part| words(&part.text()).count()).sum();
        let is_public = std::iter::once(node.clone())
            .chain(node.ancestors().take_while(|part| covers(&whole.range(), &part.range())))
            .any(|part| part.matches(&language.public));

        let signature_end = node.field("parameters").map_or(node.range().start, |list| list.range().end);
        let is_left_over = |part: &Node| {
            let is_below_signature = self.line_start(part.range().start) > signature_end;
            self.is_comment(part) && is_below_signature && !covers(&statements, &part.range())
        };
        let comments =
            node.dfs().filter(is_left_over).map(|part| Splice::new(self, Placement::Delete, part.range(), ""));
        let stub = Splice::new(self, Placement::Replace, statements.clone(), &stubs.body);

        let may_go = (is_alone || is_wrapped) && !is_public && !stubs.stays.as_ref().is_some_and(|it| node.matches(it));
        let start = above.last().unwrap_or(&whole).range().start;
        let literals = strings.iter().filter(|string| covers(&statements, &string.range()));
        Removable {
            function: self.describe(node, &language.function),
            is_public,
            is_documented: words_of_docs >= FEWEST_WORDS_OF_DOCS,
            code: whole.text().into_owned(),
            statements: self.text()[statements.clone()].to_owned(),
            literals: literals.map(|string| string.text().into_owned()).collect(),
            stubbing: std::iter::once(stub).chain(comments).collect(),
            deletion: may_go.then(|| Splice::new(self, Placement::Delete, start..whole.range().end, "")),
        }
    }

    /// The comments and attributes that lead up to a node with no blank line, nearest first.
    fn attached_above<'a>(&self, node: &Node<'a>) -> Vec<Node<'a>> {
        let mut above: Vec<Node> = Vec::new();
        for earlier in node.prev_all() {
            let end = earlier.range().start + earlier.text().trim_end().len();
            let gap = &self.text()[end..above.last().unwrap_or(node).range().start];
            let starts_line =
                self.text()[self.line_start(earlier.range().start)..earlier.range().start].trim().is_empty();
            let belongs =
                self.is_comment(&earlier) || self.language.attached.iter().any(|kind| *kind == earlier.kind());
            if !belongs || !starts_line || gap.matches('\n').count() > 1 {
                break;
            }
            above.push(earlier);
        }
        above
    }

    /// The file after the `stubbing` and `deletion` of some functions.
    pub fn without(&self, edits: Vec<Splice>) -> Result<Vec<u8>> {
        let bytes = self.encode(rewrite::apply(self, &disjoint(edits), &[])?.text)?;
        if !self.language.stubs.as_ref().is_some_and(|stubs| stubs.drops_imports) {
            return Ok(bytes);
        }
        let after = self.language.parse(&bytes)?;
        let (before, now) = (self.qualifiers(), after.qualifiers());
        let mut deletions = Vec::new();
        for import in after.root().dfs().filter(|node| after.is_import(node)) {
            let text = import.text();
            let is_in = |names: &[String]| words(&text).any(|word| names.iter().any(|name| name == word));
            if is_in(&before) && !is_in(&now) {
                let declaration = import.parent().filter(|parent| parent.range().end == import.range().end);
                deletions.push(Splice::new(
                    &after,
                    Placement::Delete,
                    declaration.unwrap_or(import.clone()).range(),
                    "",
                ));
            }
        }
        after.encode(rewrite::apply(&after, &disjoint(deletions), &[])?.text)
    }

    /// The names that stand before a dot.
    fn qualifiers(&self) -> Vec<String> {
        let is_qualifier = |node: &Node| {
            let Span { start, end } = node.range();
            node.kind().contains("identifier")
                && self.text()[end..].starts_with('.')
                && !self.text()[..start].ends_with('.')
        };
        self.root().dfs().filter(is_qualifier).map(|node| node.text().into_owned()).collect()
    }

    /// The file with a failure before the statement at an offset. None if there is no such statement.
    pub fn with_tripwire(&self, offset: usize) -> Result<Option<Vec<u8>>> {
        let Some(stubs) = &self.language.stubs else { return Ok(None) };
        let (here, function) = (self.covering(&(offset..offset + 1)), &self.language.function);
        let Some(holder) = File::closest(&here, function) else { return Ok(None) };
        let mut around =
            std::iter::once(here.clone()).chain(here.ancestors()).take_while(|it| it.range() != holder.range());
        let Some(statement) = around.find(|it| it.is_named() && it.matches(&stubs.statement)) else { return Ok(None) };
        let start = statement.range().start;
        let splice = match self.text()[self.line_start(start)..start].trim().is_empty() {
            true => Splice::new(self, Placement::Before, statement.range(), &stubs.tripwire),
            false => Splice { start, end: start, text: format!("{} ", stubs.tripwire) },
        };
        self.encode(rewrite::apply(self, &[splice], &[])?.text).map(Some)
    }
}

/// Two deletions may claim one blank line.
fn disjoint(mut edits: Vec<Splice>) -> Vec<Splice> {
    edits.sort_by_key(|edit| (edit.start, edit.end));
    let mut reached = 0;
    for edit in &mut edits {
        edit.start = edit.start.max(reached);
        edit.end = edit.end.max(edit.start);
        reached = edit.end;
    }
    edits
}

#[cfg(test)]
mod tests {
    use crate::syntax::tests::parse;

    /// Each has a documented public function, and a helper.
    const FILES: [(&str, &str, &str); 7] = [
        (
            "python",
            "def f(a):\n    \"\"\"Does a thing.\"\"\"\n    # secret\n    return _g(a)\n\n# secret\ndef _g(a):\n    return 'secret'\n",
            "def f(a):\n    \"\"\"Does a thing.\"\"\"\n    raise NotImplementedError\n",
        ),
        (
            "go",
            "package p\n\nimport \"strings\"\n\n// F does it.\nfunc F(a string) string {\n\t// secret\n\treturn g(a)\n}\n\nfunc g(a string) string {\n\treturn strings.ToLower(\"secret\")\n}\n",
            "package p\n\n// F does it.\nfunc F(a string) string {\n\tpanic(\"not implemented\")\n}\n",
        ),
        (
            "java",
            "class A {\n  /** Does a thing. */\n  public String f() {\n    return g();\n    // secret\n  }\n\n  private String g() {\n    return \"secret\";\n  }\n}\n",
            "class A {\n  /** Does a thing. */\n  public String f() {\n    throw new UnsupportedOperationException(\"not implemented\");\n  }\n}\n",
        ),
        (
            "rust",
            "/// Does a thing.\n#[inline]\npub fn f() -> &'static str {\n    g()\n}\n\n/// secret\nfn g() -> &'static str {\n    \"secret\"\n}\n",
            "/// Does a thing.\n#[inline]\npub fn f() -> &'static str {\n    unimplemented!()\n}\n",
        ),
        (
            "typescript",
            "/** Does a thing. */\nexport function f(): string {\n  return g();\n}\n\nconst g = () => {\n  return 'secret';\n};\n",
            "/** Does a thing. */\nexport function f(): string {\n  throw new Error(\"not implemented\");\n}\n",
        ),
        (
            "javascript",
            "/** Does a thing. */\nexports.f = function f() {\n  return g();\n};\n\nfunction g() {\n  return 'secret';\n}\n",
            "/** Does a thing. */\nexports.f = function f() {\n  throw new Error(\"not implemented\");\n};\n",
        ),
        (
            "c",
            "/* Does a thing. */\nchar *f(void) {\n  return g();\n}\n\nstatic char *g(void) {\n  return \"secret\";\n}\n",
            "/* Does a thing. */\nchar *f(void) {\n  __builtin_abort(); /* not implemented */\n}\n",
        ),
    ];

    #[test]
    fn a_signature_and_its_docs_stay_and_a_helper_goes() {
        for (language, code, expected) in FILES {
            let file = parse(language, code);
            let [public, helper] = &file.removables().unwrap()[..] else { panic!("{language}") };
            assert!(public.is_public && public.is_documented && public.deletion.is_none(), "{language}");
            assert!(!helper.is_public && helper.literals[0].contains("secret"), "{language}");
            let edits = public.stubbing.iter().chain(&helper.deletion).cloned().collect();
            assert_eq!(String::from_utf8(file.without(edits).unwrap()).unwrap().trim_end(), expected.trim_end());
        }
    }

    #[test]
    fn a_remark_is_no_documentation() {
        for (language, code) in [
            ("python", "# It could be made faster.\ndef f():\n    return 1\n"),
            ("java", "class A {\n  /** {@inheritDoc} */\n  public int f() { return 1; }\n}\n"),
            ("go", "package p\n\n// TODO: make it faster\n//nolint:all\nfunc F() int { return 1 }\n"),
            ("typescript", "// eslint-disable-next-line no-unused-vars\nexport function f() { return 1; }\n"),
            ("rust", "// It could be made faster.\npub fn f() -> u8 { 1 }\n"),
        ] {
            assert!(!parse(language, code).removables().unwrap()[0].is_documented, "{language}");
        }
    }

    #[test]
    fn a_tripwire_stands_before_the_statement_in_every_language() {
        for (language, code, _) in FILES {
            let offset = code.find("secret'").or(code.find("secret\"")).unwrap();
            let tripped = String::from_utf8(parse(language, code).with_tripwire(offset).unwrap().unwrap()).unwrap();
            assert_eq!(tripped.lines().count(), code.lines().count() + 1, "{tripped}");
            assert!(!parse(language, &tripped).is_broken(), "{tripped}");
            assert!(parse(language, code).with_tripwire(0).unwrap().is_none(), "{language}");
        }
    }
}
