//! Kills our process groups if this process dies without doing so, as after `kill -9`.
//!
//! A small shell reads the list of live groups from a pipe. The OS closes the pipe when we die.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result};

const SCRIPT: &str = r#"while read -r line; do groups=$line; done; for g in $groups; do kill -9 "-$g"; done"#;

pub struct Reaper(Mutex<(Child, BTreeSet<u32>)>);

impl Reaper {
    pub fn start() -> Result<Reaper> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        let child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Reaper(Mutex::new((child.context("starting /bin/sh")?, BTreeSet::new()))))
    }

    pub fn set_live(&self, group: u32, live: bool) {
        let (shell, groups) = &mut *self.0.lock().expect("not poisoned");
        let changed = if live { groups.insert(group) } else { groups.remove(&group) };
        if let Some(pipe) = shell.stdin.as_mut().filter(|_| changed) {
            let line: Vec<String> = groups.iter().map(u32::to_string).collect();
            let _ = pipe.write_all(format!("{}\n", line.join(" ")).as_bytes());
        }
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        if let Ok((shell, _)) = self.0.get_mut() {
            let _ = shell.wait();
        }
    }
}
