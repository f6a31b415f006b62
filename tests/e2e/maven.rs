//! Real Maven, with the resident runner and without it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{EXAMPLE_TYPES, Place, bare, files_under, finish, in_docker, text};

fn verdicts(place: &Place, out: &str) -> Vec<String> {
    let rejected = place.rows(&format!("{out}/rejected.jsonl"));
    let verdict = |row: &Value| format!("{} {}: {}", text(&row["rule"]), text(&row["gate"]), text(&row["reason"]));
    BTreeSet::from_iter(rejected.iter().map(verdict)).into_iter().collect()
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn the_example_takes_all_ten_types_and_survives_hostile_edits() {
    let place = Place::new();
    place.copy("examples/warehouse", "warehouse");
    let (before, docker) = (files_under(&place.path("warehouse")), in_docker());
    let run = |more: &str| place.run(&format!("run construct --set subject=warehouse {EXAMPLE_TYPES} {docker} {more}"));
    run("--set cases=20 --out all").ok().says("has a resident runner");
    assert_eq!(place.json("all/run.json")["bug_types"].as_object().unwrap().len(), 10);
    place.run(&format!("verify all --sample 10 {docker}")).ok().says("10 of 10");
    let cases = place.rows("all/cases.jsonl");
    let of_type = |name: &str| cases.iter().find(|case| case["bug_type"] == name).unwrap();
    assert_eq!(of_type("missing-hashcode")["location"]["function"], "Product");
    assert_eq!(of_type("null-dereference")["failure"]["kind"], "java.lang.NullPointerException");
    assert_eq!(
        of_type("equals-typo")["withheld"].as_array().unwrap().len(),
        2 + usize::from(of_type("equals-typo")["rule"] == "misspelt-name")
    );
    let context = place.rows(&format!("all/cases/{}/context.jsonl", text(&cases[0]["id"])));
    assert_eq!(json!(context.len()), cases[0]["context"]["length"]);
    assert_eq!((&context[0]["name"], &context[0]["line"]), (&json!("Product"), &json!(8)));

    run("--set cases=3 --set unit=test --out single").ok();
    assert!(place.rows("single/cases.jsonl").iter().all(|case| case["witness"]["tests"][0] == case["failure"]["test"]));
    place.run(&format!("verify single --sample 1 {docker}")).ok();

    // The hog and the flood take large steps, so that on a busy machine they still reach their limit before the clock does.
    let hostile = [
        ("loop", "while (gap > 0) { }"),
        ("exit", "System.exit(0);"),
        (
            "hog",
            "for (java.util.List<long[]> all = new java.util.ArrayList<>(); gap > 0;) { all.add(new long[1 << 28]); }",
        ),
        ("flood", "while (gap > 0) { System.out.write(new byte[1 << 22], 0, 1 << 22); }"),
        ("plain", "total++;"),
    ];
    let rule = |(name, code)| {
        format!(
            "[[languages.java.rules]]\nname = '{name}'\nmatch.pattern = 'total += gap;'\nrewrite = '{code}'\nexamples = [{{ before = '', after = '' }}]\n"
        )
    };
    let rules = hostile.map(rule).concat() + &rule(("honest", "total--;"));
    place.write("lib/bug-types/hostile.toml", format!("description = ''\ncategory = ''\n{rules}"));
    run("--library lib --set bug_types=hostile --set cases=6 --out hostile").exits(1);
    let expected = [
        "exit finishes: crash",
        "flood finishes: output-flood",
        "hog finishes: out-of-memory",
        "loop finishes: timeout",
        "plain exposed: no test fails",
    ];
    assert_eq!(verdicts(&place, "hostile"), expected);
    assert_eq!(place.json("hostile/run.json")["counts"]["cases"], 1);
    assert_eq!(place.json("hostile/run.json")["counts"]["errors"], 0);
    assert_eq!(files_under(&place.path("warehouse")), before);
}

#[test]
fn both_runners_give_the_same_cases_on_a_project_of_modules() {
    let place = Place::new();
    place.copy("tests/fixtures/modules", "shop");
    let line = "run construct --set subject=shop --set max_test_seconds=2 --set bug_types=equals-typo,null-dereference --set cases=9";
    place.run(&format!("{line} --out resident")).exits(1).says("2 usable tests, 3 set aside; has a resident runner");
    let set_aside = json!([
        {"test": "shop.FailingTest", "reason": "fails on the clean tree"},
        {"test": "shop.OnceTest", "reason": "flaky"},
        {"test": "shop.SlowTest", "reason": "too slow"},
    ]);
    let mut found = place.json("resident/run.json")["subjects"]["shop"]["set_aside"].clone();
    // With two workers, the test that passes once in a JVM may be caught only on its traced run.
    found[1]["reason"] = json!(text(&found[1]["reason"]).split(',').next().unwrap());
    assert_eq!(found, set_aside);

    // `Till` binds to the narrowed `equals` only if it is compiled again, and then no test fails.
    assert_eq!(verdicts(&place, "resident"), ["narrowed-parameter exposed: no test fails"]);
    let cases = place.rows("resident/cases.jsonl");
    let across = cases.iter().find(|case| case["bug_type"] == "null-dereference").unwrap();
    assert_eq!(across["withheld"], json!(["shop.PriceTest", "shop.TillTest"]));
    assert!(cases.iter().any(|case| case["witness"]["files"] == json!(["app/src/test/java/shop/TillTest.java"])));

    place.run(&format!("{line} --out replay --set runner=replay")).exits(1);
    assert_eq!(place.read("replay/cases.jsonl"), place.read("resident/cases.jsonl"));
    assert_eq!(place.read("replay/rejected.jsonl"), place.read("resident/rejected.jsonl"));
    place.run("verify resident --sample 2").ok();
}

const DIE: &str = r#"public class Die {
    static final String FACE = paint();

    static String paint() {
        return "one";
    }

    static int count(int most) {
        int total = 0;
        while (total < most) {
            total += 1;
        }
        if (most < 0) {
            return -1;
        }
        if (most == 7) {
            return 7;
        }
        if (most == 8) {
            return 8;
        }
        return total;
    }
}
"#;
const DIE_TESTS: &str = r#"
import static org.junit.jupiter.api.Assertions.*;
import java.nio.file.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

abstract class Base {
    @Test void inherited() { assertEquals(7, Die.count(7)); }
    @Test void inheritedToo() { Die.count(7); }
}

@TestMethodOrder(MethodOrderer.MethodName.class)
class DieTest extends Base {
    @Test void aPaints() { Die.paint(); }
    @Test void bPaints() { Die.paint(); }
    @Test void face() { assertEquals("one", Die.FACE); }
    @Test void runsNoCode() throws Exception {
        assertFalse(new String(Files.readAllBytes(Paths.get("src/main/java/Die.java"))).contains("total + 0"));
    }
    @Test void none() { Die.count(0); }
    @ParameterizedTest @ValueSource(ints = {2, 3}) void rows(int most) { assertEquals(most, Die.count(most)); }
    @Nested class Inner {
        @Test void nested() { assertEquals(8, Die.count(8)); }
        @Test void nestedToo() { Die.count(8); }
    }
}
"#;
const SCREENING: &str = r#"
output = { methods = "{{ suite.methods }}", verdicts = "{{ verdicts | results }}" }
[steps]
subject = { uses = "subject", with.source = "die" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
suite = { uses = "baseline", with = { environment = "{{ environment }}", unit = "class", max_seconds = 60 } }

[steps.verdicts]
uses = "screened"
with = { suite = "{{ suite }}", edit = "{{ edit }}" }
each.edit = [
  ["\"one\"", "\"two\""],
  ["return total", "return 2"],
  ["return 7", "return 0"],
  ["return 8", "return 0"],
  ["+= 1", "+= 0"],
  ["return total", "return total + 0"],
  ["-1", "-2"],
]

[flows.screened]
inputs = ["suite", "edit"]
output = "{{ run.breakdown or (run.identities if run.is_run else 'not run') }}"
steps.tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."src/main/java/Die.java" = "{{ params.source | replace(edit[0], edit[1]) }}" } }
steps.run = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tree }}", tests = ["DieTest"], screen = true, stop_at_failure = true } }
"#;

#[test]
fn an_edit_is_screened_by_the_methods_that_run_it() {
    let place = Place::new();
    place.write("die/pom.xml", include_str!("../../examples/warehouse/pom.xml"));
    place.write("die/src/main/java/Die.java", DIE).write("die/src/test/java/DieTest.java", DIE_TESTS);
    let params = format!("[params]\nsource = {{ description = '', default = {} }}\n", json!(DIE));
    let output = place.output_of(&format!("{SCREENING}\n{params}"), "--jobs 1");

    assert_eq!(output["methods"], 10);
    let fails = |method: &str| json!([format!("DieTest#{method} org.opentest4j.AssertionFailedError")]);
    let expected = json!([fails("face"), fails("rows"), fails("inherited"), fails("nested"), "timeout", [], "not run"]);
    assert_eq!(output["verdicts"], expected);
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn a_copy_of_the_code_that_hides_edits_is_noticed() {
    let place = Place::new();
    place.copy("examples/warehouse", "warehouse").copy("examples/warehouse/src/main", "warehouse/src/test");
    place.run("run construct --set subject=warehouse").exits(3).says("does not reach the tests");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_wrapper_is_used_and_another_compiler_falls_back_to_the_build_tool() {
    let place = Place::new();
    place.copy("examples/warehouse", "warehouse");
    let wrap = [
        "-B",
        "-q",
        "org.apache.maven.plugins:maven-wrapper-plugin:3.3.2:wrapper",
        "-Dmaven=3.9.9",
        "-Dtype=only-script",
    ];
    let repository = format!("-Dmaven.repo.local={}", place.path("repository").display());
    finish(bare("mvn").args(wrap).arg(repository).current_dir(place.path("warehouse"))).ok();
    let eclipse = "<version>3.11.0</version><configuration><compilerId>eclipse</compilerId></configuration>\
        <dependencies><dependency><groupId>org.codehaus.plexus</groupId><artifactId>plexus-compiler-eclipse</artifactId>\
        <version>2.13.0</version></dependency></dependencies>";
    place.replace("warehouse/pom.xml", "<version>3.11.0</version>", eclipse);

    let line = format!(
        "run construct --set subject=warehouse --set cases=1 --set bug_types=equals-typo --out out {}",
        in_docker()
    );
    place.run(&line).ok().says("the build uses the compiler eclipse").says("runs its build tool");
    assert_eq!(place.rows("out/cases.jsonl")[0]["replay"][1], "./mvnw");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn without_a_cgroup_a_jvm_still_fits_its_heap_to_the_limit() {
    let spec = r#"
        output = "{{ ran.stdout }}"
        steps.subject = { uses = "subject", with.source = "example-java" }
        steps.environment = { uses = "prepare", forward = ["subject"] }
        steps.ran = { uses = "command", forward = ["environment"], with.run = ["java", "-XX:+PrintFlagsFinal", "-version"] }"#;
    let flags = text(&Place::new().output_of(spec, "--sandbox bubblewrap"));
    let heap = flags.lines().find(|line| line.contains(" MaxHeapSize ")).unwrap();
    assert!(heap.contains(&format!("= {} ", 1 << 30)), "{heap}");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn each_repeat_of_a_scored_witness_has_a_new_jvm() {
    let spec = r#"
        output = "{{ repeated.holds }}"
        steps.subject = { uses = "subject", with.source = "example-java" }
        steps.environment = { uses = "prepare", forward = ["subject"] }

        [steps.tree]
        uses = "edit"
        with.tree = "{{ environment.tree }}"
        with.write."src/test/java/OnceTest.java" = """class OnceTest { @org.junit.jupiter.api.Test void runs() {
            org.junit.jupiter.api.Assertions.assertNull(System.setProperty("has.run", "yes")); } }"""

        [steps.repeated]
        uses = "rehearse"
        forward = ["environment"]
        with.trial = { tests = ["OnceTest"], command = ["mvn", "test"], seconds = 60 }
        with.runs = [{ tree = "{{ tree }}", identities = [], times = 3 }]"#;
    assert_eq!(Place::new().output_of(spec, "--sandbox bubblewrap"), true);
}
