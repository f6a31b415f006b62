//! Finds a toolchain's programs on this machine, so that a room can see them and not the user's home.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const SYSTEM_FOLDERS: [&str; 9] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix"];
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

#[derive(Clone, Default)]
pub struct HostTools {
    bins: Vec<PathBuf>,
    /// Outside the system's folders, and needed by a tool.
    pub folders: Vec<PathBuf>,
    variables: BTreeMap<String, PathBuf>,
    /// Folders that must stay unseen even if they lie in a visible one.
    pub masked: Vec<PathBuf>,
}

impl HostTools {
    /// Does nothing if the tool cannot be found; running it will then say so.
    pub async fn add(&mut self, program: &str, home_variable: Option<&str>, home_command: Option<&[String]>) {
        let named = home_variable.and_then(std::env::var_os).map(PathBuf::from);
        let in_home = |home: PathBuf| Some(home.join("bin").join(program)).filter(|it| is_program(it));
        let found = match named.and_then(in_home) {
            Some(found) => Some(found),
            None => printed_by(home_command).await.and_then(in_home).or_else(|| find_on_path(program)),
        };
        found.into_iter().for_each(|found| self.take(&found, home_variable));
    }

    /// Says whether the installation has the program. All of it is seen, since its programs share its libraries.
    pub fn add_from(&mut self, home: &Path, program: &str, home_variable: Option<&str>) -> bool {
        let found = home.join("bin").join(program);
        let has_it = is_program(&found);
        if has_it {
            self.take(&found, home_variable);
            self.folders.extend(home.canonicalize());
        }
        has_it
    }

    fn take(&mut self, found: &Path, home_variable: Option<&str>) {
        let Ok(real) = found.canonicalize() else { return };
        let bin =
            if real.file_name() == found.file_name() { real.with_file_name("") } else { found.with_file_name("") };
        let home = real.ancestors().nth(2).filter(|home| is_installation(home));
        if let Some((variable, home)) = home_variable.zip(home) {
            self.variables.insert(variable.to_owned(), home.to_owned());
        }
        let needed = [bin.clone(), home.map_or_else(|| real.with_file_name(""), Path::to_owned)];
        self.folders
            .extend(needed.into_iter().filter(|it| !SYSTEM_FOLDERS.iter().any(|system| it.starts_with(system))));
        if !SYSTEM_PATH.iter().any(|system| bin == Path::new(system)) {
            self.bins.push(bin);
        }
    }

    /// The same, but a program that is no part of an installation is seen without what lies beside it.
    pub async fn add_alone(&mut self, program: &str) {
        let before = self.folders.len();
        self.add(program, None, None).await;
        let Some(found) = find_on_path(program) else { return };
        let real = found.canonicalize().unwrap_or(found.clone());
        let is_installed =
            real.with_file_name("").ends_with("bin") && real.ancestors().nth(2).is_some_and(is_installation);
        if self.folders.len() > before && !is_installed {
            self.folders.truncate(before);
            self.folders.extend([found, real]);
        }
    }

    fn path(&self) -> impl Iterator<Item = PathBuf> {
        self.bins.iter().cloned().chain(SYSTEM_PATH.map(PathBuf::from))
    }

    pub fn locate(&self, program: &str) -> Option<PathBuf> {
        self.path().map(|bin| bin.join(program)).find(|it| !program.contains('/') && is_program(it))
    }

    pub fn env(&self) -> impl Iterator<Item = (&str, OsString)> {
        let variables = self.variables.iter().map(|(name, home)| (name.as_str(), home.clone().into_os_string()));
        variables.chain([("PATH", std::env::join_paths(self.path()).unwrap_or_default())])
    }
}

/// The folder above `~/bin` or `~/.cargo/bin` is the user's own, and may hold keys.
fn is_installation(home: &Path) -> bool {
    let personal = std::env::home_dir().is_some_and(|user| user.starts_with(home) || home == user.join(".local"));
    !personal && home.join("lib").is_dir()
}

async fn printed_by(command: Option<&[String]>) -> Option<PathBuf> {
    let (program, arguments) = command?.split_first()?;
    let output = tokio::process::Command::new(program).args(arguments).current_dir("/").output().await.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|bin| bin.join(program)).find(|it| it.is_absolute() && is_program(it))
}
