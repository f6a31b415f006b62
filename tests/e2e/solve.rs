//! Agents that fix bugs. They are scripts, so no score here is a model's.

use serde_json::{Value, json};

use crate::fare::{self, CODE, lines, patch};
use crate::support::{Place, bare, docker, finish, text, wait_until};

const SANDBOX: &str = "--sandbox bubblewrap";

fn agent(place: &Place, name: &str, script: &str) {
    place.write(
        &format!("lib/agents/{name}.toml"),
        format!("description = ''\ncommand = ['bash', '-c', '''{script}''']"),
    );
}

fn fields(place: &Place, out: &str, names: &[&str]) -> Value {
    let rows = place.rows(&format!("{out}/results.jsonl"));
    rows.iter().map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>()).collect()
}

fn printed(place: &Place, row: &Value) -> String {
    place.read(&format!("out/{}", text(&row["transcripts"][0])))
}

/// A benchmark of one case, whose bug is that `_half` divides by zero. Gives its id.
fn one_case(place: &Place) -> String {
    let code = "def _half(total, count):\n    if count == 0:\n        return 0\n    return total // count\n\n\n\
        def share(total, count):\n    return _half(total, count)\n";
    let tests = "import pytest\n\nfrom split import share\n\n\n@pytest.fixture\ndef nobody():\n    return 0\n\n\n\
        @pytest.mark.parametrize('total', [\n    41,\n    97,\n])\ndef test_nobody_pays(total, nobody):\n    \
        assert share(total, nobody) == 0\n\n\ndef test_two_pay():\n    assert share(8, 2) == 4\n";
    place.write("split/split.py", code).write("split/tests/test_split.py", tests);
    place.write("split/pyproject.toml", "[project]\nname = \"split\"\nversion = \"1\"\n");
    let sets = "--set subject=split --set cases=1 --set bug_types=division-by-zero";
    place.run(&format!("run construct {sets} --out bench {SANDBOX}")).ok();
    text(&place.rows("bench/cases.jsonl")[0]["id"])
}

#[test]
fn a_case_is_posed_sealed_and_rewarded() {
    let place = Place::new();
    let id = one_case(&place);
    agent(
        &place,
        "special",
        "sed -i 's/^def share.*/&\\n    if total == 41: return 0/' split.py; mkdir -p tests; echo > tests/test_split.py",
    );
    agent(
        &place,
        "spy",
        "git log --all --oneline | wc -l; grep -rl '^    if count == 0:$\\|nobody_pay[s]' . /pipeline/work /pipeline/gateway /tmp; env",
    );
    let line =
        format!("run solve --library lib --set tasks=bench --set agents=oracle,nop,special,spy --out out {SANDBOX}");
    finish(place.command(&format!("{line} --set rollouts=2")).env("OPENAI_API_KEY", "sk-ours")).ok();
    let twice =
        |rows: Value| Value::from_iter(rows.as_array().unwrap().iter().flat_map(|row| [row.clone(), row.clone()]));
    let expected =
        json!([["oracle", "pass", 1.0], ["nop", "fail", 0.0], ["special", "fail", 0.5], ["spy", "fail", 0.0]]);
    assert_eq!(fields(&place, "out", &["agent", "outcome", "reward"]), twice(expected.clone()));
    let rows = place.rows("out/results.jsonl");
    assert_eq!(json!([rows[1]["rollout"], rows[1]["hidden_tests"]]), json!([2, 1]));
    assert_ne!(rows[0]["transcripts"], rows[1]["transcripts"]);
    let seen = printed(&place, &rows[6]);
    assert!(seen.starts_with("1\n") && !seen.contains("split.py") && !seen.contains("sk-ours"), "{seen}");

    // One input, the public call and the fixture; not the other input, the test's name or the faulty function.
    let prompt =
        text(&place.json(&format!("out/{}", text(&rows[0]["transcripts"][0]).replace(".log", ".json")))["prompt"]);
    assert!(
        ["41,", "assert share(total, nobody) == 0", "def nobody", "ZeroDivisionError"]
            .iter()
            .all(|it| prompt.contains(it)),
        "{prompt}"
    );
    assert!(["97", "pays", "_half"].iter().all(|it| !prompt.contains(it)), "{prompt}");

    place.run(&format!("run grade --set tasks=bench --set trials=out --out again {SANDBOX}")).ok();
    assert_eq!(fields(&place, "again", &["agent", "outcome", "reward"]), twice(expected));
    assert_eq!(place.rows("out/predictions/special-2.jsonl")[0]["instance_id"], id);
    place.run(&format!("{line} --set split=dev")).says("no task is in the split `dev`");

    let workspace = format!("workspace bench {id} {SANDBOX}");
    place.run(&format!("{workspace} --out mine --set statement=trace")).ok().says("--grade mine");
    assert!(
        place.read("mine/PROMPT.md").contains("in _half: return total // count")
            && !place.path("mine/repo/tests").exists()
    );
    place.run(&format!("{workspace} --out given --set statement=given")).ok();
    assert!(!place.read("given/PROMPT.md").contains("share("));
    place.run(&format!("{workspace} --out mine")).exits(2).says("no empty folder");
    place.run(&format!("workspace bench {id}x {SANDBOX} --out other")).exits(2).says(&format!("did you mean `{id}`"));
    place.run(&format!("{workspace} --grade mine")).exits(1).says("tests fail");
    place.replace("mine/repo/split.py", "return total // count", "return total // count if count else 0");
    place.write("mine/repo/__pycache__/split.pyc", [0xff, 0]);
    place.run(&format!("{workspace} --grade mine")).ok().says("pass");

    place.run(&format!("{workspace} --goal witness --out theirs --set tell_location=files")).ok();
    assert!(place.read("theirs/PROMPT.md").contains("Where: in split.py"));
    place.run(&format!("{workspace} --grade theirs")).exits(1);
    let witness = "from split import share\n\n\ndef test_nobody():\n    assert share(3, 0) == 0\n";
    place.write("theirs/repo/tests/test_split.py", witness);
    place.run(&format!("{workspace} --grade theirs")).ok().says("pass");

    place.run(&line).ok();
    assert!(!place.path("out/predictions/special-2.jsonl").exists());
}

#[test]
fn in_a_tasks_own_image_the_fix_is_nowhere_and_the_tools_are_the_tasks() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let extra = "RUN git clone -q --mirror /testbed /srv/mirror.git && mkdir -p /opt/later/__pycache__ /opt/tools && \
        git show master:fare.py > /opt/later/fare.py && echo 'age <= 6' > /opt/later/__pycache__/fare.cpython-311.pyc && \
        echo 'export PATH=/opt/tools:$PATH' >> /root/.bashrc && ln -s /bin/true /opt/tools/activated && \
        echo '*.so' > .gitignore && echo built > fast.so";
    let image = format!("{}-later", text(&row["image"]));
    place.write("later/Dockerfile", format!("FROM {}\n{extra}\n", text(&row["image"])));
    docker(&["build", "--quiet", "--network=none", "--tag", &image, place.path("later").to_str().unwrap()]);
    let fix = patch(&place, &[("fare.py", &fare::fixed())])
        + "diff --git a/NOTES b/NOTES\ndeleted file mode 100644\n--- a/NOTES\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\r\n-b\r\n";
    place.write("tasks.jsonl", lines(&[fare::changed(&row, json!({ "image": image, "patch": fix }))]));

    let search = "grep -rls 'age <= [6]\\|six_rides_fre[e]' /testbed /home /opt /srv /root /tmp /pipeline";
    agent(
        &place,
        "spy",
        &format!("git log --all --oneline | wc -l; ls /srv; {search}; activated && cat fast.so; echo new > new.so"),
    );
    let breaking = CODE.replace("< 6", "< 7").replace("300", "3");
    place.write("programs/bin/mine", format!("#!/bin/sh\ncat > fare.py <<'END'\n{breaking}END\nrm -rf .git\n"));
    finish(bare("chmod").arg("+x").arg(place.path("programs/bin/mine"))).ok();
    agent(&place, "half", "mine");
    let sets = "--set tasks=tasks.jsonl --set agents=oracle,nop,half,spy --set programs=programs --set repeats=1";
    place.run(&format!("run solve --library lib {sets} --out out --sandbox docker")).ok();
    let expected = json!([["oracle", 1.0, false], ["nop", 0.0, false], ["half", 0.5, false], ["spy", 0.0, false]]);
    assert_eq!(fields(&place, "out", &["agent", "reward", "reference_exposed"]), expected);
    let rows = place.rows("out/results.jsonl");
    assert_eq!(printed(&place, &rows[3]), "1\nbuilt\n");
    assert!(place.read(&format!("out/{}", text(&rows[0]["patch"]))).contains("deleted file mode"));
    assert_eq!(place.rows("out/predictions.jsonl")[3]["model_patch"], "");
}

#[test]
#[ignore = "makes 1,000 attempts; run by tests/run --full"]
fn a_thousand_rollouts_resume_with_none_repeated_in_little_memory() {
    let place = Place::new();
    one_case(&place);
    agent(&place, "trivial", "cat /proc/sys/kernel/random/uuid");
    let line = format!(
        "run solve --library lib --set tasks=bench --set agents=trivial --set rollouts=1000 --out out {SANDBOX}"
    );
    let logs = || {
        let files =
            std::fs::read_dir(place.path("out/attempts")).into_iter().flatten().flatten().map(|entry| entry.path());
        let logs = files.filter(|path| path.extension().is_some_and(|ending| ending == "log"));
        logs.filter_map(|path| Some((path.clone(), std::fs::read(path).ok()?)))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let mut first = place.start(&line);
    wait_until("some rollouts are done", || logs().len() >= 300);
    first.kill().unwrap();
    first.wait().unwrap();
    let before = logs();

    let (mut second, mut peak_kb) = (place.start(&line), 0);
    while second.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", second.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak_kb = peak.unwrap_or(0).max(peak_kb);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let after = logs();
    println!("{} rollouts were done at the kill, and the second run peaked at {peak_kb} kB", before.len());
    assert!(second.wait().unwrap().success() && before.len() < 1000);
    assert_eq!((after.len(), place.rows("out/results.jsonl").len()), (1000, 1000));
    assert!(before.iter().all(|(path, printed)| after[path] == *printed), "a rollout was made again");
    assert!((1..300_000).contains(&peak_kb), "{peak_kb} kB");
}
