//! Reads a unified diff, and writes it in one plain form that does not show which tool made it.

use anyhow::{Result, bail};
use regex::Regex;

use crate::text::regex;

const CONTEXT_LINES: usize = 3;

/// The changes to one file.
pub struct FileDiff {
    pub path: String,
    /// Each line of a hunk with its sign.
    pub hunks: Vec<Vec<(char, String)>>,
}

/// Text around the diffs, such as a commit's message, is passed over.
pub fn parse(patch: &str) -> Result<Vec<FileDiff>> {
    let header = regex(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")?;
    let (mut files, mut old_path, mut lines) = (Vec::<FileDiff>::new(), "", patch.lines().enumerate());
    while let Some((index, line)) = lines.next() {
        if let Some(name) = line.strip_prefix("--- ") {
            old_path = name;
        } else if let Some(name) = line.strip_prefix("+++ ") {
            files.push(FileDiff {
                path: path_in(if name.starts_with("/dev/null") { old_path } else { name }),
                hunks: Vec::new(),
            });
        } else if let Some((found, file)) = header.captures(line).zip(files.last_mut()) {
            let [mut old, mut new] =
                [1, 2].map(|side| found.get(side).map_or(1, |it| it.as_str().parse().unwrap_or(i64::MAX)));
            let mut hunk = Vec::new();
            while old > 0 || new > 0 {
                // Editors strip the space from an empty line of context.
                let next = lines
                    .next()
                    .map(|(_, line)| (line.chars().next().unwrap_or(' '), line.get(1..).unwrap_or_default()));
                match next {
                    Some(('\\', _)) => {}
                    Some((sign @ (' ' | '-' | '+'), text)) => {
                        (old, new) = (old - i64::from(sign != '+'), new - i64::from(sign != '-'));
                        hunk.push((sign, text.trim_end().to_owned()));
                    }
                    _ => bail!("the hunk at line {} of the patch is shorter than its header says", index + 1),
                }
            }
            file.hunks.push(hunk);
        }
    }
    Ok(files)
}

/// The patch that undoes one, byte for byte otherwise.
pub fn reversed(patch: &str) -> Result<String> {
    let header = regex(r"(?s)^@@ -(\d+(?:,(\d+))?) \+(\d+(?:,(\d+))?) @@(.*)")?;
    let swaps = [
        (r"^new file mode", "deleted file mode"),
        (r"^deleted file mode", "new file mode"),
        (r"^old mode", "new mode"),
        (r"^new mode", "old mode"),
        (r"^rename from", "rename to"),
        (r"^rename to", "rename from"),
        (r"^index (\w+)\.\.(\w+)", "index $2..$1"),
        (r"^diff --git a/(\S+) b/(\S+)", "diff --git a/$2 b/$1"),
    ];
    let swaps: Vec<_> = swaps.into_iter().map(|(from, to)| Ok((regex(from)?, to))).collect::<Result<_>>()?;
    let (mut text, mut old_name, mut left) = (String::new(), "", 0_i64);
    let (mut removed, mut added) = (String::new(), String::new());
    let mut last = ' ';
    for line in patch.split_inclusive('\n') {
        let sign = line.chars().next().filter(|_| left > 0 || line.starts_with('\\'));
        let side = if sign == Some('\\') { last } else { sign.unwrap_or(' ') };
        left -= sign.map_or(0, |it| [2, 1, 1, 0][" +-\\".find(it).unwrap_or(0)]);
        last = side;
        match (side, line.get(1..).filter(|_| sign != Some('\\'))) {
            ('+', rest) => removed += &rest.map_or(line.into(), |it| format!("-{it}")),
            ('-', rest) => added += &rest.map_or(line.into(), |it| format!("+{it}")),
            _ => {
                text.extend([std::mem::take(&mut removed), std::mem::take(&mut added)]);
                if sign.is_some() {
                    text += line;
                } else if let Some(name) = line.strip_prefix("--- ") {
                    old_name = name;
                } else if let Some(name) = line.strip_prefix("+++ ") {
                    text += &format!("--- {}+++ {}", moved(name, "b/", "a/")?, moved(old_name, "a/", "b/")?);
                } else if let Some(found) = header.captures(line) {
                    let count = |side| found.get(side).map_or(1, |it| it.as_str().parse().unwrap_or(i32::MAX));
                    left = i64::from(count(2)) + i64::from(count(4));
                    text += &format!("@@ -{} +{} @@{}", &found[3], &found[1], &found[5]);
                } else if line.starts_with("GIT binary patch") || line.starts_with("copy from ") {
                    bail!("a patch that copies a file, or changes a binary one, cannot be reversed");
                } else {
                    let swap = swaps.iter().find(|(from, _)| from.is_match(line));
                    text += &swap.map_or(line.into(), |(from, to)| from.replace(line, *to));
                }
            }
        }
    }
    Ok(text + &removed + &added)
}

fn moved(name: &str, from: &str, to: &str) -> Result<String> {
    Ok(regex(&format!("^(\"?){from}"))?.replace(name, format!("${{1}}{to}")).into_owned())
}

fn path_in(header: &str) -> String {
    let name = header.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(name).to_owned()
}

impl FileDiff {
    pub fn reverse(&mut self) {
        for (sign, _) in self.hunks.iter_mut().flatten().filter(|(sign, _)| *sign != ' ') {
            *sign = if *sign == '+' { '-' } else { '+' };
        }
    }

    /// Drops the hunks in which a line matches.
    pub fn drop_hunks(&mut self, matching: &Regex) {
        self.hunks.retain(|hunk| !hunk.iter().any(|(_, line)| matching.is_match(line)));
    }

    /// Whether more changes than white space and what `comment` matches in a line.
    pub fn changes_code(&self, comment: &Regex) -> bool {
        let side = |wanted: char| -> String {
            let lines = self.hunks.iter().flatten().filter(|(sign, _)| [wanted, ' '].contains(sign));
            lines.map(|(_, line)| comment.replace(line, "").split_whitespace().collect::<String>()).collect()
        };
        side('-') != side('+')
    }

    /// The lines that have a sign: `+` or `-`.
    pub fn lines(&self, wanted: char) -> impl Iterator<Item = &str> {
        self.hunks.iter().flatten().filter(move |(sign, _)| *sign == wanted).map(|(_, line)| line.as_str())
    }

    pub fn changed_lines(&self) -> usize {
        self.hunks.iter().flatten().filter(|(sign, _)| *sign != ' ').count()
    }

    /// As a patch that has no line numbers of its own.
    pub fn unified(&self) -> String {
        let mut text = format!("--- a/{0}\n+++ b/{0}\n", self.path);
        for hunk in &self.hunks {
            let [old, new] = ['+', '-'].map(|other| hunk.iter().filter(|(sign, _)| *sign != other).count());
            text += &format!("@@ -1,{old} +1,{new} @@\n");
            text.extend(hunk.iter().map(|(sign, line)| format!("{sign}{line}\n")));
        }
        text
    }

    /// Without folders or line numbers, with removals before additions, and with at most three lines of context.
    pub fn plain(&self) -> String {
        let mut text = format!("--- {}\n", self.path.rsplit('/').next().unwrap_or_default());
        for mut hunk in self.hunks.clone() {
            hunk.split_mut(|(sign, _)| *sign == ' ').for_each(|run| run.sort_by_key(|(sign, _)| *sign == '+'));
            let mut in_gap = true;
            for (index, (sign, line)) in hunk.iter().enumerate() {
                let near = &hunk[index.saturating_sub(CONTEXT_LINES)..hunk.len().min(index + CONTEXT_LINES + 1)];
                let is_shown = near.iter().any(|(sign, _)| *sign != ' ');
                if is_shown {
                    text += &format!("{}{sign}{line}\n", if in_gap { "@@\n" } else { "" });
                }
                in_gap = !is_shown;
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_reversed_with_its_headers_and_line_ends() {
        let patch = "diff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f\n@@ -1,3 +1,2 @@ x\n a\r\n--- b\n-c\n\\ No newline\n+d\n\
            diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+e\n";
        let undone = "diff --git a/f b/f\nindex 2..1 100644\n--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@ x\n a\r\n-d\n+-- b\n+c\n\\ No newline\n\
            diff --git a/n b/n\ndeleted file mode 100644\n--- a/n\n+++ /dev/null\n@@ -1 +0,0 @@\n-e\n";
        assert_eq!([reversed(patch).unwrap(), reversed(undone).unwrap()], [undone, patch]);
    }

    #[test]
    fn a_reversed_fix_looks_like_a_forward_patch() {
        let fix = "Subject: x\r\n--- a/f.c\t2020\r\n+++ b/f.c\r\n@@ -1,6 +1,6 @@ int main\r\n 1\r\n 2\r\n\r\n 4\r\n--- bad\r\n+good\r\n 6\r\n-- \r\n";
        let bug = "diff --git a/f.c b/f.c\n--- a/f.c\n+++ b/f.c\n@@ -2,5 +2,5 @@\n 2\n \n 4\n-good\n+-- bad\n 6\n\\ No newline\n";
        let mut fix = parse(fix).unwrap().remove(0);
        fix.reverse();
        assert_eq!(fix.plain(), "--- f.c\n@@\n 2\n \n 4\n-good\n+-- bad\n 6\n");
        assert_eq!((fix.plain(), 2), (parse(bug).unwrap()[0].plain(), fix.changed_lines()));
        assert!(parse("+++ f\n@@ -1,2 +1,2 @@\n a\n").is_err_and(|it| it.to_string().contains("line 2")));
    }
}
