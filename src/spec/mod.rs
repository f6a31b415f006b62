//! What users write: the serde type of each kind of file, how files are found, and how they are checked.

pub mod agent;
pub mod analyzer;
pub mod bug_type;
pub mod detector;
pub mod file;
pub mod gate;
mod include;
pub mod interface;
pub mod language;
pub mod library;
pub mod log_format;
pub mod params;
pub mod provider;
pub mod rule;
pub mod runtime;
pub mod slurm;
pub mod subject;
pub mod toolchain;
pub mod transform;

use std::fmt;

use schemars::Schema;

pub use library::Library;

/// A kind of data file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Specs,
    Flows,
    Gates,
    BugTypes,
    Transforms,
    Toolchains,
    Languages,
    Subjects,
    Providers,
    Prompts,
    Agents,
    Analyzers,
    LogFormats,
    Detectors,
}

impl Kind {
    pub const ALL: [Kind; 14] = [
        Kind::Specs,
        Kind::Flows,
        Kind::Gates,
        Kind::BugTypes,
        Kind::Transforms,
        Kind::Toolchains,
        Kind::Languages,
        Kind::Subjects,
        Kind::Providers,
        Kind::Prompts,
        Kind::Agents,
        Kind::Analyzers,
        Kind::LogFormats,
        Kind::Detectors,
    ];

    /// For a name that no library has, if the current folder would have it as a library.
    pub fn hint_of_own_file(self, name: &str) -> Option<String> {
        let path = format!("{}/{name}.toml", self.folder());
        std::path::Path::new(&path).is_file().then(|| format!("to use {path}, add `--library .`"))
    }

    pub fn folder(self) -> &'static str {
        match self {
            Kind::Specs => "specs",
            Kind::Flows => "flows",
            Kind::Gates => "gates",
            Kind::BugTypes => "bug-types",
            Kind::Transforms => "transforms",
            Kind::Toolchains => "toolchains",
            Kind::Languages => "languages",
            Kind::Subjects => "subjects",
            Kind::Providers => "providers",
            Kind::Prompts => "prompts",
            Kind::Agents => "agents",
            Kind::Analyzers => "analyzers",
            Kind::LogFormats => "log-formats",
            Kind::Detectors => "detectors",
        }
    }

    /// With its dot.
    pub fn extension(self) -> &'static str {
        if self == Kind::Prompts { ".j2" } else { ".toml" }
    }

    /// Takes the folder's name or its singular.
    pub fn named(name: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| [kind.folder(), kind.singular()].contains(&name))
    }

    /// The kind and the name of a data file in a lock, such as `gates/builds.toml`. None for a script beside one.
    pub fn of_pinned(pinned: &str) -> Option<(Kind, &str)> {
        let (folder, file) = pinned.split_once('/')?;
        let kind = Kind::named(folder)?;
        let is_beside = [Kind::Agents, Kind::Analyzers].contains(&kind) && file.contains('/');
        Some((kind, file.strip_suffix(kind.extension()).filter(|_| !is_beside)?))
    }

    pub fn singular(self) -> &'static str {
        self.folder().trim_end_matches('s')
    }

    pub fn schema(self) -> Schema {
        match self {
            Kind::Specs | Kind::Flows => schemars::schema_for!(file::SpecFile),
            Kind::Gates => schemars::schema_for!(gate::GateFile),
            Kind::BugTypes => schemars::schema_for!(bug_type::BugTypeFile),
            Kind::Transforms => schemars::schema_for!(transform::TransformFile),
            Kind::Toolchains => schemars::schema_for!(toolchain::ToolchainFile),
            Kind::Languages => schemars::schema_for!(language::LanguageFile),
            Kind::Subjects => schemars::schema_for!(subject::SubjectFile),
            Kind::Providers => schemars::schema_for!(provider::ProviderFile),
            Kind::Agents => schemars::schema_for!(agent::AgentFile),
            Kind::Analyzers => schemars::schema_for!(analyzer::AnalyzerFile),
            Kind::LogFormats => schemars::schema_for!(log_format::LogFormatFile),
            Kind::Detectors => schemars::schema_for!(detector::DetectorFile),
            Kind::Prompts => schemars::json_schema!({ "description": "A minijinja template.", "type": "string" }),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.singular().replace('-', " "))
    }
}
