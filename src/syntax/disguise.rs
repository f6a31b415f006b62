//! The same code under other names and on other lines.

use std::collections::HashSet;

use super::{File, Function, Node, Span};

impl File {
    /// A local gets the same new name in every version of the file. One that a macro names keeps its own.
    pub fn disguised(&self, is_wanted: impl Fn(&Function) -> bool, blank_lines: usize) -> String {
        let (root, mut names) = (self.root(), Vec::<Span>::new());
        let macros = root.dfs().filter(|it| self.language.macros.iter().any(|kind| *kind == it.kind()));
        let in_macros: HashSet<&str> = macros
            .flat_map(|it| self.text()[it.range()].split(|it: char| !it.is_alphanumeric() && it != '_'))
            .collect();
        for node in self.function_nodes().iter().filter(|it| is_wanted(&self.describe(it, &self.language.function))) {
            let variables = self.variables_around(node);
            let is_free = |it: &Node| it.matches(&self.language.declared) && !in_macros.contains(&*it.text());
            for declared in node.dfs().filter(is_free).map(|it| it.range()) {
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
