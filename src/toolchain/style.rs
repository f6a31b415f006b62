//! A toolchain's formatter and linter, compiled.

use regex::Regex;

use crate::source::{At, Mistakes};
use crate::spec::toolchain::Style;
use crate::template::Expr;

const USUAL_WARNING: &str = r"(?m)^[^\s:][^:\n]*:\d+(:\d+)?: (?<message>.+)$";

pub struct StyleCommands {
    pub format: Option<Expr>,
    pub lint: Option<Expr>,
    warning: Regex,
}

impl StyleCommands {
    pub fn compile(style: &Style, at: &At) -> Result<StyleCommands, Mistakes> {
        let warning = at.at("warning").regex(style.warning.as_deref().unwrap_or(USUAL_WARNING))?;
        let mut found = Mistakes::default();
        let mut command = |written: &Vec<String>, key: &str, subject: &str| {
            (!written.is_empty()).then(|| Expr::closed(written, &at.at(key), &["dirs", "vars", subject], &mut found))
        };
        let (format, lint) = (command(&style.format, "format", "path"), command(&style.lint, "lint", "paths"));
        found.finish(Some(StyleCommands { format, lint, warning }))
    }

    /// Sorted, and without their numbers, which may be those of lines. A message that comes again is counted, so that
    /// one more of a known kind is new too.
    pub fn warnings_in(&self, log: &str) -> Vec<String> {
        let number = crate::text::regex(r"\b\d+\b").expect("a valid regex");
        let found = self.warning.captures_iter(log).map(|it| it.name("message").unwrap_or(it.get_match()));
        let mut messages = Vec::from_iter(found.map(|message| number.replace_all(message.as_str(), "N")));
        messages.sort_unstable();
        let numbered = messages.chunk_by(|a, b| a == b).flat_map(|same| same.iter().enumerate());
        numbered.map(|(index, it)| if index == 0 { it.to_string() } else { format!("{it} ({})", index + 1) }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_known_by_its_message_and_count_but_not_by_its_line() {
        let style = StyleCommands { format: None, lint: None, warning: Regex::new(USUAL_WARNING).unwrap() };
        let log =
            "# stock\n./b.go:9:2: unreachable code\na.go:3: F811 unused from line 12\n./b.go:40:2: unreachable code\n";
        assert_eq!(style.warnings_in(log), ["F811 unused from line N", "unreachable code", "unreachable code (2)"]);
    }
}
