/// Reads an amount like `12.50` or `7`.
pub fn parse_cents(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "00"));
    if whole.is_empty() || fraction.len() != 2 {
        return None;
    }
    let mut cents = 0;
    for character in whole.chars().chain(fraction.chars()) {
        let digit = character.to_digit(10)?;
        cents *= 10;
        cents += i64::from(digit);
    }
    Some(cents)
}

/// Shares an amount as evenly as possible. The first shares get the odd cents.
pub fn split(cents: i64, ways: i64) -> Vec<i64> {
    let mut shares = Vec::new();
    if ways < 1 {
        return shares;
    }
    let odd = cents % ways;
    for index in 0..ways {
        let extra = i64::from(index < odd);
        shares.push(cents / ways + extra);
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_gets_a_share_of_a_split_no_ways() {
        assert!(split(100, 0).is_empty());
    }
}
