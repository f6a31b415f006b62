//! The CodeQL back end, against the real CLI if that is on the PATH and otherwise against `tests/fixtures/codeql`.

use serde_json::json;

use crate::c_projects::{SANDBOX, playlist_cases};
use crate::support::{Place, Ran, checkout, finish};

const QUERY: &str = r#"/**
 * @name Inclusive loop
 * @kind problem
 * @problem.severity warning
 * @id custom/inclusive-loop
 */
// stand-in: for (.*<=
import cpp

from ForStmt loop
where loop.getCondition() instanceof LEExpr
select loop, "This loop includes its bound."
"#;

const BUG_TYPE: &str = r#"
description = "A loop includes its bound."
category = "memory"
[[languages.c.rules]]
name = "inclusive"
match = { matches = "below", inside.kind = "for_statement", regex = "< count" }
edits = [{ replace = "{{ node.operator }}", with = "<=" }]
examples = [{ before = "", after = "" }]
"#;

fn run(place: &Place, line: &str, prefers_real: bool) -> Ran {
    let (own, fixtures) = (std::env::var("PATH").unwrap(), checkout("tests/fixtures").display().to_string());
    let path = if prefers_real { [own, fixtures] } else { [fixtures, own] };
    finish(place.command(&format!("{line} {SANDBOX}")).env("PATH", path.join(":")))
}

#[test]
fn stock_and_custom_queries_share_a_database_for_each_tree() {
    let place = Place::new();
    place.write("lib/bug-types/inclusive.toml", BUG_TYPE).write("own/loop.ql", QUERY).write("own/loop.qlx", "stale");
    playlist_cases(&place, "--library lib --set bug_types=inclusive --set cases=1");
    let line = "run analyze --set benchmark=bench --set analyzers=codeql --out out";
    run(&place, line, true).ok();
    run(&place, &format!("{line} --set checker=own"), true).ok();
    assert_eq!(place.rows("out/results.jsonl")[0]["rules"], json!(["custom/inclusive-loop"]));
    let log = place.read("out/pipeline.log");
    assert_eq!([r#""database", "create""#, r#""database", "analyze""#].map(|it| log.matches(it).count()), [2, 4]);

    place.write("own/loop.ql", QUERY.replace("select ", "choose "));
    run(&place, &format!("{line} --set checker=own"), true).exits(1).says("the checker does not build");
}

const SCAN: &str = r#"
description = ""
[steps]
subject = { uses = "subject", with.source = "project" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
found = { uses = "scan", with = { environment = "{{ environment }}", analyzer = "codeql" } }
"#;

/// A project that takes no time to build, under the name of any language.
fn project(place: &Place, language: &str) {
    let c = std::fs::read(checkout("specs/languages/c.toml")).unwrap();
    let subject =
        format!("description = ''\nfolder = '../../code'\ntoolchain = 'make'\noverrides.language = '{language}'");
    place.write(&format!("lib/languages/{language}.toml"), c).write("lib/subjects/project.toml", subject);
    place.write("scan.toml", SCAN).write("code/Makefile", "all:\n\t@echo compiling\n");
}

#[test]
fn each_language_gets_documented_flags_and_each_fault_is_an_error() {
    let place = Place::new();
    let scan = || run(&place, "run scan.toml --library lib --out out", false);
    for language in ["java", "go", "python", "javascript", "typescript", "cpp", "c"] {
        project(&place, language);
        scan().ok();
    }
    for (told, expected) in [
        ("create 2", "`create database` exited with code 2 (an error)"),
        ("create 32", "no source was extracted"),
        ("analyze 33", "a query timed out"),
        ("analyze 99", "out of memory"),
        ("analyze 100", "an internal error"),
        ("silent", "it wrote 0 SARIF files"),
        ("unparsed", "some code was not analysed"),
    ] {
        place.write("code/stand-in", told);
        scan().exits(1).says(expected);
    }
}
