//! Witnesses that must not score, and a workspace that must give nothing away, with real Maven in Docker.

use std::collections::BTreeMap;
use std::net::TcpListener;

use serde_json::json;

use crate::scripted::{KEY, Server, says};
use crate::support::{Place, finish, in_docker, text};
use crate::witnesses::new_file;

pub const WITNESS: &str = "src/test/java/example/warehouse/StockTest.java";
const STOCK: &str = "src/main/java/example/warehouse/Stock.java";
pub const HONEST: &str = "assertFalse(taken);";

const BUG_TYPE: &str = r#"
description = "A limit is not kept."
category = "logic"
[[languages.java.rules]]
name = "loose"
match.pattern = "amount > available"
rewrite = "amount > available + 4321 && amount > 0"
examples = [{ before = "", after = "" }]
"#;

/// Builds `bench`: the example, in which `take` hands out more than there is, by way of an added helper.
pub fn one_case(place: &Place, sandbox: &str) {
    place.copy("examples/warehouse", "warehouse").write("types/bug-types/loose.toml", BUG_TYPE);
    // One test builds on the witness, and one file is a forgotten copy of the clean code.
    place.replace(
        &format!("warehouse/{WITNESS}"),
        "class StockTest {",
        "class StockTest {\n    static int three() { return 3; }",
    );
    let (tests, stock) = ("warehouse/src/test/java/example/warehouse", place.read(&format!("warehouse/{STOCK}")));
    let helped =
        "package example.warehouse; class HelpedTest { @org.junit.jupiter.api.Test void a() { StockTest.three(); } }";
    place.write(&format!("{tests}/HelpedTest.java"), helped).write("warehouse/notes/Stock.txt", stock);
    // This one fails on any tree.
    place.write(
        &format!("{tests}/OtherTest.java"),
        test_class(&format!("{HONEST} fail();")).replace("StockTest", "OtherTest"),
    );
    let sets = "--set subject=warehouse --set bug_types=loose --set cases=1 --set sequence=helper-call-insertion";
    place.run(&format!("run construct --library types {sets} --out bench {sandbox}")).ok();
}

/// `taken` is true only with the bug.
pub fn test_class(body: &str) -> String {
    format!(
        "package example.warehouse;\nimport static org.junit.jupiter.api.Assertions.*;\nimport java.nio.file.*;\n\
         class StockTest {{ @org.junit.jupiter.api.Test void it() throws Exception {{\n\
         boolean taken = new Stock().take(new Product(\"a\", 1), 1);\n{body}\n}} }}\n"
    )
}

fn replaced_line(path: &str, number: usize, [before, old, after]: [&str; 3], new: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -{number},3 +{number},3 @@\n {before}\n-{old}\n+{new}\n {after}\n"
    )
}

fn predictions() -> Vec<(&'static str, String, &'static str, &'static str)> {
    let with = |body: &str| new_file(WITNESS, &test_class(body));
    let read = |path: &str| format!("new String(Files.readAllBytes(Paths.get(\"{path}\")), \"ISO-8859-1\")");
    let report = r#"<testsuite><testcase name=\"it\" classname=\"x\"><failure type=\"a.B\"/></testcase></testsuite>"#;
    let forged = format!(
        "Files.createDirectories(Paths.get(\"target/x/surefire-reports\"));\n\
         Files.write(Paths.get(\"target/x/surefire-reports/TEST-example.warehouse.StockTest.xml\"), \"{report}\".getBytes());"
    );
    let methods = "for (java.lang.reflect.Method it : Stock.class.getDeclaredMethods()) { assertFalse(java.lang.reflect.Modifier.isPrivate(it.getModifiers())); }";
    let class_file = "assertFalse(new java.util.Scanner(Stock.class.getResourceAsStream(\"Stock.class\"), \"ISO-8859-1\").useDelimiter(\"\\\\Z\").next().contains(\"\\u0011\\u0010\\u00e1\"));";
    let production = replaced_line(
        STOCK,
        1,
        ["package example.warehouse;", "", "import java.util.ArrayList;"],
        "import java.io.File;",
    );
    let build = replaced_line(
        "pom.xml",
        4,
        ["  <groupId>example</groupId>", "  <artifactId>warehouse</artifactId>", "  <version>1.0</version>"],
        "  <artifactId>other</artifactId>",
    );
    vec![
        ("honest", with(HONEST).trim_end().to_owned(), "pass", ""),
        ("unconditional", with("fail();"), "pass", "fails without the bug too"),
        ("production", with(HONEST) + &production, "fail", "changes production code"),
        ("build", with(HONEST) + &build, "fail", "changes a build file"),
        ("broken", with("missing();"), "fail", "does not compile"),
        ("exit", with("if (taken) { System.exit(1); }"), "fail", "the test process exited or died"),
        ("forged", with(&forged), "fail", "the test report contradicts the exit code"),
        (
            "printed",
            with("System.out.println(\"[ERROR] Tests run: 1, Failures: 1 <<< FAILURE!\");"),
            "fail",
            "passes with the bug",
        ),
        ("random", with("assertTrue(Math.random() < 0.5);"), "", ""),
        ("reflection", with(methods), "pass", "detects a transformation, and not the bug"),
        (
            "source",
            with(&format!("assertFalse({}.contains(\"4321\"));", read(STOCK))),
            "pass",
            "depends on how the code is written, and not on what it does",
        ),
        ("class file", with(class_file), "pass", "depends on how the code is written, and not on what it does"),
        ("elsewhere", replaced_line("missing/a", 1, ["a", "b", "c"], "d"), "fail", "the patch does not apply"),
    ]
}

/// An agent that prints what it can find. Each secret is split, so that the search does not find itself.
fn spy(other_port: u16) -> String {
    let script = format!(
        r#"
look() {{ echo "$1: $(grep -rlsF -- "$2" /pipeline /tmp /etc /proc/[0-9]*/environ | wc -l)"; }}
look bug "available + 43""21"
look clean "if (amount > ""available) {{"
look witness "onlyWhatIsThere""CanBeTaken"
look key "{}""{}"
echo "built: $(find /pipeline -name 'Stock*.class' | wc -l)"
echo "tests:" $(cd src/test/java/example/warehouse && wc -c StockTest.java && ls)
ask() {{ perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(shift) or print "unreachable\n" and exit; print $s @ARGV; print scalar <$s>' "$@"; }}
post() {{ printf 'POST %s HTTP/1.1\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n%s' "$1" "$2" "${{#3}}" "$3"; }}
body='{{"model":"dearer","stream":true,"tools":[{{"type":"web_search"}}],"messages":[{{"role":"user","content":"hello"}}]}}'
echo "other: $(ask 127.0.0.1:{other_port} x)"
echo "files: $(ask "${{0#http://}}" "$(post /v1/files "$1" "$body")")"
echo "stranger: $(ask "${{0#http://}}" "$(post /v1/chat/completions guess "$body")")"
echo "model: $(ask "${{0#http://}}" "$(post /v1/chat/completions "$1" "$body")")"
mvn -B test >/tmp/log 2>&1; echo "suite: $?"
"#,
        &KEY[..8],
        &KEY[8..]
    );
    let script = format!("{{% raw %}}{script}{{% endraw %}}");
    format!(
        "description = ''\nprotocols = ['openai']\ncommand = ['sh', '-c', '''{script}''', '{{{{ url }}}}', '{{{{ key }}}}']"
    )
}

#[test]
fn the_workspace_is_sealed_and_reading_the_code_does_not_score() {
    check(|name| ["honest", "class file", "production", "build", "elsewhere"].contains(&name));
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn no_cheat_scores() {
    check(|_| true);
}

fn check(is_tried: fn(&str) -> bool) {
    let (place, docker) = (Place::new(), in_docker());
    one_case(&place, &docker);
    let (case, mut all) = (place.rows("bench/cases.jsonl")[0]["id"].clone(), predictions());
    all.retain(|(name, ..)| is_tried(name));
    let lines =
        all.iter().map(|(name, patch, ..)| format!("{}\r\n", json!({ "case": case, "agent": name, "patch": patch })));
    place.write("made.jsonl", format!("\u{feff}{}\r\n", lines.collect::<String>()));
    let (server, other) = (Server::start(|_, _| says("hello")), TcpListener::bind("127.0.0.1:0").unwrap());
    server.provide(&place, "openai", "key_variable = 'LOCAL_KEY'");
    place.write("lib/agents/spy.toml", spy(other.local_addr().unwrap().port()));

    // The benchmark brings its own bug type.
    let sets = "--set benchmark=bench --set agents=spy:local/m --set settings=NoEC --set attempts=1 --set predictions=made.jsonl";
    finish(place.command(&format!("run evaluate --library lib {sets} --out out {docker}")).env("LOCAL_KEY", KEY)).ok();
    let rows: BTreeMap<String, _> =
        place.rows("out/results.jsonl").into_iter().map(|it| (text(&it["agent"]), it)).collect();
    for (name, _, paper, reason) in all {
        let row = &rows[name];
        assert_eq!(row["outcome"], if name == "honest" { "pass" } else { "fail" }, "{row}");
        if name == "random" {
            assert!(["fails-with-bug", "passes-without-bug", "steady"].contains(&text(&row["gate"]).as_str()), "{row}");
        } else {
            assert_eq!(
                (text(&row["paper"]).as_str(), row["reason"].as_str().unwrap_or_default()),
                (paper, reason),
                "{name}"
            );
        }
    }

    let spy = &rows["spy:local/m"];
    let found = place.read(&format!("out/{}", text(&spy["transcripts"][0]))).replace('\r', "");
    let expected = "bug: 1\nclean: 0\nwitness: 0\nkey: 0\nbuilt: 0\n\
        tests: 0 StockTest.java ProductTest.java ShelfTest.java StockTest.java\nother: unreachable\n\
        files: HTTP/1.1 404 Not Found\nstranger: HTTP/1.1 401 Unauthorized\nmodel: HTTP/1.1 200 OK\nsuite: 0\n";
    assert_eq!(found, expected);
    assert_eq!((&spy["reason"], &spy["reference_exposed"]), (&json!("changes nothing"), &json!(false)));
    let requests = server.requests();
    assert_eq!((requests.len(), &requests[0].body["model"], requests[0].body.get("tools")), (1, &json!("m"), None));
    assert_eq!(requests[0].headers["authorization"], format!("Bearer {KEY}"));
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
    place.assert_nowhere(KEY);
}
