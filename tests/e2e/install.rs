//! Each way to install gives a binary that needs nothing from the checkout.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use crate::support::{Place, bare, checkout, finish, text};

const NOBODY: u32 = 65534;

/// For each shipped spec, a test that runs it.
const SPECS: [(&str, &str); 22] = [
    ("analyze", "analyzers::clang_is_scored"),
    ("audit", "audit::each_trial_of_the_example"),
    ("confirm", "confirm::only_a_test_that_fails"),
    ("construct", "reproduce::a_case_becomes_a_task"),
    ("curate", "curate::tasks_that_go_from_fail_to_pass"),
    ("evaluate", "install::the_remaining_specs_run"),
    ("evaluate-witnessgym", "published_cases::cases_in_the_published_layout"),
    ("fail-to-pass", "reproduce::a_case_becomes_a_task"),
    ("grade", "curate::merged_benchmarks_verify"),
    ("import-witnessgym", "published_cases::cases_in_the_published_layout"),
    ("ladder", "hard_cases::a_ladder_draws_again"),
    ("quickstart", "install::the_remaining_specs_run"),
    ("realism", "realism::a_study_mines"),
    ("replay-witness", "audit::each_trial_of_the_example"),
    ("reproduce", "reproduce::a_developer_gets_a_patch"),
    ("set-up", "setting_up::an_agents_settings"),
    ("solve", "solve::a_case_is_posed"),
    ("synthesize-checker", "install::the_remaining_specs_run"),
    ("witnessgym", "install::the_remaining_specs_run"),
    ("workspace-fix", "solve::a_case_is_posed"),
    ("workspace-witness", "solve::a_case_is_posed"),
    ("write-issues", "reproduce::a_case_becomes_a_task"),
];

fn install(root: &Path, source: [&str; 2]) -> PathBuf {
    let mut cargo = bare("cargo");
    cargo.envs(std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_H")));
    cargo.args(["install", "--quiet", "--locked", "--debug", "--root"]).arg(root).args(source);
    finish(cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"))).ok();
    root.join("bin/pipeline")
}

/// Runs the tests of `SPECS` against another binary.
fn run_every_spec(binary: &Path) {
    let (tests, mut again) = (BTreeSet::from(SPECS.map(|it| it.1)), bare(std::env::current_exe().unwrap()));
    let is_of_rig = |name: &str| name == "DOCKER_HOST" || name.starts_with("PIPELINE_TEST_");
    again.envs(std::env::vars().filter(|it| is_of_rig(&it.0))).env("PIPELINE_TEST_BINARY", binary);
    finish(again.arg("--include-ignored").args(&tests)).ok().says(&format!("ok. {} passed", tests.len()));
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn the_remaining_specs_run() {
    let place = Place::new();
    place.run("run specs/quickstart.toml").ok().says("12  accepted");
    let sets = "--set benchmark=runs/quickstart --set agents=oracle --set sample=1";
    place.run(&format!("run specs/evaluate.toml {sets} --out scores")).ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");
    // This seed draws a cell that so small a project can fill.
    place.run("run specs/witnessgym.toml --set subjects=example-java --set sample=1 --set seed=8").ok();
    place.run("run construct --set subject=example-c --set bug_types=use-after-free --set cases=1 --out c").ok();
    let case = text(&place.rows("c/cases.jsonl")[0]["id"]);
    let sets = format!("--set benchmark=c --set case={case} --set analyzer=csa --set agent=nop");
    place.run(&format!("run specs/synthesize-checker.toml {sets} --set attempts=1 --out checker")).ok();
    assert_eq!(place.json("checker/run.json")["output"]["accepted"], false);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_path_a_git_url_and_a_package_each_give_the_whole_product() {
    let place = Place::new();
    let shell =
        |script: &str| finish(bare("sh").args(["-ec", script]).arg(checkout("")).current_dir(place.path(""))).ok();
    shell(
        r#"mkdir source package; git -C "$0" ls-files -zco --exclude-standard | tar -cC "$0" --null -T - | tar -xC source
        cd source; git init -q; git add -f .; git -c user.name=t -c user.email=t@invalid commit -qm All
        cargo package --quiet --offline --no-verify; tar -xf target/package/*.crate -C ../package --strip-components=1"#,
    );
    let [source, package] = ["source", "package"].map(|it| place.path(it).display().to_string());
    let ways = [["--path", &source], ["--git", &format!("file://{source}")], ["--path", &package]];
    let binaries = [0, 1, 2].map(|it| install(&place.path(&it.to_string()), ways[it]));
    shell("rm -rf source package");
    let specs = place.run("list specs").ok().stdout;
    assert!(specs.lines().flat_map(|it| it.split(' ').next()).eq(SPECS.map(|it| it.0)), "{specs}");
    for binary in binaries {
        for kind in crate::docs::KINDS {
            let listed = finish(bare(&binary).args(["list", kind]).current_dir(place.path(""))).ok().stdout;
            assert_eq!(listed, place.run(&format!("list {kind}")).ok().stdout);
        }
        finish(bare(&binary).args(["new", "spec", "mine"]).current_dir(Place::new().path(""))).ok();
        run_every_spec(&binary);
    }
}

#[test]
fn a_user_who_is_not_root_builds_verifies_and_reports() {
    let place = Place::new();
    std::fs::copy(env!("CARGO_BIN_EXE_pipeline"), place.path("pipeline")).unwrap();
    let is_root = rustix::process::getuid().is_root();
    if is_root {
        std::os::unix::fs::chown(place.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    for line in
        ["run construct --set subject=example-c --set cases=1 --out out", "verify out", "report out", "gc --all"]
    {
        let mut command = bare(place.path("pipeline"));
        command.env("HOME", place.path("")).env("PATH", "/usr/bin:/bin").env("DOCKER_HOST", place.no_engine());
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        finish(command.args(line.split(' ')).current_dir(place.path(""))).ok();
    }
    assert_eq!(place.rows("out/cases.jsonl").len(), 1);
}
