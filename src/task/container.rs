//! A container of a task's own image, used once. It can write to no folder of ours.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::bench::TestLimits;
use crate::formats::tar::{self, Packed};
use crate::sandbox::{Command, Ending, Event, Layout, Mount, Process, Room, Sandbox, StartUp};
use crate::text::last_lines;

const PROCESSES: u64 = 16_384;
const LARGEST_OUTPUT: usize = 256 << 20;
const LARGEST_ARCHIVE: usize = 2 << 30;
const PACK: &str = "tar -cf - --null --no-recursion --hard-dereference --ignore-failed-read -T -";
const CHORE: Duration = Duration::from_secs(900);
/// Says so once the entry point has handed over to its command. It never ends, since that would end all in the container.
const THROUGH_ENTRY_POINT: &str =
    r#""$@" sh -c 'echo >&3; exec sleep 2000000000' 3>&1 >/dev/null 2>&1; echo; exec sleep 2000000000"#;
/// An entry point that is itself a service never hands over.
const LONGEST_START_UP: Duration = Duration::from_secs(20);

pub struct Container {
    pub room: Box<dyn Room>,
    /// Empty for the image's own.
    pub folder: String,
    pub env: BTreeMap<String, String>,
}

impl Container {
    /// Its root would leave files that we cannot remove, so no mount may be writable.
    pub async fn open(image: &dyn Sandbox, limits: TestLimits, folder: &str, mounts: Vec<Mount>) -> Result<Container> {
        let layout = Layout {
            mounts,
            temporary: Default::default(),
            tools: Default::default(),
            network: limits.network,
            memory_bytes: limits.memory_mb.saturating_mul(1 << 20),
            processes: PROCESSES,
            as_image: true,
        };
        Ok(Container { room: image.open(layout).await?, folder: folder.to_owned(), env: BTreeMap::new() })
    }

    /// An empty `user` is root.
    async fn start(
        &self,
        user: &str,
        script: &str,
        arguments: &[String],
        interactive: bool,
    ) -> Result<Box<dyn Process>> {
        let arguments = ["sh", "-c", script, "sh"].map(String::from).into_iter().chain(arguments.iter().cloned());
        let (folder, env) = (self.folder.clone(), self.env.clone());
        let command = Command { arguments: arguments.collect(), env, folder, interactive };
        if user.is_empty() { self.room.start(&command).await } else { self.room.start_as(user, &command).await }
    }

    /// Gives all of both streams, since a log without its middle would lack results.
    async fn exchange(
        mut process: Box<dyn Process>,
        input: &[u8],
        time: Duration,
        most: usize,
    ) -> Result<(Ending, [Vec<u8>; 2])> {
        let mut streams = [Vec::new(), Vec::new()];
        let work = async {
            if !input.is_empty() {
                process.write(input).await?;
            }
            while streams[0].len() + streams[1].len() <= most {
                match process.next().await? {
                    Event::Stdout(bytes) => streams[0].extend(bytes),
                    Event::Stderr(bytes) => streams[1].extend(bytes),
                    Event::Ended(ending) => return anyhow::Ok(ending),
                }
            }
            Ok(Ending::Output)
        };
        let ending = tokio::time::timeout(time, work).await.unwrap_or(Ok(Ending::Timeout))?;
        if matches!(ending, Ending::Timeout | Ending::Output) {
            process.kill().await?;
        }
        Ok((ending, streams))
    }

    async fn checked(&self, script: &str, arguments: &[String], input: &[u8]) -> Result<Vec<u8>> {
        let process = self.start("", script, arguments, !input.is_empty()).await?;
        let (ending, [output, errors]) = Container::exchange(process, input, CHORE, LARGEST_ARCHIVE).await?;
        let said = last_lines(&String::from_utf8_lossy(&errors), 5);
        ensure!(ending == Ending::Exit(0), "a command in the task's image {ending}{said}");
        Ok(output)
    }

    /// One of our own scripts, which must succeed.
    pub async fn chore(&self, script: &str, arguments: &[String]) -> Result<Vec<u8>> {
        self.checked(script, arguments, &[]).await
    }

    /// One of the task's scripts, with its two streams merged in order.
    pub async fn run(&self, file: &str, time: Duration) -> Result<(Ending, String)> {
        self.run_as("", file, time).await
    }

    /// The same, once the image's entry point has started whatever it starts.
    pub async fn run_started(
        &self,
        image: &StartUp,
        user: &str,
        file: &str,
        time: Duration,
    ) -> Result<(Ending, String)> {
        if !user.is_empty() {
            self.chore(r#"chmod a+rx "$1" && chmod -R a+rwX /logs"#, &[file.to_owned()]).await?;
        }
        if image.entrypoint.is_empty() {
            return self.run_as(user, file, time).await;
        }
        let mut services = self.start(&image.user, THROUGH_ENTRY_POINT, &image.entrypoint, false).await?;
        tokio::time::timeout(LONGEST_START_UP, services.next()).await.ok().transpose()?;
        let ran = self.run_as(user, file, time).await?;
        services.kill().await?;
        Ok(ran)
    }

    async fn run_as(&self, user: &str, file: &str, time: Duration) -> Result<(Ending, String)> {
        let script = r#"command -v bash >/dev/null || exit 127; if [ "$(head -c 2 "$1")" = '#!' ]; then [ -x "$1" ] || chmod +x "$1"; "$1"; else bash "$1"; fi 2>&1"#;
        let process = self.start(user, script, &[file.to_owned()], false).await?;
        let (ending, [log, _]) = Container::exchange(process, &[], time, LARGEST_OUTPUT).await?;
        ensure!(ending != Ending::Exit(127) || !log.is_empty(), "the task's image has no bash");
        Ok((ending, String::from_utf8_lossy(&log).into_owned()))
    }

    /// Unpacks an archive. Its files get the present time, so that no build takes them for old.
    pub async fn put_archive(&self, folder: &str, archive: &[u8]) -> Result<()> {
        let script =
            r#"mkdir -p "$1" && head -c "$2" >/pipeline.tar && tar -xomf /pipeline.tar -C "$1" && rm /pipeline.tar"#;
        self.checked(script, &[folder.to_owned(), archive.len().to_string()], archive).await.map(drop)
    }

    pub async fn put(&self, folder: &str, files: impl IntoIterator<Item = Result<Packed>>) -> Result<()> {
        self.put_archive(folder, &tar::pack(files)?).await
    }

    pub async fn remove(&self, paths: &[String]) -> Result<()> {
        for paths in paths.chunks(500) {
            self.chore(r#"rm -rf -- "$@""#, paths).await?;
        }
        Ok(())
    }

    /// An archive of the files that a script lists, each followed by a zero byte.
    pub async fn take(&self, listing: &str, arguments: &[String]) -> Result<Vec<u8>> {
        self.chore(&format!("{{ {listing}; }} | {PACK}"), arguments).await
    }

    /// An archive of some files under a folder, however many.
    pub async fn take_files(&self, folder: &str, paths: impl IntoIterator<Item = &String>) -> Result<Vec<u8>> {
        let list: String = paths.into_iter().map(|path| format!("./{}\0", path.trim_start_matches('/'))).collect();
        let (script, arguments) =
            (format!(r#"cd "$1" && head -c "$2" | {PACK}"#), [folder.into(), list.len().to_string()]);
        self.checked(&script, &arguments, list.as_bytes()).await
    }

    /// The paths that a script lists, each followed by a zero byte, without any leading `./`.
    pub async fn paths(&self, listing: &str, arguments: &[String]) -> Result<BTreeSet<String>> {
        let listed = self.chore(listing, arguments).await?;
        let paths = listed.split(|byte| *byte == 0).filter_map(|path| str::from_utf8(path).ok());
        Ok(paths
            .filter(|path| !path.is_empty())
            .map(|path| path.strip_prefix("./").unwrap_or(path).to_owned())
            .collect())
    }
}
