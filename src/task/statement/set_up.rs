//! The fixtures, helpers and fields that a test rests on, as far as a statement has room for them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::scene::{Scene, Sighting};
use crate::syntax::excerpt::members::Member;

const MOST_LINES: usize = 90;
/// How far the helpers of helpers are followed.
const DEEPEST: usize = 3;

/// Gives their code, and the names in it. No test is among them.
pub(super) fn of(scene: &Scene, sighting: &Sighting, all_tests: &[&String]) -> Result<(Vec<String>, BTreeSet<String>)> {
    let Some((own, excerpt)) = &sighting.excerpt else { return Ok(Default::default()) };
    let environment = scene.environment;
    let applies = |path: &&String| {
        environment.toolchain.fixtures.is_match(path) && Path::new(own).starts_with(Path::new(path).with_file_name(""))
    };
    let fixtures = scene.tree.entries().map(|(path, _)| path).filter(applies);
    let others = sighting.files.iter().chain(fixtures).filter(|path| *path != own);
    // The nearest declaration of a name comes first.
    let mut members: Vec<(usize, Member)> = Vec::new();
    for (rank, path) in [own].into_iter().chain(others).enumerate() {
        let Some(file) = scene.parse(path)? else { continue };
        let found = file.members((path == own).then_some(&excerpt.span), !environment.is_for_tests(path));
        members.extend(found.into_iter().filter(|member| !is_test(member, all_tests)).map(|member| (rank, member)));
    }

    let (mut names, mut chosen, mut lines) = (excerpt.needs.clone(), Vec::<(usize, Member)>::new(), 0);
    for _ in 0..DEEPEST {
        let wanted = names.clone();
        for (rank, member) in std::mem::take(&mut members) {
            let is_nearest = |name: &String| {
                chosen.iter().all(|(earlier, other)| *earlier == rank || !other.declares.contains(name))
            };
            let is_used = member.declares.iter().any(|name| wanted.contains(name) && is_nearest(name));
            let size = member.code.lines().count();
            if (is_used || prepares_any(&member, &wanted)?) && lines + size <= MOST_LINES {
                lines += size;
                names.extend(member.needs.iter().cloned());
                chosen.push((rank, member));
            } else {
                members.push((rank, member));
            }
        }
    }
    chosen.sort_by_key(|(rank, member)| (std::cmp::Reverse(*rank), member.span.start));
    let mentions = chosen.iter().flat_map(|(_, member)| member.mentions.clone()).collect();
    Ok((chosen.into_iter().map(|(_, member)| member.code).collect(), mentions))
}

/// A type that holds tests counts as one, and so does a test that was skipped and has the usual name.
fn is_test(member: &Member, all_tests: &[&String]) -> bool {
    let is_part = |id: &str, name: &str| {
        let id = id.split(['[', '(']).next().unwrap_or_default();
        !id.contains(' ') && id.split([':', '#', '$']).any(|part| part == name || part.ends_with(&format!(".{name}")))
    };
    let is_named = |name: &String| {
        (member.is_hook && name.to_lowercase().starts_with("test")) || all_tests.iter().any(|id| is_part(id, name))
    };
    let has_title = |title: &String| member.is_hook && all_tests.iter().any(|id| id.contains(title));
    member.declares.iter().any(is_named) || member.title.as_ref().is_some_and(has_title)
}

/// Whether a framework calls it to set one of the names, as it does a `setUp`.
fn prepares_any(member: &Member, names: &BTreeSet<String>) -> Result<bool> {
    let assigned = crate::text::regex(r"(?m)^\s*(?:\w+\.)?(\w+) = ")?;
    let is_shared = |name: &str| names.contains(name) && member.needs.contains(name);
    Ok(member.is_hook && assigned.captures_iter(&member.code).any(|found| is_shared(&found[1])))
}
