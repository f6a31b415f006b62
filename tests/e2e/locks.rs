//! `pipeline.lock`.

use crate::support::{Place, checkout};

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
}

#[test]
fn a_later_format_is_refused_by_name() {
    let place = Place::new();
    place.write("out/run.json", r#"{"format": 99}"#).run("show out").exits(2).says("from a later release");
}
