//! Splits the text of a patch into the changes to each file, whatever stands around them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::hunk::{self, Hunk};
use super::names::{self, Name};
use super::{lines, old_styles};
use crate::store::tree::Mode;

/// One file's part of a patch.
#[derive(Default, PartialEq)]
pub struct Section {
    pub old: Option<Name>,
    pub new: Option<Name>,
    /// The two names after `diff --git`.
    pub git_names: Option<(String, String)>,
    /// The paths of a rename or a copy, which have no prefix.
    pub from: Option<String>,
    pub to: Option<String>,
    pub copies: bool,
    pub creates: bool,
    pub deletes: bool,
    pub mode: Option<Mode>,
    pub body: Body,
    pub hunks: Vec<Hunk>,
    /// Its `index` line.
    pub index: Vec<u8>,
}

#[derive(Default, PartialEq)]
pub enum Body {
    #[default]
    Text,
    /// From the line `GIT binary patch` on.
    Binary(Vec<u8>),
    BinaryWithoutData,
    Submodule,
}

#[derive(Default)]
pub struct Parsed {
    pub sections: Vec<Section>,
    /// Lines that look like changes, and are in no hunk.
    pub strays: Vec<String>,
    pub had_crlf: bool,
}

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^([ \t]*)(diff -|--- \S|\+\+\+ \S|\*\*\* \S|Index: |@@)").expect("a valid regex")
});

/// Undoes what was done to the text as a whole: an indent, and CRLF line ends.
fn cleaned(patch: &[u8]) -> (Vec<Vec<u8>>, bool) {
    let all = lines(patch);
    let headers = || all.iter().filter_map(|line| HEADER.captures(line).map(|found| (*line, found[1].len())));
    let indent = headers().map(|(_, indent)| indent).min().unwrap_or(0);
    let mut own_headers = headers().filter(|(line, own)| *own == indent && line.ends_with(b"\n"));
    let has_crlf = own_headers.next().is_some_and(|(line, _)| line.ends_with(b"\r\n"));
    let clean = |line: &&[u8]| {
        let blanks = line.iter().take(indent).take_while(|byte| b" \t".contains(byte)).count();
        let text = line[blanks..].strip_suffix(b"\n").unwrap_or(&line[blanks..]);
        let text = text.strip_suffix(b"\r").filter(|_| has_crlf).unwrap_or(text);
        [text, b"\n"].concat()
    };
    (all.iter().map(clean).collect(), has_crlf)
}

pub fn text_of(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end().to_owned()
}

fn starts(lines: &[Vec<u8>], index: usize, with: &str) -> bool {
    lines.get(index).is_some_and(|line| line.starts_with(with.as_bytes()))
}

/// A hunk that removes `-- a` and adds `++ b` has two lines like these, but they name no file.
fn is_pair_of_names(lines: &[Vec<u8>]) -> bool {
    if !(starts(lines, 0, "--- ") && starts(lines, 1, "+++ ")) {
        return false;
    }
    let [old, new] = [0, 1].map(|index| Name::read(&text_of(&lines[index][4..])));
    let is_like_path = |name: &Name| name.path.contains(['/', '.']) && !name.path.contains(' ');
    let is_one_file = old.is_absent || new.is_absent || old.path.rsplit('/').next() == new.path.rsplit('/').next();
    if starts(lines, 2, "@@") { is_one_file || is_like_path(&new) } else { is_one_file && is_like_path(&new) }
}

/// How many lines there are before the next header, or before a fence that no change follows.
fn run_length(lines: &[Vec<u8>]) -> usize {
    const ENDS: [&str; 6] = ["@@", "diff -", "Index: ", "*** ", "Binary files ", "Only in "];
    let ends = |index: &usize| ENDS.iter().any(|end| starts(lines, *index, end)) || is_pair_of_names(&lines[*index..]);
    let length = (0..lines.len()).find(ends).unwrap_or(lines.len());
    let is_fence = |index: &usize| starts(lines, *index, "```") || starts(lines, *index, "~~~");
    (hunk::after_last_change(&lines[..length])..length).find(is_fence).unwrap_or(length)
}

pub fn parse(patch: &[u8]) -> Result<Parsed, String> {
    let (lines, had_crlf) = cleaned(patch);
    let mut parser = Parser { parsed: Parsed { had_crlf, ..Parsed::default() }, is_in_header: false };
    let mut index = 0;
    while index < lines.len() {
        index += parser.take(&lines[index..]).map_err(|problem| format!("line {}: {problem}", index + 1))?;
    }
    // A line like `diff -u a b` may be prose.
    let mut parsed = parser.parsed;
    parsed.sections.retain(|section| {
        let has_body = !section.hunks.is_empty() || section.body != Body::Text;
        has_body || section.git_names.is_some() || section.creates || section.deletes || section.to.is_some()
    });
    Ok(parsed)
}

struct Parser {
    parsed: Parsed,
    /// Whether the last section may get more lines of its header.
    is_in_header: bool,
}

impl Parser {
    fn open(&mut self, section: Section) {
        self.parsed.sections.push(section);
        self.is_in_header = true;
    }

    fn header(&mut self) -> &mut Section {
        if !self.is_in_header {
            self.open(Section::default());
        }
        self.parsed.sections.last_mut().expect("one is open")
    }

    fn add(&mut self, hunk: Hunk) -> Result<(), String> {
        self.is_in_header = false;
        self.parsed.sections.last_mut().ok_or("no line before this hunk names its file")?.hunks.push(hunk);
        Ok(())
    }

    fn name(&mut self, old: Option<&str>, new: &str) {
        let new = Name::read(new);
        let old = old.map_or(new.clone(), Name::read);
        // The section before may have had only a header, as that of a rename does.
        let is_other = |(first, second): &(String, String)| {
            let file = |path: &str| path.rsplit('/').next().map(str::to_owned);
            file(first) != file(&old.path) && file(second) != file(&new.path)
        };
        if self.header().git_names.as_ref().is_some_and(is_other) {
            self.open(Section::default());
        }
        let section = self.header();
        section.creates |= old.is_absent;
        section.deletes |= new.is_absent;
        section.old = Some(old);
        section.new = Some(new);
    }

    /// Reads what starts at the first line, and gives how many lines that took.
    fn take(&mut self, lines: &[Vec<u8>]) -> Result<usize, String> {
        let line = text_of(&lines[0]);
        let next = lines.get(1).map(|next| text_of(next)).unwrap_or_default();
        let has_names = self.is_in_header && self.parsed.sections.last().is_some_and(|last| last.new.is_some());
        if line.starts_with("@@") && !line.starts_with("@@ -") && self.parsed.sections.is_empty() {
            // A commit's message may have such a line.
            return Ok(1);
        } else if line.starts_with("@@@") {
            return Err("the combined diff of a merge cannot be applied".into());
        } else if line.starts_with("@@") {
            let length = run_length(&lines[1..]);
            self.add(Hunk::read(&line, &lines[1..=length]))?;
            return Ok(1 + length);
        } else if let Some((hunk, length)) = old_styles::hunk(lines)?.filter(|_| !self.parsed.sections.is_empty()) {
            self.add(hunk)?;
            return Ok(length);
        } else if let Some((old, new)) = pair(&line, &next, "--- ", "+++ ").or(pair(&line, &next, "*** ", "--- ")) {
            self.name(Some(old), new);
            return Ok(2);
        } else if let Some(new) = line.strip_prefix("+++ ").filter(|_| next.starts_with("@@")) {
            self.name(None, new);
        } else if line == "GIT binary patch" {
            let length = run_length(lines);
            self.header().body = Body::Binary(lines[..length].concat());
            self.is_in_header = false;
            return Ok(length);
        } else if self.take_header(&line, &lines[0]) {
            return Ok(1);
        } else if has_names && b" +-".contains(&lines[0][0]) && run_length(lines) > 0 {
            let length = run_length(lines);
            self.add(Hunk::read("@@", &lines[..length]))?;
            return Ok(length);
        } else if hunk::is_change(&lines[0]) && !hunk::is_like_prose(&lines[0]) {
            self.parsed.strays.push(line);
        }
        Ok(1)
    }

    /// Says whether the line belongs to a header.
    fn take_header(&mut self, line: &str, bytes: &[u8]) -> bool {
        let after = |start: &str| line.strip_prefix(start);
        let named =
            |path: &str| Section { old: Some(Name::read(path)), new: Some(Name::read(path)), ..Section::default() };
        if let Some(both) = after("diff --git ") {
            self.open(Section { git_names: names::two(both), ..Section::default() });
        } else if let Some(path) = after("Index: ").or(after("*** Update File: ")) {
            self.open(named(path));
        } else if let Some(path) = after("*** Add File: ") {
            self.open(Section { creates: true, ..named(path) });
        } else if let Some(path) = after("*** Delete File: ") {
            self.open(Section { deletes: true, ..named(path) });
        } else if let Some(both) = after("Binary files ").and_then(|rest| rest.strip_suffix(" differ")) {
            let (old, new) = both.split_once(" and ").unwrap_or((both, both));
            self.name(Some(old), new);
            self.header().body = Body::BinaryWithoutData;
            self.is_in_header = false;
        } else if after("Only in ").is_some_and(|rest| rest.contains(": ")) {
            self.parsed.strays.push(line.to_owned());
        } else if after("diff ").is_some() && line.split(' ').count() > 2 && !self.is_in_header {
            let mut words = line.rsplit(' ').map(Name::read);
            self.open(Section { new: words.next(), old: words.next(), ..Section::default() });
        } else {
            return self.is_in_header && self.header().take_detail(line, bytes);
        }
        true
    }
}

fn pair<'a>(line: &'a str, next: &'a str, first: &str, second: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(first).zip(next.strip_prefix(second)).filter(|_| !line.ends_with(" Patch"))
}

impl Section {
    /// Says whether the line is one of those that git puts between the names and the hunks.
    fn take_detail(&mut self, line: &str, bytes: &[u8]) -> bool {
        let after = |start: &str| line.strip_prefix(start);
        if let Some(mode) = after("new file mode ").or(after("new mode ")) {
            self.creates |= line.starts_with("new file");
            self.mode = Some(match mode {
                "120000" => Mode::Symlink,
                _ if u32::from_str_radix(mode, 8).is_ok_and(|bits| bits & 0o100 != 0) => Mode::Executable,
                _ => Mode::File,
            });
        } else if after("deleted file mode ").is_some() {
            self.deletes = true;
        } else if let Some(path) = after("rename from ").or(after("rename old ")).or(after("copy from ")) {
            self.copies = line.starts_with("copy");
            self.from = Some(Name::read(path).path);
        } else if let Some(path) = after("rename to ").or(after("rename new ")).or(after("copy to ")) {
            self.to = Some(Name::read(path).path);
        } else if let Some(path) = after("*** Move to: ") {
            self.from = self.old.as_ref().map(|name| name.path.clone());
            self.to = Some(Name::read(path).path);
        } else if after("index ").is_some() {
            self.index = bytes.to_vec();
        } else {
            return false;
        }
        if line.ends_with(" 160000") {
            self.body = Body::Submodule;
        }
        true
    }
}
