//! Cuts a test down to what leads to its failure.

pub mod members;
pub(super) mod nodes;
pub mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use members::declared_by;
use nodes::{
    Lines, is_function_like, is_name, lines_of, names_in, names_on, statement_around, statements_of, title_of, words,
};

use super::{File, Node, Span};

/// Stands for lines that are left out.
const GAP: &str = "...";
/// In a test of more lines, the checks that have nothing to do with the failing one are left out.
const SHORT_TEST: usize = 12;
const LONGEST_TEST: usize = 50;
const LONGEST_LINE: usize = 400;
/// Statements that start alike, as `assertTrue` and `assertEquals` do, are taken to do the same job.
const ALIKE: usize = 6;
/// What languages call the object that a method belongs to.
const SELVES: [&str; 4] = ["self", "this", "cls", "super"];

/// A test that failed.
pub struct Failed<'a> {
    pub id: &'a str,
    /// The lines of this file that its trace passes, innermost first.
    pub lines: &'a [usize],
}

pub struct Excerpt {
    /// Under the name `example`.
    pub code: String,
    pub failing_line: Option<String>,
    /// Whether it was found by its name, and not by its trace alone.
    pub is_named: bool,
    /// The names in `code`, but for its own variables.
    pub mentions: BTreeSet<String>,
    /// Those of them that its own file may declare, unlike the `parse` of `parser.parse`.
    pub needs: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// Where the whole test is in its file.
    pub span: Span,
}

impl File {
    /// None if the test is not in this file.
    pub fn excerpt(&self, failed: &Failed) -> Option<Excerpt> {
        let (function, name) = match self.test_named(failed) {
            Some((function, name)) => (function, Some(name)),
            None => (self.test_around(failed)?, None),
        };
        let whole = if name.is_some() { self.with_wrapper(&function) } else { statement_around(&function) };
        // An earlier line on the trace is in a function that the test has defined.
        let line = failed.lines.iter().copied().filter(|line| lines_of(&function).contains(line)).max();
        let variables = self.variables_in(&function);
        let mut shown: Lines = lines_of(&whole).collect();
        let mut after = Lines::new();
        let body = function.field("body")?;
        let statements = statements_of(&body);
        let failing =
            line.and_then(|line| statements.iter().rposition(|statement| lines_of(statement).contains(&line)));
        // A test that is a whole program must also clean up, or it would fail for a leak.
        let is_program = name.is_none() && whole.range() == function.range();
        if let Some((failing, last)) = failing.zip(statements.last()).filter(|_| !is_program) {
            // Where a call throws, the statement that would have checked its result says what was expected.
            let result = declared_by(&statements[failing], 0);
            let checks_it = |next: &&Node| result.iter().any(|name| names_in(next).contains(name));
            let end = statements.get(failing + 1).filter(checks_it).unwrap_or(&statements[failing]);
            after.extend(lines_of(end).end() + 1..=*lines_of(last).end());
            shown = &shown - &after;
        }
        if let Some(failing) = failing.filter(|_| shown.len() > SHORT_TEST) {
            drop_unrelated_checks(&statements[..=failing], &variables, &mut shown);
        }
        if shown.len() > LONGEST_TEST {
            let focus = line.map_or(shown.len(), |line| shown.range(..=line).count());
            let is_kept = |index: usize| index < LONGEST_TEST / 2 || index.abs_diff(focus) < LONGEST_TEST / 4;
            shown = shown.into_iter().enumerate().filter(|(index, _)| is_kept(*index)).map(|(_, line)| line).collect();
        }
        let mut code = self.render(&shown, &after);
        if let Some(name) = &name {
            let at = code.match_indices(&format!("{name}(")).next().map(|(at, _)| at).or(code.find(name.as_str()));
            at.into_iter().for_each(|at| code.replace_range(at..at + name.len(), "example"));
        }
        let mut mentions = &names_on(&whole, &shown) - &variables;
        mentions.retain(|mention| Some(mention) != name.as_ref());
        let mut needs = &mentions & &self.unqualified_names(&whole);
        // A parameter may name a fixture. So may a string before the body, as that of `@MethodSource("rows")` does.
        needs.extend(function.field("parameters").iter().flat_map(names_in));
        let head = &self.text()[whole.range().start..body.range().start];
        needs.extend(head.split('"').skip(1).step_by(2).map(str::to_owned).filter(|_| name.is_some()));
        let failing_line = line.map(|line| self.render(&[line].into(), &Lines::new()));
        Some(Excerpt { code, failing_line, is_named: name.is_some(), mentions, needs, variables, span: whole.range() })
    }

    /// The function whose name comes last in the test's id, and that name.
    fn test_named(&self, failed: &Failed) -> Option<(Node<'_>, String)> {
        let id = failed.id.split(['[', '(']).next().unwrap_or_default();
        // A title's words name no function.
        let parts: Vec<&str> =
            words(id.rsplit("::").next().filter(|last| last.contains(' ')).map_or(id, |_| "")).collect();
        let root = self.root();
        let functions = root.find_all(&self.language.function).map(Node::from).filter_map(|node| {
            let found = self.describe(&node, &self.language.function);
            let position = parts.iter().rposition(|part| *part == found.name)?;
            let is_on_trace = failed.lines.iter().any(|line| lines_of(&node).contains(line));
            let is_of_owner = found.owner.split('.').all(|owner| parts.contains(&owner));
            Some(((position, is_on_trace, is_of_owner), node, found.name))
        });
        functions.max_by_key(|(rank, ..)| *rank).map(|(_, node, name)| (node, name))
    }

    /// For a test without a function of its name: the one on its trace that has its title, or else the outermost.
    fn test_around(&self, failed: &Failed) -> Option<Node<'_>> {
        let line = *failed.lines.last()?;
        let around: Vec<Node> =
            self.root().dfs().filter(|node| is_function_like(node) && lines_of(node).contains(&line)).collect();
        let has_title =
            |function: &&Node| title_of(&statement_around(function)).is_some_and(|title| failed.id.ends_with(&title));
        around.iter().find(has_title).or(around.last()).cloned()
    }

    /// Whether a part of a production file is test code.
    pub fn is_test_at(&self, span: &Span) -> bool {
        self.is_test_code(&self.covering(span))
    }

    fn with_wrapper<'a>(&self, node: &Node<'a>) -> Node<'a> {
        let wrappers = self.language.outliner.iter().flat_map(|outliner| &outliner.wrappers);
        node.parent().filter(|parent| wrappers.into_iter().any(|kind| *kind == parent.kind())).unwrap_or(node.clone())
    }

    /// The names under a node that follow no dot, or only one after the object itself.
    fn unqualified_names(&self, node: &Node) -> BTreeSet<String> {
        let is_unqualified = |name: &Node| {
            let owner = self.text()[..name.range().start].strip_suffix('.');
            owner.is_none_or(|owner| SELVES.iter().any(|word| owner.ends_with(word)))
        };
        node.dfs().filter(|name| is_name(name) && is_unqualified(name)).map(|name| name.text().into_owned()).collect()
    }

    fn variables_in(&self, node: &Node) -> BTreeSet<String> {
        let functions = node.dfs().filter(is_function_like);
        let declared = functions.flat_map(|function| function.find_all(&self.language.declared).collect::<Vec<_>>());
        declared.map(|name| name.text().into_owned()).collect()
    }

    /// Some lines without their common indent. Each gap is marked, unless its lines are blank or in `unmarked`.
    fn render(&self, shown: &Lines, unmarked: &Lines) -> String {
        let all: Vec<&str> = self.text().lines().collect();
        let text_of = |line: usize| all.get(line - 1).copied().unwrap_or_default().trim_end();
        let indent_of = |text: &str| text.len() - text.trim_start_matches([' ', '\t']).len();
        let common = shown.first().map_or(0, |first| indent_of(text_of(*first)));
        let (mut lines, mut previous) = (Vec::new(), None);
        for line in shown.iter().copied() {
            let skipped = previous.map_or(line, |previous| previous + 1)..line;
            let gap = skipped.filter(|line| !unmarked.contains(line)).map(text_of).find(|text| !text.is_empty());
            let without_indent =
                |text: &str| text[indent_of(text).min(common)..].chars().take(LONGEST_LINE).collect::<String>();
            lines.extend(gap.map(|text| without_indent(&format!("{}{GAP}", &text[..indent_of(text)]))));
            lines.push(without_indent(text_of(line)));
            previous = Some(line);
        }
        lines.dedup_by(|next, last| next.is_empty() && last.is_empty());
        lines.join("\n")
    }
}

/// The last statement is the failing one. An earlier one that starts like it goes, unless they share a variable.
fn drop_unrelated_checks(statements: &[Node], variables: &BTreeSet<String>, shown: &mut Lines) {
    let Some((failing, earlier)) = statements.split_last() else { return };
    let start =
        |statement: &Node| words(&statement.text()).next().unwrap_or_default().chars().take(ALIKE).collect::<String>();
    let mut needed = &names_in(failing) & variables;
    for statement in earlier.iter().rev() {
        let own = &names_in(statement) & variables;
        let is_related = !own.is_disjoint(&needed) && shown.len() <= LONGEST_TEST;
        if start(statement) != start(failing) || is_related || lines_of(statement).end() == lines_of(failing).start() {
            needed.extend(own);
        } else {
            shown.retain(|line| !lines_of(statement).contains(line));
        }
    }
}
