//! `pipeline report`.

mod benchmark_page;
mod compare;
mod folders;
mod scores_page;
mod show;
mod studies_page;

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::browser::Browser;
use crate::support::Place;

/// Writes a run's report, and opens its page.
pub fn page_of(place: &Place, run: &str) -> Browser {
    place.run(&format!("report {run}")).ok();
    Browser::open(place, &place.path(&format!("{run}/report/report.html")))
}

/// All that a run's page holds, unpacked, whether or not a view shows it.
pub fn data_in_page(place: &Place, run: &str) -> String {
    let mut data = String::new();
    for rest in place.read(&format!("{run}/report/report.html")).split(" id=\"part-").skip(1) {
        let packed = BASE64_STANDARD.decode(rest.split(['>', '<']).nth(1).unwrap()).unwrap();
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_string(&mut data).unwrap();
    }
    data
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
