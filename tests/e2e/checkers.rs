//! The verifier of checkers, with real clang. The agent only hands in a plugin.

use serde_json::{Value, json};

use crate::c_projects::in_c_image;
use crate::scripted::{Server, says};
use crate::support::{Place, bare, checkout, finish, text};

const TEST: &str = "if (!is_freed)";

fn verify(place: &Place, instead_of_test: &str, sets: &str) -> Value {
    let sound = std::fs::read_to_string(checkout("examples/checkers/use-after-free/checker.cpp")).unwrap();
    let names =
        "const SourceManager &sources = context.getSourceManager(); const SourceLocation at = access->getBeginLoc();";
    let source = format!("{{% raw %}}{}{{% endraw %}}", sound.replace(TEST, &format!("{names} {instead_of_test}")));
    let command = "['sh', '-c', 'mkdir -p new-checker && cp $HOME/checker.cpp new-checker']";
    place.write(
        "lib/agents/script.toml",
        format!("description = ''\ncommand = {command}\nfiles.'checker.cpp' = {}", json!(source)),
    );
    let line = format!(
        "run synthesize-checker --library lib --set analyzer=csa --set agent=script --set attempts=1 {sets} --out out"
    );
    place.run(&format!("{line} {}", in_c_image())).ok();
    place.json("out/run.json")["output"].clone()
}

#[test]
#[ignore = "builds nine plugins; run by tests/run --full"]
fn a_sound_plugin_passes_and_each_unsound_one_fails_at_its_gate() {
    let place = Place::new();
    place.copy("examples/playlist", "playlist");
    place
        .run(&format!(
            "run construct --set subject=playlist --set bug_types=use-after-free --set cases=3 --out bench {}",
            in_c_image()
        ))
        .ok();
    let case =
        place.rows("bench/cases.jsonl").into_iter().find(|it| it["location"]["function"] == "playlist_remove").unwrap();
    let sets = format!("--set benchmark=bench --set case={}", text(&case["id"]));

    let sound = verify(&place, TEST, &sets);
    assert_eq!(
        json!([sound["accepted"], sound["alerts_on_clean"], sound["unseen_cases"], sound["unseen_found"]]),
        json!([true, 0, 2, 2])
    );
    assert!(place.read("out/checker/checker.cpp").contains("custom.UseAfterFree"));

    let on_its_line = format!(
        "if (!is_freed || sources.getSpellingLineNumber(at) != {})",
        case["location"]["line"].as_u64().unwrap() + 1
    );
    let noisy = "if (!is_freed && !sources.getFilename(at).ends_with(\"tags.c\"))";
    for (test, reason) in [
        ("this is not C++", "does not build"),
        ("__builtin_trap();", "makes the scan fail"),
        ("", "does not find the bug"),
        ("if (false)", "still reports after the fix"),
        (noisy, "raises too many alerts on the clean project"),
        (
            "if (!is_freed || strncmp(sources.getCharacterData(at), \"song\", 4) != 0)",
            "stops working when locals are renamed",
        ),
        (&on_its_line, "stops working when lines are shifted"),
        (
            "if (!is_freed || !sources.getFilename(at).ends_with(\"playlist.c\"))",
            "stops working when the file is moved",
        ),
    ] {
        assert_eq!(verify(&place, test, &sets)["reason"], reason, "{test}");
    }

    // A model's labels can excuse alerts, and its judgment can refuse. These are scripted.
    let server =
        Server::start(|prompt, _| says(json!({ "rationale": "", "real": prompt.contains("tag_"), "sound": false })));
    server.provide(&place, "openai", "");
    let judged = verify(&place, noisy, &format!("{sets} --set triage=local/m --set judge=local/m"));
    assert_eq!(judged["reason"], "is model-labelled unsound");

    // The same bug, as a repository's fix commit.
    let git = |arguments: &[&str]| {
        let identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"];
        finish(bare("git").env_remove("HOME").current_dir(place.path("playlist")).args(identity).args(arguments)).ok();
    };
    let patch = format!("../bench/{}", text(&case["patch"]));
    let commands: [&[&str]; 6] = [
        &["init"],
        &["apply", &patch],
        &["add", "."],
        &["commit", "-mBug"],
        &["apply", "-R", &patch],
        &["commit", "-amFix"],
    ];
    commands.into_iter().for_each(git);
    assert_eq!(verify(&place, TEST, "--set fix=./playlist@HEAD")["accepted"], true);
}
