//! Runs a task's tests in its own image, with its own command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::bench::{Ran, TestLimits};
use super::container::Container;
use super::logs::{LogFormat, Statuses};
use super::{Format, Task, harbor, script, trials};
use crate::formats::tar::{self, Packed};
use crate::sandbox::{Ending, Kind, Mount, Sandbox};
use crate::source::{Json, items};
use crate::store::tree::{Entry, Manifest, Mode};
use crate::store::{Store, Tree, TreeId, snapshot};
use crate::text::last_lines;
use crate::toolchain::outcome::Breakdown;
use crate::workshop::worker::Workshop;

/// The one test of a task whose verifier gives a reward.
pub const REWARD: &str = "reward";
/// How the name of an image starts that was built from a task's Dockerfile.
const BUILT: &str = "pipeline-task:";
const SCRIPT: &str = "pipeline-script.sh";
const FIND_FOLDER: &str = r#"for it in "$1" . "$2" /testbed; do [ ! -e "${it:-/none}/.git" ] || { cd "$it" && pwd && exit; }; done; cd "${1:-.}" && pwd"#;
const LIST_CODE: &str = r#"[ "$PWD" = / ] || { [ -e .git ] && git -c 'safe.directory=*' ls-files -z --cached --others --exclude-standard; } ||
    find . -name .git -prune -o ! -type d -print0"#;
const COMMIT: &str =
    "git add --all && git -c user.name=agent -c user.email=agent@invalid commit --quiet --no-verify --message=Work\n";
/// Some builds want a commit to be there.
const FORGET_HISTORY: &str = "[ -e .git ] || exit 0; rm -rf .git && { git init --quiet && \
    git -c 'safe.directory=*' -c user.name=agent -c user.email=agent@invalid commit --quiet --allow-empty --message=Start || :; }";

pub struct OwnImage {
    image: Arc<dyn Sandbox>,
    pub folder: String,
    /// The repository, as the image has it.
    pub tree: Tree,
    judge: Judge,
    limits: TestLimits,
}

enum Judge {
    Log(Vec<LogFormat>),
    Reward { files: Tree, manifest: Json, verifier: Option<Arc<dyn Sandbox>> },
}

/// The files under one folder of a tree, by their paths in it.
fn under<'a>(store: &'a Store, tree: &'a Tree, folder: &'a str) -> impl Iterator<Item = Result<Packed>> {
    tree.entries().filter_map(move |(path, entry)| {
        let inner = path.strip_prefix(folder)?.strip_prefix('/')?.to_owned();
        Some(tree.read(store, path).map(|bytes| (inner, bytes, entry.mode)))
    })
}

/// The named image, or else the one that a folder's Dockerfile builds.
async fn image_of(
    workshop: &Workshop,
    task: &Task,
    named: &str,
    files: &Tree,
    folder: &str,
) -> Result<Arc<dyn Sandbox>> {
    // An export names the images that it built, and another machine has only their Dockerfiles.
    let is_ours = named.contains(BUILT) && files.entry(&format!("{folder}/Dockerfile")).is_some();
    if !named.is_empty() && (!is_ours || workshop.sandboxes.has_image(named).await) {
        workshop.sandboxes.hold(named, &task.id).await;
        return workshop.sandboxes.with_image(named).await;
    }
    let context = tar::pack(under(&workshop.store, files, folder))?;
    let name = format!("{BUILT}{}", crate::hash::of_bytes(&context));
    if !workshop.sandboxes.has_image(&name).await {
        workshop.sandboxes.build_image(&name, context).await?;
    }
    workshop.sandboxes.with_image(&name).await
}

/// No variable of ours reaches a task, so `${NAME:-VALUE}` is its default.
fn variables(table: &Json) -> Result<BTreeMap<String, String>> {
    let variable = crate::text::regex(r"\$\{\w+(?::-([^}]*))?\}")?;
    let pairs = table.as_object().into_iter().flatten();
    Ok(pairs.map(|(name, it)| (name.clone(), variable.replace_all(&crate::source::plain(it), "$1").into())).collect())
}

impl OwnImage {
    pub async fn open(
        workshop: &Workshop,
        task: &Task,
        formats: Vec<LogFormat>,
        mut limits: TestLimits,
    ) -> Result<OwnImage> {
        let (store, setting) = (&workshop.store, &task.environment);
        let _job = workshop.job().await?;
        let own = setting.folder.as_ref().filter(|_| task.origin.format == Format::Harbor);
        let files =
            Tree::from_manifest(store, own.map(|it| snapshot::everything(store, it)).transpose()?.unwrap_or_default())?;
        let image =
            image_of(workshop, task, workshop.image.as_ref().unwrap_or(&setting.image), &files, "environment").await?;
        let judge = if own.is_some() {
            let manifest = harbor::manifest(&String::from_utf8_lossy(&files.read(store, harbor::MANIFEST)?))?;
            limits.seconds = manifest["verifier"]["timeout_sec"].as_f64().map_or(limits.seconds, |it| it as u64);
            limits.memory_mb = manifest["environment"]["memory_mb"].as_u64().unwrap_or(limits.memory_mb);
            let named = manifest["verifier"]["environment"]["docker_image"].as_str().unwrap_or_default();
            let has_own =
                harbor::is_separate(&manifest) && (!named.is_empty() || files.entry("tests/Dockerfile").is_some());
            let verifier = if has_own { Some(image_of(workshop, task, named, &files, "tests").await?) } else { None };
            Judge::Reward { files, manifest, verifier }
        } else {
            Judge::Log(formats)
        };
        let key = crate::hash::of(&("image's code", image.image_id(), &setting.workdir, &task.repository));
        let (folder, tree) = match store.recall::<(String, TreeId)>(&key)? {
            Some(known) => known,
            None => read_code(store, &*image, task, limits).await?,
        };
        store.remember(&key, &(&folder, &tree))?;
        Ok(OwnImage { image, folder, tree: Tree::load(store, &tree)?, judge, limits })
    }

    /// What its results depend on, beside the task.
    pub fn facts(&self) -> BTreeMap<String, String> {
        let judge = match &self.judge {
            Judge::Log(formats) => crate::hash::of(&formats.iter().map(|it| &it.digest).collect::<Vec<_>>()),
            Judge::Reward { files, verifier, .. } => {
                crate::hash::of(&(&files.id, verifier.as_ref().map(|it| it.image_id())))
            }
        };
        [("image".into(), self.id().into()), ("verifier".into(), judge)].into()
    }

    pub fn sandbox(&self) -> Kind {
        self.image.kind()
    }

    /// The entry points and the users other than root that a Harbor task's scripts need, in words.
    pub fn start_up_needs(&self) -> Vec<String> {
        let Judge::Reward { manifest, verifier, .. } = &self.judge else { return Vec::new() };
        let mut needs = Vec::new();
        for (role, image) in [("agent", &self.image), ("verifier", verifier.as_ref().unwrap_or(&self.image))] {
            let start_up = image.start_up();
            let (user, entry_point) = (harbor::user(manifest, role, &start_up), start_up.entrypoint.join(" "));
            needs.extend((!user.is_empty()).then(|| format!("the user {user}")));
            needs.extend((!entry_point.is_empty()).then(|| format!("the entry point `{entry_point}`")));
        }
        needs
    }

    pub fn id(&self) -> &str {
        self.image.image_id().unwrap_or_default()
    }

    /// The variables that the task gives to whoever works on it.
    pub fn variables(&self) -> Result<BTreeMap<String, String>> {
        match &self.judge {
            Judge::Reward { manifest, .. } => variables(&manifest["environment"]["env"]),
            Judge::Log(_) => Ok(BTreeMap::new()),
        }
    }

    pub fn gives_reward(&self) -> bool {
        matches!(self.judge, Judge::Reward { .. })
    }

    /// A container of `holding` for the task's own scripts, which may have a network.
    pub async fn container_with(&self, workshop: &Workshop, task: &Task, tree: &Tree) -> Result<Container> {
        let container = Container::open(&*self.image, self.limits, &self.folder, Vec::new()).await?;
        self.fill(workshop, task, tree, container).await
    }

    /// A container whose repository holds `tree`, and that lacks the task's secret files and a network.
    pub async fn holding(
        &self,
        workshop: &Workshop,
        task: &Task,
        tree: &Tree,
        mounts: Vec<Mount>,
    ) -> Result<Container> {
        let offline = TestLimits { network: false, ..self.limits };
        self.fill(workshop, task, tree, Container::open(&*self.image, offline, &self.folder, mounts).await?).await
    }

    async fn fill(&self, workshop: &Workshop, task: &Task, tree: &Tree, container: Container) -> Result<Container> {
        let changes = tree.changes_since(&workshop.store, &self.tree)?;
        let paths = changes.iter().map(|(path, _)| path.clone());
        container.remove(&paths.chain(task.environment.secrets.clone()).collect::<Vec<_>>()).await?;
        let files =
            Vec::from_iter(changes.into_iter().filter_map(|(path, it)| it.map(|(bytes, mode)| (path, bytes, mode))));
        let written = Vec::from_iter(files.iter().map(|(path, ..)| path.clone()));
        container.put(".", files.into_iter().map(Ok)).await?;
        self.hand_over(&container, &written).await?;
        Ok(container)
    }

    /// Files that an agent wrote would be its user's, and so would the new folders that hold them.
    async fn hand_over(&self, container: &Container, written: &[String]) -> Result<()> {
        let Judge::Reward { manifest, .. } = &self.judge else { return Ok(()) };
        let user = harbor::user(manifest, "agent", &self.image.start_up());
        if user.is_empty() {
            return Ok(());
        }
        let old_folders =
            BTreeSet::from_iter(self.tree.entries().flat_map(|(path, _)| Path::new(path).ancestors().skip(1)));
        let paths = written.iter().flat_map(|path| Path::new(path).ancestors());
        let paths = paths.filter(|path| !old_folders.contains(path)).map(|path| format!("./{}", path.display()));
        for paths in Vec::from_iter(paths).chunks(500) {
            container.chore(r#"chown -h "$@""#, &[std::slice::from_ref(&user), paths].concat()).await?;
        }
        Ok(())
    }

    /// Empty for a task that is judged by a reward.
    pub fn formats(&self) -> &[LogFormat] {
        match &self.judge {
            Judge::Log(formats) => formats,
            Judge::Reward { .. } => &[],
        }
    }

    /// Runs a script in place of the task's own, where no later commit of the image can be read.
    pub async fn run_script(
        &self,
        workshop: &Workshop,
        task: &Task,
        tree: &Tree,
        script: &str,
        formats: &[LogFormat],
    ) -> Result<(Ran, Ending)> {
        let _job = workshop.job().await?;
        let mut container = self.container_with(workshop, task, tree).await?;
        container.chore(FORGET_HISTORY, &[]).await?;
        container.env = self.variables()?;
        self.by_log(container, script, formats).await
    }

    /// The code as the task's own solution script leaves it. None for a task without one.
    pub async fn solved(&self, workshop: &Workshop, task: &Task) -> Result<Option<Tree>> {
        let Judge::Reward { files, manifest, .. } = &self.judge else { return Ok(None) };
        let _job = workshop.job().await?;
        let mut container = self.container_with(workshop, task, &self.tree).await?;
        self.solve(&mut container, (&workshop.store, files, manifest)).await?;
        Ok(Some(Tree::from_manifest(&workshop.store, code_in(&workshop.store, &container).await?)?))
    }

    /// Gives the script's output.
    async fn solve(
        &self,
        container: &mut Container,
        (store, files, manifest): (&Store, &Tree, &Json),
    ) -> Result<String> {
        container.env = variables(&manifest["environment"]["env"])?;
        container.env.extend(variables(&manifest["solution"]["env"])?);
        container.put("/solution", under(store, files, "solution")).await?;
        let seconds = manifest["agent"]["timeout_sec"].as_f64().map_or(self.limits.seconds, |it| it as u64);
        container.chore("mkdir -p /logs/agent /logs/artifacts", &[]).await?;
        let (start_up, time) = (self.image.start_up(), Duration::from_secs(seconds));
        let user = harbor::user(manifest, "agent", &start_up);
        Ok(container.run_started(&start_up, &user, "/solution/solve.sh", time).await?.1)
    }

    /// The files of a Harbor task's verifier.
    pub fn verifier_files(&self, store: &Store) -> Result<Vec<Packed>> {
        match &self.judge {
            Judge::Reward { files, .. } => under(store, files, "tests").collect(),
            Judge::Log(_) => Ok(Vec::new()),
        }
    }

    /// With `solved`, the task's own solution script runs first.
    pub async fn run(&self, workshop: &Workshop, task: &Task, tree: &Tree, solved: bool) -> Result<Ran> {
        let _job = workshop.job().await?;
        self.judge(workshop, task, self.container_with(workshop, task, tree).await?, solved).await
    }

    /// Runs the task's tests in a container of `container_with`.
    pub async fn judge(&self, workshop: &Workshop, task: &Task, container: Container, solved: bool) -> Result<Ran> {
        match &self.judge {
            Judge::Log(formats) => {
                Ok(self.by_log(container, &script::with_exit_code(&task.environment.script), formats).await?.0)
            }
            Judge::Reward { files, manifest, verifier } => {
                let work = (&*workshop.store, files, manifest);
                self.by_reward(container, work, verifier.as_deref(), solved).await
            }
        }
    }

    async fn script(&self, container: &Container, text: &str) -> Result<(Ending, String)> {
        container.put("/", [Ok((SCRIPT.into(), text.into(), Mode::Executable))]).await?;
        container.run(&format!("/{SCRIPT}"), Duration::from_secs(self.limits.seconds)).await
    }

    async fn by_log(&self, container: Container, script: &str, formats: &[LogFormat]) -> Result<(Ran, Ending)> {
        let reports: Vec<String> = formats.iter().flat_map(|it| it.file.reports.clone()).collect();
        container.chore(r#"for it; do find . -path "$it" -type f -exec rm {} +; done"#, &reports).await?;
        let (ending, log) = self.script(&container, script).await?;
        let archive = container.take(r#"for it; do find . -path "$it" -type f -print0; done"#, &reports).await?;
        let mut written = Vec::new();
        tar::unpack(&archive, |(_, report, _)| {
            written.push(report);
            Ok(())
        })?;
        let (statuses, breakdown) = Statuses::of_run(formats, &log, &written, ending);
        Ok((Ran { statuses, breakdown, log }, ending))
    }

    async fn by_reward(
        &self,
        mut container: Container,
        (store, files, manifest): (&Store, &Tree, &Json),
        verifier: Option<&dyn Sandbox>,
        solved: bool,
    ) -> Result<Ran> {
        let (time, usual) = (Duration::from_secs(self.limits.seconds), variables(&manifest["environment"]["env"])?);
        let mut log = String::new();
        container.chore("mkdir -p /logs/agent /logs/artifacts", &[]).await?;
        if solved {
            log += &self.solve(&mut container, (store, files, manifest)).await?;
        }
        container.env = usual.clone();
        // This hook sees only what is committed.
        let hook =
            files.read_if_present(store, "pre_artifacts.sh")?.map(|it| String::from_utf8_lossy(&it).into_owned());
        let hooks = items(&manifest["verifier"]["collect"]).iter().filter_map(|it| it["command"].as_str());
        for script in hook.iter().flat_map(|it| [COMMIT, it]).chain(hooks) {
            log += &self.script(&container, script).await?.1;
        }
        if harbor::is_separate(manifest) {
            let named = items(&manifest["artifacts"]).iter().filter_map(|it| it.as_str().or(it["source"].as_str()));
            let paths: Vec<String> = named.chain(["/logs/artifacts"]).map(str::to_owned).collect();
            let artifacts = container.take(r#"for it; do find "$(realpath -m "$it")" -print0; done"#, &paths).await?;
            let folder = verifier.map_or(self.folder.as_str(), |_| "");
            container = Container::open(verifier.unwrap_or(&*self.image), self.limits, folder, Vec::new()).await?;
            container.put_archive("/", &artifacts).await?;
        }
        if verifier.is_none() {
            container.put("/tests", under(store, files, "tests")).await?;
        }
        container.chore("rm -rf /logs/verifier && mkdir -p /logs/verifier", &[]).await?;
        container.env = usual;
        container.env.extend(variables(&manifest["verifier"]["env"])?);
        let start_up = verifier.unwrap_or(&*self.image).start_up();
        let user = harbor::user(manifest, "verifier", &start_up);
        let (ending, output) = container.run_started(&start_up, &user, "/tests/test.sh", time).await?;
        let (log, breakdown, mut statuses) = (log + &output, Breakdown::of(ending), Statuses::default());
        let reward = container.chore("cd /logs/verifier && { cat reward.json || cat reward.txt || :; }", &[]).await?;
        if breakdown.is_none() {
            let rewards: Option<Json> = serde_json::from_slice(&reward).ok();
            let passed = rewards.as_ref().and_then(trials::is_rewarded);
            statuses.reward = rewards.as_ref().and_then(trials::reward_in);
            statuses
                .note(REWARD, passed.with_context(|| format!("its verifier gave no reward{}", last_lines(&log, 10)))?);
        }
        Ok(Ran { statuses, breakdown, log })
    }
}

/// Gives the repository's folder in an image, and its files as a tree.
async fn read_code(store: &Store, image: &dyn Sandbox, task: &Task, limits: TestLimits) -> Result<(String, TreeId)> {
    let mut container = Container::open(image, limits, "", Vec::new()).await?;
    let name = task.repository.rsplit('/').next().unwrap_or_default().to_owned();
    let folder = container.chore(FIND_FOLDER, &[task.environment.workdir.clone(), name]).await?;
    container.folder = String::from_utf8_lossy(&folder).trim_end().to_owned();
    let files = code_in(store, &container).await?;
    ensure!(
        !files.is_empty() || task.origin.format == Format::Harbor,
        "its image has no repository in {}",
        container.folder
    );
    Ok((container.folder, Tree::from_manifest(store, files)?.id))
}

async fn code_in(store: &Store, container: &Container) -> Result<Manifest> {
    let mut files = Manifest::new();
    tar::unpack(&container.take(LIST_CODE, &[]).await?, |(path, bytes, mode)| {
        files.insert(path, Entry { hash: store.put(&bytes)?, mode });
        Ok(())
    })?;
    Ok(files)
}
