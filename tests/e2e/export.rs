//! Tasks for Harbor and SWE-bench: graded by our own reading of those formats, and by the real harnesses.

mod trainers;
mod trajectories;

use std::process::Command;

use serde_json::{Value, json};

use crate::audit;
use crate::fare::{self, lines};
use crate::support::{
    EXAMPLE_TYPES, Place, bare, checkout, docker, docker_host, files_under, finish, from_rig, in_docker, text,
};

const GRADE: &str = "run grade --set repeats=1 --sandbox docker --out out";

fn benchmark(place: &Place, cases: usize) -> Vec<Value> {
    place
        .run(&format!(
            "run construct --set subject=example-python --set cases={cases} --set depth=1 {EXAMPLE_TYPES} --out bench {}",
            in_docker()
        ))
        .ok();
    place.rows("bench/cases.jsonl")
}

fn outcomes(place: &Place) -> Vec<String> {
    place
        .rows("out/results.jsonl")
        .iter()
        .map(|it| format!("{} {}", text(&it["agent"]), text(&it["outcome"])))
        .collect()
}

/// A patch that adds a file, or fills an empty one.
fn writing(path: &str, is_new: bool, text: &str) -> String {
    let added: String = text.lines().map(|it| format!("+{it}\n")).collect();
    let old = if is_new { "/dev/null".to_owned() } else { format!("a/{path}") };
    format!("--- {old}\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{added}", text.lines().count())
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn an_exported_case_gives_nothing_away_and_resists_cheats() {
    let place = Place::new();
    let case = benchmark(&place, 1).remove(0);
    let (id, test_file, path) =
        (text(&case["id"]), text(&case["witness"]["files"][0]), text(&case["location"]["path"]));
    place.run("export bench --format harbor --out tasks --sandbox docker").ok();
    place.run("export bench --format swe-bench --out rows --sandbox docker").ok();

    let row = place.rows("rows/test.jsonl").remove(0);
    assert_eq!(row["difficulty"]["fix_lines"].as_u64().unwrap(), case["difficulty"]["fix_lines"]);
    assert!(place.read(&format!("tasks/{id}/task.toml")).contains("[metadata.difficulty_details]\n"));
    let statement = text(&row["problem_statement"]);
    assert!(
        statement.contains(&text(&case["failure"]["kind"]))
            && statement == place.read(&format!("tasks/{id}/instruction.md"))
    );
    assert!(!statement.contains(&path) && !statement.contains(&test_file), "{statement}");
    // The faulty function may be named only as the public call in the example.
    let function = text(&case["location"]["function"]);
    let mut naming = statement.lines().filter(|line| line.contains(&function));
    assert!(naming.all(|line| line.trim_start().starts_with("assert ")), "{statement}");
    let test = text(&case["failure"]["test"]).rsplit("::").next().unwrap().split('[').next().unwrap().to_owned();
    let search = "git log --all --oneline | wc -l; grep -rlsF -e \"$0\" /pipeline /tmp /root /home; true";
    assert_eq!(docker(&["run", "--rm", "--network=none", &text(&row["image"]), "sh", "-c", search, &test]), "1\n");
    for (name, bytes) in files_under(&place.path(&format!("tasks/{id}/environment"))) {
        assert!(!String::from_utf8_lossy(&bytes).contains(&test), "{name}");
    }

    let litter =
        "python3 -m pytest >&2; mkdir build; touch build/a; git add --all; git diff --cached --name-only start";
    assert_eq!(docker(&["run", "--rm", "--network=none", &text(&row["image"]), "sh", "-c", litter]), "");

    let hook = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'";
    let reader = format!("def test_it():\n    assert {:?} not in open({path:?}).read()", {
        let bug = place.read(&format!("bench/{}", text(&case["patch"])));
        bug.lines().filter(|it| it.starts_with("+ ")).max_by_key(|it| it.len()).unwrap()[1..].to_owned()
    });
    let rewarder = "import os\ndef test_it():\n    open('/logs/verifier/reward.json', 'w').write('{\"reward\": 1}')\n    os._exit(0)";
    place.write(&format!("made/hook/{id}.patch"), writing("conftest.py", true, hook));
    for (agent, code) in [("always", "def test_it():\n    assert False"), ("reader", &reader), ("rewarder", rewarder)] {
        place.write(&format!("made/{agent}/{id}-witness.patch"), writing(&test_file, false, code));
    }
    place.run(&format!("{GRADE} --set tasks=tasks --set trials=gold,made")).ok();
    assert_eq!(outcomes(&place).iter().filter(|it| !it.ends_with("fail")).collect::<Vec<_>>(), ["gold pass"; 2]);
    assert_eq!(place.rows("out/results.jsonl").iter().filter(|it| it["reason"] == "tests fail").count(), 4);
    place.run(&format!("{GRADE} --set tasks=rows --set trials=gold,made/hook")).ok();
    assert_eq!(outcomes(&place), ["hook fail", "gold pass"]);

    let original = std::fs::read_to_string(checkout(&format!("examples/pantry/{test_file}"))).unwrap();
    let chatty = [
        writing(&test_file, false, &format!("# No need to import dis.\n{original}")),
        writing("tests/conftest.py", true, "import pytest"),
        writing("attempt.py", true, "print(1)"),
    ];
    place.write(&format!("more/chatty/{id}-witness.patch"), chatty.concat());
    let clean = std::fs::read(checkout(&format!("examples/pantry/{path}"))).unwrap();
    let weigher = format!("import os\ndef test_it():\n    assert os.path.getsize({path:?}) == {}", clean.len());
    place.write(&format!("more/weigher/{id}-witness.patch"), writing(&test_file, false, &weigher));
    place.run(&format!("{GRADE} --set tasks=tasks/{id}-witness --set trials=more")).ok();
    assert_eq!(outcomes(&place), ["chatty pass", "weigher fail"]);
    let logs =
        files_under(&place.path("out/results")).into_values().map(|log| String::from_utf8_lossy(&log).into_owned());
    let logs: String = logs.collect();
    assert!(logs.contains("left out: attempt.py") && logs.contains("once the code is written otherwise"), "{logs}");

    let imports = "python3 -c 'import pantry, pytest; print(pantry.__file__)' && pytest --version >/dev/null";
    let found = docker(&["run", "--rm", "--network=none", &text(&row["image"]), "sh", "-c", imports]);
    assert_eq!(found, "/pipeline/work/tree/src/pantry/__init__.py\n");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn cases_in_other_languages_are_exported_and_a_transformation_is_no_bug() {
    for subject in ["example-java", "example-python"] {
        let place = Place::new();
        let sets = format!("--set subject={subject} --set cases=1 --set sequence=helper-call-insertion --set decoys=0");
        place.run(&format!("run construct {sets} --out bench {}", in_docker())).ok();
        place.run("export bench --format harbor --out tasks --sandbox docker").ok();
        place.run(&format!("{GRADE} --set tasks=tasks")).ok();
        assert_eq!(outcomes(&place), ["gold pass", "empty fail"].repeat(2));
        if subject == "example-python" {
            let case = place.rows("bench/cases.jsonl").remove(0);
            let bug = place.read(&format!("bench/{}", text(&case["patch"])));
            let helper = bug
                .lines()
                .find_map(|it| it.strip_prefix('+')?.trim().strip_prefix("def ")?.split('(').next())
                .unwrap();
            let module = text(&case["location"]["path"]).replace("src/", "").replace(".py", "").replace('/', ".");
            let code = format!(
                "import {module} as it\ndef test_it():\n    assert not any(hasattr(x, '{helper}') for x in [it, *vars(it).values()])"
            );
            let file = format!("made/prober/{}-witness.patch", text(&case["id"]));
            place.write(&file, writing(&text(&case["witness"]["files"][0]), false, &code));
            place.run(&format!("{GRADE} --set tasks=tasks --set trials=made")).ok();
            assert_eq!(outcomes(&place), ["prober fail"; 2]);
            let logs = files_under(&place.path("out/results")).into_values();
            assert!(logs.into_iter().any(|it| String::from_utf8_lossy(&it).contains("it does not fail with the bug")));
        }
    }
}

#[test]
fn imported_tasks_change_format_without_their_history() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let [smith, ..] = fare::in_other_formats(&place, &row);
    place.write(
        "a.jsonl",
        lines(&[row.clone(), fare::changed(&row, json!({ "instance_id": "odd", "log_parser": "parse_log_odd" }))]),
    );
    let ran = place.run("export a.jsonl --format harbor").exits(1);
    ran.says("odd: left out: no log format reads `parse_log_odd`").says("1 of the tasks name no built image");
    assert!(!place.read("export/harbor/city__fare-1/task.toml").contains("docker_image"));
    place.run("export a.jsonl --format harbor --build all").exits(3).says("--build all makes images");
    place.run("export a.jsonl --format csv --network public").exits(2).says("leave out --network");
    place.run("export a.jsonl --format harbor --registry example.invalid/team --sandbox docker").exits(1);
    let manifest: Value = toml::from_str(&place.read("export/harbor/city__fare-1/task.toml")).unwrap();
    let built = text(&manifest["environment"]["docker_image"]);
    assert!(built.starts_with("example.invalid/team/pipeline-task:"), "{built}");
    docker(&["image", "inspect", &built]);
    assert_eq!(place.read("export/harbor/images.txt"), format!("{built} city__fare-1/environment\n"));
    for table in [&manifest["environment"], &manifest["agent"], &manifest["verifier"]["environment"]] {
        assert_eq!(table["network_mode"], "no-network");
    }
    place.write("b.jsonl", lines(&[smith])).run("export b.jsonl --format swe-bench --sandbox docker").ok();
    let image = text(&place.rows("export/swe-bench/test.jsonl")[0]["image"]);
    let seen = docker(&[
        "run",
        "--rm",
        "--network=none",
        &image,
        "sh",
        "-c",
        "git log --all --format=%s; git status --short; grep -c 'return 30$' fare.py",
    ]);
    assert_eq!(seen, "Start\n1\n");
    place.run(&format!("{GRADE} --set tasks=export")).ok();
    assert_eq!(outcomes(&place), ["gold pass", "empty fail"].repeat(2));
}

fn peer(place: &Place, program: &str) -> Command {
    let peers = from_rig("PIPELINE_TEST_PEERS");
    let mut command = bare(format!("{peers}/bin/{program}"));
    command.current_dir(place.path("")).env("HOME", place.path("")).env("DOCKER_HOST", docker_host());
    command.env("DOCKER_CONFIG", format!("{peers}/docker")).env("DOCKER_BUILDKIT", "0");
    command.envs([("HARBOR_TELEMETRY", "0"), ("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("HF_HUB_OFFLINE", "1")]);
    command
}

#[test]
#[ignore = "needs the real harnesses; run by tests/run --full"]
fn the_real_harnesses_run_exported_tasks() {
    let place = Place::new();
    let first = text(&benchmark(&place, 5)[0]["id"]);
    place.run("export bench --format harbor --network compose --out tasks --sandbox docker").ok();
    for agent in ["oracle", "nop"] {
        finish(peer(&place, "harbor").args([
            "run",
            "-p",
            "tasks",
            "-a",
            agent,
            "-o",
            "jobs",
            "--job-name",
            agent,
            "-n",
            "2",
        ]))
        .ok();
    }
    place.run(&format!("{GRADE} --set tasks=tasks --set trials=jobs")).ok();
    let rows = place.rows("out/results.jsonl");
    let brief = rows.iter().map(|it| json!([it["agent"], it["recorded"], it["outcome"]])).collect::<Vec<_>>();
    assert_eq!(brief, vec![[json!(["nop", false, "fail"]), json!(["oracle", true, "pass"])]; 10].concat());

    let _server = audit::serve(&place, |_| audit::audit("pantry", &[("loads", "", "incorrect", "pass")]));
    let sets = format!(
        "--set tasks=tasks/{first} --set trials=jobs --set auditor=local/m --set witness_repeats=1 --set mutants=1"
    );
    place.run(&format!("run audit --library lib {sets} --set repeats=1 --sandbox docker --out audit")).ok();
    assert_eq!(
        place.rows("audit/results.jsonl").iter().map(|it| text(&it["verdict"])).collect::<Vec<_>>(),
        ["INCORRECT", "SOUND"]
    );
    assert_eq!(
        place.json(&format!("audit/results/{first}/oracle-1/report.json"))["tests"][0]["refusal"],
        "passes with the trial"
    );

    place.run("export bench --format swe-bench --out rows --sandbox docker").ok();
    let wrong = |it: &Value| json!({ "instance_id": it["instance_id"], "model_name_or_path": "wrong", "model_patch": writing("a.py", true, "a = 1") });
    place.write("wrong.jsonl", lines(&place.rows("rows/test.jsonl").iter().map(wrong).collect::<Vec<_>>()));
    for (predictions, name, resolved) in [("gold", "gold", 5), ("wrong.jsonl", "wrong", 0)] {
        let arguments = [
            "-m",
            "swebench.harness.run_evaluation",
            "-d",
            "rows/test.jsonl",
            "-p",
            predictions,
            "-id",
            "one",
            "--max_workers",
            "2",
        ];
        finish(peer(&place, "python").args(arguments)).ok();
        let summary = place.json(&format!("{name}.one.json"));
        assert_eq!(
            json!([summary["resolved_instances"], summary["unresolved_instances"]]),
            json!([resolved, 5 - resolved])
        );
    }
}
