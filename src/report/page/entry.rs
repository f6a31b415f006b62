//! One row as blocks, in the order of a reader's questions. The fields and files that the row has decide what is shown.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use indexmap::IndexSet;

use super::block::{Block, Content, shortened};
use super::files::RunFiles;
use super::log::Sought;
use super::test_source::{TestFiles, short_name};
use super::{alerts, attempt, gates, values};
use crate::record::ATTEMPTS;
use crate::record::lists::ids_of;
use crate::report::wording::heading;
use crate::source::{Json, items, plain, texts};

const FIELD_BYTES: usize = 4000;
const MOST_DIFF_BYTES: usize = 200_000;
/// The fields that hold what a task asks for.
pub const ISSUE_FIELDS: [&str; 2] = ["issue", "statement"];

pub struct Entries<'a> {
    pub files: &'a RunFiles,
    pub tests: TestFiles,
    /// By id, from any list of the run.
    pub issues: &'a HashMap<String, String>,
    /// The bytes that one text or conversation may take. The more entries a page has, the fewer each gets.
    pub share: usize,
    /// The names of the gates met so far.
    pub gates: &'a mut BTreeSet<String>,
}

pub fn text<'a>(row: &'a Json, name: &str) -> Option<&'a str> {
    row[name].as_str().filter(|text| !text.trim().is_empty())
}

pub fn place(row: &Json) -> Option<String> {
    let is_finding = text(row, "rule").is_some();
    [&row["location"], &row["finding"]].into_iter().chain(is_finding.then_some(row)).find_map(place_of)
}

/// Such as `src/a.rs:3 in add`.
pub fn place_of(location: &Json) -> Option<String> {
    let line = location["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
    let function = text(location, "function").map(|name| format!(" in {name}")).unwrap_or_default();
    Some(format!("{}{line}{function}", text(location, "path")?))
}

impl Entries<'_> {
    pub fn blocks(&mut self, row: &Json) -> Vec<Block> {
        let details = self.details(row);
        let written = items(&details["tests"]).iter().chain([row]).filter(|test| text(test, "code").is_some());
        let (refuting, others): (Vec<&Json>, Vec<&Json>) = written.partition(|test| test["refutes"] != false);
        let trail = self.trail(row);
        self.gates.extend(trail.gates.iter().map(|gate| gate.0.clone()));

        let mut blocks = Vec::from_iter(self.reason(row));
        blocks.extend(self.issue(row));
        blocks.extend(alerts::blocks(row));
        blocks.extend(refuting.into_iter().map(|test| self.written_test(test)));
        blocks.extend(self.diff(row).map_or_else(|| self.other_diffs(row), |patch| vec![patch]));
        blocks.extend(self.tests.block(row, self.most_lines() * 3));
        blocks.extend(self.failure(row).filter(|_| text(row, "code").is_none()));
        blocks.extend(trail.failure);
        blocks.extend(command(row));
        for (part, number) in items(&row["parts"]).iter().filter(|part| part.is_object()).zip(1..) {
            let title = format!("Bug {number}: {}", place(part).unwrap_or_default());
            blocks.push(Block::new(title, Content::Group(self.blocks(part))).folded(true));
        }
        blocks.extend((!trail.gates.is_empty()).then(|| Block::new("Gates", Content::Gates(trail.gates))));
        blocks.extend(self.attempts(row));
        blocks.extend(others.into_iter().map(|test| self.written_test(test).folded(true)));
        blocks.extend(self.further_details(row, &details));
        blocks.push(self.fields(row));
        blocks
    }

    fn most_lines(&self) -> usize {
        (self.share / 400).clamp(20, 50)
    }

    fn cut(&self, text: &str) -> String {
        shortened(text.trim_end(), self.share)
    }

    fn cut_diff(&self, text: &str) -> Content {
        Content::Diff(shortened(text, self.share.min(MOST_DIFF_BYTES)))
    }

    /// A row may name a report in Markdown. The JSON file beside that has the same as data.
    fn details(&self, row: &Json) -> Json {
        let beside = |name: &str| self.files.json(&Path::new(name).with_extension("json").to_string_lossy());
        text(row, "report").and_then(beside).unwrap_or_default()
    }

    fn further_details(&self, row: &Json, details: &Json) -> Vec<Block> {
        let fields = details.as_object().into_iter().flatten();
        let further = fields.filter(|(name, _)| row.get(name).is_none() && *name != "tests");
        further
            .filter_map(|(name, value)| Some(values::block(name, value, FIELD_BYTES)?.folded(!value.is_string())))
            .collect()
    }

    fn trail(&self, row: &Json) -> gates::Trail {
        let beside_patch = patch_file(row).and_then(|patch| Some(patch.rsplit_once('/')?.0));
        let failure = &row["failure"];
        let message = text(failure, "message").unwrap_or_default();
        let sought = text(failure, "test").map(|test| Sought { test: short_name(test), message });
        let folder = text(row, "logs").or(beside_patch);
        folder.map(|folder| gates::read(self.files, folder, sought, self.most_lines())).unwrap_or_default()
    }

    fn reason(&self, row: &Json) -> Option<Block> {
        let title = match (row["outcome"].as_str(), text(row, "gate")) {
            (Some("error"), _) => "Why there is no verdict".to_owned(),
            (_, Some(gate)) => format!("Why the gate “{gate}” refused it"),
            _ if text(row, "reason").is_some() => "The reason".to_owned(),
            _ => "Status".to_owned(),
        };
        let reason = text(row, "reason").or(text(row, "status"))?;
        let feedback = text(row, "feedback").map(|feedback| Block::new("", Content::Code(self.cut(feedback))));
        let blocks = [Block::new("", Content::Prose(self.cut(reason)))].into_iter().chain(feedback);
        Some(Block::new(title, Content::Group(blocks.collect())))
    }

    fn issue(&self, row: &Json) -> Option<Block> {
        let own = ISSUE_FIELDS.iter().find_map(|name| text(row, name));
        let issue = own.or_else(|| ids_of(row).find_map(|id| self.issues.get(&id)).map(String::as_str))?;
        Some(Block::new("The issue", Content::Prose(self.cut(issue))))
    }

    fn diff(&self, row: &Json) -> Option<Block> {
        let patch = text(row, "patch")?;
        let title = match Path::new(patch).file_stem().and_then(|stem| stem.to_str()) {
            Some("bug") => "The bug",
            Some("test" | "witness") => "The written test",
            _ => "The patch",
        };
        let Some(file) = patch_file(row) else { return Some(Block::new("The patch", self.cut_diff(patch))) };
        Some(match self.files.text(file) {
            None => Block::new(title, Content::Prose(format!("{file} is not in the run folder."))),
            Some(text) if text.trim().is_empty() => Block::new(title, Content::Prose("It changes nothing.".into())),
            Some(text) => Block::new(title, self.cut_diff(&text)).kept_in(file),
        })
    }

    /// For a row that has no one patch, such as a pair of them.
    fn other_diffs(&self, row: &Json) -> Vec<Block> {
        let block = |(name, value): (&String, &Json)| {
            let diff = value.as_str().filter(|text| text.starts_with("--- ") && text.contains("\n@@"))?;
            Some(Block::new(heading(name), self.cut_diff(diff)))
        };
        row.as_object().into_iter().flatten().filter_map(block).collect()
    }

    fn failure(&self, row: &Json) -> Option<Block> {
        let failure = &row["failure"];
        let parts = [failure.as_str(), text(failure, "kind"), text(failure, "message")];
        let said = Vec::from_iter(parts.into_iter().flatten()).join(": ");
        let block = Block::new("How it fails", Content::Code(self.cut(&said)));
        (!said.trim().is_empty()).then(|| block.noted(text(failure, "test").map(str::to_owned)))
    }

    /// A test that a model wrote, with what it is said to check and how it fared.
    fn written_test(&self, test: &Json) -> Block {
        let requirement = &test["requirement"];
        let about = [
            ("Requirement", requirement.as_str().or(text(requirement, "text"))),
            ("The task's own words", text(requirement, "quote").filter(|_| requirement["explicit"] != false)),
            ("Class", text(test, "class")),
            ("Suspicion", text(test, "suspicion")),
            ("Why it does not count", text(test, "refusal")),
            ("Reviewer's label", text(test, "label")),
            ("Review", text(test, "review")),
        ];
        let about = about.into_iter().filter_map(|(name, said)| Some((name.to_owned(), self.cut(said?))));
        let code = Content::Code(self.cut(text(test, "code").unwrap_or_default()));
        let mut blocks = vec![
            Block::new("", Content::Facts(about.collect())),
            Block::new("", code).noted(text(test, "path").map(str::to_owned)),
        ];
        blocks.extend(self.failure(test));
        let title = match test["refutes"].as_bool() {
            Some(true) => "The test that refutes it".to_owned(),
            Some(false) => format!("A test that does not refute it: {}", plain(&test["id"])),
            None => "The test".to_owned(),
        };
        Block::new(title, Content::Group(blocks))
    }

    fn attempts(&self, row: &Json) -> Vec<Block> {
        let is_transcript = |name: &&str| name.starts_with(&format!("{ATTEMPTS}/")) && name.ends_with(".log");
        let transcripts: IndexSet<&str> = texts(row).into_iter().filter(is_transcript).collect();
        let count = transcripts.len();
        let block = |(transcript, number): (&str, usize)| {
            let title =
                if count == 1 { "What the agent did".to_owned() } else { format!("Attempt {number} of {count}") };
            attempt::block(self.files, &title, transcript, self.share / count).folded(number < count)
        };
        transcripts.into_iter().zip(1..).map(block).collect()
    }

    fn fields(&self, row: &Json) -> Block {
        let fields = row.as_object().into_iter().flatten().filter(|(name, _)| *name != "parts");
        let most = FIELD_BYTES.min(self.share / 8);
        let facts = fields.flat_map(|(name, value)| values::facts(name, value, most));
        Block::new("All fields", Content::Facts(facts.collect())).folded(true)
    }
}

/// None if the row holds the patch itself.
fn patch_file(row: &Json) -> Option<&str> {
    text(row, "patch").filter(|patch| !patch.contains('\n'))
}

fn command(row: &Json) -> Option<Block> {
    let line = match &row["replay"] {
        Json::Array(words) => shlex::try_join(words.iter().filter_map(Json::as_str)).ok()?,
        _ => text(row, "replay").or(text(row, "command"))?.to_owned(),
    };
    (!line.is_empty()).then(|| Block::new("The command that replays it", Content::Code(line)))
}
