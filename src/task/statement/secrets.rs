//! The names that would tell where a case's bug is, and text without them.

use std::collections::BTreeSet;

use anyhow::Result;

const HIDDEN: &str = "[...]";

/// Replaces each of the names where it stands as code. A name that is also a plain word stays in a sentence.
pub fn without_names(text: &str, names: &BTreeSet<String>) -> Result<String> {
    let hide = |found: &regex::Captures| {
        let (word, range) = (&found[0], found.get_match().range());
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let is_plain = word.chars().skip(1).all(char::is_lowercase) && !word.starts_with('_');
        let is_qualified =
            |part: Option<&str>| part.is_some_and(|part| part.starts_with(|next: char| next.is_alphabetic()));
        let is_code = after.starts_with('(')
            || before.ends_with(['.', '`', '#', '$', '/'])
            || before.ends_with("::")
            || is_qualified(after.strip_prefix('.'));
        if names.contains(word) && (is_code || !is_plain) { HIDDEN.to_owned() } else { word.to_owned() }
    };
    Ok(crate::text::regex(r"\w+")?.replace_all(text, hide).into_owned())
}

/// A message without its mentions of a source file's line. One that only labels a line of the message leaves no mark.
pub fn without_places(message: &str, extensions: &[String]) -> Result<String> {
    let endings: Vec<String> = extensions.iter().map(|ending| regex::escape(ending)).collect();
    let place = format!(r"[\w./<>$-]+\.({}):\d+(:\d+)?", endings.join("|"));
    let unlabelled = crate::text::regex(&format!(r"(?m)^[ \t]*{place}: ?"))?.replace_all(message, "");
    Ok(crate::text::regex(&place)?.replace_all(&unlabelled, HIDDEN).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_hidden_as_code_and_stay_as_words() {
        let names = ["number", "_finish", "parseLine", "Lexer"].map(String::from).into();
        for (text, expected) in [
            ("must be real number, not str", "must be real number, not str"),
            ("It is a number. Lexer failed", "It is a number. Lexer failed"),
            (
                "number() takes 1 argument; see `number` or number.py",
                "[...]() takes 1 argument; see `[...]` or [...].py",
            ),
            ("_finish and parseLine, but not parseLines", "[...] and [...], but not parseLines"),
            ("the value of \"a.Lexer.number()\" is null", "the value of \"a.[...].[...]()\" is null"),
        ] {
            assert_eq!(without_names(text, &names).unwrap(), expected);
        }
    }

    #[test]
    fn only_the_lines_of_source_files_are_places() {
        let message = "a_test.go:12: got http://a.com:80\n  b/c.go:3: at d.go:4:5";
        assert_eq!(without_places(message, &["go".into()]).unwrap(), "got http://a.com:80\nat [...]");
    }
}
