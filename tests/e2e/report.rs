//! `pipeline report`.

mod compare;
mod show;

use serde_json::json;

use crate::browser::Browser;
use crate::support::{Place, text};

const SCRIPT: &str = "<script>document.body.remove()</script>";

#[test]
fn a_benchmarks_page_filters_its_cases_and_keeps_text_as_text() {
    let place = Place::new();
    place.run("run quickstart --set cases=4 --set depth=1 --set decoys=0 --out out").ok();
    let mut cases = place.rows("out/cases.jsonl");
    (cases[0]["witness"]["tests"], cases[0]["bug_type"]) = (json!([SCRIPT]), json!("</style><img src=x>|*"));
    (cases[1]["witness"]["tests"], cases[2]["patch"]) = (json!(["=1+1"]), json!("../secret"));
    let patch = format!("out/{}", text(&cases[0]["patch"]));
    place.write(&patch, format!("{}+</pre>{SCRIPT}\n", place.read(&patch))).write("secret", "not for the page");
    place.write("out/cases.jsonl", cases.iter().map(|case| format!("{case}\n")).collect::<String>());
    place.run("report out").ok().says("report.html");

    let page = Browser::open(&place, &place.path("out/report/report.html"));
    assert_eq!(page.count("script, img, link, [href], [src]"), 0);
    assert!(page.shown("svg text").contains(&"candidates".to_owned()));
    assert!(page.shown("figcaption").contains(&"Cases by depth".to_owned()));
    assert_eq!((page.shown(".entry").len(), page.shown("#cost")), (4, vec!["$0.00".to_owned()]));
    page.click("//option[starts-with(., '</style>')]");
    assert_eq!((page.shown(".entry").len(), page.shown(".entry ins").len()), (1, 0));
    page.click("//details[contains(@class, 'entry')][1]/summary");
    assert!(page.shown(".entry td").contains(&SCRIPT.to_owned()));
    assert!(page.shown(".entry ins").concat().contains(&format!("+</pre>{SCRIPT}")));
    page.click("//details[contains(@class, 'entry')][1]/details[1]/summary");
    assert!(page.shown(".entry details pre")[0].contains("FAILED"));

    assert!(!place.read("out/report/report.html").contains("not for the page"));
    assert!(place.read("out/report/cases.csv").contains(",'=1+1,"));
    assert!(place.read("out/report/report.md").contains(r"| &#60;/style&#62;&#60;img src=x&#62;\|\* | 1 |"));
}

#[test]
fn results_are_charted_for_each_agent_with_their_errors() {
    let place = Place::new();
    let spec = r#"
        [steps.graded]
        each = { agent = ["a", "b"], setting = ["NoEC", "WithEC"], case = [0, 1, 2, 3] }
        value.agent = "{{ agent }}"
        value.setting = "{{ setting }}"
        value.case = "{{ case }}"
        value.outcome = "{{ 'error' if case == 3 else 'pass' if agent == 'a' and (case == 0 or setting == 'WithEC') else 'fail' }}"
        [steps.written]
        uses = "write"
        with = { path = "results.jsonl", rows = "{{ graded | results }}" }"#;
    place.output_of(spec, "");
    place.run("report out --out elsewhere").ok().says("results.csv");
    let report = place.read("elsewhere/report.md");
    for row in [
        "| a | 4 | 6 | 2 | 66.7% | 27.9% to 91.2% |",
        "| a · WithEC | 3 | 3 | 1 | 100.0% |",
        "| a | NoEC | WithEC | 3 | 0 | 2 | 0.5 |",
    ] {
        assert!(report.contains(row), "{row} is not in:\n{report}");
    }
    place.replace("out/results.jsonl", "\"pass\"", "\"maybe\"");
    place.run("report out").exits(2).says("results.jsonl: `outcome` must be pass, fail or error");
    place.run("report nowhere").exits(2).says("run.json");
}
