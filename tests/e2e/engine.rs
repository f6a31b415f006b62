//! The spec language.

use serde_json::json;

use crate::support::{Place, checkout};

const HOST: &str = "--sandbox host";

#[test]
fn steps_run_in_the_order_of_their_references_and_pass_trees() {
    let spec = r#"
        output = { count = "{{ count.stdout | trim | int }}", files = "{{ files }}", patch = "{{ patch }}" }
        steps.count = { uses = "command", with = { run = ["grep", "-c", "", "sorted"], tree = "{{ sort.tree }}" } }
        steps.sort = { uses = "command", with = { run = ["sort", "-o", "sorted", "words"], tree = "{{ start }}" } }
        steps.start = { uses = "edit", with.write.words = "b\na\n" }
        steps.files = { uses = "read", with = { tree = "{{ sort.tree }}", paths = ["s*"] } }
        steps.patch = { uses = "diff", with = { from = "{{ start }}", to = "{{ sort.tree }}" } }"#;
    let output = Place::new().output_of(spec, HOST);
    assert_eq!((&output["count"], &output["files"]), (&json!(2), &json!({"sorted": "a\nb\n"})));
    assert!(output["patch"].as_str().unwrap().ends_with("+++ b/sorted\n@@ -0,0 +1,2 @@\n+a\n+b\n"));
}

#[test]
fn several_lists_make_a_matrix_in_list_order() {
    let spec = r#"
        output = "{{ pairs | map(attribute='key') | zip(pairs | results) | map('join', '=') | list }}"
        [steps.pairs]
        each = { a = [{ id = "x" }, { id = "y" }], b = [10, 20] }
        value = "{{ a.id }}{{ b }}""#;
    assert_eq!(Place::new().output_of(spec, ""), json!(["x,0=x10", "x,1=x20", "y,0=y10", "y,1=y20"]));
}

#[test]
fn a_quota_is_shared_evenly_and_stops_the_rest() {
    let spec = r#"
        output = "{{ picked | results }}"
        [steps.picked]
        each.n = "{{ range(100) }}"
        value = "{{ n }}"
        until = { count = 4, when = "{{ result % 3 == 0 }}", spread = "{{ n < 50 }}" }"#;
    assert_eq!(Place::new().output_of(spec, "--jobs 7"), json!([0, 1, 2, 3, 50, 51, 52, 53, 54]));
}

#[test]
fn a_quota_that_cannot_be_met_exits_with_1() {
    let spec = "description = ''\nsteps.few = { each.n = [1, 2], value = 1, until.count = 3 }";
    Place::new().write("s.toml", spec).run("run s.toml").exits(1).says("few: 2 of the 3 wanted");
}

#[test]
fn a_loop_carries_state_through_a_flow_until_its_condition_ends() {
    let spec = r#"
        output = "{{ [grow.state.n, grow.rounds, capped.rounds, skipped] }}"
        flows.double = { inputs = ["n"], steps.twice.value = "{{ n * 2 }}", output = "{{ twice }}" }
        steps.capped = { value = 1, loop.max = 3 }
        steps.skipped = { if = "{{ grow.rounds == 0 }}", uses = "command", with.run = ["false"] }
        [steps.grow]
        uses = "double"
        with.n = "{{ state.n }}"
        loop = { max = 99, while = "{{ state.n < 20 }}", state.n = 1, next.n = "{{ result }}" }"#;
    assert_eq!(Place::new().output_of(spec, ""), json!([32, 5, 3, null]));
}

#[test]
fn an_error_fails_only_its_item_and_is_never_cached() {
    let place = Place::new();
    let spec = format!(
        r#"description = ""
        output = "{{{{ all | map(attribute='status') | list }}}}"
        [steps.all]
        uses = "command"
        each.name = ["here", "late"]
        with = {{ run = ["test", "-e", "{}{{{{ name }}}}"], check = true }}"#,
        place.path("").display()
    );
    place.write("s.toml", spec).write("here", "");
    place.run("run s.toml --sandbox host --out out").exits(1).says("all[1]");
    assert_eq!(place.json("out/run.json")["output"], json!(["ok", "error"]));
    place.write("late", "").run("run s.toml --sandbox host --out out").ok();
    assert_eq!(place.steps_run("out", "command"), ["all[1]"]);
}

#[test]
fn a_pool_keeps_its_steps_apart() {
    let place = Place::new();
    let spec = format!(
        r#"output = "{{{{ turns | results | selectattr('ok') | list | length }}}}"
        pools.one = 1
        [steps.turns]
        uses = "command"
        each.n = "{{{{ range(6) }}}}"
        pool = "one"
        with.run = ["sh", "-c", 'mkdir "$0" && sleep 0.05 && rmdir "$0"', "{}", "{{{{ n }}}}"]"#,
        place.path("held").display()
    );
    assert_eq!(place.output_of(&spec, "--sandbox host --jobs 4"), json!(6));
}

#[test]
fn a_params_text_is_neither_a_template_nor_a_shell_line() {
    let spec = r#"
        output = "{{ echo.stdout }}"
        params.text.description = "Anything."
        steps.echo = { uses = "command", with.run = ["printf", "%s", "{{ params.text }}"] }"#;
    let text = "{{7*7}};$(id)`id`'\"";
    assert_eq!(Place::new().output_of(spec, &format!("{HOST} --set text={text}")), json!(text));
}

#[test]
fn an_including_spec_replaces_defaults_and_flows() {
    let place = Place::new();
    let base = r#"description = ""
        output = "{{ said }}"
        params.names = { description = "", default = ["base"] }
        flows.say.output = "base"
        steps.said.uses = "say""#;
    place.write("parts/base.toml", base);
    let spec = "include = ['parts/base.toml']\nset.names = ['a']\nflows.say.output = '{{ params.names }}'";
    assert_eq!(place.output_of(spec, ""), json!(["a"]));
    assert_eq!(place.output_of(spec, "--set names=b,c"), json!(["b", "c"]));
}

#[test]
fn a_spec_reads_the_same_however_it_was_saved() {
    let text = "description = 'é'\n\noutput = '''\na\né'''\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        let place = Place::new();
        place.write("s.toml", saved).run("run s.toml --out out").ok();
        assert_eq!(place.json("out/run.json")["output"], "a\né");
    }
}

#[test]
fn a_dry_run_prints_the_plan_and_writes_nothing() {
    let place = Place::new();
    place
        .run("run specs/quickstart.toml --dry-run")
        .ok()
        .says("gate fresh-process")
        .says("subject = \"example-rust\"\n      The project");
    assert_eq!(place.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_folder_of_other_files_is_not_written_into() {
    let place = Place::new();
    place.write("s.toml", "description = ''").write("mine/cases.jsonl", "precious").write("mine/pipeline.log", "old");
    place.run("run s.toml --out mine").exits(2).says("is not a run folder");
    assert_eq!(place.read("mine/cases.jsonl"), "precious");
}

#[test]
fn the_example_spec_runs() {
    let place = Place::new();
    place.run(&format!("run {} --out out", checkout("examples/remove-each-file.toml").display())).ok();
    assert_eq!(
        place.rows("out/builds.jsonl"),
        [json!({"removed": "src/book.rs", "builds": false}), json!({"removed": "tests/ledger.rs", "builds": true})]
    );
}

#[test]
fn every_kind_can_be_listed_and_has_a_schema() {
    let place = Place::new();
    for (kind, entry) in [
        ("bug-types", "null-element"),
        ("gates", "builds"),
        ("toolchains", "cargo"),
        ("subjects", "commons-lang3"),
        ("specs", "construct"),
    ] {
        place.run(&format!("list {kind}")).ok().says(entry);
        let schema: serde_json::Value =
            serde_json::from_str(&place.run(&format!("schema {kind}")).ok().stdout).unwrap();
        assert_eq!(schema["additionalProperties"], false);
        assert!(schema["required"].as_array().unwrap().contains(&json!("description")));
    }
    place.run("list bugtypes").exits(2).says("did you mean `bug-types`?");
}

#[test]
fn a_quota_can_be_by_group_and_count_each_value_once() {
    let spec = r#"
        output = "{{ picked | results }}"
        [steps.picked]
        each.word = ["ant", "ant", "asp", "ape", "bee", "bat"]
        value = "{{ word }}"
        until = { count = { a = 2, b = 1 }, spread = "{{ word[0] }}", distinct = "{{ result }}" }"#;
    assert_eq!(Place::new().output_of(spec, ""), json!(["ant", "ant", "asp", "bee"]));
}
