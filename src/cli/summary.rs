//! A run's summary as text, for the end of `run` and for `show`.

use super::{columns, printable};
use crate::record::summary::{Advance, ChildRun, ModelUse, Status, Summary, Variety, dollars};
use crate::report::output;

const MOST_LISTED: usize = 10;
const MOST_ROWS: usize = 60;

pub fn render(summary: &Summary) -> String {
    let mut text = String::new();
    let mut section = |title: &str, rows: Vec<Vec<String>>| {
        if !rows.is_empty() {
            text += &printable(&format!("{title}\n{}\n", columns(&rows, "  ")));
        }
    };
    let count = |count: usize| format!("{count:>6}");
    let subjects = summary.subjects.iter().filter(|(_, it)| it.tests > 0).map(|(name, it)| {
        let runner = if it.resident { "has a resident runner" } else { "runs its build tool" };
        vec![name.clone(), format!("{} usable tests, {} set aside; {runner}", it.tests, it.set_aside.len())]
    });
    section("Subjects", subjects.collect());
    let child = |(folder, run): (&String, &ChildRun)| {
        let made = [(run.cases, "cases"), (run.results, "results")].into_iter().filter(|(count, _)| *count > 0);
        let made: Vec<String> = made.map(|(count, what)| format!("{count} {what}")).collect();
        vec![
            folder.clone(),
            run.spec.clone(),
            run.status.in_words().to_lowercase(),
            made.join(", "),
            own_params(summary, run),
        ]
    };
    section("Child runs", summary.children.iter().map(child).collect());
    let untraced: Vec<_> = summary.subjects.values().flat_map(|subject| &subject.reach_nothing).collect();
    section(
        &format!("Tests that were not seen to run the project's code ({}; run.json has them all)", untraced.len()),
        untraced.iter().take(MOST_LISTED).map(|test| vec![test.to_string()]).collect(),
    );
    let advance = |Advance { step, done, wanted, tried }: &Advance| {
        vec![step.clone(), format!("{done} of {wanted}, after trying {tried}")]
    };
    section("Under way", summary.under_way.iter().map(advance).collect());
    let funnel = if summary.status.is_finished() { "Funnel" } else { "Funnel so far" };
    section(funnel, summary.funnel.iter().map(|(stage, it)| vec![count(*it), stage.clone()]).collect());
    section(
        "Rejected",
        summary.rejections.iter().map(|it| vec![count(it.count), it.gate.clone(), it.reason.clone()]).collect(),
    );
    let variety = |(name, it): (&String, &Variety)| {
        vec![count(it.cases), name.clone(), format!("{} injections at {} sites", it.lineages, it.sites)]
    };
    section("Cases", summary.bug_types.iter().map(variety).collect());
    section("Transforms", summary.transforms.iter().map(|(name, it)| vec![count(*it), name.clone()]).collect());
    let model = |(name, it): (&String, &ModelUse)| {
        let tokens = format!("{} tokens in, {} out; cost {}", it.tokens.input, it.tokens.output, dollars(it.cost));
        vec![count(it.calls), name.clone(), format!("{} made now; {tokens}", it.new_calls)]
    };
    section("Model calls", summary.models.iter().map(model).collect());
    section("Shortfalls", summary.shortfalls.iter().map(|it| vec![it.clone()]).collect());
    let errors = summary
        .errors
        .iter()
        .take(MOST_LISTED)
        .map(|it| vec![it.item.clone(), it.error.lines().next().unwrap_or_default().into()]);
    section(
        &format!("Errors ({}; run.json has them in full, and a rerun tries them again)", summary.errors.len()),
        errors.collect(),
    );
    if let Some(sections) = output::sections(&summary.output) {
        for it in sections {
            let mut rows: Vec<_> =
                it.rows.into_iter().chain(it.text.lines().map(|line| vec![line.to_owned()])).collect();
            if rows.len() > MOST_ROWS {
                rows.splice(MOST_ROWS.., [vec!["... (the rest is in run.json)".to_owned()]]);
            }
            section(&it.title, rows);
        }
    } else if !summary.output.is_null() {
        let output = serde_json::to_string_pretty(&summary.output).unwrap_or_default();
        let more = output.lines().nth(40).map(|_| "... (the rest is in run.json)");
        section(
            "Output",
            output.lines().take(40).chain(more).map(|line| vec![line.chars().take(160).collect()]).collect(),
        );
    }
    let status = summary.status.in_words();
    if summary.status == Status::Running {
        return format!("{text}{status}.");
    }
    let counts = &summary.counts;
    text + &format!(
        "{status} after {:.1} s: {} steps ran and {} came from the cache.",
        summary.timings.total, counts.steps_run, counts.steps_cached
    )
}

/// The params that tell a child run from others of its spec, as in a sweep.
fn own_params(summary: &Summary, run: &ChildRun) -> String {
    let of_same_spec = || summary.children.values().filter(|other| other.spec == run.spec);
    let own =
        run.params.iter().filter(|(name, value)| of_same_spec().any(|other| other.params.get(*name) != Some(value)));
    let own: Vec<String> = own.map(|(name, value)| format!("{name}={}", crate::source::plain(value))).collect();
    own.join(" ").chars().take(80).collect()
}
