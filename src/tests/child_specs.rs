//! What `check` finds in a `spec` step, and how a spec's libraries are searched.

use std::path::Path;

use crate::catalog::Catalog;
use crate::run::planning::compile;
use crate::spec::{Kind, Library};

fn write(dir: &Path, name: &str, text: &str) {
    std::fs::create_dir_all(dir.join(name).with_file_name("")).unwrap();
    std::fs::write(dir.join(name), format!("description = ''\n{text}")).unwrap();
}

/// The library of `parent.toml` once that is planned, or its mistakes.
fn plan(dir: &Path, parent: &str, libraries: &[&str]) -> Result<Library, String> {
    write(dir, "parent.toml", parent);
    let (path, libraries) = (dir.join("parent.toml"), Vec::from_iter(libraries.iter().map(|it| dir.join(it))));
    let catalog = Catalog::new(Library::new(Some(&path), &libraries).unwrap());
    let source = catalog.library.spec(path.to_str().unwrap(), None).unwrap().unwrap();
    compile(&source, &[], 1, false, &catalog).map_err(|error| format!("{error:#}"))?;
    Ok(catalog.library)
}

#[test]
fn a_spec_step_is_checked_before_anything_runs() {
    let dir = tempfile::tempdir().unwrap();
    let child = "params.size = { description = 'How large.', type = 'integer', min = 1 }
        params.agents = { description = '', default = [], names = 'agents' }
        steps.a.value = '{{ params.size }}'";
    write(dir.path(), "child.toml", child);
    write(dir.path(), "broken.toml", "steps.a.uses = 'nothing'");
    write(dir.path(), "back.toml", "steps.a.spec = 'parent'");
    for (step, expected) in [
        ("a = { spec = 'chlid' }", "did you mean `child`?"),
        ("a = { spec = 'child' }", "needs the param `size`"),
        ("a = { spec = 'child', with = { size = 1, agnets = [] } }", "did you mean `agents`?"),
        ("a = { spec = 'child', with = { size = 1, agnets = '{{ b }}' } }", "did you mean `agents`?"),
        ("a = { spec = 'child', with.size = 'big' }", "must be a whole number"),
        ("a = { spec = 'child', with = { size = 1, agents = ['orcale'] } }", "did you mean `oracle`?"),
        ("a = { spec = 'child', each.n = [2, 0], with.size = '{{ n }}' }", "too small: 0"),
        ("a = { spec = 'child', uses = 'command' }", "exactly one of"),
        ("library = { spec = 'child', with.size = 1 }", "every run keeps for itself"),
    ] {
        let found = plan(dir.path(), &format!("steps.{step}\nsteps.b.value = 1"), &[]).err().expect(step);
        assert!(found.contains(expected) && found.contains("parent.toml:2"), "{step}: {found}");
    }
    assert!(plan(dir.path(), "steps.a.spec = 'broken'", &[]).err().unwrap().contains("broken.toml:2"));
    assert!(plan(dir.path(), "steps.a.spec = 'back'", &[]).err().unwrap().contains("in a cycle"));
    for step in [
        "with.size = '{{ b }}'",
        "with.size = '{{ params.n }}', if = '{{ params.n > 0 }}'",
        "with = { size = 1, agents = '{{ none }}' }",
    ] {
        let parent = format!(
            "steps.a = {{ spec = 'child', {step} }}\nsteps.b.value = 1\nparams.n = {{ description = '', default = 0 }}"
        );
        assert_eq!(plan(dir.path(), &parent, &[]).err(), None);
    }
}

#[test]
fn a_specs_library_comes_after_its_own_folder_and_the_command_lines() {
    let dir = tempfile::tempdir().unwrap();
    for (folder, gates) in [(".", &["a"][..]), ("typed", &["a", "b"]), ("named", &["b", "c"])] {
        gates.iter().for_each(|gate| write(dir.path(), &format!("{folder}/gates/{gate}.toml"), &format!("# {folder}")));
    }
    let library = plan(dir.path(), "library = 'named'", &["typed"]).unwrap();
    let folder_of = |gate| library.get(Kind::Gates, gate).unwrap().text.rsplit(' ').next().unwrap().to_owned();
    assert_eq!(["a", "b", "c"].map(folder_of), [".", "typed", "named"]);
    assert_eq!(library.hidden(), [(dir.path().join("typed/gates/a.toml"), dir.path().join("gates/a.toml"))]);
    assert!(plan(dir.path(), "library = 'nowhere'", &[]).err().unwrap().contains("parent.toml:2"));
}
