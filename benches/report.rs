//! How quickly the page of a large benchmark opens and filters in headless Chromium:
//! `cargo bench --bench report -- RUN [CASES]`. The cases and rejections of RUN are repeated until there are 13,000 cases.
#![allow(dead_code)]

#[path = "../tests/e2e/browser.rs"]
mod browser;
#[path = "../tests/e2e/http.rs"]
mod http;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::path::Path;
use std::time::Instant;

use serde_json::json;

use browser::Browser;
use support::{Place, files_under, text};

const CASES: usize = 13_000;
const ROUNDS: usize = 5;

/// Each copy has an id of its own, and shares its files with the original. The page has them anew for each copy.
fn repeat(place: &Place, list: &str, count: usize) -> Vec<serde_json::Value> {
    let mut rows = Vec::from_iter(place.rows(list).into_iter().cycle().take(count));
    for (number, row) in rows.iter_mut().enumerate() {
        row["id"] = json!(format!("{}-{number}", text(&row["id"])));
    }
    place.write(list, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    rows
}

/// Prints the median and the slowest time of a step, each time after an untimed one that prepares it.
fn time<'a>(what: &str, prepare: impl Fn() -> &'a Browser, step: impl Fn() -> &'a Browser) {
    let round = |_| {
        prepare();
        let started = Instant::now();
        step();
        started.elapsed().as_secs_f64()
    };
    let mut seconds = Vec::from_iter((0..ROUNDS).map(round));
    seconds.sort_by(f64::total_cmp);
    println!("{what}\t{:.2}\t{:.2}", seconds[ROUNDS / 2], seconds[ROUNDS - 1]);
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let run = arguments.next().expect("the run folder of a benchmark");
    let count = arguments.next().map_or(CASES, |count| count.parse().expect("a number of cases"));
    let place = Place::new();
    for (name, bytes) in files_under(Path::new(&run)) {
        place.write(&format!("run/{name}"), bytes);
    }
    let rejected = place.rows("run/rejected.jsonl").len() * count / place.rows("run/cases.jsonl").len();
    let cases = repeat(&place, "run/cases.jsonl", count);
    repeat(&place, "run/rejected.jsonl", rejected);
    let mut summary = place.json("run/run.json");
    (summary["counts"]["cases"], summary["counts"]["rejected"]) = (json!(count), json!(rejected));
    place.write("run/run.json", summary.to_string());

    let started = Instant::now();
    place.run("report run").ok();
    let file = place.path("run/report/report.html");
    let megabytes = file.metadata().expect("a page").len() as f64 / 1e6;
    println!(
        "{count} cases and {rejected} rejections: {megabytes:.1} MB, written in {:.1} s",
        started.elapsed().as_secs_f64()
    );

    let page = Browser::open(&place, &file);
    let last = cases.last().expect("a case");
    let (id, bug_type) = (text(&last["id"]), text(&last["bug_type"]));
    let list = || page.visit(&file, "view=cases");
    println!("step\tmedian seconds\tslowest");
    time("open the overview", || &page, || page.visit(&file, "").says(&["Funnel"]));
    time("open the list", || &page, || list().says(&["Next page"]));
    time("open the list and filter it", || &page, || list().choose("bug_type", &bug_type).says(&["Clear the filters"]));
    time("filter", list, || page.choose("bug_type", &bug_type).says(&["Clear the filters"]));
    time("search, with one key", list, || page.search("7").says(&["Clear the filters"]));
    time(
        "open a link to the last case",
        || &page,
        || page.visit(&file, &format!("view=cases&entry={id}")).says(&["Gates"]),
    );
}
