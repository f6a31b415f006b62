//! Reads a unified diff, and writes it in one plain form that does not show which tool made it.

use anyhow::{Result, bail};
use regex::Regex;

use crate::template::regex;

const CONTEXT_LINES: usize = 3;

/// The changes to one file.
pub struct FileDiff {
    pub path: String,
    /// Each line of a hunk with its sign.
    hunks: Vec<Vec<(char, String)>>,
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

    pub fn changed_lines(&self) -> usize {
        self.hunks.iter().flatten().filter(|(sign, _)| *sign != ' ').count()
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
