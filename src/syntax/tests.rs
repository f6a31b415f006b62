//! What the author of a rule or a helper is told.

use std::sync::{Arc, LazyLock};

use super::bug_type::BugType;
use super::transform::Transform;
use super::{Detail, File, Language, Languages};
use crate::source::{Mistakes, Source};
use crate::spec::{Kind, Library};

static LANGUAGES: LazyLock<Languages> = LazyLock::new(Languages::default);

fn source(name: &str, text: &str) -> Arc<Source> {
    Source::new(name.into(), None, text.as_bytes()).unwrap()
}

fn said(found: Result<Mistakes, Mistakes>) -> String {
    found.unwrap_or_else(|mistakes| mistakes).to_string()
}

/// What `check` says of a JavaScript rule with one example. Empty if all is well.
fn check_with(detail: Detail, rule: &str, before: &str, after: &str) -> String {
    let head = "description = ''\ncategory = ''\n[[languages.javascript.rules]]\nname = 'r'";
    let [before, after] = [before, after].map(|body| format!("'''function f(a, b) {{ {body} }}'''"));
    let text = format!("{head}\n{rule}\nexamples = [{{ before = {before}, after = {after} }}]");
    let compiled = BugType::compile(&source("mine.toml", &text), &Library::default(), &LANGUAGES);
    said(compiled.map(|bug_type| bug_type.check_examples(detail)))
}

#[track_caller]
fn passes(rule: &str, before: &str, after: &str) {
    assert_eq!(check_with(Detail::Brief, rule, before, after), "");
}

/// For a rule that should turn `a < b` into `a <= b`.
#[track_caller]
fn says(rule: &str, expected: &str) {
    let said = check_with(Detail::Brief, rule, "return a < b;", "return a <= b;");
    assert!(said.contains(expected), "{said}");
}

#[test]
fn captures_work_in_new_text_and_in_targets() {
    passes("match.pattern = '$A < $B'\nrewrite = '$B > $A'", "return a.x < b;", "return b > a.x;");
    passes("match.pattern = '$A < $B'\nedits = [{ replace = '$B', with = '$B + {{ 1 }}' }]", "a < b;", "a < b + 1;");
    let call = "match.pattern = 'g($$$ALL)'\nrewrite = 'h([$$$ALL])'";
    passes(call, "g(a,  b);", "h([a,  b]);");
    passes(call, "g();", "h([]);");
    passes("match.pattern = 'g($A)'\nrewrite = 'g({$A}, `${$A}`)'", "g(a);", "g({a}, `${a}`);");
    passes("match.any = [{ pattern = 'g($A)' }, { pattern = 'g()' }]\nrewrite = 'h($A)'", "g();", "h();");
}

#[test]
fn a_dollar_that_is_meant_as_code_stays() {
    passes("match.pattern = 'g($A)'\nrewrite = '{% if A.children %}$TEMP{% else %}0{% endif %}'", "g(a);", "0;");
    passes("match.pattern = 'g($A)'\nrewrite = '$A.get({{ A }}, $1, $x)'", "g(a);", "$A.get(a, $1, $x);");
    passes("match.pattern = 'g($A)'\nrewrite = '''{{ '$A' | lower }}($A)'''", "g(b);", "$a(b);");
}

#[test]
fn a_wrong_capture_says_what_to_write() {
    says(
        "match.pattern = '$A < $B'\nrewrite = '$A <= $C'",
        "`match` captures no `$C`\n  --> <built in>/mine.toml:6:18",
    );
    says("match.pattern = '$A < $B'\nrewrite = '{{ $A }} <= $B'", "write `A` there, without `$`");
    says("match.pattern = '$A < $B'\nwhen = ['{{ $B.text }}']\nrewrite = ''", "write `B` there, without `$`");
}

#[test]
fn a_miss_names_the_part_of_the_matcher_that_declined() {
    let says = |matcher: &str, expected| says(&format!("match = {matcher}\nrewrite = ''"), expected);
    says(
        "{ kind = 'if_statement' }",
        "no node fits `kind = \"if_statement\"`; the code to change is in binary_expression < return_statement",
    );
    says(
        "{ has.kind = 'number', kind = 'binary_expression' }",
        "line 1, `a < b`: `match` declined at `has = { kind = \"number\" }`",
    );
    says("{ pattern = '($A, $B)' }", "whose pattern is read as the kind parenthesized_expression");
    says("{ matches = 'and-or' }", "in the shared matcher `and-or`");
    says("{ regex = '^<$' }", "`<`: it is punctuation or a comment");
}

#[test]
fn a_miss_names_the_condition_that_declined_with_its_values() {
    let says =
        |keys: &str, expected| says(&format!("match.pattern = '$A < $B'\n{keys}\nrewrite = '$A <= $B'"), expected);
    says(
        "let.size = '{{ B.text | length }}'\nwhen = ['{{ A }}', '{{ size > 1 and unused(B.text) }}']",
        "line 1, `a < b`: `when[1]` is false: {{ size > 1 and unused(B.text) }}, where B.text = `b`, size = `1`\n",
    );
    says("each.local = '{{ A.children }}'", "`each.local` is empty: {{ A.children }}");
    says(
        "each.side = '{{ [A] }}'\nkeep = ['{{ side == B }}']",
        "`keep[0]` is false: {{ side == B }}, where B = `b`, side = `a`",
    );
}

#[test]
fn a_transform_is_told_that_it_loses_the_bug() {
    let text = "description = ''\nfamily = ''\n[[languages.javascript.rules]]\nname = 'r'\nmatch.kind = 'return_statement'\n\
        rewrite = 'return 1;'\nexamples = [{ before = 'function f() { return «2»; }', after = 'function f() { return «1»; }' }]";
    let compiled = Transform::compile(&source("mine.toml", text), &Library::default(), &LANGUAGES);
    let said = said(compiled.map(|transform| transform.check_examples(Detail::Brief)));
    assert!(said.contains("`return 2;`: the rewrite loses the bug"), "{said}");
}

#[test]
fn the_tree_of_a_failed_example_has_kinds_and_fields() {
    let said = check_with(Detail::WithTree, "match.kind = 'number'\nrewrite = ''", "a < b;", "a;");
    let lines: Vec<&str> = said.lines().map(str::trim).collect();
    assert!(
        lines.ends_with(&["binary_expression", "left: identifier `a`", "operator: `<`", "right: identifier `b`"]),
        "{said}"
    );
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    let says = |keys: &str, expected| says(&format!("{keys}\nrewrite = ''"), expected);
    says("match.kind = 'binary_expresion'", "did you mean `binary_expression`?");
    says("match.has.kind = 'program > if_expression:has(number)'", "did you mean `if_statement`?");
    says("match.has = { field = 'operater', regex = '<' }", "did you mean `operator`?");
    says("match.matches = 'comparsion'", "did you mean `comparison`?");
    let when = |condition: &str| format!("match.matches = 'comparison'\nwhen = [\"{{{{ {condition} }}}}\"]");
    says(&when("node.has('identifer')"), "did you mean `identifier`?");
    says(&when("node.has('gaurd')"), "did you mean `guard`?");
    says(&when("node.operater"), "did you mean `operator`?");
    says(&when("node.body.text"), "`node.body` is none here");
}

#[test]
fn a_helpers_examples_are_run() {
    let library = Library::default();
    let rust = library.get(Kind::Languages, "rust").unwrap();
    let check = |example: &str| {
        let helper = "[helpers.sides]\nargs = ['sum']\nvalue = '{{ [sum.left, sum.right] if sum.left else none }}'";
        let text = format!("{}\n{helper}\nexamples = [{{ {example} }}]", rust.text);
        let compiled = Language::compile(&source("mine.toml", &text), &library);
        said(compiled.map(|language| Arc::new(language).check_examples(Detail::Brief)))
    };
    assert_eq!(
        check("code = 'fn é() { «a + «b»»; }', call = '{{ sides(node) + marks[1:] }}', gives = ['a', 'b', 'b']"),
        ""
    );
    assert_eq!(check("code = 'fn f() { «a»; }'"), "");
    for (example, expected) in [
        ("code = 'fn f() { «a + b»; }', gives = ['b', 'a']", r#"it gave: ["a","b"]"#),
        ("code = 'fn f() { «a + b»; }'", "the helper `sides` gives another result"),
        ("code = 'fn f() { «a + b; }'", "a « has no » after it"),
        ("code = 'fn f() { a + b; }'", "`sides` takes these arguments: sum"),
        ("call = '{{ 1 }}', gives = 1", "the example does not call `sides`"),
    ] {
        let said = check(example);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn deleting_the_last_statement_of_a_python_function_leaves_the_bug_in_it() {
    let library = Library::default();
    let python = Language::compile(&library.get(Kind::Languages, "python").unwrap(), &library).unwrap();
    let python = std::sync::Arc::new(python);
    let text = "def first(a):\n    a.open()\n    a.close()\n\n\ndef second():\n    pass\n";
    let [clean, buggy] = [text, &text.replace("    a.close()\n", "")].map(|it| python.parse(it.as_bytes()).unwrap());
    let mark = super::mark::Mark::of_edits(&clean, &buggy, &super::edits::between(&clean, &buggy));
    let (function, line) = mark.locate(&buggy, Default::default());
    assert_eq!((function.name.as_str(), line), ("first", 2));
    assert!(super::compare::Comparison::new(&clean, &buggy).api().iter().all(Vec::is_empty));
}

#[test]
fn a_changed_row_of_a_table_is_placed_on_its_own_line() {
    let library = Library::default();
    let python = Arc::new(Language::compile(&library.get(Kind::Languages, "python").unwrap(), &library).unwrap());
    let text = "UNITS = {\n    'a': 1,\n    'b': 2,\n}\n";
    let [clean, buggy] = [text, &text.replace('2', "3")].map(|it| python.parse(it.as_bytes()).unwrap());
    let mark = super::mark::Mark::of_edits(&clean, &buggy, &super::edits::between(&clean, &buggy));
    assert_eq!(mark.locate(&buggy, Default::default()).1, 3);
}

pub(super) fn parse(language: &str, code: &str) -> Arc<File> {
    let (library, at) = (Library::default(), source("test", "").root());
    LANGUAGES.get(&library, language, &at).unwrap().parse(code.as_bytes()).unwrap()
}
