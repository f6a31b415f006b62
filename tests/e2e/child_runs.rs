//! A spec as a step of another.

use rustix::process::Signal;
use serde_json::json;

use crate::scripted::{PRICES, Server, says};
use crate::support::{Place, signal, wait_until};

const ECHOES: &str = r#"
    description = ""
    output = "{{ echoes | results | map(attribute='stdout') | join }}"
    params.word = { description = "What to print." }
    params.times = { description = "", default = 4, min = 1 }
    steps.echoes = { uses = "command", each.n = "{{ range(params.times) }}", with.run = ["printf", "{{ params.word }}{{ n }}"] }
    steps.record = { uses = "write", with = { path = "results.jsonl", rows = [{ word = "{{ params.word }}" }] } }"#;

const CHAIN: &str = r#"
    description = ""
    output = "{{ [first.results[0].word, second.output, second.folder] }}"
    params.word = { description = "", default = "a" }
    params.times = { description = "", default = 2 }
    steps.first = { spec = "echoes", with.word = "{{ params.word }}" }
    steps.second = { spec = "echoes", with = { word = "{{ first.output }}-", times = "{{ params.times if first.output else 1 }}" } }"#;

fn with_specs(parent: &str) -> Place {
    let place = Place::new();
    place.write("echoes.toml", ECHOES).write("parent.toml", parent);
    place
}

#[test]
fn children_are_ordinary_runs_and_are_replaced_with_their_parent_or_not_at_all() {
    let place = with_specs(CHAIN);
    place.run("graph parent.toml").ok().says("first: spec echoes").says("echoes: command");
    place.run("run parent.toml --out out --dry-run").ok().says("    record: write").says("at most 0.");
    place.run("run parent.toml --out out").ok().says("6 steps ran");
    assert_eq!(place.json("out/run.json")["output"], json!(["a", "a0a1a2a3-0a0a1a2a3-1", "out/second"]));
    place.run("show out/first").ok().says("a0a1a2a3");
    place.run("run parent.toml --out out --locked").ok().says("0 steps ran and 6 came from the cache");

    let records = || ["run.json", "first/run.json", "first/results.jsonl"].map(|it| place.read(&format!("out/{it}")));
    let before = records();
    place.run("run parent.toml --out out --set word=b --set times=0").exits(2).says("parent.toml:7").says("too small");
    assert_eq!(records(), before);
    place.run("run parent.toml --out out --set word=b").ok();
    assert_eq!(place.rows("out/first/results.jsonl"), [json!({ "word": "b" })]);
    assert!(!place.path("out/first/.replaced").exists());
}

#[test]
fn an_interrupted_or_killed_parent_leaves_its_children_as_they_were_and_resumes() {
    let place = with_specs(
        r#"description = ""
        params.word = { description = "", default = "a" }
        params.seconds = { description = "", default = "0" }
        steps.first = { spec = "echoes", with.word = "{{ params.word }}" }
        steps.slow = { spec = "sleep", with.seconds = "{{ params.seconds }}", after = ["first"] }"#,
    );
    place.write(
        "sleep.toml",
        r#"description = ""
        params.seconds.description = ""
        steps.sleep = { uses = "command", with.run = ["sleep", "{{ params.seconds }}"] }"#,
    );
    let stop = |sets: &str, mark: &str, how: Signal| {
        let mut run = place.start(&format!("run parent.toml --out out --set seconds=600 {sets}"));
        wait_until("the second child has started", || place.path(mark).exists());
        signal(&run, how);
        run.wait().unwrap();
    };
    stop("", "out/slow/run.json", Signal::INT);
    let statuses =
        ["run.json", "first/run.json", "slow/run.json"].map(|it| place.json(&format!("out/{it}"))["status"].clone());
    assert_eq!(statuses, ["interrupted", "done", "interrupted"]);
    place.run("run parent.toml --out out").ok().says("1 steps ran");

    stop("--set word=b", "out/slow/run.unfinished.json", Signal::KILL);
    place.write(
        "parent.toml",
        place.read("parent.toml").replace("spec = \"echoes\",", "spec = \"echoes\", if = false,"),
    );
    place.run("run parent.toml --out out").ok();
    assert_eq!(place.rows("out/first/results.jsonl"), [json!({ "word": "a" })]);
}

#[test]
fn a_childs_shortfall_is_its_parents_and_its_failure_is_its_items() {
    let place = with_specs(
        r#"description = ""
        output = "{{ sweep | map(attribute='status') | list }}"
        steps.sweep = { spec = "picky", each.it = [{ id = "../few", n = 3 }, { id = "none", n = 0 }], with.n = "{{ it.n }}" }"#,
    );
    place.write(
        "picky.toml",
        r#"description = ""
        params.n = { description = "", type = "integer" }
        steps.some = { each.it = [1], value = "{{ it }}", until.count = "{{ params.n }}" }
        steps.share.value = "{{ 1 // params.n }}" "#,
    );
    place.run("run parent.toml --out out").exits(1).says("some: 1 of the 3 wanted").says("sweep[none]");
    assert_eq!(place.json("out/run.json")["output"], json!(["ok", "error"]));
    assert_eq!(place.json("out/sweep/%2E.%2Ffew/run.json")["status"], "short");
    place.write("alone/pipeline.lock", place.read("out/pipeline.lock"));
    place.run("run --lock alone/pipeline.lock --out again").exits(1);
    let [first, second] = ["out", "again"].map(|out| place.json(&format!("{out}/run.json"))["errors"][0].to_string());
    assert!(first.contains("1 // 0") && second.contains("1 // 0"), "{first} {second}");
}

#[test]
fn a_child_has_its_own_library_first_and_gives_only_what_this_run_wrote() {
    let place = with_specs(
        r#"description = ""
        library = "theirs"
        output = "{{ inner.results }}"
        params.writes = { description = "", default = true }
        steps.inner = { spec = "sub/inner.toml", with.writes = "{{ params.writes }}" }"#,
    );
    place.write(
        "sub/inner.toml",
        r#"description = ""
        library = "own"
        params.writes = { description = "", default = true }
        steps.text = { uses = "prompt", with.name = "word" }
        steps.record = { uses = "write", if = "{{ params.writes }}", with = { path = "results.jsonl", rows = [{ word = "{{ text }}" }] } }"#,
    );
    for folder in ["theirs", "sub/own", "typed"] {
        place.write(&format!("{folder}/prompts/word.j2"), folder);
    }
    place.run("run parent.toml --library typed --out out").ok().says("typed/prompts/word.j2 is not used");
    assert_eq!(place.json("out/run.json")["output"], json!([{ "word": "sub/own" }]));
    place.run("run --lock out/pipeline.lock --dry-run").ok().says("record: write");
    place.run("run parent.toml --set writes=false --out out").ok();
    assert_eq!(place.json("out/run.json")["output"], json!([]));
    place.write("out/inner/library/prompts/word.j2", "edited");
    place.run("run --lock out/pipeline.lock --dry-run").exits(2).says("the file prompts/word.j2");
}

#[test]
fn children_share_one_budget_and_pay_once_for_one_question() {
    let server = Server::start(|prompt, _| says(prompt));
    let place = with_specs(
        r#"description = ""
        library = "lib"
        output = "{{ asked | results | map(attribute='output') | join }}"
        steps.asked = { spec = "ask", each.text = ["a", "a", "b", "c"], with.text = "{{ text }}" }"#,
    );
    place.write(
        "ask.toml",
        r#"description = ""
        output = "{{ answer.text }}"
        params.text.description = ""
        steps.answer = { uses = "model", with = { model = "local/m", prompt = "{{ params.text }}" } }"#,
    );
    server.provide(&place, "openai", &format!("concurrency = 1\n{PRICES}"));
    place.run("run parent.toml --dry-run").ok().says("at most 4.");
    for _ in 0..2 {
        place.run("run parent.toml --out out --budget 0.015").exits(1).says("have cost $0.0200");
        assert_eq!(server.requests().len(), 2);
    }
    place.run("run parent.toml --out out --budget 0.03").ok().says("cost $0.0300");
    place.run("run --lock out/pipeline.lock --out again --cache other --offline").ok();
    assert_eq!((server.requests().len(), &place.json("again/run.json")["output"]), (3, &json!("aabc")));
    place.replace("parent.toml", r#"["a", "a", "b", "c"]"#, r#"["c", "b", "a"]"#);
    place.run("run parent.toml --out out --cache third --offline").ok();
    assert_eq!(place.json("out/run.json")["output"], "cba");
}

#[test]
fn shards_divide_one_child_inside_and_a_sweep_by_whole_children() {
    let sweep = r#"description = ""
        output = "{{ all | results | map(attribute='output') | join }}"
        steps.all = { spec = "./sub/../echoes.toml", each.word = ["a", "b"], with.word = "{{ word }}" }"#;
    let second_only =
        CHAIN.replace("steps.second = {", "steps.second = { shard = true,").replace(", second.folder", "");
    // The steps that run in the set-up, in each shard, and in the merge.
    for (parent, steps) in
        [(&*CHAIN.replace(", second.folder", ""), [0, 2, 2, 2]), (&second_only, [4, 1, 1, 0]), (sweep, [0, 4, 4, 0])]
    {
        let place = with_specs(parent);
        place.write("sub/empty", "").run("run parent.toml --out whole").ok();
        place.run("run parent.toml --shard setup --out parts/setup --cache cache-0").ok();
        for it in 1..=2 {
            place
                .run(&format!("run parent.toml --shard {it}/2 --setup parts/setup --out parts/{it} --cache cache-{it}"))
                .ok();
        }
        ["parent.toml", "echoes.toml"].iter().for_each(|name| std::fs::remove_file(place.path(name)).unwrap());
        place.run("merge parts --out merged --cache cache-3").ok();
        let summary = |out: &str| place.json(&format!("{out}/run.json"));
        assert_eq!(summary("merged")["output"], summary("whole")["output"]);
        assert_eq!(
            ["parts/setup", "parts/1", "parts/2", "merged"].map(|it| summary(it)["counts"]["steps_run"].clone()),
            steps
        );
    }
}
