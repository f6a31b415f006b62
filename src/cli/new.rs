//! `pipeline new`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, detected, quoted, say};
use crate::fault::bad_input;
use crate::record::pretty;
use crate::source::Source;
use crate::spec::library::Files;
use crate::spec::{Kind, library};
use crate::store::write_atomically;
use crate::text::suggest;

const SCHEMAS: &str = ".schemas";
/// In a starter, these stand for the new file's name and its library.
const PLACEHOLDERS: [&str; 2] = ["NAME", "LIBRARY"];

#[derive(Args)]
pub struct New {
    /// spec, bug-type, transform, gate, analyzer, agent, toolchain or subject
    kind: String,
    /// The file's name, without `.toml`. For a subject, the project's folder
    name: String,
    /// For a bug type: the language of its first rule [default: rust]
    #[arg(long, value_name = "NAME")]
    language: Option<String>,
    /// The folder of your own data files
    #[arg(long, value_name = "DIR", default_value = ".")]
    library: PathBuf,
}

impl New {
    pub async fn run(self) -> Result<Exit> {
        if Kind::named(&self.kind) == Some(Kind::Subjects) {
            let (name, text) = detected::subject_file(Path::new(&self.name), &self.library).await?;
            return self.write(Kind::Subjects, &name, &text, "Take the `#` off a setting to change it. Then");
        }
        let starters = library::embedded_files("examples/starters").unwrap_or_default();
        let starter = |kind: Kind| Some((kind, starters.get(&format!("{}/starter.toml", kind.folder()))?));
        let Some((kind, text)) = Kind::named(&self.kind).and_then(starter) else {
            let kinds = Kind::ALL.into_iter().filter_map(starter).map(|(kind, _)| kind.singular());
            let kinds = kinds.chain([Kind::Subjects.singular()]);
            return Err(bad_input(format!("there is no starter for `{}`", self.kind), suggest(&self.kind, kinds)));
        };
        let text = self.language.as_ref().map_or(Ok(text), |language| in_language(&starters, kind, language))?;
        let name = self.name.trim_end_matches(".toml");
        if !crate::text::regex(r"^\w[\w.-]*$")?.is_match(name) {
            return Err(bad_input(format!("`{name}` cannot name a {kind}"), "use letters, digits and dashes"));
        }
        if library::built_in(kind, name).is_some() {
            return Err(bad_input(format!("it would hide the shipped {kind} `{name}`"), "choose another name"));
        }
        let text = String::from_utf8_lossy(text).replace(PLACEHOLDERS[0], name);
        let text = text.replace(PLACEHOLDERS[1], &quoted(&self.library.to_string_lossy()).replace('\n', " "));
        self.write(kind, name, &text, "It works as it is")
    }

    fn write(&self, kind: Kind, name: &str, text: &str, before_commands: &str) -> Result<Exit> {
        let (folder, up) = if kind == Kind::Specs { ("", "./") } else { (kind.folder(), "../") };
        let (path, schema) =
            (self.library.join(folder).join(format!("{name}.toml")), format!("{SCHEMAS}/{}.json", kind.singular()));
        std::fs::create_dir_all(self.library.join(folder))
            .and_then(|()| std::fs::File::create_new(&path))
            .and_then(|mut file| write!(file, "#:schema {up}{schema}\n{text}"))
            .map_err(|error| bad_input(format!("cannot create {}: {error}", path.display()), "choose another name"))?;
        write_atomically(&self.library.join(schema), &pretty(&kind.schema())?)?;
        let commands: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
        say(&format!("Wrote {}. {before_commands}:\n  {}", path.display(), commands.join("\n  ")));
        Ok(Exit::Done)
    }
}

/// The starter of a kind that is written for a language.
fn in_language<'a>(starters: &'a Files, kind: Kind, wanted: &str) -> Result<&'a Vec<u8>> {
    let mut by_language = std::collections::BTreeMap::new();
    for (path, text) in starters.iter().filter(|(path, _)| path.starts_with(&format!("{}/", kind.folder()))) {
        let file = Source::new(path.clone(), None, text)?.json()?;
        by_language.extend(file["languages"].as_object().into_iter().flatten().map(|(name, _)| (name.clone(), text)));
    }
    let help = match by_language.is_empty() {
        true => "leave out --language".to_owned(),
        false => suggest(wanted, by_language.keys()),
    };
    by_language
        .remove(&wanted.to_lowercase())
        .ok_or_else(|| bad_input(format!("there is no {kind} starter for `{wanted}`"), help))
}
