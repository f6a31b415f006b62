//! `pipeline sites`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, Machinery, columns, interruptible, say};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::services::Services;
use crate::spec::{Kind, Library, library};
use crate::survey::{Skipped, Survey};
use crate::syntax::bug_type::BugType;
use crate::toolchain::vars;

/// For each reason, without `--verbose`.
const SKIPS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Sites {
    /// A project's folder, a URL@rev, or the name of a subject
    #[arg(value_name = "DIR")]
    subject: String,
    /// Names or files, with commas between them [default: all]
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    bug_types: Vec<String>,
    /// Also list the places that a bug type passed over, and the files that are skipped
    #[arg(long, short)]
    verbose: bool,
    /// Print all of it as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    libraries: Libraries,
    // Only a subject that is fetched by a command needs a sandbox.
    #[command(flatten)]
    machinery: Machinery,
}

impl Sites {
    pub async fn run(self) -> Result<Exit> {
        // As with `check`, a file brings the library that it is in.
        let beside = self.bug_types.iter().map(Path::new).find(|path| path.is_file());
        let catalog = Catalog::new(Library::new(beside, &self.libraries.folders)?);
        let bug_types = self.bug_types(&catalog)?;
        let services = Arc::new(Services::new(catalog, self.machinery.workshop()?));
        let search = async {
            let (subject, _) = services.finder().find_whole(&self.subject).await?;
            vars::check_found(&subject, &services.catalog.library)?;
            let services = services.clone();
            tokio::task::spawn_blocking(move || Survey::of(&services, &subject, bug_types)).await?
        };
        let Some(survey) = interruptible(&services.workshop, search).await? else { return Ok(Exit::Interrupted) };
        say(&if self.json { serde_json::to_string_pretty(&survey)? } else { self.as_text(&survey)? });
        Ok(Exit::Done)
    }

    fn bug_types(&self, catalog: &Catalog) -> Result<Vec<Arc<BugType>>> {
        let all = || catalog.library.names(Kind::BugTypes);
        let given = if self.bug_types.is_empty() { all() } else { self.bug_types.clone() };
        let compile = |given: &String| {
            let path = Path::new(given.trim());
            if path.is_file() {
                let source = library::read(path.file_name().unwrap_or_default().to_string_lossy().into_owned(), path)?;
                return Ok(Arc::new(BugType::compile(&source, &catalog.library, &catalog.languages)?));
            }
            if given.contains('/') || given.ends_with(".toml") {
                return Err(bad_input(format!("there is no file {given}"), "give a bug type's file, or its name"));
            }
            catalog.bug_type(given.trim())
        };
        indexmap::IndexSet::<&String>::from_iter(&given).into_iter().map(compile).collect()
    }

    fn as_text(&self, survey: &Survey) -> Result<String> {
        let mut text = String::new();
        for site in &survey.sites {
            writeln!(text, "{}:{} in {}: {}, rule {}", site.path, site.line, site.function, site.id, site.rule)?;
            site.diff
                .lines()
                .skip_while(|line| !line.starts_with("@@"))
                .try_for_each(|line| writeln!(text, "{line}"))?;
            text.push('\n');
        }
        if self.verbose && !survey.declined.is_empty() {
            text += "Declined:\n";
            for one in &survey.declined {
                writeln!(text, "  {}:{}: {}, rule {}: {}", one.path, one.line, one.bug_type, one.rule, one.reason)?;
            }
            text.push('\n');
        }
        text += &self.skips(survey)?;
        text += &counts(survey);

        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (sites, files) = (count(survey.sites.len(), "site"), count(survey.files, "file"));
        write!(text, "{sites} in {files} of {} ({}). ", survey.subject, survey.languages.join(", "))?;
        text += match survey.toolchain {
            Some(_) => "A run tries those in functions that its tests reach.",
            None => "No toolchain knows this folder, so a run would refuse it.",
        };
        if !self.verbose && !survey.declined.is_empty() {
            text += "\n--verbose says why each match was declined.";
        }
        Ok(text)
    }

    fn skips(&self, survey: &Survey) -> Result<String> {
        let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for Skipped { path, line, function, reason } in &survey.skipped {
            let function = line.zip(function.as_ref()).map(|(line, name)| format!(":{line} {name}"));
            by_reason.entry(reason).or_default().push(format!("{path}{}", function.unwrap_or_default()));
        }
        if !survey.without_rules.is_empty() && !self.bug_types.is_empty() {
            by_reason.insert("a bug type without rules for the language", survey.without_rules.clone());
        }
        let mut text = String::new();
        for (reason, places) in by_reason {
            writeln!(text, "Skipped, {reason}:")?;
            let shown = if self.verbose { places.len() } else { places.len().min(SKIPS_SHOWN) };
            places[..shown].iter().try_for_each(|place| writeln!(text, "  {place}"))?;
            if shown < places.len() {
                writeln!(text, "  and {} more", places.len() - shown)?;
            }
        }
        Ok(if text.is_empty() { text } else { text + "\n" })
    }
}

/// A table of the rules that matched anything.
fn counts(survey: &Survey) -> String {
    let mut by_rule: BTreeMap<[&str; 2], [usize; 2]> = BTreeMap::new();
    for site in &survey.sites {
        by_rule.entry([&site.bug_type, &site.rule]).or_default()[0] += 1;
    }
    for declined in &survey.declined {
        by_rule.entry([&declined.bug_type, &declined.rule]).or_default()[1] += 1;
    }
    if by_rule.is_empty() {
        return String::new();
    }
    let mut rows = vec![["bug type", "rule", "sites", "declined"].map(str::to_owned).to_vec()];
    for (names, counts) in by_rule {
        rows.push([names.map(str::to_owned), counts.map(|count| count.to_string())].concat());
    }
    columns(&rows, "") + "\n"
}
