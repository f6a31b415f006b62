//! Parsing and matching where a language has two grammars. TSX takes TypeScript's old cast `<T>x` for an element, so a
//! file with such a cast gets the plain grammar, and each rule is compiled for both.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use ast_grep_config::{DeserializeEnv, RuleCore, SerializableRuleCore};
use ast_grep_core::meta_var::MetaVarEnv;
use ast_grep_core::{AstGrep, Language};
use ast_grep_language::SupportLang;
use bit_set::BitSet;
use regex::Captures;

use super::Doc;
use crate::source::Json;
use crate::text::regex;

/// The grammar for the files that `grammar` cannot parse.
pub fn second_of(grammar: SupportLang) -> Option<SupportLang> {
    (grammar == SupportLang::Tsx).then_some(SupportLang::TypeScript)
}

/// None if the text has errors in every reading.
pub fn second_reading(text: &str, first: SupportLang) -> Option<AstGrep<Doc>> {
    let second = second_of(first)?;
    // Neither grammar knows the marks of variance, as in `Box<out T>`.
    let marks = regex(r"(?m)(^|[<,]|\*/)(\s*)((?:in )?(?:in|out) )([A-Z])").expect("a valid regex");
    let unmarked = marks.replace_all(text, |it: &Captures| [&it[1], &it[2], &" ".repeat(it[3].len()), &it[4]].concat());
    [(text, second), (&unmarked, first), (&unmarked, second)].into_iter().find_map(|(parsed, grammar)| {
        let tree = AstGrep::doc(Doc { src: text.to_owned(), ..Doc::try_new(parsed, grammar).ok()? });
        let is_broken = tree.root().get_inner_node().has_error();
        (!is_broken).then_some(tree)
    })
}

pub struct Matcher {
    grammar: SupportLang,
    compiled: RuleCore,
    /// The rule for the language's other grammar. Few files need that, so it is compiled late.
    other: Option<(SupportLang, Json, OnceLock<Option<RuleCore>>)>,
}

impl Matcher {
    pub fn compile(core: Json, first: SupportLang) -> Result<Matcher, String> {
        let Some(second) = second_of(first) else {
            return Ok(Matcher { grammar: first, compiled: compile(core, first)?, other: None });
        };
        let for_grammar = |grammar, other| {
            let compiled = compile(without_kinds_of(other, core.clone(), grammar), grammar)?;
            let late = (other, without_kinds_of(grammar, core.clone(), other), OnceLock::new());
            Ok(Matcher { grammar, compiled, other: Some(late) })
        };
        for_grammar(first, second).or_else(|error: String| for_grammar(second, first).or(Err(error)))
    }

    pub fn defined_vars(&self) -> HashSet<&str> {
        self.compiled.defined_vars()
    }
}

impl ast_grep_core::Matcher for Matcher {
    fn match_node_with_env<'tree, D: ast_grep_core::Doc>(
        &self,
        node: ast_grep_core::Node<'tree, D>,
        env: &mut Cow<MetaVarEnv<'tree, D>>,
    ) -> Option<ast_grep_core::Node<'tree, D>> {
        let compiled = match &self.other {
            Some((grammar, core, late)) if (node.lang() as &dyn Any).downcast_ref() != Some(&self.grammar) => {
                late.get_or_init(|| compile(core.clone(), *grammar).ok()).as_ref()?
            }
            _ => &self.compiled,
        };
        compiled.match_node_with_env(node, env)
    }

    /// Each grammar numbers its kinds in its own way.
    fn potential_kinds(&self) -> Option<BitSet> {
        self.other.is_none().then(|| self.compiled.potential_kinds()).flatten()
    }
}

fn compile(core: Json, grammar: SupportLang) -> Result<RuleCore, String> {
    let core: SerializableRuleCore = serde_json::from_value(core).map_err(|error| error.to_string())?;
    core.get_matcher(DeserializeEnv::new(grammar)).map_err(|error| anyhow::Error::new(error).root_cause().to_string())
}

/// Each kind that only `other` has becomes `ERROR`, which no usable file holds.
fn without_kinds_of(other: SupportLang, mut rule: Json, grammar: SupportLang) -> Json {
    let mut pending = vec![&mut rule];
    let words = regex(r"\w+").expect("a valid regex");
    let is_foreign = |kind: &str| grammar.kind_to_id(kind) == 0 && other.kind_to_id(kind) != 0;
    let known = |word: &Captures| if is_foreign(&word[0]) { "ERROR".to_owned() } else { word[0].to_owned() };
    while let Some(part) = pending.pop() {
        match part {
            Json::Array(items) => pending.extend(items),
            Json::Object(table) => {
                for (key, value) in table {
                    match value {
                        Json::String(kinds) if key == "kind" => *kinds = words.replace_all(kinds, known).into_owned(),
                        _ => pending.push(value),
                    }
                }
            }
            _ => {}
        }
    }
    rule
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use crate::spec::{Kind, Library};
    use crate::syntax::Language;

    #[test]
    fn typescript_has_old_casts_elements_and_marks_of_variance_and_a_rule_finds_each() {
        let library = Library::default();
        let source = library.get(Kind::Languages, "typescript").unwrap();
        let language = Arc::new(Language::compile(&source, &library).unwrap());
        let either = json!({ "any": [{ "kind": "type_assertion" }, { "matches": "markup" }] });
        for (text, rule, expected) in [
            ("const a = <number>b;", json!({ "kind": "type_assertion" }), "<number>b"),
            ("const a = <number>b;", json!({ "pattern": "<$TYPE>$VALUE" }), "<number>b"),
            ("const a = <number>b + f(1);", json!({ "pattern": "f($ONE)" }), "f(1)"),
            ("const a = <number>b;", either.clone(), "<number>b"),
            ("const e = <p>{a < 1}</p>;", either, "<p>{a < 1}</p>"),
            ("const f = <T>(x: T) => x;", json!({ "kind": "arrow_function" }), "<T>(x: T) => x"),
            ("interface Box<in out T, out U> {}", json!({ "kind": "type_parameters" }), "<in out T, out U>"),
        ] {
            let file = language.parse(text.as_bytes()).unwrap();
            assert!(!file.is_broken() && file.text() == text, "{text}");
            let found = file.root().find(language.matchers.build(&rule).unwrap());
            assert_eq!(found.map(|it| it.text().into_owned()).as_deref(), Some(expected), "{rule}");
        }
    }
}
