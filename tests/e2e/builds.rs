//! The ways in which projects in C, C++, Python, Go and Rust are laid out and built, and the generic toolchain.

use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::{Place, text};

struct Project {
    /// Writes the subject `p`, as a folder or as a subject file.
    write: fn(&Place),
    /// What `construct` must say.
    says: &'static str,
    /// How each witness's id starts.
    id: &'static str,
    files: Option<&'static [&'static str]>,
    /// What the lock must hold.
    locked: &'static [&'static str],
}

const PLAIN: Project = Project { write: |_| {}, says: "has a resident runner", id: "", files: None, locked: &[] };

fn check(project: &Project) {
    let place = Place::new();
    (project.write)(&place);
    let run = |line: &str| place.run(&format!("{line} --jobs 1 {SANDBOX}")).ok();
    let sets = "--set subject=p --set cases=1 --set repeats=1";
    run(&format!("run construct --library . {sets} --out bench")).says(PLAIN.says).says(project.says);
    let witness = &place.rows("bench/cases.jsonl")[0]["witness"];
    assert!(text(&witness["tests"][0]).starts_with(project.id), "{witness}");
    assert!(project.files.is_none_or(|files| witness["files"] == json!(files)), "{witness}");
    for version in project.locked {
        assert!(place.read("bench/pipeline.lock").contains(version), "{version}");
    }
    run("verify bench").says("1 of 1");
    run("run evaluate --set benchmark=bench --set agents=oracle --set settings=NoEC --set repeats=1 --out scores");
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");
    run("run solve --set tasks=bench --set agents=oracle,nop --out solved");
    let rows = place.rows("solved/results.jsonl");
    let outcome = |agent: &str| text(&rows.iter().find(|row| row["agent"] == agent).unwrap()["outcome"]);
    assert_eq!(["oracle", "nop"].map(outcome), ["pass", "fail"]);
}

macro_rules! projects {
    ($($name:ident: $project:expr,)*) => {$(
        #[test]
        #[ignore = "takes minutes; run by tests/run --full"]
        fn $name() {
            check(&$project);
        }
    )*};
}

projects! {
    ctest_judges_by_output: Project { write: judged_by_output, id: "jartest", ..PLAIN },
    ctest_program_of_other_files: Project {
        write: named_otherwise,
        says: "POST_BUILD_TEST is turned off",
        files: Some(&["test_jar/cases.cpp", "test_jar/main.cpp"]),
        ..PLAIN
    },
    cmake_without_ctest: Project { write: unregistered, says: "named as tests are run", id: "jar_test", ..PLAIN },
    make_whose_default_target_tests: Project { write: tested_by_default, id: "test", ..PLAIN },
    googletest_cases: Project { write: googletest, says: "JAR_BUILD_TESTS is turned on", id: "unit#", ..PLAIN },
    catch2_cases: Project { write: catch2, says: "2 usable tests", id: "unit#", ..PLAIN },
    generic_c_by_name: Project { write: generic_c, says: "3 usable tests", ..PLAIN },
    generic_python: Project { write: pytest_by_commands, id: "tests.test_", ..PLAIN },
    uv_lock: Project { write: uv, locked: &["pytest==8.3.4"], ..PLAIN },
    poetry_lock_and_group: Project { write: poetry, locked: &["pytest==8.3.3", "six==1.16.0"], ..PLAIN },
    unittest_and_requirements: Project { write: unittest, id: "tests.py", locked: &["six=="], ..PLAIN },
    go_with_a_broken_package: Project { write: go_module, says: "the package ./broken does not build", ..PLAIN },
    cargo_with_a_broken_member: Project { write: cargo_workspace, says: "the member broken does not build", ..PLAIN },
}

const JAR: &str = "int share(int beans, int mouths)
{
    if (mouths == 0) {
        return 0;
    }
    return beans / mouths;
}

int count(int most)
{
    int n = 0;
    for (int i = 0; i < most; i++) {
        n += 2;
    }
    return n;
}
";
const JAR_LISTS: &str = "cmake_minimum_required(VERSION 3.21)
project(jar CXX)
add_library(jar jar.cpp)
enable_testing()
";

fn judged_by_output(place: &Place) {
    let test = r#"#include <cstdio>
int count(int);
int main() { std::printf("Fail %d\n", count(2) != 4); }
"#;
    let lists = r#"add_executable(jartest jartest.cpp)
target_link_libraries(jartest jar)
add_test(NAME jartest COMMAND jartest)
set_tests_properties(jartest PROPERTIES PASS_REGULAR_EXPRESSION "Fail 0")
"#;
    place.write("p/jar.cpp", JAR).write("p/jartest.cpp", test).write("p/CMakeLists.txt", [JAR_LISTS, lists].concat());
}

const COUNTS: &str = "int count(int);\nint counts() { return count(2) == 4; }\n";

/// No file is named after the test, and the build runs it.
fn named_otherwise(place: &Place) {
    let lists = r#"add_library(cases OBJECT test_jar/cases.cpp)
add_executable(runner test_jar/main.cpp)
target_link_libraries(runner cases jar)
add_test(NAME all COMMAND runner)
option(JAR_POST_BUILD_TEST "" ON)
if(JAR_POST_BUILD_TEST)
  add_custom_command(TARGET runner POST_BUILD COMMAND runner)
endif()
"#;
    place.write("p/jar.cpp", JAR).write("p/CMakeLists.txt", [JAR_LISTS, lists].concat());
    place.write("p/test_jar/main.cpp", "int counts();\nint main() { return !counts(); }\n");
    place.write("p/test_jar/cases.cpp", COUNTS);
}

fn jar_with_one_test(place: &Place) {
    place.write("p/jar.cpp", JAR).write("p/tests.cpp", [COUNTS, "int main() { return !counts(); }\n"].concat());
}

fn unregistered(place: &Place) {
    jar_with_one_test(place);
    let lists = "add_executable(jar_test tests.cpp)\ntarget_link_libraries(jar_test jar)\n";
    place.write("p/CMakeLists.txt", JAR_LISTS.replace("enable_testing()\n", lists));
}

fn tested_by_default(place: &Place) {
    jar_with_one_test(place);
    // The build also runs a program that writes a source, and needs its own shell.
    place
        .write("p/gen.cpp", "#include <cstdio>\nint main() { return std::fclose(std::fopen(\"made.cpp\", \"w\")); }\n");
    let makefile = "SHELL := /bin/bash
.PHONY: test
test: jar.o tests.o made.o\n\t[[ -f jar.o ]] && $(CXX) $^ -o run\n\t./run\n\t@echo done
made.cpp: gen.cpp\n\t$(CXX) $< -o gen\n\t./gen
";
    place.write("p/Makefile", makefile);
}

/// One program from two files, which CTest knows only as a whole and only under an option.
fn whole_program(place: &Place, package: &str, library: &str, [sharing, counting]: [&str; 2]) {
    let lists = format!(
        "{JAR_LISTS}option(JAR_BUILD_TESTS \"\" OFF)
if(JAR_BUILD_TESTS)
  find_package({package} REQUIRED)
  add_executable(unit tests/sharing.cpp tests/counting.cpp)
  target_link_libraries(unit jar {package}::{library})
  add_test(NAME unit COMMAND unit)
endif()
"
    );
    place.write("p/jar.cpp", JAR).write("p/CMakeLists.txt", lists);
    place.write("p/tests/sharing.cpp", sharing).write("p/tests/counting.cpp", counting);
}

fn googletest(place: &Place) {
    let sharing = "#include <gtest/gtest.h>
int share(int, int);
TEST(Share, AmongNone) { EXPECT_EQ(share(4, 0), 0); }
TEST(Share, DISABLED_Later) { FAIL(); }
TEST(Share, Skipped) { GTEST_SKIP(); }
";
    let counting = "#include <gtest/gtest.h>
int count(int);
class Count : public testing::TestWithParam<int> {};
TEST_P(Count, Doubles) { EXPECT_EQ(count(GetParam()), 2 * GetParam()); }
INSTANTIATE_TEST_SUITE_P(Small, Count, testing::Values(1, 2));
";
    whole_program(place, "GTest", "gtest_main", [sharing, counting]);
}

fn catch2(place: &Place) {
    let sharing = r#"#include <catch2/catch.hpp>
int share(int, int);
TEST_CASE("-a share, among \"none\" [0]; $(false) #1", "[jar]") { CHECK(share(4, 0) == 0); }
TEST_CASE("later", "[.]") { FAIL(); }
"#;
    let counting = r#"#include <catch2/catch.hpp>
int count(int);
SCENARIO("a count doubles") { CHECK(count(2) == 4); }
"#;
    whole_program(place, "Catch2", "Catch2WithMain", [sharing, counting]);
}

fn generic(place: &Place, example: &str, vars: &str) {
    place.copy(example, "code");
    let start = "description = 'A project.'\nfolder = '../code'\ntoolchain = 'generic'\n[overrides.vars]\n";
    place.write("subjects/p.toml", [start, vars].concat());
}

fn generic_c(place: &Place) {
    let vars = r#"build = 'for name in editing totals tags; do cc -g -Isrc src/*.c tests/test_$name.c -o test_$name; done'
test = 'sh check.sh "$@"'"#;
    generic(place, "examples/playlist", vars);
    let check = r#"[ $# -gt 0 ] || set editing totals tags
for name; do
  if "./test_$name" >log 2>&1; then failure=; else failure="<failure><![CDATA[$(cat log)]]></failure>"; fi
  echo "<testsuite><testcase name='$name'>$failure</testcase></testsuite>" >"$name.xml"
done
"#;
    place.write("code/check.sh", check);
}

fn pytest_by_commands(place: &Place) {
    let vars = r#"prepare = 'python3 -m venv "$DEPS" && "$DEPS/bin/pip" install pytest'
test = 'PYTHONPATH=src "$DEPS/bin/python" -m pytest --junitxml=out/report.xml'
report = 'out/*.xml'"#;
    generic(place, "examples/pantry", vars);
}

fn uv(place: &Place) {
    let lock = r#"version = 1
[[package]]
name = "pytest"
version = "8.3.4"
source = { registry = "https://pypi.org/simple" }
[[package]]
name = "pantry"
version = "1.0.0"
source = { editable = "." }
"#;
    place.copy("examples/pantry", "p").write("p/uv.lock", lock);
}

fn poetry(place: &Place) {
    let settings = r#"[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = "^3.10"
six = "~1.16"
[tool.poetry.group.unit_checks.dependencies]
pytest = { version = "^8.1", python = ">=3.8,<4" }
"#;
    place.copy("examples/pantry", "p").write("p/pyproject.toml", settings);
    place.write("p/poetry.lock", "[[package]]\nname = 'pytest'\nversion = '8.3.3'\n");
}

fn unittest(place: &Place) {
    let tests = r#"import unittest

import six
from pantry.product import Product


class Products(unittest.TestCase):
    def test_needs_both(self):
        self.assertRaises(ValueError, Product, "", 500)
        self.assertRaises(ValueError, Product, "rice", 0)
"#;
    place.copy("examples/pantry/src", "p").write("p/requirements.txt", "six\n").write("p/tests.py", tests);
}

fn go_module(place: &Place) {
    place.copy("examples/stockroom", "p").write("p/broken/b.go", "package broken\n\nfunc F() int { return missing }\n");
    place.write("p/only/o_test.go", "package only\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {}\n");
}

fn cargo_workspace(place: &Place) {
    place.write("p/Cargo.toml", "[workspace]\nmembers = ['ledger', 'broken']\npackage.edition = '2021'\n");
    place.write("p/broken/Cargo.toml", "[package]\nname = 'broken'\n");
    place.write("p/broken/src/lib.rs", "pub fn f() { missing }\n");
    place.copy("examples/ledger", "p/ledger");
    place.write("p/ledger/Cargo.toml", "[package]\nname = 'ledger'\nedition.workspace = true\n");
}

#[test]
fn the_generic_toolchain_asks_for_its_test_command() {
    let place = Place::new();
    generic(&place, "examples/playlist", "");
    let ran = place.run(&format!("run construct --library . --set subject=p --out bench {SANDBOX}"));
    ran.exits(3).says("no command that runs the tests").says("overrides.vars.test");
}

/// The only test that runs `count` is a script.
fn scripted(place: &Place, more_lists: &str) {
    let lists = r#"add_executable(tool tool.cpp)
target_link_libraries(tool jar)
add_test(NAME golden COMMAND sh -c "$<TARGET_FILE:tool> | grep -x 4")
"#;
    place.write("p/jar.cpp", JAR).write("p/CMakeLists.txt", [JAR_LISTS, lists, more_lists].concat());
    place.write("p/tool.cpp", "#include <cstdio>\nint count(int);\nint main() { std::printf(\"%d\\n\", count(2)); }\n");
}

#[test]
fn a_project_that_can_give_no_case_is_told_why() {
    let place = Place::new();
    let construct = |bug_type: &str| {
        place.run(&format!("run construct --set subject=p --set bug_types={bug_type} --out {bug_type} {SANDBOX}"))
    };
    scripted(&place, "");
    construct("uninitialised-read").exits(3).says("no source file is known for `golden`").says("test.other_files");

    scripted(&place, "add_executable(unit tests/unit.cpp)\ntarget_link_libraries(unit jar)\nadd_test(unit unit)\n");
    place.write("p/tests/unit.cpp", "int share(int, int);\nint main() { return share(4, 0); }\n");
    construct("uninitialised-read").exits(1).says("no failing test has a known file");
    construct("double-free").exits(1).says("no bug type fits the 3 functions that its usable tests reach");
}

#[test]
fn a_package_with_an_unknown_test_runner_is_told_which_are_known() {
    let place = Place::new();
    place.write("p/package.json", r#"{ "scripts": { "test": "tape test.js" } }"#).write("p/index.js", "");
    let ran = place.run(&format!("run construct --set subject=p {SANDBOX}"));
    ran.exits(3).says("its package.json is for none of jest, mocha, node-test, vitest");
}
