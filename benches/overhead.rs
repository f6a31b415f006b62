//! The engine beside ninja and Snakemake, which must be on the PATH: `cargo bench --bench overhead`.
//! With `-- --scale`, the engine alone at 10,000 and 100,000 steps.

mod support;

use std::process::{Command, Stdio};

const STEPS: usize = 1000;
const JOBS: &str = "2";

fn empty_folder(name: &str) -> std::path::PathBuf {
    let folder = support::folder("overhead").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).expect("a scratch folder");
    folder
}

fn engine(steps: usize) -> Command {
    let folder = empty_folder("pipeline");
    let mut command = support::pipeline("benches/overhead.toml", &folder.join("out"));
    command
        .args(["--sandbox", "host", "--jobs", JOBS, "--set", &format!("steps={steps}"), "--cache"])
        .arg(folder.join("cache"));
    command
}

fn peer(program: &str, file: &str, text: &str, arguments: &[&str]) -> Command {
    let folder = empty_folder(program);
    std::fs::write(folder.join(file), text).expect("a scratch file");
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder);
    command
}

/// The first run does all the work, and the second finds nothing to do.
fn report(name: &str, mut command: Command) {
    let [first, second] = [(); 2].map(|()| support::measure(command.stderr(Stdio::null())));
    println!(
        "{name:16} {:9.3} s {:5} MB {:9.3} s {:5} MB",
        first.seconds, first.peak_mb, second.seconds, second.peak_mb
    );
}

fn main() {
    println!("{:16} {:>20} {:>20}", "", "everything to do", "nothing to do");
    if support::flags().contains(&"--scale".to_owned()) {
        return [10_000, 100_000].into_iter().for_each(|steps| report(&format!("{steps} steps"), engine(steps)));
    }
    let edges: String = (0..STEPS).map(|number| format!("build file-{number}: touch\n")).collect();
    let snakefile = format!(
        "rule all:\n  input: expand('file-{{n}}', n=range({STEPS}))\nrule touch:\n  output: 'file-{{n}}'\n  shell: 'touch {{output}}'\n"
    );
    report("pipeline", engine(STEPS));
    report(
        "ninja",
        peer("ninja", "build.ninja", &format!("rule touch\n  command = touch $out\n{edges}"), &["-j", JOBS]),
    );
    report("snakemake", peer("snakemake", "Snakefile", &snakefile, &["--cores", JOBS, "--quiet", "all"]));
}
