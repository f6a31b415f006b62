//! Scoring analyzers, with the real Clang Static Analyzer, SpotBugs and PMD.

use serde_json::{Value, json};

use crate::c_projects::{SANDBOX, playlist_cases};
use crate::support::{Place, in_docker, text};

fn scores(place: &Place, out: &str) -> Vec<Value> {
    let brief = |it: Value| json!([it["bug_type"], it["outcome"], it["by_its_rule"]]);
    place.rows(&format!("{out}/results.jsonl")).into_iter().map(brief).collect()
}

#[test]
fn clang_is_scored_and_a_scan_that_fails_is_never_a_miss() {
    let place = Place::new();
    playlist_cases(&place, "--set cases=2 --set bug_types=use-after-free,skipped-counter");
    let line = |analyzer: &str| {
        format!("run analyze --library lib --set benchmark=bench --set analyzers={analyzer} --out out {SANDBOX}")
    };
    let own = |stage: &str| {
        let file = format!(
            "description = ''\nlanguages.c = {{}}\nversion = ['true']\nremedy = 'get it'\n[[stages]]\nname = 'only'\n{stage}"
        );
        place.write("lib/analyzers/own.toml", file);
    };
    for (stage, expected) in [
        ("command = ['false']\nerrors.1 = 'as usual'", "its stage `only` exited with code 1 (as usual)"),
        ("command = ['true']", "it wrote 0 SARIF files"),
        ("command = ['sh', '-c', 'echo [ > $0/a.sarif', '{{ dirs.out }}']", "its SARIF cannot be used: it is not JSON"),
    ] {
        own(stage);
        place.run(&line("own")).exits(1).says(expected);
        assert!(scores(&place, "out").iter().all(|it| it[1] == "error"));
        assert_eq!(place.json("out/run.json")["output"][0]["on_clean"], "error");
    }
    place.run(&line("spotbugs")).exits(2).says("reads the language of no case");

    place.run(&line("csa")).ok();
    assert_eq!(
        scores(&place, "out"),
        [json!(["skipped-counter", "fail", false]), json!(["use-after-free", "pass", true])]
    );
    let on_clean: Vec<String> = place.rows("out/clean.jsonl").iter().map(|it| text(&it["function"])).collect();
    assert_eq!(on_clean, ["tag_rating", "tag_score"]);
    place.run("graph analyze --set analyzers=csa").ok().says("csa: analyze");
    place.run(&format!("doctor {SANDBOX}")).ok().says("clang version");

    let keeping = |gate: &str| {
        let sets = format!(
            "--set cases=1 --set bug_types=use-after-free,skipped-counter --set analyzer=csa --set extra_gates={gate}"
        );
        place.run(&format!("run construct --set subject=playlist {sets} --out {gate} {SANDBOX}")).ok();
        text(&place.rows(&format!("{gate}/cases.jsonl"))[0]["bug_type"])
    };
    assert_eq!(["analyzer-detects", "analyzer-misses"].map(keeping), ["use-after-free", "skipped-counter"]);

    // The project's own compiler takes this file, and clang does not.
    place.replace(
        "playlist/src/tags.c",
        "#include <stddef.h>",
        "#include <stddef.h>\n#ifdef __clang_analyzer__\n#error no\n#endif",
    );
    let confirm =
        format!("run confirm --set subject=playlist --set analyzer=csa --set agent=nop --out broken {SANDBOX}");
    place.run(&confirm).exits(1).says("a file did not compile");
}

const PMD: &str = r#"
description = "PMD's rules against mistakes."
languages.java = {}
version = ["java", "-version"]
remedy = "install a JDK"
prepare = [
  "sh", "{{ dirs.tools }}/fetch-jars.sh", "{{ dirs.downloads }}", "{{ dirs.scratch }}",
  "net.sourceforge.pmd:pmd-cli:7.7.0", "net.sourceforge.pmd:pmd-java:7.7.0",
]
rules.missing-hashcode = ["OverrideBothEqualsAndHashcode"]

[[stages]]
name = "check"
command = [
  "java", "-cp", "{{ dirs.downloads }}/lib/*", "net.sourceforge.pmd.cli.PmdCli", "check", "--dir=src/main/java",
  "--rulesets=category/java/errorprone.xml", "--format=sarif", "--report-file={{ dirs.out }}/pmd.sarif",
]
exit_codes = [0, 4]
"#;

#[test]
#[ignore = "downloads two analyzers; run by tests/run --full"]
fn spotbugs_and_an_analyzer_from_one_file_find_a_missing_hash_code() {
    let (place, docker) = (Place::new(), in_docker());
    assert!(std::fs::read_to_string(crate::support::checkout("docs/analyzers.md")).unwrap().contains(PMD.trim()));
    place.write("lib/analyzers/pmd.toml", PMD);
    let sets = "--set subject=example-java --set cases=2 --set bug_types=missing-hashcode,skipped-counter";
    place.run(&format!("run construct {sets} --out bench {docker}")).ok();
    place
        .run(&format!(
            "run analyze --library lib --set benchmark=bench --set analyzers=spotbugs,pmd --out out {docker}"
        ))
        .ok();
    let found = scores(&place, "out");
    assert_eq!([&found[0], &found[2]], [&json!(["missing-hashcode", "pass", true]); 2], "{found:?}");
    assert!(found.len() == 4 && found[1][2] == false && found[3][2] == false, "{found:?}");
}
