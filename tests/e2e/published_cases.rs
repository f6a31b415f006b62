//! WitnessGym's published layout. The real cases are not at hand, so these are laid out from the Java example.

use serde_json::{Value, json};

use crate::support::{Place, bare, finish, text};

const STOCK: &str = "src/main/java/example/warehouse/Stock.java";
const PRODUCT: &str = "src/main/java/example/warehouse/Product.java";
const FLAGS: &str = "--set repeats=1 --sandbox bubblewrap";

/// A case whose snapshot is the example with some edits, each a path, the old text and the new.
fn publish(place: &Place, id: &str, edits: &[(&str, &str, &str)], fields: Value) {
    let snapshot = format!("release/cases/{id}/buggy_repo");
    place.copy("examples/warehouse", &snapshot);
    let git = |line: &str| {
        finish(bare("git").env("HOME", place.path("")).current_dir(place.path(&snapshot)).args(line.split(' ')))
            .ok()
            .stdout
    };
    git("init --quiet");
    git("add --all");
    edits.iter().for_each(|(path, old, new)| place.replace(&format!("{snapshot}/{path}"), old, new));
    place.write(&format!("release/cases/{id}/bug.patch"), git("diff"));
    std::fs::remove_dir_all(place.path(&format!("{snapshot}/.git"))).unwrap();
    let usual = json!({
        "case_id": id, "repo_id": "warehouse", "dimension": "", "trace_bucket": "short", "trace_id": "example.warehouse.StockTest",
        "official_test_path": "src/test/java/example/warehouse/StockTest.java", "official_test_class": "example.warehouse.StockTest",
        "verify_cmd": ["./mvnw", "-q", "-Dtest=example.warehouse.StockTest", "test"], "pattern_id": "logic_predicate_inversion_in_guard",
        "transform_depth": 1, "transform_ids": ["t_call_stack_deepen_v1"], "expected_verify_rc": 1,
    });
    place.write(&format!("release/cases/{id}/case.json"), format!("{:#}\n", crate::fare::changed(&usual, fields)));
}

fn column(place: &Place, file: &str, pointers: &[&str]) -> Value {
    let brief =
        |row: &Value| pointers.iter().map(|name| row.pointer(name).cloned().unwrap_or_default()).collect::<Value>();
    place.rows(file).iter().map(brief).collect()
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn cases_in_the_published_layout_are_imported_verified_scored_and_solved() {
    let place = Place::new();
    let helper = "private boolean lacks(int amount, int available) {\n        return amount <= available;\n    }\n\n    public int deliveries()";
    let guard = [(STOCK, "amount > available", "lacks(amount, available)"), (STOCK, "public int deliveries()", helper)];
    publish(&place, "a-guard", &guard, json!({}));
    let three = ["t_rare_profile_gate_v1", "t_call_stack_deepen_v1", "t_private_adapter_layer_v1"];
    let typo = json!({
        "pattern_id": "codeql_java_hashcode-typo", "official_test_class": "example.warehouse.ProductTest",
        "trace_bucket": "midlong", "transform_depth": 3, "transform_ids": three,
    });
    publish(&place, "b-typo", &[(PRODUCT, "@Override\n    public int hashCode", "public int hashcode")], typo);
    publish(&place, "c-harmless", &[(STOCK, "amount <= 0", "amount < 1")], json!({}));
    publish(&place, "d-drifted", &guard[..], json!({}));
    place.replace(&format!("release/cases/d-drifted/buggy_repo/{PRODUCT}"), "31 *", "37 *");
    publish(&place, "e-no-test", &guard[..], json!({ "official_test_class": "example.NoSuchTest" }));
    publish(&place, "f-misfit", &guard[..], json!({}));
    place.replace("release/cases/f-misfit/bug.patch", "-        if (amount > available)", "-        while (other)");
    publish(&place, "g-unknown", &guard[..], json!({ "pattern_id": "other" }));

    let import = format!("run import-witnessgym --set release=release {FLAGS}");
    place
        .run(&format!("{import} --out bench"))
        .exits(1)
        .says("2 of the 6 cases were kept")
        .says("case.json/pattern_id");
    let names = ["/id", "/bug_type", "/context/bucket", "/location/path", "/transforms/0", "/withheld"];
    let [product, stock] = ["Product", "Stock"].map(|name| format!("example.warehouse.{name}Test"));
    let cases = column(&place, "bench/cases.jsonl", &names);
    assert_eq!(cases[0], json!(["a-guard", "guard-inversion", "short", STOCK, "helper-call-insertion", [stock]]));
    assert_eq!(cases[1], json!(["b-typo", "hashcode-typo", "mid-long", PRODUCT, "rare-input-path", [product, stock]]));
    let refusals = column(&place, "bench/rejected.jsonl", &["/gate"]);
    assert_eq!(refusals, json!([["witness-fails"], ["like-snapshot"], ["usable-witness"], ["fits-project"]]));

    // A checkout gives the same cases, and needs no snapshots.
    place.copy("examples/warehouse", "clean");
    for id in ["c-harmless", "d-drifted", "e-no-test", "f-misfit", "g-unknown", "a-guard/buggy_repo"] {
        std::fs::remove_dir_all(place.path(&format!("release/cases/{id}"))).unwrap();
    }
    place
        .run(&format!("{import} --set checkouts={{shop='clean'}} --out other"))
        .exits(2)
        .says("the projects are: warehouse");
    place.run(&format!("{import} --set checkouts={{warehouse='clean'}} --out other")).ok();
    assert_eq!(place.read("other/cases.jsonl"), place.read("bench/cases.jsonl"));

    std::fs::remove_dir_all(place.path("release")).unwrap();
    place.run("verify bench --sandbox bubblewrap").ok().says("2 of 2 replayed cases confirmed");
    place.write("lib/agents/reader.toml", "description = ''\ncommand = ['cat', '{{ prompt_file }}']");
    let sets =
        "--library lib --set benchmark=bench --set agents=oracle,reader --set attempts=1 --set tell_location=line";
    place.run(&format!("run evaluate-witnessgym {sets} {FLAGS} --out scores")).ok().says("Table 3 percent by setting");
    let output = place.json("scores/run.json")["output"].clone();
    let line =
        |agent: &str, rate: f64| json!({ "agent": agent, "cases": 2, "NoEC": rate, "WithEC": rate, "Average": rate });
    assert_eq!(output["table_3_percent_by_setting"], json!([line("oracle", 100.0), line("reader", 0.0)]));
    assert_eq!(output["all_grades"][0]["strict"], 1.0);
    let row = place.rows("scores/results.jsonl").remove(2);
    let prompt = place.read(&format!("scores/{}", text(&row["transcripts"][0])));
    assert!(
        prompt.contains(&format!("Where: in {STOCK}\n")) && prompt.contains("steps: helper-call-insertion."),
        "{prompt}"
    );
    assert_eq!(json!([row["told"]["location"], row["location"]["path"]]), json!(["files", STOCK]));

    place.run(&format!("run solve --set tasks=bench --set agents=oracle,nop --set sample=1 {FLAGS} --out solved")).ok();
    assert_eq!(column(&place, "solved/results.jsonl", &["/outcome"]), json!([["pass"], ["fail"]]));
    let labels = column(&place, "solved/results.jsonl", &["/bug_type", "/location/path"]);
    assert!([json!(["guard-inversion", STOCK]), json!(["hashcode-typo", PRODUCT])].contains(&labels[0]), "{labels}");
}
