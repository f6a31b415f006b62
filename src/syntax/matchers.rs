//! Compiles ast-grep rules, and says which name is wrong in one that does not compile.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use ast_grep_core::tree_sitter::LanguageExt;
use ast_grep_language::SupportLang;

use super::{Matcher, grammars};
use crate::source::{At, Json, Mistake, Table};
use crate::spec::rule;
use crate::text::suggest;

const KINDS_SUGGESTED: usize = 4;

/// A name that neither the grammar nor the language file has.
struct Unknown {
    name: String,
    problem: String,
    help: String,
}

/// A grammar, and the shared matchers that its rules can name.
pub(super) struct Matchers {
    pub grammar: SupportLang,
    pub shared: Table,
    compiled: Mutex<HashMap<String, Arc<Matcher>>>,
}

impl Matchers {
    pub fn new(grammar: SupportLang, shared: Table) -> Matchers {
        Matchers { grammar, shared, compiled: Mutex::default() }
    }

    pub fn build(&self, rule: &Json) -> Result<Matcher, String> {
        let mut utils = serde_json::Map::new();
        self.collect_shared(rule, &mut utils);
        // A lone relation would give the related node, and not the one that it holds for.
        Matcher::compile(serde_json::json!({ "rule": { "all": [rule] }, "utils": utils }), self.grammar)
    }

    /// Only the shared matchers that a rule reaches are compiled with it.
    fn collect_shared(&self, rule: &Json, utils: &mut serde_json::Map<String, Json>) {
        match rule {
            Json::Array(items) => items.iter().for_each(|item| self.collect_shared(item, utils)),
            Json::Object(table) => {
                let named = table.get("matches").and_then(|name| self.shared.get_key_value(name.as_str()?));
                if let Some((name, shared)) = named
                    && utils.insert(name.clone(), shared.clone()).is_none()
                {
                    self.collect_shared(shared, utils);
                }
                table.values().for_each(|value| self.collect_shared(value, utils));
            }
            _ => {}
        }
    }

    pub fn compile(&self, rule: &rule::Matcher, at: &At) -> Result<Matcher, Mistake> {
        self.build(&rule.0).map_err(|error| {
            if let Some(Unknown { name, problem, help }) = self.unknown_in(&rule.0) {
                return at.mistake_near(&name, format!("the matcher does not compile: {problem}"), help);
            }
            let help =
                "check its kinds and fields against the grammar; a fragment needs `pattern = { context, selector }`";
            at.mistake(format!("the matcher does not compile: {error}"), help)
        })
    }

    /// A matcher given inside a template: a shared one's name, a selector of kinds, or a whole rule.
    pub fn inline(&self, given: Json) -> Result<Arc<Matcher>, String> {
        let key = given.to_string();
        if let Some(found) = self.compiled.lock().expect("not poisoned").get(&key) {
            return Ok(found.clone());
        }
        let rule = match &given {
            Json::String(name) if self.shared.contains_key(name) => serde_json::json!({ "matches": name }),
            Json::String(kind) => serde_json::json!({ "kind": kind }),
            rule => rule.clone(),
        };
        let explain = |error: String| {
            let cause = self.unknown_in(&rule).map_or(error, |Unknown { name, problem, help }| {
                // A lone name may have been meant as a shared matcher's.
                let is_near = |shared: &&String| given.is_string() && strsim::damerau_levenshtein(&name, shared) <= 2;
                let shared = self.shared.keys().find(is_near);
                format!("{problem}; {}", shared.map_or(help, |shared| format!("did you mean `{shared}`?")))
            });
            format!("the matcher {key} does not compile: {cause}")
        };
        let matcher = Arc::new(self.build(&rule).map_err(explain)?);
        self.compiled.lock().expect("not poisoned").insert(key, matcher.clone());
        Ok(matcher)
    }

    fn unknown_in(&self, rule: &Json) -> Option<Unknown> {
        match rule {
            Json::Array(items) => items.iter().find_map(|item| self.unknown_in(item)),
            Json::Object(table) => table.iter().find_map(|(key, value)| match (key.as_str(), value.as_str()) {
                ("kind" | "selector", Some(selector)) => self.unknown_kind(selector),
                ("field", Some(name)) => self.unknown_field(name),
                ("matches", Some(name)) => (!self.shared.contains_key(name)).then(|| Unknown {
                    name: name.to_owned(),
                    problem: format!("the language has no shared matcher `{name}`"),
                    help: suggest(name, self.shared.keys()),
                }),
                _ => self.unknown_in(value),
            }),
            _ => None,
        }
    }

    fn unknown_kind(&self, selector: &str) -> Option<Unknown> {
        let mut kinds = BTreeSet::new();
        for grammar in [self.grammar].into_iter().chain(grammars::second_of(self.grammar)) {
            let grammar = grammar.get_ts_language();
            let ids = (0..=u16::MAX).take(grammar.node_kind_count()).filter(|id| grammar.node_kind_is_named(*id));
            kinds.extend(ids.filter_map(|id| grammar.node_kind_for_id(id)).map(str::to_owned));
        }
        // A selector may join several kinds, and have pseudo-classes such as `:has`.
        let words = crate::text::regex(r":nth[\w-]*\([^)]*\)|:[\w-]+|[\w-]+").expect("a valid regex");
        let mut names = words.find_iter(selector).map(|word| word.as_str()).filter(|word| !word.starts_with(':'));
        let name = names.find(|name| !kinds.contains(*name) && *name != "ERROR")?;

        // Grammars differ most in a kind's last word: `if_statement` and `if_expression`.
        let first_word = |kind: &str| kind.split('_').next().unwrap_or_default().to_owned();
        let likeness = |kind: &str| {
            strsim::normalized_damerau_levenshtein(name, kind) + f64::from(first_word(kind) == first_word(name)) / 2.0
        };
        let mut nearest = Vec::from_iter(kinds.iter().map(String::as_str));
        nearest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let (best, others) = nearest[..KINDS_SUGGESTED.min(nearest.len())].split_first()?;
        Some(Unknown {
            name: name.to_owned(),
            problem: format!("the grammar has no node kind `{name}`"),
            help: format!("did you mean `{best}`? Also near: {}", others.join(", ")),
        })
    }

    fn unknown_field(&self, name: &str) -> Option<Unknown> {
        let grammar = self.grammar.get_ts_language();
        let fields = (1..=u16::MAX).take(grammar.field_count()).filter_map(|id| grammar.field_name_for_id(id));
        grammar.field_id_for_name(name).is_none().then(|| Unknown {
            name: name.to_owned(),
            problem: format!("the grammar has no field `{name}`"),
            help: suggest(name, fields),
        })
    }
}
