//! A temporary folder to run `pipeline` in, with an empty environment and a cache of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Place(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The types that each example project is written to take.
pub const EXAMPLE_TYPES: &str = "--set bug_types=collection-misrouting,division-by-zero,double-free,equals-typo,\
    error-path-leak,guard-inversion,hashcode-typo,identical-comparison,inconsistent-equals-hashcode,missing-hashcode,\
    null-dereference,null-element,off-by-one-bound,skipped-counter,uninitialised-read,use-after-free";

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn from_rig(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test through tests/run"))
}

pub fn image() -> String {
    from_rig("PIPELINE_TEST_IMAGE")
}

pub fn docker_host() -> String {
    from_rig("DOCKER_HOST")
}

pub fn in_docker() -> String {
    format!("--sandbox docker --image {}", image())
}

/// A program that sees only where the machine's tools are.
pub fn bare(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null());
    for name in ["PATH", "HOME", "RUSTUP_HOME"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    command
}

pub fn docker(arguments: &[&str]) -> String {
    finish(bare("docker").env("DOCKER_HOST", docker_host()).args(arguments)).ok().stdout
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().expect("the program starts");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Drop for Place {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the test's files are kept in {}", self.0.path().display());
        }
    }
}

impl Place {
    pub fn new() -> Place {
        Place(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Place {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, self.read(name).replacen(old, new, 1));
    }

    /// Copies a folder of the checkout, giving a stored Cargo manifest its real name.
    pub fn copy(&self, from: &str, to: &str) -> &Place {
        for (path, bytes) in files_under(&checkout(from)) {
            self.write(&format!("{to}/{}", path.replace("manifest.toml", "Cargo.toml")), bytes);
        }
        self
    }

    #[track_caller]
    pub fn assert_nowhere(&self, secret: &str) {
        for (name, bytes) in files_under(self.0.path()) {
            assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{name} holds {secret}");
        }
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The words of `line` are the arguments. Only a line that asks for Docker can reach an engine.
    pub fn command(&self, line: &str) -> Command {
        let mut command = bare(std::env::var("PIPELINE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_pipeline").into()));
        let engine = if line.contains("--sandbox docker") { docker_host() } else { self.no_engine() };
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache")).env("DOCKER_HOST", engine);
        if line.contains("--sandbox apptainer") {
            command.env("PATH", format!("{}/bin:{}", from_rig("PIPELINE_TEST_APPTAINER"), from_rig("PATH")));
        }
        command.args(line.split_whitespace());
        command
    }

    pub fn no_engine(&self) -> String {
        format!("unix://{}", self.path("no-engine.sock").display())
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Runs a spec whose steps are `text`, and gives its output.
    pub fn output_of(&self, text: &str, flags: &str) -> Value {
        self.write("spec.toml", format!("description = \"A test.\"\n{text}"));
        self.run(&format!("run spec.toml --out out {flags}")).ok();
        self.json("out/run.json")["output"].clone()
    }

    /// The steps of the latest run in `out` that did not come from the cache.
    pub fn steps_run(&self, out: &str, uses: &str) -> Vec<String> {
        let steps = self.rows(&format!("{out}/steps.jsonl"));
        steps.iter().filter(|it| it["cached"] == false && it["uses"] == uses).map(|it| text(&it["step"])).collect()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Ran {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, expected: &str) -> Ran {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(expected), "expected `{expected}` in:\n{all}");
        self
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

pub fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = ignore::WalkBuilder::new(folder).standard_filters(false).build().map(|it| it.unwrap().into_path());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
    paths.filter(|path| path.is_file()).map(|path| (name(&path), std::fs::read(&path).unwrap())).collect()
}

/// The deadline only turns a hang into a failure; it measures nothing.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
