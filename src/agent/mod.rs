//! Runs an agent in a workspace of its own, as its data file says, and takes its edit from the file system.

mod actions;
mod brought;
mod chat;
mod history;
mod image_room;
pub mod outside;
mod program;
pub mod room;
mod version;
pub mod workspace;

use std::sync::Arc;

use anyhow::{Result, bail};
use globset::GlobSet;

use workspace::Workspace;

use crate::model::meter::{Meter, Spent};
use crate::model::provider::Provider;
use crate::record::attempt::Ending;
use crate::sandbox::Captured;
use crate::source::{Mistakes, Source};
use crate::spec::agent::AgentFile;
use crate::spec::library::Files;
use crate::spec::provider::Responses;
use crate::store::tree::check_path;
use crate::template::Expr;
use crate::text::last_lines;
use crate::toolchain::glob_set;

const IN_TEMPLATES: [&str; 8] = ["prompt", "prompt_file", "model", "protocol", "responses", "url", "key", "dirs"];

/// An agent file, compiled.
pub struct Agent {
    pub name: String,
    /// Of its file and what that brings.
    pub digest: String,
    pub file: AgentFile,
    pub brought: Files,
    is_shipped: bool,
    /// The `version` of an agent that brings files.
    version: Option<Expr>,
    command: Expr,
    env: Expr,
    files: Expr,
    leaves: GlobSet,
}

/// What an agent is told.
pub struct Assignment<'a> {
    pub prompt: &'a str,
    /// For a chat model.
    pub system: Option<String>,
}

impl From<Spent> for Ending {
    fn from(spent: Spent) -> Ending {
        match spent {
            Spent::Time => Ending::OutOfTime,
            Spent::Calls(limit) => Ending::OutOfCalls(limit),
        }
    }
}

impl Agent {
    pub fn compile(source: &Arc<Source>) -> Result<Agent, Mistakes> {
        let (file, at): (AgentFile, _) = (source.parse()?, source.root());
        let mut found = Mistakes::default();
        if file.command.is_some() == file.chat.is_some() {
            found.push(at.mistake("an agent needs exactly one of `command` and `chat`", "keep one of them"));
        }
        if file.protocols.is_empty() && (file.chat.is_some() || file.model.is_some()) {
            found.push(at.mistake("an agent with a model needs `protocols`", "add `protocols = [\"openai\"]`"));
        }
        for (path, error) in file.files.keys().filter_map(|path| Some((path, check_path(path).err()?))) {
            found.push(at.at("files").at(path).mistake(error.to_string(), "give it relative to the home folder"));
        }
        let brought = brought::read(&file.brings, &at.at("brings"), &mut found);
        let mut digest = source.digest();
        if !brought.is_empty() {
            let files: Vec<_> = brought.iter().map(|(path, bytes)| (path, crate::hash::of_bytes(bytes))).collect();
            digest = crate::hash::of(&(digest, files));
        }
        let version = file.version.as_ref().filter(|_| !file.brings.is_empty());
        let agent = Agent {
            name: source.stem().to_owned(),
            digest,
            brought,
            is_shipped: source.path.is_none(),
            version: version.map(|version| Expr::closed(version, &at.at("version"), &["dirs"], &mut found)),
            command: Expr::closed(&file.command, &at.at("command"), &IN_TEMPLATES, &mut found),
            env: Expr::closed(&file.env, &at.at("env"), &IN_TEMPLATES, &mut found),
            files: Expr::closed(&file.files, &at.at("files"), &IN_TEMPLATES, &mut found),
            leaves: found.take(glob_set(&file.leaves, &at.at("leaves"))).unwrap_or_default(),
            file,
        };
        found.finish(Some(agent))
    }

    /// The digests that its attempts may be on record under: its own now, and then those of earlier releases.
    pub fn digests(&self, provider: Option<&Provider>) -> Vec<String> {
        let takes_providers_limit = self.file.chat.as_ref().is_some_and(|chat| chat.max_tokens.is_none());
        let own = match provider.and_then(|provider| provider.file.max_tokens).filter(|_| takes_providers_limit) {
            Some(limit) => crate::hash::of(&(&self.digest, limit)),
            None => self.digest.clone(),
        };
        [own].into_iter().chain(self.file.earlier_digests.iter().filter(|_| self.is_shipped).cloned()).collect()
    }

    /// Why it cannot talk to a provider, or else anything that is in doubt.
    pub fn fit_with(&self, provider: &Provider) -> Result<String> {
        if !self.file.protocols.contains(&provider.protocol()) {
            bail!("it speaks only {}", serde_json::json!(self.file.protocols));
        }
        match (self.file.needs_responses, provider.file.responses) {
            (true, Some(Responses::Absent)) => bail!("it needs the Responses API, which {} lacks", provider.name),
            (true, None) => Ok("not tried: it needs the Responses API, and the provider's file does not say".into()),
            _ => Ok(String::new()),
        }
    }

    /// Gives how it ended, and its transcript. An error is never the agent's own doing.
    pub async fn work(
        &self,
        workspace: &Workspace<'_>,
        meter: &Arc<Meter>,
        task: Assignment<'_>,
    ) -> Result<(Ending, Vec<u8>)> {
        let mut transcript = Captured::default();
        let ending = match &self.file.chat {
            Some(chat) => self.converse(chat, workspace, meter, task, &mut transcript).await,
            None => self.run_program(workspace, meter, task.prompt, &mut transcript).await,
        };
        let transcript = transcript.into_bytes();
        let end = || last_lines(&String::from_utf8_lossy(&transcript), 10);
        tracing::debug!("{} ended with:{}", self.name, end());
        match (ending, meter.last_rejection()) {
            (Err(error), _) if crate::fault::ends_the_run(&error) => Err(error),
            (Err(error), _) => bail!("{error:#}{}", end()),
            (_, Some(problem)) => bail!("the provider rejected the last request of {}: {problem}", self.name),
            _ if meter.model.is_some() && meter.answered().is_empty() => {
                bail!("{} ended without an answer from its model{}", self.name, end())
            }
            (Ok(ending), None) => Ok((ending, transcript)),
        }
    }
}
