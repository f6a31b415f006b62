//! A folder of data files, which is planned, checked and run with no sandbox.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::catalog::Catalog;
use crate::engine::{Engine, Observer, Primitives, Shortfalls};
use crate::plan::{Plan, Step};
use crate::run::{checking, planning};
use crate::source::{At, Json, Source};
use crate::spec::{Library, library};
use crate::template::{self, Value};

pub struct Folder(tempfile::TempDir);

/// What `check` says, with each mistake and each warning as text.
pub struct Said {
    pub mistakes: String,
    pub warnings: String,
}

/// Every primitive gives its inputs back as `stdout`, but for the command `false`, which is an error.
struct Echo;

#[async_trait::async_trait(?Send)]
impl Primitives for Echo {
    async fn call(&self, _: &str, inputs: Value, _: &str, _: &At) -> Result<Value> {
        tokio::task::yield_now().await;
        if template::to_json(&inputs)?["run"][0] == "false" {
            bail!("it broke");
        }
        Ok(template::table([("stdout", inputs)]))
    }
}

impl Observer for Echo {
    fn started(&self, _: &Step) {}
    fn advanced(&self, _: &Step, _: usize, _: usize, _: usize) {}
    fn finished(&self, _: &Step) {}
}

impl Folder {
    /// `text` becomes `s.toml`.
    pub fn of(text: &str) -> Folder {
        Folder(tempfile::tempdir().unwrap()).with("s.toml", text)
    }

    /// Each file gets its description on the line before `text`.
    pub fn with(self, name: &str, text: &str) -> Folder {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("description = ''\n{}", text.trim_start())).unwrap();
        self
    }

    fn open(&self, name: &str) -> (Arc<Source>, Catalog) {
        let path = self.0.path().join(name);
        (library::read(name.to_owned(), &path).unwrap(), Catalog::new(Library::new(Some(&path), &[]).unwrap()))
    }

    pub fn plan(&self, sets: &[&str]) -> Result<Plan> {
        let (source, catalog) = self.open("s.toml");
        let sets: Vec<String> = sets.iter().map(ToString::to_string).collect();
        Ok(planning::compile(&source, &sets, 2, true, &catalog)?.1)
    }

    pub fn run(&self) -> Result<(Json, Shortfalls)> {
        self.run_with(Arc::new(Echo))
    }

    pub fn run_with(&self, primitives: Arc<dyn Primitives>) -> Result<(Json, Shortfalls)> {
        let plan = self.plan(&[])?;
        let engine = Engine::new(&plan, 2, None, primitives, Arc::new(Echo));
        let output = tokio::runtime::Builder::new_current_thread().build()?.block_on(engine.run(&plan))?;
        Ok((template::to_json(&output)?, engine.shortfalls()))
    }

    #[track_caller]
    pub fn output(&self) -> Json {
        self.run().unwrap_or_else(|error| panic!("{error:#}")).0
    }

    /// Why it cannot be planned, or fails.
    #[track_caller]
    pub fn error(&self) -> String {
        format!("{:#}", self.run().map(|(output, _)| output).unwrap_err())
    }

    pub fn check(&self, name: &str) -> Said {
        let (source, catalog) = self.open(name);
        let check = if name.starts_with("gates/") { checking::gate } else { checking::spec };
        match check(&source, &catalog) {
            Ok(checked) => Said {
                mistakes: checked.mistakes.to_string(),
                warnings: checked.warnings.iter().map(ToString::to_string).collect(),
            },
            Err(error) => Said { mistakes: format!("{error:#}"), warnings: String::new() },
        }
    }
}

impl Said {
    #[track_caller]
    pub fn nothing(&self) {
        assert_eq!((self.mistakes.as_str(), self.warnings.as_str()), ("", ""));
    }
}

#[track_caller]
pub fn holds(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "wanted {parts:?} in: {text}");
}
