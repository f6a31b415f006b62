//! `compile_commands.json`: how each source file of a C or C++ project is compiled.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

/// Flags whose value may be the next argument.
const WITH_VALUE: [&str; 7] = ["-I", "-D", "-U", "-isystem", "-iquote", "-idirafter", "-include"];

#[derive(Deserialize)]
struct Listed {
    directory: String,
    file: String,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub struct Unit {
    pub folder: String,
    /// Absolute.
    pub file: String,
    /// Each joined to its value.
    pub flags: Vec<String>,
}

/// Without `.` and `..`, by spelling alone.
pub fn normalized(path: &Path) -> String {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|it| *it != Component::CurDir) {
        if part != Component::ParentDir || !normal.pop() {
            normal.push(part);
        }
    }
    normal.to_string_lossy().into_owned()
}

pub fn read(bytes: &[u8]) -> Result<Vec<Unit>> {
    let unit = |it: Listed| {
        let arguments = it.arguments.or_else(|| shlex::split(&it.command?));
        let mut arguments = arguments.with_context(|| format!("{} has no command", it.file))?.into_iter().skip(1);
        let mut flags = Vec::new();
        while let Some(flag) = arguments.next() {
            let value = WITH_VALUE.contains(&flag.as_str()).then(|| arguments.next()).flatten();
            flags.push(flag + &value.unwrap_or_default());
        }
        Ok(Unit { file: normalized(&Path::new(&it.directory).join(&it.file)), folder: it.directory, flags })
    };
    serde_json::from_slice::<Vec<Listed>>(bytes)?.into_iter().map(unit).collect()
}
