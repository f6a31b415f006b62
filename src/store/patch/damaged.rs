//! Damages good patches as models do, and compares what we make of them with what git and GNU patch do.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::{DoesNotApply, apply_leniently, between};
use crate::store::checkout::Checkout;
use crate::store::{Store, Tree};

const PATCHES: u64 = 1000;
const PATHS: [&str; 5] = ["src/cart/price.py", "src/util.py", "util.py", "lib/stock.go", "docs/two words.md"];
const NEW_PATHS: [&str; 3] = ["src/cart/tax.py", "notes.txt", "lib/extra/more.go"];

struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    /// Like code, it has lines that recur, and some that look like a patch's own.
    fn line(&mut self, indent: &str) -> String {
        let (name, number) = (self.pick(&["total", "count", "price", "items"]), self.below(100_000));
        match self.below(12) {
            0 | 1 => String::new(),
            2 => format!("{indent}return {name}"),
            3 => format!("def {name}_{number}():"),
            4 => format!("{} {name} {number}", self.pick(&["--", "-", "++", "#"])),
            _ => format!("{}{name} = step({number})", indent.repeat(1 + self.below(2))),
        }
    }

    fn lines(&mut self, least: usize, more: usize, indent: &str) -> Vec<String> {
        (0..least + self.below(more)).map(|_| self.line(indent)).collect()
    }
}

/// A tree, and the same after a change to some of its files.
fn trees(store: &Store, base: &Tree, dice: &mut Dice) -> (Tree, Tree) {
    let (mut old, mut new, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    let first = dice.below(PATHS.len());
    for (index, path) in
        PATHS.iter().enumerate().filter(|(index, _)| *index == first || (index + first).is_multiple_of(3))
    {
        let indent = if path.ends_with(".go") { "\t" } else { "    " };
        let (end, has_last_end) = (if dice.one_in(12) { "\r\n" } else { "\n" }, !dice.one_in(10));
        let text = |lines: &[String]| format!("{}{end}last(){}", lines.join(end), if has_last_end { end } else { "" });
        let mut lines = dice.lines(12, 40, indent);
        old.push(((*path).to_owned(), text(&lines).into_bytes()));
        if index != first && dice.one_in(6) {
            deleted.push(((*path).to_owned(), None));
        } else if index == first || dice.one_in(2) {
            for _ in 0..=dice.below(3) {
                let start = dice.below(lines.len());
                let removed = start..lines.len().min(start + dice.below(3));
                let mut added = dice.lines(0, 3, indent);
                added.extend(
                    (removed.is_empty() || dice.one_in(2)).then(|| format!("{indent}fix({})", dice.below(1000))),
                );
                lines.splice(removed, added);
            }
            new.push(((*path).to_owned(), text(&lines).into_bytes()));
        }
    }
    if dice.one_in(3) {
        let text = format!("{}\nend()\n", dice.lines(1, 6, "    ").join("\n"));
        new.push((dice.pick(&NEW_PATHS).to_owned(), text.into_bytes()));
    }
    let old = base.with_files(store, old).unwrap();
    let new = old.with(store, deleted).unwrap().with_files(store, new).unwrap();
    (old, new)
}

/// A line of a patch, with whether it is inside a hunk.
type Lines = Vec<(bool, String)>;

fn split(patch: &str) -> Lines {
    let mut is_inside = false;
    let mark = |line: &str| {
        is_inside &= !line.starts_with("diff --git");
        let own = is_inside && !line.starts_with("@@");
        is_inside |= line.starts_with("@@");
        (own, line.to_owned())
    };
    patch.split_terminator('\n').map(mark).collect()
}

fn replace(lines: &mut Lines, inside: bool, pattern: &str, mut with: impl FnMut(&regex::Captures) -> String) {
    let pattern = crate::text::regex(pattern).unwrap();
    for (_, line) in lines.iter_mut().filter(|(own, _)| *own == inside) {
        *line = pattern.replace_all(line, &mut with).into_owned();
    }
}

const NUMBERS: &str = r"^@@ -(\d+),(\d+) \+(\d+),(\d+) @@";
const PREFIX: &str = r#"( "?)([ab])/"#;

fn moved(number: &str, by: isize) -> usize {
    let number: usize = number.parse().unwrap();
    if number == 0 { 0 } else { number.saturating_add_signed(by).max(1) }
}

type Damage = fn(&mut Lines, &mut Dice);

/// Those to the lines come first, and those to the text as a whole last.
const DAMAGES: [(&str, Damage); 19] = [
    ("misquoted context", |lines, dice| {
        replace(lines, true, r"^ .*\w.*[^\r]", |found| match dice.below(10) {
            0 => format!("{}  # as before", &found[0]),
            1 => " something(else)".to_owned(),
            _ => found[0].to_owned(),
        });
    }),
    ("less context", |lines, _| {
        let is_outermost = |index: usize| lines[index].1.starts_with(' ') && lines[index - 1].1.starts_with("@@");
        let outermost: Vec<usize> = (1..lines.len() - 1).filter(|index| is_outermost(*index)).collect();
        for index in outermost.into_iter().rev() {
            if lines[index + 1].1.starts_with(' ') {
                lines.remove(index);
            }
        }
    }),
    ("spaces for tabs", |lines, _| {
        let is_hunk_indented = lines.iter().any(|(_, line)| line.starts_with(" \t") || line.starts_with("-\t"));
        replace(lines, true, "\t", |_| if is_hunk_indented { "    " } else { "\t" }.to_owned());
    }),
    ("trailing spaces", |lines, _| replace(lines, true, r"^ .*\)$", |found| format!("{} ", &found[0]))),
    ("bare blank lines", |lines, _| replace(lines, true, "^ $", |_| String::new())),
    ("no end-of-file marks", |lines, _| lines.retain(|(_, line)| !line.starts_with('\\'))),
    ("wrong counts", |lines, dice| {
        replace(lines, false, NUMBERS, |found| {
            let old = dice.below(5) as isize - 2;
            let new = if dice.one_in(2) { old } else { dice.below(5) as isize - 2 };
            format!("@@ -{},{} +{},{} @@", &found[1], moved(&found[2], old), &found[3], moved(&found[4], new))
        });
    }),
    ("shifted lines", |lines, dice| {
        replace(lines, false, NUMBERS, |found| {
            let by = dice.below(21) as isize - 10;
            format!("@@ -{},{} +{},{} @@", moved(&found[1], by), &found[2], moved(&found[3], by), &found[4])
        });
    }),
    ("no numbers", |lines, dice| {
        let header = dice.pick(&["@@", "@@ @@", "@@ ... @@"]);
        replace(lines, false, NUMBERS, |_| header.to_owned());
    }),
    ("each hunk with a header", |lines, _| {
        let mut names = Vec::new();
        for (is_inside, line) in std::mem::take(lines) {
            if !is_inside && line.starts_with("--- ") {
                names.clear();
            }
            if !is_inside && (line.starts_with("--- ") || line.starts_with("+++ ")) {
                names.push((false, line.clone()));
            } else if line.starts_with("@@") && lines.last().is_some_and(|(was_inside, _)| *was_inside) {
                lines.extend(names.clone());
            }
            lines.push((is_inside, line));
        }
    }),
    ("other prefixes", |lines, dice| {
        let [old, new] =
            [["", ""], ["./", "./"], ["old/", "new/"], ["i/", "w/"], ["/work/repo/", "/work/repo/"]][dice.below(5)];
        replace(lines, false, PREFIX, |found| format!("{}{}", &found[1], if &found[2] == "a" { old } else { new }));
    }),
    ("no git headers", |lines, _| {
        lines.retain(|(is_inside, line)| *is_inside || line.starts_with(['-', '+', '@']));
    }),
    ("dates", |lines, _| {
        replace(lines, false, r"^(---|\+\+\+) .*", |found| format!("{}\t2024-05-01 10:00:00 +0200", &found[0]))
    }),
    ("a binary stub", |lines, _| {
        let stub = "diff --git a/x.pyc b/x.pyc\nnew file mode 100644\nindex 0000000..1234567\nBinary files /dev/null and b/x.pyc differ";
        lines.extend(stub.lines().map(|line| (false, line.to_owned())));
    }),
    ("prose", |lines, dice| {
        let after =
            dice.pick(&["\nThis fixes it.", "\nChanges:\n- a guard\n- a test", "\n- Added a guard", "-- \n2.39.5\n"]);
        lines.insert(0, (false, "Here is the fix:".into()));
        lines.extend(after.split('\n').map(|line| (false, line.to_owned())));
    }),
    ("a fence", |lines, _| {
        lines.insert(0, (false, "```diff".into()));
        lines.push((false, "```".into()));
    }),
    ("an indent", |lines, _| lines.iter_mut().for_each(|(_, line)| line.insert_str(0, "    "))),
    ("CRLF", |lines, _| lines.iter_mut().for_each(|(_, line)| line.push('\r'))),
    ("no last newline", |_, _| {}),
];

fn damage(patch: &str, dice: &mut Dice) -> (String, Vec<&'static str>) {
    let mut chosen: Vec<usize> = (0..=dice.below(3)).map(|_| dice.below(DAMAGES.len())).collect();
    chosen.sort_unstable();
    chosen.dedup();
    let mut lines = split(patch);
    chosen.iter().for_each(|index| DAMAGES[*index].1(&mut lines, dice));
    let names: Vec<&str> = chosen.iter().map(|index| DAMAGES[*index].0).collect();
    let text = lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>().join("\n");
    (if names.contains(&"no last newline") { text } else { text + "\n" }, names)
}

/// Whether a real tool turns one tree into the other.
fn tool_gives(store: &Store, checkout: &mut Checkout, command: &str, patch: &Path, old: &Tree, new: &Tree) -> bool {
    let nothing = globset::GlobSet::empty();
    checkout.sync(store, old, &nothing).unwrap();
    let words: Vec<&str> = command.split(' ').collect();
    let mut tool = Command::new(words[0]);
    tool.args(&words[1..]).arg(patch).current_dir(checkout.dir());
    tool.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CEILING_DIRECTORIES", patch.parent().unwrap());
    let status = tool.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    let succeeded = status.unwrap_or_else(|error| panic!("this test needs {}: {error}", words[0])).success();
    succeeded && old.with(store, checkout.changes(&nothing).unwrap()).unwrap().id == new.id
}

#[test]
fn a_damaged_patch_gives_the_intended_tree_if_git_or_patch_does_and_never_another() {
    const TOOLS: [&str; 3] = [
        "git apply",
        "patch --batch --forward --fuzz=5 --no-backup-if-mismatch -p1 -i",
        "patch --batch --forward --fuzz=5 --no-backup-if-mismatch -p0 -i",
    ];
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("cache")).unwrap();
    let base = Tree::empty(&store).unwrap().with_files(&store, PATHS.map(|path| (path.into(), b"other\n".to_vec())));
    let base = base.unwrap();
    let mut checkout = Checkout::new(folder.path().join("tree")).unwrap();
    let (file, mut counts, mut faults) = (folder.path().join("patch"), BTreeMap::new(), Vec::new());
    for seed in 0..PATCHES {
        let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
        let (old, new) =
            std::iter::repeat_with(|| trees(&store, &base, &mut dice)).find(|(old, new)| old.id != new.id).unwrap();
        let (patch, damages) = damage(&String::from_utf8(between(&store, &old, &new).unwrap()).unwrap(), &mut dice);
        std::fs::write(&file, &patch).unwrap();
        let is_theirs = TOOLS.iter().any(|tool| tool_gives(&store, &mut checkout, tool, &file, &old, &new));
        let (ours, detail) = match apply_leniently(&store, &old, patch.as_bytes(), folder.path(), &|_| false) {
            Ok(applied) if applied.tree.id == new.id => ("gives it", String::new()),
            Ok(applied) => ("gives another", String::from_utf8(between(&store, &new, &applied.tree).unwrap()).unwrap()),
            Err(error) => ("refuses", error.downcast::<DoesNotApply>().unwrap().to_string()),
        };
        *counts.entry((is_theirs, ours)).or_insert(0) += 1;
        if ours == "gives another" || (is_theirs && ours == "refuses") {
            faults.push(format!(
                "seed {seed}, with {damages:?}, tools {is_theirs}: {ours}\n{detail}\nof the patch\n{patch}"
            ));
        }
    }
    println!("by whether a tool gives the intended tree, and what we do: {counts:?}");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(40)].join("\n\n"));
    assert!(counts[&(true, "gives it")] > 250 && counts[&(false, "gives it")] > 250, "{counts:?}");
}
