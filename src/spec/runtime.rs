//! The table `runtime` of a toolchain, as written.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::Table;

/// How to tell which version of the first of `tools` a project asks for, and where to get it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// The version to use, whatever the project asks for.
    pub version: Option<String>,
    /// A regex whose first group is as much of a version as matters, such as `3.12` of `3.12.4`.
    pub number: String,
    /// Where a project names the one version that it wants: globs for files, each with a regex whose group `versions`
    /// holds a version.
    #[serde(default)]
    pub exactly: Table<String>,
    /// The same for the oldest version that it allows.
    #[serde(default)]
    pub least: Table<String>,
    /// The same for the versions that its own CI tests. The group may hold several.
    #[serde(default)]
    pub tested: Table<String>,
    /// Words in such a group that stand for whichever version is newest, such as `latest`.
    #[serde(default)]
    pub newest: Vec<String>,
    /// The versions that have an image or a package. Another is rounded up to one of them. By default all have.
    #[serde(default)]
    pub known: Vec<String>,
    /// The version in the toolchain's `image`. Without it, that image is taken to have the newest.
    pub usual: Option<String>,
    /// The image of any version, with `VERSION` in the place of that. It is used only if `usual` gives the toolchain's `image`.
    pub image: Option<String>,
    /// Folders that hold installations, each in a folder with a `bin`. They may start with `~` or a variable.
    #[serde(default)]
    pub installed_in: Vec<String>,
    /// The packages of conda-forge that make an installation, with `VERSION` in the place of the version.
    #[serde(default)]
    pub conda: Vec<String>,
}
