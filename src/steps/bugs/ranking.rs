//! Cuts a context to the functions that a prompt has room for.

use std::collections::HashMap;

use crate::suite::Place;

/// What the reader of a context is told of anyway. A ranking uses nothing else, so it gives nothing else away.
#[derive(Default)]
pub struct Focus<'a> {
    /// The positions of functions in the context.
    pub functions: Vec<usize>,
    pub files: Vec<&'a str>,
}

/// The `most` best functions in their order, and how many are left out. With 0, all are kept.
///
/// Best are the functions of the focus, then those in its files, and then the others. Within each group, those come first
/// that were entered nearest to a function of the focus. Where it has none, the files take turns.
pub fn capped(context: Vec<Place>, focus: &Focus, most: usize) -> (Vec<Place>, usize) {
    if most == 0 || context.len() <= most {
        return (context, 0);
    }
    let mut seen_in_file: HashMap<&str, usize> = HashMap::new();
    let mut ranks = Vec::new();
    for (position, place) in context.iter().enumerate() {
        let turn = *seen_in_file.entry(&place.path).and_modify(|count| *count += 1).or_default();
        let distance = focus.functions.iter().map(|function| function.abs_diff(position)).min();
        let is_elsewhere = !focus.files.contains(&place.path.as_str());
        ranks.push((distance != Some(0), is_elsewhere, distance.unwrap_or(turn), position));
    }
    let mut sorted = ranks.clone();
    sorted.sort_unstable();
    let left_out = context.len() - most;
    let kept = context.into_iter().zip(ranks).filter(|(_, rank)| *rank < sorted[most]);
    (kept.map(|(place, _)| place).collect(), left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each function's file is the first letter of its name.
    fn kept(focus: Focus, most: usize) -> (String, usize) {
        let place = |name: &str| Place { name: name.into(), owner: String::new(), path: name[..1].into(), line: 1 };
        let (kept, left_out) = capped("a1 a2 a3 b1 c1 b2 c2 b3".split(' ').map(place).collect(), &focus, most);
        (kept.into_iter().map(|place| place.name).collect::<Vec<_>>().join(" "), left_out)
    }

    #[test]
    fn what_is_kept_follows_only_from_the_focus() {
        assert_eq!(kept(Focus { functions: vec![5], files: vec!["b"] }, 4), ("b1 c1 b2 b3".into(), 4));
        assert_eq!(kept(Focus { functions: vec![7], files: vec!["b"] }, 1), ("b3".into(), 7));
        assert_eq!(kept(Focus { functions: vec![], files: vec!["c"] }, 3), ("a1 c1 c2".into(), 5));
        assert_eq!(kept(Focus::default(), 4), ("a1 a2 b1 c1".into(), 4));
    }

    #[test]
    fn a_context_that_fits_is_whole() {
        for most in [0, 8, 9] {
            assert_eq!(kept(Focus::default(), most), ("a1 a2 a3 b1 c1 b2 c2 b3".into(), 0));
        }
    }
}
