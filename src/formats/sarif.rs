//! SARIF 2.1.0, as analyzers really write it.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;

use crate::source::Json;

const MAX_BYTES: u64 = 512 << 20;
/// Past this, no more arguments are filled in.
const LONGEST_MESSAGE: usize = 64 << 10;
const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub struct Scan {
    pub alerts: Vec<Alert>,
    /// The id and the text of each notification below the level `error`.
    pub notifications: Vec<(String, String)>,
}

pub struct Alert {
    pub rule: String,
    pub message: String,
    pub level: String,
    pub suppressed: bool,
    pub at: Option<Spot>,
    /// The other places that it names, as on the path to it.
    pub steps: Vec<Spot>,
}

pub struct Spot {
    /// Absolute, or relative to some source root.
    pub path: String,
    pub line: Option<usize>,
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

fn at<'a>(list: &'a Json, index: &Json) -> &'a Json {
    index.as_u64().map_or(&Json::Null, |index| &list[index as usize])
}

pub fn read_file(path: &std::path::Path) -> Result<Scan> {
    ensure!(path.metadata()?.len() <= MAX_BYTES, "it is larger than the limit of 512 MiB");
    read(&std::fs::read(path)?)
}

/// A run that says it failed is an error, and never an empty list.
pub fn read(bytes: &[u8]) -> Result<Scan> {
    let log: Json =
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).context("it is not JSON")?;
    ensure!(log["version"].as_str().is_some_and(|it| it.starts_with("2.1")), "it is not SARIF 2.1");
    ensure!(items(&log["runs"]).next().is_some(), "it has no runs");
    let mut report = Scan { alerts: Vec::new(), notifications: Vec::new() };
    for run in items(&log["runs"]) {
        for invocation in items(&run["invocations"]) {
            for it in items(&invocation["toolExecutionNotifications"])
                .chain(items(&invocation["toolConfigurationNotifications"]))
            {
                let text = it["message"]["text"].as_str().unwrap_or_default();
                ensure!(it["level"] != "error", "the analyzer reports an error: {text}");
                report.notifications.push((it["descriptor"]["id"].as_str().unwrap_or_default().into(), text.into()));
            }
            ensure!(invocation["executionSuccessful"] != false, "the analyzer says that it did not succeed");
        }
        let Some(results) = run["results"].as_array() else { bail!("a run has no `results`, so it did not finish") };
        let is_alert = |it: &&Json| {
            it["baselineState"] != "absent" && !["pass", "notApplicable"].iter().any(|kind| it["kind"] == *kind)
        };
        report.alerts.extend(results.iter().filter(is_alert).map(|result| alert(run, result)));
    }
    Ok(report)
}

fn alert(run: &Json, result: &Json) -> Alert {
    let (tool, reference) = (&run["tool"], &result["rule"]);
    let id = result["ruleId"].as_str().or(reference["id"].as_str());
    let component = Some(at(&tool["extensions"], &reference["toolComponent"]["index"])).filter(|it| !it.is_null());
    let mut rules = [&tool["driver"]].into_iter().chain(items(&tool["extensions"])).flat_map(|it| items(&it["rules"]));
    let rule = match id {
        Some(id) => rules.find(|it| it["id"] == id).unwrap_or(&Json::Null),
        None => {
            at(&component.unwrap_or(&tool["driver"])["rules"], reference.get("index").unwrap_or(&result["ruleIndex"]))
        }
    };
    let threads = items(&result["codeFlows"]).flat_map(|it| items(&it["threadFlows"]));
    let flow = threads.flat_map(|it| items(&it["locations"])).map(|it| &it["location"]);
    let others = items(&result["locations"]).skip(1).chain(items(&result["relatedLocations"])).chain(flow);
    Alert {
        rule: id.or(rule["id"].as_str()).unwrap_or_default().to_owned(),
        message: message(&result["message"], rule),
        level: result["level"]
            .as_str()
            .or(rule["defaultConfiguration"]["level"].as_str())
            .unwrap_or("warning")
            .to_owned(),
        suppressed: items(&result["suppressions"]).any(|it| it["status"].as_str().is_none_or(|it| it == "accepted")),
        at: spot(run, &result["locations"][0]),
        steps: others.filter_map(|it| spot(run, it)).collect(),
    }
}

fn message(message: &Json, rule: &Json) -> String {
    let listed = message["id"].as_str().and_then(|id| rule["messageStrings"][id]["text"].as_str());
    let mut pieces = message["text"].as_str().or(listed).unwrap_or_default().split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (index, rest) = piece.split_once('}').unwrap_or_default();
        match index.parse::<usize>().ok().and_then(|index| message["arguments"][index].as_str()) {
            Some(argument) if text.len() < LONGEST_MESSAGE => text.extend([argument, rest]),
            _ => text.extend(["{", piece]),
        }
    }
    text
}

fn spot(run: &Json, location: &Json) -> Option<Spot> {
    let physical = &location["physicalLocation"];
    let given = &physical["artifactLocation"];
    let artifact = if given["uri"].is_string() { given } else { &at(&run["artifacts"], &given["index"])["location"] };
    let (mut uri, mut base) = (artifact["uri"].as_str()?.to_owned(), &artifact["uriBaseId"]);
    // Bases may name bases. The count only ends a cycle.
    for _ in 0..8 {
        let Some(outer) = base.as_str().map(|id| &run["originalUriBaseIds"][id]).filter(|_| !uri.contains(":/")) else {
            break;
        };
        (uri, base) = (format!("{}{uri}", outer["uri"].as_str().unwrap_or_default()), &outer["uriBaseId"]);
    }
    let path = uri.strip_prefix("file://").or(uri.strip_prefix("file:")).unwrap_or(&uri);
    let path = percent_decode_str(path).decode_utf8_lossy().replace('\\', "/");
    Some(Spot { path, line: physical["region"]["startLine"].as_u64().filter(|it| *it > 0).map(|it| it as usize) })
}

/// One run, with paths relative to the project. Each alert comes with its properties.
pub fn write(tool: &str, alerts: &[(Alert, Json)]) -> Json {
    let location = |Spot { path, line }: &Spot| {
        let artifact = json!({ "uri": utf8_percent_encode(path, IN_PATHS).to_string(), "uriBaseId": "%SRCROOT%" });
        json!({ "physicalLocation": { "artifactLocation": artifact, "region": { "startLine": line.unwrap_or(1) } } })
    };
    let result = |(it, properties): &(Alert, Json)| {
        let (locations, message) = (Vec::from_iter(it.at.iter().map(location)), json!({ "text": it.message }));
        json!({ "ruleId": it.rule, "level": it.level, "message": message, "locations": locations, "properties": properties })
    };
    let rules: std::collections::BTreeSet<&String> = alerts.iter().map(|(it, _)| &it.rule).collect();
    let driver = json!({ "name": tool, "rules": Vec::from_iter(rules.iter().map(|id| json!({ "id": id }))) });
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": Vec::from_iter(alerts.iter().map(result)) }] })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn brief(bytes: &[u8]) -> Vec<String> {
        let line = |it: Alert| {
            it.at.map(|at| format!("{} {} {}:{:?}", it.level, it.rule, at.path, at.line)).unwrap_or_default()
        };
        read(bytes).unwrap().alerts.into_iter().map(line).collect()
    }

    #[test]
    fn rules_and_files_may_be_given_by_index() {
        let rule = json!({ "id": "x/y", "defaultConfiguration": { "level": "note" } });
        let location = json!({ "physicalLocation": { "artifactLocation": { "index": 0 } } });
        let mut log = json!({ "version": "2.1.0", "runs": [{
            "tool": { "driver": { "rules": [{ "id": "other" }] }, "extensions": [{ "rules": [rule] }] },
            "originalUriBaseIds": { "SRC": { "uri": "src/", "uriBaseId": "TOP" }, "TOP": { "uri": "file:///top/" } },
            "artifacts": [{ "location": { "uri": "a%20%C3%A9.c", "uriBaseId": "SRC" } }],
            "results": [{ "rule": { "index": 0, "toolComponent": { "index": 0 } }, "locations": [location] }],
        }] });
        assert_eq!(brief(format!("\u{feff}{log}").as_bytes()), ["note x/y /top/src/a é.c:None"]);
        log["runs"][0]["invocations"] = json!([{ "executionSuccessful": false }]);
        assert!(read(log.to_string().as_bytes()).is_err());
        assert!(read(br#"{"version": "2.1.0", "runs": [{}]}"#).is_err());
    }

    #[test]
    fn an_argument_stays_text() {
        let given = json!({ "text": "{0} in {1}, {2} {x", "arguments": ["{1}", "f"] });
        assert_eq!(message(&given, &Json::Null), "{1} in f, {2} {x");
    }

    #[test]
    #[ignore = "needs the public sample files; tests/run runs it if PIPELINE_SAMPLES names their folder"]
    fn samples_from_real_runs_read_correctly() {
        let folder = std::env::var("PIPELINE_SAMPLES").expect("PIPELINE_SAMPLES is set");
        let of = |name: &str| brief(&std::fs::read(format!("{folder}/sarif/codeql-{name}.sarif")).unwrap());
        assert_eq!(of("2.11.5-cpp-empty"), [""; 0]);
        assert_eq!(of("2.0.0-cpp-no-region"), ["warning cpp/missing-header-guard no_header_guard.h:None"]);
        let unused = "note js/unused-local-variable main.js:Some(2)";
        assert_eq!(
            of("2.0.0-js-two-runs"),
            [unused, unused, "note js/inconsistent-use-of-new src/promiseUtils.js:Some(2)"]
        );
        let five = [14, 71, 60, 32, 21]
            .map(|it| format!("warning cpp/drivers/annotation-syntax driver/driver_snippet.c:Some({it})"));
        assert_eq!(of("2.20.3-cpp-five-results"), five);
    }
}
