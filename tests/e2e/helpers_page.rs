//! `docs/helpers.md` is what the language files say.

use std::fmt::Write;

use indexmap::IndexMap;
use serde_json::Value;

use crate::support::{checkout, files_under, text};

const INTRODUCTION: &str = "# Helpers

What each language gives its [rules](rules.md): matchers to name with `matches`, facts about the matched `node`, and helpers
to call in templates. In an example, `«` and `»` mark nodes, which are the helper's arguments unless a call is shown.
[Adding a helper](rules.md#adding-a-helper) has the keys.

This page is generated from `specs/languages/` by `UPDATE=1 cargo test --test e2e the_helpers_page`.
";

fn entries<'a>(file: &'a Value, key: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    file[key].as_object().into_iter().flatten()
}

/// Code on one line, fit for a table.
fn code(text: &str) -> String {
    format!("`{}`", text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|"))
}

fn example(example: &Value) -> String {
    let source = example["code"].as_str().map(code);
    let call = example["call"].as_str().map(|call| code(call.trim_matches(['{', '}'])));
    let gives = if example["gives"].is_null() { "none".to_owned() } else { code(&example["gives"].to_string()) };
    format!("{} gives {gives}", Vec::from_iter(call.into_iter().chain(source)).join(" on "))
}

fn write_file(page: &mut String, name: &str, file: &Value) -> std::fmt::Result {
    writeln!(page, "\n## {name}\n\n{}", text(&file["description"]))?;
    if let Some(included) = file["include"].as_array() {
        let link = |name: &Value| format!("[{0}](#{1})", text(name), text(name).replace('/', "-"));
        writeln!(page, "It also has all of {}.", Vec::from_iter(included.iter().map(link)).join(", "))?;
    }
    for (key, title) in [("matchers", "Matchers"), ("facts", "Facts")] {
        let names = Vec::from_iter(entries(file, key).map(|(name, _)| code(name)));
        if !names.is_empty() {
            writeln!(page, "\n{title}: {}.", names.join(", "))?;
        }
    }
    if file["helpers"].is_object() {
        writeln!(page, "\n| Helper | Gives | Example |\n|---|---|---|")?;
    }
    for (helper, written) in entries(file, "helpers") {
        let arguments = Vec::from_iter(written["args"].as_array().unwrap().iter().map(text)).join(", ");
        let description = written["description"].as_str().unwrap_or_else(|| panic!("{name}: describe `{helper}`"));
        let first = written["examples"].get(0).map(example).unwrap_or_default();
        writeln!(page, "| `{helper}({arguments})` | {} | {first} |", description.replace('|', "\\|"))?;
    }
    Ok(())
}

#[test]
fn the_helpers_page_is_what_the_language_files_say() -> std::fmt::Result {
    let mut files: IndexMap<String, Value> = IndexMap::new();
    for (path, bytes) in files_under(&checkout("specs/languages")) {
        files.insert(path.trim_end_matches(".toml").replace('/', " "), toml::from_slice(&bytes).unwrap());
    }
    files.sort_keys();
    let mut page = INTRODUCTION.to_owned();
    for (name, file) in &files {
        write_file(&mut page, name, file)?;
    }
    let file = checkout("docs/helpers.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).is_ok_and(|written| written == page), "run this test with UPDATE=1");
    Ok(())
}
