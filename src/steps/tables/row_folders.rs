use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pinning::pinned;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::record;
use crate::source::{Json, Table};
use crate::steps::fixes::stored::fall_short;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::patch;
use crate::task::import::{BadRow, entries};

/// Reads a data set in which each row is a folder with a JSON file. A bad row is reported, the others go on, and the run
/// falls short.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RowFolders {
    folder: PathBuf,
    /// A folder inside it that holds the rows, if it has one of this name.
    within: Option<String>,
    /// The name of each row's JSON file.
    manifest: String,
    /// A JSON Schema that the file must fit.
    schema: Json,
    /// Further files that each row must have, by the names that their texts get.
    #[serde(default)]
    texts: Table<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct RowFolder {
    /// The name of its folder.
    id: String,
    /// What its JSON file holds.
    fields: Json,
    texts: Table<String>,
    /// The paths of the folders in it, by name. A link is no folder.
    folders: Table<PathBuf>,
}

impl Step for RowFolders {
    const NAME: &str = "row_folders";
    const PATHS: Option<&str> = Some("folder");
    type Output = Vec<RowFolder>;

    fn shape(call: &mut Call) -> Shape {
        Shape::list(call.result().item().with("fields", call.input("schema").read_as_schema()))
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<RowFolder>> {
        in_background(move || {
            let (rows, bad) = self.read()?;
            run.workshop().keep_private(&self.folder);
            fall_short(&run, &bad);
            let contents: Vec<_> = rows.iter().map(|row| (&row.id, &row.fields, &row.texts)).collect();
            pinned(&run, "row folders", &[&self.folder], contents)?;
            Ok(rows)
        })
        .await
    }
}

fn text_of(folder: &Path, name: &str) -> Result<String> {
    let text = record::inside(folder, name).and_then(|file| Ok(String::from_utf8(patch::read(&file)?)?));
    Ok(text.with_context(|| format!("reading {name}"))?.trim_start_matches('\u{feff}').to_owned())
}

impl RowFolders {
    fn read(&self) -> Result<(Vec<RowFolder>, Vec<BadRow>)> {
        let schema = jsonschema::validator_for(&self.schema)
            .map_err(|error| WrongInput::new("schema", format!("it is not a JSON Schema: {error}"), "correct it"))?;
        let inner = self.within.as_ref().map(|name| self.folder.join(name)).filter(|inner| inner.is_dir());
        let root = inner.as_ref().unwrap_or(&self.folder);
        let remedy = format!("give a folder whose folders each have a {}", self.manifest);
        let mut folders = entries(root).map_err(|error| bad_input(format!("{error:#}"), remedy.clone()))?;
        folders.retain(|folder| folder.is_dir());
        if !folders.iter().any(|folder| folder.join(&self.manifest).exists()) {
            return Err(bad_input(format!("no folder in {} has a {}", root.display(), self.manifest), remedy));
        }
        let (mut rows, mut bad) = (Vec::new(), Vec::new());
        for folder in folders {
            match self.row(&folder, &schema) {
                Ok(row) => rows.push(row),
                Err(error) => bad.push(BadRow::at(&folder, None, &error)),
            }
        }
        Ok((rows, bad))
    }

    fn row(&self, folder: &Path, schema: &Validator) -> Result<RowFolder> {
        let manifest = text_of(folder, &self.manifest)?;
        let fields = serde_json::from_str(&manifest).with_context(|| format!("reading {}", self.manifest))?;
        if let Some(error) = schema.iter_errors(&fields).next() {
            bail!("{}{}: {error}", self.manifest, error.instance_path());
        }
        let texts = self.texts.iter().map(|(name, file)| Ok((name.clone(), text_of(folder, file)?)));
        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let inner =
            entries(&std::path::absolute(folder)?)?.into_iter().filter(|path| path.is_dir() && !path.is_symlink());
        Ok(RowFolder {
            id: name_of(folder),
            fields,
            texts: texts.collect::<Result<_>>()?,
            folders: inner.map(|path| (name_of(&path), path)).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    #[test]
    fn a_bad_row_is_reported_with_its_cause_and_the_others_are_read() {
        let dir = tempfile::tempdir().unwrap();
        let schema = json!({ "required": ["size"], "properties": { "size": { "type": "integer" } } });
        let inputs = json!({ "folder": dir.path(), "within": "all", "manifest": "m.json", "schema": schema, "texts": { "note": "n" } });
        let read = || given::<RowFolders>(inputs.clone()).read();
        assert!(read().err().unwrap().to_string().contains("has a m.json"));
        for (path, text) in [
            ("a/m.json", "\u{feff}{\r\n\"size\": 1}\r\n\r\n"),
            ("a/n", "\u{feff}text"),
            ("a/code/file", ""),
            ("b/m.json", r#"{"size": "1"}"#),
            ("c/m.json", "{"),
            ("d/m.json", r#"{"size": 1}"#),
            ("e/n", ""),
        ] {
            let path = dir.path().join("all").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        std::os::unix::fs::symlink(dir.path(), dir.path().join("all/a/link")).unwrap();
        let (rows, bad) = read().unwrap();
        let folders = json!({ "code": dir.path().join("all/a/code") });
        assert_eq!(
            json!(rows),
            json!([{ "id": "a", "fields": { "size": 1 }, "texts": { "note": "text" }, "folders": folders }])
        );
        let causes = ["m.json/size: \"1\" is not of type", "reading m.json: EOF", "reading n: ", "reading m.json: "];
        assert_eq!(bad.len(), causes.len());
        for (row, cause) in bad.iter().zip(causes) {
            assert!(row.reason.starts_with(cause), "{}: {}", row.place, row.reason);
        }
    }
}
