//! Construction under seeded faults. A seed picks the fault, the point of the run, and the process or container.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::{Child, Stdio};
use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::Value;

use crate::processes::{self, as_root};
use crate::support::{
    Place, bare, checkout, docker, docker_host, files_under, finish, image, in_docker, text, wait_until,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Run,
    Worker,
    Disk,
    RunInDocker,
    Container,
    Engine,
}

/// A Docker engine that is this test's to kill.
struct OwnEngine(Place, Child);

impl OwnEngine {
    fn spawn(place: &Place) -> Child {
        let log = File::create(place.path("log")).unwrap();
        let engine = bare(checkout("tests/engine")).arg(place.path("")).stderr(log).spawn().unwrap();
        wait_until("the engine answers", || {
            finish(bare("docker").args(["--host", &OwnEngine::host(place), "info"])).code == 0
        });
        engine
    }

    fn host(place: &Place) -> String {
        format!("unix://{}", place.path("docker.sock").display())
    }

    fn start() -> OwnEngine {
        let place = Place::new();
        let (engine, archive) = (OwnEngine::spawn(&place), place.path("image.tar").display().to_string());
        docker(&["save", "--output", &archive, &image()]);
        finish(bare("docker").args(["--host", &OwnEngine::host(&place), "load", "--input", &archive])).ok();
        OwnEngine(place, engine)
    }

    fn stop(&mut self, signal: &str) {
        let script = format!("kill {signal} $(cat pid)");
        finish(as_root("sh").args(["-c", &script]).current_dir(self.0.path("")));
        self.1.wait().unwrap();
        // A new engine that finds its old helper still dying starts no other.
        let script = "while kill -0 $(cat exec/containerd/containerd.pid); do sleep 0.1; done; rm -f pid";
        finish(as_root("sh").args(["-c", script]).current_dir(self.0.path("")));
    }
}

impl Drop for OwnEngine {
    fn drop(&mut self) {
        self.stop("-TERM");
        finish(as_root("umount").arg(self.0.path("exec/netns/default")));
        finish(as_root("rm").arg("-rf").args(["data", "exec"].map(|it| self.0.path(it))));
    }
}

/// One run, with its cache and its folder under `disk`.
struct Trial {
    place: Place,
    fault: Fault,
    host: String,
}

impl Drop for Trial {
    fn drop(&mut self) {
        if self.fault == Fault::Disk {
            finish(as_root("umount").arg("--lazy").arg(self.place.path("disk")));
        }
    }
}

/// What an unbroken run writes, and how many commands it starts.
struct Unbroken(BTreeMap<String, Vec<u8>>, usize);

impl Trial {
    fn new(fault: Fault, host: &str) -> Trial {
        let place = Place::new();
        std::fs::create_dir(place.path("disk")).unwrap();
        if fault == Fault::Disk {
            finish(as_root("mount").args(["-t", "tmpfs", "-o", "size=256m", "none"]).arg(place.path("disk"))).ok();
        }
        Trial { place, fault, host: host.to_owned() }
    }

    fn is_in_docker(&self) -> bool {
        self.fault >= Fault::RunInDocker
    }

    fn command(&self) -> std::process::Command {
        let subject = if self.is_in_docker() { format!("python {}", in_docker()) } else { "rust".into() };
        // With the default repeats, most points of the run would be one more repeat of a witness.
        let sets = format!("--set cases=2 --set depth=1 --set repeats=2 --set subject=example-{subject}");
        let mut command = self.place.command(&format!("run construct -j 2 --out disk/out --cache disk/cache {sets}"));
        command.envs(self.is_in_docker().then_some(("DOCKER_HOST", &self.host)));
        command
    }

    fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.place.path("disk/out").join(name)).unwrap_or_default()).into_owned()
    }

    fn commands(&self) -> usize {
        self.file("pipeline.log").matches("running [").count()
    }

    /// Logs hold times, and `gates.json` says which of them are alike, so both are left out.
    fn results(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = files_under(&self.place.path("disk/out"));
        files.retain(|name, _| {
            (name.starts_with("cases") || name.starts_with("rejected"))
                && ![".log", "gates.json"].iter().any(|it| name.ends_with(it))
        });
        files
    }

    fn steps_run(&self, file: &str) -> BTreeSet<String> {
        let steps: Vec<Value> = self.file(file).lines().flat_map(serde_json::from_str).collect();
        steps.iter().filter(|it| it["cached"] == false).map(|it| text(&it["step"])).collect()
    }

    fn docker(&self, arguments: &[&str]) -> String {
        finish(bare("docker").args(["--host", &self.host]).args(arguments)).stdout
    }

    fn containers(&self) -> Vec<String> {
        let listed = self.docker(&["ps", "--all", "--no-trunc", "--format", "{{.ID}} {{.Mounts}}"]);
        let own = listed.lines().filter(|it| it.contains(self.place.path("disk").to_str().unwrap()));
        let ids = own.map(|it| it.split(' ').next().unwrap().to_owned());
        // An engine that was killed may go on listing containers that it has removed.
        ids.filter(|id| !self.docker(&["container", "inspect", "--format", "{{.Id}}", id]).trim().is_empty()).collect()
    }

    /// False if there was nothing to strike.
    fn strike(&self, run: &Child, luck: usize, engine: &mut Option<OwnEngine>) -> bool {
        match self.fault {
            Fault::Run | Fault::RunInDocker => processes::kill(run.id()),
            Fault::Worker => {
                let mut workers = processes::descendants(run.id());
                workers.retain(|it| !processes::command_line(*it).contains("groups=$line"));
                !workers.is_empty() && processes::kill(workers[luck % workers.len()])
            }
            Fault::Container => {
                let containers = self.containers();
                !containers.is_empty() && !self.docker(&["kill", &containers[luck % containers.len()]]).is_empty()
            }
            Fault::Engine => engine.as_mut().map(|it| it.stop("-KILL")).is_some(),
            Fault::Disk => {
                std::io::copy(&mut std::io::repeat(0), &mut File::create(self.place.path("disk/filler")).unwrap())
                    .is_err()
            }
        }
    }

    /// Gives the exit code of the struck run, or None if it had ended before the fault.
    fn suffer(&self, seed: u64, unbroken: &Unbroken, engine: &mut Option<OwnEngine>) -> Option<i32> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let [point, pause, luck] = [unbroken.1, 150, usize::MAX].map(|limit| random.next_u32() as usize % limit);
        let log = File::create(self.place.path("struck.log")).unwrap();
        let (mut run, mut struck) = (self.command().stdout(Stdio::null()).stderr(log).spawn().unwrap(), false);
        wait_until("the point is reached", || self.commands() >= point || run.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_millis(pause as u64));
        wait_until("the fault has struck", || {
            run.try_wait().unwrap().is_some() || {
                struck = self.strike(&run, luck, engine);
                struck
            }
        });
        wait_until("the run has ended", || run.try_wait().unwrap().is_some());
        let code = run.wait().unwrap().code().unwrap_or(-9);
        assert!(code != 101 && !self.place.read("struck.log").contains("panicked"), "seed {seed} panicked");
        assert!(code != 0 || self.results() == unbroken.0, "seed {seed} ended well, with other results");

        let _ = std::fs::remove_file(self.place.path("disk/filler"));
        if let Some(OwnEngine(place, child)) = engine.as_mut().filter(|_| struck && self.fault == Fault::Engine) {
            *child = OwnEngine::spawn(place);
        }
        let finished = &self.steps_run("steps.unfinished.jsonl") | &self.steps_run("steps.jsonl");
        finish(&mut self.command()).ok();
        assert!(self.results() == unbroken.0, "seed {seed} gave other results");
        assert_eq!(&finished & &self.steps_run("steps.jsonl"), BTreeSet::new(), "seed {seed} lost finished work");
        wait_until("no process is left", || processes::under(&self.place.path("disk")).is_empty());
        wait_until("no container is left", || !self.is_in_docker() || self.containers().is_empty());
        struck.then_some(code)
    }
}

fn withstand(faults: &[Fault], count: usize) {
    let mut engine = faults.contains(&Fault::Engine).then(OwnEngine::start);
    let host = engine.as_ref().map_or_else(docker_host, |it| OwnEngine::host(&it.0));
    let (mut unbroken, mut seeds) = (BTreeMap::new(), 1..=4 * count as u64);
    for fault in faults.iter().cycle().take(count) {
        let struck = seeds.find_map(|seed| {
            let trial = Trial::new(*fault, &host);
            let unbroken = unbroken.entry(trial.is_in_docker()).or_insert_with(|| {
                let trial = Trial::new(*fault, &host);
                finish(&mut trial.command()).ok().says("2  accepted");
                Unbroken(trial.results(), trial.commands())
            });
            trial.suffer(seed, unbroken, &mut engine).map(|code| println!("seed {seed}: {fault:?}, exit {code}"))
        });
        assert!(struck.is_some(), "the runs end before their faults");
    }
}

#[test]
fn a_few_faults_change_nothing() {
    withstand(&[Fault::Run, Fault::Worker, Fault::Disk], 3);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn many_faults_change_nothing_in_bubblewrap() {
    withstand(&[Fault::Run, Fault::Worker, Fault::Disk], 150);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn many_faults_change_nothing_in_docker() {
    withstand(&[Fault::RunInDocker, Fault::Container, Fault::Engine], 50);
}
