//! `pipeline check` on rules and their examples.

use crate::support::{Place, checkout};

const BUG_TYPE: &str = r#"description = "A bound is off by one."
category = "logic"
[[languages.java.rules]]
name = "inclusive"
match = { kind = "binary_expression", has = { field = "operator", regex = "^<$" } }
edits = [{ replace = "{{ node.operator }}", with = "<=" }]
examples = [
  { before = "class A { boolean f(int i) { return i < 3; } }", after = "class A { boolean f(int i) { return i <= 3; } }" },
  { before = "class A { boolean f(int i) { return i > 3; } }" },
]"#;

#[track_caller]
fn check(old: &str, new: &str, line: usize, expected: &str) {
    let place = Place::new();
    place.write("bug-types/bound.toml", BUG_TYPE).run("check bug-types").ok();
    place.replace("bug-types/bound.toml", old, new);
    place.run("check bug-types").exits(2).says(&format!("bound.toml:{line}:")).says(expected);
}

#[test]
fn every_shipped_file_passes() {
    let folders =
        ["specs", "bug-types", "transforms", "analyzers", "examples"].map(|it| checkout(it).display().to_string());
    Place::new().run(&format!("check {}", folders.join(" "))).ok().says("No mistakes");
}

#[test]
fn a_failing_example_says_how_the_rule_is_wrong() {
    check("^<$", "^<<$", 8, "misses this example");
    check("^<$", "^[<>]$", 9, "should leave alone");
    check("with = \"<=\"", "with = \"!=\"", 8, "rewrites this example wrongly");
    check("with = \"<=\"", "with = \"<)\"", 8, "does not parse");
    check(
        "[[languages.java.rules]]",
        "languages.java.shape = [{ adds.kind = 'null_literal' }]\n[[languages.java.rules]]",
        9,
        "fits no `shape`",
    );
}

#[test]
fn mistakes_in_a_rule_have_their_line() {
    check("field =", "stop_by = 'end', field =", 5, "did you mean `stopBy`?");
    check("binary_expression", "binary_expresion", 5, "does not compile");
    check("node.operator", "nod.operator", 6, "did you mean `node`?");
    check("node.operator", "node.operater", 6, "`node.operater` is undefined");
    check("languages.java", "languages.jav", 3, "did you mean `java`?");
}
