//! What a run found, in a few sentences. The first is the page's headline.

use std::collections::HashSet;

use super::entry::text;
use crate::record::summary::Summary;
use crate::report::content::{Bar, Rows};
use crate::report::figures::Figures;
use crate::report::paired::Paired;
use crate::report::wording::{counted, p_value, percent, points};
use crate::source::Json;

/// The field of an output in which a spec words its own finding.
pub const HEADLINE: &str = "headline";
const SIGNIFICANT: f64 = 0.05;

pub fn sentences(summary: &Summary, rows: &Rows, figures: &Figures) -> Vec<String> {
    let mut found = match (text(&summary.output, HEADLINE), &rows.rows[..]) {
        (Some(headline), _) => vec![headline.to_owned()],
        (_, []) => without_rows(summary),
        (_, all) if !rows.graded => built(summary, all),
        (_, all) if all.iter().any(|row| row["refuted"].is_boolean()) => refuted(all),
        _ => scored(figures),
    };
    let errors = rows.rows.iter().filter(|row| row["outcome"] == "error").count();
    if errors > 0 {
        found.push(format!("{errors} of {} ended in an error, with no verdict.", counted(rows.rows.len(), "result")));
    }
    if !summary.status.is_finished() {
        found.insert(0, format!("This run did not finish: {}.", summary.status.in_words().to_lowercase()));
    }
    found
}

fn without_rows(summary: &Summary) -> Vec<String> {
    if let Some(status) = summary.output["status"].as_str() {
        return vec![format!("The result: {}.", status.trim_end_matches('.'))];
    }
    if let Some(sentence) = kept(summary) {
        return vec![sentence];
    }
    let children = summary.children.values();
    let cases = counted(children.clone().map(|child| child.cases).sum(), "case");
    let results = counted(children.map(|child| child.results).sum(), "result");
    let runs = counted(summary.children.len(), "child run");
    Vec::from_iter((!summary.children.is_empty()).then(|| format!("{runs} gave {cases} and {results}.")))
}

fn built(summary: &Summary, cases: &[Json]) -> Vec<String> {
    let different = |pointer| cases.iter().filter_map(|case| case.pointer(pointer)).collect::<HashSet<_>>().len();
    let (types, files) = (counted(different("/bug_type"), "bug type"), counted(different("/location/path"), "file"));
    let headline = format!("{} of {types}, in {files}.", counted(cases.len(), "case"));
    [headline].into_iter().chain(kept(summary)).collect()
}

/// The last stage of a funnel is what the run kept.
fn kept(summary: &Summary) -> Option<String> {
    let (kept, rejected) = (*summary.funnel.last()?.1, summary.counts.rejected);
    let all = counted(kept.saturating_add(rejected), "candidate");
    summary.status.is_finished().then(|| format!("The run kept {kept} of {all}, and rejected {rejected}."))
}

fn refuted(rows: &[Json]) -> Vec<String> {
    let having = |name: &str| rows.iter().filter(|row| row[name] == true).count();
    let (refuted, passing) = (having("refuted"), counted(having("passing"), "passing trial"));
    let is_unjudged = |row: &&Json| row["passing"] == true && row["refuted"] != true && row["audited"] == false;
    let unjudged = rows.iter().filter(is_unjudged).count();
    let mut found = vec![
        format!("{refuted} of {passing} {} refuted.", if refuted == 1 { "is" } else { "are" }),
        "A refuted trial passes its task's own tests, and fails a further test that the reference passes. In the pass rates it is a failure.".to_owned(),
    ];
    found.extend((unjudged > 0).then(|| format!("No audit was made of {}.", counted(unjudged, "passing trial"))));
    found
}

fn scored(figures: &Figures) -> Vec<String> {
    let rated = figures.leaderboard.iter().filter_map(|bar| Some((bar, bar.rate.as_ref()?.rate?)));
    let rated: Vec<(&Bar, f64)> = rated.collect();
    let Some((first, best)) = rated.first().copied() else { return vec!["No result has a verdict.".to_owned()] };
    let share = percent(Some(best));
    let Some((second, next)) = rated.get(1).copied() else {
        let who = if first.label.is_empty() { String::new() } else { format!(" of {}", first.label) };
        return vec![format!("The pass rate{who} is {share}, over {}.", counted(first.count, "result"))];
    };
    let level = rated.iter().filter(|(_, rate)| *rate == best).count();
    match level {
        1 => {}
        2 => return vec![format!("{} and {} share the highest pass rate, {share}.", first.label, second.label)],
        _ => return vec![format!("{level} entrants share the highest pass rate, {share}.")],
    }
    let lead = format!(
        "{} has the highest pass rate, {share}, and {} is next with {}.",
        first.label,
        second.label,
        percent(Some(next))
    );
    [lead].into_iter().chain(tested_lead(figures, &first.label, &second.label)).collect()
}

/// What the paired test says of two entrants, if they were compared.
fn tested_lead(figures: &Figures, first: &str, second: &str) -> Option<String> {
    let pairs = figures.pairings.iter().flat_map(|pairing| pairing.pairs.iter().map(|pair| (pairing.compared, pair)));
    let signed = |(compared, (within, pair)): (&str, &'_ (String, Paired))| {
        let name = |side: &str| match compared {
            _ if within.is_empty() => side.to_owned(),
            "agent" => format!("{side} · {within}"),
            _ => format!("{within} · {side}"),
        };
        let names = [name(&pair.first), name(&pair.second)];
        let sign = [(1.0, [first, second]), (-1.0, [second, first])].into_iter().find(|(_, order)| names == *order)?.0;
        Some((pair.cases, pair.difference? * sign, pair.holm_p?))
    };
    let (cases, difference, p) = pairs.filter_map(signed).next()?;
    let reading = if p < SIGNIFICANT { "Chance is unlikely to explain that" } else { "Chance could explain that" };
    let (cases, difference, p) = (counted(cases, "case"), points(Some(difference)), p_value(Some(p)));
    Some(format!(
        "On the {cases} that both have a verdict for, the difference is {difference} points. {reading} (Holm's p = {p})."
    ))
}
