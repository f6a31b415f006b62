//! Small things that are done to text everywhere: patterns, ends of logs, and suggestions for a misspelt name.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

/// Compiles a pattern once, however often it is used.
pub fn regex(pattern: &str) -> Result<Arc<Regex>, regex::Error> {
    const MOST_KEPT: usize = 512;
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().expect("not poisoned");
    if let Some(found) = compiled.get(pattern) {
        return Ok(found.clone());
    }
    if compiled.len() >= MOST_KEPT {
        compiled.clear();
    }
    let new = Arc::new(Regex::new(pattern)?);
    compiled.insert(pattern.to_owned(), new.clone());
    Ok(new)
}

const MOST_SUGGESTED: usize = 20;

/// Help for a name that is not among `known`: the nearest one, or else all of them.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|it| it.as_ref().to_owned()).collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() > MOST_SUGGESTED => {
            format!("expected a name such as: {}", known[..MOST_SUGGESTED].join(", "))
        }
        Some(_) => format!("expected one of: {}", known.join(", ")),
        None => "none is defined here; remove it".to_owned(),
    }
}

/// `*` stays within one folder; `**` crosses them.
pub fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let globs = patterns.iter().map(|it| GlobBuilder::new(it).literal_separator(true).build());
    GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
}

/// The globs, and for each the files in the folders that it names.
pub fn with_folders(patterns: &[String]) -> Vec<String> {
    let plain = patterns.iter().map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'));
    plain.flat_map(|pattern| [pattern.to_owned(), format!("{pattern}/**")]).collect()
}

/// The runs of letters, digits and underscores.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

pub fn without_colours(text: &str) -> String {
    crate::text::regex(r"\x1b\[[0-9;]*m").expect("a valid regex").replace_all(text, "").into_owned()
}

/// The end of a log, for an error message.
pub fn last_lines(log: &str, count: usize) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = lines[lines.len().saturating_sub(count)..].iter();
    shown.map(|line| format!("\n   | {}", line.chars().take(300).collect::<String>())).collect()
}
