//! Each way to install gives a binary that needs nothing from the checkout.

use std::os::unix::process::CommandExt;
use std::path::Path;

use crate::support::{Place, bare, checkout, finish};

const NOBODY: u32 = 65534;

fn install(place: &Place, source: &[&str]) {
    let mut cargo = bare("cargo");
    cargo.envs(std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_H")));
    cargo.args(["install", "--quiet", "--locked", "--force", "--debug", "--root"]).arg(place.path("root")).args(source);
    finish(cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"))).ok();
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
    let kinds = crate::docs::KINDS.map(|kind| (kind, place.run(&format!("list {kind}")).ok().stdout));
    for way in [["--path", &source], ["--git", &format!("file://{source}")], ["--path", &package]] {
        install(&place, &way);
        let empty = Place::new();
        let run = |line: &str| {
            let mut command = bare(place.path("root/bin/pipeline"));
            command.env("DOCKER_HOST", empty.no_engine()).env("XDG_CACHE_HOME", empty.path("cache"));
            finish(command.args(line.split(' ')).current_dir(empty.path(""))).ok()
        };
        run("run specs/quickstart.toml").says("12  accepted");
        kinds.iter().for_each(|(kind, listed)| assert_eq!(&run(&format!("list {kind}")).stdout, listed));
        for spec in run("list specs").stdout.lines().filter_map(|it| it.split(' ').next()) {
            run(&format!("check specs/{spec}.toml"));
        }
        run("run evaluate --set benchmark=runs/quickstart --set agents=oracle --set sample=1");
        run("run construct --set subject=example-c --set cases=1");
        run("new spec mine");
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
