//! A container of a task's own image for an agent to work in, as root and with the image's own tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use globset::GlobSet;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tokio::sync::SemaphorePermit;

use crate::fault::bad_input;
use crate::formats::tar;
use crate::sandbox::{MOUNT_ROOT, Mount};
use crate::store::patch::MAX_PATCH_BYTES;
use crate::store::tree::{Change, Entry};
use crate::store::{Store, Tree};
use crate::task::bench::{Bench, OwnImage};
use crate::task::container::Container;
use crate::template::{Scope, Value, quoted};
use crate::workshop::worker::Workshop;

/// Lists the project's files that some further tests of `find` accept.
const FILES: &str = r#"find . -xdev -name .git -prune -o \( -type f -o -type l \) "$@" -print0"#;
/// Later commits would give the fix away, so the history starts anew.
const NEW_HISTORY: &str = r#"find . -xdev -name .git -prune -exec rm -rf {} +
command -v git >/dev/null || exit 0
git() { command git -c 'safe.directory=*' -c user.name=pipeline -c user.email=pipeline@invalid -c gc.auto=0 "$@"; }
git config --global --add safe.directory "$PWD"
git init --quiet --template= && git add --all && git commit --quiet --allow-empty --no-verify --message=Start"#;
/// Data sets activate a task's environment in the start-up files of an interactive shell.
const VARIABLES: &str = r#"bash -ic 'printf "\0"; env -0' </dev/null 2>/dev/null || { printf '\0'; env -0; }"#;
const OF_THE_SHELL: [&str; 5] = ["_", "SHLVL", "PWD", "OLDPWD", "PS1"];
/// Installed programs know their own path, so a link gives them the one that they have on this machine.
const LINK: &str = r#"[ -e "$2" ] || { mkdir -p "$(dirname "$2")" && ln -s "$1" "$2"; }"#;
/// A login shell, in which some agents run their commands, starts with a PATH of its own.
const KEEP_PATH: &str = r#"cd && for file in .profile .bash_profile; do
  if [ "$file" = .profile ] || [ -e "$file" ]; then printf '\n%s\n' "$1" >>"$file"; fi
done"#;

pub(super) struct ImageRoom<'a> {
    pub container: Container,
    pub scope: Scope,
    pub home: String,
    /// The files that were in the project's folder at first, build output among them.
    present: BTreeSet<String>,
    _job: SemaphorePermit<'a>,
}

impl<'a> ImageRoom<'a> {
    pub async fn open(
        workshop: &'a Workshop,
        (bench, image, programs): (&Bench, &OwnImage, Option<&Path>),
        tree: &Tree,
        mut mounts: Vec<Mount>,
    ) -> Result<ImageRoom<'a>> {
        anyhow::ensure!(image.folder != "/", "the task's image has no folder for its project");
        let programs = programs.map(|folder| folder_of_programs(workshop, folder)).transpose()?;
        mounts.extend(programs.iter().map(|folder| Mount { name: "programs", host: folder.into(), writable: false }));
        let shared: Vec<_> = mounts.iter().map(|mount| (mount.name, format!("{MOUNT_ROOT}/{}", mount.name))).collect();
        let job = workshop.job().await?;
        let mut container = image.holding(workshop, &bench.task, tree, mounts).await?;
        container.env = image.variables()?;
        let mut env = variables_in(&container.chore(VARIABLES, &[]).await?);
        let path = env.entry("PATH".into()).or_default();
        if let Some(folder) = programs {
            *path += &format!(":{folder}/bin");
            container.chore(LINK, &[format!("{MOUNT_ROOT}/programs"), folder]).await?;
        }
        container.chore(KEEP_PATH, &[format!("export PATH={}", quoted(path))]).await?;
        let home = env.entry("HOME".into()).or_insert("/root".into()).clone();
        env.entry("LANG".into()).or_insert("C.UTF-8".into());
        container.env = env;
        let own = [("tree", image.folder.clone()), ("scratch", home.clone())];
        let scope = Scope::default().with("dirs", Value::from_pairs(shared.into_iter().chain(own)));
        Ok(ImageRoom { container, scope, home, present: BTreeSet::new(), _job: job })
    }

    /// Removes the project's history, and some files of the image.
    pub async fn seal(&mut self, withheld: &[String]) -> Result<()> {
        self.container.remove(withheld).await?;
        self.container.chore(NEW_HISTORY, &[]).await?;
        self.present = self.container.paths(FILES, &[]).await?;
        Ok(())
    }

    /// What differs from `tree` now, apart from new files that it ignores or that are in `outputs`. None if it is too
    /// large for a patch. The agent may have changed the repository, so git is not asked.
    pub async fn changes(&self, store: &Store, tree: &Tree, outputs: &GlobSet) -> Result<Option<Vec<Change>>> {
        let rules = ignore_rules(store, tree)?;
        let is_output = |path: &Path| {
            let is_ignored = |rules: &Gitignore| {
                path.starts_with(rules.path()) && rules.matched_path_or_any_parents(path, false).is_ignore()
            };
            path.ancestors().any(|folder| outputs.is_match(folder)) || rules.iter().any(is_ignored)
        };
        let counts =
            |path: &String| tree.entry(path).is_some() || !(self.present.contains(path) || is_output(Path::new(path)));
        let too_large = ["-size".into(), format!("+{MAX_PATCH_BYTES}c")];
        if self
            .container
            .paths(FILES, &too_large)
            .await?
            .iter()
            .any(|path| counts(path) && !self.present.contains(path))
        {
            return Ok(None);
        }
        let mut files = self.container.paths(FILES, &[]).await?;
        files.retain(counts);
        let gone =
            tree.entries().map(|(path, _)| path).filter(|path| self.present.contains(*path) && !files.contains(*path));
        let (mut changes, mut size): (Vec<Change>, u64) = (gone.map(|path| (path.clone(), None)).collect(), 0);
        tar::unpack(&self.container.take_files(".", &files).await?, |(path, bytes, mode)| {
            if tree.entry(&path) != Some(&Entry { hash: crate::hash::of_bytes(&bytes), mode }) {
                size += bytes.len() as u64;
                changes.push((path, Some((bytes, mode))));
            }
            Ok(())
        })?;
        Ok((size <= MAX_PATCH_BYTES).then_some(changes))
    }
}

/// The whole path of a folder that the agent will see.
fn folder_of_programs(workshop: &Workshop, folder: &Path) -> Result<String> {
    let refuse = |problem| {
        let remedy = "name a folder that examples/agents/install.sh has filled";
        bad_input(format!("the folder of programs {} {problem}", folder.display()), remedy)
    };
    let whole =
        folder.canonicalize().ok().filter(|whole| whole.join("bin").is_dir()).ok_or_else(|| refuse("has no `bin`"))?;
    if workshop.private_folders().iter().any(|private| private.starts_with(&whole)) {
        return Err(refuse("holds the cache or a run folder, which no agent may see"));
    }
    Ok(whole.to_string_lossy().into_owned())
}

/// From the output of `env -0`, after whatever the shell's start-up printed.
fn variables_in(printed: &[u8]) -> BTreeMap<String, String> {
    let printed = String::from_utf8_lossy(printed);
    let pairs = printed.split('\0').skip(1).filter_map(|entry| entry.split_once('='));
    pairs.filter(|(name, _)| !OF_THE_SHELL.contains(name)).map(|(name, value)| (name.into(), value.into())).collect()
}

fn ignore_rules(store: &Store, tree: &Tree) -> Result<Vec<Gitignore>> {
    let mut all = Vec::new();
    for (path, _) in tree.entries().filter(|(path, _)| Path::new(path).ends_with(".gitignore")) {
        let mut rules = GitignoreBuilder::new(Path::new(path).parent().unwrap_or(Path::new("")));
        for line in String::from_utf8_lossy(&tree.read(store, path)?).lines() {
            // Git skips a line that is no pattern, too.
            let _ = rules.add_line(None, line);
        }
        all.push(rules.build()?);
    }
    Ok(all)
}
