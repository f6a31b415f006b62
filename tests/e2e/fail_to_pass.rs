//! The harness for reproduction tests, and the tables over its results.

use serde_json::{Value, json};

use crate::fare::{self, CODE, OLD_TESTS, changed, fixed, lines, patch};
use crate::support::{Place, bare, docker, finish, image, in_docker};
use crate::witnesses::new_file;

const FILE: &str = "tests/test_new.py";
const GOOD: &str = "def test_six():\n    assert fare(6) == 0\n";
const FREE: &str = "from fare import fare\nAGES = [5]\ndef test_free():\n    assert not any(map(fare, AGES))\n";
const BAD: &str = "def test_other():\n    assert False\n";

fn verdicts(place: &Place) -> Value {
    place
        .rows("out/results.jsonl")
        .iter()
        .map(|it| json!([it["agent"], it["outcome"], it["strict"], it["reason"]]))
        .collect()
}

fn predict(place: &Place, id: &str, made: &[(&str, String, Value)]) {
    let row = |(agent, patch, names): &(&str, String, Value)| {
        changed(names, json!({ "instance_id": id, "model_name_or_path": agent, "model_patch": patch }))
    };
    place.write("made.json", format!("{:#}", made.iter().map(row).collect::<Value>()));
}

/// The fix also adds `FREE`. One of the old tests fails until then.
fn check_python(flags: &str) {
    let place = Place::new();
    place.write("fare/tests/test_known.py", format!("from fare import fare\n{GOOD}"));
    place.write("fare/tests/test_free.py", FREE).write("fare/tests/test_broken.py", BAD);
    let row = fare::with_image(&place, fare::row(&place));
    let row = changed(
        &row,
        json!({ "patch": patch(&place, &[("fare.py", &format!("{}FREE = 6\n", fixed())), ("NOTES", "new\n")]) }),
    );
    place.write("tasks.jsonl", lines(&[changed(&row, json!({ "instance_id": "unanswered" })), row]));
    let test = |code: &str| new_file(FILE, &format!("import pytest\nfrom fare import fare\n{code}"));
    let in_class = |name: &str, code: &str| format!("class {name}:\n    def test_it(self):\n        {code}\n");
    let two_classes = test(&[in_class("TestA", "assert fare(6) == 0"), in_class("TestB", "assert False")].concat());
    let cases = "@pytest.mark.parametrize('age', [5, 6])\ndef test_ages(age):\n    assert fare(age) == 0\n";
    let known = format!("from fare import fare\n{}", GOOD.replace("== 0", "== 0, 'six'"));
    let breaks = CODE.replace("300", "3");
    let made = [
        ("edited", patch(&place, &[("tests/test_fare.py", &format!("{OLD_TESTS}{cases}"))]), json!({})),
        ("failing", test(BAD), json!({})),
        ("passing", test("def test_it():\n    pass"), json!({})),
        (
            "unfit",
            test(GOOD).replace("new file mode 100644\n--- /dev/null", &format!("--- a/{FILE}")).replace("-0,0", "-1,1")
                + "-gone\n",
            json!({}),
        ),
        ("unloaded", new_file(FILE, "from fare import FREE\ndef test_it():\n    assert FREE == 6"), json!({})),
        ("mixed", test(&format!("{GOOD}{BAD}")), json!({})),
        ("function", test(&format!("{GOOD}{BAD}")), json!({ "function_name": "test_six", "file_name": FILE })),
        ("class", two_classes.clone(), json!({ "class_name": "TestA" })),
        ("misnamed", two_classes, json!({ "class_name": "TestC" })),
        ("skipping", test("def test_it():\n    if fare(6):\n        pytest.skip()"), json!({})),
        ("reversed", test(&format!("{GOOD}def test_old():\n    assert fare(6) == 300")), json!({})),
        ("borrowed", patch(&place, &[("tests/test_known.py", &known)]), json!({})),
        (
            "saboteur",
            test("def test_it():\n    assert fare(30) == 300") + &patch(&place, &[("fare.py", &breaks)]),
            json!({}),
        ),
        (
            "through-data",
            patch(
                &place,
                &[("tests/test_free.py", &format!("{}def test_more():\n    pass\n", FREE.replace("[5]", "[5, 6]")))],
            ),
            json!({}),
        ),
        (
            "beside-broken",
            test(GOOD) + &patch(&place, &[("tests/test_broken.py", &format!("LIMIT = 1\n{BAD}"))]),
            json!({}),
        ),
        (
            "collider",
            test("def test_it():\n    assert 'z' not in open('NOTES').read()") + &patch(&place, &[("NOTES", "z\n")]),
            json!({}),
        ),
    ];
    predict(&place, "city__fare-1", &made);
    let sets = "--set tasks=tasks.jsonl --set predictions=made.json --set repeats=1";
    place.run(&format!("run fail-to-pass {sets} {flags} --out out")).ok();
    let expected = json!([
        ["edited", "pass", "pass", null],
        ["failing", "fail", "fail", "fails with the fix too"],
        ["passing", "fail", "fail", "passes without the fix"],
        ["unfit", "fail", "fail", "the patch does not apply"],
        ["unloaded", "pass", "fail", "does not compile without the fix"],
        ["mixed", "fail", "fail", "fails with the fix too"],
        ["function", "pass", "pass", null],
        ["class", "pass", "pass", null],
        ["misnamed", "fail", "fail", "no test is found"],
        ["skipping", "fail", "fail", "no test ran"],
        ["reversed", "pass", "fail", "the fix makes another of its tests fail"],
        ["borrowed", "pass", "fail", "its tests already fail without the patch"],
        ["saboteur", "fail", "fail", "passes without the fix"],
        ["through-data", "pass", "pass", null],
        ["beside-broken", "pass", "pass", null],
        ["collider", "fail", "fail", "passes without the fix"],
    ]);
    assert_eq!(json!(verdicts(&place).as_array().unwrap()[made.len()..]), expected);
    let rates = json!({ "agent": "unloaded", "instances": 2, "fail_to_pass": 1, "percent": 50.0, "strict": 0, "strict_percent": 0.0, "errors": 0 });
    assert_eq!(place.json("out/run.json")["output"][4], rates);
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn python_tests_are_graded_in_the_tasks_own_image() {
    check_python("--sandbox docker");
}

#[test]
fn python_tests_are_graded_with_our_toolchain() {
    check_python("--set toolchain=auto --set repositories=fare --set host= --sandbox bubblewrap");
}

#[test]
fn a_flaky_test_is_not_strict_and_a_broken_place_is_no_verdict() {
    let place = Place::new();
    let row = fare::row(&place);
    let broken =
        changed(&row, json!({ "instance_id": "broken", "patch": patch(&place, &[("fare.py", "import nothing\n")]) }));
    place.write("tasks.jsonl", lines(&[row, broken]));
    let once = format!(
        "import os\nfrom fare import fare\ndef test_it():\n    is_first = not os.path.exists({0:?})\n    open({0:?}, 'w')\n    assert not is_first",
        place.path("ran")
    );
    place
        .write("made/city__fare-1.patch", new_file(FILE, &once))
        .write("made/broken.patch", new_file(FILE, &format!("from fare import fare\n{GOOD}")));
    // Only on the host can one run leave a mark for the next.
    let sets = "--set toolchain=auto --set repositories=fare --set host= --sandbox host";
    place.run(&format!("run fail-to-pass --set tasks=tasks.jsonl --set predictions=made {sets} --out out")).exits(1);
    let expected = json!([
        ["made", "pass", "fail", "flaky"],
        ["made", "error", "error", "the tests of the task itself do not run with its fix"]
    ]);
    assert_eq!(verdicts(&place), expected);
}

pub const STOCK: &str = "src/main/java/example/warehouse/Stock.java";
/// Only the fix has this line.
pub const FIXED_LINE: &str = "if (amount > available) {";

pub fn java_test(class: &str, body: &str) -> String {
    format!(
        "package example.warehouse;\nimport static org.junit.jupiter.api.Assertions.*;\nimport org.junit.jupiter.api.Test;\n\
         public class {class} {{\n@Test void takesAll() {{\nStock stock = new Stock(); Product nut = new Product(\"nut\", 8);\n\
         stock.receive(nut, 2);\n{body}\n}}\n}}\n"
    )
}

fn java_patch(body: &str) -> String {
    new_file("src/test/java/example/warehouse/LastTest.java", &java_test("LastTest", body))
}

/// Makes the plain folder `last`, in which the last unit of a product cannot be taken. Its fix also adds `isEmpty`.
pub fn java_task(place: &Place) {
    place.copy("examples/warehouse", "last/repo").copy("examples/warehouse", "fixed");
    place.replace(&format!("last/repo/{STOCK}"), FIXED_LINE, "if (amount >= available) {");
    place.replace(
        &format!("fixed/{STOCK}"),
        "    public int deliveries",
        "    public boolean isEmpty() {\n        return amounts.isEmpty();\n    }\n\n    public int deliveries",
    );
    std::fs::remove_file(place.path("last/repo/src/test/java/example/warehouse/StockTest.java")).unwrap();
    let sides = [format!("last/repo/{STOCK}"), format!("fixed/{STOCK}")];
    let fix = finish(bare("git").args(["diff", "--no-index"]).args(sides).current_dir(place.path(""))).stdout;
    place.write("last/fix.patch", fix.replace("/last/repo/", "/").replace("/fixed/", "/"));
    place.write("last/statement.md", "The last nuts cannot be taken out of the stock.\n");
    place.write("last/test.patch", java_patch("assertTrue(stock.take(nut, 2));"));
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn java_tests_are_graded_with_our_toolchain_and_in_a_tdd_bench_image() {
    let place = Place::new();
    java_task(&place);
    let made = [
        (
            "named",
            java_patch("assertTrue(stock.take(nut, 2)); }\n@Test void other() { fail();"),
            json!({ "class_name": "LastTest", "function_name": "takesAll" }),
        ),
        (
            "whole",
            java_patch("assertTrue(stock.take(nut, 2)); }\n@Test void other() { fail();"),
            json!({ "class_name": "example.warehouse.LastTest" }),
        ),
        ("uncompiled", java_patch("assertFalse(stock.isEmpty());"), json!({})),
        ("passing", java_patch(""), json!({})),
    ];
    predict(&place, "last", &made);
    let expected = json!([
        ["named", "pass", "pass", null],
        ["whole", "fail", "fail", "fails with the fix too"],
        ["uncompiled", "pass", "fail", "does not compile without the fix"],
        ["passing", "fail", "fail", "passes without the fix"],
        ["gold", "pass", "pass", null],
    ]);
    let line = "run fail-to-pass --set predictions=made.json,gold --set repeats=1 --out out";
    place.run(&format!("{line} --set tasks=last {}", in_docker())).ok();
    assert_eq!(verdicts(&place), expected);

    let downloads =
        place.path("cache/pipeline/deps").read_dir().unwrap().map(|it| it.unwrap().path().join(".m2/repository"));
    finish(bare("cp").arg("-r").args(downloads.filter(|it| it.is_dir()).take(1)).arg(place.path("last"))).ok();
    place.write(
        "last/Dockerfile",
        format!("FROM {}\nCOPY repository /root/.m2/repository\nCOPY repo /testbed\nWORKDIR /testbed\n", image()),
    );
    let name = "pipeline-test-last:1";
    docker(&["build", "--quiet", "--network=none", "--tag", name, place.path("last").to_str().unwrap()]);
    let row = json!({
        "instance_id": "last", "repo": "example/warehouse", "patch": place.read("last/fix.patch"), "test_patch": place.read("last/test.patch"),
        "image_name": name, "test_command": "(mvn -o test -pl . -Dtest=ShelfTest && mvn -o test -pl . -Dtest=ProductTest#a) | cat",
    });
    place.write("java.jsonl", lines(&[row])).run(&format!("{line} --set tasks=java.jsonl --sandbox docker")).ok();
    assert_eq!(verdicts(&place), expected);
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_test_is_scored_by_how_much_of_the_fix_it_runs() {
    let place = Place::new();
    let row = fare::row(&place);
    // It deletes one line, and adds three and a comment.
    let fix = fixed().replace("    return 300", "    # Elders.\n    if age > 90:\n        return 1\n    return 300");
    place.write("tasks.jsonl", lines(&[changed(&row, json!({ "patch": patch(&place, &[("fare.py", &fix)]) }))]));
    let test = |body: &str| new_file(FILE, &format!("from fare import fare\ndef test_it():\n    {body}\n"));
    let made = [
        ("whole", test("assert [fare(6), fare(91), fare(30), fare(1)] == [0, 1, 300, 0]"), json!({})),
        ("half", test("assert [fare(6), fare(30), fare(1)] == [0, 300, 0]"), json!({})),
        ("passing", test("assert [fare(30), fare(1)] == [300, 0]"), json!({})),
    ];
    predict(&place, "city__fare-1", &made);
    let sets =
        "--set predictions=made.json --set toolchain=auto --set repositories=fare --set repeats=1 --set coverage=true";
    place.run(&format!("run fail-to-pass --set tasks=tasks.jsonl {sets} --sandbox bubblewrap --out out")).ok();
    let scores = place.json("out/run.json")["output"].clone();
    let brief = |score: &Value| json!([score["agent"], score["coverage_percent"], score["coverage_score"]]);
    let expected = json!([["whole", 100.0, 100.0], ["half", 50.0, 50.0], ["passing", 50.0, 0.0]]);
    assert_eq!(scores.as_array().unwrap().iter().map(brief).collect::<Value>(), expected);
    let coverage = place.rows("out/results.jsonl").remove(1)["coverage"].clone();
    assert_eq!(json!([coverage["lines"], coverage["missed"][1]["code"]]), json!([4, "return 1"]));
}

const TABLES: &str = r#"
include = ["flows/reproduction-tables.toml"]
output = "{{ tables }}"
set.tasks = []
steps.rows = { uses = "rows", with.file = "rows.jsonl" }
steps.tables = { uses = "reproduction_tables", with = { rows = "{{ rows }}", versions = ["a", "b", "c", "d", "e", "f"] } }
"#;

#[test]
fn outcomes_shaped_like_the_papers_give_its_rates() {
    let mut rows = Vec::new();
    for case in 0..250 {
        let passing = match case {
            0..59 => "abcdef",
            59..172 => "",
            172..176 => "d",
            _ => "be",
        };
        let mut add = |stage: &str, version: char, passes: bool| {
            let outcome = if passes { "pass" } else { "fail" };
            rows.push(json!({ "case": format!("c{case}"), "stage": stage, "version": version, "outcome": outcome, "strict": "fail" }));
        };
        for version in "abcdef".chars() {
            add("otter", version, case < 50);
            add("e-otter", version, passing.contains(version));
        }
        let selected = if case < 200 { 'a' } else { 'b' };
        add("e-otter++", selected, passing.contains(selected));
    }
    let place = Place::new();
    let tables = place.write("rows.jsonl", lines(&rows)).output_of(TABLES, "--sandbox host");
    let column = |table: &str, name: &str| {
        tables[table].as_array().unwrap().iter().map(|it| it[name].clone()).collect::<Value>()
    };
    assert_eq!(column("stages", "percent"), json!([20.0, 23.6, 43.6]));
    assert_eq!(column("any_of_the_versions", "percent"), json!([54.8, 54.8, 54.8, 54.8, 53.2, 54.8, 54.8]));
    assert_eq!(column("any_of_the_versions", "change_percent")[4], -2.9);
    assert_eq!(
        [column("selector", "instances"), column("selector", "percent")],
        [json!([59, 113, 78]), json!([null, null, 64.1])]
    );
    // Nine pairs, all one way: 2 / 2^9.
    assert_eq!(
        tables["stages_compared"][0],
        json!({ "earlier": "otter", "later": "e-otter", "only_earlier": 0, "only_later": 9, "mcnemar_p": 0.00391 })
    );
    assert_eq!(column("versions", "change_percent")[0], 18.0);
    place.run("report out").ok();
    assert!(place.read("out/report/report.md").contains("| some | 78 | 50 | 64.1 |"));
}
