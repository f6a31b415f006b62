//! What each key of a step does.

use serde_json::json;

use super::folder::{Folder, holds};

#[test]
fn forward_gives_inputs_under_their_own_names() {
    let folder = Folder::of(
        "params.timeout = { description = '', default = 7 }
        steps.run.value = ['ls']
        steps.a = { uses = 'command', forward = ['run', 'params.timeout'], with.check = true }
        output = '{{ a.stdout }}'",
    );
    assert_eq!(folder.output(), json!({ "run": ["ls"], "timeout": 7, "check": true }));
}

#[test]
fn a_bad_name_to_forward_is_named_with_its_line() {
    let error = |rest: &str| Folder::of(&format!("steps.tree.value = ''\n[steps.a]\nuses = 'edit'\n{rest}")).error();
    holds(&error("forward = ['tre']"), &["unknown name `tre`", "unknown key `tre`", "s.toml:5:"]);
    holds(&error("forward = ['tree | upper']"), &["is not a name to forward", "s.toml:5:"]);
    holds(&error("forward = ['tree']\nwith.tree = ''"), &["`tree` is given twice", "s.toml:5:"]);
}

const SCALE: &str = "params.by = { description = '', default = 2 }
    flows.scale.output = '{{ n * factor }}'
    flows.scale.inputs.n = 'A number.'
    flows.scale.inputs.factor = { type = 'integer', default = '{{ params.by }}' }";

#[test]
fn an_input_may_have_a_default_and_a_type() {
    let folder =
        |with: &str| Folder::of(&format!("{SCALE}\nsteps.a = {{ uses = 'scale', {with} }}\noutput = '{{{{ a }}}}'"));
    assert_eq!(folder("with.n = 4").output(), 8);
    assert_eq!(folder("with = { n = 4, factor = 3 }").output(), 12);
    holds(&folder("with.factor = 3").error(), &["`steps.a.with.n` is missing"]);
    holds(
        &folder("with = { n = 4, factor = 'x' }").check("s.toml").mistakes,
        &["`factor` must be a number", "s.toml:6:"],
    );
    holds(&folder("with = { n = 4, factor = '{{ 3 / 2 }}' }").error(), &["`factor` must be a whole number"]);
    holds(
        &Folder::of("flows.f = { output = 1, inputs.n = { type = 'list', default = 1 } }").error(),
        &["must be a list"],
    );
}

#[test]
fn catch_gives_a_row_and_the_run_falls_short() {
    let folder = Folder::of(
        "steps.bad = { uses = 'command', with.run = ['false'], catch = true }
        steps.good = { value = 1, catch = true }
        steps.skipped = { value = 1, catch = true, if = false }
        output = ['{{ bad }}', '{{ good }}', '{{ skipped }}']",
    );
    let (output, shortfalls) = folder.run().unwrap();
    let bad = json!({ "status": "error", "result": null, "error": "it broke" });
    assert_eq!(output, json!([bad, { "status": "ok", "result": 1, "error": null }, null]));
    assert_eq!(shortfalls.errors, [("bad".to_owned(), "it broke".to_owned())]);
    holds(&Folder::of("steps.a = { value = 1, catch = true, each.n = [1] }").error(), &["remove `catch`"]);
}

#[test]
fn a_loop_runs_until_its_result_is_good_and_sees_the_earlier_ones() {
    let output = |max: usize| {
        let step =
            format!("value = '{{{{ earlier | sum + 1 }}}}', loop = {{ max = {max}, until = '{{{{ result > 3 }}}}' }}");
        Folder::of(&format!("steps.a = {{ {step} }}\noutput = '{{{{ a }}}}'")).output()
    };
    assert_eq!(output(9), json!({ "state": {}, "result": 4, "rounds": 3, "results": [1, 2, 4] }));
    assert_eq!(output(2)["results"], json!([1, 2]));
}

#[test]
fn a_loop_without_until_leaves_the_name_earlier_to_the_spec() {
    let folder =
        Folder::of("steps.earlier.value = 5\nsteps.a = { value = '{{ earlier }}', loop.max = 2 }\noutput = '{{ a }}'");
    assert_eq!(folder.output(), json!({ "state": {}, "result": 5, "rounds": 2 }));
}

#[test]
fn an_assert_fails_the_call_and_an_expect_only_the_run() {
    let folder = Folder::of(
        "output = '{{ a | results }}'
        [steps.a]
        each.n = [1, 2, 3]
        value = '{{ n }}'
        assert = [{ that = '{{ n is odd }}', otherwise = '{{ n }} is even' }]
        expect = [
          { that = '{{ result | length == 3 }}', otherwise = 'a row is lost' },
          { that = '{{ result | results | length == 3 }}', otherwise = 'only {{ result | results | length }} are left' },
        ]",
    );
    let (output, shortfalls) = folder.run().unwrap();
    assert_eq!((output, shortfalls.quotas), (json!([1, 3]), vec!["a: only 2 are left".to_owned()]));
    holds(&shortfalls.errors[0].1, &["2 is even", "s.toml:6:"]);
    holds(&Folder::of("steps.a.assert = [{ that = false, otherwise = 'no way' }]").error(), &["no way", "s.toml:2:"]);
}

#[test]
fn the_first_row_of_a_table_that_applies_decides() {
    let folder = Folder::of(
        "output = '{{ a | results }}'
        steps.a.each.n = [0, 1, 5]
        steps.a.decide = [{ when = '{{ n > 2 }}', then = 'many' }, { when = '{{ n > 0 }}', then = '{{ 1 // n }}' }]",
    );
    assert_eq!(folder.output(), json!([null, 1, "many"]));
    holds(&Folder::of("steps.a.decide = [{ then = 1 }, { then = 2 }]").error(), &["always applies"]);
}

#[test]
fn a_verdict_has_the_code_of_its_refusal() {
    let folder = Folder::of(
        "steps.a = { gates = ['small', 'odd'], each.n = [1, 2, 20, 200], forward = ['n'] }
        output = \"{{ a | results | map('pick', 'code', 'reason') | list }}\"",
    )
    .with("gates/odd.toml", "inputs = ['n']\npass = '{{ n is odd }}'\nreason = 'is even'")
    .with(
        "gates/small.toml",
        "inputs = { n = '', most.default = 9 }\npass = '{{ n <= most }}'\ncode = 'big'\nreason = 'is big'
        refusals = [{ when = '{{ n > 99 }}', code = 'huge', reason = 'is {{ n }}' }]",
    );
    let refused = |code, reason| json!({ "code": code, "reason": reason });
    let passed = json!({ "code": null, "reason": null });
    assert_eq!(
        folder.output(),
        json!([passed, refused("odd", "is even"), refused("big", "is big"), refused("huge", "is 200")])
    );
}

#[test]
fn a_copy_of_a_built_in_gate_from_before_codes_has_the_codes_of_its_reasons() {
    let folder = Folder::of(
        "steps.a = { gates = ['resolves'], each.why = ['tests fail', 'tests did not run', 'mine'], forward = ['why'] }
        output = \"{{ a | results | map(attribute='code') | list }}\"",
    )
    .with("gates/resolves.toml", "inputs = ['why']\npass = false\nreason = '{{ why }}'");
    assert_eq!(folder.output(), json!(["tests-fail", "tests-not-run", "resolves"]));
    let folder = folder
        .with("gates/resolves.toml", "pass = true\nreason = ''")
        .with("gates/next.toml", "follows = 'resolves'\ninputs = ['why']\npass = false\nreason = '{{ why }}'");
    assert_eq!(folder.output(), json!(["tests-fail", "tests-not-run", "next"]));
}

#[test]
fn a_copy_of_a_built_in_flow_from_before_defaults_has_those_of_its_inputs() {
    let folder =
        Folder::of("include = ['flows/asking.toml']\nsteps.a = { uses = 'ask', with.name = 'x' }\noutput = '{{ a }}'")
            .with("flows/asking.toml", "flows.ask = { inputs = ['name', 'logs'], output = '{{ logs }}' }");
    assert_eq!(folder.output(), json!([]));
}

#[test]
fn a_gate_may_still_provide_a_code_of_its_own() {
    let folder = Folder::of("steps.a.gates = ['source', 'never']\noutput = '{{ [a.code, a.refusal_code] }}'")
        .with("gates/source.toml", "pass = true\nreason = ''\nprovides.code = 'print(1)'")
        .with("gates/never.toml", "pass = false\nreason = ''");
    assert_eq!(folder.output(), json!(["print(1)", "never"]));
}
