//! Reads the lines of one hunk. Its counts may be wrong, so where it ends can be open until the file is seen.

use std::sync::LazyLock;

use regex::Regex;

use super::sections::text_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Context,
    /// Context that has lost its space. It may as well have lost a plus, so the file must have it.
    Unmarked,
    Removed,
    Added,
}

#[derive(Clone, PartialEq)]
pub struct Line {
    pub sign: Sign,
    /// With its line end.
    pub text: Vec<u8>,
}

/// One way to understand a hunk.
#[derive(Clone, Default, PartialEq)]
pub struct Reading {
    pub lines: Vec<Line>,
    pub is_recounted: bool,
    /// Whether the counts are those that it would have if some of its context were added lines.
    pub may_lack_pluses: bool,
    /// Whether the counts ask for more added lines, and text without a sign comes next.
    pub is_cut_short: bool,
    /// Lines after it that start like changes, and are taken for prose.
    pub passed_over: Vec<String>,
}

#[derive(Default, PartialEq)]
pub struct Hunk {
    pub header: String,
    /// The number of its first old line.
    pub start: Option<usize>,
    /// Whether its header says that it has no old lines, so that `start` is the line before it.
    pub is_insertion: bool,
    /// The text after the numbers, which may be a line above it.
    pub heading: String,
    /// The likeliest first.
    pub readings: Vec<Reading>,
}

impl Line {
    pub fn is_change(&self) -> bool {
        matches!(self.sign, Sign::Removed | Sign::Added)
    }
}

pub fn is_change(line: &[u8]) -> bool {
    line.starts_with(b"+") || line.starts_with(b"-")
}

/// An item of a list, a rule, or the line before a mail's signature.
pub fn is_like_prose(line: &[u8]) -> bool {
    static PROSE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^(--+$|[-+] ([\w`"']|\*\*\w))"#).expect("a valid regex"));
    PROSE.is_match(&text_of(line))
}

/// Where the lines end that surely are changes.
pub fn after_last_change(run: &[Vec<u8>]) -> usize {
    run.iter().rposition(|line| is_change(line) && !is_like_prose(line)).map_or(0, |index| index + 1)
}

fn is_empty(line: &[u8]) -> bool {
    line == b"\n" || line == b"\r\n"
}

fn is_marked(line: &[u8]) -> bool {
    is_empty(line) || b" +-\\\t".contains(&line[0])
}

/// How many old lines and new lines there are.
fn counts(run: &[Vec<u8>]) -> [usize; 2] {
    [b'+', b'-'].map(|other| run.iter().filter(|line| ![other, b'\\'].contains(&line[0])).count())
}

/// Where the header's counts are both used up.
fn counted_end(run: &[Vec<u8>], stated: [usize; 2]) -> Option<usize> {
    let mut seen = [0, 0];
    for (index, line) in run.iter().enumerate() {
        let own = counts(std::slice::from_ref(line));
        seen = [seen[0] + own[0], seen[1] + own[1]];
        if seen == stated {
            return Some(index + 1 + usize::from(run.get(index + 1).is_some_and(|next| next[0] == b'\\')));
        }
    }
    None
}

/// Where the lines end that can belong to the hunk, given that those before `least` do.
fn furthest_end(run: &[Vec<u8>], least: usize, stated: Option<[usize; 2]>) -> usize {
    let goes_on = |index: usize| {
        let is_before_context = run.get(index + 1).is_some_and(|next| next[0] == b' ');
        let is_last_counted = || stated.is_some_and(|[_, new]| counts(&run[..=index])[1] == new);
        let follows_directly = index == 0 || !is_empty(&run[index - 1]);
        is_marked(&run[index]) || (follows_directly && (is_before_context || is_last_counted()))
    };
    let mut end = (least..run.len()).find(|index| !goes_on(*index)).unwrap_or(run.len());
    while end > least && is_empty(&run[end - 1]) {
        end -= 1;
    }
    end
}

/// The places where the hunk may end, the likeliest first.
fn ends(run: &[Vec<u8>], stated: Option<[usize; 2]>) -> Vec<usize> {
    let counted = stated.and_then(|stated| counted_end(run, stated));
    let least = after_last_change(run).max(counted.unwrap_or(0));
    let furthest = furthest_end(run, least, stated);
    if let Some(counted) = counted.filter(|counted| *counted < least) {
        let is_prose_next = run[counted..].iter().find(|line| !is_empty(line)).is_some_and(|line| !is_marked(line));
        let rest = &run[counted..furthest];
        let has_context = rest.iter().any(|line| line[0] == b' ');
        let file_can_tell = is_empty(&rest[0]) || rest.iter().all(|line| line[0] != b'+');
        return if is_prose_next || (file_can_tell && !has_context) { vec![furthest, counted] } else { vec![furthest] };
    }
    let Some(item) = (least..furthest).find(|index| is_change(&run[*index])) else {
        return [furthest].into_iter().chain(counted).collect();
    };
    let is_apart = item > 0 && is_empty(&run[item - 1]);
    let before_item = counted.unwrap_or(if is_apart { (item - 1).max(least) } else { item });
    // The file tells whether a line is removed from it. Nothing tells whether one is added.
    match run[item][0] {
        b'-' if counted.is_some() || is_apart || text_of(&run[item]) == "--" => vec![furthest, before_item],
        b'+' if counted.is_some() && (is_apart || run[item..furthest].iter().all(|line| line[0] != b' ')) => {
            vec![before_item]
        }
        _ => vec![furthest],
    }
}

/// With `adds_empty`, an empty line among added ones has lost its plus, and not its space.
fn signed(run: &[Vec<u8>], adds_empty: bool) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for (index, line) in run.iter().enumerate() {
        let is_among_added = || {
            let next = run[index..].iter().find(|next| !is_empty(next));
            lines.last().is_some_and(|last| last.sign == Sign::Added) && next.is_some_and(|next| next[0] == b'+')
        };
        let (sign, text) = match line[0] {
            b'+' => (Sign::Added, &line[1..]),
            b'-' => (Sign::Removed, &line[1..]),
            b' ' => (Sign::Context, &line[1..]),
            b'\\' => {
                if let Some(last) = lines.last_mut() {
                    last.text.pop_if(|byte| *byte == b'\n');
                }
                continue;
            }
            _ if is_empty(line) && adds_empty && is_among_added() => (Sign::Added, &line[..]),
            _ if is_marked(line) => (Sign::Context, &line[..]),
            _ => (Sign::Unmarked, &line[..]),
        };
        lines.push(Line { sign, text: text.to_vec() });
    }
    lines
}

impl Hunk {
    /// `run` has all the lines up to the next header.
    pub fn read(header: &str, run: &[Vec<u8>]) -> Hunk {
        static NUMBERS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^@@\s*-(\d+)(?:,\s*(\d+))?\s*\+\d+(?:,\s*(\d+))?").expect("a valid regex"));
        let numbers = NUMBERS.captures(header);
        let number = |group: usize| numbers.as_ref()?.get(group)?.as_str().parse::<u32>().ok().map(|it| it as usize);
        let stated = numbers.as_ref().map(|_| [number(2).unwrap_or(1), number(3).unwrap_or(1)]);
        let mut readings: Vec<Reading> = Vec::new();
        for end in ends(run, stated) {
            let passed_over = run[end..].iter().filter(|line| is_change(line)).map(|line| text_of(line));
            let passed_over: Vec<String> = passed_over.filter(|line| line.contains(|sign| sign != '-')).collect();
            let mut both = [false, true].map(|adds_empty| {
                let lines = signed(&run[..end], adds_empty);
                let own =
                    [Sign::Added, Sign::Removed].map(|other| lines.iter().filter(|line| line.sign != other).count());
                let is_text_next = run.get(end).is_some_and(|line| !is_marked(line));
                let has_changes = lines.iter().any(Line::is_change);
                let lacks_added = |[old, new]: [usize; 2]| {
                    if has_changes { is_text_next && own[0] == old && own[1] < new } else { new > old }
                };
                Reading {
                    is_recounted: stated != Some(own),
                    may_lack_pluses: stated.is_some_and(|[old, new]| own[0] > old && own[1] == new),
                    is_cut_short: stated.is_some_and(lacks_added) && !run.is_empty(),
                    passed_over: passed_over.clone(),
                    lines,
                }
            });
            both.sort_by_key(|reading| reading.is_recounted);
            readings.extend(both);
        }
        readings.dedup();
        let heading = header.rsplit("@@").next().unwrap_or_default().trim().to_owned();
        Hunk { header: header.to_owned(), start: number(1), is_insertion: number(2) == Some(0), heading, readings }
    }
}
