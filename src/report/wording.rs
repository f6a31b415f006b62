//! Figures as people read them, on a page or in a terminal.

const UNKNOWN: &str = "–";

pub fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.into(), |share| format!("{:.1}%", share * 100.0))
}

/// A difference of two shares, in percentage points.
pub fn points(difference: Option<f64>) -> String {
    // Adding zero turns a negative zero into the usual one.
    difference.map_or(UNKNOWN.into(), |difference| format!("{:+.1}", (difference * 1000.0).round() / 10.0 + 0.0))
}

/// To three significant digits.
pub fn p_value(p: Option<f64>) -> String {
    match p {
        None => UNKNOWN.into(),
        Some(p) if p < 1e-4 => format!("{p:.2e}"),
        Some(p) => format!("{p:.2e}").parse().unwrap_or(p).to_string(),
    }
}

/// `by_model` as "By model".
pub fn heading(name: &str) -> String {
    let words = heck::ToTitleCase::to_title_case(name).to_lowercase();
    words.chars().take(1).flat_map(char::to_uppercase).chain(words.chars().skip(1)).collect()
}

/// Such as "1 case" and "2 cases".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
