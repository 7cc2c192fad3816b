//! Our side of the guards: starting them, giving them jobs, and hanging up on them.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::guard::{GUARD_ARGUMENT, Order};
use super::{Job, JobResult, Lease, launcher};
use crate::error::{Doing, Error, Result, in_words};
use crate::ledger::{Ending, Stop};
use crate::plan::json::compact;
use crate::sys::{self, Overlay};

/// Closing it tells the guard to stop its program.
type Line = Mutex<Option<ChildStdin>>;

fn close(lines: &Mutex<Vec<Weak<Line>>>) {
    lines.lock().unwrap().iter().filter_map(Weak::upgrade).for_each(|line| *line.lock().unwrap() = None);
}

pub struct Runner {
    /// This program, to be started again as a guard.
    nexus: PathBuf,
    /// The `--via` command, if any.
    launcher: Vec<String>,
    idle: Mutex<Vec<Guard>>,
    lines: Arc<Mutex<Vec<Weak<Line>>>>,
    signal: Arc<AtomicUsize>,
    listening: Once,
}

impl Runner {
    pub fn new(nexus: PathBuf, launcher: Vec<String>) -> Self {
        Self {
            nexus,
            launcher,
            idle: Mutex::default(),
            lines: Arc::default(),
            signal: Arc::default(),
            listening: Once::new(),
        }
    }

    pub fn is_remote(&self) -> bool {
        !self.launcher.is_empty()
    }

    /// From now on, Ctrl-C and its kin stop our programs rather than us, so that this can be recorded.
    /// A second signal ends us at once, and the guards finish alone.
    pub fn catch_signals(&self) {
        self.listening.call_once(|| {
            let again = Arc::new(AtomicBool::new(false));
            // Not SIGHUP: a handler would undo `nohup`. If it ends us, the guards still stop everything.
            for signal in [SIGINT, SIGTERM] {
                let _ = signal_hook::flag::register_conditional_default(signal, again.clone());
                let _ = signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize);
            }
            let (signal, lines) = (self.signal.clone(), self.lines.clone());
            std::thread::spawn(move || {
                while signal.load(Ordering::SeqCst) == 0 {
                    std::thread::sleep(Duration::from_millis(50));
                }
                close(&lines);
                // `timeout` and some shells deliver one interruption twice, to the process and to its group.
                std::thread::sleep(Duration::from_millis(200));
                again.store(true, Ordering::SeqCst);
            });
        });
    }

    /// Stops the programs that are running on this machine now.
    pub fn hang_up(&self) {
        self.idle.lock().unwrap().clear();
        close(&self.lines);
    }

    /// The signal that was caught, if one was.
    pub fn interrupted(&self) -> Option<u8> {
        u8::try_from(self.signal.load(Ordering::SeqCst)).ok().filter(|&signal| signal != 0)
    }

    /// Somewhere to run jobs on the project's own files.
    pub fn guard(&self) -> Result<GuardHandle<'_>> {
        let idle = self.idle.lock().unwrap().pop();
        let guard = if self.is_remote() || idle.is_some() { idle } else { Some(self.start_guard()?) };
        Ok(GuardHandle { runner: self, guard, private: false })
    }

    /// Somewhere to run jobs inside a private view. `leases` is the folder of their leases.
    pub fn private_guard(&self, view: Overlay, leases: &Path) -> Result<GuardHandle<'_>> {
        std::fs::create_dir_all(leases).doing("create", leases)?;
        let mut guard = self.start_guard()?;
        let entered = guard.ask::<Result<(), String>>(&Order::Enter { view, leases: leases.to_owned() });
        entered.unwrap_or_else(|error| Err(in_words(&error))).map_err(Error::unavailable)?;
        Ok(GuardHandle { runner: self, guard: Some(guard), private: true })
    }

    fn start_guard(&self) -> Result<Guard> {
        let mut command = Command::new(&self.nexus);
        command.arg(GUARD_ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().doing("start", &self.nexus)?;
        let line = Arc::new(Mutex::new(child.stdin.take()));
        let mut lines = self.lines.lock().unwrap();
        lines.retain(|line| line.strong_count() > 0);
        lines.push(Arc::downgrade(&line));
        let replies = BufReader::new(child.stdout.take().expect("it was piped"));
        Ok(Guard { child, line, replies })
    }
}

struct Guard {
    child: Child,
    line: Arc<Line>,
    replies: BufReader<ChildStdout>,
}

impl Guard {
    fn ask<T: DeserializeOwned>(&mut self, order: &Order) -> io::Result<T> {
        self.tell(order)?;
        self.hear()
    }

    fn tell(&mut self, order: &Order) -> io::Result<()> {
        let mut line = self.line.lock().unwrap();
        line.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all((compact(order) + "\n").as_bytes())
    }

    fn hear<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        serde_json::from_str(&reply).map_err(|_| io::Error::other("its guard process was killed"))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        *self.line.lock().unwrap() = None;
        let _ = self.child.wait();
    }
}

/// A guard, ready for jobs. Dropping a private room ends its view.
pub struct GuardHandle<'a> {
    runner: &'a Runner,
    guard: Option<Guard>,
    private: bool,
}

impl GuardHandle<'_> {
    /// For a private room, where its view of `/` can be reached from outside.
    pub fn view_root(&self) -> Option<PathBuf> {
        self.guard.as_ref().filter(|_| self.private).map(|guard| format!("/proc/{}/root", guard.child.id()).into())
    }

    pub fn run(&mut self, job: Job) -> JobResult {
        let started_at = sys::now();
        let unrun = |stop, proved_stopped, error| {
            let ending = Ending {
                started_at,
                ended_at: sys::now(),
                stop: Some(stop),
                proved_stopped,
                error,
                ..Ending::default()
            };
            JobResult { ending, agent: None }
        };
        let runner = self.runner;
        if runner.interrupted().is_some() {
            return unrun(Stop::Interrupted, true, None);
        }
        if runner.is_remote() {
            let launched = launcher::run(&runner.launcher, &runner.nexus, &job, || runner.interrupted().is_some());
            let mut outcome = launched.unwrap_or_else(|(stop, why)| unrun(stop, stop != Stop::Lost, Some(why)));
            outcome.ending.launcher.clone_from(&runner.launcher);
            return outcome;
        }
        let Some(guard) = &mut self.guard else { return unrun(Stop::Interrupted, true, None) };
        let lease = job.lease.clone();
        let outcome = match guard.tell(&Order::Run(Box::new(job))) {
            Err(_) => unrun(Stop::Interrupted, true, None),
            Ok(()) => guard.hear().unwrap_or_else(|error| match lease.as_ref().is_some_and(Lease::is_vacant) {
                // Ctrl-C can reach a guard in the moment before it leaves the terminal's process group.
                true => unrun(Stop::Interrupted, true, None),
                false => unrun(Stop::Lost, false, Some(in_words(&error))),
            }),
        };
        if matches!(outcome.ending.stop, Some(Stop::Interrupted | Stop::Lost)) {
            self.guard = None;
        }
        outcome
    }
}

impl Drop for GuardHandle<'_> {
    fn drop(&mut self) {
        if !self.private {
            self.runner.idle.lock().unwrap().extend(self.guard.take());
        }
    }
}
