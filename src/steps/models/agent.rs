use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::prompt::render;
use crate::agent::room::Site;
use crate::agent::workspace::Workspace;
use crate::agent::{Agent, Assignment};
use crate::hash;
use crate::model::ledger::Address;
use crate::model::meter::Meter;
use crate::record::attempt::{self, Attempt, AttemptLimits, Ending, Recorded};
use crate::record::conversation::Conversation;
use crate::record::reply::{ReplyStatus, Usage};
use crate::seal::Withheld;
use crate::source::{Json, Table};
use crate::spec::agent::Chat;
use crate::steps::handles::{BenchHandle, EnvironmentHandle};
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::task::bench::Venue;
use crate::text::last_lines;

const DEFAULT_CALLS: usize = 500;
const LONGEST_REPORT: usize = 1000;

/// Runs an agent on a prompt in a new workspace, and reads the agent's edit from the files that it leaves.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Work {
    /// `NAME`, or `NAME:PROVIDER/MODEL`.
    agent: String,
    /// The result of `prepare`.
    environment: Option<EnvironmentHandle>,
    /// The result of `bench`, in place of `environment`. In a task's own image, the history is replaced by one commit.
    bench: Option<BenchHandle>,
    /// For a task's own image: a folder of this machine whose `bin` has the agent's program.
    #[serde(default)]
    programs: String,
    tree: TreeId,
    prompt: String,
    /// Follows the prompt, but another one does not make a new attempt. It suits a log, whose times always differ.
    postscript: Option<String>,
    /// The `withheld` of a `seal` or a `seal_task`.
    #[serde(default)]
    withheld: Withheld,
    /// The tree of a known answer. Only an agent with `sees_reference` is shown it.
    reference: Option<TreeId>,
    /// A file in which the agent may leave a line. It is no part of the edit.
    report: Option<String>,
    /// The limit on its own time.
    #[schemars(range(min = 0))]
    seconds: f64,
    /// The limit on its model calls. 500 by default.
    calls: Option<usize>,
    /// Any value. A new one makes a new attempt instead of recalling this one.
    #[serde(default)]
    round: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Worked {
    /// Whether it ended by itself, with any exit code.
    finished: bool,
    /// How it ended, in words.
    ending: String,
    /// The workspace as it left it.
    tree: TreeId,
    /// Its own word, which proves nothing.
    report: Option<String>,
    /// Its own time, without the provider's faults and queues.
    seconds: f64,
    calls: usize,
    /// The replies in which the model broke the format of its actions or tool calls.
    format_slips: usize,
    input_tokens: u64,
    output_tokens: u64,
    /// In US dollars; none if it is unknown.
    cost: Option<f64>,
    /// A file in the run folder.
    transcript: String,
}

impl Step for Work {
    const NAME: &str = "agent";
    type Output = Worked;

    fn most_calls(known: &Table<Option<Json>>) -> Option<usize> {
        known.get("calls").map_or(Some(DEFAULT_CALLS), |it| Some(it.as_ref()?.as_u64()? as usize))
    }

    async fn run(self, run: Arc<Run>) -> Result<Worked> {
        let environment = self.environment.as_ref().map(|handle| run.environment(handle)).transpose()?;
        let bench = self.bench.as_ref().map(|handle| run.bench(handle)).transpose()?;
        let programs = Some(Path::new(&self.programs)).filter(|_| !self.programs.is_empty());
        let site = match (&environment, &bench) {
            (Some(environment), None) => Site::Toolchain(environment),
            (None, Some(bench)) => match &bench.place {
                Venue::Toolchain(environment, _) => Site::Toolchain(environment),
                Venue::Image(image) => Site::Image(bench, image, programs),
            },
            _ => anyhow::bail!("`agent` needs exactly one of `environment` and `bench`"),
        };
        let (agent, model) = run.catalog().agent(&self.agent)?;
        run.workshop().sandboxes.allow_untrusted(site.sandbox())?;
        let system = agent.file.chat.as_ref().map(|it| render(&run, &it.system, &json!({}))).transpose()?;
        let brought = (!agent.brought.is_empty()).then(|| (agent.brought_name(), agent.digest.clone()));
        run.lock.files(&run.catalog().library, brought)?;
        let asked = model.as_ref().map(|(it, model)| (it.url_of(it.endpoint()).to_string(), it.options(), model));
        let reference = self.reference.as_ref().filter(|_| agent.file.sees_reference);
        let seen = (reference, &self.withheld.downloads, site.sandbox() == crate::sandbox::Kind::Host);
        let key_of =
            |digest| hash::of(&("attempt", digest, &asked, &system, &self.prompt, &self.tree, seen, &self.round));
        let keys: Vec<String> =
            agent.digests(model.as_ref().map(|(provider, _)| &**provider)).iter().map(key_of).collect();
        let (key, system) = (keys[0].clone(), self.with_limits(&run, &agent, system)?);
        let model = model.map(|(provider, model)| Address { provider, model, key: key.clone() });
        let turn = run.turn(&key);
        let _turn = turn.lock().await;

        let version = if run.ledger.is_offline() { None } else { Some(run.agent_version(&agent, site).await?) };
        let (key, recorded) = match self.on_record(&run, &keys, version.as_deref())? {
            Some(found) => found,
            None => {
                let version = version.unwrap_or_default();
                let model = model.clone().map(|it| Address { key: hash::of(&(&key, &version)), ..it });
                let recorded = self.attempt(&run, &agent, site, model, system, version).await?;
                recorded.remember(run.store(), &key)?;
                (key, recorded)
            }
        };
        recorded.write(&run.folder, &key)?;
        self.result(&run, &recorded.attempt, model, &key)
    }
}

impl Work {
    fn limits(&self) -> AttemptLimits {
        AttemptLimits { seconds: self.seconds, calls: self.calls.unwrap_or(DEFAULT_CALLS) }
    }

    fn with_limits(&self, run: &Run, agent: &Agent, system: Option<String>) -> Result<Option<String>> {
        let Some(Chat { limits: Some(prompt), command_seconds, .. }) = &agent.file.chat else { return Ok(system) };
        let (seconds, calls) = (self.seconds.floor() as u64, self.limits().calls);
        let limits = json!({ "seconds": seconds, "calls": calls, "command_seconds": command_seconds });
        Ok(Some(format!("{}\n\n{}", system.unwrap_or_default(), render(run, prompt, &limits)?)))
    }

    /// The first attempt that still stands, with its key. Offline there is no `version`, and any attempt does.
    fn on_record(&self, run: &Run, keys: &[String], version: Option<&str>) -> Result<Option<(String, Recorded)>> {
        for key in keys {
            let stands = |Recorded { attempt, .. }: &Recorded| {
                // Earlier releases had a lower limit on output.
                let was_cut_off =
                    *key != keys[0] && attempt.calls.iter().any(|call| call.reply.status == ReplyStatus::Truncated);
                let stands_now = |now| now == attempt.version && attempt.stands_within(self.limits()) && !was_cut_off;
                !attempt.is_false_start() && version.is_none_or(stands_now)
            };
            let in_folders =
                [Some(&*run.folder.dir), run.lock.lender()].into_iter().flatten().map(|dir| Recorded::read(dir, key));
            if let Some(recorded) = in_folders.chain([Recorded::recall(run.store(), key)?]).flatten().find(stands) {
                return Ok(Some((key.clone(), recorded)));
            }
        }
        Ok(None)
    }

    async fn attempt(
        &self,
        run: &Run,
        agent: &Agent,
        site: Site<'_>,
        model: Option<Address>,
        system: Option<String>,
        version: String,
    ) -> Result<Recorded> {
        anyhow::ensure!(
            model.is_none() || !run.ledger.is_offline(),
            "no such attempt of {} is on record, and the run is --offline",
            self.agent
        );
        let tree = run.tree(&self.tree)?;
        let reference =
            self.reference.as_ref().map(|id| run.tree(id)?.changes_since(run.store(), &tree)).transpose()?;
        let workspace =
            Workspace::open(run.workshop(), agent, site, &tree, &self.withheld, &reference.unwrap_or_default()).await?;
        let prompt = [&self.prompt].into_iter().chain(&self.postscript).cloned().collect::<Vec<_>>().join("\n\n");
        let meter = Arc::new(Meter::start(run.ledger.clone(), model, self.limits()));
        let (mut ending, transcript) = agent.work(&workspace, &meter, Assignment { prompt: &prompt, system }).await?;
        let seconds = (meter.seconds() * 10.0).round() / 10.0;
        let seconds = if ending == Ending::OutOfTime { self.seconds } else { seconds.min(self.seconds) };
        let edit = workspace.edit(run.store(), agent, site, &tree, &self.withheld).await?;
        if edit.is_none() {
            ending = Ending::TooLarge;
        }
        let conversation = meter.take_conversation(&agent.name, &version);
        let format_slips = conversation.as_ref().map_or(0, Conversation::format_slips);
        let (agent, edit) = (self.agent.clone(), attempt::encoded(edit.unwrap_or_default()));
        let attempt = Attempt { agent, version, prompt, ending, seconds, calls: meter.answered(), format_slips, edit };
        if let Ending::Exited(code) = ending
            && attempt.is_false_start()
        {
            let printed = last_lines(&String::from_utf8_lossy(&transcript), 10);
            let printed = if printed.is_empty() { ", and printed nothing" } else { &printed };
            anyhow::bail!("{} exited with code {code} without an edit or a model call{printed}", self.agent);
        }
        Ok(Recorded { attempt, transcript, conversation: conversation.as_ref().map(serde_json::to_vec).transpose()? })
    }

    fn result(&self, run: &Run, attempt: &Attempt, model: Option<Address>, key: &str) -> Result<Worked> {
        let (mut usage, mut cost) = (Usage::default(), Some(0.0));
        for (model, call) in model.iter().flat_map(|model| attempt.calls.iter().map(move |call| (model, call))) {
            run.ledger.count(&Address { key: call.key.clone(), ..model.clone() }, &call.reply, false)?;
            let Usage { input, output, .. } = call.reply.usage.unwrap_or_default();
            (usage.input, usage.output) = (usage.input.saturating_add(input), usage.output.saturating_add(output));
            cost = cost.zip(model.provider.cost(&model.model, call.reply.usage)).map(|(sum, more)| sum + more);
        }
        let (reports, changes): (Vec<_>, Vec<_>) =
            attempt.changes()?.into_iter().partition(|(path, _)| Some(path) == self.report.as_ref());
        let report = reports.into_iter().find_map(|(_, it)| it).map(|(bytes, _)| {
            String::from_utf8_lossy(&bytes)
                .trim()
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(LONGEST_REPORT)
                .collect()
        });
        Ok(Worked {
            finished: matches!(attempt.ending, Ending::Exited(_)),
            ending: match attempt.ending {
                Ending::Exited(code) => format!("exited with code {code}"),
                Ending::OutOfTime => "ran out of time".into(),
                Ending::OutOfCalls(_) => "ran out of model calls".into(),
                Ending::TooLarge => "changed more than the limit of 32 MiB".into(),
            },
            tree: run.tree(&self.tree)?.with(run.store(), changes)?.id,
            report,
            seconds: attempt.seconds,
            calls: attempt.calls.len(),
            format_slips: attempt.format_slips,
            input_tokens: usage.input,
            output_tokens: usage.output,
            cost,
            transcript: attempt::transcript_of(key),
        })
    }
}
