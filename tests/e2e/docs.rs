//! The docs show only what works, and the reference is what the schemas say.

use std::fmt::Write;

use regex::Regex;
use serde_json::Value;

use crate::support::{Place, checkout, files_under};

pub const KINDS: [&str; 12] = [
    "specs",
    "gates",
    "bug-types",
    "transforms",
    "toolchains",
    "languages",
    "subjects",
    "providers",
    "agents",
    "analyzers",
    "log-formats",
    "detectors",
];

fn pages() -> Vec<(String, String)> {
    let names =
        files_under(&checkout("docs")).into_keys().filter(|it| it.ends_with(".md")).map(|it| format!("docs/{it}"));
    names.chain(["README.md".into()]).map(|it| (it.clone(), std::fs::read_to_string(checkout(&it)).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<(String, String)> {
    let fence = Regex::new(&format!("(?ms)^```{language}\n(.*?)^```")).unwrap();
    let of = |(name, text): (String, String)| {
        Vec::from_iter(fence.captures_iter(&text).map(|it| (name.clone(), it[1].to_owned())))
    };
    pages().into_iter().flat_map(of).collect()
}

#[test]
fn each_file_that_is_shown_passes_check() {
    let place = Place::new();
    let whole = blocks("toml").into_iter().filter(|(_, it)| it.lines().any(|line| line.starts_with("description =")));
    // Its files need each other, and its own test checks them.
    let whole = whole.filter(|(page, _)| page != "docs/tutorial.md");
    let check = |(page, text): (String, String)| {
        let name = page.replace('/', "-") + ".toml";
        place.write(&name, text).run(&format!("check {name}")).ok()
    };
    assert!(whole.map(check).count() >= 5);
}

#[test]
fn each_command_that_is_shown_has_its_flags_and_params() {
    let (place, mut params) = (Place::new(), std::collections::BTreeSet::new());
    for (page, block) in blocks("sh") {
        for line in block.replace("\\\n", " ").lines().filter_map(|it| it.trim().strip_prefix("pipeline ")) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{page}: {line}"));
            let help = place.run(&format!("help {}", words[0])).ok().stdout;
            for flag in words.iter().filter(|it| it.starts_with("--")) {
                assert!(help.contains(&format!("{flag} ")) || help.contains(&format!("{flag}\n")), "{page}: {line}");
            }
            let spec = words.get(1).map(|it| it.trim_start_matches("specs/").trim_end_matches(".toml"));
            if let Some(spec) = spec.filter(|it| words[0] == "run" && checkout(&format!("specs/{it}.toml")).exists()) {
                let names = words.windows(2).filter(|it| it[0] == "--set").flat_map(|it| it[1].split('=').next());
                params.extend(names.map(|name| (spec.to_owned(), name.to_owned())));
            }
        }
    }
    assert!(params.len() > 20);
    let is_known = |spec, name| !place.run(&format!("graph {spec} --set {name}=")).stderr.contains("no param");
    assert!(!is_known("construct", "none"));
    for (spec, name) in &params {
        assert!(is_known(spec, name), "{spec} has no param {name}");
    }
}

#[test]
fn each_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    for (page, text) in pages() {
        for (all, [file, anchor]) in link.captures_iter(&text).map(|it| it.extract()) {
            let target = if file.is_empty() { checkout(&page) } else { checkout(&page).with_file_name(file) };
            let slug = |it: &str| {
                it.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace([',', '`', '\''], "")
            };
            let has = |it: String| it.lines().any(|line| line.starts_with('#') && slug(line) == anchor);
            assert!(
                target.exists() && (anchor.is_empty() || has(std::fs::read_to_string(target).unwrap())),
                "{page}: {all}"
            );
        }
    }
}

fn cell(text: &Value) -> String {
    text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

fn type_of(schema: &Value) -> String {
    let or = |all: Vec<String>| all.into_iter().filter(|it| it != "null").collect::<Vec<_>>().join(" or ");
    let each =
        |key: &str, show: &dyn Fn(&Value) -> String| Some(or(schema[key].as_array()?.iter().map(show).collect()));
    let named = |name: &Value| match name.as_str() {
        Some("array") => format!("list of {}", type_of(&schema["items"])),
        Some("object") if schema["additionalProperties"].is_object() => {
            format!("table of {}", type_of(&schema["additionalProperties"]))
        }
        Some("object") => "table".into(),
        other => other.unwrap_or("any").into(),
    };
    let word = |it: &Value| format!("`{}`", cell(it));
    (schema["$ref"].as_str().map(|it| it.trim_start_matches("#/$defs/").to_owned()))
        .or_else(|| schema.get("const").map(word))
        .or_else(|| each("enum", &word).or_else(|| each("anyOf", &type_of)).or_else(|| each("oneOf", &type_of)))
        .unwrap_or_else(|| each("type", &named).unwrap_or_else(|| named(&schema["type"])))
}

/// A table of the keys of a schema and of its parts. `shown` holds the parts that the page has already.
fn write_keys(page: &mut String, schema: &Value, shown: &mut Vec<Value>) -> std::fmt::Result {
    writeln!(page, "| Key | Type | Meaning |\n|---|---|---|")?;
    let parts = schema["$defs"].as_object().into_iter().flatten().filter(|(_, it)| !shown.contains(it));
    let parts: Vec<_> = parts.map(|(name, it)| (name.as_str(), it)).collect();
    shown.extend(parts.iter().map(|it| it.1.clone()));
    for (part, schema) in [("", schema)].into_iter().chain(parts) {
        if !part.is_empty() {
            writeln!(page, "| **{part}** | {} | {} |", type_of(schema), cell(&schema["description"]))?;
        }
        for (key, it) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
            writeln!(
                page,
                "| `{key}`{} | {} | {} |",
                if is_required { "*" } else { "" },
                type_of(it),
                cell(&it["description"])
            )?;
        }
    }
    Ok(())
}

/// The shipped files of a folder, by name.
fn shipped(folder: &str) -> impl Iterator<Item = (String, Value)> {
    let folder = checkout(folder);
    let names = files_under(&folder).into_keys().filter(|name| name.ends_with(".toml") && !name.contains('/'));
    names.map(move |name| (name.clone(), toml::from_str(&std::fs::read_to_string(folder.join(name)).unwrap()).unwrap()))
}

fn write_flows(page: &mut String) -> std::fmt::Result {
    writeln!(page, "\n## shipped flows\n\nA spec gets these by `include`. A star marks an input without a default.")?;
    for (file, json) in shipped("specs/flows") {
        let Some(flows) = json["flows"].as_object() else { continue };
        writeln!(
            page,
            "\n### flows/{file}\n\n{}\n\n| Flow or input | Meaning |\n|---|---|",
            cell(&json["description"])
        )?;
        for (name, flow) in flows {
            writeln!(page, "| **{name}** | {} |", cell(&flow["description"]))?;
            for (name, input) in flow["inputs"].as_object().into_iter().flatten() {
                let star = if input.get("default").is_some() { "" } else { "*" };
                writeln!(page, "| `{name}`{star} | {} |", cell(input.get("description").unwrap_or(input)))?;
            }
        }
    }
    Ok(())
}

fn write_gates(page: &mut String) -> std::fmt::Result {
    writeln!(page, "\n## shipped gates\n\n| Name | Inputs | Codes | Requires |\n|---|---|---|---|")?;
    let listed = |names: Vec<&Value>| Vec::from_iter(names.iter().map(|name| format!("`{}`", cell(name)))).join(", ");
    for (file, gate) in shipped("specs/gates") {
        let name = Value::from(file.trim_end_matches(".toml"));
        let inputs = listed(gate["inputs"].as_array().into_iter().flatten().collect());
        let codes = gate["refusals"].as_array().into_iter().flatten().map(|refusal| &refusal["code"]);
        let codes = listed(codes.chain([gate.get("code").unwrap_or(&name)]).collect());
        writeln!(page, "| `{}` | {inputs} | {codes} | {} |", cell(&name), cell(&gate["description"]))?;
    }
    Ok(())
}

#[test]
fn the_reference_is_what_the_schemas_say() -> std::fmt::Result {
    let (place, mut shown) = (Place::new(), Vec::new());
    let schema = |kind: &str| serde_json::from_str::<Value>(&place.run(&format!("schema {kind}")).ok().stdout).unwrap();
    let mut page = "# Reference\n\nEvery key of every kind of data file. A star marks a required key, and a bold row starts a type that \
        keys refer to.\n`pipeline schema primitives` gives the inputs and results of the primitives.\n\nThis page is generated from the \
        schemas by `UPDATE=1 cargo test --test e2e the_reference`.\n"
        .to_owned();
    for kind in KINDS {
        writeln!(page, "\n## {kind}\n")?;
        write_keys(&mut page, &schema(kind), &mut shown)?;
    }
    writeln!(page, "\n## primitives\n\n| Name | Inputs | Does |\n|---|---|---|")?;
    for (name, it) in schema("primitives").as_object().unwrap() {
        let inputs = it["with"]["properties"].as_object().into_iter().flatten().map(|(key, _)| format!("`{key}`"));
        writeln!(page, "| `{name}` | {} | {} |", Vec::from_iter(inputs).join(", "), cell(&it["with"]["description"]))?;
    }
    write_flows(&mut page)?;
    write_gates(&mut page)?;
    let file = checkout("docs/reference.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).is_ok_and(|it| it == page), "run this test with UPDATE=1");
    Ok(())
}
