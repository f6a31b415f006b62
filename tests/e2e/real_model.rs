//! The model step against llama.cpp and a small model. It shows the protocols, and nothing of what a good model does.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::fare::{self, lines};
use crate::scripted::{PROTOCOLS, provide};
use crate::support::{Place, bare, from_rig, text, wait_until};

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn llama() -> (Stopped, u16) {
    let (home, port) =
        (from_rig("PIPELINE_TEST_LLAMA"), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let mut server = bare(format!("{home}/bin/llama-server"));
    server.args(["-m", &format!("{home}/model.gguf"), "--host", "127.0.0.1", "--port", &port.to_string()]);
    let server = server.args(["-c", "2048", "-t", "1", "--offline"]).stdout(Stdio::null()).stderr(Stdio::null());
    let server = Stopped(server.spawn().unwrap());
    wait_until("llama.cpp listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    (server, port)
}

const SPEC: &str = r#"
output = "{{ [plain, cut, long, shaped] }}"
[steps]
plain = { uses = "model", with = { model = "local/m", prompt = "Name the capital of France, in one word.", options.temperature = 0 } }
cut = { uses = "model", with = { model = "local/m", prompt = "Tell a long story.", max_tokens = 3 } }
long = { uses = "model", with = { model = "local/m", prompt = "{{ 'one two ' * 5000 }}" } }
[steps.shaped]
uses = "model"
with.model = "local/m"
with.prompt = "Is snow cold?"
with.max_tokens = 60
with.options.temperature = 0
with.schema = { type = "object", required = ["yes"], properties.yes.type = "boolean", additionalProperties = false }
"#;

#[test]
#[ignore = "needs a model; run by tests/run --full"]
fn llama_cpp_answers_on_both_protocols() {
    let (_server, port) = llama();
    for protocol in PROTOCOLS {
        let place = Place::new();
        provide(&place, port, protocol, "concurrency = 1\ntakes_schema = true\nretries = 9");
        let answers = place.output_of(SPEC, "--library lib");
        assert_eq!([0, 1, 2].map(|it| text(&answers[it]["status"])), ["ok", "truncated", "too-long"], "{protocol}");
        assert!(text(&answers[0]["text"]).contains("Paris"), "{answers}");
        assert!(place.json("out/run.json")["tokens"]["output"].as_u64() > Some(3));
        // Only Chat Completions holds the model to a schema. Elsewhere its answer may be refused, but never misread.
        let shaped = &answers[3];
        assert_eq!(shaped["ok"], json!(shaped["value"]["yes"].is_boolean()));
        assert!(shaped["ok"] == true || protocol == "anthropic", "{shaped}");
    }
}

#[test]
#[ignore = "needs a model; run by tests/run --full"]
fn reproducing_with_a_model_that_is_not_up_to_it_ends_cleanly() {
    let ((_server, port), place) = (llama(), Place::new());
    provide(&place, port, "openai", "concurrency = 1\nretries = 9");
    place.write("tasks.jsonl", lines(&[fare::with_image(&place, fare::row(&place))]));
    let sets = "--set model=local/m --set versions=default,simple --set rounds=2 --set max_tokens=100 --set options={temperature=0}";
    place.run(&format!("run reproduce --library lib --set tasks=tasks.jsonl {sets} --sandbox docker --out out")).ok();
    let test = place.rows("out/tests.jsonl").remove(0);
    assert!(
        test["unusable"].as_u64() > Some(0) && test["notes"].to_string().contains("the answer is unusable"),
        "{test}"
    );
    assert!(place.rows("out/results.jsonl").iter().all(|it| it["outcome"] == "fail"));
}
