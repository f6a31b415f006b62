//! mutmut, on a project whose package is named `sqlparse`.

use std::path::Path;
use std::process::Command;

use crate::{Screened, output, support};

const PACKAGES: [&str; 2] = ["mutmut==3.10.0", "pytest==9.2.0"];
const SETTINGS: &str = "[mutmut]\nsource_paths = sqlparse\npytest_add_cli_args_test_selection = tests\n";
/// Every tenth mutant of each function.
const SAMPLE: &str = "*__mutmut_*5";

pub fn run(project: &Path, installed: &Path) -> Screened {
    std::fs::write(project.join("setup.cfg"), SETTINGS).expect("a scratch file");
    support::measure(Command::new("python3").args(["-m", "venv"]).arg(installed));
    support::measure(Command::new(installed.join("bin/pip")).args(["install", "--quiet"]).args(PACKAGES));
    let mut mutmut = Command::new(installed.join("bin/mutmut"));
    mutmut.args(["run", "--max-children", "2", SAMPLE]).current_dir(project);
    let output = output::of(mutmut, "");
    // The rate leaves out mutmut's set-up, and the mutants that no test reaches, which its list marks with this face.
    let rate = output.number(r"([\d.]+) mutations/second", 1);
    let list = output.text.lines().skip_while(|line| !line.contains(" mutations/second"));
    let count = list.filter(|line| line.contains("__mutmut_") && !line.starts_with('🫥')).count();
    Screened { count, seconds: count as f64 / rate }
}
