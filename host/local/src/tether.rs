//! A temporary folder and a group of processes that cannot outlive their owner.

use std::fs::{self, Permissions};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Error, Result};

/// Kills what it spawned and removes its folder when it is dropped or its process ends, even by SIGKILL.
///
/// Two shells do the work, each waiting for a pipe to close. The first leads the process group and
/// kills it when the owner's pipe closes. The second removes the folder once the whole group has let
/// go of another pipe. Neither is in the terminal's process group, so Ctrl-C reaches only the owner.
pub struct Tether {
    // Fields drop in order: the pipes must close before the shells are waited for.
    _owner_alive: PipeWriter,
    group_alive: PipeWriter,
    killer: Guard,
    _sweeper: Guard,
    folder: PathBuf,
}

impl Tether {
    /// Makes a folder that only this user can enter, with a name that starts with `prefix`.
    pub fn new(prefix: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(Error::io("make a temporary folder; check TMPDIR"))?;
        let tether = Self::guard(folder.path()).map_err(Error::io("start /bin/sh"))?;
        let _swept_by_the_guard = folder.keep();
        Ok(tether)
    }

    fn guard(folder: &Path) -> io::Result<Self> {
        let (owner_gone, owner_alive) = io::pipe()?;
        let (group_gone, group_alive) = io::pipe()?;
        let killer_alive = group_alive.try_clone()?;
        let sweeper = Guard::command(group_gone, r#"rm -rf -- "$1""#).arg(folder).spawn()?;
        let killer = Guard::command(owner_gone, "kill -s KILL 0").stdout(killer_alive).spawn()?;
        Ok(Self {
            _owner_alive: owner_alive,
            group_alive,
            killer: Guard(killer),
            _sweeper: Guard(sweeper),
            folder: folder.to_owned(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, content).map_err(Error::io(format!("write {}", path.display())))?;
        Ok(path)
    }

    /// Runs a command in the folder, with its output in the file `log`. It has no usable standard input.
    pub fn spawn(&self, mut command: Command, log: &Path) -> Result<Child> {
        let action = format!("start {}", command.get_program().display());
        let mut spawn = || {
            let log = fs::File::create(log)?;
            command
                .current_dir(&self.folder)
                .process_group(self.killer.0.id().cast_signed())
                .stdin(self.group_alive.try_clone()?)
                .stdout(log.try_clone()?)
                .stderr(log)
                .spawn()
        };
        spawn().map_err(Error::io(action))
    }
}

struct Guard(Child);

impl Guard {
    /// A shell in a process group of its own, which runs `script` once `pipe` has no writer left.
    fn command(pipe: PipeReader, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("trap '' HUP INT TERM; PATH=$PATH:/usr/bin:/bin; read -r _; {script}"));
        shell.arg("pintle-guard").process_group(0).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
        shell
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Err(error) = self.0.wait() {
            tracing::debug!(%error, "cannot wait for a guard process");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn dropping_a_tether_kills_its_processes_and_removes_its_folder() {
        let tether = Tether::new("pintle-test-").unwrap();
        let folder = tether.folder().to_owned();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        let mut sleep = Command::new("sleep");
        sleep.arg("600");
        let mut child = tether.spawn(sleep, &folder.join("log")).unwrap();
        drop(tether);
        assert!(!folder.exists());
        assert_eq!(child.wait().unwrap().signal(), Some(9));
    }
}
