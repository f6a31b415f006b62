//! `pipeline list` and `pipeline schema`.

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, columns, say};
use crate::fault::bad_input;
use crate::source::Json;
use crate::spec::{Kind, Library};
use crate::steps::primitives;
use crate::text::suggest;

const PRIMITIVES_NAME: &str = "primitives";

#[derive(Args)]
pub struct List {
    /// specs, flows, gates, bug-types, transforms, toolchains, languages, subjects, providers, prompts, agents, analyzers, log-formats, detectors or primitives
    kind: String,
    #[command(flatten)]
    libraries: Libraries,
}

fn unknown(kind: &str) -> anyhow::Error {
    bad_input(
        format!("unknown kind `{kind}`"),
        suggest(kind, Kind::ALL.map(Kind::folder).into_iter().chain([PRIMITIVES_NAME])),
    )
}

fn one_line(text: &Json) -> String {
    text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn opening_comment(prompt: &str) -> Option<&str> {
    Some(prompt.trim_start().strip_prefix("{#")?.split_once("#}")?.0)
}

/// Those that an analyzer scans, or that a file has rules for.
fn languages_of(json: &Json, kind: Kind) -> Vec<&str> {
    let written = json["languages"].as_object().into_iter().flatten();
    let written = written.filter(|(_, it)| kind == Kind::Analyzers || it.get("rules").is_some());
    let also = |it| crate::source::items(it).iter().filter_map(Json::as_str);
    written.flat_map(|(name, it)| [name.as_str()].into_iter().chain(also(&it["also"]))).collect()
}

impl List {
    pub fn run(self) -> Result<Exit> {
        let mut rows = Vec::new();
        if self.kind == PRIMITIVES_NAME {
            rows.extend(
                primitives().map(|it| vec![it.name.to_owned(), one_line(&(it.inputs)().as_value()["description"])]),
            );
        } else {
            let kind = Kind::named(&self.kind).ok_or_else(|| unknown(&self.kind))?;
            let library = Library::new(None, &self.libraries.folders)?;
            let has_rules = [Kind::BugTypes, Kind::Transforms].contains(&kind);
            let languages = if has_rules { library.names(Kind::Languages) } else { Vec::new() };
            rows.extend(has_rules.then(|| [vec![String::new(); 2], languages.clone()].concat()));
            for name in library.names(kind) {
                let source = library.get(kind, &name)?;
                let json = match kind {
                    Kind::Prompts => serde_json::json!({ "description": opening_comment(&source.text) }),
                    _ => source.json()?,
                };
                let group = json.get("category").or(json.get("family")).map(one_line);
                let own = languages_of(&json, kind);
                let mark = |language: &String| if own.contains(&language.as_str()) { "x" } else { "-" }.to_owned();
                let marks =
                    if kind == Kind::Analyzers { vec![own.join(", ")] } else { languages.iter().map(mark).collect() };
                rows.push(
                    [name].into_iter().chain(group).chain(marks).chain([one_line(&json["description"])]).collect(),
                );
            }
        }
        say(&columns(&rows, ""));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Schema {
    /// A kind of data file, as for `list`, or `primitives`
    kind: String,
}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        let schema = match Kind::named(&self.kind) {
            Some(kind) => kind.schema().to_value(),
            None if self.kind == PRIMITIVES_NAME => primitives()
                .map(|it| (it.name, serde_json::json!({ "with": (it.inputs)(), "result": (it.output)() })))
                .collect(),
            None => return Err(unknown(&self.kind)),
        };
        say(&format!("{schema:#}"));
        Ok(Exit::Done)
    }
}
