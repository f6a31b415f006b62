//! Chains of transformations, and designs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{EXAMPLE_TYPES, Place, bare, checkout, finish, text};

const SANDBOX: &str = "--sandbox bubblewrap";

/// Saves each TOML block of the guide where the text before it says.
fn library_of_the_guide(place: &Place) {
    let guide = std::fs::read_to_string(checkout("docs/bug-types.md")).unwrap();
    let parts: Vec<&str> = guide.split("```toml\n").collect();
    for pair in parts.windows(2) {
        let path = pair[0].rsplit("`mine/").next().unwrap().split('`').next().unwrap();
        place.write(&format!("mine/{path}"), pair[1].split("```").next().unwrap());
    }
}

/// The line that a case's location names, after its patch.
fn line_at_location(place: &Place, out: &str, case: &Value) -> String {
    let copy = format!("copy-{}", text(&case["id"]));
    place.copy("examples/warehouse", &copy);
    let patch = place.path(&format!("{out}/{}", text(&case["patch"])));
    finish(bare("git").arg("apply").arg(patch).current_dir(place.path(&copy))).ok();
    let source = place.read(&format!("{copy}/{}", text(&case["location"]["path"])));
    source.lines().nth(case["location"]["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned()
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn chains_hold_on_java_and_the_guides_files_work() {
    let place = Place::new();
    let run = |more: &str| place.run(&format!("run construct --set subject=example-java {more}"));
    run(&format!("--set cases=20 --set depth=5 {EXAMPLE_TYPES} --out deep")).ok();
    let summary = place.json("deep/run.json");
    assert_eq!([&summary["bug_types"], &summary["transforms"]].map(|it| it.as_object().unwrap().len()), [9, 10]);
    // The tenth type's sites are all in short methods, which have no room for five steps.
    let rejected = place.rows("deep/rejected.jsonl");
    let tenth = rejected.iter().filter(|it| it["bug_type"] == "inconsistent-equals-hashcode");
    assert_eq!(tenth.filter(|it| it["gate"] == "has-room" || it["gate"] == "deep-enough").count(), 3);
    let cases = place.rows("deep/cases.jsonl");
    for case in &cases {
        assert_eq!(case["transforms"].as_array().unwrap().len(), 5);
        assert!(case["measures"]["accumulation"].as_f64().unwrap() > 1.0);
        assert!(place.read(&format!("deep/{}", text(&case["untransformed_patch"]))).len() < 1000);
    }
    let followed: Vec<_> =
        cases.iter().filter(|case| case["rule"] == "rotate-index" || case["rule"] == "insert-at-front").collect();
    assert!(!followed.is_empty());
    for case in followed {
        let line = line_at_location(&place, "deep", case);
        assert!(line.contains("+ 1) %") || line.contains("add(0, "), "{line}");
    }
    place.run("verify deep --sample 4").ok();

    library_of_the_guide(&place);
    place.run("check mine").ok().says("3 files");
    run("--library mine --set bug_types=inclusive-bound --set cases=2").ok();
    run("--library mine --set bug_types=guard-inversion --set cases=9 --set depth=1 --set sequence=named-condition --out own")
        .exits(1)
        .says("is in a constructor");
    assert_eq!(place.rows("own/cases.jsonl")[0]["transforms"], json!(["named-condition"]));
}

/// One run does for both, since Maven's downloads and the baseline take most of its time.
#[test]
fn a_small_design_is_filled_with_a_java_chain_that_maven_confirms() {
    let place = Place::new();
    let spec = r#"
        description = ""
        include = ["flows/design.toml"]
        set = { subjects = ["example-java"], variants = 1 }
        steps.design.value = [{ name = "small", cases = 1, bug_types = ["guard-inversion"], depths = [0, 3] }]"#;
    place.write("design.toml", spec).run("run design.toml --out out").ok().says("has a resident runner");
    let mut cases = place.rows("out/cases.jsonl");
    let depth = |case: &Value| case["transforms"].as_array().unwrap().len();
    cases.sort_by_key(depth);
    assert_eq!(cases.iter().map(depth).collect::<Vec<_>>(), [0, 3]);
    let patch = |field: &str| place.read(&format!("out/{}", text(&cases[1][field])));
    assert!(patch("patch").len() > patch("untransformed_patch").len());
    place.run("verify out").ok().says("2 of 2");
}

#[test]
fn a_step_that_mends_the_bug_or_breaks_a_test_is_dropped() {
    let place = Place::new();
    let operator = r#"
        description = "Every rewrite but the last does harm."
        family = "test"
        [[languages.rust.rules]]
        name = "any"
        match = { pattern = "let odd = $_;" }
        each.code = [
            "let odd = missing;",
            "let odd = cents % ways; return if odd == 2 { vec![34, 34, 33] } else { shares };",
            "let odd = cents.rem_euclid(ways);",
        ]
        rewrite = "{{ code }}"
        examples = [{ before = "", after = "" }]"#;
    place.write("lib/transforms/careless.toml", operator);
    let line = "run quickstart --library lib --set bug_types=collection-misrouting --set sequence=careless --out out";
    place.run(&format!("{line} --set depth=1")).exits(1).says("too little code to transform");
    let cases = place.rows("out/cases.jsonl");
    assert_eq!(cases.len(), 1);
    assert!(place.read(&format!("out/{}", text(&cases[0]["patch"]))).contains("rem_euclid"));
}

const FEES: &str = "\
def fee(items: int) -> int:
    if items < 0:
        return 0
    return items * 2


def tax(cents: int) -> int:
    share = cents // 10 + 1
    return share
";
const BILLS: &str = "\
import fees


def bill(items: int) -> int:
    cents = fees.fee(items) + 5
    return cents


def tip(cents: int) -> int:
    share = cents // 20 + 1
    return share
";
const BILL_TESTS: &str = "\
import bills, fees
def test_a(): assert bills.bill(1) == 7
def test_b(): assert bills.bill(2) == 9
def test_c(): assert bills.bill(5) == 15
def test_d(): assert bills.bill(20) == 45
def test_tax(): assert fees.tax(50) == 6
def test_tip(): assert bills.tip(40) == 3
";

#[test]
fn a_rare_bug_is_hidden_by_callers_and_decoys_that_change_nothing() {
    let place = Place::new();
    place.write("shop/pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n");
    place.write("shop/fees.py", FEES).write("shop/bills.py", BILLS).write("shop/test_bills.py", BILL_TESTS);
    place.write("shop/test_tips.py", "import bills\ndef test_it(): assert bills.tip(0) == 1\n");
    // It fits `bill`, which calls the bug from another file, and `tax` and `tip`. It mends nothing, and breaks `tax`.
    let operator = r#"
        description = ""
        family = ""
        [[languages.python.rules]]
        name = ""
        match = { kind = "binary_operator", regex = '\+ \d$', inside.kind = "assignment" }
        rewrite = "({{ node }}){{ ' + 1' if function.name.text == 'tax' else '' }}"
        examples = [{ before = "", after = "" }]"#;
    place.write("lib/transforms/enclose.toml", operator);
    let sets = "--set bug_types=guard-inversion --set cases=1 --set sequence=rare-input-path,enclose --set repeats=0";
    let measure_all = "--set conditions_measured=12";
    place.run(&format!("run construct --set subject=shop {sets} {measure_all} --library lib --out out {SANDBOX}")).ok();

    let case = &place.rows("out/cases.jsonl")[0];
    assert_eq!(case["transforms"], json!(["rare-input-path", "enclose"]));
    assert_eq!(json!([case["rarity"], case["exposing"].as_array().unwrap().len()]), json!([0.75, 1]));
    assert_eq!(case["location"], json!({ "path": "fees.py", "line": 2, "function": "fee", "type": "" }));
    let tip = json!({ "path": "bills.py", "function": "tip", "type": "", "transforms": ["enclose"] });
    assert_eq!(case["decoys"], json!([tip]));
    let added = |field: &str| {
        let patch = place.read(&format!("out/{}", text(&case[field])));
        Vec::from_iter(patch.lines().filter_map(|line| line.strip_prefix("+    ")).map(str::to_owned))
    };
    assert_eq!(
        added("patch"),
        ["cents = (fees.fee(items) + 5)", "share = (cents // 20 + 1)", "if items < 0 or items == 1:"]
    );
    assert_eq!(added("untransformed_patch"), ["if items >= 0:"]);
    place.run(&format!("verify out {SANDBOX}")).ok().says("1 of 1");
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn a_step_may_rewrite_a_caller_but_not_break_the_witnesss_class_or_lose_a_deletion() {
    let place = Place::new();
    let run = |name: &str, bug_type: &str, rule: &str| {
        let head = "description = ''\nfamily = ''\n[[languages.java.rules]]\nname = ''\nexamples = [{ before = '', after = '' }]";
        place.write(&format!("lib/transforms/{name}.toml"), format!("{head}\n{rule}"));
        let sets =
            format!("--set subject=example-java --set bug_types={bug_type} --set sequence={name} --set decoys=0");
        place.run(&format!("run construct --library lib {sets} --out {name}")).exits(1);
        let rows = ["cases", "rejected"].map(|list| place.rows(&format!("{name}/{list}.jsonl"))).concat();
        let ending =
            |row: &Value| format!("{} {}", text(&row["location"]["function"]), row["gate"].as_str().unwrap_or("held"));
        rows.iter().map(ending).collect::<BTreeSet<_>>()
    };
    let in_caller = "match = { kind = 'method_invocation', regex = '^labels' }\nrewrite = '({{ node }})'";
    assert!(run("caller", "null-element", in_caller).contains("labels held"));

    // The witness, StockTest, fails already. Two more of its tests would fail after this.
    let harmful =
        "match = { kind = 'binary_expression', regex = '^before' }\nrewrite = '{{ node }} + (amount == 4 ? 9 : 0)'";
    assert!(run("harmful", "skipped-counter", harmful).contains("receive same-failures"));

    // With `total += gap` deleted, this would move the location to a method that has no `gap`.
    let neighbour = r#"
        match = { kind = "expression_statement", regex = "^total .= label" }
        edits = [
            { replace = "{{ node }}", with = "total = add(total, label);" },
            { after = "{{ function }}", with = "private int add(int total, String label) { {{ node }} return total; }" },
        ]"#;
    let endings = run("neighbour", "skipped-counter", neighbour);
    assert!(endings.contains("signLength has-room") && !endings.contains("add held"), "{endings:?}");
}

#[test]
fn a_mistake_in_a_design_is_refused_before_any_subject_is_built() {
    for (quota, expected) in [
        ("depths = [1, 1]", "has the cell `q: guard-inversion, depth 1` twice"),
        ("depths = [1], buckets = ['shrt']", "shrt"),
        ("depths = [1], subjects = ['example-rost']", "did you mean `example-rust`?"),
        ("depths = [2], sequences.2 = ['nested-data-access']", "has 1 operators for depth 2"),
        ("depths = [1], sequences.one = ['nested-data-access']", "has 0 operators for depth 1"),
        ("depths = [1], sequences.1 = ['nested-data-acess']", "did you mean `nested-data-access`?"),
    ] {
        let place = Place::new();
        let head = "description = ''\ninclude = ['flows/design.toml']\nset.subjects = ['example-rust']";
        let design = format!("[{{ name = 'q', cases = 1, bug_types = ['guard-inversion'], {quota} }}]");
        place.write("design.toml", format!("{head}\nsteps.design.value = {design}"));
        place.run("run design.toml --out out").exits(2).says(expected);
        assert_eq!(place.json("out/run.json")["subjects"], json!({}));
    }
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_design_is_filled_from_its_subjects_and_names_the_cells_it_cannot_fill() {
    let place = Place::new();
    let spec = r#"
        description = ""
        include = ["flows/design.toml"]
        set = { subjects = ["example-rust", "other"], variants = 2 }
        steps.design.value = [
            { name = "plain", cases = 4, bug_types = ["guard-inversion"], depths = [0, 1], buckets = ["short"] },
            { name = "absent", cases = 1, bug_types = ["skipped-counter"], depths = [0], buckets = ["long"] },
        ]"#;
    place.write("design.toml", spec).copy("examples/ledger", "other");
    for file in ["other/src/book.rs", "other/src/money.rs"] {
        place.write(file, format!("// Another project.\n{}", place.read(file)));
    }
    place
        .run("run design.toml --out out")
        .exits(1)
        .says("absent: skipped-counter, depth 0, long: 0 of 1; 0 sites fit it");
    assert_eq!(place.json("out/run.json")["shortfalls"].as_array().unwrap().len(), 1);
    let cases = place.rows("out/cases.jsonl");
    let distinct = |field: &str| cases.iter().map(|case| case[field].to_string()).collect::<BTreeSet<_>>().len();
    assert_eq!((cases.len(), distinct("subject")), (8, 2));
    assert_eq!(cases.iter().filter(|case| case["transforms"] == json!([])).count(), 4);
    place.run("run design.toml --out part --set sample=3");
    let part = place.json("part/run.json");
    assert_eq!(part["counts"]["cases"].as_u64().unwrap() as usize + part["shortfalls"].as_array().unwrap().len(), 3);
    place.run("run design.toml --out again --jobs 5 --cache fresh").exits(1);
    assert_eq!(place.read("again/cases.jsonl"), place.read("out/cases.jsonl"));
}
