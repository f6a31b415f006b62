//! A match-and-rewrite rule as written, shared by bug types and transforms.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::{Json, Table};

/// An ast-grep rule. It stays JSON here so that only `syntax` compiles it.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Matcher(#[schemars(with = "ast_grep_config::SerializableRule")] pub Json);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Names the rule in cases and messages.
    pub name: String,
    /// The nodes to rewrite.
    #[serde(rename = "match")]
    pub matcher: Matcher,
    /// Named values for the other templates, each computed when first used.
    #[serde(default, rename = "let")]
    pub lets: Table,
    /// Templates that must all be true, tried in order.
    #[serde(default)]
    pub when: Vec<String>,
    /// Lists; each item gives its own rewrite of the match.
    #[serde(default)]
    pub each: Table,
    /// Like `when`, for each item of `each`.
    #[serde(default)]
    pub keep: Vec<String>,
    /// Conditions under which a rewrite reads well. The rewrites that miss the fewest are used.
    #[serde(default)]
    pub prefer: Vec<String>,
    /// The text that replaces the match, in which `$A` and `$$$ALL` are captures. Short for one edit.
    pub rewrite: Option<String>,
    /// The edits. In a bug type, the first is the bug's location.
    #[serde(default)]
    pub edits: Vec<Edit>,
    /// At least one must show a rewrite.
    pub examples: Vec<Example>,
}

/// Exactly one of `replace`, `delete`, `before` and `after`, each a template that gives a node or a list of nodes.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub replace: Option<String>,
    /// Takes the whole lines when nothing else is on them.
    pub delete: Option<String>,
    /// Adds lines above the node.
    pub before: Option<String>,
    /// Adds lines below the node.
    pub after: Option<String>,
    /// The new text; `target` is the node being edited.
    pub with: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// Source code. For a transform, `«` and `»` mark the bug.
    pub before: String,
    /// One of the rule's rewrites. Without it, the rule must leave the code alone.
    pub after: Option<String>,
    /// For a transform: what stood between the marks before the bug.
    pub clean: Option<String>,
    /// For a transform: the code above the marks that the bug deleted.
    pub lost: Option<String>,
}
