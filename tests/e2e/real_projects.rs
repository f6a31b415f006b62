//! The shipped subjects, downloaded and built for real.

use crate::support::{Place, in_docker};

fn check(subject: &str, cases: usize, least_types: usize) {
    let (place, docker) = (Place::new(), in_docker());
    place
        .run(&format!("run construct --set subject={subject} --set cases={cases} --out out {docker}"))
        .ok()
        .says("has a resident runner");
    assert!(place.json("out/run.json")["bug_types"].as_object().unwrap().len() >= least_types);
    place.run(&format!("verify out --sample 4 {docker}")).ok().says("4 of 4");
    place
        .run(&format!("run evaluate --set benchmark=out --set agents=oracle --set sample=1 --out scores {docker}"))
        .ok();
    for row in place.rows("scores/results.jsonl") {
        // Maven itself is built on Commons CLI.
        assert!(row["outcome"] == "pass" && row["reference_exposed"] == (subject == "commons-cli"), "{row}");
    }
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_project_of_one_module() {
    // Its tests expose no missing `hashCode` and no skipped counter.
    check("commons-cli", 30, 7);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_project_of_several_modules() {
    check("commons-numbers", 30, 8);
}
