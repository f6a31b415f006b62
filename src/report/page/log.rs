//! The part of a log that shows a failure. The end will not do: a log may hold several runs, and the last may pass.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::block::{Line, shortened};
use crate::text::without_colours;

const BEFORE: usize = 3;
const AFTER: usize = 6;
/// How far apart a test's name and its message may be.
const NEAR: usize = 12;
const LAST_LINES: usize = 12;
const LINE_BYTES: usize = 400;
const MESSAGE_WORDS: usize = 4;

/// How compilers and test runners mark trouble. Totals such as `0 failed` and `Failures: 0` do not match.
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    let marks = [
        r"(?-u:\b)(FAIL(ED|URES?)?|ERROR|panicked|Traceback|Assertion|Segmentation fault|AddressSanitizer)(?-u:\b)",
        r"(Error|Exception)(:|$)|(?-u:\b)(error(\[E[0-9]+\])?|panic):|error TS[0-9]",
        r"^ *(not ok |E  |● |✕ |✖ |× )|(?-u:\b)[1-9][0-9]* (failed|failing)|: Failure$",
        r"^[^ ]+\.go:[0-9]+:[0-9]+: ",
    ];
    Regex::new(&marks.join("|")).expect("a valid regex")
});

/// What a row says of the failure to look for. Either may be empty.
#[derive(Clone, Copy, Default)]
pub struct Sought<'a> {
    pub test: &'a str,
    pub message: &'a str,
}

/// From the least telling to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shows {
    Nothing,
    OtherFailure,
    SoughtFailure,
}

pub struct Excerpt {
    pub lines: Vec<Line>,
    pub total: usize,
    pub shows: Shows,
}

/// At most about `most` lines.
pub fn excerpt(log: &str, sought: Sought, most: usize) -> Excerpt {
    let log = without_colours(log);
    let lines: Vec<&str> = log.trim_end().lines().collect();
    let (shows, telling) = telling_lines(&lines, sought);
    let mut kept = BTreeSet::new();
    match shows {
        Shows::Nothing => kept.extend(lines.len().saturating_sub(LAST_LINES.min(most))..lines.len()),
        _ if lines.len() <= most => kept.extend(0..lines.len()),
        _ => {
            for at in &telling {
                if kept.len() + BEFORE + AFTER >= most && !kept.is_empty() {
                    break;
                }
                kept.extend(at.saturating_sub(BEFORE)..lines.len().min(at + AFTER + 1));
            }
        }
    }
    let line = |at: usize| Line(at + 1, shortened(lines[at], LINE_BYTES), telling.contains(&at));
    Excerpt { lines: kept.into_iter().map(line).collect(), total: lines.len(), shows }
}

/// The places of the lines that tell of a failure, with the most telling first.
fn telling_lines(lines: &[&str], sought: Sought) -> (Shows, Vec<usize>) {
    let having = |holds: &dyn Fn(&str) -> bool| Vec::from_iter((0..lines.len()).filter(|at| holds(lines[*at])));
    let troubled = having(&|line| TROUBLE.is_match(line));
    if troubled.is_empty() {
        return (Shows::Nothing, troubled);
    }
    // A recorded message has its lines joined and some of its values masked, so only its start is as in the log.
    let start = Vec::from_iter(sought.message.split_whitespace().take(MESSAGE_WORDS)).join(" ");
    let named = having(&|line| super::test_source::has_name(line, sought.test));
    let quoting = having(&|line| !start.is_empty() && line.contains(&start));
    let is_near = |at: usize, others: &[usize]| {
        others.get(others.partition_point(|other| other + NEAR < at)).is_some_and(|other| *other <= at + NEAR)
    };
    let weight = |at: &usize| match (quoting.binary_search(at).is_ok(), is_near(*at, &named)) {
        (true, true) => 3,
        (false, _) if is_near(*at, &troubled) => 2,
        (true, false) => 1,
        (false, _) => 0,
    };
    let mut found: Vec<usize> = named.iter().chain(&quoting).copied().filter(|at| weight(at) > 0).collect();
    found.sort_by_key(|at| (Reverse(weight(at)), *at));
    found.dedup();
    // Other tests may fail with the same words.
    if found.first().is_some_and(|best| weight(best) == 3) {
        found.retain(|at| weight(at) > 1);
    }
    if found.is_empty() { (Shows::OtherFailure, troubled) } else { (Shows::SoughtFailure, found) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(log: &str, sought: Sought) -> String {
        excerpt(log, sought, 30).lines.iter().map(|line| format!("{}\n", line.1)).collect()
    }

    #[test]
    fn a_failure_is_found_in_the_middle_of_a_log_that_ends_well() {
        let noise = "collecting\n".repeat(100);
        for failure in [
            "E   assert 1 == 2",
            "AssertionError: no",
            "--- FAIL: TestAdd (0.00s)",
            "./add.go:3:9: undefined: x",
            "thread 'adds' panicked at src/lib.rs:2:5:",
            "error[E0308]: mismatched types",
            "[ERROR] AddTest.adds:12 expected: <1> but was: <2>",
            "not ok 3 - adds",
            "  ● sums › adds",
            "add.c:3:1: error: expected ';'",
            "\x1b[31mFAILED\x1b[0m tests/test_add.py",
        ] {
            let shown = shown(&format!("{noise}{failure}\n{noise}15 passed\n"), Sought::default());
            assert!(shown.contains(&without_colours(failure)) && !shown.contains("15 passed"), "{failure}");
        }
    }

    #[test]
    fn the_sought_failure_wins_over_earlier_ones() {
        let failure = |name: &str| format!("{}  in {name}\nAssertionError: assert 1 == 2\n", "a frame\n".repeat(40));
        let log: String = ["test_a", "test_b", "test_c", "test_add_all", "test_add"].map(failure).concat();
        let shown = shown(&log, Sought { test: "test_add", message: "assert 1 == 2 + where 1 = add()" });
        assert!(shown.contains("in test_add\nAssertionError") && shown.matches("  in ").count() == 1, "{shown}");
    }

    #[test]
    fn a_log_without_a_failure_gives_its_end() {
        let log =
            format!("{}Tests run: 3, Failures: 0, Errors: 0\n3 passed; 0 failed\n", "test adds ... ok\n".repeat(50));
        let found = excerpt(&log, Sought { test: "adds", message: "" }, 30);
        assert!(found.shows == Shows::Nothing && found.lines.len() == LAST_LINES);
        assert_eq!(found.lines.last().map(|line| line.0), Some(52));
    }
}
