//! Changes a task's test script. One from SWE-bench has marks around its tests.

use std::collections::BTreeMap;

use anyhow::Result;
use regex::Regex;

use super::logs::LogFormat;
use crate::formats::diff;
use crate::toolchain::test_files::TestFile;

const START: &str = ": '>>>>> Start Test Output'";
const END: &str = "\n: '>>>>> End Test Output'";

pub struct Narrowed {
    pub script: String,
    /// Its last line.
    pub command: String,
    /// Whether its results do not tell their files.
    pub ids_lack_file: bool,
    /// By path, what the ids of a file's tests match, where the format says.
    own_ids: BTreeMap<String, Regex>,
}

impl Narrowed {
    /// Whether a result of its run may be one of a file's tests.
    pub fn is_of(&self, file: &TestFile, test: &str) -> bool {
        match self.ids_lack_file {
            true => self.own_ids.get(&file.path).is_none_or(|own| own.is_match(test)),
            false => file.holds(test),
        }
    }
}

/// A script in SWE-bench's form.
pub fn marked(set_up: &str, tests: &str) -> String {
    format!("#!/bin/bash\nset -x\n{}\n{START}\n{}{END}\n", set_up.trim(), tests.trim())
}

/// The lines between the marks, or all. The others may quote a patch, and so name any command.
pub fn tests_of(script: &str) -> &str {
    let tests = script.split_once(START).map_or(script, |(_, tests)| tests);
    tests.split(END).next().unwrap_or_default()
}

/// The line just before its tests.
pub fn last_of_set_up(script: &str) -> Option<&str> {
    script.split_once(START)?.0.lines().last()
}

/// Before its tests, a SWE-bench script prints the code, which could look like results.
pub fn output_of_tests(log: &str) -> &str {
    log.split_once("'>>>>> Start Test Output'\n").map_or(log, |(_, output)| output)
}

/// Another command in place of its tests. What comes before the first mark stays, since it sets up the environment.
pub fn with_tests(script: &str, command: &str) -> String {
    script.split_once(START).map_or(command.to_owned(), |(set_up, _)| format!("{set_up}{START}\n{command}"))
}

/// A SWE-bench script tidies up after its tests, so its own exit code is not theirs.
pub fn with_exit_code(script: &str) -> String {
    let Some((tests, rest)) = script.rsplit_once(END) else { return script.to_owned() };
    format!("{tests}\ntests_status=$?{END}{rest}\nexit $tests_status\n")
}

/// Runs only some files, and lacks the lines that bring in the task's own tests. None if no format can change its command.
pub fn narrowed(script: &str, test_patch: &str, formats: &[LogFormat], files: &[TestFile]) -> Result<Option<Narrowed>> {
    let script = script.replace("\\\n", " ");
    let (before, tests) = script.split_once(START).unwrap_or(("", &script));
    let hidden: Vec<String> = diff::parse(test_patch).into_iter().flatten().map(|it| it.path).collect();
    let (mut kept, mut lines) = (Vec::new(), before.lines());
    while let Some(line) = lines.next() {
        let is_git = line.starts_with("git ") && !line.starts_with("git config ");
        if let Some((_, end)) = line.split_once("<<").filter(|_| is_git) {
            lines.find(|it| *it == end.trim().trim_matches(['\'', '"']));
        } else if !is_git && !hidden.iter().any(|path| line.contains(path.as_str())) {
            kept.push(line);
        }
    }
    kept.push(START);
    for line in tests.split(END).next().unwrap_or_default().lines() {
        for format in formats {
            let Some(command) = format.narrowed(line, files)? else { continue };
            // A line may run just these files already.
            if command != line || format.narrowed(line, &[])?.is_some_and(|other| other != line) {
                let mut own_ids = BTreeMap::new();
                for file in files {
                    own_ids.extend(format.own_ids(file)?.map(|own| (file.path.clone(), own)));
                }
                return Ok(Some(Narrowed {
                    own_ids,
                    script: format!("{}\n{command}\n", kept.join("\n").trim_start()),
                    command,
                    ids_lack_file: format.file.ids_lack_file,
                }));
            }
        }
        kept.push(line);
    }
    Ok(None)
}

/// Text as the input of a command, whatever lines it has.
pub fn here_document(command: &str, text: &str) -> String {
    let end = format!("END_{}", crate::hash::of(text));
    format!("{command} <<'{end}'\n{}\n{end}\n", text.strip_suffix('\n').unwrap_or(text))
}

/// Also runs a command after its tests, and first applies a patch if there is one.
pub fn extended(script: &str, patch: Option<&str>, command: &str) -> String {
    // The reports of the first run must stay.
    let (apply, command) = (patch.map(|it| here_document("git apply -", it)), command.replace(" clean ", " "));
    match script.split_once(START).and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?))) {
        Some((before, (tests, after))) => {
            format!("{before}{}{START}{tests}\n{command}{END}{after}", apply.unwrap_or_default())
        }
        None => format!("(\n{script}\n)\n{}{command}\n", apply.unwrap_or_default()),
    }
}
