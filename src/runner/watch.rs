//! One program, from its start until no descendant is left. This runs in the guard.

use std::io::{self, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::activity::ActivityFile;
use super::confine::{Restriction, Sandbox};
use super::live_log::LiveLog;
use super::mask::Mask;
use super::output::Output;
use super::reports::Reports;
use super::tree::{self, Tree};
use super::{Job, JobResult, agents};
use crate::error::in_words;
use crate::ledger::{Ending, Stop};
use crate::plan::Adapter;
use crate::sys;

/// How soon a cancellation is noticed. It arrives as a file, which works across machines.
const TICK: Duration = Duration::from_millis(100);
/// How long an agent that has reported its result gets to save its session and exit.
const LINGERING: Duration = Duration::from_secs(3);
/// How long an agent that has been interrupted gets to say what it has used.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
/// The time between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// The time after which a process that cannot be killed is given up on.
pub(super) const HOPELESS: Duration = Duration::from_secs(10);

/// How long to wait for a pipe that a process outside the tree holds. Where none can escape, an open pipe
/// nearly always means that our reader is behind, and giving up on it would lose the end of the output.
fn pipe_wait() -> Duration {
    Duration::from_millis(if tree::proves_stops() { 5000 } else { 500 })
}

pub(super) struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

pub(super) struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
}

/// What the threads that wait on a program and read its output report.
pub(super) enum Event {
    /// The program has ended, and left others behind.
    Exited(Exit),
    /// No descendant is left. It brings the program's exit if that has not been reported.
    Empty(Option<Exit>),
    /// One of the two output pipes has reached its end.
    PipeClosed,
    TooMuchOutput,
    /// An agent keeps retrying what cannot succeed.
    Futile,
}

/// How the guard learns that the nexus it works for wants it to stop, or is gone.
#[derive(Clone, Copy)]
pub(super) struct Lifeline<'a> {
    pub told_to_stop: &'a AtomicBool,
    /// Whether there is no pipe to that nexus, but only its lock.
    pub remote: bool,
}

impl Lifeline<'_> {
    fn reason_to_stop(self, job: &Job) -> Option<Stop> {
        if let Some(lease) = &job.lease {
            if let Some(requested) = lease.stop_requested() {
                return Some(requested);
            }
            if self.remote && lease.is_abandoned() {
                return Some(Stop::Interrupted);
            }
        }
        if self.told_to_stop.load(Ordering::Relaxed) { Some(Stop::Interrupted) } else { None }
    }
}

pub(super) fn run(job: Job, lifeline: Lifeline, sandbox: Option<&Sandbox>) -> JobResult {
    let ending = Ending { started_at: sys::now(), proved_stopped: true, ..Ending::default() };
    let mut result = JobResult { ending, agent: None };
    if let Err(error) = occupy_and_run(job, lifeline, sandbox, &mut result) {
        // Our own trouble, such as a full disk, is not held against a program that never ran.
        if result.ending.pid.is_none() {
            result.ending.stop = Some(Stop::LauncherFailed);
        }
        result.ending.error = Some(in_words(&error));
    }
    result.ending.ended_at = sys::now();
    result
}

/// Fails only if the job cannot be prepared or the lease cannot be kept.
fn occupy_and_run(
    mut job: Job,
    lifeline: Lifeline,
    sandbox: Option<&Sandbox>,
    result: &mut JobResult,
) -> io::Result<()> {
    let mut mask = Mask::default();
    if let Some(agent) = agents::agent_of(job.adapter) {
        agent.add_user_settings(&mut job, &mut mask)?;
    }
    mask.hide_variables_of(&job);
    let restriction = Arc::new(match sandbox {
        Some(sandbox) => sandbox.prepare(&mut job, |trial| run(trial, lifeline, None))?,
        None => Restriction::none(),
    });
    // This comes last, because an agent may take no options after its session.
    if let (Some(agent), Some(session)) = (agents::agent_of(job.adapter), &job.session) {
        agent.resume(&mut job.args, session);
    }

    let mut occupied = None;
    if let Some(lease) = &job.lease {
        occupied = lease.occupy()?;
        if occupied.is_none() {
            result.ending.stop = Some(Stop::Interrupted);
            return Ok(());
        }
    }
    if let Some(stop) = lifeline.reason_to_stop(&job) {
        result.ending.stop = Some(stop);
        return Ok(());
    }
    if let Some(occupied) = &mut occupied {
        occupied.record_started()?;
        if lifeline.remote {
            occupied.flush()?;
        }
    }
    if let Err(error) = start_and_watch(&job, mask, &restriction, lifeline, result) {
        result.ending.error = Some(in_words(&error));
    }
    if let Some(occupied) = &mut occupied
        && result.ending.is_over()
    {
        occupied.record_stopped()?;
    }
    Ok(())
}

/// Fails only if the program cannot be started.
fn start_and_watch(
    job: &Job,
    mask: Mask,
    restriction: &Arc<Restriction>,
    lifeline: Lifeline,
    result: &mut JobResult,
) -> io::Result<()> {
    if !job.cwd.is_dir() {
        return Err(io::Error::other(format!("its folder {} does not exist", job.cwd.display())));
    }
    let reports = Reports::before(job);
    let (sender, events) = mpsc::channel();
    let (tree, pipes) = Tree::spawn(command_for(job), restriction.clone(), sender.clone())
        .map_err(|error| io::Error::other(format!("{}: {}", job.program.display(), in_words(&error))))?;
    result.ending.pid = Some(tree.pid());

    if let Some(mut pipe) = pipes.stdin {
        let input = job.stdin.clone();
        // A program need not read its input, so a broken pipe is no error.
        std::thread::spawn(move || pipe.write_all(&input));
    }
    let output = Output::read(job, mask.clone(), pipes.stdout, pipes.stderr, &sender);
    let mut log = LiveLog::new(job);
    let mut activity = ActivityFile::of(job);
    Watch::new(job, lifeline, &tree, &output).until_empty(&events, &mut result.ending, || {
        activity.update(|| output.activity(job));
        log.append(&output.take_unlogged());
    });
    if job.adapter != Adapter::Command {
        activity.update(|| output.activity(job));
    }
    log.close(&output.take_unlogged());
    output.finish(result);
    result.ending.tests = reports.counts(result.ending.tests.take(), result.ending.succeeded(), &mask);
    Ok(())
}

fn command_for(job: &Job) -> Command {
    let mut command = Command::new(&job.program);
    command.args(&job.args).current_dir(&job.cwd).env_clear().envs(&job.env);
    for name in &job.pass_env {
        if let Some(value) = std::env::var_os(name) {
            command.env(name, value);
        }
    }
    command.stdin(if job.stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// How far a program's tree of processes has come.
#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// An agent has been asked to say what it has used, and to exit.
    Interrupted {
        since: Instant,
    },
    /// It has had SIGTERM, and gets SIGKILL after [`GRACE`].
    Terminating {
        since: Instant,
    },
    /// No process is left, but output may still be on its way.
    Empty {
        since: Instant,
    },
    /// A process has outlived [`HOPELESS`].
    GivenUp,
}

struct Watch<'a> {
    job: &'a Job,
    lifeline: Lifeline<'a>,
    tree: &'a Tree,
    output: &'a Output,
    deadline: Instant,
    phase: Phase,
    open_pipes: u8,
    exit: Option<Exit>,
    stop: Option<Stop>,
    futile: bool,
    lingers: bool,
}

impl<'a> Watch<'a> {
    fn new(job: &'a Job, lifeline: Lifeline<'a>, tree: &'a Tree, output: &'a Output) -> Self {
        let deadline = Instant::now() + Duration::from_millis(job.timeout_ms.into());
        Self {
            job,
            lifeline,
            tree,
            output,
            deadline,
            phase: Phase::Running,
            open_pipes: 2,
            exit: None,
            stop: None,
            futile: false,
            lingers: false,
        }
    }

    /// Waits until the whole tree has ended, and ends it if need be. `on_tick` is called whenever nothing happens.
    fn until_empty(mut self, events: &Receiver<Event>, ending: &mut Ending, mut on_tick: impl FnMut()) {
        while !self.is_over() {
            match events.recv_timeout(self.time_to_next_tick()) {
                Ok(event) => self.note(event),
                Err(_) => {
                    on_tick();
                    self.look_for_a_reason_to_stop();
                }
            }
            self.end_tree_if_due();
        }
        ending.stop = self.stop;
        ending.lingered = self.lingers;
        if let Some(exit) = self.exit {
            ending.exit_code = exit.code;
            ending.signal = exit.signal;
        }
        ending.proved_stopped = tree::proves_stops();
        if matches!(self.phase, Phase::GivenUp) {
            ending.stop = Some(Stop::Lost);
            ending.error = Some("a descendant cannot be killed".into());
            ending.proved_stopped = false;
        }
        ending.group_ended = !ending.proved_stopped && ending.stop.is_none();
    }

    fn is_over(&self) -> bool {
        match self.phase {
            Phase::Running | Phase::Interrupted { .. } | Phase::Terminating { .. } => false,
            Phase::Empty { since } => self.open_pipes == 0 || since.elapsed() >= pipe_wait(),
            Phase::GivenUp => true,
        }
    }

    fn time_to_next_tick(&self) -> Duration {
        match self.phase {
            Phase::Running => TICK.min(self.deadline.saturating_duration_since(Instant::now())),
            Phase::Interrupted { .. } | Phase::Terminating { .. } | Phase::Empty { .. } | Phase::GivenUp => TICK,
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Exited(exit) => self.exit = Some(exit),
            Event::Empty(exit) => {
                self.exit = self.exit.take().or(exit);
                self.phase = Phase::Empty { since: Instant::now() };
            }
            Event::PipeClosed => self.open_pipes -= 1,
            Event::TooMuchOutput => self.stop = self.stop.or(Some(Stop::OutputLimit)),
            Event::Futile => self.futile = true,
        }
    }

    fn look_for_a_reason_to_stop(&mut self) {
        if self.exit.is_some() || self.stop.is_some() || self.lingers {
            return;
        }
        self.stop = self.lifeline.reason_to_stop(self.job);
        if self.stop.is_some() {
            return;
        }
        let silence = self.output.silence();
        let is_overdue = Instant::now() >= self.deadline;
        if self.output.has_result() && (silence >= LINGERING || is_overdue) {
            self.lingers = true;
        } else if is_overdue {
            self.stop = Some(Stop::Timeout);
        } else if self.job.idle_ms.is_some_and(|longest| silence >= Duration::from_millis(longest.into())) {
            self.stop = Some(Stop::Idle);
        }
    }

    fn end_tree_if_due(&mut self) {
        match self.phase {
            Phase::Running
                if self.stop.is_some() && self.exit.is_none() && agents::reports_when_interrupted(self.job.adapter) =>
            {
                self.tree.interrupt_leader();
                self.phase = Phase::Interrupted { since: Instant::now() };
            }
            Phase::Interrupted { since } if self.exit.is_none() && since.elapsed() < TIME_TO_REPORT => {}
            Phase::Running | Phase::Interrupted { .. } => {
                if self.exit.is_some() || self.stop.is_some() || self.futile || self.lingers {
                    self.tree.terminate();
                    self.phase = Phase::Terminating { since: Instant::now() };
                }
            }
            Phase::Terminating { since } => {
                if since.elapsed() > HOPELESS {
                    self.phase = Phase::GivenUp;
                } else if since.elapsed() > GRACE {
                    self.tree.kill();
                }
            }
            Phase::Empty { .. } | Phase::GivenUp => {}
        }
    }
}
