//! Where a sandbox's image comes from: a registry, or the project's own Dockerfile.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::json;

use crate::fare;
use crate::sandboxes::with_script;
use crate::support::{Place, bare, docker, docker_host, finish, image, wait_until};

/// The user `me`, with the password `open-sesame`.
const USERS: &str = "me:$2y$04$AFo8eih/DNH/pzWr2wfqzOhpton8SBSjyQtvcCgd6Tt8V7wLExoXK";
const HELPER: &str = r#"#!/bin/sh
read -r _
echo '{"Username": "me", "Secret": "open-sesame"}'
"#;

struct Stopped(std::process::Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A registry that wants a login, and its address.
fn private_registry(place: &Place) -> (Stopped, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let [storage, users] = ["registry", "users"].map(|name| place.path(name).display().to_string());
    let settings = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp: {{addr: '{address}'}}\n\
         auth: {{htpasswd: {{realm: tests, path: {users}}}}}"
    );
    place.write("registry.yml", settings).write("users", USERS);
    let mut registry = bare("docker-registry");
    registry.arg("serve").arg(place.path("registry.yml")).stdout(Stdio::null()).stderr(Stdio::null());
    let registry = Stopped(registry.spawn().unwrap());
    wait_until("the registry listens", || TcpStream::connect(&address).is_ok());
    (registry, address)
}

/// Leaves a small image, of the test image's shells and their libraries, only in a registry. The folder `stored` has the login.
fn pushed(place: &Place) -> (Stopped, String) {
    let (registry, address) = private_registry(place);
    let name = format!("{address}/shell:1");
    let pack = "tar -chf - /bin/sh /bin/bash /bin/cat /bin/true $(ldd /bin/bash | grep -o '/[^ ]*') 2>/dev/null";
    let import = format!("docker run --rm --network none {} sh -c \"$0\" | docker import - {name}", image());
    finish(bare("sh").args(["-c", &import, pack]).env("DOCKER_HOST", docker_host())).ok();
    let stored = place.path("stored").display().to_string();
    docker(&["--config", &stored, "login", "--username", "me", "--password", "open-sesame", &address]);
    docker(&["--config", &stored, "push", &name]);
    docker(&["rmi", &name]);
    (registry, name)
}

#[test]
fn a_run_counts_its_images_first_and_removes_only_those_that_it_pulled() {
    let place = Place::new();
    let ((_registry, name), row) = (pushed(&place), fare::row(&place));
    let tasks = [("pulled", name.as_str(), "pytest"), ("here", &image(), "pytest"), ("unread", "none", "smoke")]
        .map(|(id, image, log)| fare::changed(&row, json!({ "instance_id": id, "image": image, "log_parser": log })));
    place.write("tasks.jsonl", fare::lines(&tasks));
    let has = |image: &str| !docker(&["images", "--quiet", image]).is_empty();
    for removes in [true, false] {
        let line =
            format!("run grade --set tasks=tasks.jsonl --set remove_images={removes} --out out --sandbox docker");
        let said = finish(place.command(&line).env("DOCKER_CONFIG", place.path("stored"))).exits(1).stderr;
        let count = "2 of 3 tasks can be graded; images needed: 2, to pull: 1\n  1 cannot: no log format reads `smoke`";
        assert!(said.split_once(count).is_some_and(|(_, later)| later.contains("pulling")), "{said}");
        assert_eq!([has(&name), has(&image())], [!removes, true]);
    }
    docker(&["rmi", "--force", &name]);
}

#[test]
fn a_missing_image_is_pulled_with_the_stored_login_or_a_helpers() {
    let place = with_script("echo pulled");
    let (_registry, name) = pushed(&place);
    place.write("helped/config.json", r#"{"credsStore": "mine"}"#).write("bin/docker-credential-mine", HELPER);
    finish(bare("chmod").arg("+x").arg(place.path("bin/docker-credential-mine"))).ok();
    let run = |settings: &str| {
        let mut command = place.command(&format!("run s.toml --out out --sandbox docker --image {name}"));
        command.env("DOCKER_CONFIG", place.path(settings)).env("HOME", place.path("")).env("PATH", place.path("bin"));
        finish(&mut command)
    };
    run("none").exits(3).says("cannot pull");
    for settings in ["stored", "helped"] {
        run(settings).ok().says("pulling");
        docker(&["rmi", &name]);
        assert_eq!(place.json("out/run.json")["output"][0]["stdout"], "pulled\n");
    }
    assert!(!place.read("out/pipeline.log").contains("open-sesame"));
}

#[test]
fn a_project_runs_in_its_own_dev_container() {
    let place = with_script("cat /greeting");
    place.replace("toolchains/shell.toml", "tools = []", "tools = []\ncontainer = '.devcontainer/devcontainer.json'");
    place
        .write("project/.devcontainer/devcontainer.json", "// Ours.\r\n{ \"build\": { \"dockerfile\": \"Dev\" } }")
        .write("project/.devcontainer/Dev", format!("FROM {}\nCOPY greeting /\n", image()))
        .write("project/.devcontainer/greeting", "hello");
    place.run("run s.toml --out out --sandbox docker").ok();
    assert_eq!(place.json("out/run.json")["output"][0]["stdout"], "hello");
    place.run("run s.toml --sandbox bubblewrap").exits(3).says("devcontainer.json needs an image");
}

#[test]
fn falling_back_to_the_host_says_why_each_sandbox_failed() {
    let place = with_script("true");
    let ran = finish(place.command("run s.toml --out out").env("PATH", place.path("nothing")));
    ran.ok().says("isolates nothing").says("no-engine.sock").says("`bwrap` is not on the PATH");
}
