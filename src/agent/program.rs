//! An agent that is a program. Its input is closed, and it reaches its model through the gateway.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Agent;
use super::workspace::Workspace;
use crate::fault::unfit;
use crate::model::gateway::Gateway;
use crate::model::meter::Meter;
use crate::record::attempt::Ending;
use crate::sandbox::{self, Captured, Command, Event, Process};
use crate::source::plain;
use crate::store::checkout;
use crate::store::tree::Mode;
use crate::template::{self, Value};
use crate::toolchain::{arguments, variables};

/// Agents want a port, and the sandbox has only a socket.
const RELAY: &str = include_str!("relay.pl");
/// An agent may well end during a call that does not matter, such as for a title.
const LONGEST_SIDE_CALL: Duration = Duration::from_secs(60);
const WATCH_EVERY: Duration = Duration::from_millis(100);

impl Agent {
    pub(super) async fn run_program(
        &self,
        workspace: &Workspace<'_>,
        meter: &Arc<Meter>,
        prompt: &str,
        transcript: &mut Captured,
    ) -> Result<Ending> {
        let token = format!("sk-made-up-{:016x}", RandomState::new().hash_one(0));
        let command = self.command(workspace, meter, prompt, &token).await?;
        let _serving =
            Gateway { meter: meter.clone(), token, options: self.file.options.clone() }.serve(&workspace.gateway)?;
        let mut process = workspace.room.start(&command).await?;
        let ending = self.watch(&mut *process, meter, transcript).await;
        if !matches!(ending, Ok(Ending::Exited(_))) {
            process.kill().await?;
        }
        let is_missing = |program: &String| transcript.is_only(&format!("{program}: not found"));
        if matches!(ending, Ok(Ending::Exited(127))) && command.arguments.iter().any(is_missing) {
            let needs = if meter.model.is_some() { ", and perl" } else { "" };
            let problem = format!("the agent {} cannot be started in {}", self.name, workspace.room.place());
            return Err(unfit(problem, format!("put the programs of its command there{needs}; see docs/agents.md")));
        }
        // It may have given up on a call that the provider's faults held up.
        if let (Ok(Ending::Exited(code)), Some(waited)) = (&ending, meter.longest_unanswered())
            && (*code != 0 || waited > LONGEST_SIDE_CALL)
        {
            bail!("{} ended while it waited for its model", self.name);
        }
        ending
    }

    /// Also writes the files that the command reads.
    async fn command(&self, workspace: &Workspace<'_>, meter: &Meter, prompt: &str, token: &str) -> Result<Command> {
        let room = &workspace.room;
        // Any port is free in a sandbox, but the host has others' programs.
        let port =
            if room.is_the_host() { std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port() } else { 18787 };
        let inside = room.shared_folder("gateway");
        for (name, text) in [("prompt.txt", prompt), ("relay.pl", RELAY)] {
            checkout::write(&workspace.gateway.join(name), text.as_bytes(), Mode::File)?;
        }
        let (model, prompt_file) = (meter.model.as_ref(), format!("{inside}/prompt.txt"));
        let scope = room.scope().with_all(template::table([
            ("prompt", prompt.into()),
            ("prompt_file", prompt_file.as_str().into()),
            ("model", Value::from(model.map(|it| it.model.as_str()))),
            ("protocol", template::value(&model.map(|it| it.provider.protocol()))),
            ("responses", model.is_some_and(|model| model.provider.prefers_responses()).into()),
            ("url", format!("http://127.0.0.1:{port}").into()),
            ("key", token.into()),
        ]));
        for (path, content) in template::entries(&self.files.eval(&scope)?) {
            room.write_in_home(&path, plain(&template::to_json(&content)?).as_bytes()).await?;
        }
        let feed = ["sh", "-c", r#"exec "$@" <"$0""#, &prompt_file].map(String::from);
        let feed = feed.into_iter().filter(|_| self.file.prompt_on_stdin);
        let relay = model.map(|_| ["perl".into(), format!("{inside}/relay.pl"), inside, port.to_string()]);
        let mut command =
            room.command(relay.into_iter().flatten().chain(feed).chain(arguments(&self.command, &scope)?).collect())?;
        command.env.extend(variables(&self.env.eval(&scope)?));
        Ok(command)
    }

    async fn watch(&self, process: &mut dyn Process, meter: &Meter, transcript: &mut Captured) -> Result<Ending> {
        let (mut printed, silence) = (Instant::now(), Duration::from_secs(self.file.silence_seconds.into()));
        loop {
            let mut next = process.next();
            let event = loop {
                if let Some(spent) = meter.check()? {
                    return Ok(spent.into());
                }
                if meter.idle_since().is_some_and(|since| since.max(printed).elapsed() > silence) {
                    bail!("{} hung: it printed nothing and called no model for {silence:?}", self.name);
                }
                if let Ok(event) = tokio::time::timeout(WATCH_EVERY, &mut next).await {
                    break event?;
                }
            };
            match event {
                Event::Stdout(bytes) | Event::Stderr(bytes) => transcript.push(&bytes),
                Event::Ended(ending @ sandbox::Ending::Exit(code)) if !ending.is_kill() => {
                    return Ok(meter.check()?.map_or(Ending::Exited(code), Ending::from));
                }
                Event::Ended(ending) => bail!("{} {ending}", self.name),
            }
            printed = Instant::now();
        }
    }
}
