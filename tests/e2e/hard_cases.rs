//! Past fixes, missing features, several bugs in one case, and the ladder. The agents are scripts.

use serde_json::{Value, json};

use crate::support::{Place, bare, finish, in_docker, text};

const FLAGS: &str = "--sandbox bubblewrap";

const PRICES: &str = r#"def _cents(amount):
    return round(amount * 100)


def net(amount, count):
    """The price of one, in cents. Nothing costs nothing."""
    if amount < 0:
        raise ValueError("an amount cannot be negative")
    if count == 0:
        return 0
    return _cents(amount) // count
"#;
const LABELS: &str = r#"from .prices import net


def label(amount, count, boxes):
    """The cents for each box, as text."""
    each = net(amount, count)
    if boxes == 0:
        return "none"
    return f"{each // boxes}c"
"#;
const HEAD: &str = "import pytest\n\nfrom shop.labels import label\nfrom shop.prices import net\n\n\n";

fn commit(place: &Place, date: &str, message: &str) {
    for line in ["init -q", "add -A"] {
        finish(bare("git").current_dir(place.path("shop")).args(line.split(' '))).ok();
    }
    let who = ["-c", "user.name=a", "-c", "user.email=a@example.com"];
    let when = format!("--date={date}T12:00:00");
    finish(bare("git").current_dir(place.path("shop")).args(who).args(["commit", "-q", &when, "-m", message])).ok();
}

/// A clone with one fix, whose code was renamed and moved afterwards.
fn shop() -> Place {
    let place = Place::new();
    let old = |text: &str| text.replace("count", "pieces");
    place
        .write("shop/pyproject.toml", "[project]\nname = \"shop\"\nversion = \"1\"\n")
        .write("shop/shop/__init__.py", "");
    place.write("shop/CHANGELOG.md", "- First release.\n");
    place.write("shop/shop/money.py", old(&PRICES.replace("    if count == 0:\n        return 0\n", "")));
    commit(&place, "2020-01-01", "Start");
    place.write("shop/shop/money.py", old(PRICES));
    commit(&place, "2024-05-06", "Fix the price of nothing (#12)");
    std::fs::remove_file(place.path("shop/shop/money.py")).unwrap();
    place.write("shop/shop/prices.py", PRICES).write("shop/shop/labels.py", LABELS);
    place.write("shop/CHANGELOG.md", "- No pieces no longer\n  divide by zero (#12).\n- First release.\n");
    let prices = "def test_nothing():\n    assert net(5, 0) == 0\n\n\ndef test_negative():\n    \
        with pytest.raises(ValueError, match='cannot be negative'):\n        net(-1, 1)\n\n\ndef test_two():\n    assert net(1, 2) == 50\n";
    let labels = "def test_no_box():\n    assert label(1, 1, 0) == 'none'\n\n\ndef test_box():\n    assert label(1, 1, 2) == '50c'\n";
    place
        .write("shop/tests/test_prices.py", [HEAD, prices].concat())
        .write("shop/tests/test_labels.py", [HEAD, labels].concat());
    commit(&place, "2025-01-01", "Add labels");
    place
}

fn construct(place: &Place, sets: &str) -> crate::support::Ran {
    place.run(&format!("run construct --set subject=shop --set repeats=1 {sets} --out bench {FLAGS}"))
}

/// Verifies the benchmark's one case, and gives it with the rewards of some agents at fixing it.
fn solved(place: &Place, agents: &str) -> (Value, Value) {
    place.run(&format!("verify bench {FLAGS}")).ok().says("1 of 1");
    let sets = format!("--set tasks=bench --set agents={agents} --set repeats=1");
    place.write(
        "lib/agents/half.toml",
        "description = ''\ncommand = ['sed', '-i', 's/count$/max(count, 1) if count else 0/', 'shop/prices.py']",
    );
    place.run(&format!("run solve --library lib {sets} --out solved {FLAGS}")).ok();
    let rewards = place.rows("solved/results.jsonl").iter().map(|row| row["reward"].clone()).collect();
    (place.rows("bench/cases.jsonl").remove(0), rewards)
}

fn posed(place: &Place, case: &Value, flags: &str) -> String {
    place.run(&format!("workspace bench {} --out mine {flags} {FLAGS}", text(&case["id"]))).ok();
    place.read("mine/PROMPT.md")
}

#[test]
fn a_past_fix_is_undone_where_its_code_has_gone_and_its_changelog_entry_is_sealed() {
    let place = shop();
    construct(&place, "--set injector=history --set since=2025-01-01 --set cases=1").exits(1).says("0 of the 1");
    construct(&place, "--set injector=history --set since=May").exits(2).says("`May` is no date");
    construct(&place, "--set injector=history --set since=2024-05-06 --set cases=1").ok();
    let (case, rewards) = solved(&place, "oracle,nop");
    assert_eq!(rewards, json!([1.0, 0.0]));
    assert_eq!(
        json!([case["history"]["date"], case["history"]["match"], case["location"]["function"]]),
        json!(["2024-05-06", "moved", "net"])
    );
    let hard =
        json!({ "passing_share": 0.75, "distance": 1, "trace_names_site": true, "fix_lines": 2, "fix_files": 1 });
    assert_eq!(case["difficulty"], hard);
    posed(&place, &case, "--goal witness");
    assert_eq!(place.read("mine/repo/CHANGELOG.md"), "- First release.\n");
}

#[test]
fn an_agent_undoes_a_fix_that_cannot_be_found_again() {
    let place = shop();
    let rewritten = "    return count and _cents(amount) // count\n";
    place.replace(
        "shop/shop/prices.py",
        "    if count == 0:\n        return 0\n    return _cents(amount) // count\n",
        rewritten,
    );
    place
        .write("lib/agents/undo.toml", "description = ''\ncommand = ['sed', '-i', 's/count and //', 'shop/prices.py']");
    construct(&place, "--library lib --set injector=history --set agent=undo --set cases=1").ok();
    let case = place.rows("bench/cases.jsonl").remove(0);
    assert_eq!(json!([case["history"]["match"], case["history"]["likeness"]]), json!(["agent", 0.0]));
}

#[test]
fn a_removed_feature_keeps_its_docs_and_tells_the_message_that_a_test_expects() {
    let place = shop();
    construct(&place, "--set injector=removal --set size=2 --set cases=1").ok();
    let (case, rewards) = solved(&place, "oracle,nop");
    assert_eq!(rewards, json!([1.0, 0.0]));
    let prompt = posed(&place, &case, "");
    for told in ["- shop/labels.py: label", "- shop/prices.py: net", "\"an amount cannot be negative\""] {
        assert!(prompt.contains(told), "{prompt}");
    }
    let left = place.read("mine/repo/shop/prices.py");
    assert!(
        left.contains("Nothing costs nothing") && !left.contains("_cents") && !left.contains("count == 0"),
        "{left}"
    );
}

#[test]
fn each_of_several_bugs_is_needed_shown_and_scored() {
    let place = shop();
    construct(&place, "--set combine=2 --set bug_types=division-by-zero --set cases=1").ok();
    let (case, rewards) = solved(&place, "oracle,half,nop");
    assert_eq!(rewards, json!([1.0, 0.5, 0.0]));
    let mut places: Vec<String> =
        case["parts"].as_array().unwrap().iter().map(|part| text(&part["location"]["path"])).collect();
    places.sort();
    assert_eq!(places, ["shop/labels.py", "shop/prices.py"]);
    let prompt = posed(&place, &case, "");
    assert!(["2 separate bugs", "net(5, 0)", "label(1, 1, 0)"].iter().all(|it| prompt.contains(it)), "{prompt}");
    std::fs::remove_dir_all(place.path("mine")).unwrap();
    construct(&place, "--set combine=2 --set bug_types=division-by-zero --set cases=1 --set statement_detail=files")
        .ok();
    let prompt = posed(&place, &case, "");
    assert!(prompt.contains("- shop/labels.py\n- shop/prices.py") && !prompt.contains("net(5, 0)"), "{prompt}");
    std::fs::remove_dir_all(place.path("mine")).unwrap();
    let prompt = posed(&place, &case, "--set statement=count");
    assert!(prompt.contains("2 separate bugs") && !prompt.contains("shop/") && !prompt.contains("Zero"), "{prompt}");

    // It exposes one bug, in the file that was named for the other, and leaves the second file empty.
    let witness = "printf 'from shop.prices import net\\ndef test_a():\\n    net(1, 0)\\n' > tests/test_labels.py";
    place.write("lib/agents/one.toml", format!("description = ''\ncommand = ['sh', '-c', '''{witness}''']"));
    place
        .run(&format!("run curate --set tasks=bench --set only={{difficulty={{fix_files=2}}}} --out kept {FLAGS}"))
        .ok();
    let sets = "--set benchmark=kept --set agents=oracle,one,nop --set settings=NoEC --set repeats=1 --set attempts=1";
    place.run(&format!("run evaluate --library lib {sets} --out scores {FLAGS}")).ok();
    let scores: Value =
        place.rows("scores/results.jsonl").iter().map(|row| json!([row["outcome"], row["reward"]])).collect();
    assert_eq!(scores, json!([["pass", 1.0], ["fail", 0.5], ["fail", 0.0]]));
}

#[test]
fn sites_and_tests_can_be_chosen() {
    let place = shop();
    let paths = |sets: &str| {
        construct(&place, &format!("--set bug_types=division-by-zero --set cases=2 {sets}")).exits(1);
        Vec::from_iter(place.rows("bench/cases.jsonl").iter().map(|case| text(&case["location"]["path"])))
    };
    assert_eq!(paths("--set paths=shop --set exclude=**/prices.py"), ["shop/labels.py"]);
    assert_eq!(paths("--set difficulty={passing_share={min=0.6}}"), ["shop/prices.py"]);
    assert_eq!(paths("--set tests=tests/test_prices.py"), ["shop/prices.py"]);
    assert_eq!(place.json("bench/run.json")["subjects"]["shop"]["tests"], 1);
    place.replace("shop/shop/labels.py", "boxes == 0:", "boxes == 0 :");
    assert_eq!(paths("--set changed_since=HEAD"), ["shop/labels.py"]);
    construct(&place, "--set paths=shopp").exits(2).says("no file of the subject fits `shopp`");
    construct(&place, "--set difficulty={distanse={min=2}}").exits(2).says("did you mean `distance`");
}

#[test]
fn a_ladder_draws_again_until_its_band_is_filled() {
    let place = shop();
    // It can write `label`, and not `net`.
    let solver = r#"sed -i 's|raise NotImplementedError|return f"{net(amount, count) // boxes}c" if boxes else "none"|' shop/labels.py"#;
    place.write("lib/agents/some.toml", format!("description = ''\ncommand = ['sh', '-c', '''{solver} ''']"));
    for (band, function) in [("min_solve_rate=1", "label"), ("max_solve_rate=0", "net")] {
        let sets = format!("--set subject=shop --set rungs=function --set cases=1 --set agent=some --set {band}");
        place.run(&format!("run ladder --library lib {sets} --out {function} {FLAGS}")).ok();
        let case = place.rows(&format!("{function}/cases.jsonl")).remove(0);
        assert_eq!(json!([case["rung"], case["location"]["function"]]), json!(["function", function]));
    }
    let rows = ["label", "net"].map(|out| place.json(&format!("{out}/run.json"))["output"][0].clone());
    assert!(rows.iter().any(|row| row["built"] == 2 && row["solve_rate"] == 0.5), "{rows:?}");
    place.run(&format!("verify net {FLAGS}")).ok().says("1 of 1");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn an_exported_witness_task_needs_every_bug_exposed() {
    let (place, docker) = (shop(), in_docker());
    let sets = "--set subject=shop --set repeats=1 --set combine=2 --set bug_types=division-by-zero --set cases=1";
    place.run(&format!("run construct {sets} --out bench {docker}")).ok();
    place.run("export bench --format harbor --out tasks --sandbox docker").ok();
    let outcomes = |more: &str| {
        place.run(&format!("run grade --set tasks=tasks --set repeats=1 {more} --out out --sandbox docker")).ok();
        Vec::from_iter(place.rows("out/results.jsonl").iter().map(|row| text(&row["outcome"])))
    };
    assert_eq!(outcomes(""), ["pass", "fail"].repeat(2));

    let id = text(&place.rows("bench/cases.jsonl")[0]["id"]);
    for (agent, call) in [("both", "label(1, 1, 0)"), ("one", "label(1, 1, 1)")] {
        let files = [("prices", "net(1, 0)"), ("labels", call)].map(|(name, call)| {
            let code = format!("+from shop.labels import label, net\n+def test_it(): {call}\n");
            format!("--- a/tests/test_{name}.py\n+++ b/tests/test_{name}.py\n@@ -0,0 +1,2 @@\n{code}")
        });
        place.write(&format!("made/{agent}/{id}-witness.patch"), files.concat());
    }
    // Each agent has no patch for the fix task, which comes first.
    assert_eq!(outcomes("--set trials=made"), ["fail", "fail", "pass", "fail"]);
}
