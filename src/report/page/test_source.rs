//! The source of a case's failing test, from the copy of the subject in `trees/`.
//!
//! A test is found by its name and ends where its indentation does. That needs no grammar, and a miss shows the whole file.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::block::{Block, Content, Line, shortened};
use super::files::{RunFiles, text_of};
use crate::record::{LOCK, TREES};
use crate::source::{Json, items};
use crate::text::words;

const TITLE: &str = "The test that fails";
const LINE_BYTES: usize = 400;
const SHORT_FILE_LINES: usize = 60;
const DECLARING: [&str; 8] = ["def", "fn", "func", "function", "void", "fun", "class", "mod"];

/// By subject and path, the files that define the witnesses of some rows.
#[derive(Default)]
pub struct TestFiles(HashMap<(String, String), String>);

fn paths_of(row: &Json) -> impl Iterator<Item = &str> {
    items(&row["witness"]["files"]).iter().filter_map(Json::as_str)
}

impl TestFiles {
    pub fn read(files: &RunFiles, rows: &[Json]) -> TestFiles {
        let mut wanted: BTreeMap<&str, HashSet<&str>> = BTreeMap::new();
        for row in rows.iter().filter(|row| paths_of(row).next().is_some()) {
            wanted.entry(row["subject"].as_str().unwrap_or_default()).or_default().extend(paths_of(row));
        }
        let lock: Json = if wanted.is_empty() { Json::Null } else { files.json(LOCK).unwrap_or_default() };
        let mut found = TestFiles::default();
        for (subject, paths) in wanted {
            let tree = lock["subjects"][subject]["tree"].as_str().unwrap_or_default();
            let Some(file) = files.open(&format!("{TREES}/{tree}.tar")) else { continue };
            let mut archive = tar::Archive::new(file);
            for entry in archive.entries_with_seek().into_iter().flatten().map_while(Result::ok) {
                let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                if paths.contains(path.as_str()) {
                    found.0.extend(text_of(entry).map(|text| ((subject.to_owned(), path), text)));
                }
            }
        }
        found
    }

    /// None for a row without a witness.
    pub fn block(&self, row: &Json, most_lines: usize) -> Option<Block> {
        let subject = row["subject"].as_str().unwrap_or_default();
        let kept = |path| Some((path, self.0.get(&(subject.to_owned(), String::from(path)))?));
        let sources: Vec<(&str, Vec<&str>)> =
            paths_of(row).filter_map(kept).map(|(path, text)| (path, text.lines().collect())).collect();
        let Some(first) = sources.first() else {
            let text = format!("It is in {}. This run folder has no copy of that file.", paths_of(row).next()?);
            return Some(Block::new(TITLE, Content::Prose(text)));
        };
        let test = row["failure"]["test"].as_str().unwrap_or_default();
        let found = sources.iter().find_map(|source| Some((source, definition(&source.1, test)?)));
        let is_found = found.is_some();
        let ((path, lines), range) = found.unwrap_or((first, 0..first.1.len()));
        let mut note =
            if is_found { (*path).to_owned() } else { format!("{path}, in which the test's name was not found") };
        if range.len() > most_lines {
            note += &format!(" (the first {most_lines} of {} lines)", range.len());
        }
        let shown = range.take(most_lines).map(|at| Line(at + 1, shortened(lines[at], LINE_BYTES), false));
        Some(
            Block::new(TITLE, Content::Excerpt(shown.collect()))
                .noted(note)
                .folded(!is_found && lines.len() > SHORT_FILE_LINES),
        )
    }
}

/// The parts of a test's id, from the outside in and without its parameters.
fn names_in(test: &str) -> Vec<&str> {
    let bare = test.split(['[', '(']).next().unwrap_or_default();
    let parts = bare.split("::").flat_map(|part| part.split(" > ")).flat_map(|part| part.split(['#', '/', '.', '$']));
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The name by which a log calls a test.
pub fn short_name(test: &str) -> &str {
    names_in(test).pop().unwrap_or_default()
}

/// Whether a line has the name, and not only as a part of a longer one.
pub fn has_name(line: &str, name: &str) -> bool {
    let is_inner = |character: char| character.is_alphanumeric() || character == '_';
    let stands_alone = |at: usize| !line[..at].ends_with(is_inner) && !line[at + name.len()..].starts_with(is_inner);
    !name.is_empty() && line.match_indices(name).any(|(at, _)| stands_alone(at))
}

fn declares(line: &str, name: &str) -> bool {
    let head = line.split(['{', '"', '=']).next().unwrap_or_default().trim_start();
    let is_macro = words(head).next().is_some_and(|word| word.starts_with("TEST") && head.starts_with(word));
    let is_comment = head.starts_with(['/', '*', '#']) && !head.starts_with("#[");
    let (before, _) = head.split_once(name).unwrap_or_default();
    has_name(head, name) && !is_comment && (is_macro || words(before).any(|word| DECLARING.contains(&word)))
}

/// The length of the title in a line such as `it("adds", ...`, if the test's id ends with that title.
fn title_length(line: &str, test: &str) -> Option<usize> {
    let (call, rest) = line.split_once(['"', '\'', '`'])?;
    let (title, _) = rest.split_once(line[call.len()..].chars().next()?)?;
    let is_test =
        words(call).next().is_some_and(|word| ["it", "test", "t"].contains(&word) || word.starts_with("TEST"));
    (is_test && call.trim_end().ends_with('(') && !title.is_empty() && test.ends_with(title)).then_some(title.len())
}

fn first_line(lines: &[&str], test: &str) -> Option<usize> {
    // Each name is looked for after the one around it, since two classes may have tests of one name.
    let mut declared = None;
    for name in names_in(test) {
        let is_it = |at: &usize| lines[*at].contains(name) && declares(lines[*at], name);
        declared = (declared.unwrap_or(0)..lines.len()).chain(0..lines.len()).find(is_it).or(declared);
    }
    let titled =
        || (0..lines.len()).rev().filter_map(|at| Some((title_length(lines[at], test)?, at))).max_by_key(|it| it.0);
    let is_innermost = declared.is_some_and(|at| declares(lines[at], short_name(test)));
    if is_innermost { declared } else { titled().map(|(_, at)| at).or(declared) }
}

fn definition(lines: &[&str], test: &str) -> Option<std::ops::Range<usize>> {
    let head = first_line(lines, test)?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = indent(lines[head]);
    let mut end = head + 1;
    let mut open_quotes = false;
    for (at, line) in lines.iter().enumerate().skip(head + 1).filter(|(_, line)| !line.trim().is_empty()) {
        let is_bracket = indent(line) == depth && line.trim_start().starts_with([')', ']', '{', '}']);
        if indent(line) <= depth && !is_bracket && !open_quotes {
            break;
        }
        end = at + 1;
        // A text of several lines may start at the margin.
        open_quotes ^= ["\"\"\"", "'''", "`"].iter().map(|quote| line.matches(quote).count()).sum::<usize>() % 2 == 1;
    }
    // Decorators, attributes and comments are in the lines just above it.
    let above = lines[..head].iter().rev().take_while(|line| !line.trim().is_empty() && indent(line) >= depth);
    let is_mark = |line: &str| indent(line) == depth && line.trim_start().starts_with(['@', '#', '/']);
    let own =
        above.take_while(|line| is_mark(line) || indent(line) > depth || line.trim_start().starts_with([')', ']']));
    let marks = own.enumerate().filter(|(_, line)| is_mark(line)).last().map_or(0, |(count, _)| count + 1);
    Some(head - marks..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of the test start with `>`.
    #[track_caller]
    fn check(test: &str, marked: &str) {
        let lines: Vec<&str> = marked.lines().map(|line| line.trim_start_matches('>')).collect();
        let expected = marked.lines().enumerate().filter(|(_, line)| line.starts_with('>')).map(|(at, _)| at);
        assert_eq!(Vec::from_iter(definition(&lines, test).unwrap_or_default()), Vec::from_iter(expected));
    }

    #[test]
    fn a_test_is_cut_out_of_its_file_in_each_language() {
        check(
            "tests/test_a.py::B::test_it[a::b]",
            "class A:\n  def test_it(self):\n    pass\nclass B:\n>  @mark(\n>    1,\n>  )\n>  def test_it(self):\n>    s = '''\n>x'''\n>\n>    f(s)\n\n  def test_it_too(): pass",
        );
        check(
            "org.a.AddTest#adds(int)[1]",
            "class AddTest {\n  // void adds\n\n>  @Test\n>  public void adds(int a) {\n>    f();\n>  }\n}",
        );
        check(
            "TestAdd/zero",
            "func TestAddAll(t *T) {\n}\n>func TestAdd(t *T) {\n>\t{\"zero\", 0},\n>}\nfunc other() {}",
        );
        check("tests::adds", "mod tests {\n>  #[test]\n>  fn adds() {\n>    f();\n>  }\n}");
        check(
            "a.test.js::sums adds 1.5 (twice)",
            "describe('sums', () => {\n  it('(twice)', f);\n>  it('adds 1.5 (twice)', () => {\n>    f();\n>  });\n});",
        );
        check("Sums.Adds", "TEST(Sums, Other) {}\n>TEST(Sums, Adds)\n>{\n>  f();\n>}\nint main() {}");
        check("sums/add.TestIt", ">func TestIt(t *T) {\n>}\nfunc add() {}");
        check("missing", "def test_it():\n  missing()");
    }
}
