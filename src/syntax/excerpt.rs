//! Cuts a test down to what leads to its failure, and lists what else its file declares.

use std::collections::BTreeSet;

use super::{File, Node, Span, covers};

/// Stands for lines that are left out.
const GAP: &str = "...";
/// In a test of more lines, the checks that have nothing to do with the failing one are left out.
const SHORT_TEST: usize = 12;
const LONGEST_TEST: usize = 50;
const LONGEST_MEMBER: usize = 30;
const LONGEST_LINE: usize = 400;
/// Statements that start alike, as `assertTrue` and `assertEquals` do, are taken to do the same job.
const ALIKE: usize = 6;
const FEWEST_ROWS: usize = 2;
/// The fields under which grammars have the name that a declaration declares.
const NAMING: [&str; 4] = ["name", "left", "declarator", "pattern"];

/// A test that failed.
pub struct Failed<'a> {
    pub id: &'a str,
    /// The lines of this file that its trace passes, innermost first.
    pub lines: &'a [usize],
    pub message: &'a str,
}

pub struct Excerpt {
    /// Under the name `example`.
    pub code: String,
    pub failing_line: Option<String>,
    /// Whether it was found by its name, and not by its trace alone.
    pub is_named: bool,
    /// The names in `code`, but for its own variables.
    pub mentions: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// Whether a table of inputs was cut down to the one row that failed.
    pub shows_one_row: bool,
    /// Whether it was too long to show all that matters.
    pub is_cut: bool,
    /// Where the whole test is in its file.
    pub span: Span,
}

/// A declaration or a statement beside a test.
pub struct Member {
    pub code: String,
    pub declares: Vec<String>,
    /// The names in `code`, but for its own variables.
    pub mentions: BTreeSet<String>,
    /// The first string in it, which names a test that is a call.
    pub title: Option<String>,
    /// Whether it is or holds a function that nothing in its file names, so that only a framework can call it.
    pub is_hook: bool,
    pub start: usize,
}

type Lines = BTreeSet<usize>;

fn lines_of(node: &Node) -> std::ops::RangeInclusive<usize> {
    let first = node.start_pos().line() + 1;
    first..=first + node.text().trim_end().matches('\n').count()
}

fn named<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    node.children().filter(Node::is_named).collect()
}

fn is_name(node: &Node) -> bool {
    node.is_leaf() && node.kind().contains("identifier")
}

fn names_in(node: &Node) -> BTreeSet<String> {
    node.dfs().filter(is_name).map(|name| name.text().into_owned()).collect()
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn is_function_like(node: &Node) -> bool {
    node.field("body").is_some() && (node.field("parameters").is_some() || node.field("declarator").is_some())
}

fn title_of(node: &Node) -> Option<String> {
    let text = node.dfs().find(|inner| inner.kind().contains("string"))?.text().into_owned();
    Some(text.trim_matches(['"', '\'', '`']).to_owned()).filter(|title| !title.is_empty())
}

/// Some grammars put a list between a block and its statements.
fn statements_of<'a>(body: &Node<'a>) -> Vec<Node<'a>> {
    let list = named(body).into_iter().find(|child| child.kind() == "statement_list");
    named(list.as_ref().unwrap_or(body))
}

/// How well the strings and numbers of a table's row fit a text, from 0 to 1.
fn fit(row: &Node, text: &str) -> f64 {
    let is_value =
        |leaf: &Node| leaf.is_leaf() && leaf.is_named() && !is_name(leaf) && !leaf.kind().contains("comment");
    let values: Vec<String> = row.dfs().filter(is_value).map(|leaf| leaf.text().into_owned()).collect();
    let values = values.iter().filter(|value| words(value).next().is_some());
    let stands_alone = |value: &str| {
        let continues = |letter: char| letter.is_alphanumeric() || letter == '_';
        text.match_indices(value)
            .any(|(at, _)| !text[..at].ends_with(continues) && !text[at + value.len()..].starts_with(continues))
    };
    let (found, missing): (Vec<_>, Vec<_>) = values.partition(|value| stands_alone(value));
    let size = |values: Vec<&String>| values.iter().map(|value| value.len()).sum::<usize>() as f64;
    let found = size(found);
    found / (found + size(missing) + 1.0)
}

impl File {
    /// None if the test is not in this file.
    pub fn excerpt(&self, failed: &Failed) -> Option<Excerpt> {
        let (function, name) = match self.test_named(failed) {
            Some((function, name)) => (function, Some(name)),
            None => (self.test_around(failed)?, None),
        };
        let whole = if name.is_some() { self.with_wrapper(&function) } else { statement_around(&function) };
        let line = failed.lines.iter().copied().find(|line| lines_of(&function).contains(line));
        let variables = self.variables_in(&function);
        let mut shown: Lines = lines_of(&whole).collect();
        let mut after = Lines::new();
        let statements = statements_of(&function.field("body")?);
        let failing =
            line.and_then(|line| statements.iter().rposition(|statement| lines_of(statement).contains(&line)));
        if let Some((failing, last)) = failing.zip(statements.last()) {
            after.extend(lines_of(&statements[failing]).end() + 1..=*lines_of(last).end());
            shown = &shown - &after;
        }
        let clues = format!("{}\n{}", failed.id, failed.message);
        let shows_one_row = self.narrow_tables(&whole, Some(&clues), line, &mut shown);
        if let Some(failing) = failing.filter(|_| shown.len() > SHORT_TEST) {
            drop_unrelated_checks(&statements[..=failing], &variables, &mut shown);
        }
        let is_cut = shown.len() > LONGEST_TEST;
        if is_cut {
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
        // A parameter may name a fixture.
        mentions.extend(function.field("parameters").iter().flat_map(names_in));
        let failing_line = line.map(|line| self.render(&[line].into(), &Lines::new()));
        Some(Excerpt {
            code,
            failing_line,
            is_named: name.is_some(),
            mentions,
            variables,
            shows_one_row,
            is_cut,
            span: whole.range(),
        })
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

    fn variables_in(&self, node: &Node) -> BTreeSet<String> {
        let functions = node.dfs().filter(is_function_like);
        let declared = functions.flat_map(|function| function.find_all(&self.language.declared).collect::<Vec<_>>());
        declared.map(|name| name.text().into_owned()).collect()
    }

    /// Of each table whose rows have lines of their own, keeps the row that fits the clues. Gives whether there was one.
    fn narrow_tables(&self, whole: &Node, clues: Option<&str>, failing: Option<usize>, shown: &mut Lines) -> bool {
        let mut has_one_row = false;
        for table in whole.dfs().filter(|node| node.text().ends_with([']', '}']) && !node.kind().contains("block")) {
            let rows: Vec<Node> = named(&table).into_iter().filter(|row| !self.is_comment(row)).collect();
            let (inner, last) = (lines_of(&table).start() + 1..*lines_of(&table).end(), rows.last());
            let are_apart = rows.windows(2).all(|pair| lines_of(&pair[0]).end() < lines_of(&pair[1]).start());
            let is_table = rows.len() >= FEWEST_ROWS
                && are_apart
                && rows.iter().all(|row| {
                    inner.contains(lines_of(row).start()) && last.is_some_and(|last| last.kind() == row.kind())
                })
                && !rows[0].kind().contains("statement")
                && self.is_looped_over(&table, whole);
            if !is_table || !shown.contains(&inner.start) || failing.is_some_and(|line| inner.contains(&line)) {
                continue;
            }
            let fits: Vec<f64> = rows.iter().map(|row| clues.map_or(0.0, |clues| fit(row, clues))).collect();
            let best = fits.iter().copied().fold(0.0, f64::max);
            if best > 0.0 {
                let kept: Vec<&Node> =
                    rows.iter().zip(&fits).filter(|(_, fit)| **fit == best).map(|(row, _)| row).collect();
                shown.retain(|line| !inner.contains(line) || kept.iter().any(|row| lines_of(row).contains(line)));
                has_one_row |= kept.len() == 1;
            }
        }
        has_one_row
    }

    /// Whether a list gives a test its inputs one by one: from before its body, or through a loop. Any other list is
    /// one value, and must stay whole.
    fn is_looped_over(&self, table: &Node, whole: &Node) -> bool {
        let body = whole.dfs().find(is_function_like).and_then(|function| function.field("body"));
        if body.as_ref().is_some_and(|body| table.range().end <= body.range().start) {
            return table
                .ancestors()
                .take_while(|above| covers(&whole.range(), &above.range()))
                .all(|above| !above.text().ends_with([']', '}']) || above.range() == whole.range());
        }
        let statement =
            body.iter().flat_map(statements_of).find(|statement| covers(&statement.range(), &table.range()));
        let Some(statement) = statement else { return false };
        let is_outermost = !table
            .ancestors()
            .take_while(|above| above.range() != statement.range())
            .any(|above| above.kind() == table.kind());
        let declared = declared_by(&statement, 0);
        let is_over_it = |node: &Node| {
            let head = node.range().start..node.field("body").map_or(0, |body| body.range().start);
            node.kind().contains("for")
                && !head.is_empty()
                && (covers(&head, &table.range())
                    || words(&self.text()[head]).any(|word| declared.iter().any(|name| name == word)))
        };
        is_outermost && whole.dfs().any(|node| is_over_it(&node))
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

    /// What stands beside the test at `around`, or without one, all that the file and its types declare. With
    /// `only_test_code`, production code is left out.
    pub fn members(&self, around: Option<&Span>, only_test_code: bool) -> Vec<Member> {
        let (mut members, mut pending) = (Vec::new(), named(&self.root()));
        while let Some(node) = pending.pop() {
            if around.is_some_and(|test| covers(&node.range(), test)) {
                pending.extend(named(&node).into_iter().filter(|_| Some(&node.range()) != around));
            } else if !self.is_comment(&node) && (!only_test_code || self.is_test_code(&node)) {
                let is_open = around.is_none() && node.matches(&self.language.owner);
                pending.extend(node.field("body").filter(|_| is_open).iter().flat_map(named));
                members.push(self.member(&node));
            }
        }
        members.sort_by_key(|member| member.start);
        members
    }

    fn member(&self, node: &Node) -> Member {
        let inner = node
            .children()
            .find(|child| self.with_wrapper(child).range() != child.range() && child.field("body").is_some());
        let inner = inner.unwrap_or(node.clone());
        let defined =
            [&self.language.function, &self.language.owner].into_iter().find(|matcher| inner.matches(*matcher));
        let is_import = node.dfs().take(8).any(|part| self.is_import(&part));
        let declares = match defined {
            Some(matcher) => vec![self.describe(&inner, matcher).name],
            // Only a new name needs explaining.
            None if is_import => {
                node.text().split(" as ").skip(1).filter_map(|rest| Some(words(rest).next()?.to_owned())).collect()
            }
            None => declared_by(node, 0),
        };
        let is_named_elsewhere = |name: &String| words(self.text()).filter(|word| word == name).count() > 1;
        let is_hook = match defined {
            Some(_) => is_function_like(&inner) && !declares.iter().any(is_named_elsewhere),
            None => declares.is_empty() && node.dfs().any(|part| is_function_like(&part)),
        };
        let (first, last) = lines_of(node).into_inner();
        let shown: Lines = (first..=last).take(LONGEST_MEMBER - 1).chain([last]).collect();
        Member {
            code: self.render(&shown, &Lines::new()),
            mentions: &names_on(node, &shown) - &self.variables_in(node),
            title: title_of(node).filter(|_| defined.is_none()),
            start: node.range().start,
            declares,
            is_hook,
        }
    }

    /// Whether each function or type of a name is public, or else private in so many words. Empty if there is none.
    pub fn visibilities(&self, name: &str) -> Vec<Visibility> {
        let of_kind = |matcher| {
            let nodes = self.root().find_all(matcher).map(Node::from).collect::<Vec<_>>();
            nodes.into_iter().filter(move |node| self.describe(node, matcher).name == name && !self.is_test_code(node))
        };
        let visibility = |node: Node| {
            let head = node.range().start..node.field("name").map_or(node.range().start, |name| name.range().start);
            match () {
                () if node.matches(&self.language.public) => Visibility::Public,
                () if words(&self.text()[head]).any(|word| word == "private") => Visibility::Private,
                () => Visibility::Internal,
            }
        };
        of_kind(&self.language.function).chain(of_kind(&self.language.owner)).map(visibility).collect()
    }
}

#[derive(PartialEq)]
pub enum Visibility {
    Public,
    /// No part of the interface, though a test can call it.
    Internal,
    Private,
}

fn names_on(node: &Node, shown: &Lines) -> BTreeSet<String> {
    let names = node.dfs().filter(|name| is_name(name) && shown.contains(lines_of(name).start()));
    names.map(|name| name.text().into_owned()).collect()
}

/// The node, or the one around it, that stands directly in a body or in the file.
fn statement_around<'a>(node: &Node<'a>) -> Node<'a> {
    let is_list = |list: &Node| {
        list.parent().is_none_or(|above| above.field("body").is_some_and(|body| body.range() == list.range()))
    };
    let mut around = std::iter::once(node.clone()).chain(node.ancestors());
    around.find(|statement| statement.parent().is_some_and(|list| is_list(&list))).unwrap_or(node.clone())
}

/// The names that a statement declares or assigns.
fn declared_by(node: &Node, depth: usize) -> Vec<String> {
    match NAMING.iter().find_map(|field| node.field(field)) {
        Some(target) if NAMING.iter().any(|field| target.field(field).is_some()) => declared_by(&target, depth),
        Some(target) => Vec::from_iter(names_in(&target)),
        None if depth < 3 && node.field("arguments").is_none() => {
            named(node).iter().flat_map(|child| declared_by(child, depth + 1)).collect()
        }
        None => Vec::new(),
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
