//! What a task's own image is given: a network, its entry point and its users, in Docker or Apptainer.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::fare;
use crate::support::{Place, docker, docker_host, finish, image, text};

fn outcomes(place: &Place) -> Value {
    place.rows("out/results.jsonl").iter().map(|row| json!([row["agent"], row["outcome"]])).collect()
}

#[test]
fn tests_get_a_network_only_by_the_param() {
    let (place, server) = (Place::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut row = fare::with_image(&place, fare::row(&place));
    let connect = format!(": </dev/tcp/127.0.0.1/{} && python3", server.local_addr().unwrap().port());
    row["eval_script"] = text(&row["eval_script"]).replace("python3", &connect).into();
    place.write("tasks.jsonl", fare::lines(&[row]));
    let line = "run grade --set tasks=tasks.jsonl --set trials=gold --set repeats=1 --out out --sandbox docker";
    place.run(line).exits(1);
    place.run(&format!("{line} --set network=true")).ok();
    assert_eq!(outcomes(&place), json!([["gold", "pass"]]));
}

/// A Harbor task that passes only as its user, and while what its entry point started is running. Gives its image.
fn served_task(place: &Place) -> String {
    let recipe = "RUN mkdir /app && echo 1 >/app/count && chown -R nobody /app\nWORKDIR /app\n\
        ENTRYPOINT [\"sh\", \"-c\", \"sleep 900 & echo $! >/tmp/service; export OWN=1; exec \\\"$@\\\"\", \"sh\"]";
    let check = r#"[ "$(id -un)$(cat count)${OWN:-}" = nobody2 ] && [ -d "/proc/$(cat /tmp/service)" ] && touch count"#;
    let name =
        format!("pipeline-test-served:{}", place.path("").file_name().unwrap().to_string_lossy().replace('.', ""));
    place.write("served/environment/Dockerfile", format!("FROM {}\n{recipe}\n", image()));
    docker(&["build", "--quiet", "--network=none", "--tag", &name, place.path("served/environment").to_str().unwrap()]);
    place
        .write(
            "served/task.toml",
            format!("agent.user = 'nobody'\nverifier.user = 65534\nenvironment.docker_image = '{name}'"),
        )
        .write("served/instruction.md", "Count on.")
        .write("served/solution/solve.sh", "#!/bin/bash\n[ $(id -un) = nobody ] && echo 2 >count")
        .write("served/tests/test.sh", format!("#!/bin/bash\n{check}\necho $((1 - $?)) >/logs/verifier/reward.txt"));
    name
}

#[test]
fn a_harbor_task_keeps_its_entry_point_and_its_users() {
    let place = Place::new();
    served_task(&place);
    place.write("made/agent/served.patch", "--- a/count\n+++ b/count\n@@ -1 +1 @@\n-1\n+2\n");
    place.run("run grade --set tasks=served --set trials=gold,made --set repeats=1 --out out --sandbox docker").ok();
    assert_eq!(outcomes(&place), json!([["agent", "pass"], ["gold", "pass"]]));
}

#[test]
#[ignore = "needs Apptainer; run by tests/run --full"]
fn apptainer_runs_a_tasks_image_and_names_what_it_cannot_give() {
    let place = Place::new();
    let mut row = fare::with_image(&place, fare::row(&place));
    row["image"] = format!("docker-daemon:{}", text(&row["image"])).into();
    place.write("tasks.jsonl", fare::lines(&[row]));
    // With gzip, converting the images would take most of the test's time.
    let variables = [("DOCKER_HOST", docker_host()), ("APPTAINER_MKSQUASHFS_ARGS", "-comp lz4".into())];
    let run = |line: &str| finish(place.command(&format!("{line} --sandbox apptainer")).envs(variables.clone()));
    run("run grade --set tasks=tasks.jsonl --set remove_images=true --out out").ok().says("to pull: 1");
    assert_eq!(outcomes(&place), json!([["gold", "pass"], ["empty", "fail"]]));
    // Each machine converts an image anew, and must take it for the same one.
    run("run --lock out/pipeline.lock --cache other --out again").ok();
    assert_eq!(place.path("cache/pipeline/images").read_dir().unwrap().count(), 0);

    let name = served_task(&place);
    place.replace("served/task.toml", &name, &format!("docker-daemon:{name}"));
    run("run grade --set tasks=served --set trials=gold --out out").exits(1);
    assert_eq!(place.rows("out/results.jsonl")[0]["reason"], "it needs the user nobody, which only Docker can give it");
}
