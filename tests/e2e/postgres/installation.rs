//! The installed PostgreSQL, in a temporary folder and as a user that it accepts.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};

use pintle_local::{Tether, find_program};
use pintle_tests::eventually;

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

pub struct Installation {
    tether: Tether,
    programs: PathBuf,
    user: Option<u32>,
    names: AtomicU32,
}

pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Installation {
    pub fn find() -> Self {
        let initdb = find_program("initdb").expect("PostgreSQL is on PATH: use `scripts/with-tools postgres -- …`");
        // Its own folder has clients of the server's version, which others on PATH may not be.
        let programs = initdb.canonicalize().unwrap().parent().unwrap().to_owned();
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        let found = Self { tether: Tether::new("pintle-pg-").unwrap(), programs, user, names: AtomicU32::new(0) };
        found.hand_over(found.tether.folder());
        found
    }

    /// The folder of this name, which is made if it is missing.
    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.tether.folder().join(name);
        std::fs::create_dir_all(&folder).unwrap();
        self.hand_over(&folder);
        folder
    }

    pub fn new_folder(&self) -> PathBuf {
        self.folder(&self.names.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub fn write(&self, file: &Path, content: &str) {
        std::fs::write(file, content).unwrap();
        self.hand_over(file);
    }

    fn hand_over(&self, path: &Path) {
        std::os::unix::fs::chown(path, self.user, self.user).unwrap();
    }

    /// It has none of the developer's environment, which could name a database of theirs.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin", self.programs.display());
        command.env_clear().env("PATH", path).env("HOME", self.tether.folder()).env("LC_ALL", "C");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn start(&self, command: Command) -> Running {
        let log = self.new_folder().join("log");
        Running { child: self.tether.spawn(command, &log).unwrap(), log }
    }
}

impl Running {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the end. Either way the result is all that it printed.
    pub async fn outcome(mut self) -> Result<String, String> {
        let status =
            eventually("a command to end", async || self.child.try_wait().unwrap().ok_or_else(|| self.log())).await;
        if status.success() { Ok(self.log()) } else { Err(self.log()) }
    }
}
