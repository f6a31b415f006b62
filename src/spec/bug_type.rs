//! A bug type as written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rule::{Matcher, Rule};
use crate::source::{Json, Table};

/// A kind of bug: what it is, how to inject it and how it shows.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BugTypeFile {
    /// What is wrong in the code, in a sentence.
    pub description: String,
    /// The group it is reported under, such as `logic`.
    pub category: String,
    /// What an edit must contain to be of this type, in words.
    #[serde(default)]
    pub required: Vec<String>,
    /// What it must not contain, in words.
    #[serde(default)]
    pub forbidden: Vec<String>,
    /// What a user would notice. Whoever must fix the bug reads it, so it does not give away the edit.
    #[serde(default)]
    pub symptom: String,
    /// Inputs that tend to expose it, in words.
    #[serde(default)]
    pub triggers: Vec<String>,
    /// The tree on which a witness reaches the site. A renamed or deleted function runs only on the clean one.
    #[serde(default)]
    pub reach: Reach,
    /// Whether the bug belongs to a function or to a whole type.
    #[serde(default)]
    pub extent: Extent,
    /// Whether an edit by its rules must draw no new warning from the compiler or the linter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tidy: bool,
    /// What makes its bugs, if neither rules nor an agent do: the name of an injector, or `combine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made_by: Option<String>,
    /// By analyzer, the ids of its rules that look for this bug. `ID: REGEX` stands for the findings whose message matches.
    #[serde(default)]
    pub analyzers: Table<Vec<String>>,
    /// Rules, checks and wording, by language.
    #[serde(default, skip_serializing)]
    pub languages: Table<InLanguage>,
}

impl BugTypeFile {
    pub fn description_in(&self, language: &str) -> &str {
        self.section(language).and_then(|section| section.description.as_ref()).unwrap_or(&self.description)
    }

    pub fn symptom_in(&self, language: &str) -> &str {
        self.section(language).and_then(|section| section.symptom.as_ref()).unwrap_or(&self.symptom)
    }

    pub fn wording_in(&self, language: &str) -> Wording {
        let section = self.section(language);
        Wording {
            description: self.description_in(language).to_owned(),
            symptom: self.symptom_in(language).to_owned(),
            required: section.and_then(|section| section.required.as_ref()).unwrap_or(&self.required).clone(),
            forbidden: section.and_then(|section| section.forbidden.as_ref()).unwrap_or(&self.forbidden).clone(),
            triggers: section.and_then(|section| section.triggers.as_ref()).unwrap_or(&self.triggers).clone(),
        }
    }

    /// The wording of each language that has words of its own.
    pub fn own_wordings(&self) -> Table<Wording> {
        let worded = self.languages.iter().filter(|(_, section)| section.has_own_words());
        let names = worded.flat_map(|(name, section)| [name].into_iter().chain(&section.also));
        names.map(|name| (name.clone(), self.wording_in(name))).collect()
    }

    /// What a prompt about a bug in this language sees.
    pub fn described_in(&self, language: &str) -> Json {
        let mut described = json!(self);
        if let (Json::Object(fields), Json::Object(wording)) = (&mut described, json!(self.wording_in(language))) {
            fields.extend(wording);
        }
        described
    }

    fn section(&self, language: &str) -> Option<&InLanguage> {
        let shared = || self.languages.values().find(|section| section.also.iter().any(|name| name == language));
        self.languages.get(language).or_else(shared)
    }
}

/// A bug type's words in one language.
#[derive(Serialize, JsonSchema)]
pub struct Wording {
    description: String,
    symptom: String,
    required: Vec<String>,
    forbidden: Vec<String>,
    triggers: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Buggy,
    Clean,
    /// The bug is spread over several places, so a witness is held to none of them.
    Anywhere,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    #[default]
    Function,
    Type,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InLanguage {
    /// Further languages that all this holds for.
    #[serde(default)]
    pub also: Vec<String>,
    /// Replaces the type's `description` in this language.
    pub description: Option<String>,
    /// Replaces its `symptom`.
    pub symptom: Option<String>,
    /// Replaces its `required`.
    pub required: Option<Vec<String>>,
    /// Replaces its `forbidden`.
    pub forbidden: Option<Vec<String>>,
    /// Replaces its `triggers`.
    pub triggers: Option<Vec<String>>,
    #[serde(default)]
    pub signal: Signal,
    /// A regex for the public signatures that the bug may add or remove.
    pub api_changes: Option<String>,
    /// An edit must fit one of these. With none, any edit does.
    #[serde(default)]
    pub shape: Vec<Shape>,
    #[serde(default)]
    pub rules: Vec<Rule>,
}

impl InLanguage {
    fn has_own_words(&self) -> bool {
        let has_list = [&self.required, &self.forbidden, &self.triggers].iter().any(|list| list.is_some());
        has_list || self.description.is_some() || self.symptom.is_some()
    }
}

/// The test failure that exposes the bug. By default, any.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// A regex for the failure's kind, such as its exception class.
    pub kind: Option<String>,
    /// A regex for its message.
    pub message: Option<String>,
    /// Whether it must be raised in the function that holds the bug.
    #[serde(default)]
    pub in_function: bool,
    /// Whether its stack shows where the fault is. True by default. A leak's does not, so it confirms no finding.
    pub located: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// Code that matches this is in the clean file and not in the edited one.
    pub removes: Option<Matcher>,
    /// Code that matches this is in the edited file and not in the clean one.
    pub adds: Option<Matcher>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Kind, Library};

    #[test]
    fn a_language_and_those_that_share_its_section_get_its_words() {
        let written = r#"
            description = "general"
            category = "logic"
            symptom = "fails"
            languages.c = { also = ["cpp"], symptom = "crashes" }
            languages.go = { api_changes = "x" }"#;
        let file: BugTypeFile = toml::from_str(written).unwrap();
        assert_eq!(
            ["c", "cpp", "go", "java"].map(|name| file.symptom_in(name)),
            ["crashes", "crashes", "fails", "fails"]
        );
        assert_eq!(file.description_in("cpp"), "general");
        assert_eq!(file.described_in("cpp")["symptom"], "crashes");
        assert_eq!(file.own_wordings().keys().collect::<Vec<_>>(), ["c", "cpp"]);
    }

    #[test]
    fn no_shipped_type_speaks_in_another_languages_terms() {
        let terms: [(&str, &[&str]); 6] = [
            (r"hashCode|`equals|`Object`|NullPointerException", &["java"]),
            (r"__\w+__|\bdict\b|\braises\b", &["python"]),
            (r"`undefined`", &["javascript", "typescript"]),
            (r"\bnil\b|\bslice\b", &["go"]),
            (r"\bthrow", &["java", "javascript", "typescript"]),
            (r"sanitizer|\bbuffer\b|\b[Mm]emory\b", &["c", "cpp"]),
        ];
        let library = Library::default();
        for name in library.names(Kind::BugTypes) {
            let file: BugTypeFile = library.get(Kind::BugTypes, &name).unwrap().parse().unwrap();
            for language in file.languages.iter().flat_map(|(name, section)| [name].into_iter().chain(&section.also)) {
                let words = json!(file.wording_in(language)).to_string();
                for (term, _) in terms.iter().filter(|(_, speakers)| !speakers.contains(&language.as_str())) {
                    assert!(!regex::Regex::new(term).unwrap().is_match(&words), "{name} in {language}: {words}");
                }
            }
        }
    }
}
