//! C and C++, with CMake and with Make.

use serde_json::json;

use crate::support::{EXAMPLE_TYPES, Place, checkout, from_rig, text};

pub const SANDBOX: &str = "--sandbox bubblewrap";

/// Builds `bench` from a copy of the C example in `playlist`.
pub fn playlist_cases(place: &Place, sets: &str) {
    place.copy("examples/playlist", "playlist");
    place.run(&format!("run construct --set subject=playlist {sets} --out bench {SANDBOX}")).ok();
}

/// Takes a subject's first candidates through the fast runner and through the build tool.
pub fn assert_runners_agree(place: &Place, subject: &str) {
    place.write("screening.toml", std::fs::read(checkout("benches/screening.toml")).unwrap());
    let sets = format!("--set subject={subject} --set cases=16 --set checked=16");
    place.run(&format!("run screening.toml {sets} --out screened {SANDBOX}")).ok();
    let log = place.read("screened/pipeline.log");
    for retreat in ["disagrees", "only functions are traced", "each is built alone"] {
        assert!(!log.contains(retreat), "{log}");
    }
    let output = &place.json("screened/run.json")["output"];
    let [fast, plain] = ["fast", "plain"].map(|runner| output[runner].as_array().unwrap());
    assert!(fast.iter().any(|verdict| verdict["failures"] != json!([])));
    for (fast, plain) in fast.iter().zip(plain) {
        assert_eq!(fast["failures"], plain["failures"], "{fast}");
        assert!(fast["breakdown"] == plain["breakdown"] || fast["is_run"] == false, "{fast} {plain}");
    }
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

/// It has a label, a directive and a loop in a macro, which probes and switches must all leave working.
const INCLUDED: &str = "#define EACH(i, n) for (i = 0; i < n; i++)

int share(int beans, int mouths)
{
    if (mouths == 0) {
        goto out;
    }
    return beans / mouths;
out:
    return -1;
}

int count(int most)
{
    int n = 0, i;
    while (n < most) {
        n += 2;
    }
#ifdef NEVER
    n = 0;
#endif
    if (most == 3)
        EACH(i, most) {
            n += i;
        }
    return n;
}
";
const LISTS: &str = "cmake_minimum_required(VERSION 3.21)
project(jar C)
enable_testing()
foreach(name share count)
  add_executable(${name} test/${name}.c)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
";

#[test]
fn tests_that_include_the_source_get_the_verdicts_of_a_whole_build() {
    let place = Place::new();
    place.write("jar/jar.c", INCLUDED).write("jar/CMakeLists.txt", LISTS);
    let checks = [("share", "share(4, 0) != -1 || share(4, 2) != 2"), ("count", "count(4) != 4 || count(3) != 7")];
    for (name, fails) in checks {
        let code = format!("#include \"../jar.c\"\nint main(void) {{ return {fails}; }}\n");
        place.write(&format!("jar/test/{name}.c"), code);
    }
    assert_runners_agree(&place, "jar");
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
