//! `pipeline.lock`.

use crate::support::{Place, checkout, text};

const RUN: &str = "run construct --set subject=ledger --set cases=2 --library lib";

#[test]
fn a_locked_run_names_what_differs_and_otherwise_repeats_the_first() {
    let place = Place::new();
    let gate = std::fs::read_to_string(checkout("specs/gates/builds.toml")).unwrap();
    place.copy("examples/ledger", "ledger").write("lib/gates/builds.toml", &gate);
    place.run(&format!("{RUN} --out first --locked")).exits(2).says("there is no lock file");
    place.run(&format!("{RUN} --out first")).ok();
    let (lock, summary) = (place.read("first/pipeline.lock"), place.read("first/run.json"));
    let locked = |more: &str| place.run(&format!("{RUN} --out first --locked {more}"));

    locked("--set seed=9").exits(2).says("the param seed is 9, and was 1");
    locked("--sandbox host").exits(2).says("sandbox is host, and was bubblewrap");
    place.write("lib/gates/builds.toml", format!("{gate}# changed\n"));
    locked("").exits(2).says("the file gates/builds.toml");
    place.write("lib/gates/builds.toml", gate.replace('\n', "\r\n")).write("ledger/NOTES", "");
    locked("").exits(2).says("the tree of ledger");
    assert_eq!((place.read("first/pipeline.lock"), place.read("first/run.json")), (lock, summary));

    std::fs::remove_file(place.path("ledger/NOTES")).unwrap();
    locked("").ok();
    let elsewhere = place
        .run(&format!("{RUN} --out second --lock first/pipeline.lock --any-environment --sandbox host --cache other"))
        .ok();
    assert!(!elsewhere.stderr.contains("running the clean suite"), "the pinned baseline was measured again");
    assert_eq!(place.read("second/cases.jsonl"), place.read("first/cases.jsonl"));

    // As an earlier release would have written it, with other shipped files and fewer params.
    let mut old = place.json("first/pipeline.lock");
    old["files"]["gates/exposed.toml"] = "other".into();
    old["params"].as_object_mut().unwrap().remove("repeats").unwrap();
    let from_old = || place.run(&format!("{RUN} --out third --lock old.lock"));
    place.write("old.lock", old.to_string());
    from_old().exits(2).says("the param repeats");
    old.as_object_mut().unwrap().remove("shipped").unwrap();
    place.write("old.lock", old.to_string());
    from_old().ok().says("of another release. Shipped files such as gates/exposed.toml differ");
    assert_eq!(place.json("third/pipeline.lock")["files"], place.json("first/pipeline.lock")["files"]);
    place.write("lib/gates/builds.toml", format!("{gate}# changed\n"));
    from_old().exits(2).says("the file gates/builds.toml");
}

#[test]
fn a_later_format_is_refused_by_name() {
    let place = Place::new();
    place.write("out/run.json", r#"{"format": 99}"#).run("show out").exits(2).says("from a later release");
}

#[test]
fn a_run_folder_and_a_lock_of_format_1_open_verify_and_report() {
    let place = Place::new();
    place.copy("tests/fixtures/format-1", ".");
    let first = text(&place.rows("run/cases.jsonl")[0]["id"]);
    place.run(&format!("show run {first}")).ok().says("diff --git");
    place.run("verify run --subject subject").ok().says("2 of 2");
    let page = crate::report::page_of(&place, "run");
    page.says(&["2 cases of 1 bug type"]).click("Cases").click(&first);
    page.says(&["diff --git", "It is in tests/clamp.rs", "panicked at", "✓", "builds", "The buggy tree builds."]);
    place.run("export run --format jsonl").ok().says("Exported 2");
    place
        .run("run evaluate --set benchmark=run --set subjects=subject --set agents=oracle --set sample=1 --out scores")
        .ok();
    assert!(place.rows("scores/results.jsonl").iter().all(|it| it["outcome"] == "pass"));
    place
        .run("run grade --set tasks=run --set repositories=subject --set trials=gold --set repeats=1 --out grades")
        .ok();
    assert_eq!(place.rows("grades/results.jsonl").iter().filter(|it| it["outcome"] == "pass").count(), 2);
    place.run("run count.toml --lock count.lock --any-environment --out again").ok();
    place.run("run --lock count.lock --out alone").exits(2).says("does not name its spec");
    place.run("run --lock run/pipeline.lock --set subject=subject --dry-run").ok().says("candidates");
    place
        .run("run count.toml --lock count.lock --any-environment --set text=other --out other")
        .exits(2)
        .says("the param text");
}
