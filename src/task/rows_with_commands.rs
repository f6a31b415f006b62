//! Rows whose harness makes the test script from several columns: SWE-bench Pro, SWE-rebench and SWE-bench-Live.

use std::path::Path;

use anyhow::{Context, Result};

use super::import::text_in;
use super::rows::{LISTS, Row, common, with_lists};
use super::script::{here_document, marked};
use super::{Format, Task};
use crate::formats::{diff, lists};
use crate::source::{Json, plain};
use crate::template::quoted;
use crate::text::regex;

/// The log format of a script that ends with the results of the task's own parser.
const PARSED: &str = "parsed-results";
/// The log is for people, so none of its lines may look like the parser's results.
const SHOW_LOGS: &str = r#"awk '{ print "| " $0 }'"#;
const PYTHON: &str = r#""$(command -v python || command -v python3 || echo python3)""#;
const CALL_PARSER: &str = r#"
import json, sys
scope = {"re": __import__("re"), "json": json}
exec(open("/tmp/parser.py", encoding="utf-8").read(), scope)
results = scope["parser"](open("/tmp/tests.log", encoding="utf-8", errors="replace").read())
print("\n" + json.dumps({"tests": [{"name": name, "status": status} for name, status in results.items()]}))
"#;
/// Files of a test patch that SWE-rebench does not give to the test command.
const DATA_ENDINGS: [&str; 11] =
    [".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml"];

/// One command, or a list of them.
fn commands(value: &Json) -> Vec<String> {
    lists::read(value).unwrap_or_else(|| vec![plain(value)])
}

fn column(row: &Row, name: &str) -> Json {
    row.0.get(name).cloned().unwrap_or_default()
}

/// Its test scripts are in its harness's repository, and not in its rows.
pub fn pro(row: &mut Row, file: &Path) -> Result<Task> {
    let names = if row.has_value("fail_to_pass") { ["fail_to_pass", "pass_to_pass"] } else { LISTS };
    let mut task = common(row, Format::SweBenchPro).and_then(|task| with_lists(row, task, names))?;
    for (heading, name) in [("Requirements", "requirements"), ("New interfaces introduced", "interface")] {
        let text = row.optional(name);
        if !text.is_empty() {
            task.statement += &format!("\n\n{heading}:\n{text}");
        }
    }
    task.language = match row.optional("repo_language").to_lowercase().as_str() {
        "js" => "javascript".into(),
        "ts" => "typescript".into(),
        other => other.into(),
    };
    (task.environment.workdir, task.environment.log) = ("/app".into(), PARSED.into());
    let tag = row.optional("dockerhub_tag");
    if tag.is_empty() {
        let reason = "it has no `dockerhub_tag`: get the Parquet file of ScaleAI/SWE-bench_Pro from Hugging Face";
        task.environment.unsupported = Some(reason.into());
        return Ok(task);
    }
    task.environment.image = format!("jefzda/sweap-images:{}", tag.trim());

    let Some([run, parser]) = scripts_of_pro(&task, file)? else {
        task.environment.unsupported = Some(
            "its test scripts are missing: put the folder run_scripts of github.com/scaleapi/SWE-bench_Pro-os beside the data set"
                .into(),
        );
        return Ok(task);
    };
    let selected = lists::read(&column(row, "selected_test_files_to_run"));
    let selected = selected.context("`selected_test_files_to_run` is not a list")?.join(",");
    let mut set_up = String::from("mkdir -p /workspace\n");
    set_up += &here_document("cat > /workspace/run_script.sh", &run);
    set_up += &here_document("cat > /workspace/parser.py", &parser);
    set_up += "cd /app\n";
    // Its harness takes the tests from the image's history. Only a patch that lacks some of them needs that.
    if task.test_patch.is_empty() || task.test_patch.contains("\nBinary files ") {
        let commands = plain(&column(row, "before_repo_set_cmd"));
        // If that failed in silence, the old tests would run.
        set_up.extend(commands.trim().lines().last().map(|line| format!("{} || exit", line.trim_end_matches(';'))));
    }
    let argument = if selected.is_empty() { selected } else { quoted(&selected) };
    let logs = "/workspace/stdout.log /workspace/stderr.log";
    let tests = format!(
        "bash /workspace/run_script.sh {argument} > /workspace/stdout.log 2> /workspace/stderr.log\n\
         {SHOW_LOGS} {logs}\n\
         rm -f /workspace/output.json\n\
         {PYTHON} /workspace/parser.py {logs} /workspace/output.json && echo && cat /workspace/output.json"
    );
    task.environment.script = marked(&set_up, &tests);
    Ok(task)
}

/// They are beside the data set, or up to two folders above it.
fn scripts_of_pro(task: &Task, file: &Path) -> Result<Option<[String; 2]>> {
    if task.id.contains('/') || task.id.starts_with('.') {
        return Ok(None);
    }
    for above in std::path::absolute(file)?.ancestors().skip(1).take(3) {
        let read = |name: &str| text_in(&above.join("run_scripts"), &[&format!("{}/{name}", task.id)]);
        if let Some((run, parser)) = read("run_script.sh")?.zip(read("parser.py")?) {
            return Ok(Some([run, parser].map(|text| text.replace("\r\n", "\n"))));
        }
    }
    Ok(None)
}

pub fn rebench(row: &mut Row) -> Result<Task> {
    let mut task = common(row, Format::SweRebench).and_then(|task| with_lists(row, task, LISTS))?;
    let config = row.nested("install_config")?;
    row.0.insert("install_config".into(), config.clone());
    let images = ["docker_image", "image_name"].map(|name| row.optional(name));
    task.environment.image = images.into_iter().find(|image| !image.is_empty()).unwrap_or_default();
    task.environment.log = config["log_parser"].as_str().unwrap_or_default().to_owned();
    task.language = row.optional("language").to_lowercase();
    let tests = commands(&config["test_cmd"]).join("\n");
    if tests.is_empty() {
        return Ok(task);
    }

    // Version 2 has its own images, and whole commands.
    if config["base_image_name"].is_string() || task.environment.image.contains("swerebenchv2/") {
        task.environment.workdir = format!("/{}", task.repository.rsplit('/').next().unwrap_or_default());
        task.environment.script = marked("", &format!("set -e\n{tests}"));
        let duration = regex(r"\s*[(\[]\s*[\d.]+\s*m?s\s*[)\]]\s*$")?;
        for id in task.fail_to_pass.iter_mut().chain(&mut task.pass_to_pass).filter(|id| !id.contains("::")) {
            *id = duration.replace(id, "").into_owned();
        }
        return Ok(task);
    }
    let mut set_up = vec![
        "for it in /opt/conda /opt/miniconda3; do [ ! -f $it/bin/activate ] || source $it/bin/activate; done".into(),
        "conda activate testbed".into(),
        "cd /testbed".to_owned(),
    ];
    set_up.extend(["eval_commands", "install"].iter().flat_map(|key| commands(&config[key])));
    let is_run = |path: &String| {
        let is_deleted = task.test_patch.contains(&format!("--- a/{path}\n+++ /dev/null"));
        !is_deleted && !DATA_ENDINGS.iter().any(|ending| path.ends_with(ending))
    };
    let paths = diff::parse(&task.test_patch)?.into_iter().map(|file| file.path).filter(is_run);
    let paths: Vec<String> = paths.map(|path| quoted(&path)).collect();
    task.environment.script = marked(&set_up.join("\n"), &format!("{tests} {}", paths.join(" ")));
    task.environment.workdir = "/testbed".into();
    Ok(task)
}

/// In its rows for other languages than Python, `log_parser` is a program.
pub fn live(row: &mut Row) -> Result<Task> {
    let mut task = common(row, Format::SweBenchLive).and_then(|task| with_lists(row, task, LISTS))?;
    let usual = format!("starryzhang/sweb.eval.x86_64.{}", task.id.replace("__", "_1776_").to_lowercase());
    let setting = &mut task.environment;
    setting.image = Some(row.optional("docker_image")).filter(|image| !image.is_empty()).unwrap_or(usual);
    setting.workdir = "/testbed".into();
    if setting.image.contains("sweb.eval.win.") {
        setting.unsupported = Some("its image is for Windows".into());
    }
    let [build, tests, print] =
        ["rebuild_cmds", "test_cmds", "print_cmds"].map(|name| commands(&column(row, name)).join("\n"));
    let set_up = format!("cd /testbed\n{build}\n");
    let parser = row.optional("log_parser");
    if !parser.contains("def parser") {
        (setting.script, setting.log) = (marked(&set_up, &format!("{tests}\n{print}")), parser);
        return Ok(task);
    }
    let set_up =
        here_document("cat > /tmp/parser.py", &parser) + &here_document("cat > /tmp/call.py", CALL_PARSER) + &set_up;
    let (unread, read) = if print.is_empty() { (":", &tests) } else { (tests.as_str(), &print) };
    let tests = format!(
        "set +x\n{{\n{unread}\n}} > /tmp/other.log 2>&1\n{{\n{read}\n}} > /tmp/tests.log 2>&1\n\
         {SHOW_LOGS} /tmp/other.log /tmp/tests.log\npython3 /tmp/call.py"
    );
    (setting.script, setting.log) = (marked(&set_up, &tests), PARSED.into());
    Ok(task)
}
