//! Witnesses that a test writes itself, and their grades.

use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::{Place, text};

/// A patch that adds one file.
pub fn new_file(path: &str, content: &str) -> String {
    let added: String = content.lines().map(|line| format!("+{line}\n")).collect();
    let count = content.lines().count();
    format!(
        "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{added}"
    )
}

/// Grades each witness, given with its name and the reason that it must get, on the first case in `bench`.
pub fn grade(place: &Place, witnesses: &[(&str, String, &str)]) {
    let case = &place.rows("bench/cases.jsonl")[0]["id"];
    let lines = witnesses.iter().map(|(name, patch, _)| json!({ "case": case, "agent": name, "patch": patch }));
    place.write("made.jsonl", lines.map(|it| format!("{it}\n")).collect::<String>());
    let sets = "--set predictions=made.jsonl --set agents=oracle --set settings=NoEC --set repeats=0";
    place.run(&format!("run evaluate --set benchmark=bench {sets} --out scores {SANDBOX}")).ok();
    let results = place.rows("scores/results.jsonl");
    for (name, reason) in witnesses.iter().map(|it| (it.0, it.2)).chain([("oracle", "")]) {
        let row = results.iter().find(|it| it["agent"] == name).unwrap();
        let outcome = if reason.is_empty() { "pass" } else { "fail" };
        assert_eq!((text(&row["outcome"]).as_str(), row["reason"].as_str().unwrap_or("")), (outcome, reason), "{name}");
    }
}
