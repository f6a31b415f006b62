//! Construction from end to end, on the Rust example.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::support::{Place, bare, checkout, files_under, finish, signal, text, wait_until};

const OFF_BY_ONE: &str = r#"
    description = "A bound is off by one."
    category = "logic"
    [[languages.rust.rules]]
    name = "inclusive"
    match = { matches = "comparison", has = { field = "operator", regex = "^[<>]$" } }
    edits = [{ replace = "{{ node.operator }}", with = "{{ node.operator }}=" }]
    examples = [{ before = "fn f(i: u8) -> bool { i < 3 }", after = "fn f(i: u8) -> bool { i <= 3 }" }]"#;

#[test]
fn the_quick_start_builds_cases_that_git_and_cargo_confirm() {
    let place = Place::new();
    place
        .run("run specs/quickstart.toml")
        .ok()
        .says("12  accepted")
        .says("pipeline-stage-split")
        .says("runs/quickstart/cases.jsonl")
        .says(" verify ");
    let cases = place.rows("runs/quickstart/cases.jsonl");
    assert!(cases.len() == 12 && cases.is_sorted_by_key(|case| text(&case["id"])));
    assert_eq!(cases.iter().map(|case| text(&case["bug_type"])).collect::<BTreeSet<_>>().len(), 12);
    place.run("verify runs/quickstart").ok().says("12 of 12");

    // The same by hand, with nothing of ours.
    let case = cases.iter().find(|case| case["bug_type"] == "collection-misrouting").unwrap();
    let replay: Vec<String> = case["replay"].as_array().unwrap().iter().map(text).collect();
    let in_copy =
        |program: &str, arguments: &[String]| finish(bare(program).args(arguments).current_dir(place.path("copy")));
    place.copy("examples/ledger", "copy");
    in_copy(&replay[0], &replay[1..]).ok().says("1 passed");
    in_copy("git", &["apply".into(), format!("../runs/quickstart/{}", text(&case["patch"]))]).ok();
    in_copy(&replay[0], &replay[1..]).exits(101).says(&format!("{} ... FAILED", text(&case["failure"]["test"])));
    let source = place.read(&format!("copy/{}", text(&case["location"]["path"])));
    assert!(source.lines().nth(case["location"]["line"].as_u64().unwrap() as usize - 1).unwrap().contains("insert(0"));

    place
        .run(&format!("show runs/quickstart {}", text(&case["id"])))
        .ok()
        .says("diff --git")
        .says("passed  fresh-process");
    place.run("show runs/quickstart").ok().says("exposed");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn one_seed_gives_the_same_bytes_whatever_the_jobs_and_however_often_it_is_killed() {
    let place = Place::new();
    let line = |name: &str, more: &str| {
        format!("run quickstart --set depth=1 --set cases=8 --out {name} --cache cache-{name} {more}")
    };
    place.run(&line("one", "--jobs 1")).ok();
    place.run(&line("four", "--jobs 4")).ok();
    for commands in [1, 3, 6, 9, 9, 9] {
        let count = || {
            std::fs::read_to_string(place.path("killed/pipeline.log")).unwrap_or_default().matches("running [").count()
        };
        let (before, mut run) = (count(), place.start(&line("killed", "")));
        wait_until("more commands have run", || count() >= before + commands || run.try_wait().unwrap().is_some());
        if run.try_wait().unwrap().is_none() {
            signal(&run, Signal::KILL);
        }
        run.wait().unwrap();
    }
    place.run(&line("killed", "")).ok();
    for list in ["cases.jsonl", "rejected.jsonl"] {
        assert_eq!(place.read(&format!("four/{list}")), place.read(&format!("one/{list}")));
        assert_eq!(place.read(&format!("killed/{list}")), place.read(&format!("one/{list}")));
    }
    place.run(&line("one", "--set seed=2")).ok();
    assert_ne!(place.read("four/cases.jsonl"), place.read("one/cases.jsonl"));
    assert_eq!(place.path("one/cases").read_dir().unwrap().count(), 8);
}

#[test]
fn a_new_bug_type_and_gate_are_one_file_each_and_edits_rerun_only_their_own() {
    let place = Place::new();
    let gate = r#"
        description = "The bug is not in the book."
        follows = "shape"
        inputs = ["bug"]
        pass = "{{ 'book' not in bug.location.path }}"
        reason = "is in the book""#;
    place.write("lib/bug-types/off-by-one.toml", OFF_BY_ONE).write("lib/gates/not-in-book.toml", gate);
    place.run("check lib").ok();
    place.run("graph quickstart --library lib").ok().says("gate not-in-book").says("gate builds");
    let line = "run quickstart --library lib --set bug_types=off-by-one,guard-inversion --set cases=99 --set depth=0 --out out";
    place.run(line).exits(1).says("not-in-book  is in the book");
    let cases = place.rows("out/cases.jsonl");
    assert!(cases.iter().any(|case| case["bug_type"] == "off-by-one"));
    assert!(cases.iter().all(|case| case["location"]["path"] == "src/money.rs"));

    let log = place.read("out/pipeline.log");
    place.run(line).exits(1).says(": 0 steps ran");
    let commands = place.read("out/pipeline.log")[log.len()..]
        .lines()
        .filter(|it| it.contains("running ["))
        .map(String::from)
        .collect::<Vec<_>>();
    assert!(commands.iter().all(|command| command.contains("--version")), "{commands:?}");

    place.replace("lib/bug-types/off-by-one.toml", "{{ node.operator }}=", "==");
    place.run(line).exits(1);
    let rerun = place.steps_run("out", "test");
    assert!(!rerun.is_empty() && rerun.iter().all(|step| step.starts_with("candidates[off-by-one-")), "{rerun:?}");

    place.replace("lib/bug-types/off-by-one.toml", "A bound is", "A limit is");
    place.run(line).exits(1);
    assert_eq!(place.steps_run("out", "test"), [""; 0]);
    let id = place
        .rows("out/cases.jsonl")
        .iter()
        .map(|case| text(&case["id"]))
        .find(|id| id.starts_with("off-by-one"))
        .unwrap();
    place.run(&format!("show out {id}")).ok().says("changed: bug_type");
}

/// The gate and reason at which a rule's rewrite of one place in the example is refused.
fn refusals(edits: &[(&str, &str)], more: &str) -> Vec<String> {
    let place = Place::new();
    let rule = |(index, (matcher, rewrite)): (usize, &(&str, &str))| {
        format!(
            "[[languages.rust.rules]]\nname = '{index}'\nmatch = {matcher}\nrewrite = '''{rewrite}'''\nexamples = [{{ before = '', after = '' }}]\n"
        )
    };
    let rules: String = edits.iter().enumerate().map(rule).collect();
    place.write("lib/bug-types/odd.toml", format!("description = ''\ncategory = ''\n{more}\n{rules}"));
    place.run("run quickstart --library lib --set bug_types=odd --out out").exits(1);
    assert_eq!(place.read("out/cases.jsonl"), "");
    let mut rejected = place.rows("out/rejected.jsonl");
    rejected.sort_by_key(|row| text(&row["rule"]));
    rejected.iter().map(|row| format!("{}: {}", text(&row["gate"]), text(&row["reason"]))).collect()
}

#[test]
fn each_gate_refuses_what_it_is_for() {
    let odd = "{ pattern = 'let odd = $_;' }";
    let edits = [
        (odd, "let odd = /* rest */ cents  %  ways;"),
        ("{ regex = '^ways: i64$', kind = 'parameter' }", "ways: i32"),
        (odd, "let odd = dollars;"),
        (odd, "let odd = 0; while cents > odd { std::hint::spin_loop(); }"),
        (odd, "let odd = 0; std::process::abort();"),
        (odd, "let odd = 0; std::process::exit(0);"),
        (odd, "let odd = cents - cents / ways * ways;"),
        (odd, "let odd = 0;"),
    ];
    let expected = [
        "production-change: changes no code",
        "public-api: changes a public signature",
        "builds: does not compile",
        "finishes: timeout",
        "finishes: crash",
        "finishes: missing",
        "exposed: no test fails",
        "exposed: fails without the expected signal",
    ];
    assert_eq!(refusals(&edits, "languages.rust.signal.message = 'overflow'"), expected);
    let shape = "languages.rust.shape = [{ adds.kind = 'if_expression' }]";
    assert_eq!(refusals(&edits[7..], shape), ["shape: does not have the shape of its bug type"]);
}

#[test]
fn a_failure_that_does_not_repeat_is_refused() {
    let place = Place::new();
    // On the host a test can leave a mark outside its worker, and so fail only the first time. Screening would use that up.
    let is_first = format!("std::fs::create_dir({:?}).is_ok()", place.path("mark"));
    // So would the run that checks a reformatted tree.
    let once = format!("#[rustfmt::skip] let odd = if {is_first} {{ 0 }} else {{ cents % ways }};");
    let rule = format!(
        "name = 'once'\nmatch.pattern = 'let odd = $_;'\nrewrite = '{once}'\nexamples = [{{ before = '', after = '' }}]"
    );
    place
        .write("lib/bug-types/once.toml", format!("description = ''\ncategory = ''\n[[languages.rust.rules]]\n{rule}"));
    place
        .run("run quickstart --library lib --set bug_types=once --set depth=0 --set runner=replay --sandbox host")
        .exits(1)
        .says("repeatable  fails differently");
}

#[test]
fn a_run_folder_verifies_elsewhere_and_a_tampered_one_does_not() {
    let place = Place::new();
    place.copy("examples/ledger", "my-ledger").write("my-ledger/target/junk", "");
    for name in ["book", "money"] {
        let path = format!("my-ledger/src/{name}.rs");
        place.write(&path, format!("\u{feff}{}", place.read(&path).replace('\n', "\r\n")));
    }
    let before = files_under(&place.path("my-ledger"));
    place
        .run("run construct --set subject=my-ledger --set bug_types=guard-inversion --set cases=3 --no-trees --out out")
        .ok();
    assert_eq!(files_under(&place.path("my-ledger")), before);

    for (from, to) in [("out", "moved"), ("my-ledger", "source")] {
        std::fs::rename(place.path(from), place.path(to)).unwrap();
    }
    place.run("verify moved --cache empty").exits(2).says("--subject DIR");
    place.run("verify moved --cache empty --subject source").ok().says("3 of 3");

    let cases = place.rows("moved/cases.jsonl");
    let harmless = "--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+nothing\n";
    let comment = place.read(&format!("moved/{}", text(&cases[2]["patch"])));
    let kept = |line: &&str| line.starts_with('-') && !line.starts_with("---");
    let (old, added) =
        (comment.split('\n').find(kept).unwrap(), comment.split('\n').rfind(|it| it.starts_with('+')).unwrap());
    place.write(&format!("moved/{}", text(&cases[2]["patch"])), comment.replace(added, &format!("+ {}", &old[1..])));
    place.write(&format!("moved/{}", text(&cases[0]["patch"])), harmless);
    place.write(&format!("moved/{}", text(&cases[1]["patch"])), harmless.replace("b/NOTES", "b/../NOTES"));
    place
        .run("verify moved")
        .exits(1)
        .says("0 of 3")
        .says("the witness passes")
        .says("not production code")
        .says("does not apply");
}

#[test]
fn a_subject_can_be_a_git_revision() {
    let place = Place::new();
    place.copy("examples/ledger", "origin");
    let git = |line: &str| {
        finish(
            bare("git")
                .args(["-c", "user.name=test", "-c", "user.email=test@localhost"])
                .args(line.split(' '))
                .current_dir(place.path("origin")),
        )
        .ok()
    };
    ["init -q", "add .", "commit -qm first", "tag v1"].into_iter().for_each(|line| drop(git(line)));
    place.write("origin/src/lib.rs", "broken");
    git("commit -qam second");
    let url = format!("file://{}", place.path("origin").display());
    place.run(&format!("run {} --set subject={url}@v1 --set cases=1", checkout("specs/construct.toml").display())).ok();
    place.run(&format!("run construct --set subject={url}@v2")).exits(3).says("cannot get");
}

#[test]
fn test_code_is_left_alone_and_every_way_to_fail_a_test_counts() {
    let place = Place::new();
    let guarded =
        |name: &str| format!("pub fn {name}(n: u8) -> u8 {{\n    if n > 5 {{\n        return 0;\n    }}\n    n\n}}\n");
    let tests = r#"
        #[test]
        fn returns() -> Result<(), u8> { if helper(crate::a(1)) == 1 { Ok(()) } else { Err(0) } }
        #[test]
        #[should_panic]
        fn panics() { assert_eq!(crate::b(1), 0); }
        #[test]
        fn prints() { std::process::Command::new("echo").arg("noise").status().unwrap(); assert_eq!(crate::c(1), 1); }"#;
    place.write("mini/Cargo.toml", "[package]\nname = 'mini'\nedition = '2021'\n[workspace]");
    place.write(
        "mini/src/lib.rs",
        ["a", "b", "c"].map(guarded).concat() + "#[cfg(test)]\nmod checks;\n// returns, panics, prints\n",
    );
    place.write("mini/src/checks.rs", guarded("helper") + tests).write("mini/src/pipeline.log", "someone else's");
    place
        .run("run construct --set subject=mini --set bug_types=guard-inversion --set cases=3 --out out")
        .ok()
        .says("3  sites");
    let cases = place.rows("out/cases.jsonl");
    let kinds: BTreeSet<String> = cases.iter().map(|case| text(&case["failure"]["kind"])).collect();
    assert_eq!(Vec::from_iter(kinds), ["error", "no-panic", "panic"]);
    assert!(cases.iter().all(|case| case["witness"]["files"] == serde_json::json!(["src/checks.rs"])));
}

#[test]
fn a_finished_folder_survives_a_broken_run_and_another_spec() {
    let place = Place::new();
    let line = "run quickstart --set cases=1 --set depth=0 --out out";
    place.run(line).ok();
    place.write("out/library/notes.txt", "mine");
    let records =
        || ["run.json", "pipeline.lock", "cases.jsonl", "steps.jsonl"].map(|name| place.read(&format!("out/{name}")));
    let before = records();
    place.write("lib/gates/typo.toml", "description = ''\ninputs = ['bug']\npass = '{{ bug.locaton }}'\nreason = ''");
    place
        .run(&format!("{line} --set seed=7 --library lib --set extra_gates=typo"))
        .exits(2)
        .says("typo.toml:3")
        .says("`location`");
    place.write("other.toml", "description = ''").run("run other.toml --out out").exits(2).says("holds the cases of");
    assert_eq!(records(), before);
    place.run(&format!("{line} --locked")).ok();
    assert_eq!(place.read("out/library/notes.txt"), "mine");
}
