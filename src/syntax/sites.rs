//! The sites of a file: each way to inject a bug into it, and each match that gave none.

use std::collections::HashSet;
use std::sync::Arc;

use super::File;
use super::bug_type::BugType;
use super::declined::{Declined, Reason};
use super::node::MarkedFile;
use super::rewrite::{self, Splice};
use super::rule::{Outcome, Rule};
use crate::hash;
use crate::source::Mistake;
use crate::template::table;

/// One way to inject a bug into a file.
pub struct Site {
    /// The same for the same patch of the same type, in any run.
    pub id: String,
    pub bug_type: String,
    pub rule: String,
    /// The offset of the function that must be reached.
    pub function: usize,
    pub edits: Vec<Splice>,
}

#[derive(Default)]
pub struct Listing<'a> {
    /// No two give the same patch.
    pub sites: Vec<Site>,
    pub declined: Vec<(&'a BugType, &'a Rule, Declined)>,
}

/// Looks in the functions that `wanted` picks by their offset. Of two types that give one patch, the earlier keeps it.
pub fn in_file<'a>(
    file: &Arc<File>,
    path: &str,
    bug_types: &'a [Arc<BugType>],
    wanted: &dyn Fn(usize) -> bool,
) -> Result<Listing<'a>, Mistake> {
    let mut listing = Listing::default();
    let mut patches = HashSet::from([hash::of_bytes(file.text().as_bytes())]);
    for bug_type in bug_types {
        for rule in rules_for(bug_type, file) {
            let Matches { injections, mut declined } = matches(rule, file, path, wanted)?;
            for Injection { function, edits } in injections {
                let span = edits[0].start..edits[0].end;
                let Ok(edited) = rewrite::apply(file, &edits, &[]) else {
                    declined.push(Declined { span, reason: Reason::Overlap });
                    continue;
                };
                let content = hash::of_bytes(edited.text.as_bytes());
                let id = format!("{}-{}", bug_type.name, &hash::of(&(path, &content))[..10]);
                if patches.insert(content) {
                    let (bug_type, rule) = (bug_type.name.clone(), rule.name.clone());
                    listing.sites.push(Site { id, bug_type, rule, function, edits });
                } else {
                    declined.push(Declined { span, reason: Reason::SamePatch });
                }
            }
            listing.declined.extend(declined.into_iter().map(|declined| (&**bug_type, rule, declined)));
        }
    }
    Ok(listing)
}

/// The edits of every site of one type, in any function. Some may overlap, or give the same patch.
pub fn all_edits(file: &Arc<File>, path: &str, bug_type: &BugType) -> Result<Vec<Vec<Splice>>, Mistake> {
    let mut edits = Vec::new();
    for rule in rules_for(bug_type, file) {
        edits.extend(matches(rule, file, path, &|_| true)?.injections.into_iter().map(|injection| injection.edits));
    }
    Ok(edits)
}

fn rules_for<'a>(bug_type: &'a BugType, file: &File) -> &'a [Rule] {
    bug_type.languages.get(&file.language.name).map_or(&[], |injector| &injector.rules)
}

pub(super) struct Injection {
    function: usize,
    /// There is at least one.
    pub edits: Vec<Splice>,
}

/// What one rule makes of a file.
#[derive(Default)]
pub(super) struct Matches {
    pub injections: Vec<Injection>,
    pub declined: Vec<Declined>,
}

pub(super) fn matches(
    rule: &Rule,
    file: &Arc<File>,
    path: &str,
    wanted: &dyn Fn(usize) -> bool,
) -> Result<Matches, Mistake> {
    let subject = Arc::new(MarkedFile { file: file.clone(), marks: Vec::new() });
    let Matches { mut injections, mut declined } = Matches::default();
    for found in file.root().find_all(&rule.matcher) {
        let mut decline = |reason| declined.push(Declined { span: found.range(), reason });
        let Some(function) = File::closest(&found, &file.language.function).map(|node| node.range().start) else {
            decline(Reason::OutsideFunction);
            continue;
        };
        if !wanted(function) {
            decline(Reason::LeftOut(function));
            continue;
        }
        let name_the_match = |mistake: Mistake| {
            let line = file.line_of(found.range().start);
            Mistake { message: format!("{}, at the match on line {line} of {path}", mistake.message), ..mistake }
        };
        match rule.rewrites(&subject, &found, table([])).map_err(name_the_match)? {
            Outcome::Declined(reason) => decline(reason),
            Outcome::Rewrites(mut rewrites) => {
                let fewest = rewrites.iter().map(|rewrite| rewrite.flaws).min();
                rewrites.retain(|rewrite| Some(rewrite.flaws) == fewest && !rewrite.splices.is_empty());
                if rewrites.is_empty() {
                    decline(Reason::NoEdit);
                }
                injections.extend(rewrites.into_iter().map(|rewrite| Injection { function, edits: rewrite.splices }));
            }
        }
    }
    Ok(Matches { injections, declined })
}
