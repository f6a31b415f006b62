//! Finds the vars that nothing reads. Whoever set one believes that it has an effect.
//!
//! This is not part of compiling a toolchain, since a finished run that had such a var must still open.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::overridden;
use crate::record::subject::Subject;
use crate::source::{At, Json, Mistakes, Source};
use crate::spec::{Kind, Library};
use crate::template::Expr;
use crate::text::suggest;

/// How the templates in a file use one table.
#[derive(Default)]
pub struct Reads {
    pub keys: BTreeSet<String>,
    /// Whether one takes the table as a whole, as `vars | tojson` does.
    pub whole: bool,
}

impl Reads {
    pub fn of(table: &str, file: &Json, at: &At) -> Reads {
        let mut reads = Reads::default();
        // A broken template is reported where the file is compiled.
        for reference in Expr::compile(file, at, &mut Mistakes::default()).references() {
            match reference.path.split('.').nth(1) {
                _ if reference.root() != table => {}
                Some(key) => drop(reads.keys.insert(key.to_owned())),
                None => reads.whole = true,
            }
        }
        reads
    }
}

/// A var that is set in vain.
pub struct Unread {
    pub name: String,
    pub message: String,
    pub help: String,
}

/// The vars that a toolchain file sets itself.
pub fn check_toolchain(toolchain: &Arc<Source>, library: &Library) -> Result<(), Mistakes> {
    as_mistakes(unread(toolchain, &toolchain.json()?, library)?, &toolchain.root())
}

/// The vars in a subject file's `overrides`, which its `fetch` may read too.
pub fn check_subject(subject: &Arc<Source>, library: &Library) -> Result<(), Mistakes> {
    let file = subject.json()?;
    let Some(name) = file["toolchain"].as_str() else { return Ok(()) };
    let Some(toolchain) = library.peek(Kind::Toolchains, name)? else { return Ok(()) };
    let changes = overridden(file["overrides"].clone(), json!({ "fetch": file["fetch"] }));
    as_mistakes(unread(&toolchain, &changes, library)?, &subject.root().at("overrides"))
}

/// Both checks, for a subject that has just been found.
pub fn check_found(subject: &Subject, library: &Library) -> Result<(), Mistakes> {
    // Only a subject file gives overrides, and the subject is named after it.
    if !subject.overrides.is_empty()
        && let Some(file) = library.peek(Kind::Subjects, &subject.name)?
    {
        check_subject(&file, library)?;
    }
    let toolchain = subject.toolchain.as_ref().map(|name| library.peek(Kind::Toolchains, name)).transpose()?;
    toolchain.flatten().map_or(Ok(()), |toolchain| check_toolchain(&toolchain, library))
}

/// Of the vars in `changes` to a toolchain, those that neither it nor any analyzer reads.
pub fn unread(toolchain: &Arc<Source>, changes: &Json, library: &Library) -> Result<Vec<Unread>, Mistakes> {
    let own = toolchain.json()?;
    let base = own["extends"].as_str().map(|name| library.peek(Kind::Toolchains, name)).transpose()?.flatten();
    let base = base.map(|base| base.json()).transpose()?.unwrap_or_default();
    let mut read = BTreeSet::new();
    let mut merged = Json::Null;
    let takes_all = |layer: &Json| Reads::of("vars", layer, &toolchain.root()).whole;
    let has_own_scripts = toolchain.path.as_ref().is_some_and(|path| path.with_extension("").is_dir());
    // A script that is handed all the vars knows only those of the file that it belongs to.
    let readers = [takes_all(&base), takes_all(&own) || (takes_all(&base) && has_own_scripts), takes_all(changes)];
    for (layer, takes_all) in [base, own, changes.clone()].into_iter().zip(readers) {
        merged = overridden(merged, layer);
        read.extend(names(&merged).filter(|_| takes_all).cloned());
    }
    read.extend(Reads::of("vars", &merged, &toolchain.root()).keys);

    let mut unread: Vec<&String> = names(changes).filter(|name| !read.contains(*name)).collect();
    let analyzers = if unread.is_empty() { Vec::new() } else { library.names(Kind::Analyzers) };
    for name in analyzers {
        let Some(analyzer) = library.peek(Kind::Analyzers, &name)? else { continue };
        let reads = Reads::of("vars", &analyzer.json()?, &analyzer.root());
        unread.retain(|name| !reads.keys.contains(*name));
    }
    let explain = |name: &String| Unread {
        name: name.clone(),
        message: format!("nothing in the {} toolchain reads the var `{name}`", toolchain.stem()),
        help: suggest(name, &read),
    };
    Ok(unread.into_iter().map(explain).collect())
}

pub fn keep_those_that_none_reads(vars: &mut Vec<Unread>, library: &Library) -> Result<(), Mistakes> {
    for name in library.names(Kind::Toolchains) {
        let Some(toolchain) = library.peek(Kind::Toolchains, &name)?.filter(|_| !vars.is_empty()) else { continue };
        let changes = json!({ "vars": Json::from_iter(vars.iter().map(|var| (var.name.clone(), true))) });
        let still = unread(&toolchain, &changes, library)?;
        vars.retain(|var| still.iter().any(|other| other.name == var.name));
    }
    Ok(())
}

fn names(file: &Json) -> impl Iterator<Item = &String> {
    file["vars"].as_object().into_iter().flat_map(|vars| vars.keys())
}

fn as_mistakes(unread: Vec<Unread>, at: &At) -> Result<(), Mistakes> {
    let mut found = Mistakes::default();
    for Unread { name, message, help } in unread {
        found.push(at.at("vars").at(name).mistake(message, help));
    }
    found.into_result()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Check = fn(&Arc<Source>, &Library) -> Result<(), Mistakes>;

    fn said(check: Check, text: &str, library: &Library) -> String {
        let source = Source::new("mine.toml".into(), None, text.as_bytes()).unwrap();
        check(&source, library).err().map(|mistakes| mistakes.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_subject_may_set_only_the_vars_that_something_reads() {
        let said = |text| said(check_subject, text, &Library::default());
        assert_eq!(said("toolchain = 'cargo'\noverrides.vars.features = ['a']"), "");
        let unread = said("toolchain = 'cargo'\noverrides.vars.arguments = []");
        assert!(unread.starts_with("nothing in the cargo toolchain reads the var `arguments`"), "{unread}");
        assert!(
            unread.contains("mine.toml:2:") && unread.ends_with("expected one of: features, options, project"),
            "{unread}"
        );
        assert_eq!(said("toolchain = 'cargo'\noverrides = { vars.own = 1, env.OWN = '{{ vars.own }}' }"), "");
        assert_eq!(said("toolchain = 'cargo'\noverrides.vars.own = 1\nfetch.command = ['{{ vars.own }}']"), "");
        // Its `prepare` is handed all the vars.
        assert!(said("toolchain = 'pytest'\noverrides.vars.extra = []").ends_with("did you mean `extras`?"));
    }

    #[test]
    fn a_var_may_be_for_another_toolchain_or_for_an_own_script_that_is_handed_them_all() {
        let (folder, library) = (tempfile::tempdir().unwrap(), Library::default());
        let cargo = library.get(Kind::Toolchains, "cargo").unwrap();
        let mut vars = unread(&cargo, &json!({ "vars": { "extras": [], "nothing": 1 } }), &library).unwrap();
        keep_those_that_none_reads(&mut vars, &library).unwrap();
        assert_eq!(Vec::from_iter(vars.iter().map(|var| &var.name)), ["nothing"]);

        let text = b"extends = 'pytest'\nvars.own = 1";
        let mine = Source::new("mine.toml".into(), Some(folder.path().join("mine.toml")), text).unwrap();
        assert!(check_toolchain(&mine, &library).is_err());
        std::fs::create_dir(folder.path().join("mine")).unwrap();
        assert!(check_toolchain(&mine, &library).is_ok());
    }

    #[test]
    fn a_toolchains_own_var_needs_a_reader_which_may_be_an_analyzer() {
        let folder = tempfile::tempdir().unwrap();
        let library = Library::new(None, &[folder.path().to_owned()]).unwrap();
        let toolchain = "extends = 'cargo'\nvars.lints = []";
        assert!(said(check_toolchain, toolchain, &library).contains("reads the var `lints`"));
        std::fs::create_dir(folder.path().join("analyzers")).unwrap();
        std::fs::write(folder.path().join("analyzers/lint.toml"), "version = ['{{ vars.lints }}']").unwrap();
        assert_eq!(said(check_toolchain, toolchain, &library), "");
    }
}
