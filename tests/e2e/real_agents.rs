//! The five real agent programs, each told by the scripted server to write a witness. No score here is a model's.

use serde_json::json;

use crate::cheats::{HONEST, WITNESS, one_case, test_class};
use crate::scripted::{KEY, PRICES, Server};
use crate::support::{Place, finish, from_rig};
use crate::tool_calls::running;

#[test]
#[ignore = "needs the agents' image; run by tests/run --full"]
fn each_writes_a_witness_that_is_graded_and_metered() {
    let (place, docker) =
        (Place::new(), format!("--sandbox docker --image {}", from_rig("PIPELINE_TEST_AGENTS_IMAGE")));
    one_case(&place, &docker);
    // The agent's own shell must find the project's tools.
    let command = format!("command -v mvn && printf %s '{}' > {WITNESS}", test_class(HONEST).replace('\n', " "));
    let speakers = [("openai", "codex"), ("anthropic", "claude-code")]
        .map(|(protocol, own)| ["opencode", "openhands", "mini-swe-agent", own].map(|agent| (protocol, agent)));
    for (protocol, agent) in speakers.concat() {
        let command = command.clone();
        let server = Server::serve(move |request, _| running(&command, request));
        server.provide(&place, protocol, &format!("key_variable = 'LOCAL_KEY'\n{PRICES}"));
        let (sets, out) = (
            format!("--set agents={agent}:local/m --set settings=WithEC --set attempts=1"),
            format!("{agent}-{protocol}"),
        );
        let line = format!("run evaluate --library lib --set benchmark=bench {sets} --out {out} {docker}");
        finish(place.command(&line).env("LOCAL_KEY", KEY)).ok();
        let (row, requests) = (place.rows(&format!("{out}/results.jsonl")).remove(0), server.requests());
        let transcript = place.read(&format!("{out}/{}", row["transcripts"][0].as_str().unwrap()));
        assert_eq!(row["outcome"], "pass", "{out}: {row}\n{transcript}");
        assert!(transcript.contains("command -v mvn") && requests.len() >= 2, "{out}: {transcript}");
        assert_eq!(row["tokens"], json!({ "input": 1000 * requests.len(), "output": 100 * requests.len() }), "{out}");
        assert!(
            requests.iter().any(|it| it.body.to_string().contains("Stock.take (Stock.java)")),
            "{out} lacks the task"
        );
        assert!(requests.iter().all(|it| it.body["model"] == "m" && it.headers.values().any(|it| it.ends_with(KEY))));
    }
    place.assert_nowhere(KEY);
}
