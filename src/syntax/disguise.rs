//! The same code under other names and on other lines.

use super::{File, Function, Span};

impl File {
    /// A local gets the same new name in every version of the file.
    pub fn disguised(&self, is_wanted: impl Fn(&Function) -> bool, blank_lines: usize) -> String {
        let mut names: Vec<Span> = Vec::new();
        for node in self.function_nodes().iter().filter(|it| is_wanted(&self.describe(it, &self.language.function))) {
            let variables = self.variables_around(node);
            for declared in node.dfs().filter(|it| it.matches(&self.language.declared)).map(|it| it.range()) {
                names.extend(variables.references(&declared, false).into_iter().chain([declared]));
            }
        }
        names.sort_by_key(|it| std::cmp::Reverse(it.start));
        names.dedup();
        let mut text = self.text().to_owned();
        for span in names {
            text.replace_range(span.clone(), &format!("v{}", &crate::hash::of(&&self.text()[span])[..6]));
        }
        text.insert_str(if text.starts_with('\u{feff}') { 3 } else { 0 }, &self.newline().repeat(blank_lines));
        text
    }
}
