//! Screening candidates beside PIT's analysis of mutants, on the same classes and tests with two threads:
//! `cargo bench --bench pit -- [flags of pipeline run]`. PIT runs with this machine's Maven, which downloads it.

#[path = "support/candidates.rs"]
mod candidates;
mod support;

use std::path::Path;
use std::process::Command;

const PLUGIN: &str = "<plugins><plugin>
  <groupId>org.pitest</groupId><artifactId>pitest-maven</artifactId><version>1.22.1</version>
  <dependencies><dependency>
    <groupId>org.pitest</groupId><artifactId>pitest-junit5-plugin</artifactId><version>1.2.3</version>
  </dependency></dependencies>
</plugin>";

/// Gives Maven's output.
fn run_pit(patch: &Path) -> String {
    let project = tempfile::tempdir().expect("a scratch folder");
    support::measure(Command::new("git").args(["apply", "--whitespace=nowarn"]).arg(patch).current_dir(&project));
    let pom = project.path().join("pom.xml");
    let text = std::fs::read_to_string(&pom).expect("the subject has a pom");
    std::fs::write(&pom, text.replacen("<plugins>", PLUGIN, 1)).expect("a scratch file");
    let mut maven = Command::new("mvn");
    maven.args(["-B", "-Drat.skip", "-Djacoco.skip", "-Dthreads=2", "-DtargetClasses=org.apache.commons.*"]);
    maven.args(["test-compile", "org.pitest:pitest-maven:mutationCoverage"]).current_dir(&project);
    let output = maven.output().expect("Maven starts");
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "PIT failed:\n{log}");
    log
}

/// The number in the pattern's group at its last match, or 0 if that group is absent.
fn number(log: &str, pattern: &str, group: usize) -> f64 {
    let found = regex::Regex::new(pattern).expect("a valid pattern").captures_iter(log).last();
    let found = found.unwrap_or_else(|| panic!("PIT did not print `{pattern}`:\n{log}"));
    found.get(group).map_or(0.0, |it| it.as_str().parse().expect("digits"))
}

fn main() {
    let out = support::folder("pit");
    let (measured, summary) = candidates::run_anew("benches/pit.toml", &out);
    let log = run_pit(&out.join("subject.patch"));
    let analysis = r"run mutation analysis : (?:(\d+) minutes? and )?(\d+) second";
    let seconds = number(&log, analysis, 1) * 60.0 + number(&log, analysis, 2);
    // Like our sites, these are the ones that a test reaches.
    let mutants = number(&log, r">> Generated (\d+) mutations", 1) - number(&log, r"with no coverage (\d+)", 1);
    let theirs = seconds / mutants;
    println!("PIT: {mutants} mutants in {seconds} s, {:.0} ms each", theirs * 1000.0);

    let count = summary["output"].as_array().expect("a list of verdicts").len() as f64;
    for step in ["first_failure", "all_failures"] {
        let seconds = summary["timings"]["steps"][step].as_f64().expect("a time");
        let ours = seconds / count;
        println!(
            "{step}: {count} candidates in {seconds:.1} s, {:.0} ms each, {:.2} of PIT's",
            ours * 1000.0,
            ours / theirs
        );
    }
    println!("pipeline's own peak memory: {} MB, in a run of {:.0} s", measured.peak_mb, measured.seconds);
}
