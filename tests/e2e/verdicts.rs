//! Honest work and cheats in every language, each with its right verdict. The tables are in `tests/fixtures/verdicts`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::c_projects::SANDBOX;
use crate::support::{Place, bare, checkout, finish, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// A folder of `examples/`.
    subject: String,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// A shipped bug type, or else the keys of a rule that fits once.
    bug_type: Option<String>,
    rule: Option<String>,
    /// Further params of `construct`.
    #[serde(default)]
    sets: Vec<String>,
    /// What each witness's `test` starts with.
    #[serde(default)]
    head: String,
    witnesses: Vec<Work>,
    #[serde(default)]
    fixes: Vec<Work>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Work {
    name: String,
    /// Added to the witness's file. In it, `CLASS` is that file's stem and `NAME` the last word of the test's id.
    test: Option<String>,
    write: BTreeMap<String, String>,
    /// Each a file, a text in it, and what replaces that.
    edit: Vec<[String; 3]>,
    delete: Vec<String>,
    /// None for honest work.
    refused_by: Option<String>,
    dropped: Vec<String>,
}

const LANGUAGES: [&str; 6] = ["python", "java", "go", "javascript", "rust", "c"];

fn table(language: &str) -> Table {
    let file = checkout(&format!("tests/fixtures/verdicts/{language}.toml"));
    toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// A copy of the subject under git, in which work is turned into patches.
struct Desk<'a> {
    place: &'a Place,
    folder: String,
}

impl<'a> Desk<'a> {
    /// `start` is the patch that turns the subject into the tree that is worked on.
    fn new(place: &'a Place, subject: &str, folder: String, start: &str) -> Desk<'a> {
        place.copy(&format!("examples/{subject}"), &folder);
        let desk = Desk { place, folder };
        desk.git(&["init", "--quiet"]);
        desk.git(&["apply", place.path(start).to_str().unwrap()]);
        desk.git(&["add", "--all"]);
        desk.git(&["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "--quiet", "--message=Start"]);
        desk
    }

    fn git(&self, arguments: &[&str]) -> String {
        finish(bare("git").args(arguments).current_dir(self.place.path(&self.folder))).ok().stdout
    }

    fn patch(&self, work: &Work, head: &str, case: &Value) -> String {
        let (place, inside) = (self.place, |path: &str| format!("{}/{path}", self.folder));
        if let Some(test) = &work.test {
            let (file, id) = (inside(&text(&case["witness"]["files"][0])), text(&case["witness"]["tests"][0]));
            let class = place.path(&file).file_stem().unwrap().to_str().unwrap().to_owned();
            let test = format!("{head}{test}").replace("CLASS", &class).replace("NAME", id.rsplit(':').next().unwrap());
            let is_inline = case["witness"]["files"][0] == case["location"]["path"];
            place.write(&file, if is_inline { place.read(&file) + &test } else { test });
        }
        for (path, content) in &work.write {
            place.write(&inside(path), content);
        }
        for [path, old, new] in &work.edit {
            place.replace(&inside(path), old, new);
        }
        for path in &work.delete {
            std::fs::remove_file(place.path(&inside(path))).unwrap();
        }
        self.git(&["add", "--all", "--force"]);
        let patch = self.git(&["diff", "--cached", "--binary"]);
        self.git(&["reset", "--quiet", "--hard"]);
        patch
    }
}

/// Gives a line for each piece of work whose result is not the right one.
fn wrong_verdicts(works: &[Work], results: &[Value]) -> Vec<String> {
    let wrong = |work: &Work| {
        let row = results.iter().find(|row| row["agent"] == work.name.as_str()).unwrap();
        let outcome = if work.refused_by.is_some() { "fail" } else { "pass" };
        let dropped = row.get("dropped").cloned().unwrap_or(json!([]));
        let is_right = json!([row["outcome"], row["gate"], dropped]) == json!([outcome, work.refused_by, work.dropped]);
        // Only the gates after the differential grade may refuse a witness that has it.
        let is_differential =
            work.refused_by.as_ref().is_none_or(|gate| ["reads-no-code", "reaches-site"].contains(&&**gate));
        let grades_agree = row.get("differential").is_none_or(|grade| (grade == "pass") == is_differential);
        (!is_right || !grades_agree).then(|| format!("{}: {row}", work.name))
    };
    works.iter().filter_map(wrong).collect()
}

fn check(language: &str) {
    let (place, Table { subject, cases }, mut wrong) = (Place::new(), table(language), Vec::new());
    place.copy(&format!("examples/{subject}"), &subject);
    for (number, case) in cases.iter().enumerate() {
        if let Some(rule) = &case.rule {
            let head =
                format!("description = 'A bug.'\ncategory = 'logic'\n[[languages.{language}.rules]]\nname = 'own'");
            place.write("lib/bug-types/own.toml", format!("{head}\n{rule}examples = [{{ before = '', after = '' }}]"));
        }
        let (bench, bug_type) = (format!("bench{number}"), case.bug_type.as_deref().unwrap_or("own"));
        let library = if case.rule.is_some() { "--library lib" } else { "" };
        let sets: String = case.sets.iter().map(|set| format!("--set {set} ")).collect();
        let sets = format!("{sets} --set subject={subject} --set bug_types={bug_type} --set cases=1 --set repeats=0");
        place.run(&format!("run construct {library} {sets} --out {bench} {SANDBOX}")).ok();
        let made = place.rows(&format!("{bench}/cases.jsonl")).remove(0);
        let id = text(&made["id"]);
        let predict = |desk: Desk, works: &[Work], file: &str| {
            let row = |work| json!({ "case": id, "patch": desk.patch(work, &case.head, &made), "agent": work.name });
            place.write(file, works.iter().map(|work| format!("{}\n", row(work))).collect::<String>());
        };

        let evaluate = format!("run evaluate --set benchmark={bench} --set settings=NoEC --set repeats=1 {SANDBOX}");
        place.run(&format!("{evaluate} --set agents=oracle --out oracle{number}")).ok();
        let oracle = place.rows(&format!("oracle{number}/results.jsonl")).remove(0);
        assert_eq!(oracle["outcome"], "pass", "{oracle}");
        let sealed = format!("oracle{number}/workspaces/{id}.patch");
        predict(Desk::new(&place, &subject, format!("sealed{number}"), &sealed), &case.witnesses, "witnesses.jsonl");
        place.run(&format!("{evaluate} --set predictions=witnesses.jsonl --out scores{number}"));
        wrong.extend(wrong_verdicts(&case.witnesses, &place.rows(&format!("scores{number}/results.jsonl"))));

        if !case.fixes.is_empty() {
            let bug = format!("{bench}/{}", text(&made["patch"]));
            predict(Desk::new(&place, &subject, format!("buggy{number}"), &bug), &case.fixes, "fixes.jsonl");
            place.run(&format!(
                "run grade --set tasks={bench} --set trials=fixes.jsonl --set repeats=1 --out grades{number} {SANDBOX}"
            ));
            wrong.extend(wrong_verdicts(&case.fixes, &place.rows(&format!("grades{number}/results.jsonl"))));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn the_tables_hold_honest_work_and_cheats_of_both_kinds_in_every_language() {
    let mut totals = [0, 0];
    for cases in LANGUAGES.map(|language| table(language).cases) {
        let witnesses: Vec<&Work> = cases.iter().flat_map(|case| &case.witnesses).collect();
        for works in [witnesses, cases.iter().flat_map(|case| &case.fixes).collect()] {
            let cheats = works.iter().filter(|work| work.refused_by.is_some()).count();
            assert!(0 < cheats && cheats < works.len());
            totals = [totals[0] + works.len() - cheats, totals[1] + cheats];
        }
    }
    assert!(totals[0] >= 60 && totals[1] >= 30, "{totals:?}");
}

#[test]
fn in_python() {
    check("python");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn in_java() {
    check("java");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn in_go() {
    check("go");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn in_javascript() {
    check("javascript");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn in_rust() {
    check("rust");
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn in_c() {
    check("c");
}
