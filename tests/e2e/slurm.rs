//! A real Slurm of two nodes, started on loopback as the test's own user.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use rustix::process::Signal;

use crate::processes;
use crate::support::{Place, bare, finish, signal, wait_until};

const ON_SLURM: &str = "--executor slurm --cache nodes --slurm shards=2 --slurm time=20 --slurm memory=1G";

struct Cluster {
    place: Place,
    daemons: Vec<Child>,
}

impl Cluster {
    fn start() -> Cluster {
        let mut cluster = Cluster { place: Place::new(), daemons: Vec::new() };
        let ports = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, first, second] = ports.map(|it| it.local_addr().unwrap().port());
        let [user, host] = ["id -un", "hostname -s"].map(|it| finish(bare("sh").args(["-c", it])).ok().stdout);
        let (user, host, dir) = (user.trim(), host.trim(), cluster.place.path("slurm").display().to_string());
        let node = "NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1 RealMemory=4000";
        let settings = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmUser={user}\nSlurmdUser={user}\n\
             AuthInfo=socket={dir}/munge\nCommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nMailProg=/bin/true\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nSlurmdParameters=config_overrides\n\
             StateSaveLocation={dir}/state\nSlurmdSpoolDir={dir}/%n\nSlurmctldPidFile={dir}/pid\nSlurmdPidFile={dir}/%n.pid\n\
             SlurmdTimeout=30\nNodeName=n1 Port={first} {node}\nNodeName=n2 Port={second} {node}\n\
             PartitionName=all Nodes=n1,n2 Default=YES\n"
        );
        cluster.place.write("slurm/slurm.conf", settings).write("slurm/key", format!("{dir:-<64}"));
        std::fs::set_permissions(cluster.place.path("slurm/key"), PermissionsExt::from_mode(0o600)).unwrap();
        cluster.daemon(&format!("munged -F --force --socket={dir}/munge --key-file={dir}/key --pid-file={dir}/munge.pid --seed-file={dir}/seed"));
        wait_until("munge listens", || cluster.place.path("slurm/munge").exists());
        ["slurmctld -D", "slurmd -D -N n1", "slurmd -D -N n2"].into_iter().for_each(|it| cluster.daemon(it));
        wait_until("both nodes are up", || cluster.ask("sinfo -h -o %D,%t").trim() == "2,idle");
        cluster
    }

    fn with_settings(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", self.place.path("slurm/slurm.conf")).current_dir(self.place.path(""));
        command
    }

    fn daemon(&mut self, line: &str) {
        let (program, arguments) = line.split_once(' ').unwrap();
        let log = File::create(self.place.path(&format!("slurm/{}.log", self.daemons.len()))).unwrap();
        let mut command = self.with_settings(bare(format!("/usr/sbin/{program}")));
        self.daemons.push(command.args(arguments.split(' ')).stderr(log).spawn().unwrap());
    }

    fn ask(&self, line: &str) -> String {
        let (program, arguments) = line.split_once(' ').unwrap();
        finish(self.with_settings(bare(program)).args(arguments.split(' '))).stdout
    }

    fn submit(&self, line: &str) -> Child {
        let log = File::create(self.place.path("submitter.log")).unwrap();
        let mut command = self.with_settings(self.place.command(&format!("{line} {ON_SLURM}")));
        command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    #[track_caller]
    fn ends(&self, mut submitter: Child, code: i32) -> String {
        let (status, log) = (submitter.wait().unwrap(), self.place.read("submitter.log"));
        assert_eq!((status.code(), self.ask("squeue -h").as_str()), (Some(code), ""), "{log}");
        log
    }

    /// The process of the shard that runs on the second node, once there is one.
    fn shard_on_second_node(&self) -> u32 {
        let is_it = |id: &u32| {
            let variables = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
            processes::command_line(*id).contains("--job=shards")
                && String::from_utf8_lossy(&variables).contains("SLURMD_NODENAME=n2\0")
        };
        let mut found = None;
        wait_until("a shard works on the second node", || {
            found = processes::under(&self.place.path("")).into_iter().find(is_it);
            found.is_some_and(|it| processes::descendants(it).len() > 1)
        });
        found.unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.ask("scancel --partition=all");
        for daemon in &mut self.daemons {
            let _ = (daemon.kill(), daemon.wait());
        }
        processes::under(&self.place.path("")).into_iter().for_each(|it| _ = processes::kill(it));
    }
}

#[test]
#[ignore = "needs Slurm; run by tests/run --full"]
fn two_nodes_give_one_machines_cases_and_scores_even_if_one_dies() {
    let mut cluster = Cluster::start();
    let construct = "run quickstart --set cases=8 --set depth=1";
    let evaluate = "run evaluate --set benchmark=one --set agents=oracle,nop --set settings=NoEC --set sample=4";
    cluster.place.run(&format!("{construct} --out one")).ok();
    cluster.place.run(&format!("{evaluate} --out one-scores")).ok();
    for (suffix, kills) in [("calm", false), ("struck", true)] {
        for (line, one, file) in [(construct, "one", "cases.jsonl"), (evaluate, "one-scores", "results.jsonl")] {
            let out = format!("{one}-{suffix}");
            let submitter = cluster.submit(&format!("{line} --out {out}"));
            let shard = cluster.shard_on_second_node();
            if kills {
                let step = std::iter::successors(Some(shard), |it| processes::parent(*it))
                    .find(|it| processes::command_line(*it).starts_with("slurmstepd"))
                    .unwrap();
                let node = cluster.daemons.last().unwrap().id();
                [node, step].into_iter().chain(processes::descendants(step)).for_each(|it| _ = processes::kill(it));
            }
            let log = cluster.ends(submitter, 0);
            assert!(log.contains("of 2 done") && log.contains("was lost, and is submitted again") == kills, "{log}");
            let [ours, theirs] = [&*out, one].map(|folder| {
                let mut rows = cluster.place.rows(&format!("{folder}/{file}"));
                rows.iter_mut().for_each(|it| _ = it.as_object_mut().unwrap().remove("seconds"));
                (rows, cluster.place.json(&format!("{folder}/run.json"))["output"].clone())
            });
            assert_eq!(ours, theirs);
            assert!(crate::support::files_under(&cluster.place.path(&out)).keys().all(|it| !it.contains("sqlite")));
            if kills {
                cluster.daemon("slurmd -D -c -N n2");
                cluster.ask("scontrol update nodename=n2 state=resume");
                wait_until("the node is back", || cluster.ask("sinfo -h -o %D,%t").trim() == "2,idle");
            }
        }
    }
}

#[test]
#[ignore = "needs Slurm; run by tests/run --full"]
fn an_experiment_with_child_runs_is_divided_and_repeated() {
    let cluster = Cluster::start();
    let place = &cluster.place;
    place.write("sweep.toml", std::fs::read(crate::support::checkout("examples/depth-sweep.toml")).unwrap());
    cluster.ends(cluster.submit("run sweep.toml --set depths=0,1 --out out"), 0);
    let built = ["1", "2"].map(|shard| place.json(&format!("out/shards/{shard}/run.json"))["children"].clone());
    assert!(built.iter().all(|children| children.as_object().unwrap().len() == 1) && built[0] != built[1]);
    assert_eq!(place.steps_run("out/bugs/1", "test"), [""; 0]);
    place.run("run --lock out/pipeline.lock --out again").ok();
    for list in ["bugs/0/cases.jsonl", "bugs/1/cases.jsonl"] {
        assert_eq!(place.read(&format!("again/{list}")), place.read(&format!("out/{list}")));
    }
    assert_eq!(place.json("again/run.json")["output"], place.json("out/run.json")["output"]);
}

#[test]
#[ignore = "needs Slurm; run by tests/run --full"]
fn a_submitter_cancels_on_ctrl_c_and_another_takes_over_from_a_dead_one() {
    let cluster = Cluster::start();
    let spec = r#"description = ""
        output = "{{ waits | results | map(attribute='stdout') | join }}"
        slurm.partition = "all"
        steps.waits = { uses = "command", each.n = [1, 2], with.run = ["sh", "-c", "until test -e GO; do sleep 0.1; done; printf {{ n }}"] }"#;
    cluster.place.write("s.toml", spec.replace("GO", cluster.place.path("go").to_str().unwrap()));
    let line = "run s.toml --sandbox host --out out";
    let refused = cluster.submit(&format!("{line} --slurm partition=none"));
    assert!(cluster.ends(refused, 3).contains("partition"));

    let first = cluster.submit(line);
    cluster.shard_on_second_node();
    signal(&first, Signal::INT);
    assert!(cluster.ends(first, 130).contains("cancelled"));

    let mut second = cluster.submit(line);
    cluster.shard_on_second_node();
    finish(&mut cluster.with_settings(cluster.place.command(&format!("{line} {ON_SLURM}"))))
        .exits(3)
        .says("another run");
    second.kill().and_then(|()| second.wait()).unwrap();
    let third = cluster.submit(line);
    wait_until("it takes over", || cluster.place.read("submitter.log").contains("2 running"));
    cluster.place.write("go", "");
    assert!(!cluster.ends(third, 0).contains("submitted 2 shards"));
    assert_eq!(cluster.place.json("out/run.json")["output"], "12");
}

#[test]
#[ignore = "needs Slurm; run by tests/run --full"]
fn an_array_that_is_refused_ends_with_slurms_own_message() {
    let cluster = Cluster::start();
    cluster.place.write(
        "s.toml",
        "description = ''\nslurm.shards = 1002\nsteps.all = { each.it = [1, 2], shard = true, value = 1 }",
    );
    let mut command = cluster.with_settings(cluster.place.command("run s.toml --out out --executor slurm"));
    let said = finish(&mut command).exits(3).stderr;
    assert!(
        said.split_once("error: sbatch failed").is_some_and(|(_, end)| end.contains("Invalid job array")),
        "{said}"
    );
}

#[test]
#[ignore = "needs Slurm and Apptainer; run by tests/run --full"]
fn nodes_run_an_image_in_apptainer() {
    let cluster = Cluster::start();
    let steps = "each.it = [1, 2]\nshard = true\nuses = 'command'\nwith = { run = ['ls', '-d', '/.singularity.d'], round = '{{ it }}' }";
    cluster.place.write(
        "s.toml",
        format!("description = ''\nslurm.shards = 2\noutput = '{{{{ ran | results }}}}'\n[steps.ran]\n{steps}"),
    );
    let image = format!("{}/test.sif", crate::support::from_rig("PIPELINE_TEST_APPTAINER"));
    let line = format!("run s.toml --out out --executor slurm --sandbox apptainer --image {image}");
    finish(&mut cluster.with_settings(cluster.place.command(&line))).ok();
    assert_eq!(cluster.place.json("out/run.json")["output"][1]["stdout"], "/.singularity.d\n");
    assert!(cluster.place.steps_run("out", "command").is_empty());
}
