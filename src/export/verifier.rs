//! Tries an exported task's verifier, and tells it how the tests of a case's lists are reported.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use globset::GlobSet;

use super::package::{Plan, write_all};
use crate::sandbox::Bounds;
use crate::store::Tree;
use crate::task::contract::Contract;
use crate::text::last_lines;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// By our id of a test, the names under which the verifier saw it pass in every run.
type Passing = BTreeMap<String, Vec<String>>;

/// Cases whose trees and commands are the same share the result.
pub async fn passing(
    workshop: &Workshop,
    environment: &Environment,
    plan: &Plan,
    tree: &Tree,
    runs: usize,
) -> Result<Passing> {
    let key = crate::hash::of(&("verifier's passes", &environment.id, &tree.id, plan.files().map(|file| file.1), runs));
    let _turn = workshop.store.turn(&key).await?;
    if let Some(known) = workshop.store.recall(&key)? {
        return Ok(known);
    }
    let mut passes: BTreeMap<(String, String), usize> = BTreeMap::new();
    for _ in 0..runs {
        for line in listed(workshop, environment, plan, tree).await?.lines() {
            if let [reported, file, class, name, "passed"] = line.split('\x1f').collect::<Vec<_>>()[..] {
                let test = environment.toolchain.id_of(file, class, name)?.trim().to_owned();
                *passes.entry((test, reported.to_owned())).or_default() += 1;
            }
        }
    }
    let mut passing = Passing::new();
    for ((test, reported), _) in passes.into_iter().filter(|(_, count)| *count >= runs) {
        passing.entry(test).or_default().push(reported);
    }
    workshop.store.remember(&key, &passing)?;
    Ok(passing)
}

async fn listed(workshop: &Workshop, environment: &Environment, plan: &Plan, tree: &Tree) -> Result<String> {
    let mut worker = workshop.lease_new((*environment.machine).clone()).await?;
    worker.reset(tree, &GlobSet::empty())?;
    write_all(&worker.scratch_file(""), plan.files())?;
    let script = r#"perl "$0" list >"$0.out" 2>"$0.err"; status=$?; grep -av '^>' "$0.out"; tail -qn 30 "$0.out" "$0.err" >&2; exit $status"#;
    let command = ["sh", "-c", script, &worker.scratch_file_inside("verify.pl")].map(String::from);
    let output = worker.run(&worker.command(command.into())?, Bounds::seconds(3 * plan.seconds)).await?;
    ensure!(output.succeeded(), "the verifier {}{}", output.ending, last_lines(&output.log(), 10));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Puts a case's lists into its plan. Gives the tests that had to go, since the verifier does not see them pass.
pub fn expect(plan: &mut Plan, lists: &mut Contract, before: &Passing, mut after: Passing) -> Result<Vec<String>> {
    let is_cured = |test: &String| after.get(test).is_some_and(|names| before.get(test) != Some(names));
    ensure!(lists.fail_to_pass.iter().any(is_cured), "the verifier sees no test go from fail to pass");
    let mut unseen: Vec<String> = lists.fail_to_pass.extract_if(.., |test| !after.contains_key(test)).collect();
    unseen.extend(lists.pass_to_pass.extract_if(.., |test| !after.contains_key(test)));
    lists.left_out += unseen.len();
    plan.fail_to_pass.clone_from(&lists.fail_to_pass);
    plan.pass_to_pass.clone_from(&lists.pass_to_pass);
    let names = lists.fail_to_pass.iter().chain(&lists.pass_to_pass).filter_map(|test| after.remove_entry(test));
    plan.reported_as = names.filter(|(test, names)| names != std::slice::from_ref(test)).collect();
    Ok(unseen)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::export::package::{FIRST_COMMIT, file};
    use crate::task::logs::LogFormat;

    /// The code, and then one test that prints its own result.
    const START: &str = "price=2\n\nif [ $price -gt 0 ]\nthen echo positive ok\nfi\n";

    /// What a script prints once the one file of a project has been edited, with the verifier in `../verifier`.
    fn printed(mut plan: Plan, edited: &str, script: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let (code, verifier) = (folder.path().join("code"), folder.path().join("verifier"));
        plan.command = vec!["sh".into(), "code.sh".into()];
        plan.commands.folder = code.to_string_lossy().into_owned();
        plan.reading.patterns = vec![r"(?m)^(?<name>\w+) (?:(?<passed>ok)|bad)$".into()];
        write_all(&verifier, plan.files()).unwrap();
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            command.args(["-c", script]).current_dir(&code).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            String::from_utf8(command.output().unwrap().stdout).unwrap()
        };
        write_all(&code, [file("code.sh", START)]).unwrap();
        shell(&format!("git init --quiet && git add --all && {FIRST_COMMIT}"));
        write_all(&code, [file("code.sh", edited)]).unwrap();
        shell(script)
    }

    /// What the verifier says of a new version of a file that has a test in it, and had another taken out.
    fn verdicts(edited: &str) -> Vec<String> {
        let mut plan = Plan { seconds: 600, ..Plan::default() };
        plan.fail_to_pass = vec!["positive".into(), "code#odd".into()];
        plan.reported_as.insert("code#odd".into(), vec!["odd".into()]);
        plan.test_lines.insert("code.sh".into(), vec![[3, 5]]);
        plan.hidden_tests.insert("code.sh".into(), "\n[ $((price % 2)) = 0 ] || echo odd ok\n".into());
        let output = printed(plan, edited, "perl ../verifier/verify.pl fix");
        output.lines().filter(|line| !line.starts_with('>')).map(str::to_owned).collect()
    }

    #[test]
    fn tests_inside_a_production_file_are_restored() {
        assert_eq!(verdicts(START), ["positive PASSED", "code#odd FAILED"]);
        assert_eq!(verdicts(&START.replace("price=2", "# Odd.\nprice=3")), ["positive PASSED", "code#odd PASSED"]);
        let excused = START.replace("price=2", "price=-3").replace("-gt 0", "-gt -9");
        assert_eq!(verdicts(&excused), ["positive FAILED", "code#odd PASSED"]);
    }

    #[test]
    fn it_reads_the_examples_of_every_log_format() {
        let library = crate::spec::Library::default();
        for format in LogFormat::all(&library).unwrap() {
            for example in &format.file.examples {
                let mut task = crate::task::Task::default();
                task.environment.log = if example.alias.is_empty() { &format.name } else { &example.alias }.clone();
                let formats = LogFormat::of_task(&library, &task).unwrap().unwrap();
                let folder = tempfile::tempdir().unwrap();
                let mut plan = Plan { seconds: 600, command: vec!["cat".into(), "log".into()], ..Plan::default() };
                plan.commands.folder = folder.path().to_string_lossy().into_owned();
                plan.reading.formats = formats.iter().map(LogFormat::portable).collect();
                write_all(folder.path(), plan.files().into_iter().chain([file("log", example.log.clone())])).unwrap();

                let mut perl = Command::new("perl");
                perl.arg(folder.path().join("verify.pl")).arg("list");
                let output = perl.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
                let (printed, warnings) =
                    (String::from_utf8(output.stdout).unwrap(), String::from_utf8_lossy(&output.stderr));
                assert!(output.status.success() && warnings.is_empty(), "{}: {warnings}", format.name);
                let results =
                    printed.lines().filter_map(|line| Some((line.split_once('\x1f')?.0, line.ends_with("passed"))));
                let (passed, others): (Vec<_>, Vec<_>) = results.partition(|(_, passed)| *passed);
                let [passed, others] =
                    [passed, others].map(|tests| Vec::from_iter(tests.into_iter().map(|test| test.0)));
                assert_eq!(passed, example.passed, "{}", format.name);
                assert_eq!(others, example.others, "{}", format.name);
            }
        }
    }

    /// The reward and the exit code, for lists of the tests `f1`, `f2`... and `p1`, `p2`...
    fn reward(sizes: [usize; 2], edited: &str, patch: &str) -> String {
        let names = |letter: char, count: usize| (1..=count).map(|number| format!("{letter}{number}")).collect();
        let (fail_to_pass, pass_to_pass) = (names('f', sizes[0]), names('p', sizes[1]));
        let plan = Plan { fail_to_pass, pass_to_pass, seconds: 600, ..Plan::default() };
        let script = format!("{patch}; reward=$(perl ../verifier/verify.pl fix ../patch); printf %s \"$reward $?\"");
        printed(plan, edited, &script)
    }

    #[test]
    fn the_reward_is_the_product_of_two_shares() {
        let passing = |fixed: usize, kept: usize| format!("seq -f 'f%g ok' {fixed}; seq -f 'p%g ok' {kept}\n");
        let earned = |sizes, edited: String| reward(sizes, &edited, ": > ../patch");
        assert_eq!(earned([2, 3], passing(2, 3)), "1 0");
        assert_eq!(earned([2, 0], passing(1, 0)), "0.5 1");
        assert_eq!(earned([2, 3], passing(1, 2)), "0.3333 1");
        assert_eq!(earned([2, 3], passing(2, 2)), "0.6667 1");
        assert_eq!(earned([2, 3], passing(0, 3)), "0 1");
        assert_eq!(earned([1, 25_000], passing(1, 24_999)), "0.9999 1");
        assert_eq!(earned([200, 200], passing(1, 1)), "0.0001 1");

        assert_eq!(earned([2, 0], passing(1, 0) + "echo f2 bad; exit 1"), "0.5 1");
        assert_eq!(earned([2, 0], passing(1, 0) + "exit 1"), "0 1", "it contradicts itself");
        assert_eq!(earned([2, 0], passing(1, 0) + "echo f2 bad; kill -9 $$"), "0 1", "it ends as one that hangs");
        assert_eq!(reward([1, 0], &passing(1, 0), "echo words > ../patch"), "0 1", "the patch does not apply");
        assert_eq!(reward([1, 0], &passing(1, 0), ":"), " 2", "no patch was collected");
    }

    /// The reward of a published task, whose tests print one log with the reference and another with the trial.
    fn published_reward(format: &str, listed: &str, reference: &str, trial: &str, exit_code: u8) -> String {
        let mut task = crate::task::Task::default();
        task.environment.log = format.into();
        let formats = LogFormat::of_task(&crate::spec::Library::default(), &task).unwrap().unwrap();
        let mut plan = Plan { fail_to_pass: vec![listed.into()], seconds: 600, ..Plan::default() };
        plan.reading.formats = formats.iter().map(LogFormat::portable).collect();
        let script = format!(
            "cp code.sh ../trial && echo \"echo '{reference}'\" > code.sh && git diff > ../verifier/fix.patch && \
             cp ../trial code.sh && : > ../patch && perl ../verifier/verify.pl fix ../patch"
        );
        printed(plan, &format!("echo '{trial}'; exit {exit_code}\n"), &script).trim().to_owned()
    }

    #[test]
    fn a_test_cannot_hide_behind_another_of_its_id() {
        let (one, both) = ("✓ adds\nTests: 1 passed", "✓ adds\n✓ adds\nTests: 2 passed");
        let unbuilt = |log: &str| format!("● Test suite failed to run\n{log}");
        assert_eq!(published_reward("jest", "adds", both, &unbuilt(one), 1), "0");
        assert_eq!(published_reward("jest", "adds", both, &unbuilt(both), 1), "1");
        assert_eq!(published_reward("jest", "adds", both, &format!("○ skipped adds\n{one}"), 0), "0");
        assert_eq!(published_reward("jest", "adds", one, &format!("○ skipped adds\n{one}"), 0), "1");

        let sympy = |other: &str| format!("test_a ok\n{other}\ntests finished: ");
        let earned =
            |other, exit_code| published_reward("sympy", "test_a", &sympy("test_a ok"), &sympy(other), exit_code);
        assert_eq!([earned("b.py Failed to import", 1), earned("test_a no time s", 0)], ["0", "0"]);
        assert_eq!(earned("test_a a warning\nok\nc.py Failed to import", 1), "1");
    }

    #[test]
    fn a_member_may_be_skipped_only_if_it_is_with_the_reference() {
        let both = "PASSED t.py::b[0]\nPASSED t.py::b[1]\n= 2 passed in 1s =";
        let excused = "PASSED t.py::b[0]\nXFAIL t.py::b[1]\n= 1 passed, 1 xfailed in 1s =";
        let earned = |reference, trial| published_reward("pytest", "t.py::b", reference, trial, 0);
        assert_eq!([earned(both, both), earned(both, excused), earned(excused, excused)], ["1", "0", "1"]);
    }
}
