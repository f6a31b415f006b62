//! C and C++, with CMake and with Make.

use serde_json::json;

use crate::support::{EXAMPLE_TYPES, Place, from_rig, text};

pub const SANDBOX: &str = "--sandbox bubblewrap";

/// Builds `bench` from a copy of the C example in `playlist`.
pub fn playlist_cases(place: &Place, sets: &str) {
    place.copy("examples/playlist", "playlist");
    place.run(&format!("run construct --set subject=playlist {sets} --out bench {SANDBOX}")).ok();
}

pub fn in_c_image() -> String {
    format!("--sandbox docker --image {}", from_rig("PIPELINE_TEST_C_IMAGE"))
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn the_c_example_takes_every_type_and_each_shows_its_signal() {
    let place = Place::new();
    playlist_cases(&place, &format!("--set cases=12 {EXAMPLE_TYPES}"));
    let cases = place.rows("bench/cases.jsonl");
    assert_eq!(place.json("bench/run.json")["bug_types"].as_object().unwrap().len(), 12);
    let kind = |name: &str| text(&cases.iter().find(|it| it["bug_type"] == name).unwrap()["failure"]["kind"]);
    assert_eq!(
        ["use-after-free", "double-free", "error-path-leak", "division-by-zero", "null-element"].map(kind),
        ["heap-use-after-free", "double-free", "memory-leak", "division-by-zero", "null-dereference"]
    );
    place.run(&format!("verify bench --sample 2 {SANDBOX}")).ok().says("2 of 2");
    let sets = "--set agents=oracle --set settings=NoEC --set sample=1 --set repeats=0";
    place.run(&format!("run evaluate --set benchmark=bench {sets} --out scores {SANDBOX}")).ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");

    place.run("export bench --format sarif").ok();
    let results = place.json("bench/export/cases.sarif")["runs"][0]["results"].clone();
    let at = &results[11]["locations"][0]["physicalLocation"];
    let exported = json!([results[11]["ruleId"], at["artifactLocation"]["uri"], at["region"]["startLine"]]);
    assert_eq!(exported, json!([cases[11]["bug_type"], "src/playlist.c", cases[11]["location"]["line"]]));
}

const HEADER: &str = "struct Jar {\n    int *beans = new int[4]();\n    int take(int slot, int most) {\n        \
    if (slot >= most) {\n            return -1;\n        }\n        return beans[slot];\n    }\n    ~Jar() { delete[] beans; }\n};\n\
    template <class T> T twice(T it) { return it + it; }\nint share(int beans, int mouths);\n";
const SOURCE: &str = "#include \"jar.h\"\n\nint share(int beans, int mouths)\n{\n    int all = twice(beans);\n    \
    if (mouths == 0) {\n        return 0;\n    }\n    return all / mouths;\n}\n";
const TEST: &str =
    "#include \"../jar.h\"\nint main() { Jar jar; return jar.take(4, 4) + 1 + share(2, 0) + share(2, 4) - 1; }\n";

#[test]
fn a_makefile_that_forgets_its_headers_still_gives_true_verdicts_in_cpp() {
    let place = Place::new();
    place.write("jar/jar.h", HEADER).write("jar/jar.cpp", SOURCE).write("jar/test/main.cpp", TEST);
    place.write("jar/Makefile", "all: jar.o\ntest: jar.o test/main.o\n\t$(CXX) $^ -o run && ./run\n.PHONY: test\n");
    let sets = "--set bug_types=off-by-one-bound,division-by-zero --set cases=2";
    place.run(&format!("run construct --set subject=jar {sets} --out bench --jobs 1 {SANDBOX}")).ok();
    let brief = |it: &serde_json::Value| {
        json!([it["language"], it["location"]["type"], it["location"]["function"], it["failure"]["kind"]])
    };
    let expected =
        [json!(["cpp", "", "share", "division-by-zero"]), json!(["cpp", "Jar", "take", "heap-buffer-overflow"])];
    assert_eq!(place.rows("bench/cases.jsonl").iter().map(brief).collect::<Vec<_>>(), expected);
    place.run(&format!("verify bench --jobs 1 {SANDBOX}")).ok().says("2 of 2");

    let sets = "--set agents=oracle --set settings=NoEC --set sample=1 --set repeats=0";
    place.run(&format!("run evaluate --set benchmark=bench {sets} --out graded {SANDBOX}")).ok();
    assert_eq!(place.rows("graded/results.jsonl")[0]["outcome"], "pass");

    let sets = "--set bug_types=division-by-zero --set cases=1 --set depth=2";
    place.run(&format!("run construct --set subject=jar {sets} --out deep {SANDBOX}")).ok();
    place.run(&format!("run analyze --set benchmark=deep --set analyzers=csa --out scores {SANDBOX}")).ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "fail");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_real_c_project() {
    let (place, docker) = (Place::new(), in_c_image());
    let sets = "--set subject=jansson --set bug_types=use-after-free,guard-inversion --set cases=3 --set depth=1";
    place.run(&format!("run construct {sets} --out out {docker}")).ok();
    place.run(&format!("verify out {docker}")).ok().says("3 of 3");
}
