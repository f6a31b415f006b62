//! Gremlins with its default mutators.

use std::path::Path;
use std::process::Command;

use crate::{Screened, output, support};

const MODULE: &str = "github.com/go-gremlins/gremlins/cmd/gremlins@v0.6.0";

pub fn run(project: &Path, installed: &Path) -> Screened {
    support::measure(Command::new("go").args(["install", MODULE]).env("GOBIN", installed));
    let mut gremlins = Command::new(installed.join("gremlins"));
    // With the default limit, which is short, a slow build counts as a hang.
    gremlins.args(["unleash", "--workers", "2", "--timeout-coefficient", "10"]).current_dir(project);
    let output = output::of(gremlins, "done in");
    let tried = ["Killed", "Lived", "Timed out", "Not viable"].map(|name| output.number(&format!(r"{name}: (\d+)"), 1));
    Screened { count: tried.iter().sum::<f64>() as usize, seconds: output.seconds }
}
