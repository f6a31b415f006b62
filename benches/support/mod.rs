//! What the benchmarks share: running a program, and measuring it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Measured {
    pub seconds: f64,
    /// The most memory that the process itself held.
    pub peak_mb: u64,
}

/// What followed `--` on the command line, to pass on to `pipeline run`.
pub fn flags() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn pipeline(spec: &str, out: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeline"));
    command.arg("run").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(spec)).arg("--out").arg(out);
    command
}

pub fn measure(command: &mut Command) -> Measured {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().expect("the program starts");
    let status_file = format!("/proc/{}/status", child.id());
    let watcher = std::thread::spawn(move || {
        let peak_kb = || {
            let status = std::fs::read_to_string(&status_file).ok()?;
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
        };
        std::iter::from_fn(peak_kb).inspect(|_| std::thread::sleep(Duration::from_millis(20))).max().unwrap_or(0)
    });
    let status = child.wait().expect("the program ends");
    let seconds = started.elapsed().as_secs_f64();
    assert!(status.success(), "{command:?} ended with {status}");
    Measured { seconds, peak_mb: watcher.join().expect("the watcher ends") / 1024 }
}
