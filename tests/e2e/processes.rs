//! Finds and kills the processes that a test started.

use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal};

use crate::support::bare;

fn all() -> impl Iterator<Item = u32> {
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok())
}

pub fn command_line(id: u32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default()).replace('\0', " ")
}

pub fn parent(id: u32) -> Option<u32> {
    std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

pub fn descendants(ancestor: u32) -> Vec<u32> {
    all().filter(|id| std::iter::successors(parent(*id), |it| parent(*it)).any(|it| it == ancestor)).collect()
}

/// Those whose command line or working folder is under a test's own folder.
pub fn under(folder: &Path) -> Vec<u32> {
    let works_there = |id: u32| std::fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|it| it.starts_with(folder));
    all().filter(|id| works_there(*id) || command_line(*id).contains(folder.to_str().unwrap())).collect()
}

/// Whether it was still there.
pub fn kill(id: u32) -> bool {
    rustix::process::kill_process(Pid::from_raw(id as i32).unwrap(), Signal::KILL).is_ok()
}

pub fn as_root(program: &str) -> Command {
    if rustix::process::getuid().is_root() {
        return bare(program);
    }
    let mut sudo = bare("sudo");
    sudo.arg(program);
    sudo
}
