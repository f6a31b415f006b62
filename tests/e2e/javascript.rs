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
