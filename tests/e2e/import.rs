//! Reading tasks, and writing them out as tables.

use serde_json::{Value, json};

use crate::fare::{self, FAILING, PASSING, changed, lines};
use crate::support::{Place, from_rig, text};

/// With this spelling, a test's command gets no engine.
const NO_ENGINE: &str = "--sandbox=docker";

fn imported(place: &Place, source: &str) -> Vec<Value> {
    place.run(&format!("import {source} --out read.jsonl")).ok();
    place.rows("read.jsonl").iter().map(|it| changed(it, json!({ "origin": null }))).collect()
}

fn as_csv(rows: &[Value], delimiter: u8, list: impl Fn(&Value) -> String) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(rows[0].as_object().unwrap().keys()).unwrap();
    for row in rows {
        let cells = row.as_object().unwrap().values().map(|it| it.as_str().map_or_else(|| list(it), str::to_owned));
        writer.write_record(cells).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn a_data_set_reads_the_same_however_it_was_saved() {
    let place = Place::new();
    let row = fare::row(&place);
    let rows = [row.clone(), changed(&row, json!({ "instance_id": "city__fare-2", "PASS_TO_PASS": [] }))];
    let expected = imported(place.write("clean.jsonl", lines(&rows)), "clean.jsonl");
    assert_eq!(json!([expected[0]["pass_to_pass"], expected[1]["extra"]["version"]]), json!([PASSING, "2.20"]));

    let python = |list: &Value| list.to_string().replace('"', "'");
    let (commas, jsonl) = (as_csv(&rows, b',', Value::to_string), lines(&rows));
    let with_lists = |spell: &dyn Fn(&Value) -> String| {
        lines(&rows.clone().map(|it| {
            changed(
                &it,
                json!({ "FAIL_TO_PASS": spell(&it["FAIL_TO_PASS"]), "PASS_TO_PASS": spell(&it["PASS_TO_PASS"]) }),
            )
        }))
    };
    let wide: Vec<u8> = format!("\u{feff}{commas}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}\r\n{}\r\n", jsonl.replace('\n', "\r\n\r\n")),
        with_lists(&Value::to_string),
        with_lists(&python),
        format!("{:#}", json!(rows)).replace('\n', "\r\n"),
        json!({ "city__fare-1": rows[0], "city__fare-2": rows[1] }).to_string(),
        format!("\u{feff}{}", commas.replace('\n', "\r\n")),
        format!("Our tasks;;\r\n\r\n{};;;\n\n", as_csv(&rows, b';', python)),
        as_csv(&rows, b'\t', python),
    ];
    let latin: Vec<u8> = commas.chars().map(|it| it as u8).collect();
    for (index, bytes) in texts.map(String::into_bytes).into_iter().chain([wide, latin]).enumerate() {
        assert_eq!(imported(place.write("saved", bytes), "saved"), expected, "variant {index}");
    }
}

#[test]
fn a_bad_row_is_reported_with_its_line_and_the_others_go_on() {
    let place = Place::new();
    let row = fare::row(&place);
    let bad = [changed(&row, json!({ "patch": null })), changed(&row, json!({ "FAIL_TO_PASS": "['a" }))];
    place.write("a.jsonl", format!("{{\"instance_id\": \n\n{}7\n{row}\n", lines(&bad)));
    let ran = place.run("import a.jsonl").exits(1).says("1 tasks are in tasks.jsonl; 4 could not be read");
    ran.says("a.jsonl:1: broken JSON")
        .says("a.jsonl:3: it has no text in `patch`")
        .says("a.jsonl:4: `FAIL_TO_PASS` is not a list")
        .says("a.jsonl:5:");

    let csv = format!("Title\r\n{}\r\n\r\n", as_csv(std::slice::from_ref(&row), b',', Value::to_string));
    place.write("b.csv", format!("{csv}\"two\nlines\",short\r\n"));
    place.run("import b.csv").exits(1).says(&format!("b.csv:{}: it has 2 cells", csv.lines().count() + 1));
    place
        .write("c.json", format!("[\n{row},\n{{\"a\": tru}}]"))
        .run("import c.json")
        .exits(1)
        .says("c.json:3: broken JSON");
    place.write("d.parquet", "PAR1 and no more").run("import d.parquet").exits(2).says("cannot read d.parquet");
    place.write("e.txt", "words").run("import e.txt").exits(2).says("it is not JSON or Parquet");
    assert_eq!(place.rows("tasks.jsonl").len(), 1);
}

#[test]
fn every_format_gives_the_one_model() {
    let place = Place::new();
    let row = fare::row(&place);
    let others = fare::in_other_formats(&place, &row);
    place.write("in/a.jsonl", lines(&[others[0].clone(), others[3].clone()]));
    place
        .write("in/b.csv", as_csv(&others[1..2], b',', Value::to_string))
        .write("in/c.csv", as_csv(&others[2..3], b',', Value::to_string));
    place
        .write("in/d/repo/fare.py", fare::CODE)
        .write("in/d/fix.patch", text(&row["patch"]))
        .write("in/d/statement.md", "\u{feff}Six\r\n");
    place
        .write("in/e/task.toml", "[environment]\ndocker_image = 'x'\n[metadata]\nlanguage = 'go'")
        .write("in/e/instruction.md", "Do");
    place.write("fare/fare.py", fare::fixed()).write("fare/tests/test_new.py", "");
    for it in ["add --all", "commit --quiet --message=Free"] {
        fare::git(&place, it);
    }
    place.run("import in fare@HEAD").ok();
    let tasks = place.rows("tasks.jsonl");
    let brief = |it: &Value| {
        json!([it["origin"]["format"], it["statement"].as_str().unwrap().lines().next(), it["fail_to_pass"]])
    };
    let child = "A child of six, \"né\" in May;";
    let expected = json!([
        ["swe-smith", "Too cheap.", [PASSING[0]]],
        ["multi-swe-bench", "Six", [FAILING]],
        ["swe-polybench", child, [FAILING]],
        ["tdd-bench", child, []],
        ["folder", "Six", []],
        ["harbor", "Do", []],
        ["commit", "Free", []],
    ]);
    assert_eq!(tasks.iter().map(brief).collect::<Value>(), expected);
    assert!(
        text(&tasks[0]["patch"]).contains("-    return 30\n+    return 300\n")
            && tasks[0]["setup_patch"] == others[0]["patch"]
    );
    assert_eq!(
        json!([tasks[1]["id"], tasks[1]["environment"]["image"]]),
        json!(["city__fare-4", "mswebench/city_m_fare:pr-4"])
    );
    assert_eq!(json!([tasks[6]["patch"], tasks[6]["base"]]), json!([row["patch"], row["base_commit"]]));
    assert!(text(&tasks[6]["test_patch"]).contains("tests/test_new.py"));
}

#[test]
fn tables_come_back_whole_and_hold_no_formula() {
    let place = Place::new();
    let row = fare::row(&place);
    let patch = fare::patch(&place, &[("NOTES", "a\r\nc\r\n")]);
    let rows = [
        changed(&row, json!({ "problem_statement": "=1+1", "patch": patch })),
        changed(&row, json!({ "instance_id": "b", "problem_statement": "'-x" })),
    ];
    let expected = imported(place.write("in.jsonl", lines(&rows)), "in.jsonl");
    for format in ["jsonl", "csv", "parquet", "swe-bench"] {
        place.run(&format!("export in.jsonl --format {format}")).ok();
        assert_eq!(imported(&place, &format!("export/{format}")), expected, "{format}");
        assert!(place.read(&format!("export/{format}/README.md")).contains("| `city/fare` | 2 |"));
    }
    assert!(place.read("export/csv/test.csv").contains(",'=1+1,"));
    assert_eq!(place.rows("export/swe-bench/test.jsonl"), rows);
    let first = place.rows("export/jsonl/test.jsonl").remove(0);
    assert_eq!([first.get("commit"), first.get("bug_type")], [Some(&row["base_commit"]), Some(&Value::Null)]);
    place.run("export in.jsonl --format csv --out fare").exits(2).says("is not an export");
}

/// Its tests are not run, since there is no engine.
#[test]
fn a_case_has_columns_for_its_bug_and_its_commit() {
    let place = Place::new();
    place.copy("tests/fixtures/format-1/run", "run").copy("tests/fixtures/format-1/subject", "fare");
    place.replace("run/cases.jsonl", r#""transforms":[]"#, r#""transforms":["a","b"]"#);
    let commit = || {
        fare::git(&place, "add --all");
        fare::git(&place, "commit --quiet --message=More");
        json!(fare::git(&place, "rev-parse HEAD").trim())
    };
    let labels = || {
        place.run(&format!("export run --format jsonl --subject fare --out rows {NO_ENGINE}")).ok();
        let row = place.rows("rows/test.jsonl").remove(0);
        ["bug_type", "location", "depth", "commit"].map(|name| row.get(name).unwrap().clone())
    };
    assert_eq!(json!(labels()), json!(["guard-inversion", "src/lib.rs:2", 2, null]));
    fare::git(&place, "init --quiet");
    let head = commit();
    assert_eq!(labels()[3], head);

    let (rows, tasks) = (place.rows("rows/test.jsonl"), imported(&place, "rows"));
    assert_eq!(json!([tasks[0]["extra"]["location"]["line"], tasks[0]["extra"].get("depth")]), json!([2, null]));
    for format in ["csv", "parquet"] {
        place.run(&format!("export rows --format {format}")).ok();
        assert_eq!(imported(&place, &format!("export/{format}")), tasks, "{format}");
        place.run(&format!("export export/{format} --format jsonl")).ok();
        assert_eq!(place.rows("export/jsonl/test.jsonl"), rows, "{format}");
    }
    assert!(place.read("export/csv/test.csv").contains(&format!(",guard-inversion,src/lib.rs:2,2,{}\n", text(&head))));
    place.replace("rows/test.jsonl", r#""depth":2"#, r#""depth":7"#);
    assert_eq!(imported(&place, "rows")[0]["extra"]["depth"], 7);

    place.write("fare/NEWS", "Later work.");
    let later = commit();
    assert_eq!(labels()[3], Value::Null);
    place.replace("run/run.json", "/home/user/subject", "pinned");
    place.write(
        "run/library/subjects/pinned.toml",
        format!("description = ''\ngit = {{ url = 'none', rev = {later} }}"),
    );
    assert_eq!(labels()[3], later);
    place.replace("run/run.json", "\"pinned\"", &format!("\"./gone@{}\"", text(&head)));
    assert_eq!(labels()[3], head);
}

#[test]
#[ignore = "needs PIPELINE_SAMPLES"]
fn samples_of_swe_bench_export_with_no_field_changed() {
    use parquet::file::reader::SerializedFileReader;
    let (place, folder) = (Place::new(), format!("{}/swe-bench", from_rig("PIPELINE_SAMPLES")));
    let read = |name| {
        let file = std::fs::File::open(format!("{folder}/SWE-bench_{name}.parquet")).unwrap();
        SerializedFileReader::new(file).unwrap().into_iter().map(|it| it.unwrap().to_json_value())
    };
    let original: Vec<Value> = ["Lite_dev", "Multilingual_test"].into_iter().flat_map(read).collect();
    assert!(original.len() == 323 && original.iter().any(|it| text(&it["test_patch"]).contains('\r')));
    place.run(&format!("export {folder} --format csv")).ok();
    place.run("export export/csv --format swe-bench").ok();
    assert!(place.rows("export/swe-bench/test.jsonl") == original);
}
