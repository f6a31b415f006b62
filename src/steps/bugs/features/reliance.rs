//! What tests expect of removed code that its signatures and docs may not tell.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::store::Store;
use crate::syntax::edits::squeezed;
use crate::syntax::stubs::Removable;
use crate::text::words;
use crate::workshop::environment::Environment;

/// Shorter phrases turn up in any test.
const SHORTEST_PHRASE: usize = 6;
/// Shorter bodies are written alike by chance.
const SHORTEST_COPY: usize = 120;

/// A project's text.
pub struct Texts {
    /// By path, without the tests in it.
    code: BTreeMap<String, String>,
    /// With their data.
    tests: String,
}

impl Texts {
    pub fn of(store: &Store, environment: &Environment) -> Result<Texts> {
        let (tree, mut texts) = (&environment.tree, Texts { code: BTreeMap::new(), tests: String::new() });
        for (path, _) in tree.entries() {
            if environment.is_for_tests(path) {
                texts.tests += &String::from_utf8_lossy(&tree.read(store, path)?);
            } else if let Some(file) = environment.source(store, tree, path)? {
                texts.tests.extend(file.inline_tests().into_iter().map(|(_, text)| text));
                texts.code.insert(path.clone(), file.without_tests());
            }
        }
        Ok(texts)
    }

    pub fn word_counts(&self) -> HashMap<String, usize> {
        let mut counts = HashMap::new();
        for word in self.code.values().chain([&self.tests]).flat_map(|text| words(text)) {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
        counts
    }

    /// All the code, once some files have changed.
    pub fn code_with(&self, changed: &[(String, Vec<u8>)]) -> String {
        let same = self.code.iter().filter(|(path, _)| changed.iter().all(|(other, _)| other != *path));
        same.map(|(_, text)| text.into())
            .chain(changed.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes)))
            .collect()
    }

    /// The strings of which a test has a phrase.
    pub fn expected_by_tests(&self, gone: &[&Removable]) -> Vec<String> {
        let is_expected = |literal: &&String| phrases(literal).iter().any(|phrase| self.tests.contains(phrase));
        let expected: BTreeSet<&String> = gone.iter().flat_map(|it| &it.literals).filter(is_expected).collect();
        expected.into_iter().cloned().collect()
    }

    pub fn private_names_in_tests(&self, gone: &[&Removable], remaining: &str) -> Vec<String> {
        let private =
            |text| words(text).filter(|word| word.len() > 2 && word.starts_with('_') && !word.ends_with("__"));
        let (kept, tested): (HashSet<&str>, HashSet<&str>) =
            (private(remaining).collect(), private(&self.tests).collect());
        let names = gone.iter().flat_map(|it| private(&it.statements));
        let names: BTreeSet<&str> = names.filter(|name| tested.contains(name) && !kept.contains(name)).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}

pub fn has_copy(gone: &[&Removable], remaining: &str) -> bool {
    let remaining = squeezed(remaining);
    gone.iter().map(|it| squeezed(&it.statements)).any(|body| body.len() >= SHORTEST_COPY && remaining.contains(&body))
}

/// Each two words in a row, or the only word.
fn phrases(literal: &str) -> Vec<String> {
    let text = literal.trim_start_matches(char::is_alphabetic).trim_matches(['"', '\'', '`', '#']);
    let parts: Vec<&str> = text.split(' ').map(|part| part.trim_matches([':', ',', '.'])).collect();
    let pairs = parts.windows(2).map(|pair| pair.join(" "));
    let alone =
        parts.iter().filter(|part| part.len() >= SHORTEST_PHRASE && parts.len() <= 3).map(|part| part.to_string());
    pairs.filter(|pair| pair.trim().len() >= SHORTEST_PHRASE).chain(alone).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Function;

    #[test]
    fn a_message_or_a_private_name_that_a_test_has_is_told() {
        let literals = ["f'{name} must be positive'", "'never checked anywhere'", "'a'"];
        let gone = Removable {
            function: Function::default(),
            is_public: true,
            is_documented: true,
            code: String::new(),
            statements: "self._cache = self._kept = self._untested = 1".into(),
            literals: literals.map(String::from).into(),
            stubbing: Vec::new(),
            deletion: None,
        };
        let texts = Texts { code: BTreeMap::new(), tests: "match='must be pos', a._cache, a._kept".into() };
        assert_eq!(texts.expected_by_tests(&[&gone]), literals[..1]);
        assert_eq!(texts.private_names_in_tests(&[&gone], "x._kept"), ["_cache"]);
    }
}
