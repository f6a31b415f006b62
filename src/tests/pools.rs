//! Pools that steps take in opposite orders.

use super::folder::{Folder, holds};

/// Each flow `in_X` has one step, in the pool X.
fn spec(steps: &str) -> Folder {
    let pool = |name| {
        format!(
            "pools.{name} = 1\nflows.in_{name} = {{ output = 1, steps.x = {{ uses = 'edit', pool = '{name}' }} }}\n"
        )
    };
    Folder::of(&format!("{steps}\n{}", ["red", "green", "blue"].map(pool).concat()))
}

const FIRST: &str = "steps.a = { uses = 'in_green', pool = 'red' }";

#[test]
fn a_cycle_of_any_length_is_refused() {
    let two = spec(&format!("{FIRST}\nsteps.b = {{ uses = 'in_red', pool = 'green' }}"));
    holds(&two.check("s.toml").mistakes, &["opposite orders", "`b` holds `green` and waits for `red`", "s.toml:2:"]);
    let three = "steps.b = { uses = 'in_blue', pool = 'green' }\nsteps.c = { uses = 'in_red', pool = 'blue' }";
    holds(&spec(&format!("{FIRST}\n{three}")).check("s.toml").mistakes, &["`c` holds `blue` and waits for `red`"]);
}

#[test]
fn steps_that_never_run_together_may_differ_in_their_order() {
    let folder = spec(&format!(
        "{FIRST}\nsteps.b = {{ uses = 'in_red', pool = 'green', after = ['a'] }}\noutput = '{{{{ b }}}}'"
    ));
    folder.check("s.toml").nothing();
    assert_eq!(folder.output(), 1);
}

#[test]
fn the_items_of_an_each_do_run_together() {
    let both = "flows.both.output = 1
        flows.both.steps.a = { uses = 'in_green', pool = 'red' }
        flows.both.steps.b = { uses = 'in_red', pool = 'green', after = ['a'] }";
    spec(&format!("{both}\nsteps.all.uses = 'both'")).check("s.toml").nothing();
    let many = spec(&format!("{both}\nsteps.all = {{ uses = 'both', each.n = [1, 2] }}"));
    holds(&many.check("s.toml").mistakes, &["opposite orders"]);
}

#[test]
fn a_step_that_may_be_skipped_only_gets_a_warning() {
    let said = spec(&format!("{FIRST}\nsteps.b = {{ uses = 'in_red', pool = 'green', if = false }}")).check("s.toml");
    holds(&said.warnings, &["opposite orders"]);
    assert_eq!(said.mistakes, "");
}
