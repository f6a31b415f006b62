//! The examples of flows and gates, as `check` runs them.

use super::folder::{Folder, Said, holds};

/// The example is on line 2.
fn check(example: &str) -> Said {
    let flow = "params.unit = { description = '', default = 'lines' }
        flows.count.inputs = ['file']
        flows.count.output = { text = '{{ ran.result.stdout }} {{ params.unit }}', rounds = '{{ ran.rounds }}' }
        [flows.count.steps.ran]
        uses = 'command'
        with.run = ['wc', '{{ file }}']
        loop = { max = 3, until = '{{ result.ok }}' }
        assert = [{ that = '{{ file }}', otherwise = 'no file is named' }]";
    Folder::of(&format!("flows.count.examples = [{{ {example} }}]\n{flow}")).check("s.toml")
}

const CALL: &str = "with.file = 'a', given.ran = { ok = true, stdout = '3' }";

#[test]
fn an_example_that_holds_passes() {
    check(&format!("{CALL}, output.text = '3 lines'")).nothing();
    check(&format!("{CALL}, params.unit = 'rows', output.text = '3 rows'")).nothing();
    check(&format!("{CALL}, given.'ran#0'.ok = false, output.rounds = 2")).nothing();
    check("error = 'no file'").nothing();
}

#[test]
fn an_example_that_does_not_hold_says_how() {
    let cases = [
        (format!("{CALL}, output.text = '4 lines'"), r#"gives "3 lines", and not "4 lines""#),
        (format!("{CALL}, output.txt = ''"), "did you mean `text`?"),
        (format!("{CALL}, error = 'no file'"), "ends in no error"),
        (CALL.to_owned(), "exactly one of `output` and `error`"),
        (format!("{CALL}, with.fiel = 1, output = {{}}"), "did you mean `file`?"),
        (format!("{CALL}, given.other = 1, output = {{}}"), "calls no primitive at `other`"),
        (
            "with.file = 'a', given.ran = { ok = true, stdout = '', sterr = '' }, output = {}".into(),
            "did you mean `stderr`?",
        ),
        ("with.file = 'a', output = {}".into(), "gives no result for the step `ran#0`"),
        ("output = {}".into(), "no file is named"),
        ("error = 'otherwise'".into(), "no file is named"),
    ];
    for (example, problem) in cases {
        holds(&check(&example).mistakes, &[problem, "s.toml:2:"]);
    }
}

#[test]
fn a_gates_example_gives_its_verdict() {
    let check = |code: &str| {
        let gate = format!(
            "pass = '{{{{ ran.ok }}}}'\nreason = ''\ncode = 'red'\nsteps.ran = {{ uses = 'command', with.run = ['x'] }}
            examples = [{{ given.ran.ok = false, output = {{ ok = false, code = '{code}' }} }}]"
        );
        Folder::of("").with("gates/g.toml", &gate).check("gates/g.toml")
    };
    check("red").nothing();
    holds(&check("green").mistakes, &[r#"gives "red", and not "green""#, "g.toml:6:"]);
}

#[test]
fn a_gate_list_whose_params_are_unknown_does_not_pass() {
    let flow =
        "flows.f = { output = '{{ v.ok }}', steps.v.gates = '{{ params.gates }}', examples = [{ output = true }] }";
    holds(&Folder::of(flow).check("s.toml").mistakes, &["`params.gates` is undefined"]);
}
