//! No setting, field or data file is passed over in silence.

use serde_json::json;

use crate::fare;
use crate::support::{Place, checkout};

#[test]
fn cargo_names_its_setting_for_features_and_refuses_a_var_that_it_lacks() {
    let place = Place::new();
    place.write("p/Cargo.toml", "[package]\nname = 'p'\nedition = '2021'\n[workspace]\n[features]\nbooks = []");
    let mean = "pub fn mean(total: u32, count: u32) -> u32 {\n    if count == 0 {\n        return 0;\n    }\n    total / count\n}\n";
    let test = "#[test]\nfn mean() { assert_eq!(p::mean(4, 0), 0); }\n";
    for (file, code) in [("p/src/lib.rs", mean), ("p/tests/all.rs", test)] {
        place.write(file, format!("#![cfg(feature = \"books\")]\n{code}"));
    }
    let construct = |subject: &str| {
        place.run(&format!(
            "run construct --library . --set subject={subject} --set bug_types=guard-inversion --set cases=1 --out out"
        ))
    };
    construct("p").exits(3).says("no test that passes").says("overrides.vars.features");

    let subject = "description = ''\nfolder = '../p'\ntoolchain = 'cargo'\noverrides.vars.feature = ['books']";
    place.write("subjects/books.toml", subject);
    place.run("check subjects").exits(2).says("books.toml:4:").says("did you mean `features`?");
    construct("books").exits(2).says("books.toml:4:");
    place.replace("subjects/books.toml", "feature", "features");
    construct("books").ok();
    assert!(place.read("out/cases.jsonl").contains(r#""--features","books","--""#));
}

#[test]
fn a_misspelt_field_or_a_second_benchmark_ends_the_run_with_its_line() {
    let benchmark = "uses = 'benchmark', with = { sites = 0, candidates = [] }";
    let advice = "`spec = \"construct\"`";
    for (steps, expected) in [
        (
            "\nsteps.a = { uses = 'select', with = { rows = [{ lineage = 1 }], distinct = ['linage'] } }".into(),
            "`lineage`?",
        ),
        (format!("steps.a = {{ {benchmark} }}\nsteps.b = {{ {benchmark}, after = ['a'] }}"), advice),
        (format!("\nsteps.a = {{ {benchmark}, each.seed = [1, 2] }}"), advice),
    ] {
        let place = Place::new();
        place.write("s.toml", format!("description = ''\n{steps}"));
        place.run("run s.toml --out out").exits(2).says("s.toml:3:").says(expected);
    }
}

#[test]
fn in_a_tasks_own_image_an_edit_to_the_toolchain_gives_a_new_world() {
    let place = Place::new();
    place.write("tasks.jsonl", fare::lines(&[fare::with_image(&place, fare::row(&place))]));
    let steps = r#"output = "{{ world == plain }}"
        [steps]
        tasks = { uses = "tasks", with.sources = ["tasks.jsonl"] }
        bench = { uses = "bench", with = { task = "{{ tasks.tasks[0] }}", toolchain = "own", limits = { seconds = 60, memory_mb = 512 } } }
        edited = { uses = "edit", with = { tree = "{{ bench.fixed }}", write = { NOTES = "edited" } } }
        world = { uses = "world", with = { bench = "{{ bench }}", tree = "{{ edited }}" } }
        plain = { uses = "world", with.bench = "{{ bench }}" }"#;
    assert_eq!(place.output_of(steps, "--sandbox docker"), json!(false));

    // Now the edited file is a test, so the edit is undone.
    let pytest = std::fs::read_to_string(checkout("specs/toolchains/pytest.toml")).unwrap();
    place.write("toolchains/pytest.toml", pytest).replace(
        "toolchains/pytest.toml",
        "\ntests = [",
        "\ntests = [\"NOTES\", ",
    );
    assert_eq!(place.output_of(steps, "--sandbox docker"), json!(true));
}

#[test]
fn a_bug_type_that_is_given_by_name_alone_is_still_in_the_cache_key() {
    let place = Place::new();
    place.write("p/Cargo.toml", "[package]\nname = 'p'\nedition = '2021'\n[workspace]");
    place.write("p/src/lib.rs", "fn next(n: u8) -> u8 { n + 1 }\n#[test]\nfn one() { assert_eq!(next(0), 1); }\n");
    place.run("new bug-type mine").ok();
    let steps = r#"output = "{{ sites[0].edits[0].text }}"
        [steps]
        subject = { uses = "subject", with.source = "p" }
        environment = { uses = "prepare", with.subject = "{{ subject }}" }
        suite = { uses = "baseline", with = { environment = "{{ environment }}", max_seconds = 60 } }
        sites = { uses = "sites", with = { suite = "{{ suite }}", bug_types.mine.name = "mine", seed = 1 } }"#;
    assert_eq!(place.output_of(steps, ""), "-");
    place.replace("bug-types/mine.toml", "with = \"-\"", "with = \"*\"");
    assert_eq!(place.output_of(steps, ""), "*");
}
