//! The real Harbor with one of its installed agents, and verifiers. No reward here is a model's.

use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use super::{GRADE, benchmark, peer};
use crate::fare::{self, lines};
use crate::scripted::{KEY, Server};
use crate::support::{Place, bare, checkout, docker, files_under, finish, from_rig, image, text};
use crate::tool_calls::running;

/// Where the side-car passes requests on to the scripted server.
const MODEL: &str = "http://127.0.0.1:8080/v1";

/// Lets the side-car reach a server through a socket in `shared`.
fn share(place: &Place, server: &Server) {
    server.provide(place, "openai", "");
    let provider: Value = toml::from_str(&place.read("lib/providers/local.toml")).unwrap();
    let address = text(&provider["url"]).split('/').nth(2).unwrap().to_owned();
    let listener = UnixListener::bind(place.write("shared/policies", "").path("shared/model.sock")).unwrap();
    std::thread::spawn(move || {
        for mut agent in listener.incoming().flatten() {
            let mut model = TcpStream::connect(&address).unwrap();
            let (mut from_agent, mut to_model) = (agent.try_clone().unwrap(), model.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from_agent, &mut to_model));
            std::thread::spawn(move || std::io::copy(&mut model, &mut agent).and(agent.shutdown(Shutdown::Both)));
        }
    });
}

/// Runs a job of one trial. Gives its reward, and the policies of the agent's container and of the verifier's.
fn run_job(place: &Place, name: &str, arguments: &str) -> (Value, [Vec<String>; 2]) {
    let side_car = json!({
        "image": image(), "network_mode": "none", "command": ["network-policy"], "stop_grace_period": "0s",
        "environment": {
            "CONTAINER": "${COMPOSE_PROJECT_NAME}",
            "FIRST_POLICY": "${EGRESS_CONTROL_INITIAL_NETWORK_MODE} ${EGRESS_CONTROL_INITIAL_ALLOWED_HOSTS:-}",
        },
        "volumes": [
            format!("{}:/shared", place.path("shared").display()),
            format!("{}:/usr/local/bin/network-policy:ro", checkout("tests/peers/side_car.py").display()),
        ],
        "healthcheck": { "test": ["CMD", "test", "-f", "/tmp/ready"], "interval": "1s", "retries": 120 },
    });
    place.write(
        "side-car.json",
        json!({ "services": { "harbor-docker-egress-control-sidecar": side_car } }).to_string(),
    );
    place.write("shared/policies", "");
    let mut harbor = peer(place, "harbor");
    harbor.env("PYTHONPATH", checkout("tests/peers")).env("PYTHONDONTWRITEBYTECODE", "1");
    harbor.env("SIDE_CAR_COMPOSE", place.path("side-car.json"));
    harbor.envs([("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", MODEL)]);
    let line = format!("run --env unfiltered_docker:UnfilteredDocker -o jobs --job-name {name} {arguments}");
    finish(harbor.args(line.split_whitespace())).ok();

    let mut files = files_under(&place.path(&format!("jobs/{name}"))).into_iter();
    let (_, result) = files.find(|(path, _)| path.ends_with("/result.json")).unwrap();
    let result: Value = serde_json::from_slice(&result).unwrap();
    assert_eq!(result["exception_info"], Value::Null);
    let log = place.read("shared/policies");
    let policies = [false, true].map(|of_verifier| {
        let entries = log.lines().map(|line| line.split_once(": ").unwrap());
        entries.filter(|entry| entry.0.contains("verifier") == of_verifier).map(|entry| entry.1.to_owned()).collect()
    });
    (result["verifier_result"]["rewards"]["reward"].clone(), policies)
}

#[test]
#[ignore = "needs Harbor and the agents' image; run by tests/run --full"]
fn an_installed_agent_is_allowed_only_its_model_and_earns_the_reward() {
    let place = Place::new();
    let case = benchmark(&place, 1).remove(0);
    let agents = from_rig("PIPELINE_TEST_AGENTS_IMAGE");
    place.run(&format!("export bench --format harbor --goal fix --image {agents} --out tasks --sandbox docker")).ok();
    let fix = place.read(&format!("tasks/{}/solution/solution.patch", text(&case["id"])));
    let command = format!("printf %s '{}' | git apply", fix.replace('\'', r"'\''"));
    let server = Server::serve(move |request, _| running(&command, request));
    share(&place, &server);

    let agent = "-a mini-swe-agent -m openai/m --ak skip_install=true --ae LITELLM_LOCAL_MODEL_COST_MAP=True";
    let (reward, policies) = run_job(&place, "whole", &format!("-p tasks {agent}"));
    assert_eq!(reward, 1.0);
    assert_eq!(json!(policies), json!([["no-network", "allow 127.0.0.1", "deny-all"], ["no-network"]]));
    let statement = place.read(&format!("tasks/{}/instruction.md", text(&case["id"])));
    let opening = json!(statement.lines().next().unwrap()).to_string();
    assert!(server.requests()[0].body.to_string().contains(opening.trim_matches('"')));
}

#[test]
#[ignore = "needs Harbor and the agents' image; run by tests/run --full"]
fn a_half_fix_earns_its_share_and_is_no_pass() {
    let place = Place::new();
    let row = fare::row(&place);
    let tests = "from fare import fare\n\n\ndef test_six():\n    assert fare(6) == 0\n\n\ndef test_old():\n    assert fare(70) == 0\n";
    let changes = json!({
        "patch": fare::patch(&place, &[("fare.py", &fare::CODE.replace("age < 6", "age <= 6 or age > 65"))]),
        "test_patch": fare::patch(&place, &[("tests/test_free.py", tests)]),
        "F2P": ["tests/test_free.py::test_six", "tests/test_free.py::test_old"], "P2P": fare::PASSING,
        "image_name": "pipeline-test-fare-agents:1",
    });
    let [_, polybench, ..] = fare::in_other_formats(&place, &row);
    let base = from_rig("PIPELINE_TEST_AGENTS_IMAGE");
    place.write("Dockerfile", format!("FROM {base}\nCOPY fare /testbed\nWORKDIR /testbed\n"));
    docker(&["build", "--network=none", "--tag", &text(&changes["image_name"]), place.path("").to_str().unwrap()]);
    place.write("rows.jsonl", lines(&[fare::changed(&polybench, changes)]));
    place.run("export rows.jsonl --format harbor --out tasks --sandbox docker").ok();
    let server = Server::serve(|request, _| running("sed -i 's/age < 6/age <= 6/' fare.py", request));
    share(&place, &server);

    let agent = "-a codex -m openai/m --allow-environment-host packages.invalid";
    let (reward, policies) = run_job(&place, "half", &format!("-p tasks {agent}"));
    assert_eq!(reward, 0.5);
    let of_agent = ["allowlist packages.invalid", "allow 127.0.0.1", "allow packages.invalid"];
    assert_eq!(json!(policies), json!([of_agent, ["no-network"]]));

    place.run("export rows.jsonl --format harbor --network install --out tasks --sandbox docker").ok();
    let (reward, policies) = run_job(&place, "oracle", "-p tasks -a oracle");
    assert_eq!(json!([reward.as_f64(), policies]), json!([1.0, [["public", "deny-all", "allow-all"], ["no-network"]]]));

    place.run(&format!("{GRADE} --set tasks=tasks --set trials=jobs")).ok();
    let verdicts = place.rows("out/results.jsonl").into_iter().map(|row| json!([row["recorded"], row["outcome"]]));
    assert_eq!(verdicts.collect::<Value>(), json!([[false, "fail"], [true, "pass"]]));
}

#[test]
#[ignore = "needs verifiers; run by tests/run --full"]
fn verifiers_loads_the_tasks_that_have_an_image() {
    let place = Place::new();
    let id = text(&benchmark(&place, 1)[0]["id"]);
    let load = |folder: &str| {
        let mut python = bare(format!("{}/bin/python", from_rig("PIPELINE_TEST_VERIFIERS")));
        python.current_dir(place.path("")).env("HOME", place.path("")).env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
        // It takes a data set that is in its cache as downloaded.
        let cached = place.path(&format!(".cache/harbor/{folder}"));
        std::fs::create_dir_all(cached.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(place.path(folder), cached).unwrap();
        finish(python.arg(checkout("tests/peers/load_in_verifiers.py")).arg(folder))
    };
    place.run("export bench --format harbor --out tasks --sandbox docker").ok();
    let (loaded, images) = (load("tasks").ok().stdout, place.read("tasks/images.txt"));
    let expected = [id.clone(), format!("{id}-witness")].into_iter().zip(images.lines()).map(|(name, line)| {
        let container = json!({ "image": line.split(' ').next(), "hosts": [] });
        let prompt = place.read(&format!("tasks/{name}/instruction.md"));
        json!({ "prompt": prompt.trim(), "agent": container, "verifier": container })
    });
    let loaded: Vec<Value> = loaded.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((loaded.len(), loaded), (2, expected.collect()));

    place.run("export bench --format harbor --build none --out plain --sandbox docker").ok();
    load("plain").exits(1).says("needs a pullable docker_image");
}
