//! `$A` and `$$$ALL` in a rule's new text and targets, as ast-grep writes them. They become templates.

use regex::Captures;

use crate::source::{At, Mistakes};
use crate::spec::rule::Example;
use crate::text::{regex, suggest};

/// A tag of a template, or a metavariable with the brace that may stand before it.
const TAG_OR_CAPTURE: &str = r"(?s)(?<raw>\{%-?\s*raw\b.*?endraw\s*-?%\}|\{#.*?#\})|(?<tag>\{\{.*?\}\}|\{%.*?%\})|(?<brace>\{)?(?<written>\${1,3}(?<name>[A-Z][A-Z0-9_]*))";
const QUOTED_OR_CAPTURE: &str = r#"(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\$+(?<name>[A-Z][A-Z0-9_]*)"#;

/// The captures of one rule.
pub struct Captured<'a> {
    pub names: Vec<&'a str>,
    pub examples: &'a [Example],
    /// For each `$NAME` that is not captured. It stays as it is, and is a mistake only if an example fails.
    pub doubts: Mistakes,
}

impl Captured<'_> {
    /// The text with a template for each metavariable outside a tag.
    pub fn in_text(&mut self, text: &str, at: &At, found: &mut Mistakes) -> String {
        self.expand(text, "", at, found)
    }

    /// The same for an edit's target, which is none where nothing was captured.
    pub fn in_target(&mut self, text: &str, at: &At, found: &mut Mistakes) -> String {
        self.expand(text, " or none", at, found)
    }

    fn expand(&mut self, text: &str, ending: &str, at: &At, found: &mut Mistakes) -> String {
        let text = without_dollars_in_tags(text, at, found);
        let expand = |part: &Captures| {
            let Some(written) = part.name("written").filter(|written| !self.is_code(written.as_str())) else {
                return part[0].to_owned();
            };
            let name = &part["name"];
            if !self.names.contains(&name) {
                let message = format!("`match` captures no `{}`", written.as_str());
                let help = match self.names.as_slice() {
                    [] => format!("capture it with `pattern = \"${name}\"`, or write a plain dollar as {{{{ '$' }}}}"),
                    names => suggest(name, names),
                };
                self.doubts.push(at.mistake_near(written.as_str(), message, help));
                return part[0].to_owned();
            }
            // Three braces in a row would not be a tag; the dash takes the space out again.
            let opening = if part.name("brace").is_some() { "{ {{-" } else { "{{" };
            format!("{opening} span({name}){ending} }}}}")
        };
        regex(TAG_OR_CAPTURE).expect("a valid regex").replace_all(&text, expand).into_owned()
    }

    /// Some languages allow `$` in names. An example whose result holds such a name shows that it is meant as code.
    fn is_code(&self, written: &str) -> bool {
        self.examples.iter().filter_map(|example| example.after.as_ref()).any(|after| after.contains(written))
    }
}

/// Notes each `$A` inside a tag, where it cannot stand, and leaves out its dollar so that checking can go on.
pub fn without_dollars_in_tags(text: &str, at: &At, found: &mut Mistakes) -> String {
    let in_tag = regex(QUOTED_OR_CAPTURE).expect("a valid regex");
    let mut strip = |part: &Captures| {
        let Some(name) = part.name("name").map(|name| name.as_str()) else { return part[0].to_owned() };
        let message = format!("`{}` cannot stand inside a template's braces", &part[0]);
        found.push(at.mistake_near(&part[0], message, format!("write `{name}` there, without `$`")));
        name.to_owned()
    };
    let each_tag = |part: &Captures| match part.name("tag") {
        Some(tag) => in_tag.replace_all(tag.as_str(), &mut strip).into_owned(),
        None => part[0].to_owned(),
    };
    regex(TAG_OR_CAPTURE).expect("a valid regex").replace_all(text, each_tag).into_owned()
}
