//! One suite for all the sandboxes, and then what only some of them promise.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Place, bare, docker, docker_host, finish, from_rig, in_docker, signal, text, wait_until};

/// The least that a toolchain can be, with limits that are quick to reach.
const TOOLCHAIN: &str = r#"
    description = "Shell scripts."
    language = "rust"
    detect = ["script.sh"]
    image = "none"
    tools = []
    files = { production = [], tests = [], build = [], root = "" }
    prepare = { command = ["true"], digest = [] }
    test = { all = ["true"], some = ["true"], file = "" }
    report = { line = "", test = "", class = "" }
    failures.frame = ""
    limits = { memory_mb = 200, processes = 64, output_mb = 20 }"#;

const SPEC: &str = r#"
    description = "Runs the subject's script twice in one worker."
    output = "{{ runs | results }}"
    params.timeout = { description = "", default = 120 }
    steps.subject = { uses = "subject", with.source = "project" }
    steps.environment = { uses = "prepare", with.subject = "{{ subject }}" }
    [steps.runs]
    uses = "command"
    each.round = [1, 2]
    with = { environment = "{{ environment }}", run = ["bash", "script.sh"], env.GIVEN = "a b", round = "{{ round }}", timeout = "{{ params.timeout }}" }"#;

pub fn with_script(script: &str) -> Place {
    let place = Place::new();
    place.write("toolchains/shell.toml", TOOLCHAIN).write("s.toml", SPEC).write("project/script.sh", script);
    place
}

fn run_line(sandbox: &str) -> String {
    let flags = match sandbox {
        "docker" => in_docker(),
        "apptainer" => format!("--sandbox apptainer --image {}/test.sif", from_rig("PIPELINE_TEST_APPTAINER")),
        _ => format!("--sandbox {sandbox}"),
    };
    format!("run s.toml --out out --jobs 1 {flags}")
}

/// The result of the script, which must be the same in a used worker as in a new one.
fn result(sandbox: &str, script: &str, flags: &str) -> Value {
    let place = with_script(script);
    finish(place.command(&format!("{} {flags}", run_line(sandbox))).env("SECRET", "leaked")).ok();
    let output = place.json("out/run.json")["output"].clone();
    assert_eq!(output[0]["ending"], output[1]["ending"]);
    output[1].clone()
}

/// A `sleep` that can be told from every other process on the machine.
struct Sleeper(String);

impl Sleeper {
    fn new() -> Sleeper {
        static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        Sleeper(format!("600.{}0{}", std::process::id(), NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)))
    }

    fn is_running(&self) -> bool {
        let lines = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
        lines.into_iter().any(|line| line == format!("sleep\0{}\0", self.0).as_bytes())
    }
}

fn containers_of(place: &Place) -> usize {
    let listed = docker(&["ps", "--all", "--no-trunc", "--filter", "label=pipeline.run", "--format", "{{.Mounts}}"]);
    listed.lines().filter(|mounts| mounts.contains(place.path("cache").to_str().unwrap())).count()
}

fn stopped_by(sandbox: &str, how: Signal) -> Option<i32> {
    let sleeper = Sleeper::new();
    let place = with_script(&format!("sleep {} & wait", sleeper.0));
    let mut run = place.start(&run_line(sandbox));
    wait_until("the script runs", || sleeper.is_running());
    assert!(sandbox != "docker" || containers_of(&place) > 0);
    place.run(&run_line(sandbox)).exits(3).says("another run is writing");
    signal(&run, how);
    let code = run.wait().unwrap().code();
    if sandbox == "docker" && how == Signal::INT {
        assert_eq!(containers_of(&place), 0);
    }
    wait_until("the script is gone", || !sleeper.is_running());
    wait_until("the containers are gone", || sandbox != "docker" || containers_of(&place) == 0);
    code
}

macro_rules! shared_suite {
    ($sandbox:ident $(, $why_not:meta)?) => {mod $sandbox {
        use super::*;
        const SANDBOX: &str = stringify!($sandbox);

        #[test]
        $(#[$why_not])?
        fn a_command_gets_only_what_the_spec_names() {
            let ran = result(SANDBOX, r#"echo "$GIVEN|$SECRET|$(cat)"; echo oops >&2; exit 7"#, "");
            assert_eq!([&ran["stdout"], &ran["stderr"], &ran["exit_code"]], [&json!("a b||\n"), &json!("oops\n"), &json!(7)]);
        }

        #[test]
        $(#[$why_not])?
        fn a_worker_is_reset_between_commands() {
            let script = r#"ls -A . ~ "${TMPDIR:-/tmp}" | grep -c left; touch left ~/left "${TMPDIR:-/tmp}/left"; echo 'echo again' >>script.sh; exit"#;
            assert_eq!(result(SANDBOX, script, "")["stdout"], "0\n");
        }

        #[test]
        $(#[$why_not])?
        fn nothing_outlives_its_command() {
            let sleeper = Sleeper::new();
            assert_eq!(result(SANDBOX, &format!("sleep {} &", sleeper.0), "")["exit_code"], 0);
            assert_eq!(result(SANDBOX, &format!("sleep {} & wait", sleeper.0), "--set timeout=1")["ending"], "ran out of time");
            wait_until("the children are gone", || !sleeper.is_running());
        }

        #[test]
        $(#[$why_not])?
        fn memory_is_limited() {
            assert_eq!(result(SANDBOX, "head -c 2G /dev/zero | tail", "")["ending"], "ran out of memory");
        }

        #[test]
        $(#[$why_not])?
        fn processes_are_limited() {
            let ran = result(SANDBOX, "exec sh -c 'for n in $(seq 100); do sleep 5 & done; wait'", "");
            assert_eq!(ran["ok"], false, "{ran}");
        }

        #[test]
        $(#[$why_not])?
        fn output_is_limited_and_keeps_its_head() {
            let ran = result(SANDBOX, "echo first; yes", "");
            let kept = text(&ran["stdout"]);
            assert_eq!(ran["ending"], "printed too much");
            assert!(kept.starts_with("first\ny\n") && kept.contains("bytes left out") && kept.len() < 9 << 20);
        }

        #[test]
        $(#[$why_not])?
        fn ctrl_c_leaves_nothing_behind() {
            assert_eq!(stopped_by(SANDBOX, Signal::INT), Some(130));
        }

        #[test]
        $(#[$why_not])?
        fn kill_9_leaves_nothing_behind() {
            assert_eq!(stopped_by(SANDBOX, Signal::KILL), None);
        }
    }};
}

shared_suite!(docker);
shared_suite!(bubblewrap);
shared_suite!(host);
shared_suite!(apptainer, ignore = "needs Apptainer; run by tests/run --full");

/// What a script finds of a server on this machine and of the user's files.
fn reached_from(sandbox: &str) -> Value {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let private = Place::new();
    private.write("key", "");
    let (port, key) = (server.local_addr().unwrap().port(), private.path("key"));
    let script = format!("(: </dev/tcp/127.0.0.1/{port}) && echo network; test -e {} && echo files", key.display());
    result(sandbox, &script, "")["stdout"].clone()
}

#[test]
fn only_the_host_reaches_a_local_server_or_the_users_files() {
    assert_eq!(["host", "bubblewrap", "docker"].map(reached_from), ["network\nfiles\n", "", ""]);
}

#[test]
#[ignore = "needs Apptainer; run by tests/run --full"]
fn apptainer_reaches_neither() {
    assert_eq!(reached_from("apptainer"), "");
}

#[test]
fn a_run_stays_in_bubblewrap_if_its_first_trial_is_killed() {
    let (place, path) = (with_script("true"), from_rig("PATH"));
    let dying_once =
        format!("#!/bin/sh\nPATH='{path}'\nmkdir \"$0.died\" 2>/dev/null && kill -9 $$\nexec bwrap \"$@\"\n");
    place.write("bin/bwrap", dying_once);
    std::fs::set_permissions(place.path("bin/bwrap"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{path}", place.path("bin").display());
    finish(place.command("run s.toml --out out").env("PATH", path)).ok().says("sandbox: bubblewrap");
    assert!(place.path("bin/bwrap.died").exists());
}

#[test]
fn a_container_writes_as_the_user() {
    let place = with_script("mkdir -p made/inside && chmod 500 made && stat -c %u made");
    let mut user = rustix::process::getuid().as_raw();
    let mut command = place.command(&run_line("docker"));
    // As root, any owner would do, so the run is made as nobody.
    if user == 0 {
        user = 65534;
        std::fs::copy(env!("CARGO_BIN_EXE_pipeline"), place.path("pipeline")).unwrap();
        std::fs::set_permissions(place.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        let socket = std::fs::metadata(docker_host().trim_start_matches("unix://")).unwrap();
        command = bare("sh");
        command.args(["-c", &format!("./pipeline {} --cache cache", run_line("docker"))]).current_dir(place.path(""));
        command.env("DOCKER_HOST", docker_host()).uid(user).gid(socket.gid());
    }
    finish(&mut command).ok();
    assert_eq!(place.json("out/run.json")["output"][1]["stdout"], format!("{user}\n"));
    assert_eq!(place.path("cache/work").read_dir().unwrap().count(), 0);
}
