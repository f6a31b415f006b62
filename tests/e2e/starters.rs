//! `pipeline new` and `pipeline completions`.

use crate::support::{Place, bare, finish};

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn each_starter_works_as_it_says() {
    let place = Place::new();
    place.copy("examples/ledger", "PROJECT");
    for kind in ["spec", "bug-type", "transform", "gate", "analyzer", "agent", "toolchain"] {
        let new = format!("new {kind} my-{kind} --library lib");
        let said = place.run(&new).ok().stdout;
        let file = said.strip_prefix("Wrote ").unwrap().split_once(". ").unwrap().0;
        let schema = place.read(file).lines().next().unwrap().strip_prefix("#:schema ").unwrap().to_owned();
        assert!(place.json(&format!("{}/{schema}", file.rsplit_once('/').unwrap().0))["properties"].is_object());
        let commands: Vec<_> = said.lines().filter_map(|it| it.strip_prefix("  pipeline ")).collect();
        assert!(!commands.is_empty());
        for command in &commands {
            place.run(command).ok();
        }
        place.run(&new).exits(2).says("exists");
    }
    place.run("check lib").ok().says("7 files");
    place.run("new bugtype a").exits(2).says("did you mean `bug-type`?");
    place.run("new spec construct").exits(2).says("would hide");
    place.run("new gate ../a").exits(2).says("cannot name");
}

#[test]
fn bash_completes_a_command() {
    let place = Place::new();
    let script = place.run("completions bash").ok().stdout;
    let ask = "\nCOMP_WORDS=(pipeline me); COMP_CWORD=1; _pipeline pipeline me pipeline; echo ${COMPREPLY[*]}";
    place.write("try.sh", script + ask);
    assert_eq!(finish(bare("bash").arg(place.path("try.sh"))).ok().stdout, "merge\n");
}
