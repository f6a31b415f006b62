//! Projects as people really keep them.

use crate::support::{Place, bare, files_under, finish, text};

#[test]
fn odd_paths_line_ends_links_submodules_and_uncommitted_work_give_verified_cases() {
    let (place, project) = (Place::new(), "mon café");
    let git = |folder: &str, line: &str| {
        let settings = "-c user.name=t -c user.email=t@invalid -c protocol.file.allow=always";
        finish(bare("git").args(settings.split(' ').chain(line.split(' '))).current_dir(place.path(folder))).ok();
    };
    let guarded =
        |name: &str| format!("pub fn {name}(n: u8) -> u8 {{\n    if n > 5 {{\n        return 0;\n    }}\n    n\n}}\n");
    let write = |name: &str, content: String| _ = place.write(&format!("{project}/{name}"), content);
    place.write("inner/mod.rs", guarded("vendored"));
    write("Cargo.toml", "[package]\nname = 'odd'\nedition = '2021'\n[workspace]".into());
    write("src/lib.rs", "#[path = \"déjà vu.rs\"]\npub mod a;\npub mod b;\n".into());
    write("src/déjà vu.rs", format!("\u{feff}{}", guarded("saved").replace('\n', "\r\n")));
    write("shared/d.rs", guarded("linked"));
    write("deleted", String::new());
    for (link, target) in [("src/d.rs", "../shared/d.rs"), ("dangling", "nowhere"), ("loop", ".")] {
        std::os::unix::fs::symlink(target, place.path(project).join(link)).unwrap();
    }
    for folder in ["inner", project] {
        ["init -q", "add .", "commit -qm first"].into_iter().for_each(|it| git(folder, it));
    }
    ["submodule -q add ../inner src/b", "commit -qm second"].into_iter().for_each(|it| git(project, it));
    std::fs::remove_file(place.path(project).join("deleted")).unwrap();
    write("src/lib.rs", place.read(&format!("{project}/src/lib.rs")) + "pub mod c;\npub mod d;\n");
    write("src/c.rs", guarded("untracked"));
    let test = |it: &str| format!("#[test]\nfn {}() {{ assert_eq!(odd::{it}(1), 1); }}\n", &it[3..]);
    write("tests/all.rs", ["a::saved", "b::vendored", "c::untracked", "d::linked"].map(test).concat());

    let before = files_under(&place.path(project));
    let run = |line: &str, more: &[&str]| finish(place.command(line).args(more).args(["--cache", "la cache é"])).ok();
    let subject = format!("subject={project}");
    run("run construct --set bug_types=guard-inversion --set cases=3", &["--set", &subject, "--out", "à b"]);
    let mut paths: Vec<_> = place.rows("à b/cases.jsonl").iter().map(|it| text(&it["location"]["path"])).collect();
    paths.sort();
    assert_eq!(paths, ["src/b/mod.rs", "src/c.rs", "src/déjà vu.rs"]);
    run("verify", &["à b"]).says("3 of 3");
    assert_eq!(files_under(&place.path(project)), before);
}

#[test]
fn nothing_is_written_through_a_link_or_outside_the_tree() {
    let place = Place::new();
    place.write("outside/file", "mine\n").write("project/a", "");
    std::os::unix::fs::symlink(place.path("outside"), place.path("project/link")).unwrap();
    for path in ["link/file", "../outside/file", place.path("outside/file").to_str().unwrap()] {
        let patch = format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-mine\n+theirs\n");
        let spec = format!(
            r#"description = ""
            output = "{{{{ [applied.tree, runs[0].status] }}}}"
            steps.subject = {{ uses = "subject", with.source = "project" }}
            steps.applied = {{ uses = "apply", with = {{ trees = ["{{{{ subject.tree }}}}"], patch = {patch:?} }} }}
            steps.runs = {{ uses = "written", each.it = [1] }}
            flows.written.steps.tree = {{ uses = "edit", with = {{ tree = "{{{{ given.tree }}}}", write = {{ {path:?} = "theirs" }} }} }}
            flows.written.output = 1
            flows.written.steps.given = {{ uses = "subject", with.source = "project" }}
            flows.written.steps.run = {{ uses = "command", with = {{ tree = "{{{{ tree }}}}", run = ["true"] }} }}"#
        );
        place.write("s.toml", spec).run("run s.toml --out out").exits(1);
        assert_eq!(place.json("out/run.json")["output"], serde_json::json!([null, "error"]), "{path}");
        assert_eq!(place.read("outside/file"), "mine\n");
    }
}
