//! How far `check` follows a field, and what it makes of one that is missing.

use super::folder::{Folder, holds};

const SETTING: &str = r#"
    steps.pets.value = [{ name = "Rex", owner = { town = "Ayr" } }]
    steps.rows = { each.pet = "{{ pets }}", value.label = "{{ pet.name }}" }
    steps.ran = { uses = "command", with.run = ["ls"], catch = true }
    steps.wrapped = { uses = "wrap", with.thing = "{{ pets[0] }}" }
    flows.wrap = { inputs = ["thing"], output.inner = "{{ thing }}" }
    steps.verdict = { gates = ["weigh"], with.pet = "{{ pets[0] }}" }
    steps.kept = { uses = "select", with.rows = "{{ pets }}" }
    steps.grown = { value = "{{ pets[0] }}", loop = { max = 2, state.seen = [], next.seen = "{{ state.seen + [result] }}" } }
    steps.tried = { value = "{{ pets[0] }}", loop = { max = 2, until = true } }
    steps.answer.uses = "model"
    steps.answer.with = { model = "a/b", prompt = "", schema = { type = "object", additionalProperties = false, properties.score.type = "number" } }
"#;

/// `line` is line 2.
fn spec(line: &str) -> Folder {
    Folder::of(&format!("{line}\n{SETTING}")).with(
        "gates/weigh.toml",
        "inputs = ['pet']\npass = true\nreason = ''\ncode = 'heavy'\nprovides.home = '{{ pet.owner }}'",
    )
}

/// The field between the marks is right, and is named once it loses its last letter.
#[track_caller]
fn follows(marked: &str) {
    let [before, field, after] = marked.split('^').collect::<Vec<_>>()[..] else { panic!("mark one field") };
    spec(&format!("{before}{field}{after}")).check("s.toml").nothing();
    let misspelt = &field[..field.len() - 1];
    let said = spec(&format!("{before}{misspelt}{after}")).check("s.toml");
    holds(&said.mistakes, &[&format!("no field `{misspelt}`"), &format!("did you mean `{field}`?"), "s.toml:2:"]);
}

#[test]
fn fields_are_followed_through_steps_of_every_kind() {
    for expression in [
        "wrapped.inner.owner.^town^",
        "rows[0].result.^label^",
        "rows[0].item.pet.^name^",
        "ran.result.^stdout^",
        "verdict.home.^town^",
        "verdict.gates[-1].^stage^",
        "kept.kept[0].^owner^",
        "grown.state.seen[0].^name^",
        "tried.results[0].^name^",
        "answer.value.^score^",
    ] {
        follows(&format!("output = \"{{{{ {expression} }}}}\""));
    }
}

#[test]
fn fields_are_followed_through_filters_and_in_quotes() {
    for expression in [
        "rows | results | map(attribute='^label^') | list",
        "pets | selectattr('owner.^town^', 'eq', 1) | list",
        "pets | sort(attribute='name,^owner^')",
        "pets | map('pick', '^name^') | list",
        "(pets | map(attribute='owner') | first)['^town^']",
        "((pets + [none]) | select | reverse | list)[1:][0].^name^",
        "(pets | zip(rows) | first)[1].^status^",
        "([pets] | flatten | last | merge({'age': 3})).^name^",
        "(pets | groupby('name') | first)[1][0].^owner^",
        "(none or pets[0] if pets else none).^owner^",
    ] {
        follows(&format!("output = \"{{{{ {expression} }}}}\""));
    }
    follows("output = '{% for pet in pets %}{% set who = pet.owner %}{{ who.^town^ }}{% endfor %}'");
}

#[test]
fn fields_that_primitives_are_told_of_are_followed() {
    follows("steps.a = { uses = 'select', with = { rows = '{{ pets }}', distinct = ['^owner^'] } }");
    follows("steps.a = { uses = 'select', with = { rows = '{{ pets }}', only.^name^ = 'Rex' } }");
    follows("steps.a = { uses = 'table', with = { rows = '{{ pets }}', by = ['owner.^town^'] } }");
}

#[test]
fn a_flow_is_checked_with_what_its_caller_gives() {
    let call = "steps.a = { uses = 'f', with.pet = '{{ pets[0] }}' }";
    follows(&format!("flows.f = {{ inputs = ['pet'], output = '{{{{ pet.^owner^ }}}}' }}\n{call}"));
    let wrong_type = format!(
        "flows.f = {{ inputs = ['pet'], output = 1, steps.b = {{ uses = 'command', with.run = '{{{{ pet }}}}' }} }}\n{call}"
    );
    holds(
        &spec(&wrong_type).error(),
        &["`run` must be a list, but is a table", "s.toml:2:", "the step `a`", "s.toml:3:"],
    );
}

#[test]
fn a_spec_that_may_work_still_runs() {
    let verdict = |line: &str| {
        let folder = spec(line);
        let said = folder.check("s.toml");
        assert!(folder.plan(&[]).is_ok(), "{line}");
        (!said.mistakes.is_empty(), !said.warnings.is_empty())
    };
    let (refused_by_check, warned, silent) = ((true, false), (false, true), (false, false));
    assert_eq!(verdict("steps.a = { if = false, value = '{{ pets[0].nam }}' }"), refused_by_check);
    assert_eq!(verdict("steps.a = { if = false, value = '{{ pets[0].colour }}' }"), warned);
    assert_eq!(verdict("output = '{{ pets[0].nam | default(1) }}'"), warned);
    assert_eq!(verdict("output = '{{ pets[0].nam if pets[0].nam is defined else 1 }}'"), warned);
    assert_eq!(verdict("output = \"{{ pets | selectattr('colour') | list }}\""), warned);
    assert_eq!(verdict("output = \"{{ verdict.code == 'haevy' }}\""), warned);
    assert_eq!(verdict("output = \"{{ verdict.code in ['heavy'] }}\""), silent);
    assert_eq!(verdict("output = \"{{ (pets + [{'age': 1}])[1].age }}\""), silent);
    assert_eq!(verdict("output = \"{{ ([['a', pets[0]]] | as_table).a.name }}\""), silent);
    assert!(spec("output = '{{ pets[0].colour }}'").plan(&[]).is_err());
}

#[test]
fn a_caller_need_not_give_what_only_a_step_that_it_switches_off_reads() {
    let said = |deep: bool| {
        let flow =
            "inputs = ['pet', 'deep'], output = 1, steps.a = { if = '{{ deep and pet }}', value = '{{ pet.nam }}' }";
        let call = format!("uses = 'f', with = {{ pet.name = 'Rex', deep = {deep} }}");
        Folder::of(&format!("flows.f = {{ {flow} }}\nsteps.a = {{ {call} }}")).check("s.toml")
    };
    said(false).nothing();
    holds(&said(true).mistakes, &["no field `nam`"]);
}

#[test]
fn shapes_that_never_stop_growing_are_given_up() {
    let looped =
        "steps.a = { value = 1, loop = { max = 2, state.x = 1, next.x = ['{{ state.x }}', { y = '{{ state }}' }] } }";
    Folder::of(&format!("{looped}\noutput = '{{{{ a.state.x[0][0][0][0][0][0][0][0].z }}}}'"))
        .check("s.toml")
        .nothing();
    let doubled = |index: usize| {
        format!("steps.s{}.value = {{ a = '{{{{ s{index} }}}}', b = ['{{{{ s{index} }}}}'] }}\n", index + 1)
    };
    Folder::of(&format!("steps.s0.value = 1\n{}", String::from_iter((0..80).map(doubled)))).check("s.toml").nothing();
}
