//! A patch that JSON can hold, whatever bytes its files have.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::between;
use crate::fault::unfit;
use crate::store::{Store, Tree, checkout};

/// A file whose changes are not UTF-8 text gets git's binary form. `scratch` is an empty folder.
pub fn as_text(store: &Store, from: &Tree, to: &Tree, scratch: &Path) -> Result<String> {
    let mut text = String::new();
    for change in to.changes_since(store, from)? {
        let path = change.0.clone();
        match String::from_utf8(between(store, from, &from.with(store, [change])?)?) {
            Ok(part) if !part.contains('\0') => text += &part,
            _ => text += &in_binary_form(store, [from, to], &path, scratch)?,
        }
    }
    Ok(text)
}

fn in_binary_form(store: &Store, trees: [&Tree; 2], path: &str, scratch: &Path) -> Result<String> {
    let attributes = scratch.join("attributes");
    std::fs::write(&attributes, "* binary\n")?;
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    git.arg("-c").arg(format!("core.attributesFile={}", attributes.display()));
    git.args(["diff", "--no-index", "--binary", "--no-prefix", "--"]).current_dir(scratch).stdin(Stdio::null());
    for (side, tree) in ["a", "b"].into_iter().zip(trees) {
        let name = format!("{side}/{path}");
        match tree.entry(path) {
            Some(entry) => {
                checkout::write(&scratch.join(&name), &tree.read(store, path)?, entry.mode).map(|()| git.arg(name))?
            }
            None => git.arg("/dev/null"),
        };
    }
    let output = git.output().map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
    ensure!(output.status.code() == Some(1), "comparing {path}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::patch::apply_leniently;

    #[test]
    fn files_of_any_bytes_survive_as_text() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let store = Store::open(folders[0].path()).unwrap();
        let tree = |files: &[(&str, &[u8])]| {
            let files = files.iter().map(|(path, bytes)| (path.to_string(), bytes.to_vec()));
            Tree::empty(&store).unwrap().with_files(&store, files).unwrap()
        };
        let from = tree(&[("a b/latin.c", b"caf\xe9 < 6\n"), ("gone.png", b"\x89\0"), ("plain", b"a\r\n")]);
        let to = tree(&[("a b/latin.c", b"caf\xe9 <= 6\n"), ("new.png", b"\0\xff"), ("plain", b"b\r\n")]);
        let text = as_text(&store, &from, &to, folders[1].path()).unwrap();
        let applied = apply_leniently(&store, &from, text.as_bytes(), folders[2].path(), &|_| false).unwrap();
        assert!(applied.tree.differences(&to).is_empty() && text.contains("+b\r\n"), "{text}");
    }
}
