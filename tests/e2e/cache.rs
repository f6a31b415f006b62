//! The cache: shared, damaged and collected.

use crate::support::{Place, files_under, wait_until};

const RUN: &str = "run quickstart --set cases=2 --set depth=0";
const DATABASE: &str = "cache/pipeline/store-2.sqlite";

fn shouting(word: &str) -> String {
    format!(
        r#"output = "{{{{ files }}}}"
        steps.made = {{ uses = "command", with.run = ["sh", "-c", "echo {word} | tr a-z A-Z >small; seq 400000 >large"] }}
        steps.files = {{ uses = "read", with = {{ tree = "{{{{ made.tree }}}}", paths = ["*"] }} }}"#
    )
}

#[test]
fn two_runs_share_a_cache_and_gc_breaks_neither() {
    let place = Place::new();
    for mut run in ["a", "b"].map(|out| place.start(&format!("{RUN} --out {out}"))) {
        assert!(run.wait().unwrap().success());
    }
    assert_eq!(place.read("a/cases.jsonl"), place.read("b/cases.jsonl"));

    place.output_of(&shouting("gone"), "");
    std::fs::remove_dir_all(place.path("out")).unwrap();
    let size = || files_under(&place.path("cache")).values().map(Vec::len).sum::<usize>();
    let before = size();
    place.run("gc --dry-run").ok().says("Would free 2.");
    assert_eq!(size(), before);
    place.run("gc").ok().says("Freed");
    assert!(size() + 2_000_000 < before);
    place.run(&format!("{RUN} --out a")).ok().says(": 0 steps ran");
    place.run("gc --all").ok();
    place.run("verify b").ok().says("2 of 2");
}

#[test]
fn gc_leaves_a_cache_that_is_in_use() {
    let place = Place::new();
    let wait = format!("'touch {0}; while test -e {0}; do sleep 0.05; done'", place.path("mark").display());
    place.write(
        "s.toml",
        format!("description = ''\nsteps.a = {{ uses = 'command', with.run = ['sh', '-c', {wait}] }}"),
    );
    let mut run = place.start("run s.toml --sandbox host");
    wait_until("the command runs", || place.path("mark").exists());
    let refused = place.run("gc --all");
    std::fs::remove_file(place.path("mark")).unwrap();
    assert!(run.wait().unwrap().success());
    refused.exits(3).says("a run is using");
}

#[test]
fn damage_is_noticed_and_made_good() {
    fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
        let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
        bytes[at..at + new.len()].copy_from_slice(new);
    }
    let damages: [fn(&mut Vec<u8>); 5] = [
        |it| replace(it, b"QUIET", b"NOISY"),
        |it| replace(it, b"\"exit_code\":0", b"\"exit_code\":7"),
        |it| it[..100].fill(7),
        |it| it[4096..].fill(7),
        |it| it.truncate(it.len() / 2),
    ];
    let place = Place::new();
    let expected = place.output_of(&shouting("quiet"), "");
    let check = |file: &str, damage: fn(&mut Vec<u8>)| {
        // This also moves everything from the log into the database's own file.
        place.run("gc").ok();
        let mut bytes = std::fs::read(place.path(file)).unwrap();
        damage(&mut bytes);
        place.write(file, bytes).run("run spec.toml --out out").ok().says("damaged");
        assert!(place.json("out/run.json")["output"] == expected);
        place.run("run spec.toml --out out").ok().says(": 0 steps ran");
    };
    damages.into_iter().for_each(|damage| check(DATABASE, damage));
    let large = files_under(&place.path("cache/pipeline/blobs")).into_keys().next().unwrap();
    check(&format!("cache/pipeline/blobs/{large}"), |it| it[0] = b'2');
}

#[test]
fn a_folder_of_other_files_is_no_cache() {
    let place = Place::new();
    place.write("mine/work/thesis", "precious").write("s.toml", "description = ''");
    for command in ["gc", "run s.toml"] {
        place.run(&format!("{command} --cache mine")).exits(2).says("is not a cache");
    }
    assert_eq!(place.read("mine/work/thesis"), "precious");
}
