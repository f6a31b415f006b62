//! `--shard` and `merge`, with a cache for each part as on machines of their own.

use crate::scripted::{PRICES, Server, says};
use crate::support::{Place, files_under};

const CONSTRUCT: &str = "run quickstart --set cases=6 --set depth=1 --set decoys=0";
const ECHOES: &str = r#"
    description = ""
    output = "{{ echoes | results | map(attribute='stdout') | join }}"
    params.word = { description = "", default = "a" }
    steps.echoes = { uses = "command", each.n = "{{ range(7) }}", with.run = ["printf", "{{ params.word }}{{ n }}"] }"#;

fn echo(place: &Place, shard: &str, more: &str) {
    let name = shard.replace('/', "-");
    place.run(&format!("run s.toml --shard {shard} --out parts/{name} --cache cache-{name} {more}")).ok();
}

#[test]
fn merged_shards_are_one_machines_run() {
    let place = Place::new();
    place.run(&format!("{CONSTRUCT} --out one")).ok();
    place.run(&format!("{CONSTRUCT} --shard setup --out parts/setup --cache cache-0")).ok();
    for it in 1..=2 {
        place.run(&format!("{CONSTRUCT} --shard {it}/2 --setup parts/setup --out parts/{it} --cache cache-{it}")).ok();
        assert!(!place.steps_run(&format!("parts/{it}"), "test").is_empty());
        assert!(!place.read(&format!("parts/{it}/pipeline.log")).contains("running the clean suite"));
    }
    place.run("merge parts --out merged --cache cache-3").ok().says("6  accepted");
    for list in ["cases.jsonl", "rejected.jsonl"] {
        assert_eq!(place.read(&format!("merged/{list}")), place.read(&format!("one/{list}")));
    }
    assert!(place.steps_run("merged", "test").len() * 2 < place.steps_run("one", "test").len());
    assert_eq!(files_under(&place.path("merged/trees")), files_under(&place.path("one/trees")));
    place.run("verify merged --sample 1 --cache cache-4").ok();
}

#[test]
fn merge_names_what_is_missing_and_refuses_what_differs() {
    let place = Place::new();
    place.write("s.toml", ECHOES);
    echo(&place, "2/3", "");
    place.run("merge parts --out out").exits(2).says("missing or unfinished: 1, 3");
    place.run("merge parts --out partial --partial --cache other").ok();
    echo(&place, "1/3", "");
    echo(&place, "3/3", "--set word=b");
    place.run("merge parts --out out").exits(2).says("differs").says("word");
    echo(&place, "3/3", "");
    place.run("merge parts --out out").ok();
    assert_eq!(place.steps_run("out", "command"), [""; 0]);
    for out in ["out", "partial"] {
        assert_eq!(place.json(&format!("{out}/run.json"))["output"], "a0a1a2a3a4a5a6");
    }
    place.run("run s.toml --shard 1/3 --out out").exits(2).says("holds a whole run");
    place.run("merge parts --out parts/1-3").exits(2).says("holds a shard");
    std::fs::remove_file(place.path("s.toml")).unwrap();
    place.run("merge parts --out elsewhere").ok();
    echo(place.write("s.toml", ECHOES), "1/2", "");
    place.run("merge parts --out out").exits(2).says("different runs");
    place.run("merge out").exits(2).says("is not a shard");
    place.run("run s.toml --shard 4/3").exits(2).says("I from 1 to N");
}

#[test]
fn a_merge_takes_its_sandbox_and_settings_from_the_shards() {
    let place = Place::new();
    place.write("s.toml", ECHOES);
    for shard in ["1/2", "2/2"] {
        echo(&place, shard, "--sandbox host --set word=b");
    }
    place.run("merge parts/1-2 parts/2-2 --out out").ok().says("sandbox: host, as the shards had");
    assert_eq!(place.json("out/run.json")["output"], "b0b1b2b3b4b5b6");
    assert_eq!(place.steps_run("out", "command"), [""; 0]);
    assert!(!place.path("cache").exists(), "the first shard's cache is at hand");
    place.run("run s.toml --shard 2/2 --out parts/1-2").exits(2).says("holds another part");
}

#[test]
fn a_pack_writes_nothing_outside_the_cache() {
    for linked in [false, true] {
        let place = Place::new();
        place.write("s.toml", ECHOES).write("outside/keep", "");
        echo(&place, "1/1", "");
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(0);
        if linked {
            let mut link = header.clone();
            link.set_entry_type(tar::EntryType::Symlink);
            archive.append_link(&mut link, "deps/a", place.path("outside")).unwrap();
        }
        let name: &[u8] = if linked { b"deps/a/new" } else { b"deps/../../../../../../outside/new" };
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.set_mode(0o644);
        header.set_cksum();
        archive.append(&header, std::io::empty()).unwrap();
        place.write("parts/1-1/packs/000009.tar", archive.into_inner().unwrap());
        place.run("merge parts --out out --cache cache/pipeline").exits(2).says("000009.tar");
        assert!(!place.path("outside/new").exists());
    }
}

#[test]
fn a_budget_holds_across_shards_and_no_answer_is_paid_for_twice() {
    let (place, server) = (Place::new(), Server::start(|_, _| says("fine")));
    server.provide(&place, "openai", &format!("concurrency = 1\n{PRICES}"));
    let step = "uses = 'model'\neach.n = '{{ range(10) }}'\nwith = { model = 'local/m', prompt = 'say {{ n }}' }";
    place.write("s.toml", format!("description = ''\n[steps.answers]\n{step}"));
    for it in 1..=2 {
        place
            .run(&format!("run s.toml --library lib --budget 0.039 --shard {it}/2 --out parts/{it} --cache {it}"))
            .exits(1);
    }
    place.run("merge parts --out out").exits(1).says("--budget");
    assert_eq!(server.requests().len(), 4);
    place.run("merge parts --out out --budget 1").ok().says("cost $0.1000");
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn an_answer_that_each_shard_paid_for_counts_each_time_and_the_first_holds() {
    let (place, server) = (Place::new(), Server::start(|_, earlier| says(earlier)));
    server.provide(&place, "openai", &format!("concurrency = 1\n{PRICES}"));
    let spec = r#"description = ""
        output = "{{ all | results | length }} after {{ first.text }}"
        steps.first = { uses = "model", with = { model = "local/m", prompt = "begin" } }
        steps.all = { uses = "model", each.n = [1, 2, 3, 4], after = ["first"], with = { model = "local/m", prompt = "say {{ n }}" } }"#;
    place.write("s.toml", spec);
    for it in 1..=2 {
        place
            .run(&format!("run s.toml --library lib --budget 0.039 --shard {it}/2 --out parts/{it} --cache {it}"))
            .exits(1);
    }
    place.run("merge parts --out out").exits(1);
    assert_eq!(server.requests().len(), 4);
    place.run("merge parts --out out --budget 1").ok();
    assert_eq!(place.json("out/run.json")["output"], "4 after 0");
}
