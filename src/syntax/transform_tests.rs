//! What the engine does for every operator: it follows code, breaks long lines and counts flaws.

use std::sync::{Arc, LazyLock};

use super::transform::{Aim, Transform, Variant};
use super::{File, Language, Languages, Span};
use crate::source::Source;
use crate::spec::{Kind, Library};

static LANGUAGES: LazyLock<Languages> = LazyLock::new(Languages::default);

fn parse(language: &str, code: &str) -> Arc<File> {
    let library = Library::default();
    let language = Language::compile(&library.get(Kind::Languages, language).unwrap(), &library).unwrap();
    Arc::new(language).parse(code.as_bytes()).unwrap()
}

fn span_of(code: &str, part: &str) -> Span {
    let start = code.find(part).unwrap();
    start..start + part.len()
}

/// The one rewrite of a rule, aimed at the first of the followed texts.
fn rewrite(language: &str, rule: &str, code: &str, followed: &[&str]) -> Variant {
    let head = format!("description = ''\nfamily = ''\n[[languages.{language}.rules]]\nname = 'r'");
    let text = format!("{head}\n{rule}\nexamples = [{{ before = '', after = '' }}]");
    let source = Source::new("mine.toml".into(), None, text.as_bytes()).unwrap();
    let operator = Transform::compile(&source, &Library::default(), &LANGUAGES).unwrap();
    let file = operator.languages[language].0.parse(code.as_bytes()).unwrap();
    let followed: Vec<Span> = followed.iter().map(|part| span_of(code, part)).collect();
    let mut variants = operator.variants(&file, &Aim { focus: followed[0].clone(), clean: None, followed }).unwrap();
    assert_eq!(variants.len(), 1);
    variants.remove(0)
}

fn calling(name_length: usize) -> (String, String) {
    let name = "n".repeat(name_length);
    (format!("match.kind = 'return_statement'\nrewrite = 'return {name}({{{{ bug }}}}, second_argument);'"), name)
}

#[test]
fn a_long_line_is_broken_as_the_language_does_and_all_marks_follow() {
    let (rule, name) = calling(60);
    let code = "function f(a) {\n  return a + 1;\n}\nfunction g(b) {\n  b -= 2;\n}\n";
    let Variant { text, followed, flaws, .. } = rewrite("javascript", &rule, code, &["a + 1", "b -= 2"]);
    assert!(text.contains(&format!("  return {name}(\n    a + 1,\n    second_argument,\n  );\n")), "{text}");
    assert_eq!((&text[followed[0].clone()], &text[followed[1].clone()], flaws), ("a + 1", "b -= 2", 0));

    let (rule, name) = calling(70);
    let text =
        rewrite("java", &rule, "class A {\n    int f(int a) {\n        return a + 1;\n    }\n}", &["a + 1"]).text;
    assert!(text.contains(&format!("{name}(a + 1,\n                second_argument);")), "{text}");
}

#[test]
fn the_width_is_the_files_own_and_a_line_that_stays_too_long_is_a_flaw() {
    let code = "function f(a) {\n  return a + 1;\n}\n";
    let wide = format!("// {}\n{code}", "w".repeat(92));
    assert_eq!(rewrite("javascript", &calling(60).0, &wide, &["a + 1"]).text.lines().count(), 4);
    assert_eq!(rewrite("javascript", &calling(90).0, code, &["a + 1"]).flaws, 1);
}

#[test]
fn comments_move_with_their_code_and_losing_one_is_a_flaw() {
    let code = "def f(a):\n    # Why é\n    g(a)  # And how.\n    return a\n";
    let moving = |text: &str| {
        let edit = format!("{{ replace = '{{{{ node.with_all_comments }}}}', with = \"if a:\\n    {text}\" }}");
        rewrite("python", &format!("match.kind = 'expression_statement'\nedits = [{edit}]"), code, &["g(a)"])
    };
    let kept = moving("{{ target }}");
    assert_eq!(kept.text, "def f(a):\n    if a:\n        # Why é\n        g(a)  # And how.\n    return a\n");
    assert_eq!((kept.flaws, moving("{{ node }}").flaws), (0, 1));
}

#[test]
fn calls_are_found_on_any_receiver_but_not_in_definitions_or_text() {
    let code = "def scan(text):\n    return 'scan(1)'\ndef read(lexer):\n    return lexer.scan(2), rescan(3), scan\n";
    let calls = parse("python", code).calls_by_name("scan");
    let calls = Vec::from_iter(calls.iter().map(|(span, caller)| (span.start, caller.name.as_str())));
    assert_eq!(calls, [(span_of(code, "scan(2)").start, "read")]);
}

#[test]
fn a_decoy_is_built_around_code_and_never_around_a_docstring() {
    let code = "def f(a):\n    \"Doc.\"\n    if a > 1:\n        return a\ndef g(b):\n    return b + 1\n";
    let file = parse("python", code);
    assert_eq!(file.expressions_in(&file.functions()[0]), [span_of(code, "a > 1")]);
}
