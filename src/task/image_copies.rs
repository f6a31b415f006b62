//! Finds what in a task's own image, outside its code, could give the fix away.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;

use super::bench::{Bench, OwnImage};
use super::container::Container;
use crate::formats::tar;
use crate::seal::{Sealed, Withheld};
use crate::store::{Store, Tree};
use crate::syntax::edits::squeezed;
use crate::toolchain::Role;
use crate::workshop::worker::Workshop;

/// Files of under 8 MiB that some tests of `find` accept.
const FILES_NAMED: &str = r#"find / -xdev -type f -size -16384 \( "$@" \) -print0"#;
/// Repositories other than the project's own that have one of its commits.
const OTHER_CLONES: &str = r#"command -v git >/dev/null || exit 0
commits="$1 $(git -c 'safe.directory=*' rev-list --max-parents=0 HEAD 2>/dev/null)"
find / -xdev -path "$PWD/.git" -prune -o -type d -name objects -print | while read -r objects; do
  clone=${objects%/objects}
  [ -f "$clone/HEAD" ] || continue
  for commit in $commits; do
    if git -c 'safe.directory=*' --git-dir="$clone" cat-file -e "$commit^{commit}" 2>/dev/null; then printf '%s\0' "$clone"; fi
  done
done"#;
/// Zip files keep the names of their members as plain text.
const ARCHIVES_WITH: &str = r#"find / -xdev -type f \( -name '*.jar' -o -name '*.war' -o -name '*.zip' -o -name '*.whl' -o -name '*.egg' \) \
  -exec grep -alZF "$@" {} + || :"#;
/// Shorter lines, such as a closing brace, are in any file.
const SHORTEST_LINE: usize = 8;

/// A production file that the fix changes.
struct FixedFile {
    path: String,
    /// Its path as a package has it.
    packaged: String,
    unfixed: Option<Vec<u8>>,
    lines: HashSet<String>,
    added: HashSet<String>,
    /// Whether the image was built from other code than the agent gets, which may be the fixed code.
    differs_in_image: bool,
}

fn lines_of(bytes: &[u8]) -> HashSet<String> {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.lines().map(|line| squeezed(line.trim_start_matches(['+', '-'])));
    lines.filter(|line| line.len() >= SHORTEST_LINE).collect()
}

fn has_half_of(wanted: &HashSet<String>, lines: &HashSet<String>) -> bool {
    !wanted.is_empty() && wanted.intersection(lines).count() * 2 >= wanted.len()
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn without_ending(path: &str) -> &str {
    Path::new(path).extension().map_or(path, |ending| &path[..path.len() - ending.len() - 1])
}

impl FixedFile {
    /// Nothing tells a later version of a file from an earlier one, so any other version counts.
    fn is_given_away_by(&self, path: &str, bytes: &[u8]) -> bool {
        match name_of(path) == name_of(&self.path) {
            true => self.unfixed.as_deref() != Some(bytes) && has_half_of(&self.lines, &lines_of(bytes)),
            false => {
                [".patch", ".diff"].iter().any(|it| path.ends_with(it)) && has_half_of(&self.added, &lines_of(bytes))
            }
        }
    }

    /// Whether a file is named as its compiled forms are, such as `Name$Inner.class`.
    fn may_compile_to(&self, path: &str) -> bool {
        name_of(path).strip_prefix(without_ending(name_of(&self.path))).is_some_and(|rest| rest.starts_with(['.', '$']))
    }
}

/// Absolute paths.
#[derive(Default)]
struct Copies {
    loose: BTreeSet<String>,
    archives: BTreeSet<String>,
}

impl Bench {
    /// Each copy is withheld, unless the task's tests need it.
    pub(super) async fn without_copies_in(
        &self,
        workshop: &Workshop,
        image: &OwnImage,
        tree: &Tree,
        fixed: &Tree,
    ) -> Result<Sealed> {
        let _job = workshop.job().await?;
        let files = self.fixed_files(&workshop.store, image, fixed)?;
        let Copies { loose, archives } = {
            let container = image.holding(workshop, &self.task, tree, Vec::new()).await?;
            self.copies_in(&container, tree, &files).await?
        };
        let tested = self.as_tested(workshop, fixed)?;
        let passing_without = async |paths: &[String]| {
            let container = image.container_with(workshop, &self.task, &tested).await?;
            container.remove(paths).await?;
            let mut reported = image.judge(workshop, &self.task, container, false).await?.statuses.reported;
            reported.retain(|_, passed| *passed);
            anyhow::Ok(reported.into_keys().collect::<BTreeSet<_>>())
        };
        let all: Vec<String> = loose.union(&archives).cloned().collect();
        let mut removed = Vec::new();
        if !all.is_empty() {
            let usual = passing_without(&[]).await?;
            let mut choices = vec![all.clone(), Vec::from_iter(loose)];
            choices.dedup();
            for paths in choices.into_iter().filter(|paths| !paths.is_empty()) {
                if passing_without(&paths).await.is_ok_and(|passing| passing.is_superset(&usual)) {
                    removed = paths;
                    break;
                }
            }
        }
        let exposed = all.into_iter().filter(|path| !removed.contains(path)).collect();
        Ok(Sealed { tree: tree.id.clone(), withheld: Withheld { downloads: removed, litter: Vec::new() }, exposed })
    }

    fn fixed_files(&self, store: &Store, image: &OwnImage, fixed: &Tree) -> Result<Vec<FixedFile>> {
        let (start, mut files) = (&self.trees.start, Vec::new());
        for path in fixed.differences(start) {
            let is_code = self.toolchain.is_none() || self.role(&path) == Role::Production;
            let Some(bytes) = fixed.read_if_present(store, &path)?.filter(|_| is_code) else { continue };
            let (unfixed, lines) = (start.read_if_present(store, &path)?, lines_of(&bytes));
            let root = self.toolchain.as_ref().and_then(|toolchain| toolchain.source_root.find(&path));
            files.push(FixedFile {
                packaged: path[root.map_or(0, |root| root.end())..].trim_start_matches('/').to_owned(),
                added: &lines - &lines_of(unfixed.as_deref().unwrap_or_default()),
                differs_in_image: image.tree.entry(&path) != start.entry(&path),
                path,
                unfixed,
                lines,
            });
        }
        Ok(files)
    }

    async fn copies_in(&self, container: &Container, tree: &Tree, files: &[FixedFile]) -> Result<Copies> {
        let project = format!("{}/", container.folder.trim_end_matches('/'));
        let is_own = |path: &String| path.strip_prefix(&project).is_some_and(|inner| tree.entry(inner).is_some());
        let mut names = ["-name", "*.patch", "-o", "-name", "*.diff"].map(String::from).to_vec();
        for stem in files.iter().map(|file| globset::escape(without_ending(name_of(&file.path)))) {
            names.extend(["-o".into(), "-name".into(), format!("{stem}[.$]*")]);
        }
        let mut named = container.paths(FILES_NAMED, &names).await?;
        named.retain(|path| !is_own(path));

        let mut copies = Copies {
            loose: container.paths(OTHER_CLONES, std::slice::from_ref(&self.task.base)).await?,
            ..Copies::default()
        };
        let mut sources = Vec::new();
        tar::unpack(&container.take_files("/", &named).await?, |(path, bytes, _)| {
            let path = format!("/{path}");
            sources.extend(
                files.iter().filter(|file| file.is_given_away_by(&path, &bytes)).map(|file| (file, path.clone())),
            );
            Ok(())
        })?;
        for file in files.iter().filter(|file| file.differs_in_image) {
            sources.push((file, format!("{project}{}", name_of(&file.path))));
        }
        for (file, source) in sources {
            let folder = Path::new(&source).with_file_name("");
            let is_derived = |path: &&String| Path::new(path).starts_with(&folder) && file.may_compile_to(path);
            copies.loose.extend(named.iter().filter(|path| **path == source || is_derived(path)).cloned());
        }

        let in_packages = files.iter().filter(|file| file.packaged.contains('/'));
        let members: Vec<String> =
            in_packages.flat_map(|file| ["-e".into(), format!("{}.", without_ending(&file.packaged))]).collect();
        if !members.is_empty() {
            copies.archives = container.paths(ARCHIVES_WITH, &members).await?;
        }
        let is_built_from_fix = files.iter().any(|file| file.differs_in_image);
        copies.archives.retain(|path| !is_own(path) && (is_built_from_fix || !path.starts_with(&project)));
        Ok(copies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_versions_and_patches_give_a_fix_away() {
        let unfixed = "def fare(age):\n    if age < 6:\n        return free_ride()\n    return full_fare()\n";
        let fixed = unfixed.replace("< 6", "<= 6 and is_resident");
        let lines = lines_of(fixed.as_bytes());
        let file = FixedFile {
            path: "src/city/fare.py".into(),
            packaged: "city/fare.py".into(),
            added: &lines - &lines_of(unfixed.as_bytes()),
            unfixed: Some(unfixed.into()),
            lines,
            differs_in_image: false,
        };
        let gives = |path, text: &str| file.is_given_away_by(path, text.as_bytes());
        assert!(gives("/lib/city/fare.py", &fixed) && gives("/lib/city/fare.py", &unfixed.replace("< 6", "< 7")));
        assert!(gives("/home/a.patch", "-    if age < 6:\n+    if age <= 6 and is_resident:\n"));
        assert!(!gives("/lib/city/fare.py", unfixed) && !gives("/lib/taxi/fare.py", "def metered(distance): pass"));
        assert!(!gives("/home/a.patch", "+    return full_fare()\n"));
        assert!(file.may_compile_to("/a/fare.cpython-312.pyc") && !file.may_compile_to("/a/farewell.pyc"));
    }
}
