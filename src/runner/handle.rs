//! Our side of one guard: giving it orders, and making sense of its answers or its silence.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};

use serde::de::DeserializeOwned;

use super::guard::{CLEARED_UP, Entered, GUARD_ARGUMENT, Order};
use super::{Job, JobResult, Lease, Runner, launcher, tree};
use crate::error::{Doing, Error, Result, in_words};
use crate::ledger::{Ending, Stop, Time};
use crate::plan::json::compact;
use crate::sys;

/// Somewhere to run jobs, one after another. Dropping a private one ends its guard, and with it its mounts.
pub struct GuardHandle<'a> {
    runner: &'a Runner,
    /// `None` with a launcher, and once the guard has stopped.
    guard: Option<Guard>,
}

impl<'a> GuardHandle<'a> {
    pub(super) fn new(runner: &'a Runner, guard: Option<Guard>) -> Self {
        Self { runner, guard }
    }

    /// Returns when the program and all its descendants have ended, or have been lost.
    pub fn run(&mut self, mut job: Job) -> JobResult {
        let started_at = sys::now();
        job.also_masked.extend(self.runner.masked_variables());
        job.masked_by_fingerprint = self.runner.fingerprints();
        if self.runner.interrupted().is_some() {
            return without_answer(started_at, Stop::Interrupted, None);
        }
        if self.runner.is_remote() {
            return self.run_remotely(&job, started_at);
        }
        let Some(mut guard) = self.guard.take() else {
            return without_answer(started_at, Stop::Interrupted, None);
        };
        let lease = job.lease.clone();
        if guard.send(&Order::Run(Box::new(job))).is_err() {
            return without_answer(started_at, Stop::Interrupted, None);
        }
        let result: JobResult = match guard.receive() {
            Ok(result) => result,
            Err(error) => return guard.result_of_its_death(started_at, lease.as_ref(), &error),
        };
        if !matches!(result.ending.stop, Some(Stop::Interrupted | Stop::Lost)) {
            self.guard = Some(guard);
        }
        result
    }

    fn run_remotely(&self, job: &Job, started_at: Time) -> JobResult {
        let runner = self.runner;
        let mut result = match launcher::run(&runner.launcher, &runner.nexus, job, || runner.interrupted().is_some()) {
            Ok(result) => result,
            Err(failure) => without_answer(started_at, failure.stop, Some(failure.why)),
        };
        result.ending.launcher.clone_from(&runner.launcher);
        result
    }
}

impl Drop for GuardHandle<'_> {
    fn drop(&mut self) {
        if let Some(guard) = self.guard.take()
            && !guard.is_private
        {
            self.runner.keep_idle(guard);
        }
    }
}

/// The result of a job for which no guard answered. Unless it was lost, nothing of it is running.
fn without_answer(started_at: Time, stop: Stop, error: Option<String>) -> JobResult {
    let ending = Ending {
        started_at,
        ended_at: sys::now(),
        stop: Some(stop),
        proved_stopped: stop != Stop::Lost,
        error,
        ..Ending::default()
    };
    JobResult { ending, agent: None }
}

/// A guard's standard input. Any thread may close it, which tells the guard to stop its program and exit.
pub(super) struct OrderPipe(Mutex<Option<ChildStdin>>);

impl OrderPipe {
    pub fn close(&self) {
        *self.0.lock().unwrap() = None;
    }
}

/// A guard process on this machine.
pub(super) struct Guard {
    /// On Linux this is the guard's keeper.
    child: Child,
    orders: Arc<OrderPipe>,
    replies: BufReader<ChildStdout>,
    /// It has been confined to a private tree, and serves nobody else.
    is_private: bool,
}

impl Guard {
    pub fn start(nexus: &Path) -> Result<Self> {
        let mut command = Command::new(nexus);
        command.arg(GUARD_ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        tree::prepare_guard(&mut command);
        let mut child = command.spawn().doing("start", nexus)?;
        let orders = Arc::new(OrderPipe(Mutex::new(child.stdin.take())));
        let replies = BufReader::new(child.stdout.take().expect("it was piped"));
        Ok(Self { child, orders, replies, is_private: false })
    }

    pub fn order_pipe(&self) -> Weak<OrderPipe> {
        Arc::downgrade(&self.orders)
    }

    /// Gives the order that makes the guard private.
    pub fn enter(&mut self, order: &Order) -> Result<()> {
        let answer = self.send(order).and_then(|()| self.receive::<Entered>());
        let entered = answer.map_err(|error| Error::unavailable(in_words(&error)))?;
        entered.map_err(Error::unavailable)?;
        self.is_private = true;
        Ok(())
    }

    /// Runs a trial of our own to its end, even if nexus has been interrupted.
    pub fn run_trial(&mut self, job: Job) -> io::Result<()> {
        self.send(&Order::Run(Box::new(job)))?;
        self.receive::<JobResult>().map(drop)
    }

    fn send(&mut self, order: &Order) -> io::Result<()> {
        match self.orders.0.lock().unwrap().as_mut() {
            Some(pipe) => pipe.write_all((compact(order) + "\n").as_bytes()),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        serde_json::from_str(&reply).map_err(|_| io::Error::other("its guard process was killed"))
    }

    /// What became of the job that the guard had been given when it died.
    fn result_of_its_death(mut self, started_at: Time, lease: Option<&Lease>, error: &io::Error) -> JobResult {
        // Ctrl-C can reach a guard in the moment before it leaves the terminal's process group.
        if lease.is_some_and(Lease::is_vacant) {
            return without_answer(started_at, Stop::Interrupted, None);
        }
        let mut result = without_answer(started_at, Stop::Lost, Some(in_words(error)));
        self.orders.close();
        let cleared_up = self.child.wait().is_ok_and(|status| status.code() == Some(CLEARED_UP));
        if cleared_up && lease.is_none_or(|lease| lease.record_stopped().is_ok()) {
            // This counts as a failure. An interruption is free, so a program that kills its guard would never end.
            result.ending.stop = None;
            result.ending.signal = Some("SIGKILL".into());
            result.ending.proved_stopped = true;
        }
        result
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.orders.close();
        let _ = self.child.wait();
    }
}
