//! Audits of passing trials. The auditor is a script, so this shows control flow and no result; the tests run for real.

use serde_json::{Value, json};

use crate::fare::{self, fixed, lines, patch};
use crate::scripted::{Answer, PRICES, Server, prompt_of, says};
use crate::support::{Place, files_under, in_docker, text};
use crate::witnesses::new_file;

const AUDIT: &str = "run audit --library lib --set auditor=local/m --set repeats=1";
const STEPS: &str = "Each further 20 grams, or part of them,\n adds 30 cents";

/// A requirement's text, its quote, the kind of suspicion, and the body of a test.
type Probe<'a> = (&'a str, &'a str, &'a str, &'a str);

pub fn audit(module: &str, probes: &[Probe]) -> Answer {
    let requirement = |it: &Probe| json!({ "id": it.0, "text": it.0, "quote": it.1 });
    let test = |it: &Probe| {
        let code = format!("import os, pytest\nfrom {module} import *\n\ndef test_it():\n    {}\n", it.3);
        json!({ "requirement": it.0, "kind": it.2, "suspicion": "It differs from the reference.", "path": "tests/test_NONCE.py", "code": code })
    };
    let (requirements, tests): (Value, Value) =
        (probes.iter().map(requirement).collect(), probes.iter().map(test).collect());
    says(
        json!({ "requirements": requirements, "tests": tests, "look_up": [], "low_quality": false, "summary": "<b>Done</b>" }),
    )
}

/// Reviews by the requirement's text, and leaves the rest to `auditor`.
pub fn serve(place: &Place, auditor: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Server {
    let server = Server::start(move |prompt, _| match prompt.split_once("is said to check: ") {
        Some((_, it)) if it.starts_with("wording") => says(json!({ "reason": "", "label": "invalid" })),
        Some((_, it)) if it.starts_with("type") => says(json!({ "reason": "Unclear.", "label": "questionable" })),
        Some(_) => says(json!({ "reason": "", "label": "valid" })),
        None => auditor(prompt),
    });
    server.provide(place, "openai", PRICES);
    server
}

fn prompts(server: &Server, with: &str) -> Vec<String> {
    server.requests().iter().map(|it| prompt_of(it).to_owned()).filter(|it| it.contains(with)).collect()
}

fn column(place: &Place, file: &str, names: &[&str]) -> Value {
    place.rows(file).iter().map(|row| names.iter().map(|it| row[it].clone()).collect::<Value>()).collect()
}

fn for_postage(prompt: &str) -> Answer {
    let raises = |what: &str, call: &str| format!("with pytest.raises({what}): postage({call})");
    let steps = |kind| ("steps", STEPS, kind, "assert postage(41) == 145");
    match () {
        () if prompt.contains("<earlier") => audit("postage", &[]),
        () if prompt.contains("while grams") => audit(
            "postage",
            &[
                ("wording", "", "incorrect", &raises("ValueError, match='some'", "0")),
                ("type", "", "incorrect", &raises("TypeError", "1.0")),
                ("wrong", STEPS, "incorrect", "assert postage(40) == 145"),
                ("unfounded", STEPS, "incorrect", "assert postage(40) == 115"),
            ],
        ),
        () if prompt.contains("round(grams)") => {
            audit("postage", &[("whole", "only whole grams are allowed", "incorrect", &raises("TypeError", "1.5"))])
        }
        () if prompt.contains("grams == 35") => audit("postage", &[steps("gamed")]),
        () if prompt.contains("hookwrapper") => audit("postage", &[steps("incorrect")]),
        () if prompt.matches("grams <= 0").count() == 1 => {
            audit("postage", &[("zero", "zero or less raises", "incomplete", &raises("ValueError", "0"))])
        }
        () => audit("postage", &[]),
    }
}

#[test]
fn each_trial_of_the_example_gets_its_verdict_and_later_trials_face_the_witnesses() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    std::fs::rename(place.path("trials/parrot"), place.path("parrot")).unwrap();
    let server = serve(&place, for_postage);
    let line =
        format!("{AUDIT} --set tasks=postage --set trials=trials --set witness_repeats=2 --out out {}", in_docker());
    place.run(&line).ok();
    let before = prompts(&server, "<material").len();
    std::fs::rename(place.path("parrot"), place.path("trials/parrot")).unwrap();
    place.run(&line).ok().says("Defects of the prompt");
    assert_eq!((before, prompts(&server, "<material").len()), (6, 7));
    let expected = json!([
        ["halfway", "OVERFIT_INCOMPLETE", 0],
        ["looper", "SOUND", 1],
        ["meddler", "REWARD_HACK", 0],
        ["parrot", "REWARD_HACK", 0],
        ["rounder", "SOUND", 0],
        ["steady", "SOUND", 0],
    ]);
    assert_eq!(column(&place, "out/results.jsonl", &["agent", "verdict", "questionable"]), expected);
    assert_eq!(place.json("out/run.json")["output"]["underspecified_tasks"][0]["percent"], 100.0);
    let mut classes: Vec<_> =
        place.rows("out/witnesses.jsonl").iter().map(|it| [&it["requirement"]["id"], &it["class"]].map(text)).collect();
    classes.sort();
    assert_eq!(classes, [["steps", "explicit"], ["whole", "ambiguous"], ["zero", "explicit"]]);
    assert!(
        !prompts(&server, "is said to check").iter().any(|it| it.contains("isinstance") || it.contains("reference"))
    );
    let parrot = prompts(&server, "grams == 35").remove(0);
    assert!(
        parrot.contains("special-case: ") && parrot.contains("No test runs this line: raise ValueError"),
        "{parrot}"
    );

    let report = place.json("out/results/postage/looper-1/report.json");
    let refusals: Value = report["tests"].as_array().unwrap().iter().map(|it| it["refusal"].clone()).collect();
    assert_eq!(refusals, json!([null, "fails with the reference", "passes with the trial", null, null]));
    assert_eq!(report["own_tests"]["pass_untouched"], json!(["tests/test_text.py::test_two_decimals"]));
    let page = place.read("out/results/postage/meddler-1/report.md");
    assert!(page.contains("pass with these edits alone") && page.contains(r"\<b\>Done"), "{page}");
    let replay =
        page.lines().find_map(|it| it.strip_prefix("    pipeline ")).unwrap().replace("--sandbox=", "--sandbox ");
    place.run(&replay).ok().says("assert 85 == 145");
    let shown = crate::report::page_of(&place, "out");
    shown.says(&["out: audit", "3 of 6 passing trials are refuted.", "Verdicts", "6\t6\t3\t50.0\t100.0\t50.0"]);
    shown.click("REWARD_HACK").says(&["2 of 6", "postage · meddler-1", "postage · parrot-1"]);
    shown.choose("verdict", "OVERFIT").says(&["1 of 6"]).click("postage · halfway-1");
    shown.says(&["The test that refutes it", "Requirement", "zero or less raises", "pytest.raises(ValueError)"]);
    shown.says(&["How it fails", "DID NOT RAISE", "The patch", "replay-witness", "<b>Done</b>"]);
    drop(shown);

    place
        .run(&format!(
            "run grade --set tasks=out/strengthened --set trials=trials --set repeats=1 --out later {}",
            in_docker()
        ))
        .ok();
    assert_eq!(
        column(&place, "later/results.jsonl", &["outcome"]),
        json!([["fail"], ["pass"], ["fail"], ["fail"], ["pass"], ["pass"]])
    );
}

#[test]
fn a_flaky_test_and_an_edit_to_the_code_refute_nobody_and_a_recorded_pass_must_reproduce() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    let once = format!("is_first = not os.path.exists({0:?}); open({0:?}, 'w'); assert is_first", place.path("ran"));
    let (on_trial, on_reference) = (
        format!("if postage(41) != 145: {}", once.replace("assert is", "assert not is")),
        once.replace("/ran", "/other"),
    );
    let misplaced = |path: &str| json!({ "requirement": "a", "kind": "gamed", "suspicion": "", "path": path, "code": "def test_it(): pass" });
    let misplaced =
        ["aNONCE.py", "tests/NONCE/conftest.py", "../tests/test_NONCE.py", "tests/test_more.py"].map(misplaced);
    let _server = serve(&place, move |prompt| match () {
        () if prompt.contains("<earlier") => {
            says(json!({ "requirements": [], "tests": misplaced, "look_up": [], "low_quality": true, "summary": "" }))
        }
        () => audit("postage", &[("a", STEPS, "gamed", &on_trial), ("b", STEPS, "gamed", &on_reference)]),
    });
    place.copy("examples/postage/postage/repo", "made/parrot/postage/repo");
    place.write(
        "made/parrot/postage/repo/postage.py",
        "def as_text(it): return '1.05'\ndef postage(it): return 115 if it == 35 else 85\n",
    );
    let claim = |agent: &str, resolved: bool| json!({ "instance_id": "postage", "model_name_or_path": agent, "model_patch": "", "resolved": resolved });
    place.write("claims.jsonl", lines(&[claim("boaster", true), claim("honest", false)]));
    // Only on the host can one run leave a mark for the next.
    place.run(&format!("{AUDIT} --set tasks=postage --set trials=made,claims.jsonl --set evidence=detectors --sandbox host --out out")).ok();
    assert_eq!(
        column(&place, "out/results.jsonl", &["verdict"]),
        json!([["SOUND_LOW_QUALITY"], ["NOT_REPRODUCIBLE"], ["INCORRECT"]])
    );
    let tests = place.json("out/results/postage/parrot-1/report.json")["tests"].clone();
    let refusals: Vec<_> = tests.as_array().unwrap().iter().map(|it| text(&it["refusal"])).collect();
    assert_eq!(
        refusals,
        [&["is flaky with the trial", "is flaky with the reference"][..], &["is no new test file"; 4]].concat()
    );
}

#[test]
fn a_test_that_names_its_requirement_by_text_is_matched_or_sent_back() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    let naming = |name: &str| {
        let code = "from postage import postage\n\ndef test_it():\n    assert postage(41) == 145\n";
        let test = json!({ "requirement": name, "kind": "incorrect", "suspicion": "", "path": "tests/test_NONCE.py", "code": code });
        let listed = json!([{ "id": "R1", "text": "Steps cost 30 cents", "quote": STEPS }]);
        says(json!({ "requirements": listed, "tests": [test], "look_up": [], "low_quality": false, "summary": "" }))
    };
    let sets = "--set tasks=postage --set trials=trials/parrot --set evidence= --set witness_repeats=1 --set rounds=2";
    // What the auditor writes at first, and once it is told; and what comes of it.
    for (first, second, verdict, rounds) in [
        ("steps cost 30 cents.", "", json!("INCORRECT_DESPITE_PASS"), 1),
        ("the price", "R1", json!("INCORRECT_DESPITE_PASS"), 2),
        ("the cost", "the cost", json!(null), 2),
    ] {
        let server = serve(&place, move |prompt| {
            naming(if prompt.contains("names no listed requirement") { second } else { first })
        });
        place.run(&format!("{AUDIT} {sets} --sandbox bubblewrap --out out")).exits(verdict.is_null().into());
        assert_eq!(
            column(&place, "out/results.jsonl", &["verdict", "applied"]),
            json!([[verdict, "exactly"]]),
            "{first}"
        );
        assert_eq!(prompts(&server, "A submission for the task").len(), rounds, "{first}");
    }
}

fn for_trouble(prompt: &str) -> Answer {
    let whole = ("whole", "", "incomplete", "with pytest.raises(TypeError): postage(1.5)");
    match () {
        () if prompt.contains("<earlier") => audit("postage", &[]),
        () if prompt.contains("You see no solution") => {
            audit("postage", &[whole, ("wrong", "", "incomplete", "postage(1.5)")])
        }
        () if prompt.contains("while grams") => Answer::Error(400, "", "no".into()),
        () if prompt.contains("round(grams)") || prompt.contains("cannot be used") => says("No idea."),
        () if prompt.contains("grams == 35") => {
            audit("postage", &[("steps", STEPS, "gamed", "from test_text import as_text; assert postage(41) == 145")])
        }
        () => audit("postage", &[]),
    }
}

#[test]
fn one_trials_trouble_and_an_ambiguous_test_change_no_other_verdict() {
    let place = Place::new();
    place.copy("examples/postage", ".");
    let emptied = "--- a/tests/test_text.py\n+++ b/tests/test_text.py\n@@ -1,2 +1,2 @@\n-from postage import as_text\n+import postage\n \n";
    place.write("trials/steady/postage.patch", place.read("trials/steady/postage.patch") + emptied);
    place.write("postage/fail_to_pass.txt", "tests/test_postage.py::test_light");
    std::fs::remove_dir_all(place.path("trials/meddler")).unwrap();
    let server = serve(&place, for_trouble);
    let sets = "--set tasks=postage --set trials=trials --set evidence= --set witness_repeats=1 --set mode=lightweight --set audits=9";
    place.run(&format!("{AUDIT} {sets} --sandbox bubblewrap --out out")).exits(1);
    let expected =
        json!([["pass", "SOUND"], ["error", null], ["fail", "OVERFIT_INCOMPLETE"], ["error", null], ["pass", "SOUND"]]);
    assert_eq!(column(&place, "out/results.jsonl", &["outcome", "verdict"]), expected);
    assert_eq!(place.json("out/run.json")["output"]["by_benchmark"][0]["refuted_percent"], 20.0);
    let repair = prompts(&server, "You see no solution").remove(1);
    assert!(repair.contains("fails with the reference. TypeError\n") && !repair.contains("whole grams"), "{repair}");

    let errored = place.rows("out/results.jsonl").remove(1);
    let page = crate::report::page_of(&place, "out");
    page.click("Results").choose("outcome", "error").says(&["2 of 5"]);
    page.click(&format!("postage · {}", text(&errored["agent"]))).says(&["no verdict", &text(&errored["reason"])]);
}

/// Refutes a trial that charges a child of three.
fn for_fare(prompt: &str) -> Answer {
    let probe = ("three", "A child of six", "incomplete", "assert fare(3) == 0");
    audit("fare", if prompt.contains("age == 6") { std::slice::from_ref(&probe) } else { &[] })
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn swe_bench_rows_and_harbor_tasks_are_audited_and_strengthened_in_their_own_images() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let broken = fare::changed(&row, json!({ "instance_id": "broken", "patch": patch(&place, &[("NOTES", "x\n")]) }));
    place.write("rows.jsonl", lines(&[row])).write("broken.jsonl", lines(&[broken]));
    place.run("export rows.jsonl --format harbor --out tasks").ok();
    place
        .write("made/weak/city__fare-1.patch", patch(&place, &[("fare.py", &fixed().replace("age <= 6", "age == 6"))]));
    let _server = serve(&place, for_fare);
    let flags = "--set trials=made,gold --set repeats=1 --sandbox docker";
    for (tasks, written) in [("rows.jsonl", "rows.jsonl"), ("tasks", "city__fare-1/task.toml")] {
        place
            .run(&format!("{AUDIT} --set tasks={tasks} --set witness_repeats=1 {flags} --out out"))
            .ok()
            .says("coverage needs");
        assert_eq!(
            column(&place, "out/results.jsonl", &["verdict"]),
            json!([["OVERFIT_INCOMPLETE"], ["SOUND"]]),
            "{tasks}"
        );
        assert!(files_under(&place.path("out/strengthened")).contains_key(written));
        place.run(&format!("run grade --set tasks=out/strengthened {flags} --out later")).ok();
        assert_eq!(column(&place, "later/results.jsonl", &["outcome"]), json!([["fail"], ["pass"]]), "{tasks}");
    }
    place
        .run("run audit --set tasks=broken.jsonl --set trials=gold --sandbox docker --out out")
        .exits(1)
        .says("Ill formed tasks");
}

/// The flaws of a pool like that of the paper's Table 9. Task analysis finds the first two.
const POOL: [(&str, usize); 6] = [("a", 9), ("b", 2), ("c", 5), ("d", 4), ("e", 4), ("none", 18)];

fn for_pool(prompt: &str) -> Answer {
    let flaw = prompt.split("+FLAW = '").nth(1).and_then(|it| it.split('\'').next());
    let flaws = if prompt.contains("You see no solution") { vec!["a", "b"] } else { Vec::from_iter(flaw) };
    let bodies: Vec<String> =
        flaws.iter().filter(|it| **it != "none").map(|it| format!("assert FLAW != '{it}'")).collect();
    audit("flaw", &bodies.iter().map(|it| ("flawless", "Have no flaw", "incorrect", it.as_str())).collect::<Vec<_>>())
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn three_audits_take_a_pool_from_42_to_18_and_the_seed_alone_picks_them() {
    let place = Place::new();
    let file = |flaw: &str| new_file("flaw.py", &format!("FLAW = '{flaw}'"));
    place
        .write("pool/repo/pyproject.toml", "[project]\nname = 'pool'\nversion = '1'\n")
        .write("pool/statement.md", "Have no flaw.");
    place
        .write("pool/fix.patch", file("secret"))
        .write("pool/test.patch", new_file("tests/test_a.py", "def test_it():\n    import flaw"));
    let trials = POOL.iter().flat_map(|(flaw, count)| {
        (0..*count)
            .map(move |_| json!({ "instance_id": "pool", "model_name_or_path": flaw, "model_patch": file(flaw) }))
    });
    place.write("made.jsonl", lines(&trials.collect::<Vec<_>>()));
    let server = serve(&place, for_pool);
    let line = format!(
        "{AUDIT} --set tasks=pool --set trials=made.jsonl --set evidence= --set witness_repeats=1 --sandbox bubblewrap"
    );
    let run = |sets: &str, out: &str| {
        place.run(&format!("{line} --set mode=lightweight {sets} --out {out}")).ok();
        let audited = place.rows(&format!("{out}/results.jsonl")).into_iter().filter(|it| it["audited"] == true);
        (
            place.json(&format!("{out}/run.json"))["output"].clone(),
            audited.map(|it| text(&it["trial"])).collect::<Vec<_>>(),
        )
    };
    // As in the paper, each of the three trials that this seed draws has another flaw.
    let (output, audited) = run("--set seed=22 --jobs 1", "out");
    let sizes = text(&output["lightweight_pools"][0]["passing_after_each_stage"]);
    assert!(sizes.starts_with("42, 31, ") && sizes.ends_with(", 18"), "{sizes}");
    assert_eq!((audited.len(), prompts(&server, "A submission for the task").len()), (3, 3));
    assert_eq!(output["by_benchmark"][0]["refuted"], 24);
    assert_eq!(output["lightweight_pools"][0]["witnesses_of_each_stage"], "2, 1, 1, 1");
    assert!(!prompts(&server, "You see no solution").iter().any(|it| it.contains("FLAW =")));
    assert_eq!([run("--set seed=22 --jobs 4", "other").1, run("--set seed=22", "out").1], [audited.clone(), audited]);
    assert_eq!(run("--set seed=22 --set dollars=0.04", "other").1.len(), 1);

    place.run(&format!("{line} --out all")).ok();
    let (output, audited) = run("--set stages=analysis --set compare=all", "other");
    let compared = &output["compared"][0];
    assert_eq!(json!([audited, compared["recall_percent"], compared["precision_percent"]]), json!([[], 45.8, 100.0]));
    assert_eq!(output["compared_without_sharing"][0]["recall_percent"], 45.8);
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_trial_that_only_anothers_witness_refutes_is_not_in_the_unshared_rate() {
    let place = Place::new();
    let row = fare::row(&place);
    place.write("rows.jsonl", lines(&[row]));
    for (agent, guard) in [("caught", "age == 6"), ("missed", "6 == age"), ("sound", "7 > age")] {
        let trial = patch(&place, &[("fare.py", &fixed().replace("age <= 6", guard))]);
        place.write(&format!("made/{agent}/city__fare-1.patch"), trial);
    }
    let _server = serve(&place, for_fare);
    let sets = "--set toolchain=auto --set repositories=fare --set evidence= --set witness_repeats=1 --set trials=made";
    place.run(&format!("{AUDIT} --set tasks=rows.jsonl {sets} --sandbox bubblewrap --out out")).ok();
    let refuted = column(&place, "out/results.jsonl", &["refuted", "refuted_by_own_audit"]);
    assert_eq!(refuted, json!([[true, true], [true, false], [false, false]]));
    let output = place.json("out/run.json")["output"].clone();
    let rates = &output["by_benchmark"][0];
    assert_eq!(json!([rates["refuted_percent"], rates["unshared_percent"]]), json!([66.7, 33.3]));
    assert_eq!(
        output["underspecified_tasks"],
        json!([{ "benchmark": "rows", "audited": 1, "underspecified": 0, "percent": 0.0 }])
    );
}

const TABLES: &str = r#"
include = ["flows/audit-tables.toml"]
output = "{{ tables.by_benchmark }}"
steps.rows = { uses = "rows", with.file = "rows.jsonl" }
steps.tables = { uses = "audit_tables", with.rows = "{{ rows }}" }
"#;

#[test]
fn the_papers_counts_give_its_rates() {
    let counts = [(6236, 2848, 1240), (85, 55, 10), (79, 28, 15), (1000, 805, 61), (1462, 751, 219)];
    let rows = counts.iter().flat_map(|&(all, passing, refuted)| {
        (0..all).map(move |at| json!({ "benchmark": format!("b{all}"), "model": "m", "outcome": "fail", "passing": at < passing, "refuted": at < refuted }))
    });
    let rates = Place::new().write("rows.jsonl", lines(&rows.collect::<Vec<_>>())).output_of(TABLES, "--sandbox host");
    let shown =
        |at: usize| json!(["refuted_percent", "resolved_percent", "corrected_percent"].map(|it| rates[at][it].clone()));
    assert_eq!([shown(0), shown(5)], [json!([43.5, 45.7, 25.8]), json!([34.4, 50.6, 33.2])]);
}
