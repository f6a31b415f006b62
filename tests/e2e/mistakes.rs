//! Bad input gets its file, its line and a suggestion, before anything runs.

use crate::support::{Place, finish};

/// `spec` starts on line 2, after a first step that would leave a trace if anything ran.
#[track_caller]
fn check(spec: &str, line: usize, help: &str) {
    let place = Place::new();
    let first =
        format!("steps.first = {{ uses = 'command', with.run = ['touch', '{}'] }}", place.path("ran").display());
    place.write("s.toml", format!("description = ''\n{spec}\n{first}"));
    for command in ["run s.toml --sandbox host", "check s.toml"] {
        place.run(command).exits(2).says(&format!("s.toml:{line}:")).says(help);
    }
    assert!(!place.path("ran").exists() && !place.path("runs").exists());
}

#[test]
fn misspelt_keys() {
    check("\nsteps.a.usess = 'command'", 3, "did you mean `uses`?");
    check("steps.a = { uses = 'command', with.rum = ['x'] }", 2, "did you mean `run`?");
    check("steps.a = { value = 1, loop = { max = 1, state.count = 0, next.cuont = 1 } }", 2, "did you mean `count`?");
}

#[test]
fn unknown_names() {
    check("steps.a.uses = 'comand'", 2, "did you mean `command`?");
    check("steps.a.value = '''\n\n{{ frist.stdout }}'''", 4, "did you mean `first`?");
    check(
        "params.cases = { description = '', default = 1 }\nsteps.a.value = '{{ params.case }}'",
        3,
        "did you mean `cases`?",
    );
    check("steps.a.value = '{{ first.stdotu }}'", 2, "did you mean `stdout`?");
    check("steps.a.gates = ['bulids']", 2, "did you mean `builds`?");
    check("include = ['flows/injetc.toml']", 2, "did you mean `flows/inject.toml`?");
    check("pools.model = 1\nsteps.a = { value = 1, pool = 'modle' }", 3, "did you mean `model`?");
}

#[test]
fn cycles() {
    check("steps.a.value = '{{ b }}'\nsteps.b.value = '{{ a }}'", 2, "in a cycle: a, b");
    check("flows.f = { output = 1, steps.again.uses = 'f' }", 2, "a flow cannot use itself");
    check("include = ['s.toml']", 2, "includes form a cycle");
    let nested = "pools.p = 1\nflows.f = { output = 1, steps.b = { value = 1, pool = 'p' } }\nsteps.a = { uses = 'f', pool = 'p' }";
    check(nested, 4, "could never end");
}

#[test]
fn wrong_types() {
    check("steps.a = { uses = 'command', with.run = 'ls -l' }", 2, "must be a list, but is a string");
    check("params.n = { description = '', type = 'integer', default = '3' }", 2, "must be a whole number");
    check("steps.a = { value = 1, loop.max = -1 }", 2, "use 0 or more");
    check("steps.a = { value = 1, if = 'first.ok' }", 2, "a condition must be one expression");
    let by_param = "params.t = { description = '', default = 'x' }\nsteps.a = { uses = 'command', with = { run = ['x'], timeout = '{{ params.t }}' } }";
    check(by_param, 3, "must be a whole number");
}

#[test]
fn broken_templates_and_toml() {
    check("steps.a.value = '{{ first.ok '", 2, "close each `{{` with `}}`");
    check("steps.a.value = '{{ first | lenght }}'", 2, "did you mean `length`?");
    check("\n\nsteps.a.value = 'open", 4, "not valid TOML");
}

#[test]
fn check_reports_every_mistake_in_one_pass() {
    let spec = "description = ''\nouput = 1\nsteps.a.uses = 'comand'\nsteps.b.value = '{{ c }}'";
    Place::new().write("s.toml", spec).run("check s.toml").exits(2).says("Found 3 mistakes");
}

#[test]
fn bad_params_on_the_command_line() {
    let place = Place::new();
    let run = |sets: &str| place.run(&format!("run specs/construct.toml {sets}")).exits(2);
    run("").says("add --set subject=VALUE");
    run("--set subject=. --set caes=3").says("did you mean `cases`?");
    run("--set subject=. --set cases=many").says("must be a whole number");
    run("--set subject=. --set runner=replya").says("did you mean `replay`?");
    run("--set subject=. --set bug_types=null-element,guard-inverson").says("did you mean `guard-inversion`?");
    run("--set subject=commons-lang").says("did you mean `commons-lang3`?");
}

#[test]
fn files_that_are_not_text_or_too_large() {
    let place = Place::new();
    place.write("a.toml", b"\ndescription = '\xe9'").run("check a.toml").exits(2).says("a.toml:2:").says("UTF-8");
    place.write("b.toml", vec![b'#'; 5 << 20]).run("check b.toml").exits(2).says("limit of 4 MiB");
}

#[test]
fn an_unfit_machine_exits_with_3_and_the_remedy() {
    let place = Place::new();
    let mut no_engine = place.command("run quickstart");
    finish(no_engine.args(["--sandbox", "docker"])).exits(3).says("start Docker");
    finish(place.command("run quickstart --sandbox bubblewrap").env("PATH", place.path("none")))
        .exits(3)
        .says("install the package");

    place.write("s.toml", "description = ''\nsteps.a = { uses = 'command', with.run = ['no-such-tool'] }");
    for sandbox in ["host", "bubblewrap"] {
        place.run(&format!("run s.toml --sandbox {sandbox}")).exits(3).says("`no-such-tool` is not in the");
    }

    let cargo = std::fs::read_to_string(crate::support::checkout("specs/toolchains/cargo.toml")).unwrap();
    place.write("lib/toolchains/cargo.toml", cargo.replace("[\"cc\",", "[\"no-such-cc\","));
    place.run("run quickstart --library lib").exits(3).says("`no-such-cc` does not run").says("install a C compiler");
    place.run("doctor --library lib").says("no  cargo").says("ok  bubblewrap");
}

#[test]
fn an_unfit_subject_exits_with_3_and_the_cause() {
    let place = Place::new();
    place.copy("examples/ledger", "broken").replace("broken/src/money.rs", "Some(cents)", "Some(dollars)");
    place.run("run construct --set subject=broken").exits(3).says("broken does not build").says("`dollars`");
    place.write("notes/a.txt", "").run("run construct --set subject=notes").exits(3).says("no toolchain knows");
}
