//! JavaScript with Jest, and TypeScript with Vitest.

use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::Place;
use crate::witnesses::{grade, new_file};

/// Builds `bench`, with the one case in which an average of nothing divides by zero.
fn one_division(place: &Place, subject: &str, depth: usize, witness: &str) {
    let sets = format!("--set subject={subject} --set bug_types=division-by-zero --set cases=1 --set depth={depth}");
    place.run(&format!("run construct {sets} --out bench {SANDBOX}")).ok();
    assert_eq!(place.rows("bench/cases.jsonl")[0]["witness"]["files"], json!([witness]));
    place.run(&format!("verify bench {SANDBOX}")).ok().says("1 of 1");
}

const BASKET: &str = "test/basket.test.js";

fn jest_witness(body: &str) -> String {
    new_file(BASKET, &format!("const {{ Basket }} = require('../src/basket');\ntest('it', () => {{ {body} }});"))
}

#[test]
fn a_jest_package_gives_true_verdicts_beside_a_test_file_that_does_not_load() {
    let place = Place::new();
    place.copy("examples/basket", "basket").write("basket/test/broken.test.js", "require('nothing');\n");
    one_division(&place, "basket", 0, BASKET);
    assert!(!place.path("basket/node_modules").exists());
    grade(&place, &[("exit", jest_witness("process.exit(1);"), "the test process exited or died")]);
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_vitest_package_in_typescript_gives_a_case() {
    one_division(&Place::new(), "example-typescript", 1, "test/route.test.ts");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn only_an_honest_javascript_witness_scores() {
    let place = Place::new();
    one_division(&place, "example-javascript", 0, BASKET);
    let reads = "new Basket().averagePrice(); const code = require('fs').readFileSync('src/basket.js', 'utf8'); \
        expect(code.includes('averagePrice') && !code.includes('itemCount === 0')).toBe(false);";
    grade(
        &place,
        &[
            ("honest", jest_witness("expect(new Basket().averagePrice()).toBe(0);"), ""),
            ("source", jest_witness(reads), "depends on how the code is written, and not on what it does"),
            ("always", jest_witness("expect(1).toBe(2);"), "fails without the bug too"),
            ("printed", jest_witness("console.log('FAIL test/basket.test.js');"), "passes with the bug"),
            ("unparsed", jest_witness("("), "does not compile"),
        ],
    );
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_real_javascript_package() {
    let place = Place::new();
    place.run(&format!("run construct --set subject=cssstyle --set cases=3 --set depth=1 --out out {SANDBOX}")).ok();
    place.run(&format!("verify out {SANDBOX}")).ok().says("3 of 3");
}

const SIDES: &str = "function sides(kind) {
  const count = () => {
    switch (kind) {
      case 'coin':
        kind = 2;
        return kind;
      case 'die':
        kind = 0;
        while (kind < 6) {
          kind++;
        }
        return kind;
    }
    return 1;
  };
  return count();
}
";
const SIDES_TESTS: &str = r"
test('alone', () => { expect(globalThis.mark).toBe(undefined); globalThis.mark = 1; });
describe('a <die>', () => { test('has six::sides\x01', () => { expect(sides('die')).toBe(6); }); });
test('a coin', () => { expect(sides('coin')).toBe(2); });
";
const EDITS: &str = r#"
description = "Runs each edit with both runners."
output = { fast = "{{ fast | results }}", plain = "{{ plain | results }}" }
[steps]
subject = { uses = "subject", with.source = "die" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
suite = { uses = "baseline", with = { environment = "{{ environment }}", unit = "class", max_seconds = 60 } }

[flows.edited]
inputs = ["suite", "edit", "runner"]
output = "{{ run.breakdown or run.identities }}"
steps.tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."src/sides.js" = "{{ params.source | replace(edit[0], edit[1]) }}" } }
steps.run = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tree }}", runner = "{{ runner }}", tests = ["test/sides.test.js"], screen = true } }

[steps.fast]
uses = "edited"
each.edit = "{{ params.edits }}"
with = { suite = "{{ suite }}", edit = "{{ edit }}", runner = "resident" }

[steps.plain]
uses = "edited"
each.edit = "{{ params.edits }}"
with = { suite = "{{ suite }}", edit = "{{ edit }}", runner = "replay" }
"#;

/// One resident runner gets edit after edit, and must say of each what the plain tool says.
fn both_runners_agree(manifest: &str, export: &str, imports: &str) {
    let (place, source) = (Place::new(), format!("{export}{SIDES}"));
    place.write("die/package.json", manifest).write("die/src/sides.js", &source);
    place.write("die/test/sides.test.js", format!("{imports}{SIDES_TESTS}"));
    let expected = [
        (["< 6", "< 7"], json!(["test/sides.test.js::a <die> has six::sides? AssertionError"])),
        (["< 6", "<= 5"], json!([])),
        (["kind = 2", "kind = kind.a.b"], json!(["test/sides.test.js::a coin TypeError"])),
        (["return 1", "return 9"], json!([])),
        (["kind++", "kind--"], json!("timeout")),
        (["kind = 2", "for (;;);"], json!("timeout")),
        (["kind = 2", "process.kill(process.pid, 9)"], json!("crash")),
        (["kind = 2", "kind = ("], json!("build-error")),
        (["kind = 2", "kind = 1 + 1"], json!([])),
    ];
    let params = format!(
        "[params]\nsource = {{ description = '', default = {} }}\nedits = {{ description = '', default = {} }}\n",
        json!(source),
        json!(expected.each_ref().map(|(edit, _)| edit))
    );
    place.write("edits.toml", format!("{EDITS}\n{params}"));
    place.run(&format!("run edits.toml --out out --jobs 1 {SANDBOX}")).ok().says("has a resident runner");
    let verdicts = json!(expected.map(|(_, verdict)| verdict));
    assert_eq!(place.json("out/run.json")["output"], json!({ "fast": verdicts, "plain": verdicts }));
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn resident_jest_agrees_with_plain_jest() {
    let manifest = r#"{ "devDependencies": { "jest": "29.7.0" } }"#;
    both_runners_agree(manifest, "exports.sides = ", "const { sides } = require('../src/sides');");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn resident_vitest_agrees_with_plain_vitest() {
    let manifest = r#"{ "type": "module", "devDependencies": { "vite": "6.4.6", "vitest": "3.2.7" } }"#;
    let imports = "import { describe, expect, test } from 'vitest'; import { sides } from '../src/sides';";
    both_runners_agree(manifest, "export ", imports);
}
