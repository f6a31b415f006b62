//! The only user of ast-grep and tree-sitter. What a language's nodes mean comes from its data file.

pub mod blocks;
pub mod bug_type;
mod captures;
mod changes;
pub mod compare;
pub mod declined;
mod disguise;
pub mod edits;
mod examples;
pub mod excerpt;
mod file;
mod grammars;
mod helper;
mod inline_tests;
pub mod instrument;
mod language;
mod layout;
mod loops;
pub mod mark;
mod matchers;
mod near_miss;
mod node;
mod original;
pub mod outline;
pub mod places;
pub mod rewrite;
mod rule;
mod rule_scope;
pub mod sites;
mod spelling;
pub mod stubs;
pub mod switch;
pub mod transform;
mod tree_view;
pub mod twin;
mod variables;
mod wrapping;

use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_language::SupportLang;

pub use examples::Detail;
pub use file::{File, Function, MAX_SOURCE_BYTES};
use grammars::Matcher;
pub use language::{Language, Languages};
pub use loops::ENDLESS_LOOP;

type Doc = StrDoc<SupportLang>;
type Node<'a> = ast_grep_core::Node<'a, Doc>;
pub type Span = std::ops::Range<usize>;

fn covers(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod transform_tests;
