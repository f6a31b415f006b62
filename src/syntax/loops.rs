//! Counts the turns of loops, so that an endless one shows long before a time limit would.

use anyhow::Result;

use super::matchers::Matchers;
use super::rewrite::{self, Splice};
use super::{File, Language, Matcher, Node};
use crate::source::{At, Mistakes};
use crate::spec;
use crate::template::{Expr, Scope};

/// What a test fails with when a loop is halted.
pub const ENDLESS_LOOP: &str = "pipeline halted an endless loop";
/// A test that comes within this factor of the limit on the clean tree says nothing by passing it.
const MARGIN: u64 = 10;

/// A language's `blocks.loops` table, compiled.
pub(super) struct Counting {
    matcher: Matcher,
    start: Expr,
    turn: Expr,
    halt: Expr,
    most: u64,
}

impl Counting {
    pub(super) fn compile(written: spec::language::Loops, matchers: &Matchers, at: &At) -> Result<Counting, Mistakes> {
        let mut found = Mistakes::default();
        let counting = Counting {
            matcher: matchers.compile(&written.matcher, &at.at("match"))?,
            start: Expr::closed(&written.start, &at.at("start"), &["id"], &mut found),
            turn: Expr::closed(&written.turn, &at.at("turn"), &["id", "most", "then"], &mut found),
            halt: Expr::closed(&written.halt, &at.at("halt"), &["message"], &mut found),
            most: written.most,
        };
        found.finish(Some(counting))
    }
}

impl Language {
    fn counting(&self) -> Option<&Counting> {
        self.blocks.as_ref()?.loops.as_ref()
    }
}

impl File {
    /// The file with code that halts each endless loop. None if it has no loop to count.
    pub fn with_halting_loops(&self) -> Result<Option<Vec<u8>>> {
        let Some(counting) = self.language.counting() else { return Ok(None) };
        let halt = counting.halt.text(&Scope::default().with("message", ENDLESS_LOOP))?;
        let mut splices = Vec::new();
        for function in self.function_nodes() {
            splices.extend(self.counters(counting, &function, counting.most, &halt)?);
        }
        if splices.is_empty() {
            return Ok(None);
        }
        self.encode(rewrite::apply(self, &splices, &[])?.text).map(Some)
    }

    /// The edits that run `probe` when a loop of a function comes near the limit.
    pub(super) fn long_loop_probes(&self, function: &Node, probe: &str) -> Result<Vec<Splice>> {
        let with = |counting: &Counting| self.counters(counting, function, counting.most / MARGIN, probe);
        self.language.counting().map_or(Ok(Vec::new()), with)
    }

    fn counters(&self, counting: &Counting, function: &Node, most: u64, then: &str) -> Result<Vec<Splice>> {
        let (statements, mut splices) = (self.statements_in(function), Vec::new());
        for statement in &statements {
            let Some(first) = self.first_in_loop(counting, statement, &statements) else { continue };
            let scope = Scope::default().with("id", statement.range().start).with("most", most).with("then", then);
            let pair = [(statement, &counting.start), (first, &counting.turn)];
            // Where only indentation sets a block off, code that opens one needs a line of its own.
            let needs_line = !self.language.indented.is_empty();
            let starts_line = |at: usize| self.text()[self.line_start(at)..at].trim().is_empty();
            if !needs_line || pair.iter().all(|(node, _)| starts_line(node.range().start)) {
                for (node, code) in pair {
                    splices.push(self.put_before(node, &code.text(&scope)?, needs_line));
                }
            }
        }
        Ok(splices)
    }

    /// The first statement of the loop that a statement is. One that lies deeper may be in a closure.
    fn first_in_loop<'a, 'b>(
        &self,
        counting: &Counting,
        statement: &Node,
        all: &'b [Node<'a>],
    ) -> Option<&'b Node<'a>> {
        let mut leading = std::iter::successors(Some(statement.clone()), |node| node.child(0)).take(2);
        let body = leading.find(|node| node.matches(&counting.matcher))?.field("body")?;
        let first = all.get(all.partition_point(|node| node.range().start < body.range().start))?;
        first.ancestors().collect::<Vec<_>>().iter().take(2).any(|it| it.node_id() == body.node_id()).then_some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tests::parse;

    #[test]
    fn a_loop_is_halted_in_every_language_and_only_indented_code_moves() {
        for (language, code) in [
            ("python", "def f(a):\n    while a:\n        if a:\n            g()\n"),
            ("java", "class A { void f() {\nwhile (a) { g(); }\n} }"),
            ("go", "package p\nfunc f() {\nfor a {\ng()\n}\n}\n"),
            ("javascript", "function f() {\ndo { g() } while (a)\n}"),
            ("typescript", "function f() {\nfor (;;) { g() }\n}"),
            ("rust", "fn f() {\nloop { g(); }\n}"),
            ("c", "void f() {\nwhile (a) { g(); }\n}"),
            ("cpp", "void f() {\nwhile (a) { g(); }\n}"),
        ] {
            let halting = String::from_utf8(parse(language, code).with_halting_loops().unwrap().unwrap()).unwrap();
            assert!(!parse(language, &halting).is_broken(), "{halting}");
            assert!(halting.find(&ENDLESS_LOOP[1..]).unwrap() < halting.find("g()").unwrap(), "{halting}");
            assert_eq!(halting.lines().count() == code.lines().count(), language != "python", "{halting}");
        }
        assert!(parse("python", "def f(a):\n    while a: g()\n").with_halting_loops().unwrap().is_none());
    }
}
