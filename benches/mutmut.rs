//! The resident runner for Python beside plain pytest and mutmut, on the same project and tests with two jobs:
//! `cargo bench --bench mutmut -- [flags of pipeline run]`. mutmut runs with this machine's Python, which downloads it.

#[path = "support/candidates.rs"]
mod candidates;
mod support;

use std::path::Path;
use std::process::Command;

const PACKAGES: [&str; 2] = ["mutmut==3.10.0", "pytest==9.2.0"];
const SETTINGS: &str = "[mutmut]\nsource_paths = sqlparse\npytest_add_cli_args_test_selection = tests\n";
/// Every tenth mutant of each function.
const SAMPLE: &str = "*__mutmut_*5";

/// Gives how many mutants a test reaches, and the seconds that each took.
fn run_mutmut(patch: &Path) -> (usize, f64) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let (project, venv) = (folder.path().join("project"), folder.path().join("venv"));
    std::fs::create_dir(&project).expect("a scratch folder");
    support::measure(Command::new("git").args(["apply", "--whitespace=nowarn"]).arg(patch).current_dir(&project));
    std::fs::write(project.join("setup.cfg"), SETTINGS).expect("a scratch file");
    support::measure(Command::new("python3").args(["-m", "venv"]).arg(&venv));
    support::measure(Command::new(venv.join("bin/pip")).args(["install", "--quiet"]).args(PACKAGES));

    let mut mutmut = Command::new(venv.join("bin/mutmut"));
    let output = mutmut.args(["run", "--max-children", "2", SAMPLE]).current_dir(&project).output().expect("it starts");
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "mutmut failed:\n{log}");
    // The rate leaves out mutmut's set-up, and the mutants that no test reaches, which its list marks with this face.
    let (before, list) = log.split_once(" mutations/second").unwrap_or_else(|| panic!("mutmut gave no rate:\n{log}"));
    let rate: f64 = before.split_whitespace().last().and_then(|it| it.parse().ok()).expect("a number");
    (list.lines().filter(|line| line.contains("__mutmut_") && !line.starts_with('🫥')).count(), 1.0 / rate)
}

fn main() {
    let out = support::folder("mutmut");
    let (measured, summary) = candidates::run_anew("benches/mutmut.toml", &out);
    let verdicts = |runner: &str| summary["output"][runner].as_array().expect("a list of verdicts");
    let pairs: Vec<_> = verdicts("resident").iter().zip(verdicts("replay")).collect();
    let differing: Vec<_> = pairs.iter().filter(|(resident, replay)| resident != replay).collect();

    let (mutants, theirs) = run_mutmut(&out.join("for-mutmut/subject.patch"));
    println!("mutmut: {mutants} mutants, {:.0} ms each", theirs * 1000.0);
    for step in ["first_failure", "all_failures", "plain_pytest"] {
        let ours = summary["timings"]["steps"][step].as_f64().expect("a time") / pairs.len() as f64;
        println!("{step}: {} candidates, {:.0} ms each, {:.2} of mutmut's", pairs.len(), ours * 1000.0, ours / theirs);
    }
    println!("{} of {} verdicts agree", pairs.len() - differing.len(), pairs.len());
    println!("pipeline's own peak memory: {} MB, in a run of {:.0} s", measured.peak_mb, measured.seconds);
    assert!(differing.is_empty(), "the runners disagree: {differing:#?}");
}
