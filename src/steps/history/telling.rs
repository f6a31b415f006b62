//! Finds what a project's changelog and docs say of one fix.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::formats::history::Commit;
use crate::store::Store;
use crate::text::regex;
use crate::toolchain::Role;
use crate::workshop::environment::Environment;

/// A shorter line may stand in any page.
const SHORTEST_LINE: usize = 20;

/// The text of each page, by path.
pub struct Pages(BTreeMap<String, String>);

impl Pages {
    pub fn read(store: &Store, environment: &Environment) -> Result<Pages> {
        let is_page = regex(r"(?i:\.(md|mdx|rst|txt|adoc)|changes\.xml)$|(^|/)[A-Z_-]+$")?;
        let mut pages = BTreeMap::new();
        for (path, _) in environment.tree.entries() {
            if environment.role(path) == Role::Other && is_page.is_match(path) {
                pages.insert(path.clone(), String::from_utf8_lossy(&environment.tree.read(store, path)?).into_owned());
            }
        }
        Ok(Pages(pages))
    }

    /// By path, the lines of each entry that the commit wrote, or that has its title, id or issue.
    pub fn telling_of(&self, commit: &Commit, written: &[&str]) -> Result<BTreeMap<String, Vec<String>>> {
        let title = commit.message.lines().next().unwrap_or_default();
        let subject = regex(r"^\w+(\(.*?\))?!?: |\s*\(.*\)\.?$|\.$")?.replace_all(title, "");
        let mut signs = vec![commit.id.chars().take(7).collect()];
        signs.extend((subject.len() >= SHORTEST_LINE).then(|| regex::escape(&subject)));
        for found in regex(r"(?:#|[Ii]ssue ?)(\d+)|\b([A-Z]{2,}-\d+)")?.captures_iter(&commit.message) {
            signs.extend(found.get(1).map(|number| format!(r"(#|issue ?|pr|:(issue|pr):`){}\b", number.as_str())));
            let is_issue =
                |key: &regex::Match| !["UTF", "ISO", "SHA", "RFC"].iter().any(|name| key.as_str().starts_with(name));
            signs.extend(found.get(2).filter(is_issue).map(|key| format!(r"{}\b", key.as_str())));
        }
        let sign = regex::Regex::new(&format!("(?i){}", signs.join("|")))?;
        let written: HashSet<&str> =
            written.iter().map(|line| line.trim()).filter(|line| line.len() >= SHORTEST_LINE).collect();

        let mut telling = BTreeMap::new();
        for (path, text) in self.0.iter().filter(|(_, text)| !written.is_empty() || sign.is_match(text)) {
            let lines: Vec<&str> = text.lines().collect();
            let entries = lines.chunk_by(|above, line| continues(above, line));
            let is_telling = |line: &&str| written.contains(line.trim()) || sign.is_match(line);
            let is_unique =
                |line: &&str| !line.is_empty() && lines.iter().filter(|other| other.trim() == *line).count() == 1;
            let found = entries.filter(|entry| entry.iter().any(is_telling)).flatten().map(|line| line.trim());
            let found: Vec<String> = found.filter(is_unique).map(str::to_owned).collect();
            telling.extend((!found.is_empty()).then(|| (path.clone(), found)));
        }
        Ok(telling)
    }
}

/// Whether a line belongs to the same item of a list as the one above.
fn continues(above: &str, line: &str) -> bool {
    let is_item = ["- ", "* ", "+ ", "<"].iter().any(|bullet| line.trim_start().starts_with(bullet));
    line.starts_with([' ', '\t']) && !is_item && !line.trim().is_empty() && !above.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_whole_by_its_issue_its_id_or_its_words() {
        let log = "* Faster (issue120).\n* Mend the mean of\n  nothing (issue12).\n- other (abcdef1)\n* Docs that the commit wrote.\n";
        let commit = Commit { id: "abcdef123".into(), message: "Fix mean (fixes #12).".into() };
        let pages = Pages([("CHANGELOG".to_owned(), log.to_owned())].into());
        let telling = pages.telling_of(&commit, &["* Docs that the commit wrote."]).unwrap();
        assert_eq!(telling["CHANGELOG"], log.lines().skip(1).map(str::trim).collect::<Vec<_>>());
    }
}
