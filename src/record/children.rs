//! Where the child runs of a run folder are.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{ATTEMPTS, LIBRARY, PACKS, TREES, is_run_folder};

/// Folders that any run may write, whatever its steps are.
pub const RESERVED: [&str; 7] = [ATTEMPTS, LIBRARY, PACKS, TREES, "shards", "report", "export"];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b',').remove(b'+');
const LONGEST_NAME: usize = 120;

/// The folder of the call `sweep[a]/bugs#2` is `sweep/a/bugs/2`.
pub fn folder_of(path: &str) -> String {
    let call = crate::text::regex(r"(?s)([^\[/#]+)(?:\[(.*?)\])?(?:#(\d+))?(?:/|$)").expect("a valid regex");
    let mut names = Vec::new();
    for found in call.captures_iter(path) {
        names.extend(found.iter().skip(1).flatten().map(|part| file_name(part.as_str())));
    }
    names.join("/")
}

/// An item's key is the user's text, and must not lead out of its folder.
pub fn file_name(text: &str) -> String {
    let escaped = utf8_percent_encode(text, ESCAPED).to_string();
    match escaped.strip_prefix('.') {
        _ if escaped.len() > LONGEST_NAME => {
            format!("{}-{}", file_name(&String::from_iter(text.chars().take(4))), crate::hash::of(text))
        }
        Some(rest) => format!("%2E{rest}"),
        None if escaped.is_empty() => "%".to_owned(),
        None => escaped,
    }
}

/// The run folders inside a folder, at any depth, whether or not they have finished.
pub fn under(dir: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).hidden(true).sort_by_file_path(Path::cmp).filter_entry(|entry| {
        let is_reserved =
            RESERVED.iter().any(|name| entry.file_name() == *name) && entry.path().parent().is_some_and(is_run_folder);
        entry.file_type().is_some_and(|it| it.is_dir()) && !is_reserved
    });
    walk.build().flatten().skip(1).map(ignore::DirEntry::into_path).filter(|path| is_run_folder(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calls_folder_has_its_steps_keys_and_rounds() {
        assert_eq!(folder_of("bugs"), "bugs");
        assert_eq!(folder_of("sweep[0,2]"), "sweep/0,2");
        assert_eq!(folder_of("sweep[deep]/bugs#2"), "sweep/deep/bugs/2");
    }

    #[test]
    fn no_key_leads_out_of_its_folder() {
        assert_eq!(folder_of("sweep[../x]"), "sweep/%2E.%2Fx");
        assert_eq!(folder_of("sweep[codex:openai/a]"), "sweep/codex%3Aopenai%2Fa");
        assert_eq!(folder_of("sweep[]"), "sweep/%");
        let long = |last| folder_of(&format!("sweep[{}{last}]", "é".repeat(100)));
        assert!(long('a').len() < LONGEST_NAME && long('a') != long('b'));
    }
}
