//! Runs a static analyzer as its data file says. Nothing here knows an analyzer, beyond SARIF.

pub mod finding;
pub mod scan;
pub mod station;

use std::sync::Arc;

use anyhow::Result;
use globset::GlobSet;
use regex::Regex;

use crate::source::{Mistakes, Source};
use crate::spec::Kind;
use crate::spec::analyzer::{AnalyzerFile, check_rule_ids};
use crate::spec::library::{self, Files};
use crate::template::Expr;
use crate::text::suggest;
use crate::toolchain::glob_set;
use crate::toolchain::vars::Reads;

const IN_COMMANDS: [&str; 3] = ["dirs", "vars", "language"];
const IN_STAGES: [&str; 6] = ["dirs", "vars", "language", "checker", "build", "unit"];

/// An analyzer file, compiled.
pub struct Analyzer {
    pub name: String,
    /// Of the file and its folder.
    pub digest: String,
    pub file: AnalyzerFile,
    pub own_files: Files,
    version: Expr,
    prepare: Option<Expr>,
    stages: Vec<Expr>,
    failed: Option<Regex>,
    incomplete: Option<Regex>,
    checker: Option<CheckerBuild>,
}

struct CheckerBuild {
    sources: GlobSet,
    files: Expr,
    command: Expr,
}

impl Analyzer {
    pub fn compile(source: &Arc<Source>) -> Result<Analyzer> {
        let (file, at): (AnalyzerFile, _) = (source.parse()?, source.root());
        let (own_files, mut found) = (library::companion_files(Kind::Analyzers, source)?, Mistakes::default());
        let stages = file.stages.iter().enumerate().map(|(index, it)| {
            let known = if it.each_unit { &IN_STAGES[..] } else { &IN_STAGES[..5] };
            Expr::closed(&it.command, &at.at("stages").at(index).at("command"), known, &mut found)
        });
        let stages = stages.collect();
        for (name, ids) in &file.rules {
            check_rule_ids(ids, &at.at("rules").at(name), &mut found);
        }
        let reads = Reads::of("language", &source.json()?, &at);
        for (language, values) in file.languages.iter().filter(|_| !reads.whole) {
            for key in values.keys().filter(|key| !reads.keys.contains(*key)) {
                let message = format!("no template reads `language.{key}`");
                found.push(at.at("languages").at(language).at(key).mistake(message, suggest(key, &reads.keys)));
            }
        }
        let checker = file.checker.as_ref().map(|it| CheckerBuild {
            sources: found.take(glob_set(&it.sources, &at.at("checker").at("sources"))).unwrap_or_default(),
            files: Expr::closed(&it.files, &at.at("checker").at("files"), &IN_COMMANDS, &mut found),
            command: Expr::closed(&it.build, &at.at("checker").at("build"), &IN_COMMANDS, &mut found),
        });
        let analyzer = Analyzer {
            name: source.stem().to_owned(),
            digest: crate::hash::of(&(source.digest(), &own_files)),
            version: Expr::closed(&file.version, &at.at("version"), &IN_COMMANDS, &mut found),
            prepare: file.prepare.as_ref().map(|it| Expr::closed(it, &at.at("prepare"), &IN_COMMANDS[..2], &mut found)),
            failed: file.failed.as_ref().and_then(|it| found.take(at.at("failed").regex(it))),
            incomplete: file.incomplete.as_ref().and_then(|it| found.take(at.at("incomplete").regex(it))),
            stages,
            checker,
            own_files,
            file,
        };
        Ok(found.finish(Some(analyzer))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_languages_value_that_no_template_reads_is_a_mistake() {
        let text = "description = ''\nlanguages.c = { name = 'c', nmae = 'cpp' }\nversion = ['v']\nremedy = ''\n\
            stages = [{ name = 'scan', command = ['scan', '{{ language.name }}'] }]";
        let source = Source::new("mine.toml".into(), None, text.as_bytes()).unwrap();
        let said = Analyzer::compile(&source).err().unwrap().to_string();
        assert!(said.starts_with("no template reads `language.nmae`\n  --> <built in>/mine.toml:2:29"), "{said}");
        assert!(said.ends_with("did you mean `name`?"), "{said}");
    }
}
