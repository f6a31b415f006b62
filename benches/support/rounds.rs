//! For the benchmarks that give a median.

/// Three, unless the variable `ROUNDS` says otherwise.
pub fn count() -> usize {
    std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("ROUNDS is a number"))
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(figures);
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
