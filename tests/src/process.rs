//! A running program that cannot outlive its test: its log, signals and memory.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use parking_lot::Mutex;
use pintle_local::Tether;
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use serde_json::Value;

use crate::status::items;
use crate::{ensure, eventually};

const TAIL_LINES: usize = 40;
const TAIL_WIDTH: usize = 600;

/// One line of a log in JSON.
#[derive(Clone, Debug)]
pub struct LogLine(Value);

impl LogLine {
    /// A field of the line or of a span around it, as text. Empty if there is none.
    pub fn field(&self, name: &str) -> String {
        let mut places = [&self.0["fields"], &self.0, &self.0["span"]].into_iter().chain(items(&self.0["spans"]));
        match places.find_map(|place| place.get(name)) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        }
    }
}

pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
    _tether: Tether,
}

impl Process {
    pub(crate) fn spawn(command: Command) -> Self {
        let tether = Tether::new("pintle-process-").expect("a temporary folder can be made");
        let log = tether.folder().join("log");
        Self { child: Mutex::new(tether.spawn(command, &log).expect("the program starts")), log, _tether: tether }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("the process is our child")
    }

    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        assert_eq!(self.status(), None, "the process has ended by itself");
        kill_process(Pid::from_child(&self.child.lock()), signal).expect("the process takes signals");
    }

    /// Sends SIGINT to the whole process group, as Ctrl-C in a terminal does.
    pub fn press_ctrl_c(&self) {
        let group = getpgid(Some(Pid::from_child(&self.child.lock()))).expect("the process is running");
        kill_process_group(group, Signal::INT).expect("the group takes signals");
    }

    /// Waits for the process to end.
    pub async fn exit(&self) -> ExitStatus {
        eventually("the process to end", async || self.status().ok_or_else(|| "it running".to_owned())).await
    }

    /// Sends SIGTERM, and checks that the process ends with success.
    pub async fn stop(&self) {
        self.signal(Signal::TERM);
        let status = self.exit().await;
        assert!(status.success(), "SIGTERM ended the process with {status}");
    }

    pub async fn kill(&self) {
        self.signal(Signal::KILL);
        self.exit().await;
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The JSON lines so far whose message is `message`, or that and a colon with more.
    pub fn lines(&self, message: &str) -> Vec<LogLine> {
        let log = self.log();
        let lines = log.lines().filter(|line| line.contains(message)).filter_map(|it| serde_json::from_str(it).ok());
        let has_message = |line: &LogLine| {
            line.field("message").strip_prefix(message).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        };
        lines.map(LogLine).filter(has_message).collect()
    }

    /// Waits for the `nth` line with this message, counting from 1.
    pub async fn logged(&self, message: &str, nth: usize) -> LogLine {
        let what = format!("line {nth} with the message {message:?}");
        self.wait_for(&what, || self.lines(message).into_iter().nth(nth - 1)).await
    }

    /// Waits for a line in any format that has each of `parts`, and returns it.
    pub async fn says(&self, parts: &[&str]) -> String {
        let find = || self.log().lines().find(|line| parts.iter().all(|part| line.contains(part))).map(str::to_owned);
        self.wait_for(&format!("a line with {parts:?}"), find).await
    }

    /// Like `eventually`, but gives up as soon as the process has ended.
    pub(crate) async fn wait_for<T>(&self, what: &str, find: impl Fn() -> Option<T>) -> T {
        let found = eventually(what, async || {
            let (status, found) = (self.status(), find());
            ensure(found.is_some() || status.is_some(), "the log below").map(|()| found)
        });
        found.await.unwrap_or_else(|| panic!("the process ended ({:?}) before {what}", self.status()))
    }

    /// The most memory that has been resident at once, in bytes. Needs Linux.
    pub fn peak_memory(&self) -> u64 {
        self.memory_figure("VmHWM:")
    }

    /// The memory that is resident now, in bytes. Needs Linux.
    pub fn memory(&self) -> u64 {
        self.memory_figure("VmRSS:")
    }

    /// The part of that which is no mapped file, and so can be neither shared nor dropped.
    pub fn private_memory(&self) -> u64 {
        self.memory_figure("RssAnon:")
    }

    /// What all its threads have used so far. Needs Linux.
    pub fn processor_time(&self) -> std::time::Duration {
        const TICKS_PER_SECOND: u64 = 100;
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).expect("/proc has the process");
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: u64 = fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        std::time::Duration::from_millis(ticks * 1000 / TICKS_PER_SECOND)
    }

    fn memory_figure(&self, label: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).expect("/proc has the process");
        let figure = status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
        figure.and_then(|kibibytes| kibibytes.parse::<u64>().ok()).expect("the process is running") * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let (id, ended) = (child.id(), child.kill().and_then(|()| child.wait()));
        if std::thread::panicking() {
            eprintln!("--- the log of process {id} ends ({ended:?}):");
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
                eprintln!("{line:.TAIL_WIDTH$}");
            }
        }
    }
}
