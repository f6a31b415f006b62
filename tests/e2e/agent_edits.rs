//! Injection and transformation by an agent, which here is a script.

mod roles;

use serde_json::json;

use crate::support::{Place, text};

/// At the site `split`, it first edits a test, then breaks the build, and then injects. Elsewhere it only boasts.
const SCRIPT: &str = r#"
cat "$1"
git diff --quiet || exit 1
echo 'It works, in src/book.rs.' > REPORT.txt
if grep -q 'deliberate bug' "$1"; then
  grep -q 'is attempt 2' "$1" || { sed -i 's/index <= odd/index < odd/' src/money.rs; exit; }
  sed -i 's/i64::from(index <= odd)/bonus(index, odd)/; s/^#\[cfg(test)\]/fn bonus(index: i64, odd: i64) -> i64 {\n    i64::from(index <= odd)\n}\n\n&/' src/money.rs
elif ! grep -A1 'Candidate sites' "$1" | grep -q '`split`'; then
  :
elif grep -q 'is attempt 3' "$1"; then
  sed -i '1i // A remark.' src/money.rs
  sed -i 's/index < odd/index <= odd/' src/money.rs
elif grep -q 'is attempt 2' "$1"; then
  sed -i 's/index < odd/index < unknown/' src/money.rs
else
  sed -i 's/1250/1251/' tests/ledger.rs
fi
"#;

#[test]
fn a_type_without_rules_is_injected_and_transformed_through_the_gates() {
    let place = Place::new();
    place.write(
        "lib/bug-types/off-by-one.toml",
        "description = 'A bound is off by one.'\ncategory = 'logic'\nforbidden = ['a new loop']",
    );
    let agent = format!(
        "description = ''\ncommand = ['sh', '{{{{ dirs.scratch }}}}/script', '{{{{ prompt_file }}}}']\nfiles.script = {}",
        json!(SCRIPT)
    );
    place.write("lib/agents/script.toml", agent);
    let line = "run construct --library lib --set subject=example-rust --set bug_types=off-by-one --set cases=1 --sandbox bubblewrap";
    place.run(&format!("{line} --out out")).exits(2).says("let an agent inject them");
    place.run(&format!("{line} --out out --set injector=agent")).exits(2).says("no agent is named");
    place
        .run(&format!("{line} --out out --set injector=agent --set agent=script --set sequence=helper-call-insertion"))
        .ok();

    let case = place.rows("out/cases.jsonl").remove(0);
    assert_eq!(case["location"], json!({ "path": "src/money.rs", "line": 32, "function": "bonus", "type": "" }));
    assert_eq!(
        json!([case["injector"], case["transformer"], case["transforms"]]),
        json!(["agent", "agent", ["helper-call-insertion"]])
    );
    assert!(!place.read(&format!("out/{}", text(&case["patch"]))).contains("REPORT"));
    let notes = case["agent_notes"].as_array().unwrap();
    assert!(notes.len() == 5 && notes.iter().all(|it| it["report"] == "It works, in src/book.rs."), "{case}");
    let told = |index: usize, expected: &str| {
        let prompt = place.read(&format!("out/{}", text(&notes[index]["transcript"])));
        assert!(prompt.contains(expected), "expected `{expected}` in:\n{prompt}");
    };
    told(0, "It must not have: a new loop");
    told(0, "- split (src/money.rs:17)");
    told(1, "Leave these as they are: tests/ledger.rs");
    told(2, "cannot find value `unknown`");
    told(4, "the witness does not fail in the same way");
    assert!(place.rows("out/rejected.jsonl").iter().all(|it| it["reason"] == "changes no code"));
    place.run("verify out --sandbox bubblewrap").ok().says("1 of 1");

    // Rules can take over from an agent, and the case can be scored.
    place
        .run(&format!(
            "{line} --out mixed --set injector=agent --set agent=script --set transformer=rules --set depth=1"
        ))
        .ok();
    assert_eq!(place.rows("mixed/cases.jsonl")[0]["transforms"].as_array().unwrap().len(), 1);
    place.run("run evaluate --set benchmark=out --set agents=oracle --set settings=NoEC --set repeats=0 --out scores --sandbox bubblewrap").ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");
}
