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
