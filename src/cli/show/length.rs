//! How much of a long text is shown.

const LONGEST_LINE: usize = 400;
const FIRST_LINES: usize = 14;
const LAST_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Short,
    Full,
}

impl Length {
    pub fn line(self, line: &str) -> String {
        match line.char_indices().nth(LONGEST_LINE).filter(|_| self == Length::Short) {
            Some((end, _)) => format!("{} [{} more characters; see --full]", &line[..end], line[end..].chars().count()),
            None => line.to_owned(),
        }
    }

    /// Each line gets the indent, so that no text can pass for a heading.
    pub fn block(self, text: &str, indent: &str) -> String {
        let mut lines: Vec<String> = text.trim_end().lines().map(|line| self.line(line)).collect();
        let hidden = FIRST_LINES..lines.len().saturating_sub(LAST_LINES);
        if self == Length::Short && hidden.len() > 1 {
            lines.splice(hidden.clone(), [format!("[{} more lines; see --full]", hidden.len())]);
        }
        lines.iter().map(|line| format!("{}\n", format!("{indent}{line}").trim_end())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_its_ends_and_says_what_is_missing() {
        let text: String = (1..=100).map(|number| format!("{number}\n")).collect();
        let short = Length::Short.block(&text, "> ");
        assert!(short.contains("> 14\n> [80 more lines; see --full]\n> 95\n") && short.ends_with("> 100\n"), "{short}");
        assert_eq!(Length::Full.block(&text, ""), text);
        assert!(Length::Short.line(&"é".repeat(401)).ends_with("é [1 more characters; see --full]"));
    }
}
