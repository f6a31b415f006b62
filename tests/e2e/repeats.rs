//! `run --lock` with no spec.

use serde_json::json;

use crate::scripted::{KEY, Server, says};
use crate::support::{Place, finish, text};

#[test]
fn a_repeat_has_the_first_runs_params_inputs_and_files_from_any_folder() {
    let place = Place::new();
    let gate = "description = ''\ninputs = ['n']\npass = '{{ n > 1 }}'\nreason = 'small'";
    place.write("theirs/mine/gates/big.toml", gate).write("theirs/rows.jsonl", "{\"n\": 1}\n{\"n\": 2}\n");
    place.write("theirs/a/base.toml", "description = ''\nparams.file.description = ''");
    place.write(
        "theirs/b/base.toml",
        "description = ''\nsteps.rows = { uses = 'rows', with.file = '{{ params.file }}' }",
    );
    place.write(
        "theirs/specs/judge.toml",
        r#"description = ""
        library = "../mine"
        include = ["../a/base.toml", "../b/base.toml"]
        output = "{{ verdicts | results | map(attribute='ok') | list }}"
        params.gates = { description = "", default = [], names = "gates" }
        steps.verdicts = { gates = "{{ params.gates }}", each.row = "{{ rows }}", with.n = "{{ row.n }}" }"#,
    );
    let mut first = place.command("run specs/judge.toml --set file=rows.jsonl --set gates=big --out out");
    finish(first.current_dir(place.path("theirs"))).ok();
    for folder in ["mine", "a", "b", "specs"] {
        std::fs::remove_dir_all(place.path("theirs").join(folder)).unwrap();
    }
    place.run("run --lock theirs/out/pipeline.lock --out mine").ok();
    place.run("run --lock mine/pipeline.lock --out third").ok();
    place.run("run --locked --out third").ok();
    assert_eq!(place.json("third/run.json")["output"], json!([false, true]));

    let again = |more: &str| place.run(&format!("run --lock mine/pipeline.lock --out other {more}"));
    again("--set gates=").exits(2).says("the param gates");
    std::fs::rename(place.path("theirs/rows.jsonl"), place.path("moved.jsonl")).unwrap();
    again("--set file=moved.jsonl").ok();
    place.write("moved.jsonl", "{\"n\": 3}\n");
    again("--set file=moved.jsonl").exits(2).says("the file inputs/rows");
    place.write("mine/library/gates/big.toml", gate.replace('>', "<"));
    again("").exits(2).says("the file gates/big.toml");
}

#[test]
fn under_a_lock_each_input_must_hold_what_it_held_and_no_other_param_may_change() {
    let place = Place::new();
    place.write("a.jsonl", "{\"n\": 1}").write("b.jsonl", "{\"n\": 2}").write("c.jsonl", "{\"n\": 3}");
    place.write(
        "read.toml",
        r#"description = ""
        output = "{{ [a[0].n, b[0].n, c[0].n] }}"
        params = { a.description = "", b.description = "" }
        steps.a = { uses = "rows", with.file = "{{ params.a }}" }
        steps.b = { uses = "rows", with.file = "{{ params.b }}" }
        steps.c = { uses = "rows", with.file = "c.jsonl" }"#,
    );
    place.write(
        "top.toml",
        r#"description = ""
        output = "{{ [read.output, params.label, params.texts] }}"
        params.a = { description = "", default = "a.jsonl" }
        params.b = { description = "", default = "b.jsonl" }
        params.label = { description = "", default = "a.jsonl" }
        params.texts = { description = "", default = ["http://a.example", "me@b.example"] }
        steps.read = { spec = "read", with = { a = "{{ params.a }}", b = "{{ params.b }}" } }"#,
    );
    place.run("run top.toml --out out").ok();
    let mut elsewhere = place.command("run --lock ../out/pipeline.lock --out again");
    finish(elsewhere.current_dir(place.write("other/empty", "").path("other"))).ok();
    assert_eq!(place.json("other/again/run.json")["output"], place.json("out/run.json")["output"]);

    let again = |sets: &str| place.run(&format!("run --lock out/pipeline.lock --out again {sets}"));
    again("--set a=b.jsonl --set b=a.jsonl").exits(2).says("does not hold what");
    again("--set label=other").exits(2).says("the param label");
    place.write("moved.jsonl", place.read("a.jsonl"));
    again("--set a=moved.jsonl").ok();
    place.write("b.jsonl", place.read("a.jsonl"));
    again("").exits(2).says("b.jsonl does not hold what b.jsonl held");

    place.run("run top.toml --set label=https://me:secret@a.example --out secret").ok();
    place.run("run --lock secret/pipeline.lock --out third").exits(2).says("add --set label=");
}

#[test]
fn no_built_in_file_takes_the_place_of_the_users_own_whatever_the_release() {
    let place = Place::new();
    place.write("lib/gates/builds.toml", "description = ''\ninputs = []\npass = true\nreason = ''");
    place.write("s.toml", "description = ''\noutput = '{{ it.ok }}'\nsteps.it = { gates = ['builds'] }");
    place.run("run s.toml --library lib --out out").ok();
    let mut lock = place.json("out/pipeline.lock");
    lock["shipped"] = "other".into();
    place.write("alone/pipeline.lock", lock.to_string()).run("run --lock alone/pipeline.lock --out again").ok();
    assert_eq!(place.json("again/run.json")["output"], true);

    place.write("lib/prompts/fix-statement.j2", "mine");
    place.write("s.toml", "description = ''\nsteps.it = { uses = 'prompt', with.name = 'fix-statement' }");
    place.run("run s.toml --library lib --out out").ok();
    let mut lock = place.json("out/pipeline.lock");
    lock["shipped"] = "other".into();
    for has_recipe in [true, false] {
        lock.as_object_mut().unwrap().retain(|key, _| has_recipe || key != "recipe");
        place.write("out/pipeline.lock", lock.to_string());
        place.run("run s.toml --locked --out out").exits(2).says("the file prompts/fix-statement.j2");
    }
}

#[test]
fn a_later_release_repeats_with_the_rules_of_the_first_and_verifies_with_its_own() {
    let place = Place::new();
    place.copy("examples/ledger", "ledger").run("run construct --set subject=ledger --set cases=1 --out out").ok();
    std::fs::remove_dir_all(place.path("ledger")).unwrap();
    // As a release with another gate would have left it.
    let mut lock = place.json("out/pipeline.lock");
    let gate = place.read("out/library/gates/builds.toml");
    let gate = regex::Regex::new("(?m)^reason = .*").unwrap().replace(&gate, "reason = 'by an old rule'").into_owned();
    let gate = regex::Regex::new("(?m)^pass = .*").unwrap().replace(&gate, "pass = false").into_owned();
    let digits = lock["shipped"].as_str().unwrap().len();
    lock["files"]["gates/builds.toml"] = blake3::hash(gate.as_bytes()).to_hex()[..digits].into();
    place.write("out/library/gates/builds.toml", gate);
    lock["shipped"] = "other".into();
    place.write("out/pipeline.lock", lock.to_string());
    place.run("run --lock out/pipeline.lock --out again").exits(1).says("by an old rule");

    place.write("out/library/toolchains/cargo.toml", "broken");
    place.run("verify out").ok();
}

#[test]
fn a_repeat_sends_no_key_to_the_other_runs_provider_unasked() {
    let (place, server) = (Place::new(), Server::start(|prompt, _| says(prompt)));
    server.provide(&place, "openai", "key_variable = 'LOCAL_KEY'");
    place.write(
        "ask.toml",
        "description = ''\nsteps.it = { uses = 'model', with = { model = 'local/m', prompt = 'a' } }",
    );
    let run = |line: &str| finish(place.command(line).env("LOCAL_KEY", KEY));
    run("run ask.toml --library lib --out out").ok();
    std::fs::remove_file(place.path("out/answers.jsonl")).unwrap();
    let repeat = "run --lock out/pipeline.lock --out again --cache other";
    run(repeat).exits(2).says("would be sent your key");
    assert_eq!(server.requests().len(), 1);
    run(&format!("{repeat} --library out/library")).ok();
    assert_eq!(server.requests().len(), 2);
}

const PREPARE: &str = r#"description = ""
    params.subject = { description = "", type = "subject" }
    steps.subject = { uses = "subject", with.source = "{{ params.subject }}" }
    steps.environment = { uses = "prepare", with.subject = "{{ subject }}" }"#;

/// `open` lets a dependency have any version, and `exact` gives it an old one. A lock gets what the second installs, as
/// if it had been written before newer versions came out. The repeat is refused unless it downloads just that.
fn installs_old_versions(example: &str, file: &str, written: &str, [exact, open]: [&str; 2], listed: &str) {
    let place = Place::new();
    let [old, mut new] = [("old", exact), ("new", open)].map(|(name, dependency)| {
        place.copy(example, name).replace(&format!("{name}/{file}"), written, dependency);
        place
            .write("prepare.toml", PREPARE)
            .run(&format!("run prepare.toml --set subject={name} --out {name}-run"))
            .ok();
        place.json(&format!("{name}-run/pipeline.lock"))
    });
    assert!(old["dependencies"].to_string().contains(listed) && !new["dependencies"].to_string().contains(listed));
    let [old_tree, new_tree] = [&old["subjects"]["old"], &new["subjects"]["new"]].map(|it| text(&it["tree"]));
    for table in ["dependencies", "environments"] {
        new[table][&new_tree] = old[table][&old_tree].clone();
    }
    place.write("new-run/pipeline.lock", new.to_string());
    place.run("run --lock new-run/pipeline.lock --out again").ok();
}

#[test]
fn a_repeat_installs_the_versions_in_the_lock_with_pip() {
    let dependency = ["\"pytest==8.3.4\"", "\"pytest\""];
    installs_old_versions("examples/pantry", "pyproject.toml", "\"pytest>=8\"", dependency, "pytest==8.3.4");
}

#[test]
fn a_repeat_installs_the_versions_in_the_lock_with_cargo() {
    let dependency = ["[workspace]\n[dependencies]\nitoa = '=1.0.9'", "[workspace]\n[dependencies]\nitoa = '1'"];
    installs_old_versions("examples/ledger", "Cargo.toml", "[workspace]", dependency, "itoa 1.0.9 ");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_repeat_installs_the_versions_in_the_lock_with_npm() {
    let dependency = [r#""jest": "29.6.4""#, r#""jest": "^29""#];
    installs_old_versions("examples/basket", "package.json", r#""jest": "29.7.0""#, dependency, "/jest 29.6.4 ");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_repeat_installs_the_versions_in_the_lock_with_gradle() {
    let (file, dependency) = ("planner/build.gradle", ["junit:junit:4.12", "junit:junit:4.+"]);
    installs_old_versions("examples/timetable", file, "junit:junit:4.13.2", dependency, "junit:junit:4.12");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_repeat_installs_the_versions_in_the_lock_with_maven() {
    let dependency = |version| {
        let name = "<groupId>commons-cli</groupId><artifactId>commons-cli</artifactId>";
        format!("<dependencies><dependency>{name}<version>{version}</version></dependency>")
    };
    let (exact, open) = (dependency("1.4"), dependency("[1.4,1.6)"));
    installs_old_versions("examples/warehouse", "pom.xml", "<dependencies>", [&exact, &open], "commons-cli:1.4");
}
