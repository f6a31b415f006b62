//! Loading a spec: its includes, those of its gates, and its params.

use serde_json::json;

use super::folder::{Folder, holds};

#[test]
fn a_second_route_to_a_file_undoes_no_override() {
    for route in ["common.toml", "./sub/../common.toml"] {
        let folder = Folder::of(
            "include = ['left.toml', 'right.toml']\nsteps.a.uses = 'colour'\noutput = ['{{ a }}', '{{ params.n }}']",
        )
        .with("common.toml", "flows.colour.output = 'grey'\nparams.n = { description = '', default = 1 }\nset.n = 2")
        .with("left.toml", "include = ['common.toml']\nflows.colour.output = 'red'\nset.n = 3")
        .with("sub/other.toml", "")
        .with("right.toml", &format!("include = ['{route}']"));
        assert_eq!(folder.output(), json!(["red", 3]));
        folder.check("s.toml").nothing();
    }
}

#[test]
fn two_includes_that_define_one_name_get_a_warning_unless_the_spec_settles_it() {
    let folder = |own: &str| {
        Folder::of(&format!("include = ['one.toml', 'two.toml']\noutput = '{{{{ size }}}}'\n{own}"))
            .with("one.toml", "steps.size.value = 1")
            .with("two.toml", "steps.size.value = 2")
    };
    let said = folder("").check("s.toml");
    holds(&said.warnings, &["two includes define the step `size`", "one.toml", "two.toml:2:"]);
    assert_eq!((said.mistakes.as_str(), folder("").output()), ("", json!(2)));
    folder("steps.size.value = 3").check("s.toml").nothing();
}

#[test]
fn a_flow_that_replaces_another_keeps_its_defaults() {
    let folder = Folder::of("include = ['base.toml']\nflows.greet = { inputs = ['name'], output = 'hi {{ name }}' }")
        .with(
            "base.toml",
            "flows.greet = { inputs.name.default = 'you', output = '' }\nsteps.a.uses = 'greet'\noutput = '{{ a }}'",
        );
    assert_eq!(folder.output(), "hi you");
}

fn with_gate_around(flows: &str, spec: &str) -> Folder {
    Folder::of(&format!("steps.verdict.gates = ['outer']\noutput = '{{{{ verdict.reason }}}}'\n{spec}"))
        .with(
            "gates/outer.toml",
            "include = ['flows/own.toml']\nsteps.a.uses = 'own'\npass = false\nreason = '{{ a }}'",
        )
        .with("gates/no.toml", "pass = false\nreason = 'refused inside'")
        .with("flows/own.toml", flows)
}

#[test]
fn a_gate_list_inside_a_gates_include_sees_the_params() {
    let flows = "params.more = { description = '', default = ['no'] }
        flows.own = { output = '{{ inner.reason }}', steps.inner.gates = '{{ params.more }}' }";
    assert_eq!(with_gate_around(flows, "").output(), "refused inside");
    assert_eq!(with_gate_around(flows, "params.more = { description = '', default = [] }").output(), "None");

    let undeclared = "flows.own = { output = 1, steps.inner.gates = '{{ params.more }}' }";
    holds(&with_gate_around(undeclared, "").error(), &["`params.more` is undefined", "own.toml:2:"]);
    with_gate_around(undeclared, "").check("gates/outer.toml").nothing();
}

#[test]
fn a_gates_include_brings_its_pools() {
    let flows = "flows.own = { output = '{{ a }}', steps.a = { value = 'ran', pool = 'few' } }";
    let folder = with_gate_around(&format!("pools.few = 3\n{flows}"), "");
    assert_eq!((folder.output(), folder.plan(&[]).unwrap().pools["few"]), (json!("ran"), 3));
    assert_eq!(
        with_gate_around(&format!("pools.few = 3\n{flows}"), "pools.few = 5").plan(&[]).unwrap().pools["few"],
        5
    );
    holds(&with_gate_around(flows, "").error(), &["unknown pool `few`", "own.toml:2:"]);
}

#[test]
fn digits_in_a_list_are_a_number_only_where_the_list_may_hold_numbers() {
    let value = |keys: &str, set: &str| {
        let folder = Folder::of(&format!("params.p = {{ description = '', {keys} }}\nsteps.a.value = 1"));
        folder.plan(&[set]).map(|plan| plan.params["p"].clone()).map_err(|error| error.to_string())
    };
    assert_eq!(value("type = 'list', items = 'string'", "p=2024,007"), Ok(json!(["2024", "007"])));
    assert_eq!(value("default = ['a']", "p=2024"), Ok(json!(["2024"])));
    assert_eq!(value("default = [], choices = ['1', '2']", "p=2"), Ok(json!(["2"])));
    assert_eq!(value("default = []", "p=1,b"), Ok(json!([1, "b"])));
    assert_eq!(value("default = [], items = 'number'", "p=0.5,2"), Ok(json!([0.5, 2])));
    holds(
        &value("default = [], items = 'integer'", "p=1,b").unwrap_err(),
        &["each item of `p` must be a whole number"],
    );
}
