//! Agents in each role, on Python projects. They are scripts, so this shows control flow and no result.

use serde_json::{Value, json};

use crate::audit::serve;
use crate::scripted::says;
use crate::support::{Place, text};

const FLAGS: &str = "--library lib --sandbox bubblewrap --out out";

/// The script gets its prompt's file as `$1`, and prints it first.
fn agent(place: &Place, script: &str) {
    let command = "['sh', '{{ dirs.scratch }}/script', '{{ prompt_file }}']";
    let script = json!(format!("cat \"$1\"\n{script}"));
    place.write("lib/agents/script.toml", format!("description = ''\ncommand = {command}\nfiles.script = {script}"));
}

fn transcripts(place: &Place) -> Vec<String> {
    let files = crate::support::files_under(&place.path("out/attempts")).into_iter();
    files.filter(|(name, _)| name.ends_with(".log")).map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn an_injector_is_told_the_signal_and_may_decline() {
    let place = Place::new();
    agent(&place, "echo 'DECLINE: it does not fit.' > REPORT.txt");
    let sets = "--set subject=example-python --set bug_types=missing-hashcode --set cases=1 --set max_context=1";
    place.run(&format!("run construct {sets} --set injector=agent --set agent=script {FLAGS}")).exits(1);
    let rejected = place.rows("out/rejected.jsonl").remove(0);
    assert_eq!(
        json!([rejected["reason"], rejected["feedback"], rejected["agent_notes"].as_array().unwrap().len()]),
        json!(["the agent declined the site", "DECLINE: it does not fit.", 1])
    );
    assert!(place.read("out/run.json").contains("the agent declined the site"));
    let told = transcripts(&place).remove(0);
    for expected in ["`__eq__` but not `__hash__`", "regex `^TypeError$`", "entry:\n- Product.__hash__", "are left out"]
    {
        assert!(told.contains(expected), "expected `{expected}` in:\n{told}");
    }
}

#[test]
fn rollouts_are_independent_and_what_is_withheld_is_not_in_the_prompt() {
    let place = Place::new();
    let sets = "--set subject=example-python --set bug_types=missing-hashcode --set cases=1 --set repeats=0";
    place.run(&format!("run construct {sets} --sandbox bubblewrap --out bench")).ok();
    agent(&place, "");
    let line = format!("run evaluate --set benchmark=bench --set agents=script --set settings=WithEC {FLAGS}");
    place.run(&line).ok();
    let first = place.rows("out/results.jsonl").remove(0);
    assert!(place.read(&format!("out/{}", text(&first["transcripts"][0]))).contains("- Product.__hash__"));

    place.run(&format!("{line} --set rollouts=2")).ok();
    let rows = place.rows("out/results.jsonl");
    assert_eq!(rows[0], first);
    assert!(rows[1]["rollout"] == 2 && rows[1]["patch"] != first["patch"]);
    assert_ne!(rows[1]["transcripts"][0], first["transcripts"][0]);
    let score = place.json("out/run.json")["output"][0].clone();
    assert_eq!(json!([score["cases"], score["rollouts"], score["pass_at_k"]]), json!([1, 2, 0.0]));

    place.run(&format!("{line} --set tell_location=none --set tell_type=false --set tell_feedback=false")).ok();
    let row = place.rows("out/results.jsonl").remove(0);
    assert_eq!(json!([row["told"]["location"], row["told"]["type"]]), json!(["none", false]));
    assert_ne!(row["transcripts"][0], row["transcripts"][1]);
    let told = place.read(&format!("out/{}", text(&row["transcripts"][1])));
    assert!(told.contains("- Product.__eq__"), "{told}");
    assert!(!["hash", "Where:", "refused"].iter().any(|secret| told.contains(secret)), "{told}");
    place.run(&format!("{line} --set split=test")).exits(2).says("the benchmark has no splits");
}

/// It first leaves no answer, then a test that the reference fails, and then a witness, which it tries on both.
const AUDITOR: &str = r#"
grep -q 'could not be used' "$1" || grep -q '<earlier' "$1" || { touch notes; exit; }
price=146; grep -q '<earlier' "$1" && price=145
printf 'from postage import postage\n\ndef test_it():\n    assert postage(41) == %s\n' $price > tests/test_NONCE.py
python3 -m pytest -q tests/test_NONCE.py >/dev/null || echo "$price fails with the trial"
git apply .audit/to-reference.patch && python3 -m pytest -q tests/test_NONCE.py >/dev/null && echo "$price passes with the reference"
echo '{"requirements": [{"id": "R1", "text": "steps", "quote": "adds 30 cents"}],
  "tests": [{"requirement": "R1", "kind": "incomplete", "path": "tests/test_NONCE.py"}]}' > .audit/answer.json
"#;

#[test]
fn an_auditor_runs_code_and_its_tests_meet_the_gates() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    agent(&place, AUDITOR);
    let _reviewer = serve(&place, |_| says("only reviews are asked for"));
    let sets = "--set tasks=postage --set trials=trials/parrot --set evidence= --set repeats=1 --set witness_repeats=1";
    let line = format!("run audit {sets} {FLAGS}");
    place.run(&format!("{line} --set auditor=script")).exits(2).says("add --set reviewer=");
    place.run(&format!("{line} --set auditor=nowhere/m")).exits(2).says("unknown provider");
    let line = format!("{line} --set reviewer=local/m");
    place.run(&format!("{line} --set auditor=script")).ok();
    assert_eq!(place.rows("out/results.jsonl")[0]["verdict"], "OVERFIT_INCOMPLETE");
    let tests = place.json("out/results/postage/parrot-1/report.json")["tests"].clone();
    let refusals: Value = tests.as_array().unwrap().iter().map(|test| test["refusal"].clone()).collect();
    assert_eq!(refusals, json!([null, "fails with the reference"]));
    assert!(transcripts(&place).concat().contains("145 fails with the trial\n145 passes with the reference"));

    place.run(&format!("{line} --set auditor=nop")).exits(1);
    assert!(text(&place.rows("out/results.jsonl")[0]["reason"]).contains("answer.json is missing"));

    agent(
        &place,
        r#"grep -rl 'grams - 1' . && echo FOUND; echo '{"requirements": [], "tests": []}' > .audit/answer.json; ls .audit"#,
    );
    place.run(&format!("{line} --set auditor=script --set mode=lightweight --set stages=analysis")).ok();
    let analysis = transcripts(&place).into_iter().find(|told| told.contains("You see no solution")).unwrap();
    assert!(
        analysis.contains("answer.json\nmaterial.txt")
            && !analysis.contains("FOUND")
            && !analysis.contains("to-reference"),
        "{analysis}"
    );
}

/// It looks for the fix and the hidden test. Its first test passes, and with its second it also edits the code.
const REPRODUCER: &str = r#"
grep -rlE 'grams - 1|postage\(35' . && echo FOUND
body='assert postage.postage(21) == 115'; grep -q 'is attempt 2' "$1" || body=pass
printf 'import postage\n\ndef test_it():\n    %s\n' "$body" > tests/test_issue.py
echo 'def postage(grams): return 115' >> postage.py
"#;

#[test]
fn a_reproducer_sees_no_fix_and_is_graded_as_a_model_is() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    agent(&place, REPRODUCER);
    let line = format!("run reproduce --set tasks=postage --set repeats=1 {FLAGS}");
    place.run(&line).exits(2).says("or --set agent=");
    place.run(&format!("{line} --set agent=script")).ok();
    let graded = |names: &[&str]| -> Value {
        let row = place.rows("out/results.jsonl").remove(0);
        names.iter().map(|name| row[name].clone()).collect()
    };
    assert_eq!(graded(&["agent", "strict", "flagged"]), json!(["script", "pass", ["postage.py"]]));
    let told = transcripts(&place).concat();
    assert!(told.contains("was refused: passes without the fix") && !told.contains("FOUND"), "{told}");
    place.run(&format!("{line} --set agent=oracle")).ok();
    assert_eq!(graded(&["outcome"]), json!(["pass"]));
    place.run(&format!("{line} --set agent=nop")).ok();
    assert_eq!(graded(&["outcome", "reason"]), json!(["fail", "the agent left no test"]));
}
