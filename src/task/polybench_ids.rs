//! SWE-PolyBench spells the ids of Python tests in its own way.

use crate::text::regex;

/// The first replacement that fits.
fn rewritten(id: &str, rules: &[(&str, &str)]) -> String {
    let compiled = rules.iter().map(|(from, to)| (regex(from).expect("a valid regex"), to));
    let mut fitting = compiled.filter(|(from, _)| from.is_match(id));
    fitting.next().map_or(id.to_owned(), |(from, to)| from.replace(id, *to).into_owned())
}

/// As pytest or unittest prints it.
pub fn as_printed(id: &str) -> String {
    let rules = [
        (r"^([^:]+\.py):None:(\w.*)$", "${1}::${2}"),
        (r"^([^:]+\.py):(\w+):(\w.*)$", "${1}::${2}::${3}"),
        (r"^([\w.]+):(\w+):$", "${2} (${1})"),
    ];
    rewritten(id, &rules)
}

pub fn as_published(id: &str) -> String {
    let rules = [
        (r"^([^:]+\.py)::(\w+)::(\w.*)$", "${1}:${2}:${3}"),
        (r"^([^:]+\.py)::(\w.*)$", "${1}:None:${2}"),
        (r"^(\w+) \(([\w.]+)\)$", "${2}:${1}:"),
    ];
    rewritten(id, &rules)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_convert_both_ways() {
        for (published, printed) in [
            ("tests/a.py:None:test_adds[1-2]", "tests/a.py::test_adds[1-2]"),
            ("tests/a.py:Cart:test_adds", "tests/a.py::Cart::test_adds"),
            ("shop.tests.Cart:test_adds:", "test_adds (shop.tests.Cart)"),
            ("shop.CartTest.adds", "shop.CartTest.adds"),
        ] {
            assert_eq!(super::as_printed(published), printed);
            assert_eq!(super::as_printed(printed), printed);
            assert_eq!(super::as_published(printed), published);
        }
    }
}
