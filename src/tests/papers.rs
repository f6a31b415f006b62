//! Results that are shaped like the papers' go through the shipped flows, and give the papers' tables.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;

use super::folder::Folder;
use crate::engine::Primitives;
use crate::source::{At, Json};
use crate::steps::CrossTable;
use crate::template::{self, Value};

/// `cross_table` is the real one, and `rows` reads from here by its file's name.
struct Results(Json);

#[async_trait::async_trait(?Send)]
impl Primitives for Results {
    async fn call(&self, name: &str, inputs: Value, _: &str, _: &At) -> Result<Value> {
        let inputs = template::to_json(&inputs)?;
        Ok(match name {
            "rows" => template::value(&self.0[inputs["file"].as_str().unwrap()]),
            "cross_table" => template::value(&json!(serde_json::from_value::<CrossTable>(inputs)?.lines()?)),
            other => bail!("`{other}` is not played"),
        })
    }
}

fn output(spec: &str, files: Json) -> Json {
    Folder::of(spec).run_with(Arc::new(Results(files))).unwrap_or_else(|error| panic!("{error:#}")).0
}

fn columns(table: &Json, names: &[&str]) -> Json {
    table.as_array().unwrap().iter().map(|line| names.iter().map(|name| line[name].clone()).collect::<Json>()).collect()
}

fn witnessgym_tables(rows: Vec<Json>) -> Json {
    let spec = "include = ['flows/witnessgym-tables.toml']
        output = '{{ tables }}'
        steps.rows = { uses = 'rows', with.file = 'rows' }
        steps.tables = { uses = 'witnessgym_tables', forward = ['rows'], with.outcome = 'differential' }";
    let tables = output(spec, json!({ "rows": rows }));
    assert!(crate::report::output::sections(&tables).is_some(), "they are not shown as tables");
    tables
}

/// One agent's rows in one setting, on `cases` cases like `case`. Of those that do not pass, one is an error.
fn scored(case: &Json, cases: usize, agent: usize, setting: &str, passes: usize) -> Vec<Json> {
    let row = |at: usize| {
        let mut row = case.clone();
        row["case"] = format!("{} {} {} {at}", case["bug_type"], case["context"]["bucket"], case["depth"]).into();
        row["agent"] = format!("A{}", agent + 1).into();
        row["setting"] = setting.into();
        row["differential"] = ["pass", "error", "fail"][(at + 1).saturating_sub(passes).min(2)].into();
        row
    };
    (0..cases).map(row).collect()
}

fn case(group: &str, bug_type: &str, bucket: &str, depth: usize) -> Json {
    let measures =
        json!({ "lines": 20 * depth, "hunks": 2, "files": 1, "accumulation": null, "retention": 1, "similarity": 0.5 });
    let context = json!({ "bucket": bucket });
    json!({ "group": group, "bug_type": bug_type, "category": "logic", "context": context, "depth": depth, "measures": measures })
}

#[test]
fn nine_hundred_cases_give_witnessgyms_table_3() {
    let passes = [[604, 636], [514, 556], [414, 448], [398, 428], [272, 304], [154, 174]];
    let (case, mut rows) = (case("open", "guard-inversion", "short", 3), Vec::new());
    for (agent, [without, with]) in passes.into_iter().enumerate() {
        rows.extend(scored(&case, 900, agent, "NoEC", without));
        rows.extend(scored(&case, 900, agent, "WithEC", with));
    }
    let tables = witnessgym_tables(rows);
    let expected = json!([
        ["A1", 900, 67.1, 70.7, 68.9],
        ["A2", 900, 57.1, 61.8, 59.4],
        ["A3", 900, 46.0, 49.8, 47.9],
        ["A4", 900, 44.2, 47.6, 45.9],
        ["A5", 900, 30.2, 33.8, 32.0],
        ["A6", 900, 17.1, 19.3, 18.2],
    ]);
    assert_eq!(
        columns(&tables["table_3_percent_by_setting"], &["agent", "cases", "NoEC", "WithEC", "Average"]),
        expected
    );
    assert_eq!(tables["table_4_successes_by_bug_type"], json!([]), "an open case is in no controlled subset");
}

/// For each agent, long and then short contexts, each as WithEC/NoEC; and the gains of Figure 3.
const TABLE_4: [(&str, &str, [i8; 6]); 10] = [
    ("identical-comparison", "18/17 22/21 17/14 19/16 14/10 15/15 11/11 15/13 9/7 10/9 4/4 6/5", [4, 12, 8, 4, 6, 2]),
    ("equals-typo", "18/15 21/21 14/13 16/18 12/13 15/13 10/10 12/11 8/7 9/10 5/3 6/5", [6, -2, 2, 2, 0, 6]),
    ("hashcode-typo", "16/13 18/17 16/11 19/14 10/9 15/12 11/8 13/14 7/6 10/7 4/4 5/5", [8, 20, 8, 4, 8, 0]),
    ("missing-hashcode", "14/14 19/17 15/13 16/15 10/11 15/13 9/9 14/10 8/6 10/7 4/3 5/4", [4, 6, 2, 8, 10, 4]),
    (
        "inconsistent-equals-hashcode",
        "17/15 18/20 13/12 18/17 12/9 12/13 12/9 13/11 6/6 10/9 3/4 5/4",
        [0, 4, 4, 10, 2, 0],
    ),
    ("null-dereference", "19/16 23/23 14/13 19/15 9/9 12/11 11/9 13/12 9/8 10/11 7/6 8/6", [6, 10, 2, 6, 0, 6]),
    ("null-element", "16/16 20/17 14/12 16/17 10/8 12/11 8/7 11/10 8/6 11/8 5/4 8/8", [6, 2, 6, 4, 10, 2]),
    ("guard-inversion", "16/14 18/16 13/13 17/14 13/10 17/13 12/9 14/13 7/7 8/8 4/3 5/5", [8, 6, 14, 8, 0, 2]),
    ("skipped-counter", "16/18 23/20 15/12 21/17 12/12 15/15 12/12 17/16 8/5 10/8 4/4 5/5", [2, 14, 0, 2, 10, 0]),
    ("collection-misrouting", "15/12 17/18 11/11 13/15 12/12 14/15 12/11 14/13 6/6 8/7 4/3 5/5", [4, -4, -2, 4, 2, 2]),
];

#[test]
fn five_hundred_cases_give_witnessgyms_table_4_and_figure_3() {
    let cells = [("long", "WithEC"), ("long", "NoEC"), ("short", "WithEC"), ("short", "NoEC")];
    let (mut rows, mut expected) = (Vec::new(), Vec::new());
    for (bug_type, line, _) in TABLE_4 {
        let passes: Vec<usize> = line.split([' ', '/']).map(|count| count.parse().unwrap()).collect();
        for (agent, passes) in passes.chunks(cells.len()).enumerate() {
            for ((bucket, setting), passes) in cells.into_iter().zip(passes) {
                rows.extend(scored(&case("by-type", bug_type, bucket, 3), 25, agent, setting, *passes));
            }
            expected.push(json!([bug_type, format!("A{}", agent + 1), 50, passes[0], passes[1], passes[2], passes[3]]));
        }
    }
    // None of these is in the subset.
    for (group, bucket, depth) in [("open", "long", 3), ("by-type", "mid-long", 3), ("by-type", "long", 5)] {
        rows.extend(scored(&case(group, "equals-typo", bucket, depth), 30, 0, "NoEC", 30));
    }
    let tables = witnessgym_tables(rows);
    let names = ["bug_type", "agent", "cases", "long · WithEC", "long · NoEC", "short · WithEC", "short · NoEC"];
    assert_eq!(columns(&tables["table_4_successes_by_bug_type"], &names), json!(expected));
    let agents = ["A1 · WithEC", "A2 · WithEC", "A3 · WithEC", "A4 · WithEC", "A5 · WithEC", "A6 · WithEC"];
    let gains = TABLE_4.map(|(_, _, gains)| gains.map(f64::from));
    assert_eq!(columns(&tables["figure_3_points_gained_with_context"], &agents), json!(gains));
}

#[test]
fn four_hundred_cases_give_the_first_agents_line_of_witnessgyms_tables_7_and_8() {
    // Under NoEC, by bucket and then depth. The paper has only the sums.
    let passes = [[22, 20, 19, 19], [20, 18, 17, 17], [18, 16, 15, 15], [16, 13, 11, 8]];
    let mut rows = Vec::new();
    for (bucket, passes) in ["short", "mid-short", "mid-long", "long"].into_iter().zip(passes) {
        for (depth, passes) in [1, 3, 5, 10].into_iter().zip(passes) {
            rows.extend(scored(&case("by-context-and-depth", "guard-inversion", bucket, depth), 25, 0, "NoEC", passes));
        }
    }
    let tables = witnessgym_tables(rows);
    let line = |name: &str| tables[name][0].as_object().unwrap().values().cloned().collect::<Json>();
    assert_eq!(line("table_7_percent_by_context"), json!(["A1", 400, 80.0, 72.0, 64.0, 48.0]));
    assert_eq!(line("table_7_points_from_short"), json!(["A1", -8.0, -16.0, -32.0]));
    assert_eq!(line("table_8_percent_by_depth"), json!(["A1", 400, 76.0, 67.0, 62.0, 59.0]));
    assert_eq!(line("table_8_points_from_depth_1"), json!(["A1", -9.0, -14.0, -17.0]));
    assert_eq!(line("table_9_patches_by_depth"), json!([1, 100, 20.0, 2.0, 1.0, null, 1.0, 0.5]));
}

const AUDITS: &str = "include = ['flows/audit-tables.toml']
    output = { each = '{{ of_each }}', light = '{{ of_light }}', unshared = '{{ unshared }}', shared = '{{ shared }}' }
    steps.ours = { uses = 'rows', with.file = 'lightweight' }
    steps.theirs = { uses = 'rows', with.file = 'per-trial' }
    steps.of_light = { uses = 'audit_tables', with.rows = '{{ ours }}' }
    steps.of_each = { uses = 'audit_tables', with.rows = '{{ theirs }}' }
    steps.shared = { uses = 'modes_compared', forward = ['ours', 'theirs'] }
    steps.unshared = { uses = 'modes_compared_unshared', forward = ['ours', 'theirs'] }";

/// Tables 3 and 6: tasks, the underspecified ones, passing trials, and those refuted per trial, by the lightweight mode and by both.
const AUDITED: [(&str, [usize; 6]); 3] = [
    ("DeepSWE", [113, 29, 2848, 1240, 1822, 902]),
    ("SkillsBench", [13, 3, 55, 10, 31, 8]),
    ("SWE-Marathon", [2, 2, 28, 15, 10, 6]),
];

#[test]
fn the_same_trials_give_testjacks_rate_without_sharing_and_with_it() {
    let (mut per_trial, mut lightweight) = (Vec::new(), Vec::new());
    for (benchmark, [tasks, underspecified, passing, alone, light, both]) in AUDITED {
        for trial in 0..passing {
            let by_own_audit = trial < alone;
            let by_lightweight = (alone - both..alone - both + light).contains(&trial);
            let row = |mode: &str, refuted: bool, own: Option<bool>| {
                json!({
                    "benchmark": benchmark, "case": format!("{benchmark} {}", trial % tasks), "trial": trial, "model": "m",
                    "outcome": if refuted { "fail" } else { "pass" }, "passing": true, "cost": 1, "mode": mode, "refuted": refuted,
                    "refuted_by_own_audit": own, "task_is_underspecified": trial % tasks < underspecified,
                })
            };
            // Our per-trial mode shares its witnesses too.
            per_trial.push(row("per-trial", by_own_audit || by_lightweight, Some(by_own_audit)));
            lightweight.push(row("lightweight", by_lightweight, None));
        }
    }
    let output = output(AUDITS, json!({ "per-trial": per_trial, "lightweight": lightweight }));
    let total = |audit: &str| {
        columns(&output[audit]["by_benchmark"], &["passing", "refuted_percent", "unshared_percent"])[3].clone()
    };
    assert_eq!([total("each"), total("light")], [json!([2931, 75.5, 43.2]), json!([2931, 63.6, null])]);
    let compared = columns(
        &json!([output["unshared"], output["shared"]]),
        &["refuted_there", "recall_percent", "precision_percent"],
    );
    assert_eq!(compared, json!([[1265, 72.4, 49.2], [2212, 84.2, 100.0]]));
    let underspecified = columns(&output["light"]["underspecified_tasks"], &["audited", "underspecified", "percent"]);
    assert_eq!(underspecified, json!([[113, 29, 25.7], [13, 3, 23.1], [2, 2, 100.0], [128, 34, 26.6]]));
}
