//! Projects that need more than their folder: a larger project, another runtime, or settings.

use crate::c_projects::SANDBOX;
use crate::support::{Place, text};

const CODE: &str = "def half(n):\n    if n is None:\n        return 0\n    return n // 2\n";
const TEST: &str = "from halves import half\n\ndef test_half():\n    assert [half(None), half(4)] == [0, 2]\n";

fn python_project(place: &Place) -> &Place {
    place.write("halves/halves.py", CODE).write("halves/test_halves.py", TEST).write("halves/pyproject.toml", "")
}

#[test]
fn a_folder_that_does_not_build_alone_is_the_part_of_its_project_that_takes_bugs() {
    let place = Place::new();
    place.write("halves/.git", "").write("halves/inner/more.py", CODE);
    python_project(&place);
    let sites =
        place.run("sites halves/inner --bug-types guard-inversion").ok().says("outside the chosen folder").stdout;
    assert!(sites.contains("inner/more.py:2") && !sites.contains("halves.py:2"), "{sites}");

    place.run("new subject halves/inner").ok().says("--set subject=my-halves");
    let file = place.read("subjects/my-halves.toml");
    assert!(file.contains("\nfiles.within = \"inner\"") && file.contains("\n# vars.extras = []"), "{file}");
    let all_set = file.replace("# vars.", "vars.").replace("# files.", "files.").replace("# runtime.", "runtime.");
    place.write("subjects/my-halves.toml", all_set).run("check subjects/my-halves.toml").ok();
}

/// Sets a variable only once it has been told of a first attempt.
const AGENT: &str = r#"
description = ""
command = ["sh", "-c", """
case "$0" in
  *'did not work'*) echo 'overrides.env.MODE = "test"' ;;
  *) echo 'overrides.prepare.host_env = ["HOME"]' ;;
esac >pipeline-settings.toml""", "{{ prompt }}"]
"#;

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn an_agents_settings_are_kept_once_they_work_and_later_runs_need_no_agent() {
    let place = Place::new();
    python_project(&place).write("lib/agents/fitter.toml", AGENT);
    place.write("halves/conftest.py", "import os\nassert os.environ.get('MODE') == 'test'\n");
    let line = format!("run set-up --library lib --set subject=halves --set agent=fitter --out out {SANDBOX}");
    place.run(&format!("{line} --set attempts=1")).exits(1).says("may not have the key `prepare`");
    place.run(&line).ok();
    let output = &place.json("out/run.json")["output"];
    assert_eq!((text(&output["file"]), &output["attempts"]), ("subjects/my-halves.toml".into(), &2.into()));
    place.run(&format!("run construct --library out --set subject=my-halves --set cases=1 --out cases {SANDBOX}")).ok();
}

#[test]
#[ignore = "downloads a Python; run by tests/run --full"]
fn a_runtime_that_is_not_installed_comes_from_conda_forge() {
    let place = Place::new();
    python_project(&place).write("halves/.python-version", "3.14\r\n");
    place.run(&format!("run construct --set subject=halves --set cases=1 --out out {SANDBOX}")).ok();
    assert!(place.read("out/pipeline.lock").contains("Python 3.14."));
    place.run(&format!("verify out {SANDBOX}")).ok();
}
