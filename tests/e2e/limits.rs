//! Input past each stated limit, with 1 GB of memory to refuse it in.

use std::io::Write;

use crate::support::{Place, Ran, bare, finish};

fn capped(place: &Place, line: &str) -> Ran {
    let (inner, mut shell) = (place.command(line), bare("sh"));
    shell.args(["-c", r#"ulimit -d 1000000 && exec "$@""#, "sh"]).arg(inner.get_program()).args(inner.get_args());
    finish(shell.envs(inner.get_envs().filter_map(|(name, it)| Some((name, it?)))).current_dir(place.path("")))
}

/// A file that takes no room on the disk.
fn huge(place: &Place, name: &str, start: &str) {
    let mut file = std::fs::File::create(place.path(name)).unwrap();
    file.write_all(start.as_bytes()).and_then(|()| file.set_len(2 << 30)).unwrap();
}

fn refuses(place: &Place, steps: &str, code: i32, cause: &str) {
    capped(place.write("s.toml", format!("description = ''\n{steps}")), "run s.toml").exits(code).says(cause);
}

#[test]
fn specs() {
    let place = Place::new();
    huge(&place, "huge.toml", "");
    capped(&place, "check huge.toml").exits(2).says("limit of 4 MiB");
    refuses(&place, &format!("output = {}{}", "[".repeat(40), "]".repeat(40)), 2, "limit of 32");
    refuses(&place, &format!("output = {}", "[".repeat(1 << 20)), 2, "s.toml:2");
    refuses(&place, &format!("output = '{{{{ {}1 }}}}'", "(".repeat(1 << 20)), 2, "s.toml:2");
    refuses(&place, &format!("output = '{{{{ 1{} }}}}'", "+1".repeat(1 << 20)), 2, "limit of 1000 tokens");
    for long in [
        format!("{{{{ 1{} }}}}", "|int".repeat(495)),
        format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(495)),
    ] {
        assert_eq!(
            capped(place.write("s.toml", format!("description = ''\noutput = '{long}'")), "run s.toml").code & !2,
            0
        );
    }
    for it in 0..40 {
        place.write(&format!("{it}.toml"), format!("description = ''\ninclude = ['{}.toml']", it + 1));
    }
    refuses(&place, "include = ['0.toml']", 2, "32");
    let flows: String = (0..40).map(|it| format!("flows.f{it}.steps.a.uses = 'f{}'\n", it + 1)).collect();
    refuses(&place, &format!("{flows}flows.f40.output = 1\nsteps.a.uses = 'f0'"), 2, "32");
    refuses(
        &place,
        "steps.a = { value = 1, each = { x = '{{ range(1001) }}', y = '{{ range(1000) }}' } }",
        2,
        "limit of 1000000",
    );
}

#[test]
fn data() {
    let place = Place::new();
    for (name, start) in [("rows.jsonl", "{\"a\": \""), ("rows.csv", "instance_id,patch\na,\"")] {
        huge(&place, name, start);
        capped(&place, &format!("import {name} --out tasks.jsonl")).exits(2).says("limit of 128 MiB");
    }
    huge(&place, "huge.sarif", "");
    capped(&place, "run confirm --set subject=example-rust --set agent=nop --set sarif=huge.sarif")
        .exits(2)
        .says("limit of 512 MiB");
}

#[test]
fn source_files_and_patches() {
    let place = Place::new();
    place.copy("examples/ledger", "ledger").write("ledger/src/large.rs", "// text\n".repeat(1_100_000));
    capped(&place, "run construct --set subject=ledger --set cases=1 --out out")
        .ok()
        .says("large.rs")
        .says("limit of 8 MiB");
    huge(&place, &format!("out/{}", place.rows("out/cases.jsonl")[0]["patch"].as_str().unwrap()), "");
    let show = format!("show out {}", place.rows("out/cases.jsonl")[0]["id"].as_str().unwrap());
    for line in ["verify out", &show, "export out --format csv", "run evaluate --set benchmark=out --set agents=nop"] {
        assert_ne!(capped(&place, line).says("limit of 32 MiB").code, 0);
    }
}
