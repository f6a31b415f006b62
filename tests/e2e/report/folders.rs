//! Run folders that are laid out as small files, so that a page can be tested without a run.

use serde_json::{Value, json};

use crate::support::{Place, checkout};

/// It would empty the page if it were ever read as markup.
pub const HOSTILE: &str =
    "</script></pre><img src=x onerror=document.body.remove()><script>document.body.remove()</script>";

pub fn merged(mut table: Value, more: Value) -> Value {
    table.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    table
}

/// Writes the `run.json` of a finished run, with these fields.
pub fn run_folder(place: &Place, folder: &str, fields: Value) {
    let first = std::fs::read_to_string(checkout("tests/fixtures/format-1/run/run.json")).unwrap();
    let bare = merged(serde_json::from_str(&first).unwrap(), json!({ "funnel": {}, "subjects": {} }));
    place.write(&format!("{folder}/run.json"), merged(bare, fields).to_string());
}

pub fn write_rows(place: &Place, file: &str, rows: &[Value]) {
    place.write(file, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
}

/// Writes a patch that adds one line, and beside it a gate that passes and one with this log. Gives the patch's path.
pub fn evidence(place: &Place, run: &str, patch: &str, added: &str, gate: (&str, bool), log: &str) -> String {
    let folder = patch.rsplit_once('/').unwrap().0;
    let gates = json!([
        { "name": "builds", "ok": true, "stage": null, "log": null },
        { "name": gate.0, "ok": gate.1, "stage": null, "log": format!("{folder}/gate.log") },
    ]);
    place.write(
        &format!("{run}/{patch}"),
        format!("--- a/a.py\n+++ b/a.py\n@@ -7,2 +7,2 @@\n kept\n--- old\n+{added}\n"),
    );
    place.write(&format!("{run}/{folder}/gates.json"), gates.to_string());
    place.write(&format!("{run}/{folder}/gate.log"), log);
    patch.to_owned()
}
