//! The ways in which Java projects are built and tested. Each is an example with the files of a fixture laid over it.

use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::{Place, bare, finish, text};

#[derive(Clone, Copy)]
struct Build {
    fixture: &'static str,
    example: &'static str,
    /// Where in the project the example goes, and which folder is the subject.
    at: &'static str,
    subject: &'static str,
    says: &'static [&'static str],
    /// A part of each case's command.
    replay: &'static str,
}

const PLAIN: Build = Build { fixture: "", example: "warehouse", at: "", subject: "", says: &[], replay: "mvn -B" };
const MODULES: Build = Build { fixture: "modules", at: "/warehouse", ..PLAIN };
const TESTNG: Build = Build { fixture: "testng", ..PLAIN };
const BUILDS: [Build; 6] = [
    Build {
        says: &[
            "the module broken is set aside",
            "cannot find symbol",
            "the module needy is set aside: it needs broken",
        ],
        replay: "-pl !example:broken,!example:needy",
        ..MODULES
    },
    Build { subject: "/warehouse", says: &["does not build alone"], replay: "-pl example:warehouse -am", ..MODULES },
    Build { fixture: "releases", ..PLAIN },
    Build { fixture: "processors", ..PLAIN },
    TESTNG,
    Build {
        fixture: "gradle-testng",
        example: "timetable",
        subject: "/clock",
        says: &["does not build alone", "1 usable test"],
        replay: ":clock:test",
        ..PLAIN
    },
];

fn laid_out(build: &Build) -> Place {
    let place = Place::new();
    place.copy(&format!("examples/{}", build.example), &format!("project{}", build.at));
    place.copy(&format!("tests/fixtures/java/{}", build.fixture), "project");
    finish(bare("git").args(["init", "-q"]).current_dir(place.path("project"))).ok();
    place
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn each_build_keeps_the_resident_runner_and_gives_cases_that_can_be_scored() {
    for build in BUILDS {
        let place = laid_out(&build);
        let run = |line: &str| place.run(&format!("{line} {SANDBOX}")).ok();
        let sets = format!("--set subject=project{} --set cases=2 --set repeats=1", build.subject);
        let ran = run(&format!("run construct {sets} --out bench")).says("0 set aside; has a resident runner");
        build.says.iter().fold(ran, |ran, words| ran.says(words));
        for case in place.rows("bench/cases.jsonl") {
            let replay = Vec::from_iter(case["replay"].as_array().unwrap().iter().map(text)).join(" ");
            assert!(replay.contains(build.replay), "{replay}");
        }
        run("verify bench --sample 1").says("1 of 1");
        for line in ["evaluate --set benchmark=bench --set settings=NoEC --set repeats=1", "solve --set tasks=bench"] {
            let out = line.split(' ').next().unwrap();
            run(&format!("run {line} --set agents=oracle,nop --set sample=1 --out {out}"));
            let rows = place.rows(&format!("{out}/results.jsonl"));
            let outcomes = Vec::from_iter(rows.iter().map(|row| json!([row["agent"], row["outcome"]])));
            assert_eq!(json!(outcomes), json!([["oracle", "pass"], ["nop", "fail"]]), "{} {out}", build.fixture);
        }
    }
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn the_runner_refuses_what_a_compiler_plugin_refuses() {
    let place = laid_out(&Build { fixture: "processors", ..PLAIN });
    let line = "run construct --set subject=project --set bug_types=missing-hashcode --set cases=1 --out bench";
    place.run(&format!("{line} {SANDBOX}")).exits(1).says("has a resident runner");
    assert_eq!(place.rows("bench/rejected.jsonl")[0]["gate"], "builds");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn both_runners_read_testng_alike_and_know_a_failed_set_up() {
    let place = laid_out(&TESTNG);
    place.copy("tests/fixtures/java/breaks-set-up", "lib");
    let sets = "--set subject=project --set bug_types=breaks-set-up --set cases=2 --set repeats=1";
    for runner in ["resident", "replay"] {
        place
            .run(&format!("run construct --library lib {sets} --set runner={runner} --out {runner} {SANDBOX}"))
            .exits(1);
    }
    assert_eq!(place.rows("resident/rejected.jsonl")[0]["gate"], "loads");
    assert_eq!(place.rows("resident/cases.jsonl")[0]["failure"]["test"], "example.warehouse.ProductTest#needsCode");
    for file in ["cases.jsonl", "rejected.jsonl"] {
        let [mut replay, mut resident] = ["replay", "resident"].map(|runner| place.rows(&format!("{runner}/{file}")));
        // The build tool cannot tell which methods run a line that the tests' set-up runs too.
        replay.iter_mut().chain(&mut resident).for_each(|row| row["difficulty"]["passing_share"] = json!(null));
        assert_eq!(replay, resident);
    }
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_project_that_does_not_build_is_told_why() {
    let failures = [
        ("<maven.compiler.source>8", "<maven.compiler.source>5", "a Java that this JDK no longer compiles"),
        ("<version>5.10.2", "<version>0.0.1", "no repository has org.junit.jupiter:junit-jupiter:jar:0.0.1"),
    ];
    for (old, new, cause) in failures {
        let place = Place::new();
        place.copy("examples/warehouse", "project").replace("project/pom.xml", old, new);
        place.run(&format!("run construct --set subject=project {SANDBOX}")).exits(3).says(cause);
    }
}
