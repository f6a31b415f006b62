//! Text that a model or a data set wrote must not be able to drive the terminal.

use crate::text::without_colours;

/// Drops colours, and writes every other control character as an escape. Lines and tabs stay.
pub fn printable(text: &str) -> String {
    let reorders_text = |sign: char| matches!(sign, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for sign in without_colours(text).replace("\r\n", "\n").chars() {
        match sign {
            '\n' | '\t' => shown.push(sign),
            _ if sign.is_control() || reorders_text(sign) => shown.extend(sign.escape_default()),
            _ => shown.push(sign),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_control_character_is_left() {
        let text = "\x1b[31mred\x1b[0m\r\n\té\x1b]0;title\x07\r\u{9b}2J\u{202e}\x7f";
        assert_eq!(super::printable(text), "red\n\té\\u{1b}]0;title\\u{7}\\r\\u{9b}2J\\u{202e}\\u{7f}");
    }
}
