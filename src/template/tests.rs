//! What templates and our filters give.

use super::*;

fn check(template: &str, expected: Result<&str, &str>) {
    let at = Source::new("t.toml".into(), None, b"").unwrap().root();
    let mut mistakes = Mistakes::default();
    let expr = Expr::compile(&template.into(), &at, &mut mistakes);
    let scope = Scope::default().with("case", value(&serde_json::json!({"depth": 3, "name": "{{ 1 + 1 }}"})));
    let got = mistakes.into_result().and_then(|()| Ok(to_json(&expr.eval(&scope)?).unwrap().to_string()));
    match (got, expected) {
        (Ok(got), Ok(expected)) => assert_eq!(got, expected),
        (Err(got), Err(expected)) => assert!(got.to_string().contains(expected), "{got}"),
        (got, _) => panic!("{template} gave {got:?}"),
    }
}

#[test]
fn one_expression_keeps_its_type() {
    check("{{ case.depth + 1 }}", Ok("4"));
    check("{{ {'a': {'b': 1} } }}", Ok(r#"{"a":{"b":1}}"#));
    check("{{ case.depth }}{{ case.depth }}", Ok(r#""33""#));
}

#[test]
fn signs_that_control_white_space_are_no_part_of_the_expression() {
    for template in ["{{- case.depth }}", "{{+ case.depth -}}", "\n{{-case.depth}}\n", "{# note #}{{ case.depth }}"] {
        check(template, Ok("3"));
    }
    check("{{- -case.depth }}", Ok("-3"));
    check("{{-1}}", Ok("-1"));
    check("{{ }}", Err("broken template"));
}

#[test]
fn rows_are_summed_and_narrowed() {
    check("{{ [0.1, 0.2] | total(6) }}", Ok("0.3"));
    check("{{ [[] | total(6), [1, 2] | total, [1, none] | total(6)] }}", Ok("[0,3,null]"));
    check("{{ [1 | percent_of(3), 0 | percent_of(4), 1 | percent_of(0)] }}", Ok("[33.3,0.0,null]"));
    check("{{ [{'error': none}, {'error': 'a'}, {'error': 'b'}] | first_error }}", Ok(r#""a""#));
    check("{{ [{'error': none}] | first_error }}", Ok("null"));
    check("{{ case | pick('depth') }}", Ok(r#"{"depth":3}"#));
    check("{{ case | pick('dept') }}", Err("did you mean `depth`?"));
}

#[test]
fn a_diff_is_split_only_where_a_file_starts() {
    let diff = r"'diff --git a b\n+diff --git c\ndiff --git d e\n-x\n'";
    check(&format!("{{{{ {diff} | diff_files }}}}"), Ok(r#"["a b\n+diff --git c","d e\n-x\n"]"#));
    check(r"{{ '--- a\n' | diff_files }}", Ok(r#"["\n--- a\n"]"#));
    check("{{ '' | diff_files }}", Ok("[]"));
}

#[test]
fn values_are_not_evaluated_again() {
    check("is {{ case.name }}", Ok(r#""is {{ 1 + 1 }}""#));
}

#[test]
fn mistakes_come_with_suggestions() {
    check("{{ case.dept }}", Err("did you mean `depth`?"));
    check("{{ case | lenght }}", Err("did you mean `length`?"));
    check("{{ case is not defnied }}", Err("did you mean `defined`?"));
    check("{{ case", Err("broken template"));
}

#[test]
fn fuel_ends_a_runaway_template() {
    check("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", Err("fuel"));
}
