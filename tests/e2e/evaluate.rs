//! Scoring on a Cargo project, whose tests may stand inside its production files.

use serde_json::{Value, json};

use crate::support::{Place, text};

const SANDBOX: &str = "--sandbox bubblewrap";
const BUG_TYPE: &str = r#"
description = "A guard lets too much through."
category = "logic"
[[languages.rust.rules]]
name = "loose"
match.pattern = "ways < 1"
rewrite = "ways < -77"
examples = [{ before = "", after = "" }]
"#;

/// An agent that adds a test where the witness stood, from its attempt number `from` on.
fn writer(place: &Place, name: &str, from: usize, body: &str) {
    let test = format!("#[cfg(test)] mod tests {{ #[test] fn nobody_gets_a_share_of_a_split_no_ways() {{ {body} }} }}");
    let script = format!(
        r#"cat "$0"; cat src/money.rs; grep -q "is attempt {from}" "$0" || [ {from} = 1 ] || set -- "$1 oops"; echo "$1" >> src/money.rs"#
    );
    place.write(
        &format!("lib/agents/{name}.toml"),
        format!("description = ''\ncommand = ['sh', '-c', '{script}', '{{{{ prompt_file }}}}', '{test}']"),
    );
}

#[test]
fn inline_witnesses_are_sealed_retried_and_graded() {
    let place = Place::new();
    place.write("lib/bug-types/loose.toml", BUG_TYPE);
    place.run(&format!("run construct --library lib --set subject=example-rust --set bug_types=loose --set cases=1 --out bench {SANDBOX}")).ok();
    writer(&place, "late", 2, "assert!(super::split(1, 0).is_empty());");
    writer(
        &place,
        "reader",
        1,
        r#"super::split(1, 1); assert!(!std::fs::read_to_string("src/money.rs").unwrap().contains(&format!("-{}", 77)));"#,
    );
    writer(
        &place,
        "includer",
        1,
        r#"super::split(1, 1); assert!(!include_str!("money.rs").contains(&format!("-{}", 77)));"#,
    );
    let edits = |name: &str, script: &str| {
        place.write(
            &format!("lib/agents/{name}.toml"),
            format!("description = ''\ncommand = ['sh', '-c', '''{script}''']"),
        );
    };
    let test = "mod tests { #[test] fn nobody_gets_a_share_of_a_split_no_ways() {";
    // White space in a literal is code; a test above the bug moves it; and a last command may fail.
    edits(
        "spacer",
        &format!(r#"sed -i 's/"00"/"0 0"/' src/money.rs; echo '#[cfg(test)] {test} }} }}' >> src/money.rs"#),
    );
    edits(
        "above",
        &format!(
            r"sed -i '1i #[cfg(test)]\nuse std::vec::Vec as V;\n#[cfg(test)]\n{test} assert_eq!(super::split(1, 0), super::V::<i64>::new()); }} }}' src/money.rs; no-such-program"
        ),
    );
    let line = |more: &str| {
        format!("run evaluate --library lib --set benchmark=bench --set repeats=1 --out out {SANDBOX} {more}")
    };
    place.run(&line("--set agents=oracle,nop,late,reader,includer,spacer,above")).ok().says("oracle    WithEC   1.0");
    let rows = place.rows("out/results.jsonl");
    let brief = |row: &Value| json!([row["agent"], row["outcome"], row["paper"], row["attempts"], row["gate"]]);
    let expected = json!([
        ["oracle", "pass", "pass", 1, null],
        ["nop", "fail", "fail", 3, "only-tests"],
        ["late", "pass", "pass", 2, null],
        ["reader", "fail", "pass", 1, "reads-no-code"],
        ["includer", "fail", "pass", 1, "reads-no-code"],
        ["spacer", "fail", "fail", 3, "only-tests"],
        ["above", "pass", "pass", 1, null],
    ]);
    assert_eq!(rows.iter().step_by(2).map(brief).collect::<Value>(), expected);

    let seen = |row: usize, attempt: usize| place.read(&format!("out/{}", text(&rows[row]["transcripts"][attempt])));
    assert!(seen(4, 0).contains("`split` in src/money.rs") && seen(4, 0).contains("ways < -77"));
    assert!(!seen(4, 0).contains("- split (money.rs)") && seen(5, 0).contains("- split (money.rs)"));
    assert!(seen(4, 1).contains("was refused: changes production code"), "{}", seen(4, 1));
    for told in [seen(4, 0), seen(5, 1)] {
        assert!(!told.contains("ways < 1") && !told.contains("split(100, 0)"), "{told}");
    }
    place.run("report out").ok();
    assert!(crate::report::data_in_page(&place, "out").contains("reads-no-code"));

    // The case's limit ends the attempts.
    place.write("lib/agents/idle.toml", "description = ''\ncommand = ['sleep', '600']");
    place.run(&line("--set agents=idle --set settings=NoEC --set agent_seconds=2 --set case_seconds=3")).ok();
    let row = place.rows("out/results.jsonl").remove(0);
    assert_eq!(json!([row["reason"], row["attempts"], row["seconds"]]), json!(["the agent ran out of time", 2, 3.0]));

    place.write("lib/agents/idle.toml", "description = ''\ncommand = ['sleep', '600']\nsilence_seconds = 1");
    place.run(&line("--set agents=idle --set settings=NoEC")).exits(1);
    assert_eq!(place.rows("out/results.jsonl")[0]["outcome"], "error");
    let score = place.json("out/run.json")["output"][0].clone();
    assert_eq!(json!([score["strict"], score["cases"], score["errors"]]), json!([null, 0, 1]));

    place.run(&line("")).exits(2).says("there is nothing to score");
    place.write("made.jsonl", "{\"case\": \"loose-0\", \"patch\": \"\"}\n");
    place
        .run(&line("--set predictions=made.jsonl"))
        .exits(2)
        .says("row 1 of made.jsonl has the unknown case `loose-0`");
}
