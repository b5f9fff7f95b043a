//! One server process: its log, and waiting until it is ready.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Result, Tether};

const PATIENCE: Duration = Duration::from_secs(180);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
const LOG_TAIL_LINES: usize = 15;

pub(crate) struct Server {
    program: &'static str,
    child: Child,
    path: PathBuf,
    arguments: Vec<String>,
    log: PathBuf,
}

fn command(path: &Path, arguments: &[String]) -> Command {
    let mut command = Command::new(path);
    // etcd refuses to start when one of the user's ETCD_ variables repeats a flag.
    command.args(arguments).env_clear();
    // Fewer collections trade some memory for a faster start.
    command.env("GOGC", "300");
    command
}

impl Server {
    pub fn spawn(tether: &Tether, program: &'static str, path: &Path, arguments: &[&str]) -> Result<Self> {
        let (path, arguments) = (path.to_owned(), arguments.iter().map(|it| (*it).to_owned()).collect::<Vec<_>>());
        let log = tether.folder().join(format!("{program}.log"));
        Ok(Self { program, child: tether.spawn(command(&path, &arguments), &log)?, path, arguments, log })
    }

    pub fn restart(&mut self, tether: &Tether) -> Result<()> {
        self.kill().map_err(Error::io(format!("stop {}", self.program)))?;
        self.child = tether.spawn(command(&self.path, &self.arguments), &self.log)?;
        Ok(())
    }

    fn kill(&mut self) -> std::io::Result<()> {
        self.child.kill().and_then(|()| self.child.wait()).map(drop)
    }

    /// Asks `is_ready` until it says yes, unless the process ends first.
    pub async fn wait_until<F: Future<Output = bool>>(&mut self, is_ready: impl Fn() -> F) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !timeout(PROBE_TIMEOUT, is_ready()).await.unwrap_or(false) {
            self.check()?;
            if Instant::now() > deadline {
                return Err(Error::NotReady { program: self.program, seconds: PATIENCE.as_secs(), log: self.tail() });
            }
            sleep(PROBE_INTERVAL).await;
        }
        Ok(())
    }

    /// Fails if the process has ended.
    pub fn check(&mut self) -> Result<()> {
        match self.child.try_wait().map_err(Error::io(format!("check on {}", self.program)))? {
            Some(status) => Err(Error::Crashed { program: self.program, status, log: self.tail() }),
            None => Ok(()),
        }
    }

    fn tail(&self) -> String {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Its data is thrown away, so an orderly shutdown would only take time.
        if let Err(error) = self.kill() {
            tracing::debug!(program = self.program, %error, "cannot stop a server");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_server_that_crashes_is_reported_with_the_end_of_its_log() {
        let tether = Tether::new("pintle-test-").unwrap();
        let script = "echo 'bind: address already in use' >&2; exit 3";
        let mut server = Server::spawn(&tether, "etcd", Path::new("/bin/sh"), &["-c", script]).unwrap();
        let error = server.wait_until(|| async { false }).await.unwrap_err();
        assert_eq!(error.to_string(), "etcd stopped (exit status: 3); its log ends:\nbind: address already in use");
        assert!(error.is_port_race());
    }
}
