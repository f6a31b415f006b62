//! A comparison as text.

use super::{About, Comparison};
use crate::cli::columns;
use crate::report::paired::{Differing, LeftOut, Paired};
use crate::report::wording::{p_value, percent, points};

const MOST_LISTED: usize = 10;

pub fn render(comparison: &Comparison, full: bool) -> String {
    let header = |names: &[&str]| vec![names.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>()];
    let mut entrants = header(&["", "cases", "rows", "errors", "rate"]);
    entrants.extend(comparison.entrants.iter().map(entrant));
    let mut pairs = header(&["first", "second", "cases", "rates", "difference", "95% interval", "p", "Holm's p"]);
    let (related, unrelated): (Vec<&Paired>, Vec<_>) = comparison.pairs.iter().partition(|pair| pair.shares_a_case());
    pairs.extend(related.iter().map(|pair| figures(pair)));
    let mut details: String = related.iter().map(|pair| details(pair, full)).collect();
    if !unrelated.is_empty() {
        details += &format!("\nPairs that share no case, and are not listed: {}\n", unrelated.len());
    }
    format!(
        "Entrants\n{}\nOn the cases that both have a verdict for, with differences in points\n{}{details}",
        columns(&entrants, "  "),
        columns(&pairs, "  ")
    )
}

fn entrant(about: &About) -> Vec<String> {
    let [cases, rows, errors] = [about.cases, about.rows, about.errors].map(|count| count.to_string());
    vec![about.name.clone(), cases, rows, errors, percent(about.rate)]
}

fn figures(pair: &Paired) -> Vec<String> {
    vec![
        pair.first.clone(),
        pair.second.clone(),
        pair.cases.to_string(),
        format!("{} / {}", percent(pair.first_rate), percent(pair.second_rate)),
        points(pair.difference),
        pair.interval.map_or(points(None), |[low, high]| format!("{} to {}", points(Some(low)), points(Some(high)))),
        p_value(pair.p),
        p_value(pair.holm_p),
    ]
}

fn details(pair: &Paired, full: bool) -> String {
    let Paired { first, second, cases, lineages, first_better, second_better, .. } = pair;
    let mut text = format!("\n{first} against {second}\n");
    text += &format!(
        "  Cases: {cases}. Lineages: {lineages}. The first does better on {first_better}, and the second on {second_better}.\n"
    );
    text += &left_out(&pair.left_out);
    // The list runs from one side's greatest lead to the other's, so both of its ends are shown.
    let count = pair.differing.len();
    let hidden = if full || count <= MOST_LISTED { 0..0 } else { MOST_LISTED / 2..count - MOST_LISTED / 2 };
    let row = |case: &Differing| {
        let first = format!("{} of {}", case.first_passes, case.first_verdicts);
        vec![case.case.clone(), first, "against".into(), format!("{} of {}", case.second_passes, case.second_verdicts)]
    };
    let shown = pair.differing[..hidden.start].iter().chain(&pair.differing[hidden.end..]);
    text += &columns(&Vec::from_iter(shown.map(row)), "    ");
    if !hidden.is_empty() {
        text += &format!("    ... and {} more, which --full lists\n", hidden.len());
    }
    text
}

fn left_out(counts: &LeftOut) -> String {
    let reasons = [
        (counts.only_first, "that only the first has"),
        (counts.only_second, "that only the second has"),
        (counts.errors, "where one has only errors"),
    ];
    let given = reasons.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}"));
    let given: Vec<String> = given.collect();
    if given.is_empty() { String::new() } else { format!("  Cases left out: {}.\n", given.join(", ")) }
}
