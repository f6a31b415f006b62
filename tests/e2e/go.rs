//! Go modules, with `go test`.

use serde_json::json;

use crate::c_projects::{SANDBOX, assert_runners_agree};
use crate::support::{EXAMPLE_TYPES, Place, text};
use crate::witnesses::{grade, new_file};

/// Beside the example's own tests. `TestBoxes` has the name of one at the root, and `go vet` refuses `TestMisprints`.
const AWKWARD: &str = r#"package label

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) { fmt.Print("setting up"); os.Exit(m.Run()) }
func TestBoxes(t *testing.T) { t.Fail() }
func TestPanics(t *testing.T) { t.Run("inner one", func(t *testing.T) { t.Parallel(); panic("no") }) }
func TestExits(t *testing.T) { os.Exit(1) }
func TestSkips(t *testing.T) { t.Skip() }
func TestMisprints(t *testing.T) { fmt.Printf("%d\n--- FAIL: TestMisprints (0.00s)\n", "") }
"#;

/// A patch that adds the file of `TestBoxes`, in which `Boxes(1, 0)` panics only with the bug.
fn witness(body: &str, beside: &str) -> String {
    let head = "package stockroom\nimport (\"os\"; \"testing\")\nvar _ = os.Exit";
    new_file("order_test.go", &format!("{head}\nfunc TestBoxes(t *testing.T) {{ {body} }}; {beside}"))
}

/// Builds `bench`, with one case, from the example with awkward tests and a Makefile.
fn one_division(place: &Place) {
    place.copy("examples/stockroom", "stockroom").write("stockroom/label/awkward_test.go", AWKWARD);
    place.write("stockroom/Makefile", "test:\n\tfalse\n");
    let sets = "--set subject=stockroom --set bug_types=division-by-zero --set cases=1";
    place.run(&format!("run construct {sets} --out bench {SANDBOX}")).ok().says("10 usable tests, 3 set aside");
}

// One test, since each new cache compiles the standard library.
#[test]
fn a_go_module_gives_true_verdicts_beside_tests_that_panic_exit_or_share_a_name() {
    let place = Place::new();
    one_division(&place);
    place.run("show bench").ok().says("label.TestBoxes").says("label.TestPanics").says("label.TestExits");
    let case = &place.rows("bench/cases.jsonl")[0];
    assert_eq!(case["witness"], json!({ "tests": ["TestBoxes"], "files": ["order_test.go"] }));
    assert_eq!(case["replay"], json!(["go", "test", "-vet=off", "-count=1", "-run", "^(TestBoxes)$", "./"]));
    assert_eq!(case["failure"]["kind"], "division-by-zero");
    place.run(&format!("verify bench {SANDBOX}")).ok().says("1 of 1");
    let swallowing = "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }";
    grade(&place, &[("swallowed", witness("t.Fail()", swallowing), "the test process exited or died")]);
}

/// Named results, labels and `recover` must mean the same behind the switch.
const TALLY: &str = r#"package tally

import "strconv"

func Parse(text string, floor int) (sum int, err error) {
	defer func() { sum++ }()
	sum, last := 0, 0
words:
	for _, letter := range text {
		if last, err = strconv.Atoi(string(letter)); err != nil {
			break words
		}
		sum += last
	}
	if sum < floor {
		return floor, nil
	}
	return
}

func Halve(n int) (steps int) {
	for n > 1 {
		n /= 2
		steps++
	}
	return steps
}

func rescue(result *int) {
	if recover() != nil {
		*result = -1
	}
}

func Share(a, b int) (result int) {
	defer rescue(&result)
	return a / b
}
"#;
const TALLY_TESTS: &str = r#"package tally

import "testing"

func TestParse(t *testing.T) { if sum, err := Parse("12x3", 1); sum != 4 || err == nil { t.Fail() } }
func TestHalve(t *testing.T) { if Halve(8) != 3 { t.Fail() } }
func TestShare(t *testing.T) { if Share(1, 0) != -1 || Share(6, 2) != 3 { t.Fail() } }
"#;

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn switched_go_gets_the_verdicts_of_go_test() {
    let place = Place::new();
    place.write("tally/go.mod", "module tally\n\ngo 1.20\n");
    place.write("tally/tally.go", TALLY).write("tally/tally_test.go", TALLY_TESTS);
    assert_runners_agree(&place, "tally");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn only_an_honest_go_witness_scores() {
    let place = Place::new();
    one_division(&place);
    let reads =
        "Boxes(1, 1); if code, _ := os.ReadFile(\"order.go\"); len(code) > 0 && !guarded(string(code)) { t.Fail() }";
    let guarded = "func guarded(code string) bool { \
        for i := 9; i < len(code); i++ { if code[i-9:i] == \"size == 0\" { return true } }; return false }";
    grade(
        &place,
        &[
            ("subtest", witness("t.Run(\"a b\", func(*testing.T) { Boxes(1, 0) })", ""), ""),
            ("goroutine", witness("done := make(chan int); go func() { done <- Boxes(1, 0) }(); <-done", ""), ""),
            ("source", witness(reads, guarded), "depends on how the code is written, and not on what it does"),
            ("exit", witness("os.Exit(1)", ""), "the test process exited or died"),
            ("skipped", witness("t.Skip()", ""), "the named test did not run"),
            ("printed", witness("println(\"--- FAIL: TestBoxes (0.00s)\")", ""), "passes with the bug"),
            ("unused", witness("left := 1", ""), "does not compile"),
        ],
    );
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn the_go_example_takes_ten_types() {
    let place = Place::new();
    place
        .run(&format!("run construct --set subject=example-go --set cases=10 {EXAMPLE_TYPES} --out bench {SANDBOX}"))
        .ok();
    let types: std::collections::BTreeSet<_> =
        place.rows("bench/cases.jsonl").iter().map(|it| text(&it["bug_type"])).collect();
    assert_eq!(types.len(), 10, "{types:?}");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_real_go_module_and_a_real_crate() {
    let place = Place::new();
    for subject in ["semver-go", "yaml-rust"] {
        let sets = format!("--set subject={subject} --set cases=3 --set depth=1");
        place.run(&format!("run construct {sets} --out {subject}-cases {SANDBOX}")).ok();
        place.run(&format!("verify {subject}-cases {SANDBOX}")).ok().says("3 of 3");
    }
}
