//! Which version of an agent a sandbox has: the one that it states, and the files there that its command names.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::Agent;
use super::image_room::ImageRoom;
use super::room::{Room, Site};
use crate::hash;
use crate::sandbox::Command;
use crate::template;
use crate::toolchain::arguments;
use crate::workshop::worker::{Workshop, version_in};

/// Prints a checksum of the files that it is given, on one line. A bare name counts only if it is that of a script.
const CHECKSUMS: &str = r#"for name; do
  case $name in
    /*) file=$name ;;
    *) file=$(command -v -- "$name") && [ "$(head -c 2 -- "$file")" = '#!' ] || continue ;;
  esac
  if [ -f "$file" ]; then printf '%s ' "$(cksum <"$file")"; fi
done 2>/dev/null"#;

/// What is in these belongs to the system, and not to the agent.
const SYSTEM: [&str; 8] = ["/bin/", "/sbin/", "/usr/bin/", "/usr/lib/", "/etc/", "/dev/", "/proc/", "/sys/"];

impl Agent {
    /// Also shows that it is installed.
    pub async fn version(&self, workshop: &Workshop, site: Site<'_>) -> Result<String> {
        let named = self.named_files();
        if self.file.version.is_none() && named.is_empty() {
            return Ok(String::new());
        }
        let folder = workshop.scratch.new_folder()?;
        let room = match site {
            Site::Toolchain(environment) => {
                let machine = self.machine((*environment.machine).clone(), folder.path()).await?;
                Room::Worker(workshop.lease_new(machine).await?.into())
            }
            Site::Image(bench, image, programs) => {
                let mounts = Vec::from_iter(self.mount(folder.path().join("agent"))?);
                Room::Image(ImageRoom::open(workshop, (bench, image, programs), &image.tree, mounts).await?)
            }
        };
        let first_line = async |command: &Command| {
            let output = room.run(command, Duration::from_secs(300)).await?;
            version_in(&output, &format!("the agent {}", self.name), &room.place(), room.remedy())
        };
        let mut version = String::new();
        if let Some(written) = &self.file.version {
            let filled_in = self.version.as_ref().map(|version| arguments(version, room.scope())).transpose()?;
            let mut command = room.command(filled_in.unwrap_or_else(|| written.clone()))?;
            command.env.extend(self.file.env.clone().into_iter().filter(|(_, value)| !template::is_template(value)));
            version = first_line(&command).await?;
        }
        if !named.is_empty() {
            let command = ["sh", "-c", CHECKSUMS, "sh"].map(String::from).into_iter().chain(named).collect();
            let checksums = first_line(&room.command(command)?).await?;
            if !checksums.is_empty() {
                version = format!("{version} with the files {}", &hash::of(&checksums)[..12]).trim_start().to_owned();
            }
        }
        Ok(version)
    }

    /// What may be files of its own that it does not bring: the paths in its command and its variables, and its
    /// program if nothing else tells that one's version.
    fn named_files(&self) -> BTreeSet<String> {
        let command = self.file.command.as_deref().unwrap_or_default();
        let mut named: BTreeSet<String> =
            command.iter().chain(self.file.env.values()).flat_map(|text| paths_in(text)).collect();
        let is_bare = |program: &&String| !program.contains('/') && !template::is_template(program);
        if self.file.version.is_none() && !self.is_shipped {
            named.extend(command.first().filter(is_bare).cloned());
        }
        named
    }
}

/// The absolute paths in an argument, which may be a line of shell. One that is only written to is left out.
fn paths_in(text: &str) -> Vec<String> {
    let pattern = r#"(>\s*["']?)?(?:^|[\s=;(&|:<>])(?:"(/[^"]+)"|'(/[^']+)'|(/[^\s"';|&<>():]+))"#;
    let pattern = template::regex(pattern).expect("a valid regex");
    let read = pattern.captures_iter(text).filter(|found| !found[0].starts_with('>'));
    let inner = read.filter_map(|found| Some(found.iter().skip(2).flatten().next()?.as_str()));
    let whole = Some(text).filter(|text| text.starts_with('/'));
    let is_own = |path: &&str| !path.starts_with("//") && SYSTEM.iter().all(|folder| !path.starts_with(folder));
    inner.chain(whole).filter(is_own).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paths_that_a_command_reads_are_found() {
        let found = |text| Vec::from_iter(BTreeSet::from_iter(paths_in(text)));
        assert_eq!(found("/opt/our agent.py"), ["/opt/our", "/opt/our agent.py"]);
        assert_eq!(found("--config=/opt/a.yaml"), ["/opt/a.yaml"]);
        assert_eq!(
            found("/bin/sh '/opt/a b.sh' </opt/in >/tmp/log 2>> /tmp/errors; /opt/c"),
            ["/opt/a b.sh", "/opt/c", "/opt/in"]
        );
        for text in ["{{ dirs.scratch }}/task.yaml", "http://host/v1", "src/main.rs"] {
            assert!(found(text).is_empty(), "{text}");
        }
    }
}
