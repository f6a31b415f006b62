//! Edits go through the real formatter and linter of each language.

use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::{Place, text};

/// The file `source` has `n + 1`, which gets a bug with odd spaces, and `n + 7`, which gets the bug `warned`.
fn assert_formats_and_refuses(place: &Place, [language, subject, source]: [&str; 3], warned: &str, warning: &str) {
    let before = place.read(&format!("shop/{source}"));
    let rule = |name: &str, clean: &str, with: &str| {
        let edits = format!("edits = [{{ replace = '{{{{ node }}}}', with = '{with}' }}]");
        let examples =
            format!("examples = [{{ before = {}, after = {} }}]", json!(before), json!(before.replace(clean, with)));
        format!("[[languages.{language}.rules]]\nname = '{name}'\nmatch.pattern = '{clean}'\n{edits}\n{examples}\n")
    };
    let rules = rule("crowded", "n + 1", "n   +   2") + &rule("warned", "n + 7", warned);
    place.write("lib/bug-types/odd.toml", format!("description = 'Odd.'\ncategory = 'logic'\ntidy = true\n{rules}"));
    let sets = format!("--set subject={subject} --set bug_types=odd --set cases=2 --set repeats=0");
    place.run(&format!("run construct --library lib {sets} --out bench {SANDBOX}")).exits(1);

    let case = &place.rows("bench/cases.jsonl")[0];
    for patch in ["patch", "untransformed_patch"] {
        let patch = place.read(&format!("bench/{}", text(&case[patch])));
        assert!(patch.contains("n + 2"), "{patch}");
    }
    let refused = &place.rows("bench/rejected.jsonl")[0];
    assert_eq!(json!([refused["rule"], refused["gate"]]), json!(["warned", "draws-no-warning"]));
    assert!(text(&refused["feedback"]).contains(warning), "{refused}");
}

#[test]
fn ruff_formats_a_bug_and_only_its_new_warnings_count() {
    let place = Place::new();
    let code = "import os\n\n\ndef near(n):\n    return n + 1\n\n\ndef far(n):\n    return n + 7\n";
    let tests =
        "from steps import far, near\ndef test_near(): assert near(0) == 1\ndef test_far(): assert far(0) == 7\n";
    place.write("shop/setup.cfg", "").write("shop/steps.py", code).write("shop/tests/test_steps.py", tests);
    let subject = "description = ''\nfolder = '../../shop'\ntoolchain = 'pytest'\noverrides.vars.packages = ['ruff']";
    place.write("lib/subjects/linted.toml", subject);
    assert_formats_and_refuses(&place, ["python", "linted", "steps.py"], r#"n + len(f"a")"#, "F541");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn gofmt_and_vet_see_each_bug() {
    let place = Place::new();
    let code =
        "package shop\n\nfunc Near(n int) int {\n\treturn n + 1\n}\n\nfunc Far(n int) int {\n\treturn n + 7\n}\n";
    let tests = "package shop\nimport \"testing\"\nfunc TestSteps(t *testing.T) { if Near(0) != 1 || Far(0) != 7 { t.Fail() } }\n";
    place
        .write("shop/go.mod", "module shop\ngo 1.20\n")
        .write("shop/steps.go", code)
        .write("shop/steps_test.go", tests);
    place.write("shop/old.go", "package shop\n\nfunc Old() {\n\treturn\n\tprintln()\n}\n");
    assert_formats_and_refuses(
        &place,
        ["go", "shop", "steps.go"],
        "len(map[bool]int{n > 0 || n > 0: 1})",
        "redundant or",
    );
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn rustfmt_and_rustc_see_each_bug() {
    let place = Place::new();
    let code =
        "pub fn near(n: u8) -> u8 {\n    n + 1\n}\n\npub fn far(n: u8) -> u8 {\n    n + 7\n}\n\nfn unused() {}\n";
    let tests = "#[test]\nfn steps() { assert_eq!([shop::near(0), shop::far(0)], [1, 7]); }\n";
    place.write("shop/Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    place.write("shop/src/lib.rs", code).write("shop/tests/steps.rs", tests);
    assert_formats_and_refuses(&place, ["rust", "shop", "src/lib.rs"], "0", "unused variable");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn prettier_and_the_type_checker_see_each_bug() {
    let place = Place::new();
    let function =
        |name: &str, step: u8| format!("export function {name}(n: number): number {{\n  return n + {step};\n}}\n");
    let tests = "import { expect, test } from 'vitest';\nimport { far, near } from '../src/steps';\n\
        test('steps', () => expect([near(0), far(0)]).toEqual([1, 7]));\n";
    let tools = json!({ "prettier": "3.5.3", "typescript": "5.8.3", "vite": "6.3.5", "vitest": "3.2.4" });
    place.write("shop/package.json", json!({ "name": "shop", "type": "module", "devDependencies": tools }).to_string());
    place.write("shop/tsconfig.json", "{}").write("shop/test/steps.test.ts", tests);
    place.write("shop/src/steps.ts", function("near", 1) + &function("far", 7));
    assert_formats_and_refuses(&place, ["typescript", "shop", "src/steps.ts"], r#"n + "7""#, "TS2322");
}
