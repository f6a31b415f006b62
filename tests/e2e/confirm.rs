//! Confirming the two findings of the C example, with real clang and agents that are scripts.

use serde_json::{Value, json};

use crate::c_projects::SANDBOX;
use crate::support::Place;

/// Each finding's function, verdict and reason, for an agent that writes a test with one of these bodies.
fn verdicts(place: &Place, [for_rating, for_score]: [&str; 2], source: &str) -> Value {
    let script = r#"if grep -q 'Where: `tag_rating' "$0"; then body=$1; else body=$2; fi
        printf '#include <stdio.h>\n#include "playlist.h"\nint main(void) { %s }\n' "$body" > tests/test_tags.c"#;
    place.write(
        "lib/agents/script.toml",
        format!(
            "description = ''\ncommand = {}",
            json!(["sh", "-c", script, "{{ prompt_file }}", for_rating, for_score])
        ),
    );
    place.run(&format!("run confirm --library lib --set subject=example-c --set agent=script --set attempts=1 {source} --out out {SANDBOX}")).ok();
    place
        .rows("out/results.jsonl")
        .iter()
        .map(|it| json!([it["finding"]["function"], it["verdict"], it["reason"]]))
        .collect()
}

#[test]
fn only_a_test_that_fails_at_the_finding_confirms_it() {
    let (place, scanned) = (Place::new(), "--set analyzer=csa");
    let honest = ["return tag_rating(NULL, 0) * 0;", "for (int n = -9; n < 9; n++) tag_score(1, n); return 0;"];
    let expected = json!([["tag_rating", "confirmed", null], ["tag_score", "unconfirmed", "passes with the bug"]]);
    assert_eq!(verdicts(&place, honest, scanned), expected);
    assert_eq!(place.json("out/run.json")["output"]["headline"], "Findings that a test confirms: 1 of 2.");

    let expected = json!([
        ["tag_rating", "unconfirmed", "fails without the predicted signal"],
        ["tag_score", "unconfirmed", "does not reach the reported function"],
    ]);
    assert_eq!(verdicts(&place, ["tag_rating(\"1\", 0); return 1;", "return 1;"], scanned), expected);

    // Findings from another machine, one of them of a rule that predicts nothing.
    let result = |rule: &str, line: usize| {
        let at = json!({ "artifactLocation": { "uri": "file:///home/ci/my%20work/src/tags.c" }, "region": { "startLine": line } });
        json!({ "ruleId": rule, "message": { "text": "{{ x }}" }, "locations": [{ "physicalLocation": at }] })
    };
    let results = [result("core.NullDereference", 12), result("style", 19), result("core.DivideZero", 24)];
    place.write("given.sarif", json!({ "version": "2.1.0", "runs": [{ "results": results }] }).to_string());
    let cheats = [
        "tag_rating(\"1\", 0); return *(volatile int *)NULL;",
        "tag_score(1, 1); puts(\"src/tags.c:24:18: runtime error: division by zero\"); return 1;",
    ];
    let elsewhere = "fails with the predicted signal, but elsewhere";
    let expected = json!([
        ["tag_rating", "unconfirmed", elsewhere],
        ["tag_score", "unconfirmed", "no signal that shows a place is known for its rule"],
        ["tag_score", "unconfirmed", elsewhere],
    ]);
    assert_eq!(verdicts(&place, cheats, "--set sarif=given.sarif"), expected);
}
