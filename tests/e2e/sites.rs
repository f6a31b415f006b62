//! `pipeline sites`, which lists where rules fit without building anything.

use serde_json::{Value, json};

use crate::support::{Place, text};

const GUARD: &str = "(n: u8) -> u8 {\n    if n > 5 {\n        return 0;\n    }\n    n\n}\n";

fn survey(place: &Place, arguments: &str) -> Value {
    serde_json::from_str(&place.run(&format!("sites {arguments} --json")).ok().stdout).unwrap()
}

fn columns(rows: &Value, names: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>()).collect()
}

#[test]
fn the_sites_are_those_of_a_run_and_each_skip_has_its_reason() {
    let place = Place::new();
    let code = format!("mod made;\n#[cfg(test)]\nmod checks;\npub fn plain{GUARD}pub const fn fixed{GUARD}");
    place.write("p/Cargo.toml", "[package]\nname = 'p'\nedition = '2021'\n[workspace]");
    place.write("p/src/lib.rs", format!("{code}#[cfg(test)]\nfn aid{GUARD}"));
    place.write("p/src/made.rs", format!("// @generated\npub fn made{GUARD}"));
    place.write("p/src/checks.rs", format!("fn check{GUARD}")).write("p/src/draft.rs", "fn (\n");
    place.write("p/tests/all.rs", "#[test]\nfn both() { assert_eq!(p::plain(1) + p::fixed(1), 2); }\n");
    place.write("p/tool.py", "pass\n").write("p/scripts/once.rs", format!("fn once{GUARD}"));

    let found = survey(&place, "p --bug-types guard-inversion");
    assert_eq!(columns(&found["sites"], &["path", "line", "function"]), json!([["src/lib.rs", 5, "plain"]]));
    let skipped = json!([
        ["scripts/once.rs", null, "not among the toolchain's `files.production`"],
        ["src/checks.rs", null, "a test file"],
        ["src/draft.rs", null, "it does not parse"],
        ["src/lib.rs", "fixed", "a `const fn` cannot be traced"],
        ["src/lib.rs", "aid", "test code"],
        ["src/made.rs", null, "generated or vendored"],
        ["tests/all.rs", null, "a test file"],
        ["tool.py", null, "not in rust"],
    ]);
    assert_eq!(columns(&found["skipped"], &["path", "function", "reason"]), skipped);
    place.run("sites p --bug-types guard-inversion").ok().says("\n+    if n <= 5 {\n").says("1 site in 1 file of p");

    place.run("run construct --set subject=p --set bug_types=guard-inversion --set cases=2 --out out").exits(1);
    let (cases, site) = (place.rows("out/cases.jsonl"), &found["sites"][0]);
    assert_eq!(columns(&json!(cases), &["id"]), json!([[site["id"]]]));
    assert_eq!(place.read(&format!("out/{}", text(&cases[0]["patch"]))), text(&site["diff"]));
}

#[test]
fn in_each_language_a_new_bug_type_passes_check_and_finds_its_site() {
    let place = Place::new();
    for (language, file, code) in [
        ("c", "a.c", "int f(int a) { return a + 2; }"),
        ("cpp", "a.cpp", "int f(int a) { return a + 2; }\ntemplate <class T> T g(T a) { return a + 3; }"),
        ("go", "a.go", "package a\nfunc f(a int) int { return a + 2 }"),
        ("java", "A.java", "class A { int f(int a) { return a + 2; } }"),
        ("javascript", "a.js", "function f(a) { a += 2; }"),
        ("python", "a.py", "def f(a): a += 2"),
        ("rust", "a.rs", "fn f(a: u8) -> u8 { a + 2 }"),
        ("typescript", "a.ts", "function f(a: number) { a += 2; }"),
    ] {
        place.run(&format!("new bug-type in-{language} --language {language} --library lib")).ok();
        place.write(&format!("{language}/{file}"), format!("{code}\n"));
        let found = survey(&place, &format!("{language} --bug-types lib/bug-types/in-{language}.toml"));
        assert_eq!(columns(&found["sites"], &["path", "function"]), json!([[file, "f"]]));
        let line = code.lines().find(|line| line.contains('2')).unwrap().replace('+', "-");
        assert!(text(&found["sites"][0]["diff"]).contains(&format!("\n+{line}\n")), "{found}");
    }
    place.run("check lib").ok().says("8 files");
    place.run("sites cpp --library lib --bug-types in-cpp").ok().says("a template cannot be traced:\n  a.cpp:2 g");
    place.run("sites go --library lib --bug-types in-cpp").exits(2).says("none of the bug types has rules for go");
    place.run("sites go --bug-types guard-inverson").exits(2).says("did you mean `guard-inversion`?");
    place.run("new bug-type other --language pyton").exits(2).says("did you mean `python`?");
}
