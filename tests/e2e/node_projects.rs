//! Each of JavaScript's test runners, package managers and layouts, from a project to its scores.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::c_projects::SANDBOX;
use crate::support::{Place, bare, checkout, finish};

const TEST: &str = "describe('a basket', () => {
  it('is $(empty)', () => { assert.strictEqual(new Basket().averagePrice(), 0); });
  it('costs nothing', () => { assert.strictEqual(new Basket().subtotal(), 0); });
});
";
const EXPORTS: &str = "module.exports = { Basket };";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    toolchain: String,
    #[serde(default)]
    subject: String,
    code: String,
    exports: Option<String>,
    test: String,
    imports: String,
    files: BTreeMap<String, String>,
}

fn write(place: &Place, project: &Project) {
    let code = std::fs::read_to_string(checkout("examples/basket/src/basket.js")).unwrap();
    let code = code.replace(EXPORTS, project.exports.as_deref().unwrap_or(EXPORTS));
    place.write(&format!("shop/{}", project.code), code);
    place.write(&format!("shop/{}", project.test), format!("{}\n{TEST}", project.imports));
    for (path, text) in &project.files {
        place.write(&format!("shop/{path}"), text);
    }
    finish(bare("git").args(["init", "--quiet"]).arg(place.path("shop"))).ok();
}

fn gives_a_case_that_only_the_oracle_passes(name: &str) {
    let mut all: BTreeMap<String, Project> = toml::from_str(include_str!("../fixtures/node-projects.toml")).unwrap();
    let (place, project) = (Place::new(), all.remove(name).unwrap());
    write(&place, &project);
    let sets = format!("--set subject=shop/{} --set bug_types=division-by-zero --set cases=1", project.subject);
    place
        .run(&format!("run construct {sets} --set repeats=1 --out bench {SANDBOX}"))
        .ok()
        .says("has a resident runner");
    let case = place.rows("bench/cases.jsonl").remove(0);
    assert_eq!(case["witness"]["files"], json!([project.test]));
    assert!(case["replay"].to_string().contains(&project.toolchain), "{case}");
    place.run(&format!("verify bench {SANDBOX}")).ok().says("1 of 1");

    let runs =
        [("evaluate", "--set benchmark=bench --set settings=NoEC --set repeats=1"), ("solve", "--set tasks=bench")];
    for (spec, sets) in runs {
        place.run(&format!("run {spec} {sets} --set agents=oracle,nop --out {spec} {SANDBOX}")).ok();
        let rows = place.rows(&format!("{spec}/results.jsonl"));
        let passes = Vec::from_iter(rows.iter().map(|row| json!([row["agent"], row["outcome"] == "pass"])));
        assert_eq!(passes, [json!(["oracle", true]), json!(["nop", false])], "{spec}");
    }
}

macro_rules! projects {
    ($($test:ident: $name:literal,)*) => {$(
        #[test]
        #[ignore = "takes minutes; run by tests/run --full"]
        fn $test() {
            gives_a_case_that_only_the_oracle_passes($name);
        }
    )*};
}

projects! {
    mocha_takes_the_options_of_its_script_and_its_configuration: "mocha",
    nodes_own_runner_tests_the_code_that_the_manifest_names: "node-test",
    tests_of_built_code_get_a_new_build: "built",
    a_tsx_file_takes_a_bug: "tsx",
    one_package_of_a_pnpm_workspace: "pnpm",
    a_workspace_of_classic_yarn: "yarn-classic",
    a_workspace_of_current_yarn: "yarn",
    one_package_of_an_npm_workspace: "npm-workspace",
}
