//! Sees a run through on Slurm: the set-up, an array of shards, and the closing job. All state is in the queue and
//! in the run folder, so another process can take over at any point.

mod leg;
mod slurm;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub use leg::{Leg, Stage, TALLY};

use crate::fault::unfit;
use crate::record::RunFolder;
use crate::record::answers::Answers;
use crate::record::summary::Summary;
use crate::spec::slurm::Slurm;
use crate::store::{scratch, write_atomically};
use crate::text::last_lines;

/// Holds the digest of the command that is under way.
const SUBMITTED: &str = "submitted";
const USUAL_ATTEMPTS: usize = 3;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// The controller serves the whole cluster, so it is asked less often.
const ASK_EVERY: Duration = Duration::from_secs(5);
const LONGEST_WAIT_FOR_AN_EMPTY_QUEUE: Duration = Duration::from_secs(60);

pub struct Submission {
    out: PathBuf,
    arguments: Vec<String>,
    wishes: Slurm,
    shards: usize,
    /// Keeps other runs out, until the closing job needs it.
    folder: Option<RunFolder>,
    _watching: File,
}

/// How the job that decides the run's exit code ended.
pub struct Ended {
    pub code: u8,
    pub printed: String,
}

impl Submission {
    /// Takes over the jobs of the same command, if there are any.
    pub fn open(out: &Path, arguments: Vec<String>, wishes: Slurm, shards: usize) -> Result<Submission> {
        let command = crate::hash::of(&(&arguments, std::env::current_dir()?.to_string_lossy()));
        let own = out.join(leg::SHARDS);
        let is_same = std::fs::read(own.join(SUBMITTED)).is_ok_and(|it| it == command.as_bytes());
        let folder = (!is_same).then(|| RunFolder::open(out)).transpose()?;
        std::fs::create_dir_all(&own)?;
        let watching = File::create(own.join("watching.lock"))?;
        let busy = |remedy: &str| unfit(format!("another run is writing to {}", out.display()), remedy);
        if let Err(std::fs::TryLockError::WouldBlock) = watching.try_lock() {
            return Err(busy("wait for it, or pass another folder with --out"));
        }
        let mut submission =
            Submission { out: out.canonicalize()?, arguments, wishes, shards, folder, _watching: watching };
        match slurm::queue(&submission.names())?.is_empty() {
            false if is_same => {
                tracing::info!("taking over the jobs that this command submitted before");
                return Ok(submission);
            }
            false => {
                let remedy =
                    format!("repeat its command to take it over, or see `squeue --name {}`", submission.names());
                return Err(busy(&remedy));
            }
            // The spec may have changed since, so the jobs run again, from their packs.
            true if is_same => submission.folder = Some(RunFolder::open(out)?),
            true => {}
        }
        // What earlier shards spent counts, however many there were.
        let mut answers = Answers::open::<&Path>(out, []);
        for shard in own.read_dir()?.flatten().map(|it| it.path()).collect::<BTreeSet<_>>() {
            answers.adopt(&shard)?;
        }
        for path in own.read_dir()?.flatten().map(|it| it.path()) {
            if path.extension().is_some_and(|it| it == "exit" || it == "out" || it == "log") {
                scratch::remove_all(&path)?;
            }
        }
        write_atomically(&own.join("job.sh"), slurm::SCRIPT.as_bytes())?;
        write_atomically(&own.join(SUBMITTED), command.as_bytes())?;
        Ok(submission)
    }

    fn name(&self, stage: Stage) -> String {
        format!("pipeline-{}-{}", &crate::hash::of(&self.out.to_string_lossy())[..10], stage.name())
    }

    fn names(&self) -> String {
        Stage::ALL.map(|it| self.name(it)).join(",")
    }

    pub async fn see_through(&mut self) -> Result<Ended> {
        let ended = |task: &Leg| Ended { code: task.exit_code().unwrap_or(1), printed: task.text("out") };
        let [setup, closing] = [Stage::Setup, Stage::Closing].map(|stage| [Leg::new(&self.out, stage, 0)]);
        self.wait_for(&setup).await?;
        if setup[0].exit_code() > Some(1) || !Summary::read(&setup[0].folder).is_ok_and(|it| it.status.is_finished()) {
            return Ok(ended(&setup[0]));
        }
        let shards: Vec<_> = (1..=self.shards).map(|index| Leg::new(&self.out, Stage::Shards, index)).collect();
        self.wait_for(&shards).await?;
        if let Some(refused) = shards.iter().find(|it| it.exit_code() > Some(1)) {
            tracing::error!("{} failed{}", refused.title(), last_lines(&refused.text("log"), 12));
            return Ok(ended(refused));
        }
        self.folder = None;
        self.wait_for(&closing).await?;
        Ok(ended(&closing[0]))
    }

    /// Submits each task that has neither ended nor a place in the queue, until all have ended.
    async fn wait_for(&self, tasks: &[Leg]) -> Result<()> {
        let (mut attempts, mut shown, mut relayed) = (BTreeMap::new(), String::new(), 0);
        // A task's files may show later than it leaves the queue, so it must be missed twice.
        let mut missed: HashSet<usize> = tasks.iter().map(|it| it.index).collect();
        let mut open: Vec<&Leg> = tasks.iter().collect();
        let mut asked: Option<Instant> = None;
        loop {
            open.retain(|it| it.exit_code().is_none());
            if let [alone @ Leg { index: 0, .. }] = tasks {
                let log = alone.text("log");
                let new = log.split_inclusive('\n').filter(|it| it.ends_with('\n')).skip(relayed);
                relayed += new.inspect(|line| tracing::info!("{}", line.trim_end())).count();
            }
            if open.is_empty() {
                return Ok(());
            }
            if asked.is_none_or(|it| it.elapsed() >= ASK_EVERY) {
                match slurm::queue(&self.name(tasks[0].stage)) {
                    Ok(queue) => {
                        let absent =
                            open.iter().filter(|it| !queue.contains_key(&it.index) && it.exit_code().is_none());
                        let (lost, new): (Vec<&Leg>, Vec<_>) = absent.partition(|it| missed.contains(&it.index));
                        missed = new.iter().map(|it| it.index).collect();
                        self.submit(&lost, &mut attempts)?;
                        let state = state_of(tasks, open.len(), &queue);
                        if !queue.is_empty() && std::mem::replace(&mut shown, state) != shown {
                            tracing::info!("{shown}");
                        }
                    }
                    Err(error) => tracing::warn!("{}", error.to_string().lines().next().unwrap_or_default()),
                }
                asked = Some(Instant::now());
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn submit(&self, tasks: &[&Leg], attempts: &mut BTreeMap<usize, usize>) -> Result<()> {
        let Some(first) = tasks.first() else { return Ok(()) };
        let (most, mut is_last_attempt) = (self.wishes.attempts.unwrap_or(USUAL_ATTEMPTS), false);
        for task in tasks {
            let made = attempts.entry(task.index).or_default();
            if *made >= most {
                let problem = format!("{} was lost {made} times{}", task.title(), last_lines(&task.text("log"), 12));
                return Err(unfit(problem, "give it more `time` or `memory`, and run again; finished work is kept"));
            }
            if *made > 0 {
                tracing::warn!("{} was lost, and is submitted again", task.title());
            }
            *made += 1;
            is_last_attempt |= *made == most;
        }
        let program = std::env::current_exe().context("finding this program")?.to_string_lossy().into_owned();
        let mut command = [vec![program], self.arguments.clone()].concat();
        command.insert(2, format!("--job={}", first.stage.name()));
        let (indices, own): (Vec<_>, _) = (tasks.iter().map(|it| it.index).collect(), self.out.join(leg::SHARDS));
        let array = (first.stage == Stage::Shards).then_some(&*indices);
        let logs = array.map_or(first.folder.clone(), |_| own.join(""));
        let job =
            slurm::Job { name: &self.name(first.stage), array, logs: &logs, script: &own.join("job.sh"), command };
        let what = if let [one] = tasks { one.title() } else { format!("{} shards", tasks.len()) };
        match slurm::submit(job, &self.wishes) {
            Ok(id) => tracing::info!("submitted {what} as job {id}"),
            // The set-up shows whether Slurm takes such jobs at all. After that, a refusal costs one attempt.
            Err(error) if first.stage == Stage::Setup || is_last_attempt => return Err(error),
            Err(error) => tracing::warn!("{}", error.to_string().lines().next().unwrap_or_default()),
        }
        Ok(())
    }

    /// Waits for the jobs to leave the queue. The next run in this folder starts anew.
    pub async fn close(&self, cancel: bool) -> Result<()> {
        Stage::ALL.into_iter().filter(|_| cancel).try_for_each(|it| slurm::cancel(&self.name(it)))?;
        scratch::remove_all(&self.out.join(leg::SHARDS).join(SUBMITTED))?;
        let started = Instant::now();
        while slurm::queue(&self.names()).is_ok_and(|it| !it.is_empty())
            && started.elapsed() < LONGEST_WAIT_FOR_AN_EMPTY_QUEUE
        {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }
}

fn state_of(tasks: &[Leg], open: usize, queue: &BTreeMap<usize, String>) -> String {
    let mut counts = BTreeMap::new();
    queue.values().for_each(|state| *counts.entry(state).or_insert(0) += 1);
    if let [alone @ Leg { index: 0, .. }] = tasks {
        return format!("{} is {}", alone.title(), queue.values().next().map_or("gone", String::as_str));
    }
    let states: String = counts.iter().map(|(state, count)| format!(", {count} {state}")).collect();
    let sum = |field: usize| tasks.iter().filter_map(Leg::tally).map(|it| it[field]).sum::<usize>();
    format!(
        "shards: {} of {} done{states}; those that have started have {} of {} results",
        tasks.len() - open,
        tasks.len(),
        sum(0),
        sum(1)
    )
}
