//! The shipped specs, flows and gates stay readable and checked. `--nocapture` shows the counts.

use std::collections::HashMap;
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::plan::fields::{self, Findings};
use crate::run::{checking, planning};
use crate::source::{Json, Source, Table, is_template};
use crate::spec::{Kind, Library};
use crate::steps::signatures;
use crate::text::regex;

fn sources() -> Vec<(Kind, Arc<Source>)> {
    let library = Library::default();
    let names = [Kind::Specs, Kind::Flows, Kind::Gates].map(|kind| (kind, library.names(kind)));
    let named = names.into_iter().flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name)));
    named.map(|(kind, name)| (kind, library.get(kind, &name).unwrap())).collect()
}

/// Every value that is no list or table, by its file and keys. Examples are data, and are left out.
fn leaves() -> Vec<(String, Json)> {
    let mut pending: Vec<_> =
        sources().into_iter().map(|(_, file)| (file.name.clone(), file.json().unwrap())).collect();
    let mut leaves = Vec::new();
    while let Some((place, value)) = pending.pop() {
        match value {
            _ if place.ends_with("/examples") => {}
            Json::Object(table) => {
                pending.extend(table.into_iter().map(|(key, inner)| (format!("{place}/{key}"), inner)))
            }
            Json::Array(items) => pending.extend(items.into_iter().map(|item| (format!("{place}/-"), item))),
            leaf => leaves.push((place, leaf)),
        }
    }
    leaves
}

fn places_where(is_such: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let leaves = leaves().into_iter().filter(|(place, leaf)| is_such(place, &crate::source::plain(leaf)));
    leaves.map(|(place, _)| place).collect()
}

#[test]
fn each_passes_check_with_no_warning() {
    let catalog = Catalog::new(Library::default());
    for (kind, source) in sources() {
        let check = if kind == Kind::Gates { checking::gate } else { checking::spec };
        let checked = check(&source, &catalog).unwrap_or_else(|error| panic!("{error}"));
        assert!(checked.mistakes.is_empty(), "{}", checked.mistakes);
        assert!(checked.warnings.is_empty(), "{}", checked.warnings[0]);
    }
}

#[test]
fn few_inputs_only_repeat_a_name() {
    let repeats = places_where(|place, text| {
        let key = place.rsplit('/').next().unwrap();
        place.contains("/with/")
            && [format!("{{{{ {key} }}}}"), format!("{{{{ params.{key} }}}}")].contains(&text.to_owned())
    });
    println!("{} entries of `with`, at any depth, repeat a name or a param", repeats.len());
    assert!(repeats.len() <= 100, "{repeats:#?}");
}

#[test]
fn no_template_is_long() {
    assert_eq!(places_where(|_, text| is_template(text) && text.chars().count() > 200), [""; 0]);
}

#[test]
fn no_key_is_bent_to_another_use() {
    let catches =
        |place: &str, text: &str| place.contains("/each/only") || (place.contains("/each/") && text.contains("[0] if"));
    assert_eq!(places_where(catches), [""; 0], "use `catch`");
    let wants_all = regex(r"^\{\{ (1 if .* else )?[\w.]+ \| length \}\}$").unwrap();
    assert_eq!(
        places_where(|place, text| place.ends_with("/until/count") && wants_all.is_match(text)),
        [""; 0],
        "use `expect`"
    );
    assert_eq!(places_where(|_, text| text.contains("| required(")), [""; 0], "use `assert`");
    let on_prose = regex(
        r#"\b(reason|refusal|feedback|notes)(['"], ['"](eq|in)|\]| (==|!=|in|not in) | \| select\(['"]matching)"#,
    )
    .unwrap();
    assert_eq!(places_where(|_, text| is_template(text) && on_prose.is_match(text)), [""; 0], "use a `code`");
}

#[test]
fn each_flow_and_each_of_its_inputs_is_described() {
    let is_sentence = |text: &Json| text.as_str().is_some_and(|text| text.ends_with('.'));
    for (_, source) in sources() {
        for (name, flow) in source.json().unwrap()["flows"].as_object().into_iter().flatten() {
            assert!(is_sentence(&flow["description"]) && !flow["inputs"].is_array(), "{}: {name}", source.name);
            for (input, about) in flow["inputs"].as_object().into_iter().flatten() {
                assert!(is_sentence(about) || is_sentence(&about["description"]), "{}: {name}, {input}", source.name);
            }
        }
    }
}

fn findings(kind: Kind, source: &Arc<Source>, catalog: &Catalog) -> Findings {
    let primitives = signatures();
    if kind == Kind::Gates {
        let (gate, _) = crate::plan::compile_gate(source, Table::new(), &catalog.library, &primitives).unwrap();
        return fields::follow_gate(&gate, &primitives);
    }
    let (spec, plan) = planning::compile(source, &[], 1, false, catalog).unwrap();
    fields::follow(&plan, &spec, &primitives)
}

/// A reference is one written name of a field. It is verified if some spec that uses it shows the field to be there, and
/// none gives it a value of unknown shape. One that no spec uses is judged with its file alone.
#[test]
fn check_verifies_nine_field_references_in_ten() {
    let catalog = Catalog::new(Library::default());
    let all: Vec<Findings> = sources().iter().map(|(kind, source)| findings(*kind, source, &catalog)).collect();
    let mut uses: HashMap<_, Vec<_>> = HashMap::new();
    for (place, reference) in all.iter().flat_map(|findings| &findings.references) {
        uses.entry(place).or_default().push(reference);
    }
    let mut unverified = Vec::new();
    for (place, references) in &mut uses {
        if references.iter().any(|reference| reference.is_used) {
            references.retain(|reference| reference.is_used);
        }
        if references.iter().any(|reference| reference.is_unknown)
            || !references.iter().any(|reference| reference.is_found)
        {
            unverified.push(format!("{} {}: {}", place.file, place.keys, place.name));
        }
    }
    unverified.sort();
    println!(
        "{}\n{} of {} field references are verified",
        unverified.join("\n"),
        uses.len() - unverified.len(),
        uses.len()
    );
    assert!(uses.len() > 1500 && unverified.len() * 10 <= uses.len());
}

/// A divided step that needs another runs in the merge, on one machine.
#[test]
fn the_shards_get_each_specs_main_work() {
    let catalog = Catalog::new(Library::default());
    let main_steps = [
        ("audit", "audited"),
        ("confirm", "tasks"),
        ("construct", "candidates"),
        ("curate", "checked"),
        ("evaluate", "entries"),
        ("evaluate-witnessgym", "entries"),
        ("fail-to-pass", "graded"),
        ("grade", "graded"),
        ("realism", "matched_pairs"),
        ("reproduce", "done"),
        ("solve", "solved"),
        ("write-issues", "written"),
    ];
    for (spec, name) in main_steps {
        let source = catalog.library.get(Kind::Specs, spec).unwrap();
        let (_, plan) = planning::compile(&source, &[], 1, false, &catalog).unwrap();
        let steps = &plan.main.steps;
        let main = steps.node_indices().find(|index| steps[*index].name == name).unwrap();
        let leads_to_it = |index: &_| petgraph::algo::has_path_connecting(steps, *index, main, None);
        let divided = steps.node_indices().filter(leads_to_it).filter(|index| steps[*index].is_sharded);
        assert_eq!(Vec::from_iter(divided.map(|index| &steps[index].name)), [name], "in {spec}");
    }
}
